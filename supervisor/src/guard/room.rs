//! The positions that setpoints and stops may reach.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use serde::{Deserialize, Serialize};

use super::Rules;
use super::rules::JointRules;
use crate::{Rule, Violation};

/// The share of the following error that rounding and estimation may use at the end of a range.
const SLACK: f64 = 0.1;

/// Each joint's range. An arm that starts outside it may move inward, and the range closes in
/// behind it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Room([(f64, f64); MAX_JOINTS]);

impl Room {
    /// The range for an arm that stands at `pose`.
    pub fn around(rules: &Rules, pose: &Joints) -> Self {
        let mut room = Self([(f64::NEG_INFINITY, f64::INFINITY); MAX_JOINTS]);
        room.close_in(rules, pose);
        room
    }

    pub fn close_in(&mut self, rules: &Rules, pose: &Joints) {
        for (((lower, upper), joint), &q) in self.0.iter_mut().zip(&rules.joints).zip(pose) {
            let JointRules { job, hard, following_error: margin, count, .. } = *joint;
            // The slack ends half way through the margin, so that restarts cannot creep outward.
            let below = (q - SLACK * margin).max(hard.lower + 0.5 * margin).min(q);
            let above = (q + SLACK * margin).min(hard.upper - 0.5 * margin).max(q);
            *lower = lower.max(below.min((job.lower - count).max(hard.lower + margin)));
            *upper = upper.min(above.max((job.upper + count).min(hard.upper - margin)));
        }
    }

    pub fn check_setpoint(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        (0..rules.joints.len()).try_for_each(|j| inside(Rule::Position, j, (q[j], q[j]), self.0[j]))
    }

    /// A stop may also use what lies between the job's range and the machine's.
    pub fn check_stop(&self, j: usize, joint: &JointRules, reach: (f64, f64)) -> Result<(), Violation> {
        let (margin, (lower, upper)) = (joint.following_error, self.0[j]);
        let lower = lower.min(joint.hard.lower + margin) - SLACK * margin;
        let upper = upper.max(joint.hard.upper - margin) + SLACK * margin;
        inside(Rule::StopPosition, j, reach, (lower, upper))
    }
}

pub(crate) fn inside(
    rule: Rule,
    joint: usize,
    reach: (f64, f64),
    range: (f64, f64),
) -> Result<(), Violation> {
    match (reach.0 >= range.0, reach.1 <= range.1) {
        (true, true) => Ok(()),
        (false, _) => Err(Violation::new(rule, joint, reach.0, range.0)),
        (_, false) => Err(Violation::new(rule, joint, reach.1, range.1)),
    }
}
