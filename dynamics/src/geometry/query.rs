//! The clearances of a collision model in some poses.
//!
//! Bounding spheres rule out what is far: first one that holds a body in all poses, then one for each pose, then one
//! for each of its solids. What is left goes to the narrow phase, unless it is a sphere itself. Each test looks at all
//! poses together, so the same work is skipped at every vector width.

use std::ops::Range;

use arrayvec::ArrayVec;
use fearless_simd::{Simd, dispatch};
use serde::{Deserialize, Serialize};

use super::CollisionModel;
use super::collision_model::{CollisionBody, Pair, ZoneRule};
use super::levers::Leverage;
use super::narrow_phase::{Effort, NarrowPhase};
use super::placed::{Frames, PlacedSphere};
use crate::lanes::{Lanes, Real, gathered};
use crate::segment::{PerSegment, world_frames};
use crate::vector::Affine;
use crate::vectorised::{frames_of_batch, poses};
use crate::{BATCH, Columns, IndexSet, Joints, MAX_BODIES, MAX_JOINTS};

/// A query opens no more hulls after this many measurements, which take about half a millisecond. The hulls that it has
/// then stand for their pieces.
const MOST_MEASUREMENTS: u32 = 600;
/// A clearance may be given this much too low (m), so that a flat face's many pieces need not all be measured.
pub(super) const PRECISION: f64 = 1e-4;

/// What a body must keep clear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// The zone with this number.
    Zone(u8),
    /// The body with this number, or with none the base.
    Body(Option<u8>),
}

impl Obstacle {
    /// The set of the zone that it is; empty for a body.
    pub fn zone(self) -> IndexSet {
        if let Self::Zone(number) = self { IndexSet::only(number.into()) } else { IndexSet::default() }
    }
}

/// The least distance between a moving body and an obstacle, less the [margin](CollisionModel::margin).
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Clearance {
    /// Negative where they may overlap, and minus infinity for invalid input. It is never NaN.
    pub metres: f64,
    /// The joint that moves the body, itself or through one that mimics it.
    pub joint: usize,
    /// The body's number.
    pub body: usize,
    /// What it is measured to.
    pub obstacle: Obstacle,
}

/// What a query looks for. A bare number is `enough`, with every [switched](CollisionModel::switched) zone left out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope {
    /// Clearances of this (m) or more are not reported.
    pub enough: f64,
    /// The switched zones that are measured like any other.
    pub switched_on: IndexSet,
    /// Those for which it is only asked whether a clearance is under that, and not by how much.
    pub watched: IndexSet,
}

impl From<f64> for Scope {
    fn from(enough: f64) -> Self {
        Self { enough, ..Self::default() }
    }
}

impl CollisionModel {
    /// The greatest size of a valid position or uncertainty bound (rad or m). Up to here nothing overflows.
    pub const MAX_INPUT: f64 = 1e9;

    /// Hands `found` every clearance that is within `scope` in some pose of a batch, or in any pose whose
    /// joints are within their `uncertainty` bounds (rad or m) of one. Each comes once, with its least value,
    /// which is the same bits at every vector width. It neither allocates nor panics, and takes about
    /// 350 kB of stack.
    ///
    /// If the input is invalid, every clearance comes as minus infinity. That is so if a position or bound of
    /// one of the model's joints is NaN or beyond ±[`MAX_INPUT`](Self::MAX_INPUT), a bound is negative, or
    /// the scope's `enough` is NaN.
    pub fn clearances(
        &self,
        q: &Columns,
        uncertainty: &Columns,
        scope: impl Into<Scope>,
        found: &mut dyn FnMut(Clearance),
    ) {
        self.query_poses(q, uncertainty, &mut Report::new(scope.into(), PRECISION, found));
    }

    fn query_poses(&self, q: &Columns, uncertainty: &Columns, report: &mut Report) {
        dispatch!(self.model.vector_width().0, simd => self.query_batch(simd, [q, uncertainty], report));
    }

    /// As [`clearances`](Self::clearances), for one pose.
    pub fn clearances_at(
        &self,
        q: &Joints,
        uncertainty: &Joints,
        scope: impl Into<Scope>,
        found: &mut dyn FnMut(Clearance),
    ) {
        self.query_pose(q, uncertainty, &mut Report::new(scope.into(), PRECISION, found));
    }

    /// Whether no clearance in one pose is under zero. That is quicker to tell than by how much.
    pub fn is_clear(&self, q: &Joints, uncertainty: &Joints) -> bool {
        self.is_clear_counted(q, uncertainty, &mut 0)
    }

    /// The same, and it adds to a count of `measurements`.
    pub(super) fn is_clear_counted(&self, q: &Joints, uncertainty: &Joints, measurements: &mut u32) -> bool {
        let mut is_clear = true;
        let found = &mut |_| is_clear = false;
        let report = &mut Report::new(Scope::default(), f64::INFINITY, found);
        self.query_pose(q, uncertainty, report);
        *measurements += MOST_MEASUREMENTS - report.effort.measurements;
        is_clear
    }

    /// The least clearances in one pose, with no margin: to a zone, and between two bodies.
    pub fn nearest(&self, q: &Joints) -> [Option<Clearance>; 2] {
        let mut nearest = [None; 2];
        let found = &mut |clearance: Clearance| {
            nearest[usize::from(matches!(clearance.obstacle, Obstacle::Body(_)))] = Some(clearance);
        };
        let report = Report { wants_least: true, ..Report::new(f64::MAX.into(), PRECISION, found) };
        self.query_pose(q, &Joints::default(), &mut { report });
        nearest
    }

    fn query_pose(&self, q: &Joints, uncertainty: &Joints, report: &mut Report) {
        let joints = self.model.joint_count();
        if !is_valid(&q[..joints], &uncertainty[..joints], report.enough) {
            return self.report_invalid(report);
        }
        let (segments, mut frames) = (self.model.segments(), [PerSegment::new()]);
        let poses = dispatch!(self.model.vector_width().0, simd => poses(simd, segments, q));
        world_frames(segments, &poses, &mut frames[0]);
        let (q, uncertainty) = (q.as_chunks::<1>().0, uncertainty.as_chunks::<1>().0);
        self.query(&frames, uncertainty, [q, uncertainty], report);
    }

    fn report_invalid(&self, report: &mut Report) {
        let zones = self.bodies.iter().enumerate().flat_map(|(body, CollisionBody { zones, .. })| {
            zones.iter().map(move |zone| (body, Obstacle::Zone(zone.number)))
        });
        for (body, obstacle) in zones.chain(self.pairs.iter().map(|pair| (pair.body, pair.obstacle()))) {
            (report.found)(Clearance {
                metres: f64::NEG_INFINITY,
                joint: self.bodies[body].joint,
                body,
                obstacle,
            });
        }
    }

    #[inline(always)]
    fn query_batch<S: Simd>(&self, simd: S, input: [&Columns; 2], report: &mut Report) {
        let joints = self.model.joint_count();
        if !is_valid(input[0][..joints].as_flattened(), input[1][..joints].as_flattened(), report.enough) {
            return self.report_invalid(report);
        }
        // The length of an array cannot be computed from a type parameter.
        const { assert!(matches!(Lanes::<S>::COUNT, 2 | 4 | 8)) };
        if const { Lanes::<S>::COUNT == 2 } {
            self.query_vectors::<S, { BATCH / 2 }>(simd, input, report);
        } else if const { Lanes::<S>::COUNT == 4 } {
            self.query_vectors::<S, { BATCH / 4 }>(simd, input, report);
        } else {
            self.query_vectors::<S, { BATCH / 8 }>(simd, input, report);
        }
    }

    /// The query of a batch that fills `N` vectors.
    #[inline(always)]
    fn query_vectors<S: Simd, const N: usize>(
        &self,
        simd: S,
        [q, uncertainty]: [&Columns; 2],
        report: &mut Report,
    ) {
        // An array of constants would be filled with zeros, tens of kB.
        let mut frames = std::array::from_fn(|_| PerSegment::new());
        let mut bounds = [[Lanes::splat(simd, 0.0); N]; MAX_JOINTS];
        for n in 0..N {
            let first = n * Lanes::<S>::COUNT;
            frames_of_batch(simd, self.model.segments(), q, first, &mut frames[n]);
            for joint in 0..self.model.joint_count() {
                bounds[joint][n] = Lanes::load(simd, &uncertainty[joint], first);
            }
        }
        self.query(&frames, &bounds, [q, uncertainty], report);
    }

    /// Reports each body's zones, and then the pairs, in `P` poses that fill `N` vectors. The input is valid, and
    /// the uncertainty is given both ways.
    #[inline(always)]
    fn query<T: Real, const N: usize, const P: usize>(
        &self,
        frames: &Frames<T, N>,
        bounds: &[[T; N]],
        [q, uncertainty]: [&[[f64; P]]; 2],
        report: &mut Report,
    ) {
        let (zero, enough) = (bounds[0][0].constant(0.0), report.enough);
        let (spheres, ranges) = (&mut ArrayVec::new(), Default::default());
        let mut arm = PlacedArm { model: self, frames, uncertainty, zero, spheres, ranges };
        let (mut bounding, mut swept) = (PerBody::new(), PerBody::new());
        for body in &self.bodies {
            bounding.push(PlacedSphere::new(&body.bounding, body.segment, frames, zero));
            swept.push(bounding[bounding.len() - 1].swept());
        }

        let (switched_off, precision) = (self.switched.without(report.switched_on), report.effort.precision);
        for (index, body) in self.bodies.iter().enumerate() {
            let margins = body.levers.margins(bounds, zero);
            let widest = [greatest(&margins)];
            for rule @ &ZoneRule { number, keep_in } in &body.zones {
                let (zone, is_on) = (&self.zones[usize::from(number)], !switched_off.has(number.into()));
                if (is_on || report.watched.has(number.into()))
                    && zone.clearance(&swept[index..=index], keep_in, &widest) < report.enough
                {
                    report.effort.precision = if is_on { precision } else { f64::INFINITY };
                    let least = arm.least_to_zone(index, rule, &margins, report);
                    report.if_under(least, body.joint, index, Obstacle::Zone(number));
                }
            }
        }

        (report.enough, report.effort.precision) = (enough, precision);
        let mut is_within = true;
        for (range, positions) in self.ranges.iter().zip(q) {
            for &q in positions {
                is_within &= (range.lower <= q) & (q <= range.upper);
            }
        }
        for pair in self.pairs.iter().filter(|pair| !(pair.never_meets && is_within)) {
            let (one, two, margins) = (pair.body, self.index(pair.other), pair.levers.margins(bounds, zero));
            if swept[one].clearance(&swept[two], &[greatest(&margins)]) < report.enough
                && bounding[one].clearance(&bounding[two], &margins).is_ever_under(report.enough)
            {
                let least = arm.least_in_pair(pair, [&bounding[one], &bounding[two]], &margins, report);
                report.if_under(least, self.bodies[one].joint, one, pair.obstacle());
            }
        }
    }
}

/// Whether no lane can become NaN, which `min` would drop. It has no early exit, so that it vectorises.
#[inline(always)]
fn is_valid(q: &[f64], uncertainty: &[f64], enough: f64) -> bool {
    const MAX: f64 = CollisionModel::MAX_INPUT;
    let mut is_valid = !enough.is_nan();
    for (q, bound) in q.iter().zip(uncertainty) {
        is_valid &= (q.abs() <= MAX) & (0.0..=MAX).contains(bound);
    }
    is_valid
}

#[inline(always)]
fn greatest<T: Real, const N: usize>(values: &[T; N]) -> f64 {
    let mut greatest = values[0];
    for &value in values {
        greatest = greatest.max(value);
    }
    greatest.greatest()
}

/// One value for each body, and last for the base.
type PerBody<T> = ArrayVec<T, { MAX_BODIES + 1 }>;

/// The arm in the world. The spheres of a body are placed when they are first needed.
struct PlacedArm<'a, T, const N: usize, const P: usize> {
    model: &'a CollisionModel,
    frames: &'a Frames<T, N>,
    uncertainty: &'a [[f64; P]],
    zero: T,
    /// Borrowed, since it is too large to move.
    spheres: &'a mut ArrayVec<PlacedSphere<T, N>, { CollisionModel::MAX_SOLIDS }>,
    ranges: [Option<Range<usize>>; MAX_BODIES + 1],
}

impl<'a, T: Real, const N: usize, const P: usize> PlacedArm<'a, T, N, P> {
    /// Where those of the body at `index` are among the `spheres`.
    #[inline(always)]
    fn place(&mut self, index: usize) -> Range<usize> {
        if let Some(range) = &self.ranges[index] {
            return range.clone();
        }
        let (body, start) = (&self.model.bodies[index], self.spheres.len());
        for sphere in &body.spheres {
            self.spheres.push(PlacedSphere::new(sphere, body.segment, self.frames, self.zero));
        }
        self.ranges[index].insert(start..self.spheres.len()).clone()
    }

    /// The least clearance from the body at `index` to a zone, if it is not enough.
    #[inline(always)]
    fn least_to_zone(&mut self, index: usize, rule: &ZoneRule, margins: &[T; N], report: &mut Report) -> f64 {
        let (body, zone) = (&self.model.bodies[index], &self.model.zones[usize::from(rule.number)]);
        let range = self.place(index);
        let (exact, bounding) = self.spheres[range].split_at(body.sphere_count);
        let mut least = zone.clearance(exact, rule.keep_in, margins).least();
        let region = zone.solid.as_ref().filter(|_| !rule.keep_in);
        for (sphere, solid) in bounding.iter().zip(&body.solids[body.sphere_count..]) {
            let threshold = least.min(report.enough);
            if zone.clearance(std::slice::from_ref(sphere), rule.keep_in, margins).is_ever_under(threshold) {
                let origin = region.map(|_| Affine::from(zone.pose()));
                let frames = self.relative_frames(body.segment, None, origin);
                let mut narrow = self.narrow_phase(frames, None, margins, threshold, report);
                match region {
                    Some(region) => narrow.between(solid, region),
                    None => narrow.against_boundary(solid, zone, rule.keep_in),
                }
                least = least.min(narrow.least);
            }
        }
        least
    }

    /// The least clearance between two bodies, which have these `bounding` spheres, if it is not enough.
    #[inline(always)]
    fn least_in_pair(
        &mut self,
        pair: &'a Pair,
        bounding: [&PlacedSphere<T, N>; 2],
        margins: &[T; N],
        report: &mut Report,
    ) -> f64 {
        let (other, enough) = (self.model.index(pair.other), report.enough);
        let (one, two) = (&self.model.bodies[pair.body], &self.model.bodies[other]);
        let (ours, theirs) = (self.place(pair.body), self.place(other));
        let mut near = ArrayVec::<_, { CollisionModel::MAX_SOLIDS }>::new();
        for (index, sphere) in self.spheres[theirs].iter().enumerate() {
            if enough == f64::INFINITY || sphere.clearance(bounding[0], margins).is_ever_under(enough) {
                near.push((index, sphere));
            }
        }
        let (mut of_spheres, mut least) = (self.zero.constant(f64::INFINITY), f64::INFINITY);
        for (index, sphere) in self.spheres[ours].iter().enumerate() {
            if enough < f64::INFINITY && !sphere.clearance(bounding[1], margins).is_ever_under(enough) {
                continue;
            }
            for &(other_index, other) in &near {
                let clearance = sphere.clearance(other, margins);
                if index < one.sphere_count && other_index < two.sphere_count {
                    of_spheres = of_spheres.min(clearance);
                } else if clearance.is_ever_under(least.min(enough)) {
                    let frames = self.relative_frames(one.segment, two.segment, None);
                    let leverage = Some(&pair.leverage);
                    let mut narrow = self.narrow_phase(frames, leverage, margins, least.min(enough), report);
                    narrow.between(&one.solids[index], &two.solids[other_index]);
                    least = least.min(narrow.least);
                }
            }
        }
        least.min(of_spheres.least())
    }

    /// The frame of a `segment` in each pose: in that of an `other`, or in a `fixed` one, or else in the world.
    #[inline(always)]
    fn relative_frames(
        &self,
        segment: Option<usize>,
        other: Option<usize>,
        fixed: Option<Affine<f64>>,
    ) -> Affine<[f64; P]> {
        let world = Affine::identity(self.zero);
        let fixed = fixed.map_or(world, |fixed| fixed.splat(self.zero));
        let mut relative = [world; N];
        for (relative, frames) in relative.iter_mut().zip(self.frames) {
            let [ours, theirs] =
                [segment.map_or(&world, |it| &frames[it]), other.map_or(&fixed, |it| &frames[it])];
            *relative = theirs.relative(ours);
        }
        Affine::gathered(&relative)
    }

    #[inline(always)]
    fn narrow_phase<'b>(
        &self,
        frames: Affine<[f64; P]>,
        leverage: Option<&'a [Leverage; 2]>,
        margins: &[T; N],
        threshold: f64,
        report: &'b mut Report,
    ) -> NarrowPhase<'b, P>
    where
        'a: 'b,
    {
        let (width, uncertainty) = (self.model.model.vector_width(), self.uncertainty);
        let (margins, effort) = (gathered(|n| margins[n], N), &mut report.effort);
        NarrowPhase { width, frames, uncertainty, leverage, margins, effort, threshold, least: f64::INFINITY }
    }
}

/// Where the clearances under `enough` go.
struct Report<'a> {
    enough: f64,
    switched_on: IndexSet,
    watched: IndexSet,
    /// Each clearance that is found becomes `enough` for the others of its kind.
    wants_least: bool,
    effort: Effort,
    found: &'a mut dyn FnMut(Clearance),
}

impl<'a> Report<'a> {
    fn new(scope: Scope, precision: f64, found: &'a mut dyn FnMut(Clearance)) -> Self {
        Self {
            enough: scope.enough,
            switched_on: scope.switched_on,
            watched: scope.watched,
            wants_least: false,
            effort: Effort { measurements: MOST_MEASUREMENTS, precision },
            found,
        }
    }

    fn if_under(&mut self, metres: f64, joint: usize, body: usize, obstacle: Obstacle) {
        // Which of 0 and -0 is the least depends on the vector width. Adding 0 makes both 0.
        let metres = metres + 0.0;
        if metres < self.enough {
            self.enough = if self.wants_least { metres } else { self.enough };
            (self.found)(Clearance { metres, joint, body, obstacle });
        }
    }
}
