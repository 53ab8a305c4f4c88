//! The exact shapes of an arm's links, tool and load.

use std::sync::Arc;

use nalgebra::{Isometry3, Point3};

use super::Convex;
use super::decomposition::{MOST_PIECES, decompose};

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

impl Form {
    /// The most pieces that a mesh is cut into.
    pub const MAX_PIECES: usize = MOST_PIECES;

    /// Convex pieces that hold every point of its surface, so that nothing can reach it without touching one.
    pub fn pieces(&self) -> Vec<Convex> {
        match *self {
            Self::Box { size } => vec![Convex::cuboid(size)],
            Self::Cylinder { radius, length } => vec![Convex::cylinder(radius, length)],
            Self::Sphere { radius } => vec![Convex::sphere(radius)],
            Self::Mesh(ref triangles) => decompose(triangles),
        }
    }
}
