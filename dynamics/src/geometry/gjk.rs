//! The direction in which two convex shapes are furthest apart, after Gilbert, Johnson and Keerthi (1988).
//!
//! A shape is given by the `support` of the two shapes' difference: its point that is least far along a direction.
//! Whatever the search comes to, its bounds are true, so no clearance depends on how well it converges.

use arrayvec::ArrayVec;
use nalgebra::Vector3;

/// Bounds that are this close (m) have met.
const PRECISION: f64 = 1e-6;
/// Polytopes take about five, and two cylinders about ten.
const MOST_ITERATIONS: usize = 24;
/// Each try turns the direction toward that of the least depth. Most take two.
const DEPTH_TRIES: usize = 4;

/// A unit vector, and how far two shapes are apart along it (m). If that is negative, it is how far they overlap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub direction: Vector3<f64>,
    pub gap: f64,
}

impl Axis {
    fn better(self, other: Self) -> Self {
        if other.gap > self.gap { other } else { self }
    }
}

/// The best axis that is found from a first unit `direction`, and a distance that the shapes' own does not exceed.
/// The search ends early once the gap and that distance are `good_enough`.
pub(super) fn separate(
    support: impl Fn(Vector3<f64>) -> Vector3<f64>,
    mut direction: Vector3<f64>,
    good_enough: impl Fn(f64, f64) -> bool,
) -> (Axis, f64) {
    let (mut best, mut at_most) = (Axis { direction, gap: f64::NEG_INFINITY }, f64::INFINITY);
    let mut simplex = Simplex::new();
    for _ in 0..MOST_ITERATIONS {
        let point = support(direction);
        best = best.better(Axis { direction, gap: direction.dot(&point) });
        if at_most - best.gap <= PRECISION || good_enough(best.gap, at_most) {
            break;
        }
        let nearest;
        (nearest, simplex) = nearest_to_origin(point, &simplex);
        at_most = nearest.norm();
        if at_most <= PRECISION {
            break;
        }
        direction = nearest / at_most;
    }
    (best, at_most)
}

/// For shapes that overlap: an axis along which they do so least, as far as a local search tells. It begins with the
/// best of `first` and the frame's own axes, moves the shapes just apart along that, and takes their new normal.
pub(super) fn least_overlap(support: impl Fn(Vector3<f64>) -> Vector3<f64>, first: Axis) -> Axis {
    let along = |direction: Vector3<f64>| Axis { direction, gap: direction.dot(&support(direction)) };
    let axes = [Vector3::x(), Vector3::y(), Vector3::z()].into_iter().flat_map(|axis| [axis, -axis]);
    let mut best = axes.map(along).fold(first, Axis::better);
    for _ in 0..DEPTH_TRIES {
        let shift = best.direction * (1e3 * PRECISION - best.gap);
        let next =
            along(separate(|direction| support(direction) + shift, best.direction, |_, _| false).0.direction);
        if next.gap <= best.gap + PRECISION {
            break;
        }
        best = next;
    }
    best
}

/// A point, an edge or a triangle.
type Simplex = ArrayVec<Vector3<f64>, 3>;

/// The point nearest to the origin among the faces that join `new` to the corners of `old`, and the face that has it.
/// A face that is degenerate gives NaN, and so fails every comparison.
fn nearest_to_origin(new: Vector3<f64>, old: &Simplex) -> (Vector3<f64>, Simplex) {
    let mut best = (new, Simplex::from_iter([new]));
    let mut offer = |point: Vector3<f64>, others: &[Vector3<f64>]| {
        if point.norm_squared() < best.0.norm_squared() {
            best = (point, others.iter().copied().chain([new]).collect());
        }
    };
    for (index, &one) in old.iter().enumerate() {
        let u = one - new;
        let share = -new.dot(&u) / u.norm_squared();
        if share > 0.0 {
            offer(new + u * share.min(1.0), &[one]);
        }
        for &other in &old[..index] {
            let v = other - new;
            let normal = u.cross(&v);
            let [s, t] = [v.cross(&new), new.cross(&u)].map(|area| area.dot(&normal) / normal.norm_squared());
            if s > 0.0 && t > 0.0 && s + t <= 1.0 {
                offer(new + u * s + v * t, &[one, other]);
            }
        }
    }
    if let &[a, b, c] = old.as_slice() {
        let [u, v, w] = [a - new, b - new, c - new];
        let volume = u.dot(&v.cross(&w));
        let [r, s, t] = [v.cross(&w), w.cross(&u), u.cross(&v)].map(|face| -new.dot(&face) / volume);
        if r >= 0.0 && s >= 0.0 && t >= 0.0 && r + s + t <= 1.0 {
            offer(new + u * r + v * s + w * t, &[a, b]);
        }
    }
    best
}
