//! The planner's feed-forward values, which reach the drives only as far as the guarded motion accounts for them.

use armwarden_canbridge::family::{DriveMode, Target};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

use super::{Stride, Targets};
use crate::Scale;
use crate::guard::{Rules, parts};

/// How far a value may be outside what the motion needs, as a share of the speed or effort limit.
const SLACK: f64 = 0.05;
/// How far it may change in one cycle beyond the motion's own change, likewise.
const STEP: f64 = 0.01;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FeedForward {
    speed: Joints,
    effort: Joints,
    /// What the motion of the last cycle needed.
    needed: Joints,
    /// The first joint whose values were not the planner's in this cycle.
    pub trimmed: Option<usize>,
}

impl FeedForward {
    /// A planner may feed forward all of a speed or none, and of a torque its weight, its inertia, both or neither.
    pub fn add(&mut self, cell: &Cell, rules: &Rules, stride: &Stride, targets: &mut Targets) {
        let [q, v, a] = parts(stride.to);
        let model = rules.models.first();
        let (needed, weight) = model.map(|it| (it.inverse(&q, &v, &a), it.gravity(&q))).unwrap_or_default();
        self.trimmed = None;
        for (j, (target, joint)) in targets.iter_mut().zip(&cell.joints).enumerate() {
            let (drive, asked) = (&joint.drive, stride.asked.map(|asked| asked[j]));
            // In a stop the torque stays, since the drive's own loop has come to count on it.
            let effort = asked.map_or(self.effort[j], |asked| drive.effort(asked.effort));
            let limit = if model.is_some() { joint.effort } else { 0.0 };
            let step = STEP * limit + 2.0 * (needed[j] - self.needed[j]).abs();
            let ends = [needed[j], weight[j], needed[j] - weight[j]];
            self.effort[j] = bounded(effort, &ends, SLACK * limit, self.effort[j], step);
            target.effort = drive.effort_counts(self.effort[j]);
            if cell.drives.mode == DriveMode::Csp {
                let speed = asked.map_or(0.0, |asked| drive.speed(asked.speed));
                let step = STEP * joint.job.speed + joint.hard.acceleration * rules.dt();
                self.speed[j] = bounded(speed, &[v[j]], SLACK * joint.job.speed, self.speed[j], step);
                target.speed = drive.speed_counts(self.speed[j]);
            }
            let is_changed = |asked: &Target| {
                asked.effort != target.effort
                    || cell.drives.mode == DriveMode::Csp && asked.speed != target.speed
            };
            self.trimmed = self.trimmed.or(asked.filter(is_changed).map(|_| j));
        }
        self.needed = needed;
    }
}

/// `value`, within `slack` of the span of zero and the `ends`, and then within a `step` of the `last`.
fn bounded(value: f64, ends: &[f64], slack: f64, last: f64, step: f64) -> f64 {
    let (low, high) = ends.iter().fold((0.0, 0.0), |(low, high), &end| (end.min(low), end.max(high)));
    value.min(high + slack).max(low - slack).min(last + step).max(last - step)
}
