//! The arm's body and its zones.

use std::collections::BTreeMap;

use armwarden_dynamics::geometry::{Clearance, CollisionModel, Convex, Hierarchy, Obstacle, Solid, Zone};
use armwarden_dynamics::{BodyBox, Joints, Link};

use super::{CellSettings, Loads};
use crate::violation::millimetres;

/// What a cell knows of the space that its arm takes, and may take.
#[derive(Clone, Debug)]
pub struct Geometry {
    /// The exact shapes of each body in its frame, by its number, and under None those of the base in the world.
    /// A cell from a recording has none for its meshes.
    pub solids: BTreeMap<Option<usize>, Vec<Solid>>,
    /// The names of the links that have those.
    pub links: BTreeMap<Option<usize>, Vec<String>>,
    /// The convex pieces around them, with the zones and the pairs of bodies that they must keep clear of.
    pub collision: CollisionModel,
    /// For each of the cell's parts, if it has a shape.
    pub parts: Vec<Option<PartShape>>,
    /// In the order of their numbers in the collision model.
    pub zones: Vec<CellZone>,
    /// The point whose speed is the elbow's.
    pub elbow: Option<Link>,
    /// The greatest speed of the tool, and of the elbow, in m/s.
    pub speeds: [f64; 2],
}

/// The space that a part takes while it is carried.
#[derive(Clone, Debug)]
pub struct PartShape {
    /// The number of the tool's body.
    pub body: usize,
    /// In that body's frame.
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
    /// The numbers of the bodies that it holds for.
    pub bodies: Vec<usize>,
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
    /// Nothing. An output tells whether the arm is clear of it.
    Watched,
}

impl Geometry {
    /// The most that the pieces of a body stand out from the convex hulls of its shapes, in m.
    pub fn excess(&self, body: usize) -> f64 {
        self.collision.solids(Some(body)).iter().map(Hierarchy::excess).fold(0.0, f64::max)
    }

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
    /// The box around the flange, the tool and every part: the frames of all links on the tool's body, and its shapes.
    pub fn tool_extent(&self) -> BodyBox {
        let links = self.model.link_names().filter_map(|name| self.model.link(name));
        let frames =
            links.filter(|link| link.body() == self.tool.body()).map(|link| link.pose().translation.vector);
        let models = self.geometry.iter().flat_map(|geometry| geometry.collision_models(Loads::default()));
        let pieces = models.flat_map(|(_, model)| model.solids(self.tool.body())).flat_map(Hierarchy::pieces);
        BodyBox::around(self.tool, frames.chain(pieces.flat_map(Convex::bounds)))
    }

    /// What the operator calls the body with a number, or with none the base: its first link that has a shape.
    pub fn body_name(&self, body: Option<usize>) -> String {
        let link = self.geometry.as_ref().and_then(|geometry| geometry.links.get(&body)?.first().cloned());
        let joint = body.and_then(|joint| self.joints.get(joint));
        link.unwrap_or_else(|| joint.map_or("the base".into(), |joint| format!("the link of {}", joint.name)))
    }

    /// What the operator calls an obstacle.
    pub fn obstacle_name(&self, obstacle: Obstacle) -> String {
        match (obstacle, self.zone_of(obstacle)) {
            (Obstacle::Body(body), _) => self.body_name(body.map(usize::from)),
            (_, Some(CellZone { name, rule: ZoneRule::KeepIn, .. })) => format!("the edge of {name}"),
            (_, zone) => zone.map_or("a zone", |zone| &zone.name).into(),
        }
    }

    /// A clearance in plain words: "link_6 is 12 mm inside the pillar".
    pub fn describe_clearance(&self, clearance: Clearance) -> String {
        format!("{} is {}", self.body_name(Some(clearance.body)), self.describe_place(clearance))
    }

    /// Where a clearance has its body: "12 mm inside the pillar".
    pub fn describe_place(&self, Clearance { metres, obstacle, .. }: Clearance) -> String {
        let (size, name) = (millimetres(metres), self.obstacle_name(obstacle));
        match self.zone_of(obstacle) {
            _ if metres >= 0.0 => format!("{size} mm from {name}"),
            Some(CellZone { name, rule: ZoneRule::KeepIn, .. }) => format!("{size} mm outside {name}"),
            _ => format!("{size} mm inside {name}"),
        }
    }

    fn zone_of(&self, obstacle: Obstacle) -> Option<&CellZone> {
        let Obstacle::Zone(number) = obstacle else { return None };
        self.geometry.as_ref()?.zones.get(usize::from(number))
    }
}
