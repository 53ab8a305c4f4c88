//! Whether two exact shapes come within some distance, quickly even if they are dense meshes.
//!
//! A mesh is a tree of convex hulls down to small triangles. A branch is grown only when something first comes near it.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use armwarden_dynamics::geometry::Triangle;
use rapier3d_f64::parry::bounding_volume::BoundingSphere;
use rapier3d_f64::parry::query::details::distance_support_map_support_map;
use rapier3d_f64::parry::query::gjk::{self, CsoPoint, GJKResult, VoronoiSimplex};
use rapier3d_f64::parry::shape::SupportMap;
use rapier3d_f64::parry::transformation::try_convex_hull;
use rapier3d_f64::parry::utils::point_cloud_support_point;
use rapier3d_f64::prelude::*;

/// Points on each rim of a cylinder, which stand for it where corners are needed. They miss 0.03 % of its radius.
const RIM_POINTS: u32 = 128;
/// So many points are looked through sooner than their hull is found.
const FEW_POINTS: usize = 48;
/// Corners are kept in blocks of so many neighbours, and most blocks need not be looked into.
const BLOCK: usize = 24;
/// A triangle is cut until its radius is under this, in m, so that even a coarse mesh shows where it comes near.
const FINEST: f64 = 0.03;

/// A convex shape, or some of a mesh's triangles.
pub(super) struct Patch {
    /// Its convex hull is all that is within `radius` of the hull of these. Only a sphere has a radius.
    pub corners: Vec<Vector>,
    pub radius: f64,
    /// The box around each [`BLOCK`] of corners.
    blocks: Vec<Aabb>,
    /// What the corners stand for, if it is round.
    cylinder: Option<Cylinder>,
    pub bound: BoundingSphere,
    triangles: Vec<[Vector; 3]>,
    halves: OnceLock<Box<[Self; 2]>>,
}

impl Patch {
    /// All within `radius` of the convex hull of some `corners`.
    pub fn convex(mut corners: Vec<Vector>, radius: f64) -> Self {
        sort_into_blocks(&mut corners);
        let blocks = corners.chunks(BLOCK).map(Aabb::from_points_ref).collect();
        let centre = Aabb::from_points_ref(&corners).center();
        let reach = corners.iter().map(|corner| corner.distance(centre)).fold(0.0, f64::max);
        let bound = BoundingSphere::new(centre, reach + radius);
        Self {
            corners,
            radius,
            blocks,
            cylinder: None,
            bound,
            triangles: Vec::new(),
            halves: OnceLock::new(),
        }
    }

    pub fn cylinder(cylinder: Cylinder) -> Self {
        Self { cylinder: Some(cylinder), ..Self::convex(cylinder.to_trimesh(RIM_POINTS).0, 0.0) }
    }

    /// The tree of a mesh. It takes longer to grow than a short run, so all runs share it while the mesh lasts.
    pub fn mesh(triangles: &Arc<[Triangle]>) -> Arc<Self> {
        type Grown = (Weak<[Triangle]>, Arc<Patch>);
        static TREES: Mutex<Vec<Grown>> = Mutex::new(Vec::new());
        let (mut trees, mesh) = (TREES.lock().expect("no tree fails to grow"), Arc::downgrade(triangles));
        trees.retain(|(mesh, _)| mesh.strong_count() > 0);
        if let Some((_, tree)) = trees.iter().find(|(known, _)| known.ptr_eq(&mesh)) {
            return tree.clone();
        }
        let tree = Arc::new(Self::of(triangles.iter().map(|triangle| triangle.map(Vector::from)).collect()));
        trees.push((mesh, tree.clone()));
        tree
    }

    fn of(triangles: Vec<[Vector; 3]>) -> Self {
        let mut corners = triangles.concat();
        corners.sort_unstable_by_key(|corner| corner.to_array().map(f64::to_bits));
        corners.dedup();
        if corners.len() > FEW_POINTS
            && let Ok((outermost, _)) = try_convex_hull(&corners)
        {
            corners = outermost;
        }
        Self { triangles, ..Self::convex(corners, 0.0) }
    }

    /// Its triangles on either side of the middle of its longest extent; none if it is convex or one small triangle.
    fn halves(&self) -> Option<&[Self; 2]> {
        let halve = || {
            let mut near = if let [triangle] = *self.triangles {
                bisect(triangle).into()
            } else {
                self.triangles.clone()
            };
            let middle = near.len() / 2;
            let centre = |[a, b, c]: &[Vector; 3]| a + b + c;
            let axis = Aabb::from_points(near.iter().map(centre)).extents().max_position();
            near.select_nth_unstable_by(middle, |one, other| {
                centre(one)[axis].total_cmp(&centre(other)[axis])
            });
            let far = near.split_off(middle);
            Box::new([near, far].map(Self::of))
        };
        let is_large = !self.triangles.is_empty() && self.bound.radius() > FINEST;
        (self.triangles.len() > 1 || is_large).then(|| &**self.halves.get_or_init(halve))
    }

    /// The distance from its hull to that of an `other`, which is `there` in its frame. It is zero if they overlap.
    pub fn hull_distance(&self, there: &Pose, other: &Self) -> f64 {
        (distance_support_map_support_map(there, self, other) - self.radius - other.radius).max(0.0)
    }

    /// Whether it comes within a `gap` of an `other`, which is `there` in its frame. A mesh is its surface. The gap
    /// may depend on the place, and is asked for two patches at a time.
    pub fn is_within(&self, gap: &impl Fn([&Self; 2]) -> f64, there: &Pose, other: &Self) -> bool {
        let distance = gap([self, other]);
        let way = there * other.bound.center() - self.bound.center();
        if way.length() > self.bound.radius() + other.bound.radius() + distance {
            return false;
        }
        let mut simplex = VoronoiSimplex::new();
        simplex.reset(CsoPoint::from_shapes(there, self, other, way.normalize_or(Vector::X)));
        let most = distance + self.radius + other.radius;
        if let GJKResult::NoIntersection(_) =
            gjk::closest_points(there, self, other, most, false, &mut simplex)
        {
            return false;
        }
        let ours = || Some(self.halves()?.iter().any(|half| half.is_within(gap, there, other)));
        let theirs = || Some(other.halves()?.iter().any(|half| self.is_within(gap, there, half)));
        let is_larger = self.bound.radius() > other.bound.radius();
        if is_larger { ours().or_else(theirs) } else { theirs().or_else(ours) }.unwrap_or(true)
    }
}

fn sort_into_blocks(points: &mut [Vector]) {
    if points.len() > BLOCK {
        let (axis, middle) = (
            Aabb::from_points_ref(&*points).extents().max_position(),
            points.len().div_ceil(BLOCK) / 2 * BLOCK,
        );
        points.select_nth_unstable_by(middle, |one, other| one[axis].total_cmp(&other[axis]));
        let (near, far) = points.split_at_mut(middle);
        sort_into_blocks(near);
        sort_into_blocks(far);
    }
}

/// A triangle in two, across its longest side.
fn bisect([a, b, c]: [Vector; 3]) -> [[Vector; 3]; 2] {
    let longer = |one: [Vector; 3], other: [Vector; 3]| {
        if one[0].distance(one[1]) > other[0].distance(other[1]) { one } else { other }
    };
    let [a, b, c] = longer(longer([a, b, c], [b, c, a]), [c, a, b]);
    [a, b].map(|end| [end, a.midpoint(b), c])
}

/// Of its hull, without the radius.
impl SupportMap for Patch {
    fn local_support_point(&self, direction: Vector) -> Vector {
        if let Some(cylinder) = &self.cylinder {
            return cylinder.local_support_point(direction);
        }
        let blocks = || {
            let reach = |block: &Aabb| (block.mins * direction).max(block.maxs * direction).element_sum();
            self.blocks.iter().map(reach).zip(self.corners.chunks(BLOCK))
        };
        let furthest_in = |corners| point_cloud_support_point(direction, corners);
        let likeliest = blocks().reduce(|best, block| if block.0 > best.0 { block } else { best });
        let first = likeliest.map_or(Vector::ZERO, |(_, corners)| furthest_in(corners));
        if self.blocks.len() == 1 {
            return first;
        }
        blocks().fold(first, |best, (reach, corners)| {
            let found = (reach > best.dot(direction)).then(|| furthest_in(corners));
            found.filter(|found| found.dot(direction) > best.dot(direction)).unwrap_or(best)
        })
    }
}

#[cfg(test)]
#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use nalgebra::Point3;
    use rand::{RngExt, SeedableRng};
    use rapier3d_f64::parry::query;

    use super::*;

    /// A ring, whose hull says little about it.
    fn torus() -> Arc<[Triangle]> {
        let point = |[i, j]: [u32; 2]| {
            let (around, across) = (TAU * f64::from(i) / 24.0, TAU * f64::from(j) / 8.0);
            let radius = 0.3 + 0.03 * across.cos();
            Point3::new(radius * around.cos(), radius * around.sin(), 0.03 * across.sin())
        };
        let quad = |i, j| [[[i, j], [i + 1, j], [i, j + 1]], [[i + 1, j], [i + 1, j + 1], [i, j + 1]]];
        (0..24).flat_map(|i| (0..8).flat_map(move |j| quad(i, j))).map(|face| face.map(point)).collect()
    }

    #[test]
    fn two_rings_are_as_far_apart_as_their_nearest_triangles() {
        let (triangles, mut random) = (torus(), crate::Random::seed_from_u64(0));
        let corners = triangles.iter().flatten().map(|&corner| corner.into()).collect();
        let faces = (0..triangles.len() as u32).map(|face| [0, 1, 2].map(|corner| 3 * face + corner));
        let (ring, mesh) = (Patch::mesh(&triangles), TriMesh::new(corners, faces.collect()).unwrap());
        let (mut touching, mut linked) = (0, 0);
        for _ in 0..100 {
            let mut draw = |size: f64| Vector::from([(); 3].map(|()| random.random_range(-size..size)));
            let there = Pose::new(draw(0.4), draw(2.0));
            let apart = query::distance(&Pose::IDENTITY, &mesh, &there, &mesh).unwrap().distance;
            assert!(ring.is_within(&|_| apart + 1e-6, &there, &ring), "{there:?}");
            assert_eq!(
                ring.is_within(&|_| (apart - 1e-6).max(0.0), &there, &ring),
                apart < 1e-9,
                "{there:?}"
            );
            touching += u32::from(apart < 1e-9);
            linked += u32::from(apart > 0.01 && ring.hull_distance(&there, &ring) == 0.0);
        }
        assert!(touching > 10 && linked > 10, "{touching} touch, and {linked} only seem to");
    }
}
