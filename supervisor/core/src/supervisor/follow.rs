//! Following the planner for one cycle: the setpoints that are due go down the path, and a proposal comes out.

use std::time::Duration;

use armwarden_canbridge::family;
use armwarden_dynamics::{MAX_JOINTS, Motion};
use armwarden_kernel::{Kernel, Limit, Setpoint, Violation};
use arrayvec::ArrayVec;
use itertools::izip;
use serde::{Deserialize, Serialize};

use super::overrides::Overrides;
use super::{Mode, Trigger};
use crate::bus::{BusPort, MOST_DUE};
use crate::network::{NetworkPort, Step};
use crate::path::{Aim, Context, Pace, SetpointPath};
use crate::settings::{PlannerInput, Targets};
use crate::targets::{Target, TargetFollower};
use crate::{Cause, CellSettings, Rules, Verdict, separation, trajectory};

/// A timed stream stays where the arm is for as long as it is within this share of each following error.
const STAYS: f64 = 0.1;

/// The planner's two ports, and the path that their setpoints share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Follower {
    pub bus: BusPort,
    pub network: NetworkPort,
    pub targets: TargetFollower,
    pub path: SetpointPath,
    pub overrides: Overrides,
    /// The share of the top speeds that the people around leave the arm.
    pub separation_scale: f64,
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
    /// That on a far target: one that is being approached, or a set-point of profile position.
    pub goal_verdict: Option<Verdict>,
    /// The arm is moving, and its setpoint has not come.
    pub is_late: bool,
    /// The planner leaves the motion to us, so steering alters nothing.
    pub is_own_motion: bool,
    pub trigger: Option<Trigger>,
    pub shutdown: Option<Cause>,
}

impl Follower {
    pub fn new(cell: &CellSettings, is_latched: bool) -> Self {
        let (network, targets, path, overrides, silent, rejoining) = Default::default();
        let (bus, separation_scale) = (BusPort::new(cell, is_latched), 1.0);
        Self { bus, network, targets, path, overrides, separation_scale, silent, rejoining }
    }

    /// Make the `rules` those of its stream and its overrides.
    pub fn adapt(&self, cell: &CellSettings, rules: &mut Rules) {
        rules.speed_override = self.overrides.share();
        rules.retime(cell, self.network.period());
    }

    /// Begin a cycle: find how fast the arm may go among the people that the `kernel` knows of.
    pub fn keep_separation(&mut self, rules: &Rules, kernel: &Kernel) {
        let sighting = kernel.safeguards().sighting.as_ref();
        self.separation_scale = sighting.map_or(1.0, |it| separation::speed_scale(rules, it, kernel.sent()));
    }

    /// The share of its top speeds that the safeguards leave the arm.
    pub fn scale(&self, kernel: &Kernel) -> f64 {
        if kernel.safeguards().stop.is_some() { 0.0 } else { self.separation_scale }
    }

    /// The kernel has refused a step. If that was for a safeguard, which no planner is blamed for, a trajectory is
    /// interrupted and a timed stream ended. The follower of targets goes on from wherever the arm is.
    pub fn refused(&mut self, cell: &CellSettings, rules: &Rules, kernel: &Kernel, refusal: &Violation) {
        let safeguards = kernel.safeguards();
        let is_for_a_safeguard = match refusal.limit {
            Limit::Separation => true,
            Limit::Clearance { .. } => !(refusal.zone() & safeguards.zones).is_empty(),
            Limit::ToolSpeed | Limit::ElbowSpeed => {
                safeguards.reduced && self.network.trajectory.is_active()
                    || rules.kernel.workspace.slow_zones(safeguards.zones).any(|it| it.switched.is_some())
            }
            _ => false,
        };
        if is_for_a_safeguard
            || safeguards.reduced && matches!(refusal.limit, Limit::ToolSpeed | Limit::ElbowSpeed)
        {
            self.path.excuse_refusal();
        }
        if is_for_a_safeguard && self.network.trajectory.is_active() {
            self.network.trajectory.interrupt(refusal.limit == Limit::Separation);
        } else if is_for_a_safeguard && self.is_timed(cell) {
            self.path.is_too_fast |= !self.stays(rules, kernel);
        }
    }

    fn is_timed(&self, cell: &CellSettings) -> bool {
        cell.planner.input == PlannerInput::Setpoints && !self.network.trajectory.is_active()
    }

    /// Whether a timed stream asks for nothing but where the arm comes to rest. A master that sets torques always does
    /// more, since its loop would wind up.
    fn stays(&self, rules: &Rules, kernel: &Kernel) -> bool {
        let sets_torques = rules.kernel.mode.is_compliant() && self.network.period().is_none();
        !sets_torques
            && izip!(&rules.kernel.joints, self.path.commanded, kernel.stop_pose())
                .all(|(joint, asked, q)| (asked - q).abs() <= STAYS * joint.following_error)
    }

    /// Whether the planner asks to be followed.
    pub fn is_wanted(&self, cell: &CellSettings) -> bool {
        self.network.period().is_some() || self.bus.wants_to_move(cell)
    }

    /// Begin a stream from where the `kernel` has the arm.
    pub fn start(&mut self, cell: &CellSettings, rules: &Rules, kernel: &Kernel) {
        let pose = kernel.sent().map(|motion| motion.q);
        self.path.start_at(rules, &pose);
        if cell.planner.input == PlannerInput::Targets {
            self.targets.start_at(rules, &pose);
        }
        self.silent = 0;
        match self.network.period() {
            Some(_) => self.network.start_at(cell, rules, pose),
            None => self.bus.open(),
        }
    }

    /// Go one cycle in a `mode` that follows the planner.
    pub fn step(&mut self, context: Context, kernel: &Kernel, mode: Mode, now: Duration) -> Progress {
        let is_timed = self.is_timed(context.cell);
        let mut progress = match self.network.period() {
            Some(_) if self.network.trajectory.is_active() => self.play_trajectory(context, kernel),
            Some(_) if is_timed => self.follow_network(context, kernel),
            Some(_) if self.network.is_finishing() => self.end_network(),
            Some(_) => self.follow_target(context, kernel, Progress::default()),
            None if !is_timed => self.follow_bus_targets(context, kernel, now),
            None if mode == Mode::Approaching => self.approach(context, kernel, now),
            None => self.follow_bus(context, kernel, now),
        };
        let is_overdue = self.overrides.is_overdue(context.rules.kernel.cycle);
        self.path.is_too_fast |=
            is_timed && is_overdue && exceeds_override(context.rules, kernel, self.overrides.operator);
        let is_stopped = kernel.safeguards().stop.is_some();
        self.path.is_too_fast |= is_timed && is_stopped && !self.stays(context.rules, kernel);
        progress.is_own_motion |= is_stopped;
        progress.setpoint = progress.setpoint.filter(|_| progress.shutdown.is_none() && !is_stopped);
        progress
    }

    fn follow_bus(&mut self, context: Context, kernel: &Kernel, now: Duration) -> Progress {
        let (Context { cell, rules, .. }, mut progress) = (context, Progress::default());
        let rests = self.path.master_rests(context);
        let due = self.bus.buffer.take(cell, now, rests);
        if due.is_empty() && self.bus.has_ended() && !(rests && self.is_coming_to_rest(rules, kernel)) {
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
                self.path.was_held |= is_late;
                let setpoint =
                    aim.map(|aim| self.path.follow_stream(rules, kernel, &Aim::new(aim, true), None));
                Progress { setpoint, is_late, ..Progress::default() }
            }
            Step::Ended if self.is_coming_to_rest(rules, kernel) => {
                let aim = Aim::new(kernel.sent().map(|motion| Motion::rest(motion.q)), true);
                Progress {
                    setpoint: Some(self.path.follow(rules, kernel, &aim, None)),
                    ..Progress::default()
                }
            }
            Step::Ended => self.end_network(),
            Step::Silent => Progress { shutdown: Some(Cause::PlannerSilent), ..Progress::default() },
        }
    }

    /// A move that ended properly stays on its last setpoint, where a stop would overshoot by a count or two.
    fn is_coming_to_rest(&self, rules: &Rules, kernel: &Kernel) -> bool {
        let is_exact = !rules.kernel.mode.is_compliant() && !self.path.is_steering();
        is_exact && kernel.sent().iter().any(|it| *it != Motion::rest(it.q))
    }

    fn end_network(&mut self) -> Progress {
        self.network.disable();
        Progress { trigger: Some(Trigger::StreamEnded), ..Progress::default() }
    }

    fn play_trajectory(&mut self, Context { cell, rules, .. }: Context, kernel: &Kernel) -> Progress {
        let (scale, steered, is_paused) =
            (self.separation_scale, self.path.is_steering(), self.network.is_paused);
        let mut step = self.network.trajectory.step(rules, kernel, scale, steered, is_paused);
        if !self.network.trajectory.is_active() {
            // Whatever was refused while it played, the last good motion is no longer being held.
            self.path.count_alone(rules, None);
            self.start(cell, rules, kernel);
            step = trajectory::Step::Stay;
        }
        let aim = match step {
            trajectory::Step::Follow(aim) => aim,
            trajectory::Step::Stay => Aim::new(kernel.sent().map(|motion| Motion::rest(motion.q)), true),
            trajectory::Step::Brake => return Progress { is_own_motion: true, ..Progress::default() },
        };
        self.path.commanded = aim.motion.map(|motion| motion.q);
        Progress {
            setpoint: Some(self.path.follow(rules, kernel, &aim, None)),
            is_own_motion: !matches!(aim.pace, Pace::Quickest),
            ..Progress::default()
        }
    }

    fn follow_bus_targets(&mut self, context: Context, kernel: &Kernel, now: Duration) -> Progress {
        let (Context { cell, rules, .. }, mut progress) = (context, Progress::default());
        let due = self.bus.buffer.take(cell, now, true);
        if due.is_empty() && self.bus.has_ended() {
            return Progress { trigger: Some(Trigger::StreamEnded), ..progress };
        }
        if self.bus.is_profiled() {
            let taken = self.targets.receive_profiles(
                cell,
                rules,
                &self.bus.profiles(),
                &kernel.sent().map(|it| it.q),
            );
            self.path.commanded = *self.targets.latest();
            let goal_verdict = taken.map(|taken| self.path.count_alone(rules, taken.err()));
            let shutdown = goal_verdict.and_then(|verdict| verdict.shutdown);
            return self.follow_target(context, kernel, Progress { goal_verdict, shutdown, ..progress });
        }
        for targets in due.iter().map(|setpoint| setpoint.targets) {
            let mut q = cell.positions(&targets, self.targets.latest());
            // An MIT-type master polls a drive by a frame with no stiffness, whose position means nothing.
            let polls = |target: &family::Target| cell.drives.mode.is_compliant() && target.kp == 0;
            izip!(&mut q, targets, self.targets.latest())
                .filter(|(_, target, _)| polls(target))
                .for_each(|(q, _, latest)| *q = *latest);
            let verdict = self.judge_target(cell, rules, Target { t: self.targets.clock(), q });
            _ = progress.judged.try_push(Judged { targets, positions: cell.counts(&q), verdict });
            progress.shutdown = progress.shutdown.or(verdict.shutdown);
        }
        self.follow_target(context, kernel, progress)
    }

    pub fn judge_target(&mut self, cell: &CellSettings, rules: &Rules, target: Target) -> Verdict {
        self.path.commanded = target.q;
        let violation = self.targets.receive(cell, rules, target).err();
        self.path.count_alone(rules, violation)
    }

    fn follow_target(
        &mut self,
        Context { cell, rules, .. }: Context,
        kernel: &Kernel,
        progress: Progress,
    ) -> Progress {
        let scale = if self.network.is_paused { 0.0 } else { self.scale(kernel) };
        let aim = self.targets.step(cell, rules, kernel, scale);
        Progress {
            setpoint: Some(self.path.follow(rules, kernel, &aim, None)),
            is_own_motion: true,
            ..progress
        }
    }

    fn count_silence(&mut self, is_silent: bool) -> u32 {
        self.silent = if is_silent { self.silent.saturating_add(1) } else { 0 };
        self.silent
    }
}

/// Whether the arm is sent surely faster than this `percent` of its limits. A planner times its own stream, so
/// only the operator's override binds it.
fn exceeds_override(rules: &Rules, kernel: &Kernel, percent: u8) -> bool {
    rules.kernel.joints.iter().zip(kernel.sent()).any(|(joint, motion)| {
        motion.v.abs() > f64::from(percent) / 100.0 * joint.job.speed + joint.estimation.speed_uncertainty
    })
}
