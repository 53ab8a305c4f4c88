//! A target that sets a torque, in SI units.

use armwarden_canbridge::family::Target;
use armwarden_canbridge::mit::{KD_PER_COUNT, KP_PER_COUNT};
use armwarden_config::{Cell, Drive};
use armwarden_dynamics::{MAX_JOINTS, Motion};
use serde::{Deserialize, Serialize};

use super::Targets;
use crate::Scale;

/// A spring, a damper and a torque. In cyclic torque mode there is only the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Push {
    /// Where the spring pulls to.
    pub q: f64,
    /// The speed that the damper pulls to.
    pub v: f64,
    /// The spring's stiffness.
    pub kp: f64,
    /// The damper's.
    pub kd: f64,
    /// What is added to both.
    pub effort: f64,
}

pub(crate) type Pushes = [Push; MAX_JOINTS];

impl Push {
    /// What `target` means to `drive`.
    pub fn of(drive: &Drive, target: &Target) -> Self {
        Self {
            q: drive.position(target.position, 0.0),
            v: drive.speed(target.speed),
            kp: f64::from(target.kp) * KP_PER_COUNT,
            kd: f64::from(target.kd) * KD_PER_COUNT,
            effort: drive.effort(target.effort),
        }
    }

    /// The nearest target that `drive` can be sent.
    pub fn target(&self, drive: &Drive) -> Target {
        let effort = drive.effort_counts(self.effort);
        if drive.spring.is_none() {
            return Target { effort, ..Target::default() };
        }
        // An MIT-type drive has only odd codes for these.
        let (speed, effort) = (drive.speed_counts(self.v) | 1, effort | 1);
        let [kp, kd] = [self.kp / KP_PER_COUNT, self.kd / KD_PER_COUNT].map(|counts| (counts + 0.5) as u16);
        Target { position: drive.counts(self.q), speed, effort, kp, kd }
    }

    /// The torque on a joint that is in this `motion`.
    pub fn at(&self, motion: &Motion) -> f64 {
        self.kp * (self.q - motion.q) + self.kd * (self.v - motion.v) + self.effort
    }
}

pub(crate) fn decode(cell: &Cell, targets: &Targets) -> Pushes {
    std::array::from_fn(|j| {
        cell.joints.get(j).map(|joint| Push::of(&joint.drive, &targets[j])).unwrap_or_default()
    })
}

pub(super) fn encode(cell: &Cell, pushes: &Pushes) -> Targets {
    std::array::from_fn(|j| {
        cell.joints.get(j).map(|joint| pushes[j].target(&joint.drive)).unwrap_or_default()
    })
}
