//! The clearances of a collision model in some poses.
//!
//! With a finite threshold, bounding spheres rule out what is far: first one that holds a body in all poses,
//! then one for each pose. Both tests look at all poses together, so they skip the same work at every vector
//! width.

use std::ops::Range;

use arrayvec::ArrayVec;
use fearless_simd::{Simd, dispatch};
use serde::{Deserialize, Serialize};

use super::CollisionModel;
use super::collision_model::Pair;
use super::placed::{Frames, PlacedSphere};
use crate::lanes::{Lanes, Real};
use crate::segment::{PerSegment, world_frames};
use crate::vectorised::{frames_of_batch, poses};
use crate::{BATCH, Columns, Joints, MAX_JOINTS};

/// What a body must keep clear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// The zone with this number.
    Zone(u8),
    /// The body that this joint moves, or with none the base.
    Body(Option<u8>),
}

/// The least distance between a moving body and an obstacle, less the [margin](CollisionModel::margin).
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Clearance {
    /// Negative where they may overlap, and minus infinity for invalid input. It is never NaN.
    pub metres: f64,
    /// The joint that moves the body.
    pub joint: usize,
    /// What it is measured to.
    pub obstacle: Obstacle,
}

type Found<'a> = &'a mut dyn FnMut(Clearance);

impl CollisionModel {
    /// The greatest size of a valid position or uncertainty bound (rad or m). Up to here nothing overflows.
    pub const MAX_INPUT: f64 = 1e9;

    /// Hands `found` every clearance that is under `enough` (m) in some pose of a batch, or in any pose whose
    /// joints are within their `uncertainty` bounds (rad or m) of one. Each comes once, with its least value,
    /// which is the same bits at every vector width. It neither allocates nor panics, and takes about
    /// 260 kB of stack.
    ///
    /// If the input is invalid, every clearance comes as minus infinity. That is so if a position or bound of
    /// one of the model's joints is NaN or beyond ±[`MAX_INPUT`](Self::MAX_INPUT), a bound is negative, or
    /// `enough` is NaN.
    pub fn clearances(
        &self,
        q: &Columns,
        uncertainty: &Columns,
        enough: f64,
        found: &mut dyn FnMut(Clearance),
    ) {
        dispatch!(self.model.vector_width().0, simd => self.query_batch(simd, [q, uncertainty], enough, found));
    }

    /// As [`clearances`](Self::clearances), for one pose.
    pub fn clearances_at(
        &self,
        q: &Joints,
        uncertainty: &Joints,
        enough: f64,
        found: &mut dyn FnMut(Clearance),
    ) {
        let joints = self.model.joint_count();
        if !is_valid(&q[..joints], &uncertainty[..joints], enough) {
            return self.report_invalid(found);
        }
        let (segments, mut frames) = (self.model.segments(), [PerSegment::new()]);
        let poses = dispatch!(self.model.vector_width().0, simd => poses(simd, segments, q));
        world_frames(segments, &poses, &mut frames[0]);
        self.query(&frames, uncertainty.as_chunks().0, enough, found);
    }

    /// The least clearances in one pose, with no margin: to a zone, and between two bodies.
    pub fn nearest(&self, q: &Joints) -> [Option<Clearance>; 2] {
        let mut nearest = [None; 2];
        self.clearances_at(q, &Joints::default(), f64::INFINITY, &mut |clearance| {
            let nearest = &mut nearest[usize::from(matches!(clearance.obstacle, Obstacle::Body(_)))];
            *nearest = nearest.filter(|known| *known < clearance).or(Some(clearance));
        });
        nearest
    }

    fn report_invalid(&self, found: Found) {
        let metres = f64::NEG_INFINITY;
        for (joint, body) in self.bodies.iter().enumerate() {
            for zone in &body.zones {
                found(Clearance { metres, joint, obstacle: Obstacle::Zone(zone.number) });
            }
        }
        for pair in &self.pairs {
            found(Clearance { metres, joint: pair.joint, obstacle: pair.obstacle() });
        }
    }

    #[inline(always)]
    fn query_batch<S: Simd>(&self, simd: S, input: [&Columns; 2], enough: f64, found: Found) {
        let joints = self.model.joint_count();
        if !is_valid(input[0][..joints].as_flattened(), input[1][..joints].as_flattened(), enough) {
            return self.report_invalid(found);
        }
        // The length of an array cannot be computed from a type parameter.
        const { assert!(matches!(Lanes::<S>::COUNT, 2 | 4 | 8)) };
        if const { Lanes::<S>::COUNT == 2 } {
            self.query_vectors::<S, { BATCH / 2 }>(simd, input, enough, found);
        } else if const { Lanes::<S>::COUNT == 4 } {
            self.query_vectors::<S, { BATCH / 4 }>(simd, input, enough, found);
        } else {
            self.query_vectors::<S, { BATCH / 8 }>(simd, input, enough, found);
        }
    }

    /// The query of a batch that fills `N` vectors.
    #[inline(always)]
    fn query_vectors<S: Simd, const N: usize>(
        &self,
        simd: S,
        [q, uncertainty]: [&Columns; 2],
        enough: f64,
        found: Found,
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
        self.query(&frames, &bounds, enough, found);
    }

    /// Reports each body's zones, and then the pairs. The input is valid.
    #[inline(always)]
    fn query<T: Real, const N: usize>(
        &self,
        frames: &Frames<T, N>,
        uncertainty: &[[T; N]],
        enough: f64,
        found: Found,
    ) {
        let (zero, skips) = (uncertainty[0][0].constant(0.0), enough < f64::INFINITY);
        let mut arm = PlacedArm {
            model: self,
            frames,
            zero,
            spheres: &mut ArrayVec::new(),
            ranges: Default::default(),
        };
        let (mut bounding, mut swept) = (PerBody::new(), PerBody::new());
        for body in self.bodies.iter().filter(|_| skips) {
            bounding.push(PlacedSphere::new(&body.bounding, body.segment, frames, zero));
            swept.push(bounding[bounding.len() - 1].swept());
        }
        let mut report = Report { enough, found };

        for (joint, body) in self.bodies.iter().enumerate() {
            let margins = body.levers.margins(uncertainty, zero);
            let widest = [greatest(&margins)];
            for rule in &body.zones {
                let zone = &self.zones[usize::from(rule.number)];
                if skips
                    && (zone.clearance(&swept[joint..=joint], rule.keep_in, &widest) >= enough
                        || N > 1
                            && !zone
                                .clearance(&bounding[joint..=joint], rule.keep_in, &margins)
                                .is_ever_under(enough))
                {
                    continue;
                }
                let spheres = arm.place(joint);
                let least = zone.clearance(&arm.spheres[spheres], rule.keep_in, &margins);
                report.if_under(least, joint, Obstacle::Zone(rule.number));
            }
        }

        for pair @ Pair { joint, other, levers } in &self.pairs {
            let (one, two, margins) = (*joint, self.index(*other), levers.margins(uncertainty, zero));
            if skips
                && (swept[one].clearance(&swept[two], &[greatest(&margins)]) >= enough
                    || N > 1 && !bounding[one].clearance(&bounding[two], &margins).is_ever_under(enough))
            {
                continue;
            }
            let (ours, theirs) = (arm.place(one), arm.place(two));
            let mut near = ArrayVec::<_, { Self::MAX_SPHERES }>::new();
            for sphere in &arm.spheres[theirs] {
                if !skips || sphere.clearance(&bounding[one], &margins).is_ever_under(enough) {
                    near.push(sphere);
                }
            }
            let mut least = zero.constant(f64::INFINITY);
            for sphere in &arm.spheres[ours] {
                if !skips || sphere.clearance(&bounding[two], &margins).is_ever_under(enough) {
                    for other in &near {
                        least = least.min(sphere.clearance(other, &margins));
                    }
                }
            }
            report.if_under(least, one, pair.obstacle());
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

/// One value for each joint's body, and last for the base.
type PerBody<T> = ArrayVec<T, { MAX_JOINTS + 1 }>;

/// The arm's spheres in the world. Those of a body are placed when they are first needed.
struct PlacedArm<'a, T, const N: usize> {
    model: &'a CollisionModel,
    frames: &'a Frames<T, N>,
    zero: T,
    /// Borrowed, since it is too large to move.
    spheres: &'a mut ArrayVec<PlacedSphere<T, N>, { CollisionModel::MAX_SPHERES }>,
    ranges: [Option<Range<usize>>; MAX_JOINTS + 1],
}

impl<T: Real, const N: usize> PlacedArm<'_, T, N> {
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
}

/// Where the clearances under `enough` go.
struct Report<'a> {
    enough: f64,
    found: Found<'a>,
}

impl Report<'_> {
    #[inline(always)]
    fn if_under(&mut self, lanes: impl Real, joint: usize, obstacle: Obstacle) {
        // Which of 0 and -0 is the least depends on the vector width. Adding 0 makes both 0.
        let metres = lanes.least() + 0.0;
        if metres < self.enough {
            (self.found)(Clearance { metres, joint, obstacle });
        }
    }
}
