//! The clearance of one solid that is near to something, in `P` poses, measured on its convex pieces.
//!
//! Two convex shapes are at least as far apart as they are along any direction. So a search in the worst pose proposes
//! a direction, and projecting both shapes on it bounds their distance in all poses at once. A hull whose bound is
//! enough answers for all the pieces in it. Every value is a true lower bound, also where the search is cut short.
//!
//! Between two bodies, a piece near its joint's axis moves little, and so has a margin `m` that is less than the pair's
//! `M`. At a distance `d` its clearance is `d - m`; within its margin `(d / m - 1) M`, so that using half of its own
//! counts as using half of the pair's; and in contact `d - M`.

use fearless_simd::dispatch;
use nalgebra::Vector3;

use super::levers::Leverage;
use super::placed::PlacedSphere;
use super::{Convex, Hierarchy, Zone, gjk};
use crate::VectorWidth;
use crate::lanes::{Lanes, Real};
use crate::vector::{Affine, Vector};

/// Where two pieces touch, the depth is that of the smallest hulls around them with at least this radius (m). That of a
/// small piece would stop growing as it is pushed through a sheet, and that of a whole solid would span its hollows.
const DEPTH_RADIUS: f64 = 0.05;

/// What one query may still spend, and what it looks for.
pub(super) struct Effort {
    /// After so many more measurements, no hull is opened. That bounds the time of a query.
    pub measurements: u32,
    /// Once a clearance has been found, one that is less by under this (m) is not looked for.
    pub precision: f64,
}

/// The search for the least clearance between the solids of two bodies, or of a body and a zone.
pub(super) struct NarrowPhase<'a, const P: usize> {
    pub width: VectorWidth,
    /// Our body's frame in each pose: in the obstacle's, or against a boundary in the world.
    pub frames: Affine<[f64; P]>,
    /// Indexed by joint, and then by pose.
    pub uncertainty: &'a [[f64; P]],
    /// That of our body and of the obstacle, if that is a body too.
    pub leverage: Option<&'a [Leverage; 2]>,
    /// Those that hold for all their points (m).
    pub margins: [f64; P],
    pub effort: &'a mut Effort,
    /// Only a clearance under this matters. It falls as they are found.
    pub threshold: f64,
    /// The least bound on a clearance so far.
    pub least: f64,
}

/// Lower bounds on the distance between two shapes in each pose, and the direction that was tried last.
#[derive(Clone, Copy)]
struct Bounds<const P: usize> {
    distances: [f64; P],
    direction: Vector3<f64>,
}

/// The pose with the least clearance, and that clearance.
#[derive(Clone, Copy)]
struct Worst {
    pose: usize,
    clearance: f64,
}

/// Two pieces overlap.
struct Contact;

impl<const P: usize> NarrowPhase<'_, P> {
    /// Measure from one of our solids to one of the obstacle's.
    pub fn between(&mut self, ours: &Hierarchy, theirs: &Hierarchy) {
        let centres = self.frame(P / 2).of_point(ours.bounding.centre.coords.into());
        let direction = (Vector3::from(centres) - theirs.bounding.centre.coords).try_normalize(1e-9);
        let start =
            Bounds { distances: [f64::NEG_INFINITY; P], direction: direction.unwrap_or(Vector3::z()) };
        self.descend_to_contact([ours, theirs], start);
    }

    /// As [`descend`](Self::descend), and a contact within these two is as deep as they overlap.
    fn descend_to_contact(&mut self, pair: [&Hierarchy; 2], mut bounds: Bounds<P>) {
        if let Err(Contact) = self.descend(pair, bounds) {
            let (worst, _) = self.tighten(pair, &mut bounds, true);
            self.found(worst.clearance);
        }
    }

    /// Measure from one of our solids to a zone that is a half space, or that it must stay in. There a vertex is
    /// always the nearest point.
    pub fn against_boundary(&mut self, ours: &Hierarchy, zone: &Zone, keep_in: bool) {
        self.descend_to_boundary(ours, self.boundary_clearance(ours, zone, keep_in), (zone, keep_in));
    }

    fn descend_to_boundary(
        &mut self,
        ours: &Hierarchy,
        clearance: f64,
        rule @ (zone, keep_in): (&Zone, bool),
    ) {
        match ours.halves.as_deref() {
            Some([one, other]) if clearance < self.threshold && self.effort.measurements > 0 => {
                self.spend();
                let mut halves =
                    [one, other].map(|half| (self.boundary_clearance(half, zone, keep_in), half));
                halves.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                for (own, half) in halves {
                    self.descend_to_boundary(half, own.max(clearance), rule);
                }
            }
            _ => self.found(clearance),
        }
    }

    fn boundary_clearance(&self, ours: &Hierarchy, zone: &Zone, keep_in: bool) -> f64 {
        let distances = self.in_each_pose(&ToBoundary { convex: &ours.convex, zone, keep_in });
        self.worst(&distances, &self.margins).clearance
    }

    /// Go down both hierarchies, the larger hull and its nearer half first, as far as the clearance may be too small.
    fn descend(
        &mut self,
        pair @ [ours, theirs]: [&Hierarchy; 2],
        mut bounds: Bounds<P>,
    ) -> Result<(), Contact> {
        let (worst, overlap) = self.tighten(pair, &mut bounds, false);
        let is_larger = theirs.halves.is_none() || ours.bounding.radius >= theirs.bounding.radius;
        let may_open = self.effort.measurements > 0;
        let mut pairs = match (ours.halves.as_deref(), theirs.halves.as_deref()) {
            _ if worst.clearance >= self.threshold => None,
            (Some([one, other]), _) if is_larger && may_open => Some([[one, theirs], [other, theirs]]),
            (_, Some([one, other])) if may_open => Some([[ours, one], [ours, other]]),
            _ if overlap => return Err(Contact),
            _ => None,
        };
        let Some(pairs) = &mut pairs else {
            self.found(worst.clearance);
            return Ok(());
        };
        let frame = self.frame(worst.pose);
        let [first, second] = pairs.map(|[ours, theirs]| {
            let centre = Vector3::from(frame.of_point(ours.bounding.centre.coords.into()));
            (centre - theirs.bounding.centre.coords).norm() - ours.bounding.radius - theirs.bounding.radius
        });
        if second < first {
            pairs.reverse();
        }
        for &halves in pairs.iter() {
            let is_whole_or_large =
                |n: usize| std::ptr::eq(halves[n], pair[n]) || halves[n].bounding.radius >= DEPTH_RADIUS;
            if is_whole_or_large(0) && is_whole_or_large(1) {
                self.descend_to_contact(halves, bounds);
            } else {
                self.descend(halves, bounds)?;
            }
        }
        Ok(())
    }

    /// Raise the `bounds` until the clearance is enough, or known not to be; for two pieces, until its least is known.
    /// Also gives whether the shapes were found to overlap. That ends the search, unless it is `for_depth`.
    fn tighten(
        &mut self,
        [ours, theirs]: [&Hierarchy; 2],
        bounds: &mut Bounds<P>,
        for_depth: bool,
    ) -> (Worst, bool) {
        let own_margins = self.leverage.map_or(self.margins, |[one, other]| {
            let levers = one.levers(ours.reach).plus(&other.levers(theirs.reach));
            dispatch!(self.width.0, _simd => levers.margins(self.uncertainty, 0.0))
        });
        let wants_least = for_depth || ours.halves.is_none() && theirs.halves.is_none();
        let (mut searched, mut is_too_near) = ([false; P], false);
        loop {
            let along =
                Along { ours: &ours.convex, theirs: &theirs.convex, direction: bounds.direction.into() };
            for (known, new) in bounds.distances.iter_mut().zip(self.in_each_pose(&along)) {
                *known = Real::max(*known, new);
            }
            let worst @ Worst { pose, clearance } = self.worst(&bounds.distances, &own_margins);
            if clearance >= self.threshold || searched[pose] || is_too_near && !wants_least {
                return (worst, false);
            }
            searched[pose] = true;
            self.spend();

            let frame = self.frame(pose);
            let support = |direction: Vector3<f64>| {
                let our_point = ours.convex.support(frame.along_axes(direction.into()).into());
                Vector3::from(frame.of_point(our_point.into())) - theirs.convex.support(-direction)
            };
            // A gap that is enough need only be roughly the widest. One that cannot be is of no use in a hull.
            let (own, whole) = (own_margins[pose], self.margins[pose]);
            let needed = ours.convex.padding()
                + theirs.convex.padding()
                + match self.threshold {
                    threshold @ 0.0.. => threshold + own,
                    threshold if threshold > -whole => own * (1.0 + threshold / whole),
                    threshold => threshold + whole,
                };
            let is_settled = |gap: f64, at_most: f64| {
                gap > 0.0 && gap - needed > 0.7 * (at_most - needed).abs() || !wants_least && at_most < needed
            };
            let (mut axis, at_most) = gjk::separate(support, bounds.direction, is_settled);
            if axis.gap <= 0.0 && for_depth {
                axis = gjk::least_overlap(support, axis);
            } else if axis.gap <= 0.0 {
                return (worst, true);
            }
            (bounds.direction, is_too_near) = (axis.direction, at_most < needed);
        }
    }

    /// Of shapes that are at these `distances`, and have margins of their `own`.
    fn worst(&self, distances: &[f64; P], own: &[f64; P]) -> Worst {
        let (mut clearances, mut least) = ([0.0; P], f64::INFINITY);
        dispatch!(self.width.0, _simd => for pose in 0..P {
            let (distance, own, whole) = (distances[pose], own[pose], self.margins[pose]);
            let within = if distance > 0.0 { (distance / own - 1.0) * whole } else { distance - whole };
            clearances[pose] = if distance >= own { distance - own } else { within };
        });
        for clearance in clearances {
            least = Real::min(least, clearance);
        }
        Worst {
            pose: clearances.iter().position(|&clearance| clearance == least).unwrap_or(0),
            clearance: least,
        }
    }

    fn found(&mut self, clearance: f64) {
        self.least = self.least.min(clearance);
        if clearance < self.threshold {
            self.threshold = clearance - self.effort.precision;
        }
    }

    fn spend(&mut self) {
        self.effort.measurements = self.effort.measurements.saturating_sub(1);
    }

    fn frame(&self, pose: usize) -> Affine<f64> {
        self.frames.map(|lanes| lanes[pose])
    }

    fn in_each_pose(&self, measure: &impl Measure) -> [f64; P] {
        if P == 1 {
            return [measure.distance(&self.frame(0)); P];
        }
        let mut distances = [0.0; P];
        dispatch!(self.width.0, simd => self.in_vectors(simd, measure, &mut distances));
        distances
    }

    #[inline(always)]
    fn in_vectors<S: fearless_simd::Simd>(&self, simd: S, measure: &impl Measure, distances: &mut [f64; P]) {
        for first in (0..P).step_by(Lanes::<S>::COUNT) {
            let frames = self.frames.map(
                #[inline(always)]
                |lanes| Lanes::load(simd, lanes, first),
            );
            measure.distance(&frames).store(distances, first);
        }
    }
}

/// A lower bound on a distance, for our body's `frame` in the obstacle's.
trait Measure {
    fn distance<T: Real>(&self, frame: &Affine<T>) -> T;
}

/// The gap between two shapes along a unit `direction` of the obstacle's frame.
struct Along<'a> {
    ours: &'a Convex,
    theirs: &'a Convex,
    direction: Vector<f64>,
}

impl Measure for Along<'_> {
    #[inline(always)]
    fn distance<T: Real>(&self, frame: &Affine<T>) -> T {
        let their_end = -self.theirs.start_along(self.direction * -1.0);
        frame.origin.dot(self.direction) + self.ours.start_along(frame.along_axes(self.direction)) - their_end
    }
}

/// The least distance of a shape's vertices from the boundary of a zone.
struct ToBoundary<'a> {
    convex: &'a Convex,
    zone: &'a Zone,
    keep_in: bool,
}

impl Measure for ToBoundary<'_> {
    #[inline(always)]
    fn distance<T: Real>(&self, frame: &Affine<T>) -> T {
        let (zero, radius) = (frame.origin.x.constant(0.0), self.convex.padding());
        let mut least = zero.constant(f64::INFINITY);
        for vertex in self.convex.vertices() {
            let sphere = PlacedSphere { centres: [frame.of_point(vertex.into())], radius };
            least = least.min(self.zone.clearance(&[sphere], self.keep_in, &[zero]));
        }
        least
    }
}
