//! The guard: setpoints in, safe setpoints out.
//!
//! It keeps two questions apart. The [`Examiner`] looks only at what was received, and says whether
//! the planner is behaving. The gate looks only at what was sent, and keeps the arm safe even if the
//! examiner is fooled.

mod arm_stop;
mod claims;
mod examiner;
mod gate;
mod judge;
mod review;
mod room;
mod rules;
mod servo;
mod space;
mod sway;
mod trace;
mod tracker;
mod window;

use armwarden_dynamics::{Joints, MAX_JOINTS, Motion};
use serde::{Deserialize, Serialize};

use crate::Violation;
use crate::actuation::Outcome;

pub use claims::Claims;
pub(crate) use claims::{MISMATCH_SPAN, Stated, mismatch_growth};
pub use examiner::{Examiner, Verdict};
use gate::{Aim, Gate};
pub use review::{Review, check_measured};
pub(crate) use room::inside;
pub use rules::Rules;
pub(crate) use servo::Servo;
pub use space::REDUCED_SPEED;
pub use trace::Sample;
pub(crate) use trace::nanoseconds;

/// Every joint's motion. Entries past the cell's joints are zero.
pub type Motions = [Motion; MAX_JOINTS];

/// The positions, speeds and accelerations of some motions.
pub fn parts(motions: &Motions) -> [Joints; 3] {
    [motions.map(|it| it.q), motions.map(|it| it.v), motions.map(|it| it.a)]
}

/// Each cycle, give it the setpoints that are due with [`examine`](Self::examine), then call either
/// [`follow`](Self::follow) or [`brake`](Self::brake), and send the positions of
/// [`motion`](Self::motion).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Guard {
    examiner: Examiner,
    gate: Gate,
    /// When the last setpoint was due, in ns. Setpoints are a cycle apart however they arrive.
    time: i64,
    /// Cycles that have begun since the last setpoint.
    waited: u32,
}

impl Guard {
    /// Start afresh, with the arm at rest at `pose`.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        self.examiner.start_at(rules, pose);
        self.gate.start_at(rules, pose);
        (self.time, self.waited) = (0, 0);
    }

    /// The operator has reset the latch, so the next start may be off the learned paths, or inside a zone.
    pub fn forgive(&mut self) {
        self.examiner.forgive();
        self.gate.forgive();
    }

    /// Judge the planner's next setpoint.
    pub fn examine(&mut self, rules: &Rules, q: Joints) -> Verdict {
        let time = self.next_time(rules);
        self.examiner.examine(rules, Sample { time, q }, &Claims::default())
    }

    /// Judge a command that sets torques, and has springs that are `aimed_at` a pose.
    pub(crate) fn examine_effort(
        &mut self,
        rules: &Rules,
        aimed_at: Option<Joints>,
        starts_over: bool,
        outcome: Result<Outcome, Violation>,
    ) -> Verdict {
        let time = self.next_time(rules);
        self.examiner.examine_effort(rules, aimed_at.map(|q| Sample { time, q }), starts_over, outcome)
    }

    fn next_time(&mut self, rules: &Rules) -> i64 {
        (self.time, self.waited) = (self.time.wrapping_add(nanoseconds(rules.cycle)), 0);
        self.time
    }

    /// Go one cycle with the command that has just been judged good. False if it is too late for that.
    pub(crate) fn adopt_latest(&mut self, rules: &Rules) -> bool {
        let good = self.examiner.reference().filter(|_| self.waited == 0).copied();
        self.waited = 1;
        self.gate.allow_for(self.examiner.ringing());
        good.is_some_and(|good| self.gate.adopt(rules, good.motion, good.stop, false))
    }

    /// Go one cycle with another command. False if there is no safe stop from its `outcome`.
    pub(crate) fn adopt(&mut self, rules: &Rules, outcome: &Outcome, altered: bool) -> bool {
        self.waited = 1;
        self.gate.adopt(rules, outcome.start_of_a_stop(rules), None, altered)
    }

    /// Whether `q` would be a stream's first setpoint, and far from the arm.
    pub(crate) fn is_a_far_start(&self, rules: &Rules, q: &Joints) -> bool {
        self.examiner.check_distance(rules, q).is_err()
    }

    /// Go one cycle toward `goal`, with no joint above `speed`, and say whether it is reached; or brake, and say why.
    pub(crate) fn approach(&mut self, rules: &Rules, goal: &Joints, speed: f64) -> Result<bool, Violation> {
        let refusal = self.examiner.check_goal(rules, goal).err();
        let aim = refusal.is_none().then(|| Aim { speed, ..Aim::new(goal.map(Motion::rest), false) });
        refusal.or(self.gate.step(rules, aim)).map_or(Ok(()), Err)?;
        self.examiner.check_job(rules, &self.motion().map(|motion| motion.q))?;
        let mut joints = rules.joints.iter().zip(self.motion()).zip(goal);
        Ok(joints.all(|((joint, now), goal)| {
            (now.q - goal).abs() + 4.0 * now.v.abs() * rules.dt() <= 0.25 * joint.count
        }))
    }

    /// Judge a stream that is already in motion near `pose`.
    pub(crate) fn join(&mut self, rules: &Rules, pose: &Joints) {
        self.examiner.join(rules, pose);
    }

    /// Whether the newest setpoint is taken for what the planner meant, even if it has no safe stop.
    pub(crate) fn believes_latest(&self) -> bool {
        self.examiner.believes_latest()
    }

    /// Go one cycle with the planner: its setpoint if that is good, else its last good motion.
    pub fn follow(&mut self, rules: &Rules) {
        let resting = self.planner_rests(rules);
        let aim = self.examiner.reference().and_then(|good| {
            let held_for = f64::from(good.age.saturating_add(self.waited)) * rules.dt();
            if held_for == 0.0 {
                Some(Aim { stop: good.stop.as_ref(), ..Aim::new(good.motion, true) })
            } else if resting {
                Some(Aim::new(good.motion.map(|motion| Motion::rest(motion.q)), true))
            } else {
                let motion = good.motion.map(|motion| motion.after(held_for, 0.0));
                (held_for <= rules.longest_hold).then_some(Aim::new(motion, false))
            }
        });
        self.gate.allow_for(self.examiner.ringing());
        self.gate.step(rules, aim);
        self.waited = self.waited.saturating_add(1);
    }

    /// Go one cycle toward a motion that has been judged by another `examiner`. It is sent as it is, if it can be.
    pub fn steer(&mut self, rules: &Rules, motion: Motions, examiner: &Examiner) {
        self.gate.allow_for(examiner.ringing());
        self.gate.step(rules, Some(Aim::new(motion, true)));
    }

    /// Let a cycle pass in which the arm rests.
    pub fn rest(&mut self, rules: &Rules) {
        self.examiner.rest(rules);
        self.gate.rest(rules);
    }

    /// Go one cycle along the verified stop.
    pub fn brake(&mut self, rules: &Rules) {
        self.gate.step(rules, None);
    }

    /// The motion that is being sent.
    pub fn motion(&self) -> &Motions {
        self.gate.motion()
    }

    /// Where the arm would come to rest if it braked now.
    pub fn stop_pose(&self) -> Joints {
        self.gate.stop().end()
    }

    /// Whether what is being sent is the guard's own and not the planner's.
    pub fn is_steering(&self) -> bool {
        self.gate.is_steering()
    }

    /// Whether braking is over.
    pub fn has_stopped(&self, rules: &Rules) -> bool {
        self.gate.has_stopped(rules)
    }

    /// Whether the last good setpoint could be the end of a move.
    pub fn planner_rests(&self, rules: &Rules) -> bool {
        self.examiner.planner_rests(rules)
    }
}
