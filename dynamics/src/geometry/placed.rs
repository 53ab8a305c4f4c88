//! A sphere in the world, in every pose of a query.

use super::Sphere;
use super::convex::ROUNDING_ALLOWANCE;
use crate::lanes::Real;
use crate::segment::PerSegment;
use crate::vector::{Affine, Vector};

/// The frames of the moving bodies in the world, in `N` vectors of poses.
pub(super) type Frames<T, const N: usize> = [PerSegment<Affine<T>>; N];

/// A sphere in the world (m), in `N` vectors of poses: a lane for each pose.
///
/// Loops over the poses are innermost. They have a fixed length, and all else is constant in them.
#[derive(Clone, Copy)]
pub(super) struct PlacedSphere<T, const N: usize> {
    pub centres: [Vector<T>; N],
    pub radius: f64,
}

impl<T: Real, const N: usize> PlacedSphere<T, N> {
    /// A `sphere` of the body whose frames are at `segment`, or with none of the base.
    #[inline(always)]
    pub fn new(sphere: &Sphere, segment: Option<usize>, frames: &Frames<T, N>, zero: T) -> Self {
        let centre = Vector::from(sphere.centre.coords);
        let mut centres = [centre.splat(zero); N];
        if let Some(segment) = segment {
            for n in 0..N {
                centres[n] = frames[n][segment].of_point(centre);
            }
        }
        Self { centres, radius: sphere.radius }
    }

    /// One still sphere that holds this one in every pose: that around the bounding box of its centres, grown
    /// by its radius.
    #[inline(always)]
    pub fn swept(&self) -> PlacedSphere<f64, 1> {
        let (mut low, mut high) = (self.centres[0], self.centres[0]);
        for &Vector { x, y, z } in &self.centres[1..] {
            low = Vector { x: low.x.min(x), y: low.y.min(y), z: low.z.min(z) };
            high = Vector { x: high.x.max(x), y: high.y.max(y), z: high.z.max(z) };
        }
        let low = Vector { x: low.x.least(), y: low.y.least(), z: low.z.least() };
        let high = Vector { x: high.x.greatest(), y: high.y.greatest(), z: high.z.greatest() };
        let radius = 0.5 * (high - low).norm_squared().sqrt() + self.radius + ROUNDING_ALLOWANCE;
        PlacedSphere { centres: [(low + high) * 0.5], radius }
    }

    /// The distance to the surface of `other` less each pose's margin (m): in each lane, the least of its
    /// poses.
    #[inline(always)]
    pub fn clearance(&self, other: &Self, margins: &[T; N]) -> T {
        let mut least = margins[0].constant(f64::INFINITY);
        for ((&ours, &theirs), &margin) in self.centres.iter().zip(&other.centres).zip(margins) {
            least = least.min((ours - theirs).norm_squared().sqrt() - (self.radius + other.radius) - margin);
        }
        least
    }
}
