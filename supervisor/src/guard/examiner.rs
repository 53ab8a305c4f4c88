//! The verdict on each received setpoint, and what a run of bad ones calls for.

use armwarden_dynamics::{Joints, Motion};
use serde::{Deserialize, Serialize};

use super::arm_stop::ArmStop;
use super::judge::Judge;
use super::room::Room;
use super::servo::Servo;
use super::trace::{Mask, Sample, Trace, nanoseconds};
use super::{Motions, Rules};
use crate::{Cause, Rule, Violation};

/// A planner's first setpoint may already be part of its first move. Leaving this many cycles open
/// before it makes that legal.
const OPEN_CYCLES: i64 = 3;

/// What the guard makes of one setpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// What is wrong with it, if anything.
    pub violation: Option<Violation>,
    /// Violations in a row, this one included.
    pub run: u32,
    /// The run is long enough for an alarm, or this setpoint would have made a joint jump or stop dead.
    pub alarm: bool,
    /// The violations so far call for a controlled shutdown.
    pub shutdown: Option<Cause>,
}

/// The latest good setpoint and the planner's motion there.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub motion: Motions,
    /// How many bad setpoints came after it.
    pub age: u32,
    /// A verified stop from that motion, if it is the newest setpoint.
    pub stop: Option<ArmStop>,
}

/// Judges a stream of setpoints. It sees only what was received, never what was sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Examiner {
    judge: Judge,
    room: Room,
    servo: Option<Servo>,
    /// Where the arm stands, until a setpoint close to it has come.
    waiting_at: Option<Joints>,
    /// Samples that are out of range or have no safe stop, however smooth they are.
    refused: Mask,
    reference: Option<Reference>,
    last_violation: Option<Violation>,
}

impl Examiner {
    /// Expect a stream that starts from rest at `pose`.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        self.join(rules, pose);
        self.waiting_at = Some(*pose);
        self.reference = Some(Reference { motion: pose.map(Motion::rest), ..Reference::default() });
    }

    /// Join a stream near `pose` that is already in motion. Its first few samples are judged only
    /// as far as they can be without a past.
    pub fn join(&mut self, rules: &Rules, pose: &Joints) {
        self.judge.forget();
        self.room = Room::around(rules, pose);
        (self.servo, self.waiting_at, self.reference, self.last_violation) = (None, None, None, None);
        self.refused = 0;
    }

    pub(crate) fn reference(&self) -> Option<&Reference> {
        self.reference.as_ref()
    }

    /// Judge the next setpoint.
    pub fn examine(&mut self, rules: &Rules, sample: Sample) -> Verdict {
        let expected = self.reference;
        let violation = match self.check_start(rules, &sample) {
            Ok(()) => self.check(rules, sample).err(),
            Err(violation) => {
                self.refused = self.refused << 1 | 1;
                Some(violation)
            }
        };
        self.last_violation = violation.or(self.last_violation);

        let settings = &rules.settings;
        let bad = !self.judge.trusted() | self.refused;
        let run = bad.trailing_ones();
        let in_window = (bad & !Mask::MAX.unbounded_shl(settings.window)).count_ones();
        let shutdown = self.last_violation.and_then(|last| {
            if run >= settings.stop_after || self.judge.is_exhausted() {
                Some(Cause::ViolationsInARow { last })
            } else {
                (in_window >= settings.window_violations).then_some(Cause::ViolationsInWindow { last })
            }
        });
        let abrupt = || expected.is_some_and(|expected| is_abrupt(rules, &expected, &sample.q));
        let alarm = violation.is_some() && (run >= settings.alarm_after || abrupt());
        Verdict { violation, run, alarm, shutdown }
    }

    fn check_start(&mut self, rules: &Rules, sample: &Sample) -> Result<(), Violation> {
        let Some(pose) = self.waiting_at else { return Ok(()) };
        for (j, joint) in rules.joints.iter().enumerate() {
            let distance = (sample.q[j] - pose[j]).abs();
            if !super::window::within(distance, joint.following_error) {
                return Err(Violation::new(Rule::Start, j, distance, joint.following_error));
            }
        }
        let time = sample.time - OPEN_CYCLES * nanoseconds(rules.cycle);
        self.judge.rest_until(rules, Sample { time, ..*sample });
        self.waiting_at = None;
        Ok(())
    }

    fn check(&mut self, rules: &Rules, sample: Sample) -> Result<(), Violation> {
        let seconds = self.judge.trace().get(0).map_or(rules.dt(), |last| sample.seconds_since(last));
        let distrust = self.judge.hear(rules, sample);
        let refusal = self.room.check_setpoint(rules, &sample.q).and_then(|()| match distrust {
            None => self.simulate(rules, seconds),
            Some(_) => Ok(()),
        });
        self.refused = self.refused << 1 | Mask::from(refusal.is_err());
        let result = refusal.and(distrust.map_or(Ok(()), Err));
        if result.is_ok() {
            self.room.close_in(rules, &sample.q);
        } else {
            // The judge may just have withdrawn an earlier sample, so look again for the last good one.
            let good = self.judge.trusted() & !self.refused;
            let age = good.trailing_zeros();
            self.reference = self.estimate(rules, good).map(|motion| Reference { motion, age, stop: None });
        }
        result
    }

    /// Fly the newest sample through the servo model and the dynamics, and on to a stop.
    fn simulate(&mut self, rules: &Rules, seconds: f64) -> Result<(), Violation> {
        let Some(motion) = self.estimate(rules, self.judge.trusted()) else { return Ok(()) };
        let servo = self.servo.unwrap_or(Servo(motion)).after(rules, &motion, seconds);
        self.servo = Some(servo);
        // Just after a slip the estimate is too rough to blame the planner for. What is sent still
        // gets a verified stop, from the gate.
        let stop = if self.just_slipped(rules) {
            None
        } else {
            Some(ArmStop::verify(rules, &self.room, &motion, &servo.0)?)
        };
        self.reference = Some(Reference { motion, age: 0, stop });
        Ok(())
    }

    fn just_slipped(&self, rules: &Rules) -> bool {
        let since = self.judge.slipped().trailing_zeros() as usize;
        rules.joints.iter().any(|joint| since <= 2 * joint.spacing)
    }

    fn estimate(&self, rules: &Rules, chosen: Mask) -> Option<Motions> {
        estimate(rules, self.judge.trace(), chosen, self.just_slipped(rules))
    }
}

/// The motion at the newest chosen sample of a legal stream.
pub(crate) fn estimate(rules: &Rules, trace: &Trace, chosen: Mask, slipped: bool) -> Option<Motions> {
    let mut motions = Motions::default();
    for (j, (motion, joint)) in motions.iter_mut().zip(&rules.joints).enumerate() {
        let Motion { q, v, a } =
            trace.fit(chosen, j, if slipped { joint.slip_spacing } else { joint.spacing })?;
        let bounded = |value: f64, limit: f64| value.min(limit).max(-limit);
        *motion = Motion { q, v: bounded(v, joint.top_speed), a: bounded(a, joint.job.acceleration) };
    }
    Some(motions)
}

/// Whether `q` is further from the last good motion than a cycle at full speed, or freezes it.
fn is_abrupt(rules: &Rules, good: &Reference, q: &Joints) -> bool {
    let seconds = f64::from(good.age + 1) * rules.dt();
    rules.joints.iter().zip(&good.motion).zip(q).any(|((joint, motion), &q)| {
        let jumps = (q - motion.after(seconds, 0.0).q).abs() > joint.job.speed * rules.dt();
        let stops_dead =
            q == motion.q && motion.v.abs() > joint.speed_doubt + joint.hard.acceleration * seconds;
        jumps || stops_dead
    })
}
