//! The verdict on each received setpoint, and what a run of bad ones calls for.

use armwarden_dynamics::{Joints, Motion};
use serde::{Deserialize, Serialize};

use super::arm_stop::ArmStop;
use super::claims::SPEED_ROUNDING;
use super::judge::Judge;
use super::room::{Room, inside};
use super::rules::JointRules;
use super::servo::Servo;
use super::sway::{Sway, check_ringing};
use super::trace::{Mask, Sample, Trace, nanoseconds};
use super::{Claims, Motions, Rules, Stated, parts};
use crate::actuation::Outcome;
use crate::{Cause, Event, Rule, Violation};

/// A planner's first setpoint may already be part of its first move. Leaving this many cycles open
/// before it makes that legal.
const OPEN_CYCLES: i64 = 3;

/// In radii: enough for the planner's idea of the pose to differ from ours by some counts.
const STRAY_SLACK: f64 = 0.02;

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

impl Verdict {
    /// What the log says of it.
    pub(crate) fn event(&self) -> Option<Event> {
        self.violation.map(|violation| Event::Violation { violation, run: self.run, alarm: self.alarm })
    }
}

/// The latest good setpoint and the planner's motion there.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub motion: Motions,
    pub stated_speed: Option<Joints>,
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
    sway: Sway,
    /// Where the arm stands, until a setpoint close to it has come.
    waiting_at: Option<Joints>,
    /// How many radii off the learned paths the arm started, until it is back on them.
    stray: Option<f64>,
    /// That allowance has been made. A planner cannot get a new one by stopping and starting.
    stray_fixed: bool,
    /// Samples that have no safe stop, however smooth they are.
    refused: Mask,
    reference: Option<Reference>,
    last_violation: Option<Violation>,
}

impl Examiner {
    /// Expect a stream that starts from rest at `pose`.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        self.join(rules, pose);
        self.waiting_at = Some(*pose);
        if !std::mem::replace(&mut self.stray_fixed, true) {
            self.stray = rules.job.as_ref().and_then(|job| job.stray(pose)).map(|radii| radii + STRAY_SLACK);
        }
        self.reference = Some(Reference { motion: pose.map(Motion::rest), ..Reference::default() });
    }

    /// Join a stream near `pose` that is already in motion. Its first few samples are judged only
    /// as far as they can be without a past.
    pub fn join(&mut self, rules: &Rules, pose: &Joints) {
        self.judge.forget();
        self.sway.restart();
        self.room.start_at(rules, pose);
        (self.servo, self.waiting_at, self.reference, self.last_violation) = (None, None, None, None);
        self.refused = 0;
    }

    /// Make no allowance for starting off the learned paths.
    pub(crate) fn expect_on_path(&mut self) {
        (self.stray, self.stray_fixed) = (None, true);
    }

    /// Make no allowance for starting inside a zone.
    pub(crate) fn expect_clear(&mut self) {
        self.room.floors.allow_deep_start(false);
    }

    /// Go one cycle with no setpoint, in which the links ring out.
    pub(crate) fn rest(&mut self, rules: &Rules) {
        self.room.ringing = self.sway.step(rules, None);
    }

    /// The effort that each link may be ringing with.
    pub(crate) fn ringing(&self) -> Joints {
        self.room.ringing
    }

    /// Take the links to have stopped ringing.
    pub(crate) fn expect_quiet(&mut self) {
        self.sway = Sway::default();
    }

    /// Let the next stream start wherever the arm then is, as the first one may.
    pub(crate) fn forgive(&mut self) {
        (self.stray_fixed, self.sway) = (false, Sway::default());
        self.room.forgive();
    }

    /// The setpoints that count as bad; the newest is bit 0. Those before a start count as good.
    pub(crate) fn bad(&self) -> Mask {
        !self.judge.trusted() | self.refused
    }

    /// Whether the last good setpoint could be the end of a move.
    pub fn planner_rests(&self, rules: &Rules) -> bool {
        self.reference.as_ref().is_some_and(|good| match good.stated_speed {
            Some(speeds) => speeds.iter().all(|speed| speed.abs() <= SPEED_ROUNDING),
            None => good.motion.iter().zip(&rules.joints).all(|(motion, joint)| {
                motion.v.abs() <= joint.speed_doubt && motion.a.abs() <= joint.acceleration_doubt
            }),
        })
    }

    pub(crate) fn reference(&self) -> Option<&Reference> {
        self.reference.as_ref()
    }

    /// Judge the next setpoint.
    pub fn examine(&mut self, rules: &Rules, sample: Sample, claims: &Claims) -> Verdict {
        let expected = self.reference;
        let violation = match self.check_start(rules, &sample) {
            Ok(()) => self.check(rules, sample, claims).err(),
            Err(violation) => {
                self.refused = self.refused << 1 | 1;
                Some(violation)
            }
        };
        self.verdict(rules, violation, || {
            expected.is_some_and(|expected| is_abrupt(rules, &expected, &sample.q))
        })
    }

    /// Judge a command that sets torques by its `outcome`, and its springs' positions, if it has any, as a stream.
    pub(crate) fn examine_effort(
        &mut self,
        rules: &Rules,
        aimed_at: Option<Sample>,
        starts_over: bool,
        outcome: Result<Outcome, Violation>,
    ) -> Verdict {
        if aimed_at.is_none() || starts_over {
            // What the judge has distrusted still counts.
            self.refused = self.bad();
            self.judge.forget();
            self.waiting_at = aimed_at.map(|sample| sample.q);
        }
        let too_far = aimed_at.and_then(|sample| self.check_start(rules, &sample).err());
        let misfit = aimed_at.filter(|_| too_far.is_none()).and_then(|sample| {
            let beyond_limits = self.room.check_setpoint(rules, &sample.q).err();
            beyond_limits.or(self.judge.hear(
                rules,
                sample,
                &Stated::new(None, sample.q, &Claims::default()),
                beyond_limits.is_some(),
            ))
        });
        self.reference = None;
        let refusal =
            too_far.or_else(|| misfit.is_none().then(|| self.check_outcome(rules, outcome).err()).flatten());
        self.refused = self.refused << 1 | Mask::from(refusal.is_some());
        self.verdict(rules, misfit.or(refusal), || {
            outcome.is_err_and(|violation| violation.rule == Rule::Effort)
        })
    }

    fn check_outcome(&mut self, rules: &Rules, outcome: Result<Outcome, Violation>) -> Result<(), Violation> {
        self.room.ringing = self.sway.step(rules, outcome.as_ref().ok().map(|it| &it.motion));
        let motion = outcome?.start_of_a_stop(rules);
        let q = motion.map(|motion| motion.q);
        self.check_job(rules, &q)?;
        check_ringing(rules, &self.room.ringing)?;
        let stop = ArmStop::verify(rules, &self.room, &motion, &motion)?;
        self.reference = Some(Reference { motion, stop: Some(stop), ..Reference::default() });
        self.close_in(rules, &q);
        Ok(())
    }

    /// Whether `q` is part of the learned job, if there is one.
    pub(crate) fn check_job(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        rules.job.as_ref().map_or(Ok(()), |job| job.check_pose(q, self.stray))
    }

    /// Whether the arm may be taken to `q` and left standing there.
    pub(crate) fn check_goal(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        self.room.check_setpoint(rules, q)?;
        self.check_job(rules, q)?;
        ArmStop::verify(rules, &self.room, &q.map(Motion::rest), &q.map(Motion::rest)).map(drop)
    }

    /// Whether the newest setpoint is taken for what the planner meant, even if it has no safe stop.
    pub(crate) fn believes_latest(&self) -> bool {
        self.judge.trusted() & 1 == 1 && self.waiting_at.is_none()
    }

    fn verdict(
        &mut self,
        rules: &Rules,
        violation: Option<Violation>,
        abrupt: impl FnOnce() -> bool,
    ) -> Verdict {
        self.last_violation = violation.or(self.last_violation);

        let settings = &rules.settings;
        let bad = self.bad();
        // The judge may see only now that an earlier setpoint which it let pass was part of the run.
        let exhausted = self.judge.is_exhausted() && self.last_violation.is_some();
        let run = bad.trailing_ones().max(if exhausted { settings.stop_after } else { 0 });
        let in_window = (bad & !Mask::MAX.unbounded_shl(settings.window)).count_ones();
        let shutdown = self.last_violation.and_then(|last| {
            if run >= settings.stop_after {
                Some(Cause::ViolationsInARow { last })
            } else {
                (in_window >= settings.window_violations).then_some(Cause::ViolationsInWindow { last })
            }
        });
        let alarm = violation.is_some() && (run >= settings.alarm_after || abrupt());
        Verdict { violation, run, alarm, shutdown }
    }

    /// Refuses `q` if it is a stream's first setpoint, and far from the arm.
    pub(crate) fn check_distance(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        let Some(pose) = self.waiting_at else { return Ok(()) };
        rules.joints.iter().enumerate().try_for_each(|(j, joint)| {
            inside(Rule::Start, j, (0.0, (q[j] - pose[j]).abs()), (0.0, joint.following_error))
        })
    }

    fn check_start(&mut self, rules: &Rules, sample: &Sample) -> Result<(), Violation> {
        if self.waiting_at.is_none() {
            return Ok(());
        }
        self.check_distance(rules, &sample.q)?;
        let time = sample.time - OPEN_CYCLES * nanoseconds(rules.cycle);
        self.judge.rest_until(rules, Sample { time, ..*sample });
        self.waiting_at = None;
        Ok(())
    }

    fn check(&mut self, rules: &Rules, sample: Sample, claims: &Claims) -> Result<(), Violation> {
        let seconds = self.judge.trace().get(0).map_or(rules.dt(), |last| sample.seconds_since(last));
        let beyond_limits =
            self.room.check_setpoint(rules, &sample.q).and_then(|()| claims.check(rules)).err();
        let beyond_job = rules.job.as_ref().and_then(|job| {
            let effort = claims.effort.filter(|_| self.stray.is_none());
            job.check_pose(&sample.q, self.stray)
                .and(effort.map_or(Ok(()), |effort| job.check_effort(&effort)))
                .err()
        });
        let compares_torques = rules.job.as_ref().is_some_and(|job| job.effort_mismatch.is_some());
        let stated = Stated::new(rules.models.first().filter(|_| compares_torques), sample.q, claims);
        let misfit = self.judge.hear(rules, sample, &stated, beyond_limits.or(beyond_job).is_some());

        let distrust = beyond_limits.or(misfit).or(beyond_job);
        let reference = distrust.is_none().then(|| self.estimate(rules, self.judge.trusted())).flatten();
        let smooth = reference.as_ref().filter(|_| !self.just_slipped(rules));
        self.room.ringing = self.sway.step(rules, smooth.map(|reference| &reference.motion));
        let refusal = reference.and_then(|reference| self.simulate(rules, reference, seconds).err());
        self.refused = self.refused << 1 | Mask::from(refusal.is_some());
        let Some(violation) = distrust.or(refusal) else {
            self.close_in(rules, &sample.q);
            return Ok(());
        };
        // The judge may just have withdrawn an earlier sample, so look again for the last good one.
        self.reference = self.estimate(rules, !self.bad());
        Err(violation)
    }

    /// The arm has come to `q`, and loses what allowance it no longer needs there.
    fn close_in(&mut self, rules: &Rules, q: &Joints) {
        self.room.close_in(rules, q);
        self.stray = self.stray.filter(|_| rules.job.as_ref().is_some_and(|job| job.stray(q).is_some()));
    }

    /// Fly the newest sample through the servo model and the dynamics, and on to a stop.
    fn simulate(&mut self, rules: &Rules, mut reference: Reference, seconds: f64) -> Result<(), Violation> {
        check_ringing(rules, &self.room.ringing)?;
        let motion = reference.motion;
        let servo = self.servo.unwrap_or(Servo(motion)).after(rules, &motion, seconds);
        self.servo = Some(servo);
        // Just after a slip the estimate is too rough to blame the planner for. What is sent still
        // gets a verified stop, from the gate.
        if !self.just_slipped(rules) {
            let from = if rules.coarse { with_benefit_of_doubt(rules, &reference) } else { motion };
            reference.stop =
                Some(ArmStop::verify(rules, &self.room, &from, &servo.0)?).filter(|_| !rules.coarse);
            if let (Some(job), Some(model), None) = (&rules.job, rules.models.first(), self.stray) {
                let [q, v, a] = parts(&servo.0);
                job.check_effort(&model.inverse(&q, &v, &a))?;
            }
        }
        self.reference = Some(reference);
        Ok(())
    }

    fn just_slipped(&self, rules: &Rules) -> bool {
        let since = self.judge.slipped().trailing_zeros() as usize;
        rules.joints.iter().any(|joint| since <= 2 * joint.spacing)
    }

    fn estimate(&self, rules: &Rules, chosen: Mask) -> Option<Reference> {
        let motion = estimate(rules, self.judge.trace(), chosen, self.just_slipped(rules))?;
        let age = chosen.trailing_zeros();
        Some(Reference { motion, stated_speed: self.judge.stated_speed(age as usize), age, stop: None })
    }
}

/// The motion that is easiest to stop from, of all that fit the estimate.
fn with_benefit_of_doubt(rules: &Rules, reference: &Reference) -> Motions {
    let mut motions = reference.motion;
    for (j, (motion, joint)) in motions.iter_mut().zip(&rules.joints).enumerate() {
        let slower = (motion.v.abs() - joint.speed_doubt).max(0.0).copysign(motion.v);
        let v = reference.stated_speed.map_or(slower, |speeds| speeds[j]);
        *motion = braking_within(joint, Motion { v, ..*motion }, joint.acceleration_doubt);
    }
    motions
}

/// `motion`, with the acceleration within `doubt` of its own that is nearest to braking.
fn braking_within(joint: &JointRules, motion: Motion, doubt: f64) -> Motion {
    let braking = joint.job.acceleration.min((2.0 * joint.braking.jerk * motion.v.abs()).sqrt());
    Motion { a: (-braking.copysign(motion.v)).max(motion.a - doubt).min(motion.a + doubt), ..motion }
}

impl Outcome {
    /// The supervisor sets the torques of a stop itself, so that may begin with any acceleration that fits.
    pub(super) fn start_of_a_stop(&self, rules: &Rules) -> Motions {
        let mut motions = self.motion;
        for ((motion, joint), doubt) in motions.iter_mut().zip(&rules.joints).zip(self.doubt) {
            let a = braking_within(joint, *motion, doubt).a;
            motion.a = a.min(joint.hard.acceleration).max(-joint.hard.acceleration);
        }
        motions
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
