//! A box that moves with a body, and how far its fastest point goes from one pose to the next.

use fearless_simd::dispatch;
use nalgebra::{Point3, Vector3};

use crate::geometry::bounding_box;
use crate::lanes::Real;
use crate::{BATCH, Columns, Joints, Link, Model, vectorised};

/// A box along the axes of a link's body. No point inside it moves faster than one of its corners.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BodyBox {
    /// The link that it is around.
    pub link: Link,
    /// In that body's frame (m).
    pub(crate) centre: Vector3<f64>,
    halves: Vector3<f64>,
}

/// The way of a [`BodyBox`] through a batch of poses.
pub struct Sweep {
    /// Where its centre is in the world, as the columns x, y and z (m).
    centres: [[f64; BATCH]; 3],
    /// The furthest that any of its points goes from each pose to the next (m).
    pub steps: [f64; BATCH - 1],
}

impl BodyBox {
    /// The least that holds the origin of a `link`, and some `points` in its body's frame.
    pub fn around(link: Link, points: impl IntoIterator<Item = Vector3<f64>>) -> Self {
        let (low, high) = bounding_box(points.into_iter().chain([link.pose.translation.vector]));
        Self { link, centre: (low + high) / 2.0, halves: (high - low) / 2.0 }
    }

    /// How far its corners are from its centre (m).
    pub fn radius(&self) -> f64 {
        self.halves.norm()
    }
}

impl Sweep {
    /// Where the box's centre is in each pose.
    pub fn centres(&self) -> impl Iterator<Item = Point3<f64>> {
        let [x, y, z] = &self.centres;
        (0..BATCH).map(|n| Point3::new(x[n], y[n], z[n]))
    }
}

impl Model {
    /// The way of each of two `boxes` through the poses `q`.
    pub fn sweeps(&self, boxes: [BodyBox; 2], q: &Columns) -> [Sweep; 2] {
        // The centre of each, and those of three of its faces.
        let points = boxes.map(|BodyBox { link, centre, halves }| {
            let offsets = [Vector3::zeros(), Vector3::x(), Vector3::y(), Vector3::z()];
            let segment = self.segment_of(link.body);
            offsets.map(|offset| (segment, (centre + offset.component_mul(&halves)).into()))
        });
        let mut places = [[[[0.0; BATCH]; 3]; 4]; 2];
        dispatch!(self.vector_width().0, simd => {
            vectorised::places_of_batch(simd, self.segments(), q, points.as_flattened(), places.as_flattened_mut());
            [sweep(&places[0]), sweep(&places[1])]
        })
    }

    /// That of one box from one pose to another: its centres in both, and its longest step.
    pub fn step_of(&self, body_box: BodyBox, [from, to]: [&Joints; 2]) -> ([Point3<f64>; 2], f64) {
        let q = std::array::from_fn(|j| std::array::from_fn(|n| if n == 0 { from[j] } else { to[j] }));
        let [sweep, _] = self.sweeps([body_box; 2], &q);
        let mut centres = sweep.centres();
        ([(); 2].map(|()| centres.next().unwrap_or_default()), sweep.steps[0])
    }
}

#[inline(always)]
fn sweep([centres, x, y, z]: &[[[f64; BATCH]; 3]; 4]) -> Sweep {
    let mut steps = [0.0; BATCH - 1];
    for (n, step) in steps.iter_mut().enumerate() {
        let mut squares = [0.0; 8];
        for (((centres, x), y), z) in centres.iter().zip(x).zip(y).zip(z) {
            let moved = |places: &[f64; BATCH]| places[n + 1] - places[n];
            let centre = moved(centres);
            let [x, y, z] = [moved(x) - centre, moved(y) - centre, moved(z) - centre];
            for (corner, square) in squares.iter_mut().enumerate() {
                let toward = |bit: usize, face: f64| if corner & bit == 0 { face } else { -face };
                let along = centre + toward(1, x) + toward(2, y) + toward(4, z);
                *square += along * along;
            }
        }
        // A NaN is in every square, and the first of two that do not compare is dropped.
        *step = squares.into_iter().fold(0.0, Real::max).sqrt();
    }
    Sweep { centres: *centres, steps }
}
