//! Cuts a mesh into convex pieces that hold every point of its surface.
//!
//! The patch that is furthest from being convex is halved, again and again. That is a search, and may be rough. What
//! makes the result safe is that the patches add up to the surface, and that each piece holds all corners of its patch.
//! So it takes any triangles: open, doubled or inside out. The same mesh gives the same pieces on every machine.

use nalgebra::{Point3, Vector3};

use super::convex::{DIRECTIONS, bounding_box, extremes};
use super::{Convex, Triangle};

/// More would follow the hollows of a mesh more closely, and take longer to load.
pub(super) const MOST_PIECES: usize = 256;
/// A piece follows the hollows of its patch to within this share of the mesh's diagonal, and its outside to within a
/// tenth of that, if there are pieces and vertices enough.
const TOLERANCE: f64 = 0.001;
/// Cuts divide triangles. They end when there are this many times as many, beside some thousands for a coarse mesh.
const GROWTH: usize = 4;

/// The part of a surface within a box.
struct Patch {
    triangles: Vec<Triangle>,
    /// About how much volume (m³) lies between it and a hull with few vertices. Zero if that is close everywhere.
    misfit: f64,
}

pub(super) fn decompose(triangles: &[Triangle]) -> Vec<Convex> {
    let (low, high) = bounding_box(corners(triangles));
    let (tolerance, most_triangles) = (TOLERANCE * (high - low).norm(), GROWTH * triangles.len() + 50_000);
    let mut patches = vec![Patch::new(outward(triangles), tolerance)];
    while patches.len() < MOST_PIECES
        && patches.iter().map(|patch| patch.triangles.len()).sum::<usize>() < most_triangles
        && let Some((worst, _)) = patches
            .iter()
            .enumerate()
            .filter(|(_, patch)| patch.misfit > 0.0)
            .max_by(|(_, one), (_, other)| one.misfit.total_cmp(&other.misfit))
    {
        let halves = halve(patches.swap_remove(worst).triangles);
        patches.extend(halves.map(|triangles| Patch::new(triangles, tolerance)));
    }
    let piece = |patch: &Patch| {
        let mut points: Vec<_> = corners(&patch.triangles).collect();
        points.sort_unstable_by_key(|point| point.map(f64::to_bits).data.0);
        points.dedup();
        Convex::around(&points, 0.0, 0.1 * tolerance)
    };
    patches.iter().filter(|patch| !patch.triangles.is_empty()).map(piece).collect()
}

impl Patch {
    /// A convex patch has nothing in front of any triangle, and one with few vertices is reached by its extremes.
    /// So the misfit of a triangle is how far its plane is from the last of those.
    fn new(triangles: Vec<Triangle>, tolerance: f64) -> Self {
        let extremes = extremes(corners(&triangles), &DIRECTIONS);
        let (mut misfit, mut is_close) = (0.0, true);
        for [a, b, c] in &triangles {
            let area = 0.5 * (b - a).cross(&(c - a));
            let ahead = extremes.iter().map(|extreme| area.dot(&(extreme - a.coords)));
            let volume = ahead.fold(f64::NEG_INFINITY, f64::max).abs();
            misfit += volume;
            is_close &= volume <= tolerance * area.norm();
        }
        Self { triangles, misfit: if is_close { 0.0 } else { misfit } }
    }
}

fn corners(triangles: &[Triangle]) -> impl Iterator<Item = Vector3<f64>> {
    triangles.iter().flatten().map(|corner| corner.coords)
}

/// What is on either side of a plane across the middle of their longest extent.
fn halve(triangles: Vec<Triangle>) -> [Vec<Triangle>; 2] {
    let (low, high) = bounding_box(corners(&triangles));
    let axis = (high - low).imax();
    let (middle, mut halves) = (low[axis].midpoint(high[axis]), [Vec::new(), Vec::new()]);
    let side = |corner: Point3<f64>| usize::from(corner[axis] > middle);
    for [a, b, c] in triangles {
        let is_alone = |&[a, b, c]: &Triangle| side(a) != side(b) && side(a) != side(c);
        let Some([a, b, c]) = [[a, b, c], [b, c, a], [c, a, b]].into_iter().find(is_alone) else {
            halves[side(a)].push([a, b, c]);
            continue;
        };
        let [ab, ac] = [b, c].map(|end| a + (end - a) * ((middle - a[axis]) / (end[axis] - a[axis])));
        halves[side(a)].push([a, ab, ac]);
        halves[side(b)].extend([[ab, b, c], [ab, c, ac]]);
    }
    halves
}

/// A mirrored mesh is inside out, which shows in the sign of its volume.
fn outward(triangles: &[Triangle]) -> Vec<Triangle> {
    let volume: f64 = triangles.iter().map(|[a, b, c]| a.coords.dot(&b.coords.cross(&c.coords))).sum();
    triangles.iter().map(|&[a, b, c]| if volume < 0.0 { [a, c, b] } else { [a, b, c] }).collect()
}
