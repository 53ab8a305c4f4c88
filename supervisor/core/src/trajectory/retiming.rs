//! The greatest pace at each control point, by reachability analysis (Pham and Pham's TOPP-RA). It is for the planner's
//! thread, and allocates.

use std::ops::Range;

use armwarden_dynamics::{Joints, MAX_JOINTS, per_joint};
use arrayvec::ArrayVec;
use itertools::izip;

use super::plan::in_range;
use super::player::length;
use super::waypoints::{distance, norm};
use super::{ControlPoint, Dynamics, STEP};
use crate::Rules;
use crate::job::from_segment;

/// The share of the player's acceleration that is planned with. The rest makes up for planning in whole steps.
const PLANNED_ACCELERATION: f64 = 0.98;
/// How far from the path the arm may be sent, in rad or m. The player's moving average cuts its curves.
const PATH_ERROR: f64 = 1.6e-3;
/// To make up for that, a curve is bent outward by up to so much. That is how far from the path a slow arm is.
const MOST_BEND: f64 = 1.6e-3;
/// A smaller cut than this is left as it is.
const SMALL_CUT: f64 = 1e-3;

/// A move is short if the average would make it take this many times as long. It is played at up to this pace.
const MOST_DELAY: f64 = 1.05;
const MOST_PACE: f64 = 1.09;

/// What the player's moving average makes of `path` at the planned pace.
pub(super) fn averaged(dynamics: &Dynamics, path: &[Joints]) -> Vec<Joints> {
    let half = half_window(dynamics);
    let at = |index: usize| &path[index.saturating_sub(half).min(path.len() - 1)];
    let mut sum: Joints = std::array::from_fn(|j| (0..2 * half).map(|index| at(index)[j]).sum());
    let mean = |index: usize| {
        std::array::from_fn(|j| {
            let whole = sum[j] + at(index + 2 * half)[j];
            sum[j] = whole - at(index)[j];
            whole / (2 * half + 1) as f64
        })
    };
    (0..path.len()).map(mean).collect()
}

fn half_window(dynamics: &Dynamics) -> usize {
    (0.5 * dynamics.smoothing / STEP).round().max(1.0) as usize
}

/// The control points of `path`, each with the pace at which the arm stays near it. `smoothed` is the [`averaged`] path.
pub(super) fn on_path(rules: &Rules, path: &[Joints], smoothed: &[Joints]) -> Vec<ControlPoint> {
    let (dynamics, half) = (&rules.trajectories, half_window(&rules.trajectories));
    let wanted = cuts(dynamics, path, smoothed, SMALL_CUT).map(|cut| {
        let depth = norm(&cut).max(SMALL_CUT);
        cut.map(|it| it * (depth - SMALL_CUT).min(MOST_BEND) / depth)
    });
    // A bend must be smooth, or it would take acceleration of its own. The ends stay where they are.
    let bends = averaged(dynamics, &averaged(dynamics, &Vec::from_iter(wanted)));
    let bent = Vec::from_iter(izip!(0.., path, bends).map(|(index, q, bend)| {
        let from_the_end = usize::min(index, path.len() - 1 - index).saturating_sub(1);
        let share = (from_the_end as f64 / (2 * half) as f64).min(1.0);
        per_joint(
            izip!(&rules.kernel.joints, q, bend)
                .map(|(joint, &q, bend)| in_range(joint, q, q + share * bend)),
        )
    }));

    let mut points: Vec<_> = izip!(&bent, paces(dynamics, path))
        .map(|(&q, pace)| ControlPoint { q, pace, acceleration: 1.0 })
        .collect();
    for (index, cut) in cuts(dynamics, path, &averaged(dynamics, &bent), SMALL_CUT).enumerate() {
        // A mean is off a curve by its acceleration times half the window's variance, so by the square of the pace.
        let (error, bend) = (norm(&cut), distance(&bent[index], &path[index]));
        for point in points[around(index, half, path.len())].iter_mut() {
            point.pace = point.pace.min(((PATH_ERROR + bend) / (error + bend)).sqrt());
        }
    }
    points
}

/// The greatest pace at each pose. It is 1, but a short move makes up for the moving average with steeper ramps. Even
/// then the arm is never faster than at the fastest of its plan.
fn paces(dynamics: &Dynamics, path: &[Joints]) -> impl Iterator<Item = f64> {
    let seconds = length(path.len());
    let most = (seconds / (MOST_DELAY * seconds - dynamics.smoothing).max(0.0)).clamp(1.0, MOST_PACE);
    let step =
        |index: usize| distance(&path[index.saturating_sub(1)], &path[(index + 1).min(path.len() - 1)]);
    let peak = (0..path.len()).map(step).fold(0.0, f64::max);
    (0..path.len()).map(move |index| most.min(peak / step(index)))
}

/// The offset of each pose of `path` from the `averaged` path, or any that is no longer than `enough`.
fn cuts(
    dynamics: &Dynamics,
    path: &[Joints],
    averaged: &[Joints],
    enough: f64,
) -> impl Iterator<Item = Joints> {
    let half = half_window(dynamics);
    // The player's window is no whole number of steps.
    let variances = dynamics.smoothing.powi(2) / (4.0 * (half * (half + 1)) as f64 * STEP * STEP);
    path.iter().enumerate().map(move |(index, q)| {
        // The arm rests on both ends for as long as the average takes.
        let is_inside = (half + 1..path.len().saturating_sub(half + 1)).contains(&index);
        let mut cut =
            std::array::from_fn(|j| if is_inside { variances * (q[j] - averaged[index][j]) } else { 0.0 });
        let mut segments = averaged[around(index, half + 1, path.len())].array_windows();
        while let Some(segment) = segments.next().filter(|_| norm(&cut) > enough) {
            let offset = from_segment(q, segment).0.map(|it| variances * it);
            cut = if norm(&offset) < norm(&cut) { offset } else { cut };
        }
        cut
    })
}

fn around(index: usize, reach: usize, length: usize) -> Range<usize> {
    index.saturating_sub(reach)..(index + reach + 1).min(length)
}

/// Lower each pace until the speeds are within their limits, and the next pace can be braked to.
pub(super) fn limit_paces(dynamics: &Dynamics, points: &mut [ControlPoint]) {
    for index in (1..points.len().saturating_sub(1)).rev() {
        let [before, point, after] = [index - 1, index, index + 1].map(|index| &points[index]);
        // In squares of paces, `x` here and `y` at the next point. Each joint keeps `y` within `width` of `slope x`.
        let (mut most, next) = (point.pace.powi(2), after.pace.powi(2));
        let mut bands = ArrayVec::<(f64, f64), MAX_JOINTS>::new();
        for (j, limits) in dynamics.limits.iter().enumerate() {
            let (entering, leaving) = ((point.q[j] - before.q[j]) / STEP, (after.q[j] - point.q[j]) / STEP);
            most = most.min((limits.speed / entering).powi(2));
            // In the middle of the stretch its acceleration is `(per_y y - per_x x) / (4 STEP)`.
            let (per_x, per_y) = (3.0 * entering - leaving, 3.0 * leaving - entering);
            let limit = 4.0 * STEP * PLANNED_ACCELERATION * point.acceleration * limits.acceleration;
            if per_y.abs() > 1e-9 {
                bands.push((per_x / per_y, limit / per_y.abs()));
            } else {
                most = most.min(limit / per_x.abs());
            }
        }
        // Some `y` from zero to the next must lie in all bands.
        for &(slope, width) in &bands {
            most = most.min(if slope > 0.0 { next + width } else { width } / slope.abs());
            for &(other_slope, other_width) in &bands {
                if (slope - other_slope) * most > width + other_width {
                    most = (width + other_width) / (slope - other_slope);
                }
            }
        }
        points[index].pace = most.sqrt();
    }
}
