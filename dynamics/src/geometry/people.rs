//! People as a tracker sees them, and the distance from the arm to them.

use arrayvec::ArrayVec;
use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::levers::{Levers, Reach};
use super::{CollisionModel, Sphere};
use crate::segment::{PerSegment, world_frames};
use crate::vector::Vector;
use crate::vectorised::{places_of_batch, poses};
use crate::{BATCH, Columns, Joints, MAX_BODIES, Model};

/// All that is within a radius of a line segment, in the world (m). Single precision is a tenth of a millimetre at a
/// kilometre, and halves what is copied and recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Capsule {
    pub ends: [[f32; 3]; 2],
    pub radius: f32,
}

/// The space that people took at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct People {
    /// There may be none.
    pub capsules: ArrayVec<Capsule, { People::MAX_CAPSULES }>,
    /// They were seen in one horizontal plane, so each capsule stands for all that is above and below it.
    pub is_planar: bool,
}

impl People {
    /// The most capsules.
    pub const MAX_CAPSULES: usize = 16;
    /// The greatest size of a valid coordinate or radius (m).
    pub const FARTHEST: f32 = 1000.0;

    /// Whether each number is within that, and no radius is negative.
    pub fn is_valid(&self) -> bool {
        self.capsules.iter().all(|Capsule { ends, radius }| {
            (0.0..=Self::FARTHEST).contains(radius)
                && ends.as_flattened().iter().all(|coordinate| coordinate.abs() <= Self::FARTHEST)
        })
    }
}

/// An arm as one sphere around each moving body. That is coarse, and small against the distances that people are kept at.
#[derive(Clone, Debug)]
pub struct BoundingSpheres {
    model: Model,
    /// Each one's segment, and its centre in that.
    centres: Vec<(Option<usize>, Vector<f64>)>,
    /// Its radius, and the levers of its centre.
    sizes: Vec<(f64, Levers)>,
}

impl BoundingSpheres {
    /// Around the solids of an `arm`, and those of any of the `parts` that it may carry.
    pub fn new<'a>(arm: &'a CollisionModel, parts: impl Iterator<Item = &'a CollisionModel> + Clone) -> Self {
        let mut spheres = Self { model: arm.model.clone(), centres: Vec::new(), sizes: Vec::new() };
        for (number, body) in arm.bodies.iter().enumerate().filter(|(_, body)| body.segment.is_some()) {
            let held = parts.clone().chain([arm]).flat_map(|it| it.bodies[number].spheres.iter().copied());
            if held.clone().next().is_some() {
                let Sphere { centre, radius } = Sphere::around(held);
                spheres.centres.push((body.segment, centre.coords.into()));
                spheres
                    .sizes
                    .push((radius, body.leverage.levers(Reach::of([centre.coords].into_iter(), 0.0))));
            }
        }
        spheres
    }

    /// The least distance (m) to `people` in each pose of a batch, or in any pose whose joints are within their
    /// `uncertainty` bounds of it; or `enough`, if that is less. For invalid input it is minus infinity.
    pub fn distances(&self, people: &People, [q, uncertainty]: [&Columns; 2], enough: f64) -> [f64; BATCH] {
        let mut places = [[[0.0; BATCH]; 3]; MAX_BODIES];
        dispatch!(self.model.vector_width().0, simd => {
            places_of_batch(simd, self.model.segments(), q, &self.centres, &mut places);
            self.least(people, &places, uncertainty, enough)
        })
    }

    /// The same in one pose, however far they are.
    pub fn distance(&self, people: &People, q: &Joints, uncertainty: &Joints) -> f64 {
        let places = self.places(q).map(|Vector { x, y, z }| [[x], [y], [z]]);
        let places: ArrayVec<_, MAX_BODIES> = places.collect();
        self.least(people, &places, uncertainty.as_chunks::<1>().0, f64::INFINITY)[0]
    }

    /// How far the spheres reach from the vertical through the world's `point`, in pose `q` (m).
    pub fn reach_from(&self, [x, y]: [f64; 2], q: &Joints) -> f64 {
        let reaches = self.places(q).zip(&self.sizes).map(|(it, size)| (it.x - x).hypot(it.y - y) + size.0);
        reaches.fold(0.0, f64::max)
    }

    fn places(&self, q: &Joints) -> impl Iterator<Item = Vector<f64>> {
        let (segments, mut frames) = (self.model.segments(), PerSegment::new());
        let poses = dispatch!(self.model.vector_width().0, simd => poses(simd, segments, q));
        world_frames(segments, &poses, &mut frames);
        self.centres
            .iter()
            .map(move |&(segment, centre)| segment.map_or(centre, |it| frames[it].of_point(centre)))
    }

    /// `places` has the columns x, y and z of each sphere's centre in `P` poses.
    #[inline(always)]
    fn least<const P: usize>(
        &self,
        people: &People,
        places: &[[[f64; P]; 3]],
        uncertainty: &[[f64; P]],
        enough: f64,
    ) -> [f64; P] {
        let height = if people.is_planar { 0.0 } else { 1.0 };
        let axes: ArrayVec<_, { People::MAX_CAPSULES }> =
            people.capsules.iter().map(|capsule| Axis::of(capsule, height)).collect();
        let bounds = uncertainty.iter().take(self.model.joint_count()).flatten();
        let is_bounded = bounds.fold(true, |all, &bound| all & (bound >= 0.0));
        let (mut least, mut is_valid) = ([enough; P], is_bounded && people.is_valid() && !enough.is_nan());
        for ([x, y, z], (radius, levers)) in places.iter().zip(&self.sizes) {
            let (margins, centre) =
                (levers.margins(uncertainty, 0.0), |n: usize| Vector { x: x[n], y: y[n], z: height * z[n] });
            // One sphere that holds this one in all poses rules out the capsules that are far.
            let (middle, mut spread) = (centre(P - 1 - P / 4), 0.0);
            for (n, margin) in margins.iter().enumerate() {
                let reach = (centre(n) - middle).norm_squared().sqrt() + margin;
                is_valid &= reach <= CollisionModel::MAX_INPUT;
                spread = if reach > spread { reach } else { spread };
            }
            for axis in axes.iter().filter(|axis| axis.distance(middle) - radius - spread < enough) {
                for (n, least) in least.iter_mut().enumerate() {
                    let distance = axis.distance(centre(n)) - radius - margins[n];
                    *least = if distance < *least { distance } else { *least };
                }
            }
        }
        if is_valid { least } else { [f64::NEG_INFINITY; P] }
    }
}

/// A capsule, ready to be measured to.
struct Axis {
    start: Vector<f64>,
    along: Vector<f64>,
    /// That over its squared length, or zero for a sphere.
    projection: Vector<f64>,
    radius: f64,
}

impl Axis {
    /// With its heights scaled by `height`.
    #[inline(always)]
    fn of(Capsule { ends, radius }: &Capsule, height: f64) -> Self {
        let [start, end] =
            ends.map(|[x, y, z]| Vector { x: x.into(), y: y.into(), z: height * f64::from(z) });
        let (along, squared) = (end - start, (end - start).norm_squared());
        let projection = along * if squared > 0.0 { squared.recip() } else { 0.0 };
        Self { start, along, projection, radius: (*radius).into() }
    }

    /// From its surface to `point`.
    #[inline(always)]
    fn distance(&self, point: Vector<f64>) -> f64 {
        let offset = point - self.start;
        (offset - self.along * offset.dot(self.projection).clamp(0.0, 1.0)).norm_squared().sqrt()
            - self.radius
    }
}
