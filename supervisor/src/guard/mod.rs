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
        self.time = self.time.wrapping_add(nanoseconds(rules.cycle));
        self.waited = 0;
        self.examiner.examine(rules, Sample { time: self.time, q }, &Claims::default())
    }

    /// Go one cycle with the planner: its setpoint if that is good, else its last good motion.
    pub fn follow(&mut self, rules: &Rules) {
        let resting = self.planner_rests(rules);
        let aim = self.examiner.reference().and_then(|good| {
            let held_for = f64::from(good.age.saturating_add(self.waited)) * rules.dt();
            if held_for == 0.0 {
                Some(Aim { motion: good.motion, exact: true, stop: good.stop.as_ref() })
            } else if resting {
                Some(Aim {
                    motion: good.motion.map(|motion| Motion::rest(motion.q)),
                    exact: true,
                    stop: None,
                })
            } else {
                let motion = good.motion.map(|motion| motion.after(held_for, 0.0));
                (held_for <= rules.longest_hold).then_some(Aim { motion, exact: false, stop: None })
            }
        });
        self.gate.allow_for(self.examiner.ringing());
        self.gate.step(rules, aim);
        self.waited = self.waited.saturating_add(1);
    }

    /// Go one cycle toward a motion that has been judged by another `examiner`. It is sent as it is, if it can be.
    pub fn steer(&mut self, rules: &Rules, motion: Motions, examiner: &Examiner) {
        self.gate.allow_for(examiner.ringing());
        self.gate.step(rules, Some(Aim { motion, exact: true, stop: None }));
    }

    /// Let a cycle pass in which the arm rests.
    pub fn rest(&mut self, rules: &Rules) {
        self.examiner.rest(rules);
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
