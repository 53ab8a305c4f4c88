//! Where torques take the arm: a state observer, and the check of a command that sets torques.
//!
//! Feedback tells of the start of the last cycle. The torques that were sent in it carry that on to now, and those of a
//! new command on to the end of this cycle, which is the earliest that a stop could begin.

use armwarden_dynamics::{
    Impedances, Interval, Joints, MAX_JOINTS, Model, Motion, Motions, bounded, per_joint,
};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::{Gains, Joint, Limit, Loads, Settings, StopStart, Violation};

/// The seconds over which the torque that the model lacks is averaged: long against the noise of a differenced
/// speed, and short against a move.
const DISTURBANCE_TIME: f64 = 0.06;
/// What is left of the model's error after that, as a share of the effort limit. Half the dry friction comes on top.
const EFFORT_UNCERTAINTY: f64 = 0.02;
/// Over any time, a joint may gain what its acceleration limit gives in this many seconds more.
const SPEED_SLACK_TIME: f64 = 0.002;
/// A gain may be this share outside its range, since a master truncates it to a count.
const GAIN_ROUNDING: f64 = 0.05;

/// The arm's present motion, worked out from its feedback and the torques that it was sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observer {
    now: Motions,
    /// The last feedback, if it was complete and in time.
    seen: Option<Motions>,
    /// The command of the last cycle, and of the one before.
    sent: Impedances,
    sent_before: Impedances,
    /// The torque that the arm takes beyond the model's: its errors, a load, or a contact.
    pub(crate) disturbance: Joints,
    /// The speeds that each joint can have by the end of this cycle within its top acceleration, from every speed
    /// that it has had. One count of torque may be beyond that limit on a light joint, so only this can hold it.
    reachable: [Interval; MAX_JOINTS],
}

impl Observer {
    /// The motion at the start of this cycle.
    pub fn now(&self) -> &Motions {
        &self.now
    }

    /// The command in force.
    pub fn sent(&self) -> &Impedances {
        &self.sent
    }

    /// End a cycle, in which the drives are sent `command`.
    pub fn commit(&mut self, command: Impedances) {
        self.sent_before = core::mem::replace(&mut self.sent, command);
    }

    /// Begin a cycle, with each joint's feedback if that has come. Unless the joints are all `driven` it takes them
    /// to coast, and unless it `learns` it keeps the disturbance that it has.
    pub fn sense(
        &mut self,
        settings: &Settings,
        feedback: [Option<Motion>; MAX_JOINTS],
        driven: bool,
        learns: bool,
    ) {
        let model = settings.models.first().unwrap_or(&settings.workspace.model);
        let seen = per_joint(izip!(feedback, self.now).map(|(fresh, expected)| fresh.unwrap_or(expected)));
        let is_complete = driven && feedback.iter().take(settings.joints.len()).all(Option::is_some);
        let before = core::mem::replace(&mut self.seen, is_complete.then_some(seen));
        if let Some(before) = before.filter(|_| is_complete && learns) {
            self.learn(settings, model, &before, &seen);
        }
        let coasting = || seen.map(|it| Motion { a: 0.0, ..it }.after(settings.cycle, 0.0));
        let step = driven.then(|| model.implicit_step(&seen, &self.sent, &self.disturbance, settings.cycle));
        self.now = step.flatten().map_or_else(coasting, |step| step.motion);
        let starts_over = !driven || is_complete && before.is_none();
        for (reachable, joint, Motion { v, .. }) in izip!(&mut self.reachable, &settings.joints, self.now) {
            let kept = if starts_over { Interval::at(v) } else { reachable.intersection(Interval::at(v)) };
            *reachable = kept.widened(joint.top_acceleration() * settings.cycle);
        }
    }

    fn learn(&mut self, settings: &Settings, model: &Model, before: &Motions, after: &Motions) {
        let dt = settings.cycle;
        let mean = |(from, to): (&Motion, &Motion)| Motion {
            q: from.q.midpoint(to.q),
            v: from.v.midpoint(to.v),
            a: (to.v - from.v) / dt,
        };
        let midway = per_joint(izip!(before, after).map(mean));
        let needed = model.inverse_without_dry_friction(&midway);
        for (disturbance, joint, sent, motion, needed) in
            izip!(&mut self.disturbance, &settings.joints, self.sent_before, midway, needed)
        {
            let left = sent.at(&motion) - needed - *disturbance;
            // A joint that stands may be held by any part of its dry friction.
            let moves = motion.v.abs() > joint.creep_speed();
            let friction =
                if moves { joint.friction.copysign(motion.v) } else { bounded(left, joint.friction) };
            let learned = *disturbance + (left - friction) * dt / (dt + DISTURBANCE_TIME);
            *disturbance = bounded(learned, settings.usable_effort(joint));
        }
    }

    /// What `command` would do in this cycle, with any of the `loads`, if it keeps the limits on gains, effort
    /// and acceleration.
    pub fn predict(
        &self,
        settings: &Settings,
        loads: Loads,
        command: &Impedances,
    ) -> Result<StopStart, Violation> {
        check_gains(settings, command)?;
        let unsolvable = Violation { limit: Limit::Acceleration, joint: 0, value: f64::INFINITY, bound: 0.0 };
        let model = settings.models.first().ok_or(unsolvable)?;
        let step = model.implicit_step(&self.now, command, &self.disturbance, settings.cycle);
        let (step, loaded) = (step.ok_or(unsolvable)?, self.load_uncertainty(settings, loads));
        for (j, joint, command, now, then) in izip!(0.., &settings.joints, command, &self.now, &step.motion) {
            // A drive clips what is fed forward by itself, whatever a spring that is wound against it takes away.
            Limit::Effort.at_most(j, command.effort, joint.effort)?;
            let usable = settings.usable_effort(joint) + joint.resolution.effort;
            [now, then].into_iter().try_for_each(|it| Limit::Effort.at_most(j, command.at(it), usable))?;
        }

        let error = |(it, load): (&Joint, f64)| EFFORT_UNCERTAINTY * it.effort + 0.5 * it.friction + load;
        let noise = |(it, load): (&Joint, f64)| it.resolution.effort + it.friction + load;
        let errors = [error, noise].map(|of| per_joint(izip!(&settings.joints, loaded).map(of)));
        let [uncertainty, noise] = step.acceleration_errors(errors);
        for (j, joint, motion, reachable, uncertainty, noise) in
            izip!(0.., &settings.joints, step.motion, self.reachable, uncertainty, noise)
        {
            let (limit, widening) = (joint.hard.acceleration, joint.top_acceleration() * settings.cycle);
            Limit::Acceleration.at_most(j, motion.a, limit + uncertainty)?;
            // Two reports are compared. The earlier has its noise too, beyond what this cycle's widening hides.
            let earlier = (3.0 * joint.resolution.speed - widening).max(0.0);
            let slack = limit * SPEED_SLACK_TIME + joint.creep_speed() + earlier + noise * settings.cycle;
            let beyond = (motion.v - reachable.upper).max(reachable.lower - motion.v) - slack;
            Limit::Acceleration.at_most(j, limit + beyond.max(0.0) / settings.cycle, limit)?;
        }
        let gains = command.map(|it| Gains { kp: it.kp, kd: it.kd });
        Ok(StopStart::new(settings, step.motion, uncertainty, gains))
    }

    /// How much each joint's weight differs between the `loads`, as it does while a part may be changing hands.
    pub fn load_uncertainty(&self, settings: &Settings, loads: Loads) -> Joints {
        let weights = loads.pick(&settings.models).map(|model| model.gravity(&self.now.map(|it| it.q)));
        let join = |one, other| per_joint(izip!(one, other).map(|(one, other)| Interval::hull(one, other)));
        let spans = weights.map(|weight| weight.map(Interval::at)).reduce(join).unwrap_or_default();
        spans.map(|span| span.upper - span.lower)
    }
}

/// Passes gains that are within the cell's range.
pub fn check_gains(settings: &Settings, command: &Impedances) -> Result<(), Violation> {
    let [least, most] = settings.gain_range;
    let (least, most) = (least * (1.0 - GAIN_ROUNDING), most * (1.0 + GAIN_ROUNDING));
    izip!(0.., &settings.joints, command).try_for_each(|(j, joint, command)| {
        let check = |limit: Limit, gain, ours: f64| {
            limit.within(j, gain, Interval { lower: least * ours, upper: most * ours })
        };
        check(Limit::Stiffness, command.kp, joint.gains.kp)?;
        check(Limit::Damping, command.kd, joint.gains.kd)
    })
}
