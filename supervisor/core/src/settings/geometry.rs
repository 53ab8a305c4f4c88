//! The arm's body and its zones.

use std::collections::BTreeMap;

use armwarden_dynamics::geometry::{Clearance, CollisionModel, Obstacle, Solid, Zone};
use armwarden_dynamics::{Joints, Link};

use super::{CellSettings, Loads};

/// What a cell knows of the space that its arm takes, and may take.
#[derive(Clone, Debug)]
pub struct Geometry {
    /// The exact shapes of each joint's body in that body's frame, and under None those of the base in the world.
    pub solids: BTreeMap<Option<usize>, Vec<Solid>>,
    /// The spheres around them, with the zones and the pairs of bodies that they must keep clear of.
    pub collision: CollisionModel,
    /// For each of the cell's parts, if it has a shape.
    pub parts: Vec<Option<PartShape>>,
    /// About how far the spheres stand out from each joint's body, in m.
    pub excess: Joints,

    /// In the order of their numbers in the collision model.
    pub zones: Vec<CellZone>,
    /// Bodies that are not neighbours, and still too close at the home pose to be told apart.
    pub inseparable: Vec<(usize, Option<usize>)>,
    /// The point whose speed is the elbow's.
    pub elbow: Option<Link>,
    /// The greatest speed of the tool, and of the elbow, in m/s.
    pub speeds: [f64; 2],
}

/// The space that a part takes while it is carried.
#[derive(Clone, Debug)]
pub struct PartShape {
    /// The joint that moves the tool.
    pub joint: usize,
    /// In the frame of that joint's body.
    pub solid: Solid,
    /// It measures from the part alone.
    pub collision: CollisionModel,
}

/// A named region of the world, and what it means for the arm.
#[derive(Clone, Debug, PartialEq)]
pub struct CellZone {
    /// What the operator calls it.
    pub name: String,
    /// Where it is.
    pub zone: Zone,
    /// What it means.
    pub rule: ZoneRule,
    /// The joints whose bodies it holds for.
    pub joints: Vec<usize>,
    /// The parts that it holds for.
    pub loads: Loads,
}

/// What a zone means for the arm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ZoneRule {
    /// No part of it may enter.
    KeepOut,
    /// No part of it may leave.
    KeepIn,
    /// Inside, its tool and its elbow may not go faster than this, in m/s.
    Slow(f64),
}

impl Geometry {
    /// The least clearance to a zone at pose `q`; or, where there is no zone, between two links. A wrist's links are
    /// always close, and would hide every zone.
    pub fn nearest(&self, loads: Loads, q: &Joints) -> Option<Clearance> {
        let clearances = self
            .collision_models(loads)
            .filter_map(|(_, collision)| collision.nearest(q).into_iter().flatten().next());
        clearances.min_by(|one, other| {
            let is_body = |clearance: &Clearance| matches!(clearance.obstacle, Obstacle::Body(_));
            is_body(one).cmp(&is_body(other)).then(one.metres.total_cmp(&other.metres))
        })
    }

    /// The arm's collision model, and that of each part that it may be carrying, with the number of its load.
    pub fn collision_models(&self, loads: Loads) -> impl Iterator<Item = (usize, &CollisionModel)> {
        let parts = (1..).zip(&self.parts).filter_map(|(load, part)| Some((load, &part.as_ref()?.collision)));
        [(0, &self.collision)].into_iter().chain(parts.filter(move |&(load, _)| loads.has(load)))
    }
}

impl CellSettings {
    /// What the operator calls a joint's body, or with no joint the base.
    pub fn body_name(&self, joint: Option<usize>) -> String {
        let joint = joint.and_then(|joint| self.joints.get(joint));
        joint.map_or("the base".into(), |joint| format!("the link of {}", joint.name))
    }

    /// What the operator calls an obstacle.
    pub fn obstacle_name(&self, obstacle: Obstacle) -> String {
        let zone = |number: u8| self.geometry.as_ref()?.zones.get(usize::from(number));
        match obstacle {
            Obstacle::Body(joint) => self.body_name(joint.map(usize::from)),
            Obstacle::Zone(number) => match zone(number) {
                Some(CellZone { name, rule: ZoneRule::KeepIn, .. }) => format!("the edge of {name}"),
                zone => zone.map_or("a zone", |zone| &zone.name).into(),
            },
        }
    }

    /// A clearance in plain words.
    pub fn describe_clearance(&self, Clearance { metres, joint, obstacle }: Clearance) -> String {
        let (body, obstacle) = (self.body_name(Some(joint)), self.obstacle_name(obstacle));
        format!("{:.0} mm between {body} and {obstacle}", 1e3 * metres)
    }
}
