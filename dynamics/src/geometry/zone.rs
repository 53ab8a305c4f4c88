//! Regions of the world, and the distance to them.

use nalgebra::{Isometry3, Point3};

use crate::lanes::Real;
use crate::vector::Vector;

/// A convex region about its own origin. Lengths are in m.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Region {
    Box {
        size: [f64; 3],
    },
    /// All that is below the plane z = 0.
    Below,
    Sphere {
        radius: f64,
    },
    /// Along z.
    Cylinder {
        radius: f64,
        length: f64,
    },
}

/// A region in the world.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    region: Region,
    pose: Isometry3<f64>,
    /// Its axes in the world, unless they are the world's.
    axes: Option<[[f64; 3]; 3]>,
}

impl Zone {
    /// `region`, with its origin and axes at `pose`.
    pub fn new(region: Region, pose: Isometry3<f64>) -> Self {
        let rotation = pose.rotation.to_rotation_matrix().into_inner();
        Self { region, pose, axes: (!rotation.is_identity(0.0)).then(|| rotation.into()) }
    }

    /// Its shape.
    pub fn region(&self) -> Region {
        self.region
    }

    /// Its origin and axes.
    pub fn pose(&self) -> &Isometry3<f64> {
        &self.pose
    }

    /// How far `point` is outside, or minus how deep it is inside.
    pub fn distance(&self, point: Point3<f64>) -> f64 {
        self.distance_of(point.coords.into())
    }

    #[inline(always)]
    pub(super) fn distance_of<T: Real>(&self, point: Vector<T>) -> T {
        let origin = self.pose.translation.vector;
        let (mut x, mut y, mut z) = (point.x - origin.x, point.y - origin.y, point.z - origin.z);
        if let Some([u, v, w]) = self.axes {
            (x, y, z) = (
                x * u[0] + y * u[1] + z * u[2],
                x * v[0] + y * v[1] + z * v[2],
                x * w[0] + y * w[1] + z * w[2],
            );
        }
        match self.region {
            Region::Box { size } => {
                beyond([x.abs() - size[0] / 2.0, y.abs() - size[1] / 2.0, z.abs() - size[2] / 2.0])
            }
            Region::Below => z,
            Region::Sphere { radius } => (x * x + y * y + z * z).sqrt() - radius,
            Region::Cylinder { radius, length } => {
                beyond([(x * x + y * y).sqrt() - radius, z.abs() - length / 2.0])
            }
        }
    }
}

/// The signed distance to a region, from the signed distances to its faces along square directions.
#[inline(always)]
fn beyond<T: Real, const N: usize>(faces: [T; N]) -> T {
    let zero = faces[0].constant(0.0);
    let (mut squared, mut nearest) = (zero, faces[0]);
    for face in faces {
        squared = squared + face.max(zero) * face.max(zero);
        nearest = nearest.max(face);
    }
    squared.sqrt() + nearest.min(zero)
}
