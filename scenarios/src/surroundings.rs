//! The referee's view of the arm's body: parry's exact shapes, and none of the guard's balls.

use armwarden_config::{CellZone, Geometry, ZoneRule};
use armwarden_dynamics::geometry::{Clearance, Form, Obstacle, Region, Solid};
use rapier3d_f64::parry::bounding_volume::BoundingSphere;
use rapier3d_f64::parry::query;
use rapier3d_f64::prelude::*;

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

/// Balls, each as its centre and its radius.
type Corners = Vec<(Vector, f64)>;

/// The pose in the world of the body that a joint moves.
pub(crate) type Poses<'a> = &'a dyn Fn(usize) -> Pose;

pub(crate) struct Surroundings {
    /// Each with the joint that moves it, and the balls at its corners: all that can leave a convex zone first.
    pieces: Vec<(Option<usize>, Piece, Corners)>,
    /// The number of the load that the last of those is, or 0.
    load: usize,
    zones: Vec<(CellZone, Piece)>,
    pairs: Vec<(usize, Option<usize>)>,
}

impl Surroundings {
    /// With the tool carrying `load`.
    pub fn new(geometry: &Geometry, load: usize) -> Self {
        let piece = |body, Solid { pose, form }: &Solid| {
            let (piece, corners) = Piece::of(Pose::from(*pose), form);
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
        Self {
            load: if part.is_some() { load } else { 0 },
            pieces: solids
                .chain(part.map(|part| (Some(part.joint), &part.solid)))
                .map(|(body, solid)| piece(body, solid))
                .collect(),
            zones: geometry.zones.iter().map(zone).collect(),
            pairs: geometry.hull.pairs().chain(geometry.inseparable.iter().copied()).collect(),
        }
    }

    /// The narrowest gap to a zone, if any is under `enough`, or two links that touch. It is then zero or less.
    pub fn nearest(&self, poses: Poses, mut enough: f64) -> Option<Clearance> {
        let frame = |body: Option<usize>| body.map_or(Pose::IDENTITY, poses);
        let mut nearest = None;
        for ((body, piece, corners), number) in self.pieces.iter().zip(1..) {
            let (Some(joint), at) = (*body, frame(*body) * piece.pose) else { continue };
            let is_part = self.load > 0 && number == self.pieces.len();
            let holds = |zone: &CellZone| {
                if is_part { zone.loads.has(self.load) } else { zone.joints.contains(&joint) }
            };
            let zones = self.zones.iter().zip(0..).filter(|((zone, _), _)| holds(zone));
            let mut note = |obstacle, measure: &dyn Fn(f64) -> f64| {
                let metres = measure(enough);
                if metres < enough {
                    (enough, nearest) = (metres, Some(Clearance { metres, joint, obstacle }));
                }
            };
            for ((zone, region), number) in zones {
                note(Obstacle::Zone(number), &|enough| match zone.rule {
                    ZoneRule::KeepOut => piece.distance(&at, region, &region.pose, enough),
                    ZoneRule::KeepIn
                        if region.depth(at * piece.bound.center()) - piece.bound.radius() >= enough =>
                    {
                        enough
                    }
                    ZoneRule::KeepIn => corners
                        .iter()
                        .map(|&(corner, radius)| region.depth(at * corner) - radius)
                        .fold(enough, f64::min),
                    ZoneRule::Slow(_) => enough,
                });
            }
            for (other, far, _) in
                self.pieces.iter().filter(|(other, ..)| self.pairs.contains(&(joint, *other)))
            {
                let obstacle = Obstacle::Body(other.map(|other| other as u8));
                let touch =
                    || piece.distance(&at, far, &(frame(*other) * far.pose), f64::MIN_POSITIVE) <= 0.0;
                note(obstacle, &|enough| if touch() { 0.0 } else { enough });
            }
        }
        nearest
    }

    /// The speed limit of the zones that hold `point`.
    pub fn speed_limit(&self, point: Vector) -> f64 {
        let limit = |(zone, region): &(CellZone, Piece)| match zone.rule {
            ZoneRule::Slow(speed) if region.depth(point) > 0.0 => speed,
            _ => f64::INFINITY,
        };
        self.zones.iter().map(limit).fold(f64::INFINITY, f64::min)
    }
}

impl Piece {
    fn new(pose: Pose, shape: SharedShape) -> Self {
        Self { pose, bound: shape.compute_local_bounding_sphere(), shape, mesh: None }
    }

    /// With the balls at its corners.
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
    /// is that of their hulls; where those overlap, it only tells whether the meshes touch.
    fn distance(&self, at: &Pose, other: &Self, other_at: &Pose, enough: f64) -> f64 {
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
        if apart > 0.0 || self.mesh.is_none() && other.mesh.is_none() {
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
