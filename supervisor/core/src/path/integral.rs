//! The positions that a stream of speeds leads to.

use armwarden_dynamics::Joints;
use armwarden_kernel::Limits;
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
}

impl Integral {
    pub fn at(q: Joints) -> Self {
        Self { q, ..Self::default() }
    }

    pub fn skipped(self) -> Self {
        Self { gap: self.gap.saturating_add(1), ..self }
    }

    /// With one more cycle of `dt` seconds at speed `v`, for joints with these `limits`.
    pub fn after(mut self, v: Joints, dt: f64, limits: impl Iterator<Item = Limits>) -> Self {
        let n = f64::from(std::mem::take(&mut self.gap)) + 1.0;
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
            if (5..9).contains(&k) { sum.skipped() } else { sum.after(speed(k), 0.5, [limits].into_iter()) }
        });
        assert_eq!(whole.q[0], 253.0);
        assert!((with_gap.q[0] - 253.0).abs() < 1e-9, "{with_gap:?}");
    }
}
