//! The positions that setpoints and stops may reach.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use serde::{Deserialize, Serialize};

use super::Rules;
use super::rules::JointRules;
use super::space::Floors;
use crate::{Rule, Violation};

/// The share of the following error that rounding and estimation may use at the end of a range.
pub(super) const SLACK: f64 = 0.1;

/// Each joint's range, and the room around the body. An arm that starts outside those may move inward, and
/// they close in behind it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Room {
    ranges: [(f64, f64); MAX_JOINTS],
    /// Since the operator's last reset.
    has_started: bool,
    pub floors: Floors,
    /// What each link may be ringing with, on top of the effort of any stop.
    pub ringing: Joints,
}

impl Room {
    /// With no allowance for where the arm starts.
    pub fn strict(rules: &Rules) -> Self {
        let range =
            |j: usize| rules.joints.get(j).map_or((0.0, 0.0), |joint| (joint.job.lower, joint.job.upper));
        Self { ranges: std::array::from_fn(range), ..Self::default() }
    }

    /// Make room for an arm that stands at `pose`.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        // Torques can take the arm to the very end of a stop's slack, so a restart must make no more room out there.
        let is_capped = std::mem::replace(&mut self.has_started, true) && rules.compliant;
        for ((lower, upper), JointRules { hard, following_error, .. }) in
            self.ranges.iter_mut().zip(&rules.joints)
        {
            let margin = if is_capped { 0.5 * following_error } else { f64::NEG_INFINITY };
            (*lower, *upper) = (lower.min(hard.lower + margin), upper.max(hard.upper - margin));
        }
        self.floors.start_at(rules, pose);
        self.close_in(rules, pose);
    }

    /// Let the next start be wherever the arm then is.
    pub fn forgive(&mut self) {
        self.has_started = false;
        self.floors.allow_deep_start(true);
    }

    pub fn close_in(&mut self, rules: &Rules, pose: &Joints) {
        self.floors.close_in(rules, pose);
        for (((lower, upper), joint), &q) in self.ranges.iter_mut().zip(&rules.joints).zip(pose) {
            let JointRules { job, hard, following_error: margin, overrun, .. } = *joint;
            // The slack ends half way through the margin, so that restarts cannot creep outward.
            let below = (q - SLACK * margin).max(hard.lower + 0.5 * margin).min(q);
            let above = (q + SLACK * margin).min(hard.upper - 0.5 * margin).max(q);
            *lower = lower.max(below.min((job.lower - overrun).max(hard.lower + margin)));
            *upper = upper.min(above.max((job.upper + overrun).min(hard.upper - margin)));
        }
    }

    /// Whether the arm has yet to be backed inside a hard limit.
    pub fn is_past_a_limit(&self, rules: &Rules) -> bool {
        let mut joints = rules.joints.iter().zip(&self.ranges);
        joints.any(|(JointRules { hard, count, .. }, &(lower, upper))| {
            lower < hard.lower - count || upper > hard.upper + count
        })
    }

    pub fn check_setpoint(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        rules.joints.iter().zip(self.ranges).enumerate().try_for_each(|(j, (joint, (lower, upper)))| {
            // A spring is not quite where its joint is, and the range has closed in behind the joint.
            let give = if rules.compliant { SLACK * joint.following_error } else { 0.0 };
            inside(Rule::Position, j, (q[j], q[j]), (lower - give, upper + give))
        })
    }

    /// A stop may also use what lies between the job's range and the machine's.
    pub fn check_stop(&self, j: usize, joint: &JointRules, reach: (f64, f64)) -> Result<(), Violation> {
        let (margin, (lower, upper)) = (joint.following_error, self.ranges[j]);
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
