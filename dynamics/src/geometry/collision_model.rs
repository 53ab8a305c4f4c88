//! What a collision model holds: the spheres of each body, and what each is measured to.

use nalgebra::Point3;

use super::levers::Levers;
use super::placed::ROUNDING_ALLOWANCE;
use super::{Clearance, Obstacle, Sphere, Zone};
use crate::{Joints, Link, Model, VectorWidth};

/// An arm as spheres, with the zones and the pairs of bodies whose clearances are measured.
#[derive(Clone, Debug)]
pub struct CollisionModel {
    pub(super) model: Model,
    /// How far from zero each prismatic joint can be (m).
    travel: Joints,
    /// By joint, and last the base.
    pub(super) bodies: Vec<CollisionBody>,
    pub(super) zones: Vec<Zone>,
    pub(super) pairs: Vec<Pair>,
}

/// The spheres of one body, in its frame, and the zones that it is measured to.
#[derive(Clone, Debug)]
pub(super) struct CollisionBody {
    /// Its index among the model's segments, or none for the base.
    pub segment: Option<usize>,
    pub spheres: Vec<Sphere>,
    /// One sphere around those.
    pub bounding: Sphere,
    /// Those of the spheres' centres.
    pub levers: Levers,
    pub zones: Vec<ZoneRule>,
}

/// A zone that a body must stay out of, or inside.
#[derive(Clone, Debug)]
pub(super) struct ZoneRule {
    pub number: u8,
    pub keep_in: bool,
}

/// Two bodies that must not touch, each given by the joint that moves it. No joint stands for the base.
#[derive(Clone, Debug)]
pub(super) struct Pair {
    pub joint: usize,
    pub other: Option<usize>,
    /// Those of the distance between the two.
    pub levers: Levers,
}

impl Pair {
    pub fn obstacle(&self) -> Obstacle {
        Obstacle::Body(self.other.map(|joint| joint as u8))
    }
}

impl CollisionModel {
    /// The most spheres that all bodies may have together.
    pub const MAX_SPHERES: usize = 256;
    /// The most zones.
    pub const MAX_ZONES: usize = 64;

    /// A model that measures nothing yet. `spheres` gives those of the body that a joint moves, in that
    /// body's frame, or with no joint those of the base, in the world. `travel` is how far from zero each
    /// prismatic joint can be (m).
    pub fn new(model: &Model, spheres: impl Fn(Option<usize>) -> Vec<Sphere>, travel: &Joints) -> Self {
        let body = |joint: Option<usize>| {
            let spheres = spheres(joint);
            let segment = model.bodies().iter().position(|body| Some(body.joint) == joint);
            let levers = Levers::new(model, joint, spheres.iter().map(|sphere| sphere.centre), travel);
            CollisionBody { segment, bounding: bounding_sphere(&spheres), levers, spheres, zones: Vec::new() }
        };
        let bodies: Vec<_> = (0..model.joint_count()).map(Some).chain([None]).map(body).collect();
        assert!(bodies.iter().map(|body| body.spheres.len()).sum::<usize>() <= Self::MAX_SPHERES);
        Self { model: model.clone(), travel: *travel, bodies, zones: Vec::new(), pairs: Vec::new() }
    }

    /// Measure from the bodies of these `joints` to a zone, which gets the next number.
    pub fn add_zone(&mut self, zone: Zone, keep_in: bool, joints: impl IntoIterator<Item = usize>) {
        assert!(self.zones.len() < Self::MAX_ZONES);
        let number = self.zones.len() as u8;
        self.zones.push(zone);
        for joint in joints {
            let body = &mut self.bodies[joint];
            if !body.spheres.is_empty() {
                body.zones.push(ZoneRule { number, keep_in });
            }
        }
    }

    /// Measure from the body of `joint` to that of `other`, or with none to the base.
    pub fn add_pair(&mut self, joint: usize, other: Option<usize>) {
        let (one, two) = (&self.bodies[joint], &self.bodies[self.index(other)]);
        let is_shared = |j: usize| [Some(joint), other].iter().all(|&body| self.model.carries(j, body));
        if !one.spheres.is_empty() && !two.spheres.is_empty() {
            self.pairs.push(Pair { joint, other, levers: one.levers.between(&two.levers, is_shared) });
        }
    }

    /// Compute with another instruction set. Only the speed changes.
    pub fn set_vector_width(&mut self, width: VectorWidth) {
        self.model = self.model.with_vector_width(width);
    }

    /// The pairs that are measured.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        self.pairs.iter().map(|pair| (pair.joint, pair.other))
    }

    /// The spheres of a joint's body, or of the base.
    pub fn spheres(&self, joint: Option<usize>) -> &[Sphere] {
        &self.bodies[self.index(joint)].spheres
    }

    /// The most that a clearance can change (m) while no joint moves by more than its `uncertainty` bound.
    ///
    /// It is `Σ lever[j] × uncertainty[j]` over the joints `j` that move the body relative to the obstacle. A
    /// revolute joint's lever is the farthest that the centre of one of the body's spheres can be from its
    /// axis, in any pose. A prismatic joint's is 1. Between two bodies, the levers of both add up.
    ///
    /// With a shoulder 1.2 m and an elbow 0.5 m from the farthest centre, and bounds of 2 and 4 mrad, the
    /// margin is 1.2 × 2 + 0.5 × 4 = 4.4 mm.
    pub fn margin(&self, clearance: &Clearance, uncertainty: &Joints) -> f64 {
        let is_it = |pair: &&Pair| (pair.joint, pair.obstacle()) == (clearance.joint, clearance.obstacle);
        let pair = self.pairs.iter().find(is_it);
        pair.map_or(&self.bodies[clearance.joint].levers, |pair| &pair.levers).margin(uncertainty)
    }

    /// The [`margin`](Self::margin) of the distance from a link's origin to anything that stands still (m).
    pub fn link_margin(&self, link: Link, uncertainty: &Joints) -> f64 {
        let origin = std::iter::once(link.pose * Point3::origin());
        Levers::new(&self.model, link.joint, origin, &self.travel).margin(uncertainty)
    }

    /// Where the body of a joint, or the base, is among the `bodies`.
    pub(super) fn index(&self, joint: Option<usize>) -> usize {
        joint.unwrap_or(self.bodies.len() - 1)
    }
}

fn bounding_sphere(spheres: &[Sphere]) -> Sphere {
    let centres = || spheres.iter().map(|sphere| sphere.centre);
    let ends = centres().reduce(|a, b| a.inf(&b)).zip(centres().reduce(|a, b| a.sup(&b)));
    let centre = ends.map(|(low, high)| nalgebra::center(&low, &high)).unwrap_or_default();
    let reaches = spheres.iter().map(|sphere| (sphere.centre - centre).norm() + sphere.radius);
    Sphere { centre, radius: reaches.fold(0.0, f64::max) + ROUNDING_ALLOWANCE }
}
