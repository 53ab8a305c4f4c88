//! Keeps what is aimed at within the job's range, and short of zones and other links.
//!
//! The kernel would stop the arm too, but at its very margin, where the arm can only creep away again.

use armwarden_dynamics::{Joints, Motion, Motions, per_joint};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::Rules;

/// The margin that is kept, as a multiple of the kernel's for an arm at speed.
const MARGIN: f64 = 1.25;
/// The aim moves at up to this many times the job's speed, so that it does not step over an obstacle.
const SPEED: f64 = 4.0;
/// The least share of such a step that is tried.
const LEAST_STRIDE: f64 = 1.0 / 64.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Standoff {
    /// The last pose that was aimed at, and its least clearance beyond the margin, up to zero.
    pose: Joints,
    clearance: f64,
    /// The share of a step to try when the whole is blocked.
    stride: f64,
}

impl Standoff {
    pub fn at(rules: &Rules, pose: &Joints) -> Self {
        Self { pose: *pose, clearance: clearance(rules, pose), stride: 0.5 }
    }

    /// `wanted`, or rest on the way there.
    pub fn step(&mut self, rules: &Rules, wanted: &Motions) -> Motions {
        let (joints, from) = (&rules.kernel.joints, self.pose);
        let wanted = per_joint(izip!(joints, wanted, from).map(|(joint, wanted, from)| {
            let q = wanted.q.max(joint.job.lower.min(from)).min(joint.job.upper.max(from));
            if q == wanted.q { *wanted } else { Motion::rest(q) }
        }));
        let longest = izip!(joints, wanted, from)
            .map(|(joint, to, from)| SPEED * joint.job.speed * rules.kernel.cycle / (to.q - from).abs());
        let has_body = rules.kernel.workspace.collision.iter().any(Option::is_some);
        let share = if has_body { longest.fold(1.0, f64::min) } else { 1.0 };
        if self.advance(rules, &wanted, share) {
            self.stride = 0.5;
            if share == 1.0 {
                return wanted;
            }
        } else if !self.advance(rules, &wanted, share * self.stride) {
            self.stride = (0.5 * self.stride).max(LEAST_STRIDE);
        }
        self.pose.map(Motion::rest)
    }

    /// Go this `share` of the way to `wanted`, unless that is too near to something and nearer than now.
    fn advance(&mut self, rules: &Rules, wanted: &Motions, share: f64) -> bool {
        let pose = std::array::from_fn(|j| wanted[j].q + (1.0 - share) * (self.pose[j] - wanted[j].q));
        let clearance = if pose == self.pose { self.clearance } else { clearance(rules, &pose) };
        let is_free = clearance >= self.clearance;
        if is_free {
            (self.pose, self.clearance) = (pose, clearance);
        }
        is_free
    }
}

fn clearance(rules: &Rules, pose: &Joints) -> f64 {
    let (settings, mut least) = (&rules.kernel, 0.0_f64);
    let models = settings
        .workspace
        .collision
        .iter()
        .enumerate()
        .filter(|(load, _)| *load == 0 || rules.loads.has(*load));
    for model in models.filter_map(|(_, model)| model.as_ref()) {
        let margins = per_joint(
            settings.joints.iter().map(|joint| MARGIN * settings.tracking_error(joint, joint.job.speed)),
        );
        model.clearances_at(pose, &margins, 0.0, &mut |found| least = least.min(found.metres));
    }
    least
}
