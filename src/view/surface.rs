//! Triangles to draw, for a solid or a convex piece.

use std::collections::{BTreeMap, BTreeSet};

use armwarden_dynamics::geometry::{Convex, Form, Solid, Triangle};
use nalgebra::{Point3, Vector3};
use rapier3d_f64::parry::shape::Ball;
use rapier3d_f64::parry::transformation::try_convex_hull;
use serde::Serialize;

/// The corners of a mesh that are within this share of its size are drawn as one, so that a dense one stays small.
const GRAIN: f64 = 0.01;
/// A padding under this (m) is too thin to see.
const VISIBLE_PADDING: f64 = 0.004;

#[derive(Clone, Default, Serialize)]
pub struct Surface {
    /// In tenths of a millimetre.
    vertices: Vec<[i32; 3]>,
    /// Indices into those, anticlockwise from outside.
    faces: BTreeSet<[u32; 3]>,
}

impl Surface {
    pub fn of_solid(Solid { pose, form }: &Solid) -> Self {
        let Form::Mesh(triangles) = form else {
            let Some(piece) = form.pieces().pop() else { return Self::default() };
            return Self::around(
                piece.vertices().map(|vertex| (pose * Point3::from(vertex)).coords),
                piece.padding(),
            );
        };
        let size =
            triangles.iter().flatten().map(|corner| (corner - triangles[0][0]).norm()).fold(1e-6, f64::max);
        let (mut surface, mut numbers) = (Self::default(), BTreeMap::new());
        for triangle in triangles.iter() {
            let [a, b, c] = Triangle::map(*triangle, |corner| {
                let voxel = corner.coords.map(|x| (x / (GRAIN * size)).round() as i64).data.0;
                *numbers.entry(voxel).or_insert_with(|| surface.add((pose * corner).coords))
            });
            surface.faces.extend((a != b && b != c && c != a).then_some([a, b, c]));
        }
        surface
    }

    pub fn of_piece(piece: &Convex) -> Self {
        Self::around(piece.vertices(), piece.padding())
    }

    /// All that is within `padding` of the convex hull of some `points`. One with no area has no faces.
    pub fn around(points: impl Iterator<Item = Vector3<f64>>, padding: f64) -> Self {
        let offsets = match padding < VISIBLE_PADDING {
            true => vec![Default::default()],
            false => Ball::new(padding).to_trimesh(12, 8).0,
        };
        let padded = |point: Vector3<f64>| {
            offsets.iter().map(move |&offset| offset + rapier3d_f64::math::Vector::from(point))
        };
        let (corners, faces) = try_convex_hull(&Vec::from_iter(points.flat_map(padded))).unwrap_or_default();
        let mut surface = Self { faces: faces.into_iter().collect(), ..Self::default() };
        corners.into_iter().for_each(|corner| _ = surface.add(corner.into()));
        surface
    }

    fn add(&mut self, vertex: Vector3<f64>) -> u32 {
        self.vertices.push(vertex.map(|metres| (1e4 * metres).round() as i32).into());
        self.vertices.len() as u32 - 1
    }
}
