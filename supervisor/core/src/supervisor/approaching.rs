//! The slow approach to a first target that is far from the arm.

use armwarden_dynamics::Joints;

use super::Activity;
use super::turn::Turn;
use crate::Cause;
use crate::guard::Verdict;
use crate::pilot::positions;

impl Turn<'_> {
    /// Go one cycle toward the planner's latest target. On the way it may change its mind as it likes.
    pub(super) fn approach(&mut self) {
        let due = self.state.planner.playout.take(self.cell, self.now, true);
        if due.is_empty() && self.state.planner.has_ended() {
            self.state.activity = Activity::Braking;
            return;
        }
        let state = &mut *self.state;
        state.silent = if due.is_empty() { state.silent.saturating_add(1) } else { 0 };
        state.commanded =
            due.last().map_or(state.commanded, |it| positions(self.cell, &it.targets, &state.commanded));
        // The arm waits while the planner is silent.
        let is_heard = state.silent < self.rules.cycles(self.cell.planner.silence);
        let Some(speed) = self.cell.planner.approach_speed.filter(|_| is_heard) else {
            return state.guard.brake(self.rules);
        };
        let goal: Joints = state.commanded;
        let progress = state.guard.approach(self.rules, &goal, speed);
        if !due.is_empty() {
            let (violation, guard) = (progress.err(), &self.cell.guard);
            let run = violation.map_or(0, |_| state.run + 1);
            let shutdown =
                violation.filter(|_| run >= guard.stop_after).map(|last| Cause::ViolationsInARow { last });
            self.escalate(Verdict { violation, run, alarm: run >= guard.alarm_after, shutdown });
        }
        if progress == Ok(true) && self.state.activity == Activity::Approaching {
            self.state.follow_from(self.rules, goal);
        }
    }
}
