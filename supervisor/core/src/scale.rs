//! Between a drive's counts and SI units.

use armwarden_config::Drive;

/// A drive's units.
pub trait Scale {
    /// The count nearest to position `q`. It wraps, as a drive on an endless joint does.
    fn counts(&self, q: f64) -> i32;
    /// The position that `counts` stands for, on the turn of the counter that is nearest to `near`.
    fn position(&self, counts: i32, near: f64) -> f64;
    /// The speed for a drive's count of it.
    fn speed(&self, counts: i32) -> f64;
    /// The count nearest to speed `v`.
    fn speed_counts(&self, v: f64) -> i32;
    /// The torque or force for a drive's thousandths of its rating.
    fn effort(&self, thousandths: i16) -> f64;
    /// The thousandths nearest to `effort`.
    fn effort_counts(&self, effort: f64) -> i16;
}

impl Scale for Drive {
    fn counts(&self, q: f64) -> i32 {
        (unwrapped(self, q) as i32).wrapping_add(self.zero_counts)
    }

    fn position(&self, counts: i32, near: f64) -> f64 {
        let anchor = unwrapped(self, near);
        let offset = counts.wrapping_sub(self.zero_counts).wrapping_sub(anchor as i32);
        anchor.saturating_add(offset.into()) as f64 / self.counts_per_unit
    }

    fn speed(&self, counts: i32) -> f64 {
        f64::from(counts) * self.speed_unit / self.counts_per_unit
    }

    fn speed_counts(&self, v: f64) -> i32 {
        away_from_zero(v * self.counts_per_unit / self.speed_unit) as i32
    }

    fn effort(&self, thousandths: i16) -> f64 {
        f64::from(thousandths) * 1e-3 * self.rated_effort * self.counts_per_unit.signum()
    }

    fn effort_counts(&self, effort: f64) -> i16 {
        away_from_zero(effort / self.effort(1)) as i16
    }
}

fn unwrapped(drive: &Drive, q: f64) -> i64 {
    away_from_zero(q * drive.counts_per_unit) as i64
}

/// What a cast, which truncates, makes the nearest whole number of. `round` would be a library call on older x86.
fn away_from_zero(value: f64) -> f64 {
    value + 0.5f64.copysign(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_cross_the_end_of_the_counter_in_both_directions() {
        let mut drive = armwarden_config::Cell::load("heavy7").unwrap().joints[0].drive;
        for (counts_per_unit, zero_counts) in [(1000.0, i32::MAX - 5), (-1000.0, i32::MIN + 5)] {
            (drive.counts_per_unit, drive.zero_counts) = (counts_per_unit, zero_counts);
            let mut last = 0.0;
            for step in (0..20).chain((-20..20).rev()) {
                let q = f64::from(step) / 1000.0;
                last = drive.position(drive.counts(q), last);
                assert_eq!(last, q);
            }
            assert_eq!(drive.position(drive.counts(5e6), 5e6 - 1.0), 5e6, "a later turn of the counter");
        }
    }
}
