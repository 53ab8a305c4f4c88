//! Takes a planner's trajectories, has each checked, and hands it to the core. It is for the planner's thread, and
//! allocates. It has no I/O, so the port, the simulator and `verify` run the same code.

use std::collections::VecDeque;
use std::sync::Arc;

use armwarden_dynamics::Joints;
use armwarden_kernel::Loads;

use super::port::LEAD;
use super::{Header, Phase, Plan, Progress, Rejection, STEP, Waypoint};
use crate::network::{Message, Refusal};
use crate::{Rules, Status};

/// What the feeder needs of the core's status.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// The drives follow the planner.
    pub follows: bool,
    /// The pose that they were sent last.
    pub sent: Joints,
    /// What the tool may be carrying.
    pub loads: Loads,
    /// The latest trajectory.
    pub trajectory: Option<Progress>,
}

impl From<&Status> for View {
    fn from(status: &Status) -> Self {
        Self {
            follows: status.mode.follows_planner(),
            sent: status.sent(),
            loads: status.loads,
            trajectory: status.trajectory,
        }
    }
}

/// What the feeder's owner is to do. A trajectory is known by the planner's `seq`.
#[derive(Debug)]
pub enum Action {
    /// Pass this to the core.
    Send(Message),
    /// Run this where it may take its time, and give the result to [`Feeder::checked`].
    Check(Check),
    /// Tell the planner that a trajectory has passed, and how many seconds it will take.
    Accepted(u64, f64),
    /// That it has not.
    Rejected(u64, Rejection),
    /// That it was not looked at.
    Refused(u64, Refusal),
    /// That it is over.
    Ended(u64, Phase),
}

/// The check of one trajectory.
#[derive(Debug)]
pub struct Check {
    waypoints: Arc<[Waypoint]>,
    view: View,
    passed_at: Option<Joints>,
}

impl Check {
    /// It takes about a thousandth of the trajectory's own time.
    pub fn run(&self, rules: &Rules) -> Result<Plan, Rejection> {
        let (View { sent, loads, trajectory, .. }, first) = (self.view, self.waypoints.first());
        if let Some(earlier) = &self.passed_at {
            return Plan::joining(rules, &self.waypoints, earlier, &sent, loads);
        }
        // A moving arm is no longer where its planner saw it, and is not expected to be.
        let is_moving = trajectory.is_some_and(|it| it.phase == Phase::Playing);
        let seen =
            first.filter(|first| is_moving && first.t == 0.0 && is_within_a_stop(rules, &first.q, &sent));
        Plan::new(rules, &self.waypoints, seen.map_or(&sent, |first| &first.q), loads)
    }
}

fn is_within_a_stop(rules: &Rules, one: &Joints, other: &Joints) -> bool {
    let dynamics = &rules.trajectories;
    dynamics
        .limits
        .iter()
        .enumerate()
        .all(|(j, it)| (one[j] - other[j]).abs() <= 0.5 * it.speed * dynamics.longest_stop())
}

/// A trajectory that waits for its turn.
struct Next {
    seq: u64,
    waypoints: Arc<[Waypoint]>,
    /// Where the arm was when it passed, if another was playing then, which has to stop first.
    passed_at: Option<Joints>,
}

/// One that the core has been told of.
struct Current {
    seq: u64,
    number: u64,
    plan: Plan,
    /// How many of its control points have been sent, and may be.
    sent: usize,
    allowed: usize,
}

/// One planner's trajectories. A new one replaces the one that plays, once it has passed its check.
#[derive(Default)]
pub struct Feeder {
    view: Option<View>,
    /// Those that have yet to be checked, oldest first; the one that is being checked; and one that has passed.
    waiting: VecDeque<Next>,
    checking: Option<(Next, View)>,
    replacement: Option<Next>,
    current: Option<Current>,
    /// The one that is being checked has been cancelled.
    is_withdrawn: bool,
    actions: VecDeque<Action>,
}

impl Feeder {
    /// So many trajectories may wait for their check. Any more are refused.
    const MOST_WAITING: usize = 8;

    /// The planner has sent a trajectory.
    pub fn submit(&mut self, seq: u64, waypoints: Arc<[Waypoint]>) {
        let held: usize = self.waiting.iter().map(|next| next.waypoints.len()).sum();
        if self.waiting.len() < Self::MOST_WAITING && held < super::MOST_WAYPOINTS {
            self.waiting.push_back(Next { seq, waypoints, passed_at: None });
        } else {
            self.actions.push_back(Action::Refused(seq, Refusal::Busy));
        }
    }

    /// The planner has cancelled all of them.
    pub fn cancel(&mut self) {
        let unplayed = self.replacement.take().into_iter().chain(self.waiting.drain(..));
        self.actions.extend(unplayed.map(|next| Action::Ended(next.seq, Phase::Cancelled)));
        self.is_withdrawn = self.checking.is_some();
        self.actions.push_back(Action::Send(Message::Cancel));
    }

    /// The core's status has come.
    pub fn see(&mut self, view: View) {
        self.view = Some(view);
        let Some(current) = &mut self.current else { return };
        match view.trajectory.filter(|progress| progress.header.number == current.number) {
            Some(progress) if progress.phase.is_over() => {
                self.actions.push_back(Action::Ended(current.seq, progress.phase));
                self.current = None;
            }
            Some(progress) => current.allowed = (progress.played / STEP) as usize + LEAD,
            None => {}
        }
    }

    /// The result of the last [`Action::Check`] has come.
    pub fn checked(&mut self, result: Result<Plan, Rejection>) {
        let Some((next, view)) = self.checking.take() else { return };
        let was_playing = view.trajectory.is_some_and(|it| !it.phase.is_over());
        match result {
            _ if std::mem::take(&mut self.is_withdrawn) => {
                self.actions.push_back(Action::Ended(next.seq, Phase::Cancelled))
            }
            Err(rejection) => {
                self.actions.push_back(Action::Send(Message::Rejected(rejection.violation)));
                self.actions.push_back(Action::Rejected(next.seq, rejection));
            }
            Ok(_) if was_playing || self.current.is_some() => {
                let superseded = self.replacement.replace(Next { passed_at: Some(view.sent), ..next });
                self.actions.extend(superseded.map(|it| Action::Ended(it.seq, Phase::Cancelled)));
                self.actions.push_back(Action::Send(Message::Replace));
            }
            Ok(plan) => {
                let number = view.trajectory.map_or(1, |last| last.header.number.wrapping_add(1));
                let goal = plan.points.last().map_or(view.sent, |last| last.q);
                let header = Header { number, points: plan.points.len(), from: plan.from, goal };
                self.actions.push_back(Action::Accepted(next.seq, plan.seconds));
                self.actions.push_back(Action::Send(Message::Trajectory(header)));
                self.current = Some(Current { seq: next.seq, number, plan, sent: 0, allowed: LEAD });
            }
        }
    }

    /// That check has not come to an end, so it has passed nothing.
    pub fn abandon_check(&mut self) {
        self.is_withdrawn = false;
        self.actions.extend(self.checking.take().map(|(next, _)| Action::Ended(next.seq, Phase::Aborted)));
    }

    /// The next thing to do, if any.
    pub fn poll(&mut self) -> Option<Action> {
        self.actions.pop_front().or_else(|| self.feed()).or_else(|| self.begin_check())
    }

    /// The planner's number for the trajectory that the core has under this one.
    pub fn seq_of(&self, number: u64) -> Option<u64> {
        self.current.as_ref().filter(|current| current.number == number).map(|current| current.seq)
    }

    /// Whether every trajectory is over.
    pub fn is_idle(&self) -> bool {
        let is_held = self.checking.is_some() || self.replacement.is_some() || self.current.is_some();
        !is_held && self.waiting.is_empty() && self.actions.is_empty()
    }

    fn feed(&mut self) -> Option<Action> {
        let current = self.current.as_mut().filter(|current| current.sent < current.allowed)?;
        let point = *current.plan.points.get(current.sent)?;
        current.sent += 1;
        Some(Action::Send(Message::ControlPoint(point)))
    }

    fn begin_check(&mut self) -> Option<Action> {
        let view = self.view.filter(|_| self.checking.is_none())?;
        // Until the status shows the current one, it says nothing of where the arm will be.
        let is_shown =
            |current: &Current| view.trajectory.is_some_and(|it| it.header.number == current.number);
        self.current.as_ref().is_none_or(is_shown).then_some(())?;
        let next =
            self.replacement.take_if(|_| self.current.is_none()).or_else(|| self.waiting.pop_front())?;
        if !view.follows {
            return Some(Action::Refused(next.seq, Refusal::NotRunning));
        }
        let check = Check { waypoints: next.waypoints.clone(), view, passed_at: next.passed_at };
        self.checking = Some((next, view));
        Some(Action::Check(check))
    }
}
