//! What a collision model holds: the solids of each body, and what each is measured to.

use std::sync::Arc;

use super::levers::{Leverage, Levers, Reach};
use super::{Clearance, Hierarchy, Obstacle, Sphere, Zone};
use crate::{Body, BodyBox, IndexSet, Interval, Joints, Model, VectorWidth};

/// An arm as convex pieces, with the zones and the pairs of bodies whose clearances are measured.
///
/// A body is given by its [number](Body::number), and the base by none.
#[derive(Clone, Debug)]
pub struct CollisionModel {
    pub(super) model: Model,
    /// How far from zero each joint can be (rad or m).
    travel: Vec<f64>,
    /// By number, and last the base.
    pub(super) bodies: Vec<CollisionBody>,
    pub(super) zones: Vec<Zone>,
    /// Those that are measured only by a query whose [`Scope`](super::Scope) names them.
    pub switched: IndexSet,
    pub(super) pairs: Vec<Pair>,
    /// While the joints are within these, the pairs that never meet there are not measured.
    pub(super) ranges: Vec<Interval>,
}

/// The solids of one body, in its frame, and the zones that it is measured to.
#[derive(Clone, Debug)]
pub(super) struct CollisionBody {
    /// Its index among the model's segments, or none for the base; and the joint that moves it.
    pub segment: Option<usize>,
    pub joint: usize,
    /// So many of the first are spheres.
    pub solids: Arc<[Hierarchy]>,
    pub sphere_count: usize,
    /// One sphere around each solid, and one around them all.
    pub spheres: Vec<Sphere>,
    pub bounding: Sphere,
    reach: Reach,
    /// Against the world: for any of its points, and for all of them.
    pub leverage: Leverage,
    pub levers: Levers,
    pub zones: Vec<ZoneRule>,
}

/// A zone that a body must stay out of, or inside.
#[derive(Clone, Debug)]
pub(super) struct ZoneRule {
    pub number: u8,
    pub keep_in: bool,
}

/// Two bodies that must not touch.
#[derive(Clone, Debug)]
pub(super) struct Pair {
    pub body: usize,
    pub other: Option<usize>,
    /// That of each, without the joints that move both as one.
    pub leverage: [Leverage; 2],
    /// Those of the distance between the two.
    pub levers: Levers,
    /// That has been shown for the model's `ranges`.
    pub never_meets: bool,
}

impl Pair {
    pub fn obstacle(&self) -> Obstacle {
        Obstacle::Body(self.other.map(|body| body as u8))
    }
}

impl CollisionModel {
    /// The most solids that all bodies may have together.
    pub const MAX_SOLIDS: usize = 256;
    /// The most zones.
    pub const MAX_ZONES: usize = 64;

    /// A model that measures nothing yet. `solids` gives those of a body in its frame, or those of the base in the
    /// world. `travel` is how far from zero each prismatic joint can be (m).
    pub fn new(model: &Model, solids: impl Fn(Option<usize>) -> Vec<Hierarchy>, travel: &Joints) -> Self {
        let travel = travel[..model.joint_count()].to_vec();
        let body = |number: Option<usize>| {
            let mut solids = solids(number);
            solids.sort_by_key(|solid| !solid.is_sphere());
            let spheres: Vec<_> = solids.iter().map(|solid| solid.bounding).collect();
            let reach = solids.iter().map(|solid| solid.reach).fold(Reach::default(), Reach::max);
            let leverage = Leverage::new(model.chain(number), &travel);
            CollisionBody {
                segment: model.segment_of(number),
                joint: model.chain(number).next().map_or(0, |body| body.joint),
                sphere_count: solids.partition_point(Hierarchy::is_sphere),
                solids: solids.into(),
                bounding: Sphere::around(spheres.iter().copied()),
                spheres,
                reach,
                levers: leverage.levers(reach),
                leverage,
                zones: Vec::new(),
            }
        };
        let bodies: Vec<_> = (0..model.bodies().len()).map(Some).chain([None]).map(body).collect();
        assert!(bodies.iter().map(|body| body.solids.len()).sum::<usize>() <= Self::MAX_SOLIDS);
        Self {
            model: model.clone(),
            travel,
            bodies,
            zones: Vec::new(),
            switched: IndexSet::default(),
            pairs: Vec::new(),
            ranges: Vec::new(),
        }
    }

    /// Measure from these `bodies` to a zone, which gets the next number.
    pub fn add_zone(&mut self, zone: Zone, keep_in: bool, bodies: impl IntoIterator<Item = usize>) {
        assert!(self.zones.len() < Self::MAX_ZONES);
        let number = self.zones.len() as u8;
        self.zones.push(zone);
        for body in bodies {
            let body = &mut self.bodies[body];
            if !body.solids.is_empty() {
                body.zones.push(ZoneRule { number, keep_in });
            }
        }
    }

    /// Measure from one `body` to an `other`.
    pub fn add_pair(&mut self, body: usize, other: Option<usize>) {
        let (one, two) = (&self.bodies[body], &self.bodies[self.index(other)]);
        if one.solids.is_empty() || two.solids.is_empty() {
            return;
        }
        let leverage = [(Some(body), other), (other, Some(body))].map(|(ours, theirs)| {
            let is_shared = |body: &Body| self.model.chain(theirs).any(|it| it.number == body.number);
            Leverage::new(self.model.chain(ours).take_while(|body| !is_shared(body)), &self.travel)
        });
        let levers = leverage[0].levers(one.reach).plus(&leverage[1].levers(two.reach));
        self.pairs.push(Pair { body, other, leverage, levers, never_meets: false });
    }

    /// The same arm, with nothing measured but the distance from one `body` to an `other`.
    pub fn of_pair(&self, body: usize, other: Option<usize>) -> Self {
        let mut model = Self { zones: Vec::new(), pairs: Vec::new(), ..self.clone() };
        model.bodies.iter_mut().for_each(|body| body.zones.clear());
        model.add_pair(body, other);
        model
    }

    /// Compute with another instruction set. Only the speed changes.
    pub fn set_vector_width(&mut self, width: VectorWidth) {
        self.model = self.model.with_vector_width(width);
    }

    /// The pairs that are always measured.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        self.pairs.iter().filter(|pair| !pair.never_meets).map(|pair| (pair.body, pair.other))
    }

    /// The others, which [never meet](Self::prove_separations).
    pub fn separated_pairs(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        self.pairs.iter().filter(|pair| pair.never_meets).map(|pair| (pair.body, pair.other))
    }

    /// The solids of a body.
    pub fn solids(&self, body: Option<usize>) -> &[Hierarchy] {
        &self.bodies[self.index(body)].solids
    }

    /// The most that a clearance can change (m) while no joint moves by more than its `uncertainty` bound.
    ///
    /// It is `Σ lever[j] × uncertainty[j]` over the joints `j` that move the body relative to the obstacle. A
    /// revolute joint's lever is the farthest that a point of the body can be from its axis, in any pose. A prismatic
    /// joint's is 1. Between two bodies, the levers of both add up.
    ///
    /// With a shoulder 1.2 m and an elbow 0.5 m from the farthest point, and bounds of 2 and 4 mrad, the
    /// margin is 1.2 × 2 + 0.5 × 4 = 4.4 mm.
    pub fn margin(&self, clearance: &Clearance, uncertainty: &Joints) -> f64 {
        let is_it = |pair: &&Pair| (pair.body, pair.obstacle()) == (clearance.body, clearance.obstacle);
        let pair = self.pairs.iter().find(is_it);
        pair.map_or_else(
            || self.zone_margin(clearance.body, uncertainty),
            |pair| pair.levers.margin(uncertainty),
        )
    }

    /// The [`margin`](Self::margin) of the distance from a body to anything that stands still (m).
    pub fn zone_margin(&self, body: usize, uncertainty: &Joints) -> f64 {
        self.bodies.get(body).map_or(f64::INFINITY, |body| body.levers.margin(uncertainty))
    }

    /// The same for the centre of a box.
    pub fn box_margin(&self, body_box: &BodyBox, uncertainty: &Joints) -> f64 {
        let reach = Reach::of(std::iter::once(body_box.centre), 0.0);
        self.bodies[self.index(body_box.link.body)].leverage.levers(reach).margin(uncertainty)
    }

    /// Where a body, or the base, is among the `bodies`.
    pub(super) fn index(&self, body: Option<usize>) -> usize {
        body.unwrap_or(self.bodies.len() - 1)
    }
}
