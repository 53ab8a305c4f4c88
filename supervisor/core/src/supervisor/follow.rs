//! Following the planner for one cycle: the setpoints that are due go down the path, and a proposal comes out.

use std::time::Duration;

use armwarden_dynamics::{MAX_JOINTS, Motion};
use armwarden_kernel::{Kernel, Setpoint};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::{Mode, Trigger};
use crate::bus::{BusPort, MOST_DUE};
use crate::network::{NetworkPort, Step};
use crate::path::{Aim, Context, SetpointPath};
use crate::settings::Targets;
use crate::{Cause, CellSettings, Rules, Verdict};

/// The planner's two ports, and the path that their setpoints share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Follower {
    pub bus: BusPort,
    pub network: NetworkPort,
    pub path: SetpointPath,
    /// Cycles in motion since the last setpoint.
    pub silent: u32,
    /// While holding, the cycles since the setpoints have been good again.
    pub rejoining: u32,
}

/// A master's targets, the positions that they stand for in counts, and the verdict on them.
pub(super) struct Judged {
    pub targets: Targets,
    pub positions: [i32; MAX_JOINTS],
    pub verdict: Verdict,
}

/// What came of one cycle of following.
#[derive(Default)]
pub(super) struct Progress {
    /// Without one, the arm brakes.
    pub setpoint: Option<Setpoint>,
    pub judged: ArrayVec<Judged, MOST_DUE>,
    /// That on a target which is being approached.
    pub goal_verdict: Option<Verdict>,
    /// The arm is moving, and its setpoint has not come.
    pub is_late: bool,
    pub trigger: Option<Trigger>,
    pub shutdown: Option<Cause>,
}

impl Follower {
    pub fn new(cell: &CellSettings, is_latched: bool) -> Self {
        let (network, path, silent, rejoining) = Default::default();
        Self { bus: BusPort::new(cell, is_latched), network, path, silent, rejoining }
    }

    /// Whether the planner asks to be followed.
    pub fn is_wanted(&self, cell: &CellSettings) -> bool {
        self.network.period().is_some() || self.bus.wants_to_move(cell)
    }

    /// Begin a stream from where the `kernel` has the arm.
    pub fn start(&mut self, cell: &CellSettings, rules: &Rules, kernel: &Kernel) {
        let pose = kernel.sent().map(|motion| motion.q);
        self.path.start_at(rules, &pose);
        self.silent = 0;
        match self.network.period() {
            Some(_) => self.network.start_at(cell, rules, pose),
            None => self.bus.open(),
        }
    }

    /// Go one cycle in a `mode` that follows the planner.
    pub fn step(&mut self, context: Context, kernel: &Kernel, mode: Mode, now: Duration) -> Progress {
        let mut progress = match self.network.period() {
            Some(_) => self.follow_network(context, kernel),
            None if mode == Mode::Approaching => self.approach(context, kernel, now),
            None => self.follow_bus(context, kernel, now),
        };
        progress.setpoint = progress.setpoint.filter(|_| progress.shutdown.is_none());
        progress
    }

    fn follow_bus(&mut self, context: Context, kernel: &Kernel, now: Duration) -> Progress {
        let (Context { cell, rules, .. }, mut progress) = (context, Progress::default());
        let rests = self.path.master_rests(context);
        let due = self.bus.buffer.take(cell, now, rests);
        // A move that ended properly stays on its last setpoint, where a stop would overshoot by a count or two.
        let is_exact = !rules.kernel.mode.is_compliant() && !self.path.is_steering();
        let is_coming_to_rest = rests && is_exact && kernel.sent().iter().any(|it| *it != Motion::rest(it.q));
        if due.is_empty() && self.bus.has_ended() && !is_coming_to_rest {
            return Progress { trigger: Some(Trigger::StreamEnded), ..progress };
        }
        progress.is_late = due.is_empty() && !rests;
        if self.count_silence(progress.is_late) >= rules.cycles(cell.planner.silence) {
            return Progress { shutdown: Some(Cause::PlannerSilent), ..progress };
        }
        for targets in due.iter().map(|setpoint| setpoint.targets) {
            if cell.planner.approach_speed.is_some() {
                self.path.commanded = cell.positions(&targets, &self.path.commanded);
                if self.path.check.check_distance(rules, &self.path.commanded).is_err() {
                    return Progress { trigger: Some(Trigger::FarTarget), ..progress };
                }
            }
            let verdict = self.path.judge_targets(context, &targets);
            _ = progress.judged.try_push(Judged {
                targets,
                positions: cell.counts(&self.path.commanded),
                verdict,
            });
            if verdict.shutdown.is_some() {
                return Progress { shutdown: verdict.shutdown, ..progress };
            }
        }
        Progress { setpoint: self.path.follow_targets(context, kernel), ..progress }
    }

    /// Go toward the master's latest target. On the way it may change its mind as it likes.
    fn approach(&mut self, Context { cell, rules, .. }: Context, kernel: &Kernel, now: Duration) -> Progress {
        let latest = self.bus.buffer.take(cell, now, true).pop();
        if latest.is_none() && self.bus.has_ended() {
            return Progress { trigger: Some(Trigger::StreamEnded), ..Progress::default() };
        }
        let goal_verdict = latest.map(|setpoint| {
            self.path.commanded = cell.positions(&setpoint.targets, &self.path.commanded);
            self.path.judge_goal(rules)
        });
        // The arm waits while the master is silent.
        let is_heard = self.count_silence(latest.is_none()) < rules.cycles(cell.planner.silence);
        let speed = cell.planner.approach_speed.filter(|_| is_heard);
        let setpoint = speed.and_then(|speed| self.path.approach(rules, kernel, speed));
        Progress {
            setpoint,
            goal_verdict,
            trigger: (setpoint.is_some() && self.path.has_arrived(rules)).then_some(Trigger::Arrived),
            shutdown: goal_verdict.and_then(|verdict| verdict.shutdown),
            ..Progress::default()
        }
    }

    fn follow_network(&mut self, Context { cell, rules, .. }: Context, kernel: &Kernel) -> Progress {
        match self.network.step(cell, rules, self.path.check.planner_rests(rules)) {
            Step::Follow { aim, is_late } => {
                self.count_silence(is_late);
                let due = self.network.bad_setpoint().or(aim.map(|aim| aim.map(|motion| motion.q)));
                self.path.commanded = due.unwrap_or(self.path.commanded);
                let setpoint = aim.map(|aim| self.path.follow(rules, kernel, &Aim::new(aim, true), None));
                Progress { setpoint, is_late, ..Progress::default() }
            }
            Step::Ended => {
                self.network.disable();
                Progress { trigger: Some(Trigger::StreamEnded), ..Progress::default() }
            }
            Step::Silent => Progress { shutdown: Some(Cause::PlannerSilent), ..Progress::default() },
        }
    }

    fn count_silence(&mut self, is_silent: bool) -> u32 {
        self.silent = if is_silent { self.silent.saturating_add(1) } else { 0 };
        self.silent
    }
}
