//! Convex shapes, and how to fit one with few vertices around many points.

use std::collections::BinaryHeap;
use std::f64::consts::TAU;

use nalgebra::{Isometry3, Point3, Vector3};
use serde::{Deserialize, Serialize};

use super::gjk;
use crate::lanes::Real;
use crate::rotation::PlanarRotation;
use crate::vector::Vector;

/// What a shape that must hold another is grown by (m), so that no rounding puts anything outside it.
pub(super) const ROUNDING_ALLOWANCE: f64 = 1e-9;
/// The vertices of a cylinder are those of a prism around it with this many sides, which adds 0.9 % to its radius.
const SIDES: usize = 24;
/// A hull that is fitted has no more vertices than this, since each takes time in every cycle.
const MOST_VERTICES: usize = 32;

/// A sphere in some frame. Lengths are in m.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Sphere {
    pub centre: Point3<f64>,
    pub radius: f64,
}

impl Sphere {
    /// One that holds all the `spheres`, about the middle of their bounding box.
    pub(super) fn around(spheres: impl Iterator<Item = Self> + Clone) -> Self {
        let (low, high) = bounding_box(spheres.clone().map(|sphere| sphere.centre.coords));
        let centre = Point3::from((low + high) / 2.0);
        let reaches = spheres.map(|sphere| (sphere.centre - centre).norm() + sphere.radius);
        Self { centre, radius: reaches.fold(0.0, f64::max) + ROUNDING_ALLOWANCE }
    }
}

/// All that is within a `padding` of the convex hull of some vertices. Lengths are in m.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Convex {
    vertices: Vec<Vector<f64>>,
    padding: f64,
    /// What those stand for, if it is a cylinder. That is both closer and quicker to measure.
    #[serde(skip)]
    cylinder: Option<Cylinder>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Cylinder {
    centre: Vector<f64>,
    /// Two perpendicular radii, and half of its axis.
    axes: [Vector<f64>; 3],
}

impl Convex {
    /// About the origin.
    pub(super) fn sphere(radius: f64) -> Self {
        Self { vertices: vec![Vector::along_z(0.0)], padding: radius, cylinder: None }
    }

    /// About the origin, along the axes.
    pub(super) fn cuboid([x, y, z]: [f64; 3]) -> Self {
        let corners = [[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]];
        Self::prism(corners.into_iter().map(|[along, across]| [along * x / 2.0, across * y / 2.0]), z)
    }

    /// About the origin, along z.
    pub(super) fn cylinder(radius: f64, length: f64) -> Self {
        let side = TAU / SIDES as f64;
        let outer = radius / PlanarRotation::by(side / 2.0).cos;
        let outline = (0..SIDES).map(|n| PlanarRotation::by(n as f64 * side));
        let axes =
            [Vector3::x() * radius, Vector3::y() * radius, Vector3::z() * length / 2.0].map(Vector::from);
        Self {
            cylinder: Some(Cylinder { centre: Vector::along_z(0.0), axes }),
            ..Self::prism(outline.map(|angle| [outer * angle.cos, outer * angle.sin]), length)
        }
    }

    fn prism(outline: impl Iterator<Item = [f64; 2]>, height: f64) -> Self {
        let ends = |[x, y]: [f64; 2]| [-height / 2.0, height / 2.0].map(|z| Vector { x, y, z });
        Self { vertices: outline.flat_map(ends).collect(), padding: 0.0, cylinder: None }
    }

    /// One that holds all that is within `padding` of some `points`. Its vertices are among those: each is the point
    /// that is furthest from the hull of the ones before, until all others are within `tolerance` or there is no room.
    /// How far the others then are is added to the padding.
    pub(super) fn around(points: &[Vector3<f64>], padding: f64, tolerance: f64) -> Self {
        let mut hull = Self { vertices: Vec::new(), padding, cylinder: None };
        for extreme in extremes(points.iter().copied(), &DIRECTIONS[..3]).into_iter().map(Vector::from) {
            if !hull.vertices.contains(&extreme) {
                hull.vertices.push(extreme);
            }
        }
        // A distance can only shrink as the hull grows, so only the greatest ever needs to be measured again.
        // Floats without a sign are in the order of their bits.
        let measured = |hull: &Self, index: usize| {
            let towards = |direction| hull.support(direction) - points[index];
            let (_, distance) = gjk::separate(towards, Vector3::x(), |_, at_most| at_most <= 0.5 * tolerance);
            (distance.to_bits(), index, hull.vertices.len())
        };
        let mut outside: BinaryHeap<_> = (0..points.len()).map(|index| measured(&hull, index)).collect();
        while let Some((distance, index, vertices)) = outside.pop() {
            let distance = f64::from_bits(distance);
            if distance > tolerance && vertices < hull.vertices.len() {
                outside.push(measured(&hull, index));
            } else if distance > tolerance && vertices < MOST_VERTICES {
                hull.vertices.push(points[index].into());
            } else {
                hull.padding += distance + ROUNDING_ALLOWANCE;
                break;
            }
        }
        hull
    }

    /// The same shape, seen from a frame in which the present one has `pose`.
    pub(super) fn placed(&self, pose: &Isometry3<f64>) -> Self {
        let place = |point: Vector<f64>| (pose * Point3::from(Vector3::from(point))).coords.into();
        let cylinder = self.cylinder.map(|Cylinder { centre, axes }| Cylinder {
            centre: place(centre),
            axes: axes.map(|axis| (pose * Vector3::from(axis)).into()),
        });
        Self { vertices: self.vertices.iter().copied().map(place).collect(), padding: self.padding, cylinder }
    }

    /// The corners of its hull.
    pub fn vertices(&self) -> impl ExactSizeIterator<Item = Vector3<f64>> + Clone {
        self.vertices.iter().copied().map(Vector3::from)
    }

    /// How far it reaches beyond that hull.
    pub fn padding(&self) -> f64 {
        self.padding
    }

    /// The lowest and the highest corner of the least box along the axes that holds it.
    pub fn bounds(&self) -> [Vector3<f64>; 2] {
        [1.0, -1.0]
            .map(|way| Vector3::from_fn(|axis, _| way * self.start_along(Vector3::ith(axis, way).into())))
    }

    /// Whether it has a vertex, and all its lengths are possible and within `farthest`. One that was read may not.
    pub fn is_within(&self, farthest: f64) -> bool {
        let is_near = self.vertices().all(|vertex| vertex.norm() <= farthest);
        is_near
            && (1..=MOST_VERTICES).contains(&self.vertices.len())
            && (0.0..=farthest).contains(&self.padding)
    }

    pub(super) fn is_sphere(&self) -> bool {
        self.vertices.len() == 1
    }

    /// The most that it stands out from the convex hull of what it was made to hold.
    pub(super) fn excess(&self) -> f64 {
        match self.cylinder {
            Some(Cylinder { axes: [radius, ..], .. }) => {
                radius.norm_squared().sqrt()
                    * (PlanarRotation::by(TAU / (2 * SIDES) as f64).cos.recip() - 1.0)
            }
            None if self.is_sphere() => 0.0,
            None => self.padding,
        }
    }

    pub(super) fn bounding_sphere(&self) -> Sphere {
        match self.vertices.as_slice() {
            &[centre] => Sphere { centre: Vector3::from(centre).into(), radius: self.padding },
            _ => Sphere::around(
                self.vertices().map(|vertex| Sphere { centre: vertex.into(), radius: self.padding }),
            ),
        }
    }

    /// A point of it, without the padding, that is least far along `direction`.
    pub(super) fn support(&self, direction: Vector3<f64>) -> Vector3<f64> {
        let direction = Vector::from(direction);
        if let Some(Cylinder { centre, axes }) = self.cylinder {
            let [x, y, z] = axes.map(|axis| direction.dot(axis));
            let across = (x * x + y * y).sqrt().max(f64::MIN_POSITIVE);
            return (centre - axes[0] * (x / across) - axes[1] * (y / across) - axes[2] * z.signum()).into();
        }
        let (mut best, mut least) = (&Vector::along_z(0.0), f64::INFINITY);
        for vertex in &self.vertices {
            let along = direction.dot(*vertex);
            (best, least) = if along < least { (vertex, along) } else { (best, least) };
        }
        (*best).into()
    }

    /// Where it begins along a unit `direction`, in each lane.
    #[inline(always)]
    pub(super) fn start_along<T: Real>(&self, direction: Vector<T>) -> T {
        if let Some(Cylinder { centre, axes }) = self.cylinder {
            let (x, y, z) = (direction.dot(axes[0]), direction.dot(axes[1]), direction.dot(axes[2]));
            return direction.dot(centre) - (x * x + y * y).sqrt() - z.abs();
        }
        let mut least = direction.x.constant(f64::INFINITY);
        for &vertex in &self.vertices {
            least = least.min(direction.dot(vertex));
        }
        least - self.padding
    }
}

/// Those of a cube's faces, edges and corners from its centre, one of each two that are opposite.
pub(super) const DIRECTIONS: [[f64; 3]; 13] = [
    [1.0, 0.0, 0.0],
    [0.0, 1.0, 0.0],
    [0.0, 0.0, 1.0],
    [1.0, 1.0, 0.0],
    [1.0, -1.0, 0.0],
    [1.0, 0.0, 1.0],
    [1.0, 0.0, -1.0],
    [0.0, 1.0, 1.0],
    [0.0, 1.0, -1.0],
    [1.0, 1.0, 1.0],
    [1.0, 1.0, -1.0],
    [1.0, -1.0, 1.0],
    [1.0, -1.0, -1.0],
];

/// The first and the last of the `points` along each of the `directions`.
pub(super) fn extremes(
    points: impl Iterator<Item = Vector3<f64>>,
    directions: &[[f64; 3]],
) -> Vec<Vector3<f64>> {
    let mut ends = vec![[(f64::NEG_INFINITY, Vector3::zeros()); 2]; directions.len()];
    for point in points {
        for ([first, last], &direction) in ends.iter_mut().zip(directions) {
            let along = point.dot(&Vector3::from(direction));
            for (end, further) in [(first, -along), (last, along)] {
                if further > end.0 {
                    *end = (further, point);
                }
            }
        }
    }
    ends.into_iter().flatten().map(|(_, point)| point).collect()
}

/// The lowest and the highest corner of the box along the axes that holds the `points`; with none, the origin.
pub(crate) fn bounding_box(points: impl Iterator<Item = Vector3<f64>>) -> (Vector3<f64>, Vector3<f64>) {
    let boxes = points.map(|point| (point, point));
    boxes.reduce(|(low, high), (point, _)| (low.inf(&point), high.sup(&point))).unwrap_or_default()
}
