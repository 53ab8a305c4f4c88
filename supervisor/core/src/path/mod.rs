//! The one path of a setpoint, from whatever source: plausibility check, escalation, motion limiter, and a proposal.

mod integral;
mod limiter;
mod torque;
mod tracker;

use armwarden_dynamics::{Joints, Motion, Motions};
use armwarden_kernel::{self as kernel, ControlMode, Kernel, Limit, REDUCED_SPEED, Setpoint};
use itertools::izip;
use serde::{Deserialize, Serialize};

use self::integral::Integral;
pub(crate) use self::limiter::Aim;
use self::limiter::MotionLimiter;
pub(crate) use self::torque::Context;
use self::torque::TorqueFollower;
pub(crate) use self::tracker::Pace;
use crate::escalation::Escalation;
use crate::plausibility::{Assessment, Claims, PlausibilityCheck, Sample, nanoseconds};
use crate::range_ends::reachable;
use crate::settings::Targets;
use crate::{Rule, Rules, Verdict, Violation};

/// Each cycle, have it judge the setpoints that are due, ask it for a proposal, and tell it what the kernel
/// [`sent`](Self::sent).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SetpointPath {
    pub(crate) check: PlausibilityCheck,
    escalation: Escalation,
    limiter: MotionLimiter,
    integral: Integral,
    torques: TorqueFollower,
    /// The pose that the planner's latest setpoint stands for, good or bad.
    pub(crate) commanded: Joints,
    /// A master's latest good targets, for their feed-forward values.
    good_targets: Option<Targets>,
    /// When a master's last setpoint was due, in ns. They are a cycle apart however they arrive.
    time: i64,
    /// Cycles that have begun since.
    waited: u32,
    /// The limit or zone for which the kernel refused the last proposal.
    obstacle: Option<Violation>,
    /// The arm is behind the planner for a hold or a stall, and not for what the planner asks.
    pub(crate) was_held: bool,
    /// The stream is faster than reduced mode or a safeguard allows. That calls for a protective stop, and is no violation.
    pub(crate) is_too_fast: bool,
}

impl SetpointPath {
    /// Begin a stream, with the arm at rest at `pose`. The count of violations goes on.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        self.check.start_at(rules, pose);
        (self.limiter, self.integral, self.commanded) =
            (MotionLimiter::new(pose.map(Motion::rest)), Integral::at(*pose), *pose);
        (self.torques, self.good_targets, self.time, self.waited, self.obstacle) = Default::default();
        (self.was_held, self.is_too_fast) = (false, false);
    }

    /// Join a stream near `pose` that is under way, with the arm in this `motion`.
    pub(crate) fn join(&mut self, rules: &Rules, pose: &Joints, motion: &Motions) {
        self.start_at(rules, pose);
        self.check.join(rules, pose);
        (self.limiter, self.integral) = (MotionLimiter::new(*motion), Integral::at(motion.map(|it| it.q)));
    }

    /// The operator has reset the latch. The count starts afresh, and the arm from wherever it is.
    pub fn reset(&mut self) {
        self.check.reset();
        self.escalation = Escalation::default();
    }

    /// Violations in a row.
    pub fn run(&self) -> u32 {
        self.escalation.run
    }

    /// Judge a setpoint that has a time of its own.
    pub(crate) fn judge_sample(&mut self, rules: &Rules, sample: Sample, claims: &Claims) -> Verdict {
        let assessment = self.check.examine(rules, sample, claims);
        self.count(rules, assessment)
    }

    /// Count a target or a trajectory, which has been judged by itself.
    pub(crate) fn count_alone(&mut self, rules: &Rules, violation: Option<Violation>) -> Verdict {
        self.escalation.count(&rules.guard, Assessment::alone(violation))
    }

    fn count(&mut self, rules: &Rules, assessment: Assessment) -> Verdict {
        let is_for_reduced_mode = |it: Violation| {
            matches!(it.rule, Rule::ToolSpeed | Rule::ElbowSpeed)
                && rules.reduced
                && it.limit == REDUCED_SPEED
        };
        self.is_too_fast |= assessment.violation.is_some_and(is_for_reduced_mode);
        self.escalation
            .count(&rules.guard, if self.is_too_fast { Assessment::alone(None) } else { assessment })
    }

    /// Judge a master's next positions.
    pub fn judge_positions(&mut self, rules: &Rules, q: Joints) -> Verdict {
        let time = self.next_time(rules);
        self.commanded = q;
        self.judge_sample(rules, Sample { time, q }, &Claims::default())
    }

    /// Judge a master's next targets, by what they mean in the cell's control mode.
    pub(crate) fn judge_targets(&mut self, context: Context, targets: &Targets) -> Verdict {
        let Context { cell, rules, .. } = context;
        let verdict = match rules.kernel.mode {
            ControlMode::Position => {
                self.judge_positions(rules, cell.positions(targets, &self.limiter.motion().map(|it| it.q)))
            }
            ControlMode::Velocity => self.judge_speeds(rules, cell.speeds_and_efforts(targets)[0]),
            ControlMode::Torque | ControlMode::Impedance => self.judge_torques(context, targets),
        };
        self.good_targets = verdict.violation.map_or(Some(*targets), |_| self.good_targets);
        verdict
    }

    /// Speeds are judged by the positions that they sum to.
    fn judge_speeds(&mut self, rules: &Rules, speeds: Joints) -> Verdict {
        let mut next = self.integral.after(speeds, rules.dt(), rules.kernel.joints.iter().map(|it| it.job));
        let sample = Sample { time: self.next_time(rules), q: next.q };
        if self.integral.may_hold_a_lie(&rules.kernel, &speeds) && !self.check.fits(rules, &sample) {
            self.check.replace_past(rules, sample.time, next.start_anew(rules.dt()));
        }
        self.commanded = sample.q;
        let verdict = self.judge_sample(rules, sample, &Claims::default());
        self.integral = if self.check.believes_latest() { next } else { self.integral.skipped(speeds) };
        verdict
    }

    fn judge_torques(&mut self, context: Context, targets: &Targets) -> Verdict {
        let (rules, prediction) = (context.rules, self.torques.predict(context, targets));
        let time = self.next_time(rules);
        let aimed_at = prediction.aimed_at.map(|q| Sample { time, q });
        let assessment =
            self.check.examine_torques(rules, aimed_at, prediction.starts_over, &prediction.outcome);
        self.torques.judged(targets, &prediction, assessment.violation.is_none());
        let motion = prediction.outcome.map_or(*context.observer.now(), |start| start.motion);
        self.commanded = prediction.aimed_at.unwrap_or(motion.map(|it| it.q));
        self.count(rules, assessment)
    }

    /// Judge a far first target, which is being approached: where it is, and the way there so far.
    pub(crate) fn judge_goal(&mut self, rules: &Rules) -> Verdict {
        let on_the_way = || self.check.check_job(rules, &self.limiter.motion().map(|it| it.q)).err();
        let violation =
            self.check.check_goal(rules, &self.commanded).err().or(self.obstacle).or_else(on_the_way);
        self.count_alone(rules, violation)
    }

    fn next_time(&mut self, rules: &Rules) -> i64 {
        (self.time, self.waited) = (self.time.wrapping_add(nanoseconds(rules.stream.period)), 0);
        self.time
    }

    /// The proposal for a master's targets: the latest if they are good, and otherwise their last good motion.
    pub(crate) fn follow_targets(&mut self, context: Context, kernel: &Kernel) -> Option<Setpoint> {
        let Context { cell, rules, .. } = context;
        if rules.kernel.mode.is_compliant() {
            return self.torques.step(context).map(Setpoint::Impedance);
        }
        let fed = self.good_targets.filter(|_| cell.drives.feed_forward);
        self.follow_positions(rules, kernel, fed.map(|targets| cell.speeds_and_efforts(&targets)))
    }

    /// The same for a master's positions. None once a hold has lasted as long as it may.
    pub fn follow_positions(
        &mut self,
        rules: &Rules,
        kernel: &Kernel,
        feed_forward: Option<[Joints; 2]>,
    ) -> Option<Setpoint> {
        let waited = self.waited;
        self.waited = waited.saturating_add(1);
        let good = self.check.reference()?;
        let aim = match f64::from(good.age.saturating_add(waited)) * rules.dt() {
            0.0 => Aim::new(good.motion, true),
            _ if self.check.planner_rests(rules) => Aim::new(good.motion.map(|it| Motion::rest(it.q)), true),
            held if held <= rules.longest_hold => Aim::new(good.motion.map(|it| it.after(held, 0.0)), false),
            _ => return None,
        };
        Some(self.follow_stream(rules, kernel, &aim, feed_forward))
    }

    /// The proposal for one cycle of a timed stream, which may be no further away than the tolerance.
    pub(crate) fn follow_stream(
        &mut self,
        rules: &Rules,
        kernel: &Kernel,
        aim: &Aim,
        feed_forward: Option<[Joints; 2]>,
    ) -> Setpoint {
        let setpoint = self.follow(rules, kernel, aim, feed_forward);
        let is_held = !aim.is_exact || self.run() > 0;
        self.was_held =
            self.check.lagging.is_none() && self.limiter.is_steering() && (self.was_held || is_held);
        let mut joints = izip!(0.., &rules.kernel.joints, self.limiter.motion(), self.commanded);
        let keeps_up = |(j, joint, ours, theirs): (usize, _, &Motion, f64)| {
            Rule::Tolerance.at_most(j, reachable(joint, ours.q, theirs) - ours.q, rules.tolerance)
        };
        let is_judged = rules.tolerance > 0.0 && !self.was_held && (!is_held || self.check.lagging.is_some());
        self.check.lagging = is_judged.then(|| joints.try_for_each(keeps_up).err()).flatten();
        setpoint
    }

    /// The proposal for one cycle toward `aim`.
    pub(crate) fn follow(
        &mut self,
        rules: &Rules,
        kernel: &Kernel,
        aim: &Aim,
        feed_forward: Option<[Joints; 2]>,
    ) -> Setpoint {
        Setpoint::Position { q: self.limiter.step(&rules.kernel, kernel, aim), feed_forward }
    }

    /// The same toward the far first target, at no more than `speed`. None if the arm may not go there.
    pub(crate) fn approach(&mut self, rules: &Rules, kernel: &Kernel, speed: f64) -> Option<Setpoint> {
        self.check.check_goal(rules, &self.commanded).ok()?;
        Some(self.follow(
            rules,
            kernel,
            &Aim { pace: Pace::Approach(speed), ..Aim::new(self.commanded.map(Motion::rest), false) },
            None,
        ))
    }

    /// Whether that has been reached.
    pub(crate) fn has_arrived(&self, rules: &Rules) -> bool {
        izip!(&rules.kernel.joints, self.limiter.motion(), self.commanded).all(|(joint, now, goal)| {
            (now.q - reachable(joint, now.q, goal)).abs() + 4.0 * now.v.abs() * rules.kernel.cycle
                <= 0.25 * joint.resolution.position
        })
    }

    /// Take note of what the kernel has done with what was `proposed`.
    pub fn sent(
        &mut self,
        rules: &Rules,
        kernel: &Kernel,
        proposed: Option<&Setpoint>,
        refusal: Option<kernel::Violation>,
    ) {
        let passed = proposed.is_some() && refusal.is_none();
        self.was_held |= proposed.is_none();
        if !passed {
            self.limiter.resume_from(&rules.kernel, kernel.sent());
        }
        if rules.kernel.mode.is_compliant() && !matches!(proposed, Some(Setpoint::Position { .. })) {
            self.torques.sent(passed);
        }
        // A step that was too rough for what went before it is our own doing.
        let is_theirs =
            |it: &kernel::Violation| !matches!(it.limit, Limit::Speed | Limit::Acceleration | Limit::Jerk);
        self.obstacle = refusal.filter(is_theirs).map(Violation::from);
    }

    /// The kernel's last refusal was not for anything that the planner asked.
    pub(crate) fn excuse_refusal(&mut self) {
        self.obstacle = None;
    }

    /// Go on from where the standby has left the `kernel`.
    pub(crate) fn after_lapse(&mut self, rules: &Rules, kernel: &Kernel) {
        self.sent(rules, kernel, None, None);
        self.torques.recover(rules);
    }

    /// Go one cycle with no kernel behind it, as if all that is good had been sent.
    pub(crate) fn pass_unseen(&mut self, context: Context) {
        let passed = self.torques.step(context).is_some();
        self.torques.sent(passed);
        self.limiter = MotionLimiter::new(self.commanded.map(Motion::rest));
    }

    /// Whether a master could fall silent now, and leave no move unfinished.
    pub(crate) fn master_rests(&self, context: Context) -> bool {
        match context.rules.kernel.mode.is_compliant() {
            true => self.torques.rests(context),
            false => self.check.planner_rests(context.rules),
        }
    }

    /// A master's latest good targets.
    pub(crate) fn good_targets(&self) -> Option<&Targets> {
        self.good_targets.as_ref()
    }

    /// The joint and the rule for which good setpoints were not sent unchanged in this cycle.
    pub(crate) fn reason_to_steer(&self) -> Option<(usize, Rule)> {
        self.obstacle.map(|it| (it.joint, it.rule)).or(self.limiter.misfit)
    }

    /// Whether what was sent is the supervisor's own and not the planner's.
    pub fn is_steering(&self) -> bool {
        self.torques.is_steering().unwrap_or(self.limiter.is_steering())
    }
}
