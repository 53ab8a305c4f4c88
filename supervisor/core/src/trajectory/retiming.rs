//! The greatest pace at each control point, by reachability analysis (Pham and Pham's TOPP-RA). It is for the planner's
//! thread, and allocates.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use arrayvec::ArrayVec;

use super::waypoints::norm;
use super::{ControlPoint, Dynamics, STEP};
use crate::job::from_segment;

/// The share of the player's acceleration that is planned with. The rest makes up for planning in whole steps.
const PLANNED_ACCELERATION: f64 = 0.95;
/// How far the player's moving average may cut a corner of the path, in rad or m.
const PATH_ERROR: f64 = 1.5e-3;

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

/// The control points of `path`, each with the pace at which the `averaged` path stays near it.
pub(super) fn on_path(dynamics: &Dynamics, path: &[Joints], averaged: &[Joints]) -> Vec<ControlPoint> {
    let half = half_window(dynamics);
    let around =
        |index: usize, reach: usize| index.saturating_sub(reach)..(index + reach + 1).min(path.len());
    // A mean is off a curve by its acceleration times half the window's variance, so by the square of the pace.
    let variances = dynamics.smoothing.powi(2) / (4.0 * (half * (half + 1)) as f64 * STEP * STEP);
    let mut points: Vec<_> = path.iter().map(|&q| ControlPoint { q, pace: 1.0, acceleration: 1.0 }).collect();
    // The arm rests on both ends for as long as the average takes.
    for (index, q) in path.iter().enumerate().take(path.len().saturating_sub(half + 1)).skip(half + 1) {
        let mut error = variances * norm(&std::array::from_fn(|j| q[j] - averaged[index][j]));
        let mut segments = averaged[around(index, half + 1)].array_windows();
        while let Some(segment) = segments.next().filter(|_| error > PATH_ERROR) {
            error = error.min(variances * norm(&from_segment(q, segment).0));
        }
        for point in points[around(index, half)].iter_mut().filter(|_| error > PATH_ERROR) {
            point.pace = point.pace.min((PATH_ERROR / error).sqrt());
        }
    }
    points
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
