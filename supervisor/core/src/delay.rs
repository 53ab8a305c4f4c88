//! Quicker drives are sent their targets later, so that all joints trail the path by the same time and stay on it.

use std::time::Duration;

use armwarden_canbridge::family::{Command, Goal, Target};
use armwarden_dynamics::MAX_JOINTS;
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::CellSettings;
use crate::settings::Targets;

/// In cycles. What is left of a greater difference widens the margins.
const LONGEST_DELAY: usize = 64;

impl CellSettings {
    /// The cycles by which the targets of joint `j` are held back. Torques and springs never are, since they act on
    /// where the arm is now.
    pub fn delay(&self, j: usize) -> usize {
        let slowest = self.joints.iter().map(|joint| joint.drive.lag).max().unwrap_or_default();
        let joint = self.joints.get(j).filter(|_| !self.drives.mode.is_compliant());
        let cycles = joint.map_or(0.0, |joint| (slowest - joint.drive.lag).div_duration_f64(self.cycle));
        ((cycles + 0.5) as usize).min(LONGEST_DELAY)
    }

    /// How long joint `j` trails what the kernel sends: its delay, and its drive's lag.
    pub fn matched_lag(&self, j: usize) -> Duration {
        self.joints.get(j).map_or(Duration::ZERO, |joint| joint.drive.lag + self.cycle * self.delay(j) as u32)
    }
}

/// It repeats the targets that the kernel has passed, each for its own joint and in their order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DelayLine {
    delays: [usize; MAX_JOINTS],
    /// The targets of the last cycles, newest first.
    earlier: ArrayVec<Targets, LONGEST_DELAY>,
    /// Whether each drive followed its targets in the last cycle.
    followed: [bool; MAX_JOINTS],
    /// The drives have been left without targets, and the kernel goes on from where they have got to.
    is_interrupted: bool,
}

impl DelayLine {
    pub fn new(cell: &CellSettings) -> Self {
        let delays: [usize; MAX_JOINTS] = std::array::from_fn(|j| cell.delay(j));
        let earlier =
            std::iter::repeat_n(Targets::default(), delays.into_iter().max().unwrap_or(0)).collect();
        Self { delays, earlier, followed: Default::default(), is_interrupted: false }
    }

    /// A cycle passes without targets.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    /// Gives each of the `commands` its target from earlier. A drive that `is_enabled` only now, or does not follow,
    /// is sent where it stands, and nothing older. After an interruption the older targets lie behind the joint, so it is
    /// led up to the new one at its `pace`, in counts a cycle.
    pub fn apply(
        &mut self,
        commands: &mut [Command; MAX_JOINTS],
        is_enabled: impl Fn(usize) -> bool,
        pace: impl Fn(usize) -> f64,
    ) {
        let was_interrupted = std::mem::take(&mut self.is_interrupted);
        if self.earlier.is_empty() {
            return;
        }
        let newest = commands.map(|command| command.target);
        for (j, command) in commands.iter_mut().enumerate() {
            let follows = command.goal == Goal::Enabled && command.homing.is_none() && is_enabled(j);
            if !(std::mem::replace(&mut self.followed[j], follows) && follows) {
                self.earlier.iter_mut().for_each(|targets| targets[j] = command.target);
            } else if was_interrupted {
                for (targets, age) in self.earlier.iter_mut().zip(1..) {
                    let position = command.target.position.wrapping_sub((f64::from(age) * pace(j)) as i32);
                    targets[j] = Target { position, ..command.target };
                }
            }
            let delayed = self.delays[j].checked_sub(1).and_then(|place| self.earlier.get(place));
            command.target = delayed.map_or(command.target, |targets| targets[j]);
        }
        self.earlier.rotate_right(1);
        self.earlier[0] = newest;
    }
}
