//! Decides what is sent. It trusts no verdict: each setpoint that leaves continues the ones sent
//! before it within the hard limits, and has a verified stop behind it.

use armwarden_dynamics::{Joints, Motion};
use serde::{Deserialize, Serialize};

use super::arm_stop::ArmStop;
use super::examiner::estimate;
use super::room::Room;
use super::rules::JointRules;
use super::sway::Sway;
use super::trace::{Mask, Sample, Trace, nanoseconds};
use super::tracker::track;
use super::{Motions, Rules};
use crate::Violation;

/// The gate's own idea of the ringing is a cycle behind the examiner's, and may be this many times that.
const RINGING_DOUBT: f64 = 1.1;

/// Where the arm should be in this cycle.
pub(crate) struct Aim<'a> {
    pub motion: Motions,
    /// Its positions are the planner's own, to be sent unchanged if they can be.
    pub exact: bool,
    /// A stop from `motion` that has been verified already.
    pub stop: Option<&'a ArmStop>,
    /// The most that any joint may go at on its way there.
    pub speed: f64,
}

impl Aim<'_> {
    pub fn new(motion: Motions, exact: bool) -> Self {
        Self { motion, exact, stop: None, speed: f64::INFINITY }
    }
}

/// The sent stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gate {
    sent: Trace,
    room: Room,
    /// Holds and rejoins set the links ringing too, which the examiner knows nothing of.
    sway: Sway,
    ringing: Joints,
    /// If not, a stop that the examiner has verified is verified again.
    rings_as_expected: bool,
    motion: Motions,
    stop: ArmStop,
    /// Cycles for which that stop has been followed.
    braked: u32,
    /// One bit for each joint whose last setpoint was not the planner's own.
    steered: u16,
}

impl Gate {
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        self.sent.rest_until(Sample { time: 0, q: *pose }, rules.cycle);
        self.room.start_at(rules, pose);
        self.sway.restart();
        self.motion = pose.map(Motion::rest);
        self.stop = ArmStop::standing(pose);
        (self.braked, self.steered) = (0, 0);
    }

    pub fn forgive(&mut self) {
        self.room.forgive();
    }

    /// Leave room for the ringing that the examiner `expects`, or for what the sent stream has caused.
    pub fn allow_for(&mut self, expects: Joints) {
        self.room.ringing = std::array::from_fn(|j| expects[j].max(self.ringing[j]));
        self.rings_as_expected =
            expects.iter().zip(self.ringing).all(|(expected, own)| own <= RINGING_DOUBT * expected);
    }

    /// Let a cycle pass in which nothing is sent.
    pub fn rest(&mut self, rules: &Rules) {
        self.ringing = self.sway.step(rules, None);
    }

    pub fn motion(&self) -> &Motions {
        &self.motion
    }

    pub fn stop(&self) -> &ArmStop {
        &self.stop
    }

    pub fn is_steering(&self) -> bool {
        self.steered != 0
    }

    pub fn has_stopped(&self, rules: &Rules) -> bool {
        self.stop.is_over(f64::from(self.braked) * rules.dt())
    }

    /// Move toward `aim` if a stop from there can be verified. Otherwise, or with no aim, go one
    /// cycle along the stop that was verified last. Gives what was wrong with a step toward the aim, if anything.
    pub fn step(&mut self, rules: &Rules, aim: Option<Aim>) -> Option<Violation> {
        let wanted = self.next_sample(rules, aim.as_ref().map_or(&self.motion, |aim| &aim.motion));
        let unsendable = match &aim {
            Some(aim) if aim.exact => rules.hard_window.failing_joints(&self.sent, Mask::MAX, &wanted, false),
            _ => u16::MAX,
        };
        self.sent.push(wanted);

        let stepped = aim.and_then(|aim| self.approach(rules, &aim, unsendable));
        if stepped != Some(Ok(())) {
            self.braked = self.braked.saturating_add(1);
            self.motion = self.stop.at(f64::from(self.braked) * rules.dt());
            self.steered = u16::MAX;
        }
        let q = self.motion.map(|motion| motion.q);
        self.sent.amend_newest(q);
        self.room.close_in(rules, &q);
        self.ringing = self.sway.step(rules, Some(&self.motion));
        stepped?.err()
    }

    /// Take `motion` for what the torques of this cycle lead to, if it has a `known` stop or one can be verified.
    pub fn adopt(&mut self, rules: &Rules, motion: Motions, known: Option<ArmStop>, altered: bool) -> bool {
        let known = known.filter(|_| self.rings_as_expected);
        let Some(stop) = known.or_else(|| ArmStop::verify(rules, &self.room, &motion, &motion).ok()) else {
            return false;
        };
        let sample = self.next_sample(rules, &motion);
        self.sent.push(sample);
        self.room.close_in(rules, &sample.q);
        self.ringing = self.sway.step(rules, Some(&motion));
        (self.motion, self.stop, self.braked, self.steered) = (motion, stop, 0, altered.into());
        true
    }

    fn next_sample(&self, rules: &Rules, motion: &Motions) -> Sample {
        let time = self.sent.get(0).map_or(0, |last| last.time).wrapping_add(nanoseconds(rules.cycle));
        Sample { time, q: motion.map(|motion| motion.q) }
    }

    /// Take the next step toward `aim`, unless it has no safe stop.
    fn approach(&mut self, rules: &Rules, aim: &Aim, unsendable: u16) -> Option<Result<(), Violation>> {
        let mut next = estimate(rules, &self.sent, Mask::MAX, false)?;
        let mut steered = 0;
        for (j, joint) in rules.joints.iter().enumerate() {
            let flagged = |joints: u16| joints >> j & 1 == 1;
            if flagged(unsendable | self.steered) {
                let tracked = track(joint, self.motion[j], aim.motion[j], aim.speed, rules.dt());
                if flagged(unsendable) || !has_rejoined(joint, tracked, aim.motion[j], next[j]) {
                    next[j] = tracked;
                    steered |= 1 << j;
                }
            }
        }
        let known = aim.stop.filter(|_| next == aim.motion && self.rings_as_expected).copied();
        let stop = known.map_or_else(|| ArmStop::verify(rules, &self.room, &next, &next), Ok);
        Some(stop.map(|stop| (self.motion, self.stop, self.braked, self.steered) = (next, stop, 0, steered)))
    }
}

/// Whether the planner's setpoints can take over: our motion, theirs, and the one that the sent
/// stream would then show must agree as closely as estimates of one motion do.
fn has_rejoined(joint: &JointRules, ours: Motion, theirs: Motion, shown: Motion) -> bool {
    let is_small = |gap: Motion| gap.v.abs() <= joint.speed_doubt && gap.a.abs() <= joint.acceleration_doubt;
    (ours.q - theirs.q).abs() <= joint.smooth_step && is_small(ours - theirs) && is_small(ours - shown)
}
