//! The positions that a stream of speeds leads to.

use armwarden_dynamics::{Joints, per_joint};
use armwarden_kernel::{Joint, Limits, Settings};
use itertools::izip;
use serde::{Deserialize, Serialize};

/// The sum of the speeds that were believed. A bad one must not stay in it, so where speeds were not, it fills in the
/// parabola through the two before the gap and the one after; or a line, if the acceleration may have stepped.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Integral {
    pub q: Joints,
    v: Joints,
    /// The change of speed in the last cycle.
    change: Joints,
    gap: u32,
    /// The last two speeds that came, believed or not, the later first.
    received: [Joints; 2],
    /// A speed has been left out since the stream was last judged anew.
    has_skipped: bool,
}

impl Integral {
    pub fn at(q: Joints) -> Self {
        Self { q, ..Self::default() }
    }

    /// With a speed `v` that is not believed.
    pub fn skipped(self, v: Joints) -> Self {
        Self { gap: self.gap.saturating_add(1), received: [v, self.received[0]], has_skipped: true, ..self }
    }

    /// Whether a sum that does not fit at speed `v` may be due to an earlier lie alone. One that was small enough to
    /// be believed stays in the sum as a step, which makes honest speeds look wrong. Those are smooth among
    /// themselves, and within reach of the last that was believed.
    pub fn may_hold_a_lie(&self, settings: &Settings, v: &Joints) -> bool {
        let (dt, [last, before]) = (settings.cycle, self.received);
        let is_honest = |(joint, v, last, before, believed): (&Joint, &f64, f64, f64, f64)| {
            let (step, unit) = (joint.job.acceleration * dt, joint.resolution.speed);
            let believable = step + 4.0 * joint.resolution.position / dt;
            v.abs() <= joint.job.speed + unit
                && (v - last).abs().max((last - before).abs()) <= step + 2.0 * unit
                && (v - 2.0 * last + before).abs() <= joint.job.jerk * dt * dt + 4.0 * unit
                && (v - believed).abs() <= (f64::from(self.gap) + 1.0) * step + believable
        };
        self.has_skipped && izip!(&settings.joints, v, last, before, self.v).all(is_honest)
    }

    /// Forget all but the last two speeds. Gives the positions that those imply for so many cycles ago.
    pub fn start_anew(&mut self, dt: f64) -> impl Fn(usize) -> Joints + use<> {
        let [v, before] = self.received;
        (self.change, self.has_skipped) = (per_joint(izip!(v, before).map(|(v, before)| v - before)), false);
        let Self { q, change, .. } = *self;
        move |age| {
            let n = age as f64;
            per_joint(izip!(q, v, change).map(|(q, v, change)| q - dt * n * (v - change * (n - 1.0) / 2.0)))
        }
    }

    /// With one more cycle of `dt` seconds at speed `v`, for joints with these `limits`.
    pub fn after(mut self, v: Joints, dt: f64, limits: impl Iterator<Item = Limits>) -> Self {
        let n = f64::from(std::mem::take(&mut self.gap)) + 1.0;
        self.received = [v, self.received[0]];
        for (j, (v, limits)) in v.into_iter().zip(limits).enumerate() {
            let is_too_fast = (self.v[j] + n * self.change[j]).abs() > limits.speed;
            if limits.jerk.is_infinite() || is_too_fast || self.change[j].abs() > limits.acceleration * dt {
                self.change[j] = (v - self.v[j]) / n;
            }
            let bend = v - self.v[j] - n * self.change[j];
            self.q[j] += dt * (n * self.v[j] + self.change[j] * n * (n + 1.0) / 2.0 + bend * (n + 2.0) / 3.0);
            (self.v[j], self.change[j]) = (v, self.change[j] + 2.0 * bend / (n + 1.0));
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_in_a_motion_of_constant_jerk_is_filled_exactly() {
        let limits = Limits { lower: 0.0, upper: 0.0, speed: 1e3, acceleration: 1e3, jerk: 1e3 };
        let speed = |k: i32| [f64::from(k * k); 12];
        let whole =
            (1..12).fold(Integral::default(), |sum, k| sum.after(speed(k), 0.5, [limits].into_iter()));
        let with_gap = (1..12).fold(Integral::default(), |sum, k| {
            if (5..9).contains(&k) {
                sum.skipped(speed(k))
            } else {
                sum.after(speed(k), 0.5, [limits].into_iter())
            }
        });
        assert_eq!(whole.q[0], 253.0);
        assert!((with_gap.q[0] - 253.0).abs() < 1e-9, "{with_gap:?}");
    }
}
