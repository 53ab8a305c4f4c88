//! The positions that were sent: whether the next may follow them, and the motion that they imply.

use armwarden_dynamics::{Estimation, Joints, Motion, Motions, bounded, per_joint};
use arrayvec::ArrayVec;
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::{Limit, Settings, Violation};

/// Differences are taken of positions that are this many cycles apart. Between neighbours the rounding to counts
/// dwarfs the limits, so a slow excess shows only at a wider spacing.
const SPACINGS: [usize; 7] = [1, 2, 3, 4, 8, 16, Estimation::WIDEST];
/// A third difference at the widest spacing looks back this far.
const CAPACITY: usize = 3 * Estimation::WIDEST;

/// The latest positions, one for each cycle, in a ring.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    ring: ArrayVec<Joints, CAPACITY>,
    /// Where the newest is. Older ones follow it.
    newest: usize,
}

impl History {
    /// Forget all but that the arm has come to `motions` at steady speeds.
    pub(crate) fn restart(&mut self, settings: &Settings, motions: &Motions) {
        let earlier = |cycles: usize| motions.map(|it| it.q - it.v * settings.cycle * cycles as f64);
        *self = Self { ring: (0..CAPACITY).map(earlier).collect(), newest: 0 };
    }

    pub(crate) fn push(&mut self, q: Joints) {
        self.newest = self.newest.checked_sub(1).unwrap_or(CAPACITY - 1);
        if let Some(oldest) = self.ring.get_mut(self.newest) {
            *oldest = q;
        }
    }

    /// The positions, oldest first.
    pub fn poses(&self) -> impl Iterator<Item = &Joints> {
        self.ring.iter().skip(self.newest).chain(self.ring.iter().take(self.newest)).rev()
    }

    /// The position of `joint` one, two and three times `spacing` cycles before the next.
    fn before(&self, joint: usize, spacing: usize) -> [f64; 3] {
        [1, 2, 3].map(|times: usize| {
            let slot = self.newest.wrapping_add(times.wrapping_mul(spacing)).wrapping_sub(1) % CAPACITY;
            self.ring.get(slot).and_then(|q| q.get(joint)).copied().unwrap_or(f64::NAN)
        })
    }

    /// For each joint, whether a motion within the limits could lead to `q` in the next cycle.
    ///
    /// The `n`th difference of such a motion, at a spacing of `h` seconds, is at most the limit of its `n`th
    /// derivative times `hⁿ`. Each position may be off by a count, which adds `2ⁿ` counts.
    pub fn check(&self, settings: &Settings, q: &Joints) -> impl Iterator<Item = Result<(), Violation>> {
        izip!(0.., &settings.joints, q).map(move |(j, joint, &q)| {
            let (speed, acceleration, jerk) = (joint.top_speed(), joint.top_acceleration(), joint.top_jerk());
            let count = joint.resolution.position;
            SPACINGS.into_iter().try_for_each(|spacing| {
                let ([q1, q2, q3], h) = (self.before(j, spacing), spacing as f64 * settings.cycle);
                let [first, second, third] = [q - q1, q1 - q2, q2 - q3];
                Limit::Speed.at_most(j, first, speed * h + 2.0 * count)?;
                Limit::Acceleration.at_most(j, first - second, acceleration * h * h + 4.0 * count)?;
                Limit::Jerk.at_most(j, first - 2.0 * second + third, jerk * h * h * h + 8.0 * count)
            })
        })
    }

    /// The motion at `q`, if that is sent next. It is held to the limits, which the true one is known to keep.
    pub fn estimate(&self, settings: &Settings, q: &Joints) -> Motions {
        per_joint(izip!(0.., &settings.joints, q).map(|(j, joint, &q)| {
            let (spacing, limit, count) =
                (joint.estimation.spacing, joint.top_acceleration(), joint.resolution.position);
            let ([q1, q2, _], h) = (self.before(j, spacing), spacing as f64 * settings.cycle);
            let a = bounded((q - 2.0 * q1 + q2) / (h * h), limit);
            let v = (q - q1) / h + 0.5 * a * h;
            // After a step in acceleration the parabola is off. No stop may then begin with a step in speed.
            let ([last, ..], cycle) = (self.before(j, 1), settings.cycle);
            let mean = (q - last) / cycle;
            let v = mean + bounded(v - mean, 0.5 * limit * cycle + 2.0 * count / cycle);
            Motion { q, v: bounded(v, joint.top_speed()), a }
        }))
    }
}
