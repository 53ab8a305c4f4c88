//! The motion limiter: from where the arm should be, to a position that can follow those that were sent.

use armwarden_dynamics::{Joints, MAX_JOINTS, Motion, Motions};
use armwarden_kernel::{Joint, Kernel, Settings};
use itertools::izip;
use serde::{Deserialize, Serialize};

use super::tracker::{Pace, track};
use crate::range_ends::reachable;
use crate::{Rule, Violation};

/// Where the arm should be at the end of this cycle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Aim {
    pub motion: Motions,
    /// Its positions are the planner's own, to be sent unchanged if they can be.
    pub is_exact: bool,
    /// How it is steered there, if they cannot.
    pub pace: Pace,
}

impl Aim {
    pub fn new(motion: Motions, is_exact: bool) -> Self {
        Self { motion, is_exact, pace: Pace::Quickest }
    }
}

/// Passes the planner's positions where it can. A joint for which it cannot is steered until it has rejoined them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct MotionLimiter {
    /// The motion at the last position. For a steered joint it is known better than the kernel can estimate it.
    motion: Motions,
    steered: [bool; MAX_JOINTS],
    /// The joint and the rule for which the last position could not be the planner's own.
    pub misfit: Option<(usize, Rule)>,
}

impl MotionLimiter {
    pub fn new(motion: Motions) -> Self {
        Self { motion, steered: [false; MAX_JOINTS], misfit: None }
    }

    pub fn motion(&self) -> &Motions {
        &self.motion
    }

    pub fn is_steering(&self) -> bool {
        self.steered.contains(&true)
    }

    /// The kernel has not sent what was proposed, so go on from what it has.
    pub fn resume_from(&mut self, settings: &Settings, sent: &Motions) {
        self.motion = *sent;
        self.steered.iter_mut().take(settings.joints.len()).for_each(|steered| *steered = true);
    }

    /// The next positions on the way to `aim`.
    pub fn step(&mut self, settings: &Settings, kernel: &Kernel, aim: &Aim) -> Joints {
        let (now, mut steering) = (self.motion, None);
        let steer = || track(settings, &aim.pace, &now, &aim.motion);
        self.misfit = None;
        if !aim.is_exact {
            self.resume_from(settings, &steer());
            return self.motion.map(|motion| motion.q);
        }
        let wanted = aim.motion.map(|motion| motion.q);
        let (checks, shown) =
            (kernel.history().check(settings, &wanted), kernel.history().estimate(settings, &wanted));
        for (j, joint, motion, steered, check, theirs, shown) in
            izip!(0.., &settings.joints, &mut self.motion, &mut self.steered, checks, aim.motion, shown)
        {
            let is_reachable = reachable(joint, motion.q, theirs.q) == theirs.q;
            let broken =
                check.err().map(|it| Violation::from(it).rule).or((!is_reachable).then_some(Rule::Position));
            self.misfit = self.misfit.or(broken.map(|rule| (j, rule)));
            let can_pass = broken.is_none();
            let tracked = (*steered || !can_pass).then(|| steering.get_or_insert_with(steer)[j]);
            let ours = tracked
                .filter(|&ours| !can_pass || !has_rejoined(joint, settings.cycle, ours, theirs, shown));
            (*motion, *steered) = (ours.unwrap_or(shown), ours.is_some());
        }
        self.motion.map(|motion| motion.q)
    }
}

/// Whether the planner's setpoints can take over: our motion, theirs, and the one that the sent
/// stream would then show must agree as closely as estimates of one motion do.
fn has_rejoined(joint: &Joint, dt: f64, ours: Motion, theirs: Motion, shown: Motion) -> bool {
    let (job, estimation) = (joint.job, joint.estimation);
    let is_small = |difference: Motion| {
        difference.v.abs() <= estimation.speed_uncertainty
            && difference.a.abs() <= estimation.acceleration_uncertainty
    };
    // A step in position that the cycles after it can absorb within the hard limits.
    let smooth_step =
        2.0 * joint.resolution.position + (0.5 * job.jerk * dt).min(0.15 * job.acceleration) * dt * dt;
    (ours.q - theirs.q).abs() <= smooth_step && is_small(ours - theirs) && is_small(ours - shown)
}
