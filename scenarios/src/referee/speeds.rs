//! The tool and the elbow, whose speeds are limited.

use armwarden_config::Cell;
use rapier3d_f64::prelude::*;

use super::shape::Shape;
use crate::plant::{Machine, Poses};

/// The flange and the tool, which are all link frames and shapes on the tool's body, with the parts of these `loads`.
pub(crate) fn tool(cell: &Cell, machine: &Machine, loads: impl IntoIterator<Item = usize>) -> Vec<Shape> {
    let origins =
        machine.links.iter().map(|link| Shape::point(link.body, link.pose.translation.vector.into()));
    let parts = loads.into_iter().filter_map(|load| Shape::of_load(cell, machine, load));
    let shapes = origins.chain(Shape::of_links(cell, machine)).chain(parts);
    shapes.filter(|shape| shape.body == machine.tool.body).collect()
}

pub(crate) fn elbow(machine: &Machine) -> Shape {
    Shape::point(machine.elbow.body, machine.elbow.pose.translation.vector.into())
}

/// How far the fastest point of a `shape` goes in a short step between two `poses`. In a rigid motion that is a corner.
pub(super) fn longest_way(shape: &Shape, poses: [&Poses; 2]) -> f64 {
    let Some(body) = shape.body else { return 0.0 };
    let step = Pose::from(poses[0][body].inv_mul(&poses[1][body]));
    let (axis, angle) = step.rotation.to_axis_angle();
    let turn = 2.0 * (angle / 2.0).sin();
    let way = |(centre, radius): (Vector, f64)| {
        // A sphere's rim adds to what its centre does across the axis.
        let way = step * centre - centre;
        (way.dot(axis).powi(2) + (way.cross(axis).length() + turn * radius).powi(2)).sqrt()
    };
    shape.corners().map(way).fold(0.0, f64::max)
}
