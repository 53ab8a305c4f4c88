//! The motion behind a stream of targets that are uneven, noisy, and perhaps repeated.

use armwarden_dynamics::{Joints, Motion, Motions};
use serde::{Deserialize, Serialize};

use super::{Target, slope};

/// The seconds in which the filter forgets. It is about one step of a 30 Hz stream, and smooths a faster one.
const MEMORY: f64 = 0.025;
/// Targets that are further apart than these seconds are no motion, but one goal after another.
const LONGEST_INTERVAL: f64 = 0.15;
/// A target is overdue after this many usual intervals, and these seconds more.
const OVERDUE: (f64, f64) = (2.0, 0.02);

/// A fading-memory filter of the third order (a critically damped g-h-k filter), for any time between samples.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Estimate {
    /// The latest target that was news, and the motion at its time.
    last: Target,
    motion: Motions,
    /// The usual seconds between two such.
    interval: f64,
}

impl Estimate {
    pub fn rest(target: Target) -> Self {
        Self { last: target, motion: target.q.map(Motion::rest), interval: 0.5 * LONGEST_INTERVAL }
    }

    pub fn last(&self) -> &Target {
        &self.last
    }

    pub fn speeds(&self) -> Joints {
        self.motion.map(|motion| motion.v)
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
            if dt > self.horizon().min(LONGEST_INTERVAL) || self.motion.iter().all(|motion| motion.v == 0.0) {
                *self = Self { interval: self.interval, ..Self::rest(target) };
            }
            return;
        }
        // A chunk's first target may be no later than one that has fallen due, and two may come at one moment.
        let step = dt.max(0.25 * self.interval);
        let kept = (-step / MEMORY).exp();
        let gains = [
            1.0 - kept.powi(3),
            1.5 * (1.0 - kept).powi(2) * (1.0 + kept) / step,
            (1.0 - kept).powi(3) / (step * step),
        ];
        for (motion, q) in self.motion.iter_mut().zip(target.q) {
            let Motion { q: expected, v, a } = motion.after(dt, 0.0);
            let error = q - expected;
            *motion =
                Motion { q: expected + gains[0] * error, v: v + gains[1] * error, a: a + gains[2] * error };
        }
        (self.last, self.interval) = (target, self.interval + 0.2 * (step - self.interval));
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
