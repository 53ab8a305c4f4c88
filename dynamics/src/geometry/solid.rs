//! The exact shapes of an arm's links, tool and load.

use std::f64::consts::TAU;
use std::sync::Arc;

use nalgebra::{Isometry3, Point3};

use crate::rotation::PlanarRotation;

/// A cylinder is taken as a prism around it with this many sides, which adds 0.9 % to its radius.
const SIDES: usize = 24;

/// Its corners, anticlockwise from outside.
pub type Triangle = [Point3<f64>; 3];

/// A shape about its own origin. Lengths are in m.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Form {
    Box {
        size: [f64; 3],
    },
    /// Along z.
    Cylinder {
        radius: f64,
        length: f64,
    },
    Sphere {
        radius: f64,
    },
    Mesh(Arc<[Triangle]>),
}

/// A shape in some frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Solid {
    /// Its origin and axes in that frame.
    pub pose: Isometry3<f64>,
    /// What it is.
    pub form: Form,
}

impl Solid {
    /// A surface that holds it, unless it is a sphere.
    pub(super) fn surface(&self) -> Vec<Triangle> {
        let triangles = match &self.form {
            Form::Box { size: [x, y, z] } => {
                let corners = [[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]];
                prism(&corners.map(|[along, across]| [along * x / 2.0, across * y / 2.0]), *z)
            }
            Form::Cylinder { radius, length } => {
                let side = TAU / SIDES as f64;
                let radius = radius / PlanarRotation::by(side / 2.0).cos;
                let corner = |angle: PlanarRotation<f64>| [radius * angle.cos, radius * angle.sin];
                prism(
                    &std::array::from_fn::<_, SIDES, _>(|n| corner(PlanarRotation::by(n as f64 * side))),
                    *length,
                )
            }
            Form::Sphere { .. } => Vec::new(),
            Form::Mesh(triangles) => outward(triangles),
        };
        triangles.into_iter().map(|corners| corners.map(|corner| self.pose * corner)).collect()
    }
}

/// Over a convex `outline` that runs anticlockwise around the z axis.
fn prism(outline: &[[f64; 2]], height: f64) -> Vec<Triangle> {
    let edges = outline.iter().zip(outline.iter().cycle().skip(1));
    let faces = |(from, to): (&[f64; 2], &[f64; 2])| {
        let [[a, b, low], [c, d, high]] =
            [-height / 2.0, height / 2.0].map(|z| [*from, *to, [0.0; 2]].map(|[x, y]| Point3::new(x, y, z)));
        [[a, b, d], [a, d, c], [low, b, a], [high, c, d]]
    };
    edges.flat_map(faces).collect()
}

/// A mirrored mesh is inside out, which shows in the sign of its volume.
fn outward(triangles: &[Triangle]) -> Vec<Triangle> {
    let volume: f64 = triangles.iter().map(|[a, b, c]| a.coords.dot(&b.coords.cross(&c.coords))).sum();
    triangles.iter().map(|&[a, b, c]| if volume < 0.0 { [a, c, b] } else { [a, b, c] }).collect()
}
