//! From the motion that has passed to the targets that carry it out in each control mode, and the last check of those.

use armwarden_dynamics::{
    Impedance, Impedances, Joints, MAX_JOINTS, Motion, Motions, between, bounded, parts, per_joint,
};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::{ControlMode, Joint, Limit, Observer, Settings, Violation};

/// A drive that follows speeds drifts from their sum. It is brought back at this rate, in 1/s, with at most this share
/// of its job's speed.
const TRIM_RATE: f64 = 5.0;
const TRIM_SHARE: f64 = 0.05;
/// That trim changes with at most this share of the acceleration limit.
const TRIM_SLEW: f64 = 0.1;
/// How far a feed-forward value may be outside what the motion needs, as a share of the speed or effort limit.
const FEED_FORWARD_SLACK: f64 = 0.05;
/// How fast an effort that is fed forward may change beyond what the motion needs, in effort limits a second. A speed
/// loop of 250 rad/s takes that up with 1 % of the limit.
const FEED_FORWARD_SLEW: f64 = 2.5;

/// What is kept of each joint's last target.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Last {
    /// The speed and the effort that were fed forward, and while they are, the effort that the motion needed.
    speed: f64,
    effort: f64,
    needed: Option<f64>,
    /// What was added to its speed to bring it back.
    trim: f64,
    /// What rounding has left over of its torques so far. It is sent with the next.
    remainder: f64,
    /// What the effort limit took off its torque.
    clipped: f64,
}

/// Makes targets.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OutputStage([Last; MAX_JOINTS]);

impl OutputStage {
    /// Passes unless the last torque of joint `j` was clipped. It is then falling behind, and may be asked for no more.
    pub fn check_headroom(&self, j: usize, joint: &Joint) -> Result<(), Violation> {
        let clipped = self.0.get(j).map_or(f64::NAN, |last| last.clipped.abs());
        Limit::Effort.at_most(j, joint.effort + clipped, joint.effort + joint.resolution.effort)
    }

    /// The targets of drives that follow positions or speeds, for a cycle `from` one motion `to` the next.
    /// `drift` is how far each joint is off, beyond what its lag explains.
    pub fn servo_targets(
        &mut self,
        settings: &Settings,
        [from, to]: [&Motions; 2],
        drift: Joints,
        feed_forward: Option<[Joints; 2]>,
    ) -> Impedances {
        self.feed_forward(settings, to, feed_forward);
        let terms = izip!(&settings.joints, &mut self.0, from, to, drift);
        per_joint(terms.map(|(joint, last, from, to, drift)| {
            let mut v = last.speed;
            if settings.mode == ControlMode::Velocity {
                let speed = (to.q - from.q) / settings.cycle;
                let wanted = bounded(-TRIM_RATE * drift, TRIM_SHARE * joint.job.speed);
                last.trim +=
                    bounded(wanted - last.trim, TRIM_SLEW * joint.top_acceleration() * settings.cycle);
                // The trim never takes a joint past its job's speed.
                v = between(speed + last.trim, speed.min(-joint.job.speed), speed.max(joint.job.speed));
            }
            Impedance { q: to.q, v, effort: last.effort, ..Impedance::default() }
        }))
    }

    /// A planner may feed forward all of a speed or none, and of a torque its weight, its inertia, both or neither.
    /// In a stop the speed fades, and the torque stays, since the drive's own loop has come to count on it.
    fn feed_forward(&mut self, settings: &Settings, motion: &Motions, asked: Option<[Joints; 2]>) {
        if asked.is_none() && self.0.iter().all(|last| last.speed == 0.0 && last.effort == 0.0) {
            return self.0.iter_mut().for_each(|last| last.needed = None);
        }
        let ([q, v, a], model) = (parts(motion), settings.models.first());
        let (needed, weight) = model.map(|it| (it.inverse(&q, &v, &a), it.gravity(&q))).unwrap_or_default();
        let [speeds, efforts] = asked.unwrap_or([Joints::default(), self.0.map(|last| last.effort)]);
        for (joint, last, speed, effort, v, needed, weight) in
            izip!(&settings.joints, &mut self.0, speeds, efforts, v, needed, weight)
        {
            let step = joint.top_acceleration() * settings.cycle + joint.resolution.speed;
            let speed = near(speed, [v; 3], FEED_FORWARD_SLACK * joint.job.speed);
            last.speed = bounded(between(speed, last.speed - step, last.speed + step), joint.hard.speed);

            let limit = if model.is_some() { joint.effort } else { 0.0 };
            let change = last.needed.replace(needed).map_or(0.0, |before| (needed - before).abs());
            let step = FEED_FORWARD_SLEW * limit * settings.cycle + 2.0 * change;
            let effort = near(effort, [needed, weight, needed - weight], FEED_FORWARD_SLACK * limit);
            last.effort = bounded(between(effort, last.effort - step, last.effort + step), limit);
        }
    }

    /// The model's torque for such a cycle. In impedance mode the drive's own spring corrects that, and in torque mode
    /// a critically damped loop of ours.
    pub fn torque_targets(
        &mut self,
        settings: &Settings,
        [from, to]: [&Motions; 2],
        observer: &Observer,
    ) -> Impedances {
        let (dt, has_loop) = (settings.cycle, settings.mode == ControlMode::Torque);
        let bandwidth = if has_loop { settings.bandwidth() } else { 0.0 };
        let midway = per_joint(izip!(from, to, observer.now()).map(|(from, to, now)| {
            let a = to.a + bandwidth * (bandwidth * (from.q - now.q) + 2.0 * (from.v - now.v));
            Motion { q: from.q.midpoint(to.q), v: from.v.midpoint(to.v), a }
        }));
        let [q, v, a] = parts(&midway);
        let needed =
            settings.models.first().map_or([f64::NAN; MAX_JOINTS], |model| model.inverse(&q, &v, &a));
        let terms =
            izip!(&settings.joints, &mut self.0, midway, needed, observer.disturbance, observer.now());
        per_joint(terms.map(|(joint, last, Motion { q, v, a }, needed, disturbance, now)| {
            // On a light joint one count may be much, so the torque is right on average.
            let (wanted, count) = (needed + disturbance + last.remainder, joint.resolution.effort);
            let rounded = if has_loop { (wanted / count).round() * count } else { wanted };
            last.remainder = if rounded.is_finite() { wanted - rounded } else { 0.0 };
            let spring = Impedance { q, v, kp: joint.gains.kp, kd: joint.gains.kd, effort: 0.0 };
            // With the spring's, at either end of the cycle, it stays within the limit.
            let held =
                |effort, at: &Motion| bounded(effort + spring.at(at), joint.effort - count) - spring.at(at);
            let effort = held(held(rounded, &Motion { a, ..*now }.after(dt, 0.0)), now);
            last.clipped = rounded - effort;
            // A drive takes no more than that as a torque, so the rest comes off its spring.
            let fed = bounded(effort, joint.effort);
            Impedance { q: if has_loop { q } else { q + (effort - fed) / spring.kp }, effort: fed, ..spring }
        }))
    }
}

/// `value`, held within `slack` of the span of zero and the `ends`.
fn near(value: f64, ends: [f64; 3], slack: f64) -> f64 {
    let (low, high) = ends.into_iter().fold((0.0, 0.0), |(low, high), end| (end.min(low), end.max(high)));
    between(value, low - slack, high + slack)
}

/// The last check of what leaves. Whatever made a target, each of its values is a number, and within its limit.
/// `now` is the arm's motion in a mode that sets torques.
pub(crate) fn check(settings: &Settings, targets: &Impedances, now: &Motions) -> Result<(), Violation> {
    izip!(0.., &settings.joints, targets, now).try_for_each(|(j, joint, target, now)| {
        Limit::Position.at_most(j, target.q, f64::MAX)?;
        Limit::Effort.at_most(j, target.effort, joint.effort)?;
        if settings.mode.is_compliant() {
            return Limit::Effort.at_most(j, target.at(now), joint.effort);
        }
        let rounding = 2.0 * joint.resolution.position / settings.cycle;
        Limit::Speed.at_most(j, target.v, joint.hard.speed + rounding)
    })
}
