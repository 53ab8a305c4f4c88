//! How near a planned motion comes to the limits on the speed of the tool and the elbow.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use nalgebra::Isometry3;
use rapier3d_f64::prelude::{Aabb, Pose, Vector};

use crate::plant::{Machine, Poses, Site};
use crate::referee::shape::Shape;
use crate::referee::speeds;
use crate::referee::surroundings::Surroundings;

pub(super) struct SpeedLimits {
    surroundings: Surroundings,
    tool_and_elbow: [Limited; 2],
}

/// A box on a body, whose corners may have some speed.
struct Limited {
    corners: Vec<Site>,
    /// Of the sphere around it.
    centre: Shape,
    radius: f64,
    speed: f64,
}

impl SpeedLimits {
    /// The tool is the box around the flange, the tool itself and every part. None if the cell has no geometry.
    pub fn new(cell: &Cell, machine: &Machine) -> Option<Self> {
        let ([tool_speed, speed], body) = (cell.geometry.as_ref()?.speeds, machine.tool.body);
        let frame = body.map_or(Pose::IDENTITY, |body| machine.cell_frames(cell)[body].into());
        let shapes = speeds::tool(cell, machine, 1..=cell.parts.len());
        let bounds =
            Aabb::from_points(shapes.iter().flat_map(Shape::corners).flat_map(|(corner, radius)| {
                [-radius, radius].map(|by| frame.inverse_transform_point(corner) + Vector::splat(by))
            }));
        let site = |corner: Vector| Site { body, pose: Isometry3::from((frame * corner).to_array()) };
        let tool = Limited {
            corners: bounds.vertices().map(site).into(),
            centre: Shape::point(body, frame * bounds.center()),
            radius: bounds.half_extents().length(),
            speed: tool_speed,
        };
        let elbow =
            Limited { corners: vec![machine.elbow], centre: speeds::elbow(machine), radius: 0.0, speed };
        Some(Self { surroundings: Surroundings::new(cell, machine, 0)?, tool_and_elbow: [tool, elbow] })
    }

    /// The greatest share of a limit at `poses` and speeds `v`, if a slow zone holds from outside the spheres by
    /// the `reach` for their speed.
    pub fn share(&self, machine: &Machine, poses: &Poses, v: &Joints, reach: impl Fn(f64) -> f64) -> f64 {
        let share = |Limited { corners, centre, radius, speed }: &Limited| {
            let fastest =
                corners.iter().map(|&corner| machine.velocity(poses, corner, v).norm()).fold(0.0, f64::max);
            let in_zones =
                self.surroundings.speed_limit(std::slice::from_ref(centre), poses, radius + reach(fastest));
            fastest / speed.min(in_zones)
        };
        self.tool_and_elbow.iter().map(share).fold(0.0, f64::max)
    }
}
