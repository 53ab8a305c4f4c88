//! A few capsules that hold all the points of a planar scan, so that a cycle's cost does not grow with those.

use armwarden_dynamics::geometry::{Capsule, People};
use arrayvec::ArrayVec;
use itertools::partition;
use nalgebra::Vector2;

/// A capsule is split until no place in it is much further than this from the points, in m: about one leg's width.
const FINE_ENOUGH: f32 = 0.1;
/// Each is made this much wider, in m, which is ten times the rounding at the farthest that a point may be.
const ROUNDING: f32 = 0.002;

type Point = Vector2<f32>;

/// Some points, and the capsule around them.
struct Group<'a> {
    points: &'a mut [Point],
    ends: [Point; 2],
    radius: f32,
    /// How far it reaches beyond them: by its radius, or by half the widest gap between them along it.
    excess: f32,
    /// The share of the way from one end to the other at which to split it.
    split: f32,
}

/// Begins with one capsule around all `points`, and splits the one that fits worst.
pub(super) fn cover(points: &[[f32; 2]]) -> ArrayVec<Capsule, { People::MAX_CAPSULES }> {
    let mut points: Vec<Point> = points.iter().map(|&point| point.into()).collect();
    let mut groups: ArrayVec<Group, { People::MAX_CAPSULES }> =
        Group::around(&mut points).into_iter().collect();
    while !groups.is_full() {
        groups.sort_unstable_by(|one, other| one.excess.total_cmp(&other.excess));
        if groups.last().is_none_or(|worst| worst.excess <= FINE_ENOUGH) {
            break;
        }
        let Some(Group { points, ends, split, .. }) = groups.pop() else { break };
        let first = partition(&mut *points, |&point| share_along(ends, point) < split);
        let (near, far) = points.split_at_mut(first);
        groups.extend([near, far].into_iter().filter_map(Group::around));
    }
    let capsule =
        |it: Group| Capsule { ends: it.ends.map(|end| [end.x, end.y, 0.0]), radius: it.radius + ROUNDING };
    groups.into_iter().map(capsule).collect()
}

impl<'a> Group<'a> {
    /// Its ends are two of the `points` that are far apart. None if there are none.
    fn around(points: &'a mut [Point]) -> Option<Self> {
        let farthest = |from: Point| {
            let distances = points.iter().map(|&point| ((point - from).norm_squared(), point));
            distances.fold((0.0, from), |most, it| if it.0 > most.0 { it } else { most }).1
        };
        let start = farthest(*points.first()?);
        let ends @ [_, end] = [start, farthest(start)];

        // Each bit is one of 64 equal lengths of the capsule, and is set if a point is beside that.
        let (mut squared, mut taken) = (0.0_f32, 0_u64);
        for &point in &*points {
            let share = share_along(ends, point);
            squared = squared.max((point - start - (end - start) * share).norm_squared());
            taken |= 1 << ((64.0 * share) as u32).min(63);
        }
        let gaps = (1..64)
            .filter(|bit| taken >> (bit - 1) & 1 == 1)
            .map(|bit| ((taken >> bit).trailing_zeros(), bit));
        let (width, first) = gaps.max().filter(|_| start != end).unwrap_or_default();
        let (radius, half_gap) = (squared.sqrt(), (end - start).norm() * width as f32 / 128.0);
        let split = if half_gap > 0.25 * radius { (first as f32 + 0.5 * width as f32) / 64.0 } else { 0.5 };
        Some(Self { points, ends, radius, excess: radius.max(half_gap), split })
    }
}

/// How far from the first of the `ends` to the second the nearest place to `point` is, from 0 to 1.
fn share_along([start, end]: [Point; 2], point: Point) -> f32 {
    let along = end - start;
    ((point - start).dot(&along) / along.norm_squared().max(f32::MIN_POSITIVE)).clamp(0.0, 1.0)
}
