//! The positions that a planner's setpoints may take: the job's ranges.

use armwarden_dynamics::{Interval, Joints, per_joint};
use armwarden_kernel::{ControlMode, Envelope, Range};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::{Rule, Rules, Violation};

/// A restart may always be this many slacks outside the job's range, which is half the following error.
const RESTART_SLACKS: f64 = 5.0;

/// An arm that starts outside the job's ranges may move inward, and they close in behind it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct JobRange {
    envelope: Envelope,
    /// The last good pose since the operator's reset.
    last: Option<Joints>,
}

impl JobRange {
    /// Make room for an arm that stands at `pose`. After the first start, that is only as much as a stop or a brake
    /// has moved it since the last good setpoint, so a planner cannot creep outward by stopping and starting.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        let widened = |(allowed, range, last, q): (Interval, Range, f64, &f64)| {
            let near_the_job = range.nominal.widened(RESTART_SLACKS * range.slack);
            allowed.widened((q - last).abs()).hull(near_the_job).intersection(allowed.hull(range.restart))
        };
        self.envelope = match self.last {
            Some(last) => Envelope(per_joint(izip!(self.envelope.0, ranges(rules), last, pose).map(widened))),
            None => Envelope::around(ranges(rules), pose),
        };
        self.close_in(rules, pose);
    }

    /// Give up what an arm at `pose` no longer needs.
    pub fn close_in(&mut self, rules: &Rules, pose: &Joints) {
        self.envelope.close_in(ranges(rules), pose);
        self.last = Some(*pose);
    }

    /// Passes the positions of a setpoint.
    pub fn check_setpoint(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        // A spring is not quite where its joint is, and the range has closed in behind the joint.
        let is_compliant = rules.kernel.mode.is_compliant();
        self.check(
            q,
            rules.kernel.joints.iter().map(|it| if is_compliant { Range::hard(it).slack } else { 0.0 }),
        )
    }

    /// Passes the pose that some torques lead to. The planner's own loop may have its following error.
    pub fn check_outcome(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        self.check(q, rules.kernel.joints.iter().map(|joint| joint.following_error))
    }

    fn check(&self, q: &Joints, tolerance: impl Iterator<Item = f64>) -> Result<(), Violation> {
        izip!(0.., self.envelope.0, tolerance, q).try_for_each(|(j, allowed, tolerance, &q)| {
            Rule::Position.within(j, q, allowed.widened(tolerance))
        })
    }
}

fn ranges(rules: &Rules) -> impl Iterator<Item = Range> {
    rules.kernel.joints.iter().map(|joint| {
        // The planner's idea of the pose is not quite ours: by a count, or where positions are sums of speeds, by more.
        let hard = Range::hard(joint);
        let summed = if rules.kernel.mode == ControlMode::Velocity { hard.slack } else { 0.0 };
        let job = Interval { lower: joint.job.lower, upper: joint.job.upper };
        Range { nominal: job.widened(joint.resolution.position.max(summed)), ..hard }
    })
}
