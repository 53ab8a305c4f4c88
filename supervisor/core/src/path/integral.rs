//! The positions that a stream of speeds leads to.

use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

/// The sum of the speeds that were believed. A bad one must not stay in it, so where speeds were not, it fills in the
/// parabola through the two before the gap and the one after.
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

    /// With one more cycle of `dt` seconds at speed `v`.
    pub fn after(mut self, v: Joints, dt: f64) -> Self {
        let n = f64::from(std::mem::take(&mut self.gap)) + 1.0;
        for (j, v) in v.into_iter().enumerate() {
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
        let speed = |k: i32| [f64::from(k * k); 12];
        let whole = (1..12).fold(Integral::default(), |sum, k| sum.after(speed(k), 0.5));
        let with_gap = (1..12).fold(Integral::default(), |sum, k| {
            if (5..9).contains(&k) { sum.skipped() } else { sum.after(speed(k), 0.5) }
        });
        assert_eq!(whole.q[0], 253.0);
        assert!((with_gap.q[0] - 253.0).abs() < 1e-9, "{with_gap:?}");
    }
}
