//! From the motion that the guard has allowed to the targets that make the drives carry it out, in each mode.

mod feed_forward;
mod forecast;
mod push;

use armwarden_canbridge::family::{DriveMode, Target};
use armwarden_config::Cell;
use armwarden_dynamics::{Joints, MAX_JOINTS, Motion};
use serde::{Deserialize, Serialize};

use self::feed_forward::FeedForward;
pub(crate) use self::forecast::{Forecast, Outcome};
pub use self::push::Push;
pub(crate) use self::push::{Pushes, decode};
use crate::Scale;
use crate::guard::{Motions, Rules, parts};

/// The bandwidth, in rad/s, with which the supervisor tracks its own motion on drives that only give torque; and the
/// most that it may be, as a share of the cycle's rate.
const BANDWIDTH: f64 = 40.0;
const BANDWIDTH_SHARE: f64 = 0.15;
/// A drive that follows speeds drifts from their sum. It is brought back at this rate, in 1/s, with at most this share
/// of its speed limit.
const TRIM_RATE: f64 = 5.0;
const TRIM_SHARE: f64 = 0.05;

/// The targets of all joints.
pub type Targets = [Target; MAX_JOINTS];

/// One cycle's work.
pub(crate) struct Stride<'a> {
    /// The motion at its start and at its end.
    pub from: &'a Motions,
    pub to: &'a Motions,
    /// In a mode that sets torques, what the guard has passed of the planner's; in another, its latest good targets.
    pub asked: Option<&'a Targets>,
    /// How far each joint is from where it should be, beyond what its lag explains.
    pub drift: Joints,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Actuator {
    pub forecast: Forecast,
    pub feed_forward: FeedForward,
}

impl Actuator {
    pub fn targets(&mut self, cell: &Cell, rules: &Rules, stride: &Stride) -> Targets {
        let mut targets = Targets::default();
        if cell.drives.mode.is_compliant() {
            targets = stride
                .asked
                .copied()
                .unwrap_or_else(|| push::encode(cell, &self.own_pushes(cell, rules, stride)));
            self.forecast.commit(decode(cell, &targets));
            return targets;
        }
        for (j, (target, joint)) in targets.iter_mut().zip(&cell.joints).enumerate() {
            if cell.drives.mode == DriveMode::Csv {
                let most = TRIM_SHARE * joint.job.speed;
                let trim = (TRIM_RATE * stride.drift[j]).min(most).max(-most);
                target.speed =
                    joint.drive.speed_counts((stride.to[j].q - stride.from[j].q) / rules.dt() - trim);
            } else {
                target.position = joint.drive.counts(stride.to[j].q);
            }
        }
        if cell.drives.feed_forward {
            self.feed_forward.add(cell, rules, stride, &mut targets);
        }
        targets
    }

    /// The model's torque for the stride. An MIT-type drive's own spring corrects that; any other needs ours.
    fn own_pushes(&self, cell: &Cell, rules: &Rules, Stride { from, to, .. }: &Stride) -> Pushes {
        let (dt, now) = (rules.dt(), self.forecast.now());
        let bandwidth =
            if cell.drives.mode == DriveMode::Cst { BANDWIDTH.min(BANDWIDTH_SHARE / dt) } else { 0.0 };
        let midway: Motions = std::array::from_fn(|j| {
            let error = from[j] - now[j];
            let a = (to[j].v - from[j].v) / dt + bandwidth * (bandwidth * error.q + 2.0 * error.v);
            Motion { q: from[j].q.midpoint(to[j].q), v: from[j].v.midpoint(to[j].v), a }
        });
        let [q, v, a] = parts(&midway);
        let (needed, mut pushes) = (cell.model.inverse(&q, &v, &a), Pushes::default());
        for (j, (push, joint)) in pushes.iter_mut().zip(&cell.joints).enumerate() {
            let (kp, kd) = joint.drive.spring.map_or((0.0, 0.0), |spring| (spring.kp, spring.kd));
            let effort = (needed[j] + self.forecast.bias()[j]).min(joint.effort).max(-joint.effort);
            *push = Push { q: q[j], v: v[j], kp, kd, effort };
        }
        pushes
    }
}
