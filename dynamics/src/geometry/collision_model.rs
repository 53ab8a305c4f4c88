//! The distances from an arm's balls to zones and to each other, a lane for each pose.

use std::ops::Range;

use arrayvec::ArrayVec;
use fearless_simd::{Simd, dispatch};
use nalgebra::Point3;
use serde::{Deserialize, Serialize};

use super::zone::Round;
use super::{Sphere, Zone};
use crate::lanes::{Lanes, Real};
use crate::vector::{Affine, Vector};
use crate::vectorised::frames_of_batch;
use crate::{BATCH, Columns, JointKind, Joints, Link, MAX_JOINTS, Model, VectorWidth};

/// From each body to each zone, and to each other body.
const MOST_GAPS: usize = MAX_JOINTS * (CollisionModel::MAX_ZONES + MAX_JOINTS);

/// What a body must keep clear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// The zone with this number.
    Zone(u8),
    /// The body that this joint moves, or with none the base.
    Body(Option<u8>),
}

/// The room between a moving body and an obstacle.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Clearance {
    /// Negative where they overlap.
    pub metres: f64,
    /// The joint that moves the body.
    pub joint: usize,
    /// What it is measured to.
    pub obstacle: Obstacle,
}

/// The balls of one body, in its frame.
#[derive(Clone, Debug)]
struct Part {
    /// Its place among the model's bodies; None for the base.
    place: Option<usize>,
    balls: Vec<Sphere>,
    /// One ball around those.
    bound: Sphere,
    /// The most that any of their centres moves for each rad or m of each joint.
    lever: Joints,
    /// Those that it is measured to: each zone's number, and whether it must stay inside.
    zones: Vec<(u8, bool)>,
}

/// An arm's body, with the zones and the pairs of bodies that are measured.
#[derive(Clone, Debug)]
pub struct CollisionModel {
    model: Model,
    travel: Joints,
    /// By joint, and last the base.
    parts: Vec<Part>,
    zones: Vec<Zone>,
    /// A joint, another or none, and the levers of the joints between the two.
    pairs: Vec<(usize, Option<usize>, Joints)>,
    /// What is measured, in order: each part's zones, and then the pairs.
    gaps: Vec<(usize, Obstacle)>,
}

impl CollisionModel {
    /// The most balls that all bodies may have together.
    pub const MAX_SPHERES: usize = 256;
    /// The most zones.
    pub const MAX_ZONES: usize = 64;

    /// `balls` gives those of the body that a joint moves, in that body's frame, or with no joint those of the
    /// base, in the world. `travel` is how far from zero each sliding joint can be.
    pub fn new(model: &Model, balls: impl Fn(Option<usize>) -> Vec<Sphere>, travel: &Joints) -> Self {
        let part = |joint: Option<usize>| {
            let balls = balls(joint);
            let place = model.bodies().iter().position(|body| Some(body.joint) == joint);
            let lever = levers(model, joint, balls.iter().map(|ball| ball.centre), travel);
            Part { place, bound: bound(&balls), lever, balls, zones: Vec::new() }
        };
        let parts: Vec<_> = (0..model.joint_count()).map(Some).chain([None]).map(part).collect();
        assert!(parts.iter().map(|part| part.balls.len()).sum::<usize>() <= Self::MAX_SPHERES);
        Self {
            model: model.clone(),
            travel: *travel,
            parts,
            zones: Vec::new(),
            pairs: Vec::new(),
            gaps: Vec::new(),
        }
    }

    /// Measure from the bodies of these `joints` to a zone, which gets the next number.
    pub fn add_zone(&mut self, zone: Zone, keep_in: bool, joints: impl IntoIterator<Item = usize>) {
        assert!(self.zones.len() < Self::MAX_ZONES);
        let number = self.zones.len() as u8;
        self.zones.push(zone);
        for joint in joints {
            let part = &mut self.parts[joint];
            part.zones.extend((!part.balls.is_empty()).then_some((number, keep_in)));
        }
        self.list_gaps();
    }

    /// Measure from the body of `joint` to that of `other`, or with none to the base.
    pub fn add_pair(&mut self, joint: usize, other: Option<usize>) {
        let (one, two) = (self.part(Some(joint)), self.part(other));
        // A joint that carries both bodies leaves the gap between them as it is.
        let is_shared = |j: usize| [Some(joint), other].iter().all(|&body| self.model.carries(j, body));
        let lever = std::array::from_fn(|j| if is_shared(j) { 0.0 } else { one.lever[j] + two.lever[j] });
        if !one.balls.is_empty() && !two.balls.is_empty() {
            self.pairs.push((joint, other, lever));
        }
        self.list_gaps();
    }

    fn list_gaps(&mut self) {
        let zones = self.parts.iter().zip(0..).flat_map(|(part, joint)| {
            part.zones.iter().map(move |&(number, _)| (joint, Obstacle::Zone(number)))
        });
        self.gaps = zones.chain(self.pairs().map(|(joint, other)| (joint, body(other)))).collect();
    }

    /// Compute with another instruction set. Only the speed changes.
    pub fn set_vector_width(&mut self, width: VectorWidth) {
        self.model = self.model.with_vector_width(width);
    }

    /// The pairs that are measured.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        self.pairs.iter().map(|&(joint, other, _)| (joint, other))
    }

    /// The balls of a joint's body, or of the base.
    pub fn spheres(&self, joint: Option<usize>) -> &[Sphere] {
        &self.part(joint).balls
    }

    /// The most that a gap can change while no joint moves by more than its `doubt`.
    pub fn margin(&self, gap: &Clearance, doubt: &Joints) -> f64 {
        let is_it =
            |pair: &&(usize, Option<usize>, Joints)| (pair.0, body(pair.1)) == (gap.joint, gap.obstacle);
        let lever = self.pairs.iter().find(is_it).map_or(&self.part(Some(gap.joint)).lever, |pair| &pair.2);
        dot(&lever[..self.model.joint_count()], doubt)
    }

    /// The same for the distance from a link's origin to anything that stands still.
    pub fn link_margin(&self, link: Link, doubt: &Joints) -> f64 {
        let origin = std::iter::once(link.pose * Point3::origin());
        dot(&levers(&self.model, link.joint, origin, &self.travel)[..self.model.joint_count()], doubt)
    }

    /// The narrowest gaps at one pose, with no margin: to a zone, and between two bodies.
    pub fn nearest(&self, q: &Joints) -> [Option<Clearance>; 2] {
        let mut nearest = [None; 2];
        self.clearances_at(q, &Joints::default(), f64::INFINITY, &mut |gap| {
            let nearest = &mut nearest[usize::from(matches!(gap.obstacle, Obstacle::Body(_)))];
            *nearest = nearest.filter(|known| *known < gap).or(Some(gap));
        });
        nearest
    }

    /// As [`clearances`](Self::clearances), for one pose.
    pub fn clearances_at(&self, q: &Joints, doubt: &Joints, enough: f64, found: &mut dyn FnMut(Clearance)) {
        let [q, doubt] = [q, doubt].map(|values| values.map(|value| [value; BATCH]));
        dispatch!(self.model.vector_width().0, simd => self.measure(simd, 1, [&q, &doubt], enough, found));
    }

    /// Report every gap that is not `enough` in some pose of a batch, or in any pose whose joints are within
    /// their `doubt` of one. Each comes once, with its least value, which is the same at every vector
    /// width. It does not allocate.
    pub fn clearances(&self, q: &Columns, doubt: &Columns, enough: f64, found: &mut dyn FnMut(Clearance)) {
        dispatch!(self.model.vector_width().0, simd => self.measure(simd, BATCH, [q, doubt], enough, found));
    }

    fn part(&self, joint: Option<usize>) -> &Part {
        &self.parts[joint.unwrap_or(self.parts.len() - 1)]
    }

    #[inline(always)]
    fn measure<S: Simd>(
        &self,
        simd: S,
        poses: usize,
        [q, doubt]: [&Columns; 2],
        enough: f64,
        found: &mut dyn FnMut(Clearance),
    ) {
        let all_from = |columns: &Columns, least: f64| {
            columns[..self.model.joint_count()].as_flattened().iter().all(|it| (least..=1e9).contains(it))
        };
        if enough.is_nan() || !all_from(q, -1e9) || !all_from(doubt, 0.0) {
            for &(joint, obstacle) in &self.gaps {
                found(Clearance { metres: f64::NEG_INFINITY, joint, obstacle });
            }
            return;
        }
        let (joints, zero) = (self.model.joint_count(), Lanes::splat(simd, 0.0));
        let (world, far) = (Affine::identity(zero), zero.constant(f64::INFINITY));
        // The least of each gap so far, in each lane.
        let mut least = ArrayVec::<_, MOST_GAPS>::new();
        least.extend(std::iter::repeat_n(far, self.gaps.len()));
        let (mut frames, mut scene) =
            (ArrayVec::new(), Scene { parts: &mut ArrayVec::new(), balls: &mut ArrayVec::new() });
        for first in (0..poses).step_by(Lanes::<S>::COUNT) {
            frames_of_batch(simd, self.model.segments(), q, first, &mut frames);
            let frame = |part: &Part| part.place.map_or(&world, |place| &frames[place]);
            scene.parts.clear();
            scene.balls.clear();
            for part in &self.parts {
                scene.parts.push((Round::of(&part.bound, frame(part)), None));
            }
            let mut least = least.iter_mut();
            for (joint, part) in self.parts[..joints].iter().enumerate() {
                let margin = margin(simd, &part.lever[..joints], doubt, first);
                for (&(number, keep_in), least) in part.zones.iter().zip(&mut least) {
                    let zone = &self.zones[usize::from(number)];
                    if enough.is_finite()
                        && !zone
                            .least_gap(&[scene.parts[joint].0], keep_in, far)
                            .is_ever_under(margin + enough)
                    {
                        continue;
                    }
                    let balls = scene.place(joint, part, frame(part));
                    let nearest = zone.least_gap(&scene.balls[balls], keep_in, far);
                    *least = least.min(nearest - margin);
                }
            }
            for (&(joint, other, ref lever), least) in self.pairs.iter().zip(least) {
                let (other, margin) = (other.unwrap_or(joints), margin(simd, &lever[..joints], doubt, first));
                let (ours, theirs, within) = (scene.parts[joint].0, scene.parts[other].0, margin + enough);
                if enough.is_finite() && !ours.to_ball(theirs).is_ever_under(within) {
                    continue;
                }
                let (one, two) = (&self.parts[joint], &self.parts[other]);
                let (one, two) = (scene.place(joint, one, frame(one)), scene.place(other, two, frame(two)));
                let (mut near, mut nearest) = (ArrayVec::<_, { Self::MAX_SPHERES }>::new(), far);
                for ball in &scene.balls[two] {
                    if !enough.is_finite() || ball.to_ball(ours).is_ever_under(within) {
                        near.push(ball);
                    }
                }
                for ball in &scene.balls[one] {
                    if !enough.is_finite() || ball.to_ball(theirs).is_ever_under(within) {
                        for other in &near {
                            nearest = nearest.min(ball.to_ball(**other));
                        }
                    }
                }
                *least = least.min(nearest - margin);
            }
        }
        for ((joint, obstacle), least) in self.gaps.iter().copied().zip(&least) {
            let metres = least.least();
            if metres < enough {
                found(Clearance { metres, joint, obstacle });
            }
        }
    }
}

fn dot(lever: &[f64], doubt: &Joints) -> f64 {
    lever.iter().zip(doubt).map(|(lever, doubt)| lever * doubt).sum()
}

fn body(joint: Option<usize>) -> Obstacle {
    Obstacle::Body(joint.map(|joint| joint as u8))
}

#[inline(always)]
fn margin<S: Simd>(simd: S, lever: &[f64], doubt: &Columns, first: usize) -> Lanes<S> {
    let mut sum = Lanes::splat(simd, 0.0);
    for (&lever, doubt) in lever.iter().zip(doubt) {
        sum = sum + Lanes::load(simd, doubt, first) * lever;
    }
    sum
}

impl<S: Simd> Round<Lanes<S>> {
    #[inline(always)]
    fn of(ball: &Sphere, frame: &Affine<Lanes<S>>) -> Self {
        Self { centre: frame.of_point(ball.centre.coords.into()), radius: ball.radius }
    }

    #[inline(always)]
    fn to_ball(self, other: Self) -> Lanes<S> {
        let Vector { x, y, z } = self.centre - other.centre;
        (x * x + y * y + z * z).sqrt() - (self.radius + other.radius)
    }
}

/// A part's bound, and its place among the balls once those are needed.
type Placed<S> = (Round<Lanes<S>>, Option<Range<usize>>);

/// The parts in the world, in each pose.
struct Scene<'a, S: Simd> {
    parts: &'a mut ArrayVec<Placed<S>, { MAX_JOINTS + 1 }>,
    balls: &'a mut ArrayVec<Round<Lanes<S>>, { CollisionModel::MAX_SPHERES }>,
}

impl<S: Simd> Scene<'_, S> {
    #[inline(always)]
    fn place(&mut self, index: usize, part: &Part, frame: &Affine<Lanes<S>>) -> Range<usize> {
        if let Some(placed) = &self.parts[index].1 {
            return placed.clone();
        }
        let start = self.balls.len();
        for ball in &part.balls {
            self.balls.push(Round::of(ball, frame));
        }
        self.parts[index].1.insert(start..self.balls.len()).clone()
    }
}

fn bound(balls: &[Sphere]) -> Sphere {
    /// So that no rounding puts a ball outside it.
    const SPARE: f64 = 1e-9;
    let centres = || balls.iter().map(|ball| ball.centre);
    let ends = centres().reduce(|a, b| a.inf(&b)).zip(centres().reduce(|a, b| a.sup(&b)));
    let centre = ends.map(|(low, high)| nalgebra::center(&low, &high)).unwrap_or_default();
    let reaches = balls.iter().map(|ball| (ball.centre - centre).norm() + ball.radius);
    Sphere { centre, radius: reaches.fold(0.0, f64::max) + SPARE }
}

/// For each joint, how far from its axis any of a body's `points` can be in any pose; 1 for one that slides.
fn levers(
    model: &Model,
    joint: Option<usize>,
    points: impl Iterator<Item = Point3<f64>> + Clone,
    travel: &Joints,
) -> Joints {
    let (mut levers, mut next) = (Joints::default(), joint);
    let mut from_axis = points.clone().map(|point| point.xy().coords.norm()).fold(0.0, f64::max);
    let mut from_origin = points.map(|point| point.coords.norm()).fold(0.0, f64::max);
    while let Some(body) = model.bodies().iter().find(|body| Some(body.joint) == next) {
        let slides = body.kind == JointKind::Prismatic;
        levers[body.joint] = if slides { 1.0 } else { from_axis };
        from_origin += if slides { travel[body.joint] } else { 0.0 };
        let offset = body.placement.translation.vector;
        (from_axis, from_origin) = (from_origin + offset.xy().norm(), from_origin + offset.norm());
        next = body.parent;
    }
    levers
}
