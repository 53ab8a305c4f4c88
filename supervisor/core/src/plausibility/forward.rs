//! The forward simulation of a planner's motion: would the kernel find a stop behind it, and is it part of the job?

use armwarden_dynamics::{Joints, Motion, Motions, parts, per_joint};
use armwarden_kernel::{RecoveryAllowance, StopStart, VerifiedStop, Vibration};
use itertools::izip;
use serde::{Deserialize, Serialize};

use super::Reference;
use crate::range_ends::held_back;
use crate::{Rule, Rules, Violation};

/// The arm as it would be if it had followed the planner's good setpoints, which may be ahead of what was sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ForwardSimulation {
    pub allowance: RecoveryAllowance,
    pub vibration: Vibration,
    /// The motion that the drives would have: a first-order lag of the setpoints.
    servo: Option<Motions>,
}

impl ForwardSimulation {
    /// Begin a stream at `pose`. If the arm may not start there, the kernel says so.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        _ = self.allowance.start_at(&rules.kernel, (rules.loads, Default::default()), pose);
        self.vibration.restart();
        self.servo = None;
    }

    /// Let the links ring for one setpoint, in this `motion` if that is known.
    pub fn ring(&mut self, rules: &Rules, motion: Option<&Motions>) {
        if let Some(bank) = &rules.stream.bank {
            self.vibration.step(&rules.kernel, bank, motion);
        }
    }

    /// Passes a stream that has not set an elastic link ringing by more than its share.
    pub fn check_ringing(&self, rules: &Rules) -> Result<(), Violation> {
        izip!(0.., &rules.kernel.joints, self.vibration.amplitudes())
            .filter(|(_, joint, _)| joint.stiffness.is_finite())
            .try_for_each(|(j, joint, &amplitude)| {
                Rule::Resonance.at_most(j, amplitude, rules.guard.ringing * joint.effort)
            })
    }

    /// Passes a motion that has a verified stop, if need be once it is held back from the end of a range.
    pub fn check_stop(&self, rules: &Rules, start: &StopStart) -> Result<(), Violation> {
        let (settings, conditions) = (&rules.kernel, rules.conditions(&self.allowance, &self.vibration));
        let verify =
            |start| VerifiedStop::verify(settings, &conditions, start).map(drop).map_err(Violation::from);
        let Err(violation) = verify(start) else { return Ok(()) };
        let joints = izip!(&settings.joints, start.motion, start.run_on);
        let motion =
            per_joint(joints.map(|(joint, motion, run_on)| held_back(settings, joint, motion, run_on)));
        let is_held_back =
            izip!(motion, start.motion).take(settings.joints.len()).any(|(ours, theirs)| ours != theirs);
        let held = StopStart { motion, ..*start };
        if violation.rule == Rule::StopPosition && is_held_back { verify(&held) } else { Err(violation) }
    }

    /// The same for a motion that is estimated from setpoints.
    pub fn check_estimate(&self, rules: &Rules, reference: &Reference) -> Result<(), Violation> {
        let (estimation, mut start) =
            (&rules.stream.estimation, StopStart::of_positions(&rules.kernel, reference.motion));
        start.uncertainty = per_joint(estimation.iter().map(|it| it.acceleration_uncertainty));
        if rules.tolerance > 0.0 {
            // What oversteps the job is not sent as it is, so its acceleration says nothing of the arm's.
            start.uncertainty = per_joint(rules.kernel.joints.iter().map(|it| 2.0 * it.job.acceleration));
        }
        if !rules.stream.is_coarse {
            return self.check_stop(rules, &start);
        }
        // The planner is blamed only if no motion that fits the estimate has a stop: at the setpoint, where the speeds
        // are in doubt, or in the step before it, in which each joint has had its mean speed for certain.
        let (mut at_setpoint, mut in_step, dt) = (start, start, rules.dt());
        for (j, joint, estimation, motion) in izip!(0.., &rules.kernel.joints, estimation, reference.motion) {
            let slower = |v: f64, by: f64| (v.abs() - by).max(0.0).copysign(v);
            let stated = reference.stated_speed.map(|speeds| speeds[j]);
            at_setpoint.motion[j].v = stated.unwrap_or(slower(motion.v, estimation.speed_uncertainty));
            let (before, rounding) = (motion.after(-dt, 0.0).q, 2.0 * joint.resolution.position / dt);
            in_step.motion[j] = Motion { q: before, v: slower((motion.q - before) / dt, rounding), ..motion };
        }
        let check = |start: StopStart| {
            self.check_stop(rules, &StopStart { motion: start.nearest_to_braking(&rules.kernel), ..start })
        };
        check(at_setpoint)?;
        // Of the step only the speeds are certain, and not the accelerations that efforts and distances depend on.
        let too_fast = reference.stated_speed.is_none().then(|| check(in_step).err()).flatten();
        too_fast.filter(|it| matches!(it.rule, Rule::ToolSpeed | Rule::ElbowSpeed)).map_or(Ok(()), Err)
    }

    /// The efforts that the drives would give, `seconds` after the last setpoint, on their way to `motion`.
    pub fn efforts(&mut self, rules: &Rules, motion: &Motions, seconds: f64) -> Option<Joints> {
        let joints = izip!(&rules.kernel.joints, self.servo.unwrap_or(*motion), motion);
        let lagged =
            joints.map(|(joint, now, &goal)| Motion::toward(now, goal, seconds / (seconds + joint.lag)));
        let [q, v, a] = parts(self.servo.insert(per_joint(lagged)));
        Some(rules.job_model()?.inverse(&q, &v, &a))
    }
}
