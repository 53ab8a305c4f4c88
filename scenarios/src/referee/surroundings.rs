//! The referee's view of the arm's body: parry's exact shapes, and none of the guard's spheres.

use armwarden_config::{Cell, CellZone, ZoneRule};
use armwarden_dynamics::Joints;
use armwarden_dynamics::geometry::{Clearance, Form, Obstacle, Region, Solid};
use nalgebra::Point3;
use rapier3d_f64::parry::bounding_volume::BoundingSphere;
use rapier3d_f64::parry::query;
use rapier3d_f64::prelude::*;

use crate::plant::{Machine, Poses};

/// Points on each rim of a cylinder, to see whether it is inside a zone. They miss 0.03 % of its radius.
const RIM_POINTS: u32 = 128;

/// A shape, and where it is in some frame.
struct Piece {
    pose: Pose,
    /// For a mesh, its convex hull; and then the mesh itself.
    shape: SharedShape,
    mesh: Option<SharedShape>,
    bound: BoundingSphere,
}

/// Spheres, each as its centre and its radius.
type Corners = Vec<(Vector, f64)>;

/// A joint's link, and another or the base.
type Pair = (usize, Option<usize>);
/// Gives a distance as [`Piece::distance`] does.
type Measure<'a> = &'a dyn Fn(f64, bool) -> f64;

pub(crate) struct Surroundings {
    /// Each with the joint that moves it, and the spheres at its corners: all that can leave a convex zone first.
    pieces: Vec<(Option<usize>, Piece, Corners)>,
    /// The number of the load that the last of those is, or 0.
    load: usize,
    zones: Vec<(CellZone, Piece)>,
    /// The links that must not touch: those that the guard keeps apart, and those that it should and cannot.
    pairs: Vec<Pair>,
}

impl Surroundings {
    /// With the tool carrying `load`; None if the cell has no geometry.
    pub fn new(cell: &Cell, machine: &Machine, load: usize) -> Option<Self> {
        let (geometry, frames) = (cell.geometry.as_ref()?, machine.guard_frames(cell));
        let piece = |body: Option<usize>, Solid { pose, form }: &Solid| {
            let (piece, corners) = Piece::of(body.map_or(*pose, |joint| frames[joint] * pose).into(), form);
            (body, piece, corners)
        };
        let zone = |zone: &CellZone| {
            let pose = Pose::from(*zone.zone.pose());
            let piece = match zone.zone.region() {
                Region::Box { size } => Piece::of(pose, &Form::Box { size }).0,
                Region::Sphere { radius } => Piece::of(pose, &Form::Sphere { radius }).0,
                Region::Cylinder { radius, length } => Piece::of(pose, &Form::Cylinder { radius, length }).0,
                Region::Below => Piece::new(pose, SharedShape::halfspace(Vector::Z)),
            };
            (zone.clone(), piece)
        };
        let solids =
            geometry.solids.iter().flat_map(|(&body, solids)| solids.iter().map(move |solid| (body, solid)));
        let part = load.checked_sub(1).and_then(|part| geometry.parts[part].as_ref());
        Some(Self {
            load: if part.is_some() { load } else { 0 },
            pieces: solids
                .chain(part.map(|part| (Some(part.body), &part.solid)))
                .map(|(body, solid)| piece(body, solid))
                .collect(),
            zones: geometry.zones.iter().map(zone).collect(),
            pairs: geometry.collision.pairs().chain(geometry.never_meet.iter().copied()).collect(),
        })
    }

    /// The narrowest gap to a zone, if any is under `enough`, or two links that touch. It is then zero or less.
    pub fn nearest(&self, poses: &Poses, mut enough: f64) -> Option<Clearance> {
        let mut nearest = None;
        self.each_pair(poses, 0, &mut |joint, obstacle, measure| {
            let metres = match obstacle {
                Obstacle::Zone(_) => measure(enough, true),
                Obstacle::Body(_) if measure(f64::MIN_POSITIVE, true) <= 0.0 => 0.0,
                Obstacle::Body(_) => enough,
            };
            if metres < enough {
                (enough, nearest) = (metres, Some(Clearance { metres, joint, body: joint, obstacle }));
            }
        });
        nearest
    }

    /// Whether each joint's link keeps its `clearance` from each zone; or if the tool has a part, whether that does.
    /// A mesh counts as its convex hull.
    pub fn keeps(&self, poses: &Poses, clearance: &Joints) -> bool {
        let (mut is_clear, skipped) = (true, if self.load > 0 { self.pieces.len() - 1 } else { 0 });
        self.each_pair(poses, skipped, &mut |joint, obstacle, measure| {
            is_clear = is_clear
                && (matches!(obstacle, Obstacle::Body(_))
                    || measure(clearance[joint], false) >= clearance[joint]);
        });
        is_clear
    }

    /// How far the shapes of a joint's link reach from its origin, in m.
    pub fn extent(&self, joint: usize) -> f64 {
        let own = self.pieces.iter().filter(|(body, ..)| *body == Some(joint));
        let reaches = own.flat_map(|(_, piece, corners)| {
            corners.iter().map(|&(corner, radius)| (piece.pose * corner).length() + radius)
        });
        reaches.fold(0.0, f64::max)
    }

    /// Visit each shape but the first so many with each obstacle.
    fn each_pair(&self, poses: &Poses, skipped: usize, visit: &mut dyn FnMut(usize, Obstacle, Measure)) {
        let frame = |body: Option<usize>| body.map_or(Pose::IDENTITY, |joint| poses[joint].into());
        let places: Vec<_> = self.pieces.iter().map(|(body, piece, _)| frame(*body) * piece.pose).collect();
        for (((body, piece, corners), at), number) in self.pieces.iter().zip(&places).zip(1..).skip(skipped) {
            let Some(joint) = *body else { continue };
            let is_part = self.load > 0 && number == self.pieces.len();
            let holds = |zone: &CellZone| {
                if is_part { zone.loads.has(self.load) } else { zone.bodies.contains(&joint) }
            };
            for ((zone, region), number) in self.zones.iter().zip(0..).filter(|((zone, _), _)| holds(zone)) {
                visit(joint, Obstacle::Zone(number), &|enough, exact| match zone.rule {
                    ZoneRule::KeepOut => piece.distance(at, region, &region.pose, enough, exact),
                    ZoneRule::KeepIn
                        if region.depth(at * piece.bound.center()) - piece.bound.radius() < enough =>
                    {
                        corners
                            .iter()
                            .map(|&(corner, radius)| region.depth(at * corner) - radius)
                            .fold(enough, f64::min)
                    }
                    ZoneRule::KeepIn | ZoneRule::Slow(_) => enough,
                });
            }
            for ((other, far, _), other_at) in self
                .pieces
                .iter()
                .zip(&places)
                .filter(|((other, ..), _)| self.pairs.contains(&(joint, *other)))
            {
                let obstacle = Obstacle::Body(other.map(|other| other as u8));
                visit(joint, obstacle, &|enough, exact| piece.distance(at, far, other_at, enough, exact));
            }
        }
    }

    /// The speed limit of the zones that are within `reach` of `point`.
    pub fn speed_limit(&self, point: Point3<f64>, reach: f64) -> f64 {
        let limit = |(zone, region): &(CellZone, Piece)| match zone.rule {
            ZoneRule::Slow(speed) if region.depth(point.into()) > -reach => speed,
            _ => f64::INFINITY,
        };
        self.zones.iter().map(limit).fold(f64::INFINITY, f64::min)
    }
}

impl Piece {
    fn new(pose: Pose, shape: SharedShape) -> Self {
        Self { pose, bound: shape.compute_local_bounding_sphere(), shape, mesh: None }
    }

    /// With the spheres at its corners.
    fn of(pose: Pose, form: &Form) -> (Self, Corners) {
        let sharp = |corners: &[Vector]| corners.iter().map(|&corner| (corner, 0.0)).collect();
        match *form {
            Form::Box { size: [x, y, z] } => {
                let cuboid = Cuboid::new(Vector::new(x, y, z) / 2.0);
                (Self::new(pose, SharedShape::new(cuboid)), sharp(&cuboid.to_trimesh().0))
            }
            Form::Cylinder { radius, length } => {
                // parry's cylinders lie along y.
                let upright =
                    pose * Pose::from_rotation(Rotation::from_rotation_x(std::f64::consts::FRAC_PI_2));
                let cylinder = Cylinder::new(length / 2.0, radius);
                (Self::new(upright, SharedShape::new(cylinder)), sharp(&cylinder.to_trimesh(RIM_POINTS).0))
            }
            Form::Sphere { radius } => {
                (Self::new(pose, SharedShape::ball(radius)), vec![(Vector::ZERO, radius)])
            }
            Form::Mesh(ref triangles) => {
                let corners: Vec<_> =
                    triangles.iter().flatten().map(|it| Vector::new(it.x, it.y, it.z)).collect();
                let faces = (0..triangles.len() as u32).map(|face| [0, 1, 2].map(|corner| 3 * face + corner));
                let mesh =
                    SharedShape::trimesh(corners.clone(), faces.collect()).expect("a mesh has triangles");
                let hull = SharedShape::convex_hull(&corners).unwrap_or_else(|| mesh.clone());
                let outermost = hull.as_convex_polyhedron().map_or(&corners[..], |hull| hull.points());
                let corners = sharp(outermost);
                (Self { mesh: Some(mesh), ..Self::new(pose, hull) }, corners)
            }
        }
    }

    /// How deep a point of the world is inside.
    fn depth(&self, point: Vector) -> f64 {
        -self.shape.distance_to_point(&self.pose, point, false)
    }

    /// If it is `enough`, it may be any value that is. The distance between two meshes takes milliseconds, so it
    /// is that of their hulls; where those overlap, and it is to be `exact`, it only tells whether the meshes touch.
    fn distance(&self, at: &Pose, other: &Self, other_at: &Pose, enough: f64, exact: bool) -> f64 {
        let at_least = match other.shape.is_convex() {
            true => other.shape.distance_to_point(other_at, at * self.bound.center(), true),
            false => {
                (at * self.bound.center()).distance(other_at * other.bound.center()) - other.bound.radius()
            }
        };
        if at_least - self.bound.radius() >= enough {
            return enough;
        }
        let known = "parry measures between all of these";
        let apart = query::distance(at, &*self.shape, other_at, &*other.shape).expect(known).distance;
        if apart > 0.0 || !exact || self.mesh.is_none() && other.mesh.is_none() {
            return apart;
        }
        let [ours, theirs] = [self, other].map(|piece| piece.mesh.as_ref().unwrap_or(&piece.shape));
        if query::intersection_test(at, &**ours, other_at, &**theirs).expect(known).intersecting {
            0.0
        } else {
            enough
        }
    }
}
