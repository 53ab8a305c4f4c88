//! Between a drive's counts and SI units.

use armwarden_canbridge::family::Target;
use armwarden_canbridge::mit::{KD_PER_COUNT, KP_PER_COUNT};
use armwarden_dynamics::{Impedance, Impedances, Joints, MAX_JOINTS, per_joint};
use itertools::izip;

use super::{CellSettings, Drive};

/// The targets of all joints, in their drives' units.
pub type Targets = [Target; MAX_JOINTS];

impl Drive {
    /// The count nearest to position `q`. It wraps, as a drive on an endless joint does.
    pub fn counts(&self, q: f64) -> i32 {
        (self.unwrapped(q) as i32).wrapping_add(self.zero_counts)
    }

    /// The position that `counts` stands for, on the turn of the counter that is nearest to `near`.
    pub fn position(&self, counts: i32, near: f64) -> f64 {
        let anchor = self.unwrapped(near);
        let offset = counts.wrapping_sub(self.zero_counts).wrapping_sub(anchor as i32);
        anchor.saturating_add(offset.into()) as f64 / self.counts_per_unit
    }

    /// The speed for a drive's count of it.
    pub fn speed(&self, counts: i32) -> f64 {
        f64::from(counts) * self.speed_unit / self.counts_per_unit
    }

    /// The count nearest to speed `v`.
    pub fn speed_counts(&self, v: f64) -> i32 {
        away_from_zero(v * self.counts_per_unit / self.speed_unit) as i32
    }

    /// The torque or force for a drive's thousandths of its rating.
    pub fn effort(&self, thousandths: i16) -> f64 {
        f64::from(thousandths) * 1e-3 * self.rated_effort * self.counts_per_unit.signum()
    }

    /// The thousandths nearest to `effort`.
    pub fn effort_counts(&self, effort: f64) -> i16 {
        away_from_zero(effort / self.effort(1)) as i16
    }

    /// What a `target` that sets a torque means.
    pub fn decode(&self, target: &Target) -> Impedance {
        Impedance {
            q: self.position(target.position, 0.0),
            v: self.speed(target.speed),
            kp: f64::from(target.kp) * KP_PER_COUNT,
            kd: f64::from(target.kd) * KD_PER_COUNT,
            effort: self.effort(target.effort),
        }
    }

    /// The nearest target that it can be sent. Its mode says which parts leave.
    pub fn encode(&self, &Impedance { q, v, kp, kd, effort }: &Impedance) -> Target {
        // An MIT-type drive has only odd codes for its speed and its torque.
        let odd = i16::from(self.spring.is_some());
        let [kp, kd] = [kp / KP_PER_COUNT, kd / KD_PER_COUNT].map(|counts| away_from_zero(counts) as u16);
        let (speed, effort) = (self.speed_counts(v) | i32::from(odd), self.effort_counts(effort) | odd);
        Target { position: self.counts(q), speed, effort, kp, kd }
    }

    fn unwrapped(&self, q: f64) -> i64 {
        away_from_zero(q * self.counts_per_unit) as i64
    }
}

impl CellSettings {
    /// The positions in `targets`, on the turns of the drives' counters that are `near` some pose.
    pub(crate) fn positions(&self, targets: &Targets, near: &Joints) -> Joints {
        per_joint(
            izip!(&self.joints, targets, near)
                .map(|(it, target, &near)| it.drive.position(target.position, near)),
        )
    }

    /// The counts nearest to pose `q`.
    pub(crate) fn counts(&self, q: &Joints) -> [i32; MAX_JOINTS] {
        per_joint(izip!(&self.joints, q).map(|(joint, &q)| joint.drive.counts(q)))
    }

    /// The speeds and the efforts in `targets`.
    pub(crate) fn speeds_and_efforts(&self, targets: &Targets) -> [Joints; 2] {
        let joints = || izip!(&self.joints, targets);
        [
            per_joint(joints().map(|(joint, target)| joint.drive.speed(target.speed))),
            per_joint(joints().map(|(joint, target)| joint.drive.effort(target.effort))),
        ]
    }

    /// What `targets` that set torques mean.
    pub(crate) fn decode(&self, targets: &Targets) -> Impedances {
        per_joint(izip!(&self.joints, targets).map(|(joint, target)| joint.drive.decode(target)))
    }
}

/// What a cast, which truncates, makes the nearest whole number of. `round` would be a library call on older x86.
fn away_from_zero(value: f64) -> f64 {
    value + 0.5f64.copysign(value)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn positions_cross_the_end_of_the_counter_in_both_directions() {
        for (counts_per_unit, zero_counts) in [(1000.0, i32::MAX - 5), (-1000.0, i32::MIN + 5)] {
            let drive = Drive {
                node: 1,
                counts_per_unit,
                speed_unit: 1.0,
                zero_counts,
                rated_effort: 1.0,
                lag: Duration::ZERO,
                following_error: 0.01,
                position_uncertainty: 0.0,
                brake_time: None,
                spring: None,
            };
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
