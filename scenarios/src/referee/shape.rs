//! The exact shapes of the arm's bodies and of the zones.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use armwarden_config::Cell;
use armwarden_dynamics::geometry::{self, Form, Solid};
use rapier3d_f64::parry::bounding_volume::BoundingSphere;
use rapier3d_f64::parry::shape::SupportMap;
use rapier3d_f64::prelude::*;

use super::patch::Patch;
use crate::plant::{Machine, Poses};

/// A shape on a body, or in the world.
pub(crate) struct Shape {
    pub body: Option<usize>,
    pose: Pose,
    patch: Arc<Patch>,
}

/// A shape, and where it is in the world just now.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pose: Pose,
    patch: &'a Patch,
}

/// The space of a zone.
pub(super) struct Region {
    pose: Pose,
    inside: SharedShape,
    /// None for all that is below a plane.
    shape: Option<Shape>,
}

impl Shape {
    /// Those of the links of `cell`.
    pub fn of_links(cell: &Cell, machine: &Machine) -> Vec<Self> {
        let bodies = cell.geometry.iter().flat_map(|geometry| &geometry.solids);
        bodies
            .flat_map(|(&body, solids)| solids.iter().map(move |it| Self::on(cell, machine, body, it)))
            .collect()
    }

    /// That of the part that is this `load`, if it has one.
    pub fn of_load(cell: &Cell, machine: &Machine, load: usize) -> Option<Self> {
        let part = cell.geometry.as_ref()?.parts[load.checked_sub(1)?].as_ref()?;
        Some(Self::on(cell, machine, Some(part.body), &part.solid))
    }

    /// A point that is fixed to a body.
    pub fn point(body: Option<usize>, place: Vector) -> Self {
        Self::new(body, Pose::from_translation(place), &Form::Sphere { radius: 0.0 })
    }

    /// A capsule in the world.
    pub fn capsule(ends: [Vector; 2], radius: f64) -> Self {
        Self { body: None, pose: Pose::IDENTITY, patch: Patch::convex(ends.into(), radius).into() }
    }

    /// `body` and `solid` are as `cell` keeps them.
    fn on(cell: &Cell, machine: &Machine, body: Option<usize>, Solid { pose, form }: &Solid) -> Self {
        let body = body.map(|number| machine.body_of(cell, number));
        Self::new(body, body.map_or(*pose, |body| machine.cell_frames(cell)[body] * pose).into(), form)
    }

    fn new(body: Option<usize>, mut pose: Pose, form: &Form) -> Self {
        let patch = match *form {
            Form::Box { size } => {
                Patch::convex(Cuboid::new(Vector::from(size) / 2.0).to_trimesh().0, 0.0).into()
            }
            Form::Cylinder { radius, length } => {
                // parry's cylinders lie along y.
                pose *= Pose::from_rotation(Rotation::from_rotation_x(FRAC_PI_2));
                Patch::cylinder(Cylinder::new(length / 2.0, radius)).into()
            }
            Form::Sphere { radius } => Patch::convex(vec![Vector::ZERO], radius).into(),
            Form::Mesh(ref triangles) => Patch::mesh(triangles),
        };
        Self { body, pose, patch }
    }

    /// The spheres that span its convex hull, as centres in its body's frame and radii.
    pub fn corners(&self) -> impl Iterator<Item = (Vector, f64)> {
        self.patch.corners.iter().map(|&corner| (self.pose * corner, self.patch.radius))
    }

    /// The diameter of a sphere around it.
    pub fn size(&self) -> f64 {
        2.0 * self.patch.bound.radius()
    }

    /// Whether it comes within a `gap` of an `other`. The gap is asked for a sphere around some of each, in the
    /// frame of its body.
    pub fn is_within(&self, gap: impl Fn([BoundingSphere; 2]) -> f64, other: &Self, poses: &Poses) -> bool {
        let gap = |[ours, theirs]: [&Patch; 2]| {
            gap([ours.bound.transform_by(&self.pose), theirs.bound.transform_by(&other.pose)])
        };
        self.patch.is_within(&gap, &self.at(poses).pose.inv_mul(&other.at(poses).pose), &other.patch)
    }

    pub(super) fn at(&self, poses: &Poses) -> Placed<'_> {
        Placed {
            pose: self.body.map_or(self.pose, |body| Pose::from(poses[body]) * self.pose),
            patch: &self.patch,
        }
    }
}

impl Placed<'_> {
    pub fn touches(self, other: Self) -> bool {
        self.patch.is_within(&|_| 0.0, &self.pose.inv_mul(&other.pose), other.patch)
    }

    /// How far apart the convex hulls of the two are, or `enough` if that is less.
    pub fn distance(self, other: Self, enough: f64) -> f64 {
        let [ours, theirs] = [self, other].map(|it| it.patch.bound.transform_by(&it.pose));
        if (ours.center() - theirs.center()).length() - ours.radius() - theirs.radius() >= enough {
            return enough;
        }
        self.patch.hull_distance(&self.pose.inv_mul(&other.pose), other.patch).min(enough)
    }
}

impl Region {
    pub fn new(zone: &geometry::Zone) -> Self {
        let pose = Pose::from(*zone.pose());
        let inside = match zone.region() {
            geometry::Region::Box { size: [x, y, z] } => SharedShape::cuboid(x / 2.0, y / 2.0, z / 2.0),
            geometry::Region::Sphere { radius } => SharedShape::ball(radius),
            geometry::Region::Cylinder { radius, length } => SharedShape::cylinder(length / 2.0, radius),
            geometry::Region::Below => SharedShape::halfspace(Vector::Z),
        };
        let shape = zone.region().form().map(|form| Shape::new(None, pose, &form));
        Self { pose: shape.as_ref().map_or(pose, |shape| shape.pose), inside, shape }
    }

    /// How deep a point of the world is inside.
    pub fn depth(&self, point: Vector) -> f64 {
        -self.inside.distance_to_point(&self.pose, point, false)
    }

    /// How far the convex hull of a shape is outside, or `enough` if that is less. It is zero if they overlap.
    pub fn distance(&self, Placed { pose, patch }: Placed, enough: f64) -> f64 {
        if -self.depth(pose * patch.bound.center()) - patch.bound.radius() >= enough {
            return enough;
        }
        let there = self.pose.inv_mul(&pose);
        let apart = match &self.shape {
            Some(region) => region.patch.hull_distance(&there, patch),
            None => (patch.support_point(&there, Vector::NEG_Z).z - patch.radius).max(0.0),
        };
        apart.min(enough)
    }

    /// Whether the shape itself reaches into it.
    pub fn is_touched(&self, shape: Placed) -> bool {
        match &self.shape {
            Some(region) => shape.touches(Placed { pose: self.pose, patch: &region.patch }),
            None => self.distance(shape, f64::MIN_POSITIVE) <= 0.0,
        }
    }

    /// How far a shape is inside, or `enough` if that is less. A convex region is left by a corner first.
    pub fn room(&self, Placed { pose, patch }: Placed, enough: f64) -> f64 {
        if self.depth(pose * patch.bound.center()) - patch.bound.radius() >= enough {
            return enough;
        }
        patch.corners.iter().map(|&corner| self.depth(pose * corner) - patch.radius).fold(enough, f64::min)
    }
}
