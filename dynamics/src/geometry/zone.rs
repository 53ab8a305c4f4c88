//! Regions of the world, and the distance to them.

use nalgebra::{Isometry3, Point3};

use super::placed::PlacedSphere;
use super::{Form, Hierarchy};
use crate::lanes::Real;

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

impl Region {
    /// The same as a shape; None if it has no end.
    pub fn form(self) -> Option<Form> {
        match self {
            Self::Box { size } => Some(Form::Box { size }),
            Self::Sphere { radius } => Some(Form::Sphere { radius }),
            Self::Cylinder { radius, length } => Some(Form::Cylinder { radius, length }),
            Self::Below => None,
        }
    }
}

/// A region in the world.
#[derive(Clone, Debug)]
pub struct Zone {
    region: Region,
    pose: Isometry3<f64>,
    /// Its axes in the world, unless they are the world's.
    axes: Option<[[f64; 3]; 3]>,
    /// Half of its straight sides.
    halves: [f64; 3],
    /// The region in its own frame, unless it has no end.
    pub(super) solid: Option<Hierarchy>,
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        (self.region, self.pose) == (other.region, other.pose)
    }
}

impl Zone {
    /// `region`, with its origin and axes at `pose`.
    pub fn new(region: Region, pose: Isometry3<f64>) -> Self {
        let rotation = pose.rotation.to_rotation_matrix().into_inner();
        let sides = match region {
            Region::Box { size } => size,
            Region::Cylinder { length, .. } => [0.0, 0.0, length],
            Region::Below | Region::Sphere { .. } => [0.0; 3],
        };
        Self {
            solid: region.form().and_then(|form| form.pieces().pop()).map(Hierarchy::piece),
            region,
            pose,
            halves: sides.map(|side| side / 2.0),
            axes: (!rotation.is_identity(0.0)).then(|| rotation.into()),
        }
    }

    /// Its shape.
    pub fn region(&self) -> Region {
        self.region
    }

    /// Its origin and axes.
    pub fn pose(&self) -> &Isometry3<f64> {
        &self.pose
    }

    /// The signed distance (m): how far `point` is outside, or minus how deep it is inside. It is NaN if
    /// the point is not finite.
    pub fn distance(&self, point: Point3<f64>) -> f64 {
        if !point.iter().all(|coordinate| coordinate.is_finite()) {
            return f64::NAN;
        }
        self.clearance(&[PlacedSphere { centres: [point.coords.into()], radius: 0.0 }], false, &[0.0])
    }

    /// How far `spheres` are outside, or if they must `keep_in`, inside, less each pose's margin (m): in each
    /// lane, the least of all spheres and poses.
    #[inline(always)]
    pub(super) fn clearance<T: Real, const N: usize>(
        &self,
        spheres: &[PlacedSphere<T, N>],
        keep_in: bool,
        margins: &[T; N],
    ) -> T {
        match self.region {
            Region::Box { .. } => self.least(
                spheres,
                keep_in,
                margins,
                #[inline(always)]
                |[x, y, z], [a, b, c]| from_faces([x.abs() - a, y.abs() - b, z.abs() - c]),
            ),
            Region::Below => self.least(
                spheres,
                keep_in,
                margins,
                #[inline(always)]
                |[_, _, z], _| z,
            ),
            Region::Sphere { radius } => self.least(
                spheres,
                keep_in,
                margins,
                #[inline(always)]
                |[x, y, z], _| (x * x + y * y + z * z).sqrt() - radius,
            ),
            Region::Cylinder { radius, .. } => self.least(
                spheres,
                keep_in,
                margins,
                #[inline(always)]
                |[x, y, z], [_, _, c]| from_faces([(x * x + y * y).sqrt() - radius, z.abs() - c]),
            ),
        }
    }

    /// The clearance, given the signed `distance` of a point in the zone's own frame from the half sides.
    #[inline(always)]
    fn least<T: Real, const N: usize>(
        &self,
        spheres: &[PlacedSphere<T, N>],
        keep_in: bool,
        margins: &[T; N],
        distance: impl Fn([T; 3], [f64; 3]) -> T,
    ) -> T {
        let (origin, mut least) = (self.pose.translation.vector, margins[0].constant(f64::INFINITY));
        for sphere in spheres {
            for (centre, &margin) in sphere.centres.iter().zip(margins) {
                let (mut x, mut y, mut z) = (centre.x - origin.x, centre.y - origin.y, centre.z - origin.z);
                if let Some([u, v, w]) = &self.axes {
                    (x, y, z) = (
                        x * u[0] + y * u[1] + z * u[2],
                        x * v[0] + y * v[1] + z * v[2],
                        x * w[0] + y * w[1] + z * w[2],
                    );
                }
                let outside = distance([x, y, z], self.halves);
                least = least.min((if keep_in { -outside } else { outside }) - sphere.radius - margin);
            }
        }
        least
    }
}

/// The signed distance to a region, from the signed distances to its faces along perpendicular directions:
/// `‖max(faces, 0)‖ + min(max(faces), 0)`, of which the first term counts outside and the second inside.
#[inline(always)]
fn from_faces<T: Real, const N: usize>(faces: [T; N]) -> T {
    let zero = faces[0].constant(0.0);
    let (mut squared, mut nearest) = (faces[0].max(zero) * faces[0].max(zero), faces[0]);
    for &face in &faces[1..] {
        squared = squared + face.max(zero) * face.max(zero);
        nearest = nearest.max(face);
    }
    squared.sqrt() + nearest.min(zero)
}
