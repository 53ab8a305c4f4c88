//! The motion behind a stream of targets that are uneven, noisy, and perhaps repeated.
//!
//! Extrapolation removes the lag behind a smooth motion, but magnifies noise and overshoots a step. So several filters
//! run side by side, and each joint's estimate weighs them by how well they have predicted its latest targets.

use armwarden_dynamics::{Joints, MAX_JOINTS, Motion, Motions};
use itertools::izip;
use serde::{Deserialize, Serialize};

use super::{Target, slope};

/// The seconds in which each filter forgets. The first is about one step of a 30 Hz stream.
const MEMORIES: [f64; 3] = [0.025, 0.06, 0.14];
/// The seconds in which their errors are forgotten.
const ERROR_MEMORY: f64 = 0.25;
/// Extrapolation counts as much as rest on the last target once its squared errors are this many times smaller.
const REQUIRED_GAIN: f64 = 3.0;
/// Added to each sum of squared errors, in rad² or m², so that none is zero.
const LEAST_ERROR: f64 = 1e-14;
/// Targets that are further apart than these seconds are no motion, but one goal after another.
const LONGEST_INTERVAL: f64 = 0.15;
/// A target is overdue after this many usual intervals, and these seconds more.
const OVERDUE: (f64, f64) = (2.0, 0.02);

/// One joint's fading-memory filter, and the fading sum of its squared errors of prediction.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Filter {
    motion: Motion,
    errors: f64,
}

impl Filter {
    /// Take in `q`, so many seconds later, with these gains for the position, speed and acceleration.
    fn update(&mut self, q: f64, dt: f64, gains: [f64; 3], errors_kept: f64) {
        let Motion { q: expected, v, a } = self.motion.after(dt, 0.0);
        let error = q - expected;
        self.motion =
            Motion { q: expected + gains[0] * error, v: v + gains[1] * error, a: a + gains[2] * error };
        self.errors = errors_kept * self.errors + error * error;
    }

    /// It falls steeply with the errors, so that the best filter all but rules.
    fn weight(&self, handicap: f64) -> f64 {
        (handicap * (self.errors + LEAST_ERROR)).powi(-4)
    }
}

/// The gains of a critically damped g-h-k filter with this `memory`, for samples that are `step` seconds apart.
fn gains(memory: f64, step: f64) -> [f64; 3] {
    let kept = (-step / memory).exp();
    [
        1.0 - kept.powi(3),
        1.5 * (1.0 - kept).powi(2) * (1.0 + kept) / step,
        (1.0 - kept).powi(3) / (step * step),
    ]
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Estimate {
    /// The latest target that was news, and the motion at its time.
    last: Target,
    motion: Motions,
    /// For each joint, the filter that takes it to stand, and one for each memory that takes it to move.
    standing: [Filter; MAX_JOINTS],
    moving: [[Filter; MEMORIES.len()]; MAX_JOINTS],
    /// The usual seconds between two targets that are news.
    interval: f64,
}

impl Estimate {
    pub fn rest(target: Target) -> Self {
        let standing = target.q.map(|q| Filter { motion: Motion::rest(q), errors: 0.0 });
        Self {
            last: target,
            motion: target.q.map(Motion::rest),
            standing,
            moving: standing.map(|filter| [filter; MEMORIES.len()]),
            interval: 0.5 * LONGEST_INTERVAL,
        }
    }

    pub fn last(&self) -> &Target {
        &self.last
    }

    /// The speeds by the quickest filter.
    pub fn speeds(&self) -> Joints {
        self.moving.map(|[quickest, ..]| quickest.motion.v)
    }

    pub fn interval(&self) -> f64 {
        self.interval
    }

    /// The seconds for which the motion is extrapolated.
    fn horizon(&self) -> f64 {
        OVERDUE.0 * self.interval + OVERDUE.1
    }

    pub fn update(&mut self, target: Target) {
        let dt = target.t - self.last.t;
        if target.q == self.last.q || dt > LONGEST_INTERVAL {
            // A master repeats its target until it has a new one. Only when that is overdue has the motion ended.
            if dt > self.horizon().min(LONGEST_INTERVAL) || self.speeds() == Joints::default() {
                *self = Self { interval: self.interval, ..Self::rest(target) };
            }
            return;
        }
        // A chunk's first target may be no later than one that has fallen due, and two may come at one moment.
        let step = dt.max(0.25 * self.interval);
        let (gains, errors_kept) = (MEMORIES.map(|memory| gains(memory, step)), (-step / ERROR_MEMORY).exp());
        let standing_gain = 1.0 - (-step / MEMORIES[0]).exp();
        for (motion, standing, moving, q) in
            izip!(&mut self.motion, &mut self.standing, &mut self.moving, target.q)
        {
            standing.update(q, dt, [standing_gain, 0.0, 0.0], errors_kept);
            let (mut sum, mut total) = (Motion::default(), standing.weight(1.0));
            for (filter, gains) in moving.iter_mut().zip(gains) {
                filter.update(q, dt, gains, errors_kept);
                let (weight, it) = (filter.weight(REQUIRED_GAIN), filter.motion);
                sum = Motion {
                    q: sum.q + weight * (it.q - q),
                    v: sum.v + weight * it.v,
                    a: sum.a + weight * it.a,
                };
                total += weight;
            }
            *motion = Motion { q: q + sum.q / total, v: sum.v / total, a: sum.a / total };
        }
        (self.last, self.interval) = (target, self.interval + 0.2 * (step - self.interval));
    }

    /// The last target was a chunk's last, which is not extrapolated.
    pub fn end_chunk(&mut self) {
        self.motion = self.last.q.map(Motion::rest);
    }

    /// The motion at the planner's time `t`: on the parabola through the `future` targets if there are any, and
    /// otherwise extrapolated. Once a target is overdue, it is rest on the last.
    pub fn at(&self, t: f64, future: &[Target]) -> Motions {
        let age = t - self.last.t;
        match future {
            [] if age > self.horizon() => self.last.q.map(Motion::rest),
            [] => self.motion.map(|motion| motion.after(age, 0.0)),
            [next, later @ ..] => {
                let (span, mean) = (next.t - self.last.t, slope(&self.last, next));
                // A chunk ends at rest.
                let after =
                    later.first().map_or((Joints::default(), span), |it| (slope(next, it), it.t - next.t));
                std::array::from_fn(|j| {
                    let a = 2.0 * (after.0[j] - mean[j]) / (span + after.1);
                    Motion { q: self.last.q[j], v: mean[j] - 0.5 * a * span, a }.after(age, 0.0)
                })
            }
        }
    }
}
