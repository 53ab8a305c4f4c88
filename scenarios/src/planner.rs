//! The simulated planner: a CANopen master with a job, and whatever a script makes it do.

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{Command, DriveState, Feedback, Goal, Master};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::{Scale, master_settings};

use crate::injector::{Injector, Label};
use crate::job::{Task, Tasks};
use crate::moves::{Move, Shape};
use crate::script::Injection;
use crate::{Action, Script, Stream};

/// The arm is "at speed" when a joint has this share of its speed limit, or of the speed that it can
/// gain in a second.
const AT_SPEED: f64 = 0.25;

/// What the planner did in one cycle.
#[derive(Default)]
pub struct Turn {
    /// The injection that began.
    pub began: Option<Action>,
    /// The targets that it sent for the drives to follow, in counts, and whether they were honest.
    pub(crate) issued: Option<(Vec<i32>, Label)>,
}

/// Boots and enables the drives, runs its job, and starts again after any fault once it may.
pub struct Planner {
    cell: Cell,
    master: Master,
    tasks: Tasks,
    pub(crate) injector: Injector,
    /// The task at hand and the cycles spent on it; None until the drives are enabled.
    task: Option<(Task, u32)>,
    /// The honest setpoint, and whether it is on the move.
    pose: Joints,
    at_speed: bool,
    /// Cycles since the drives were first enabled.
    cycles: u64,
    /// How far beyond a limit the next move is to go, and whether this one is going there.
    limit_run: (Option<[f64; 2]>, bool),
    finishing: bool,
    silent_until: f64,
    delayed_until: f64,
    delayed: Vec<Frame>,
}

impl Planner {
    /// A planner for `cell` that follows `script`, with its choices drawn from `seed`.
    pub fn new(cell: &Cell, script: &Script, seed: u64) -> Self {
        let is_free = |node: &u8| cell.joints.iter().all(|joint| joint.drive.node != *node);
        let own_node = (1..=127).rev().filter(|&node| node != cell.drives.supervisor_node).find(is_free);
        let tasks = Tasks::new(script.job.clone(), script.pace, Stream::Job.seeded(seed));
        Self {
            cell: cell.clone(),
            master: Master::new(master_settings(cell, own_node.expect("a cell has at most 12 nodes"))),
            pose: tasks.start(cell),
            tasks,
            injector: Injector::new(script, Stream::Attack.seeded(seed)),
            task: None,
            at_speed: false,
            cycles: 0,
            limit_run: (None, false),
            finishing: false,
            silent_until: 0.0,
            delayed_until: 0.0,
            delayed: Vec::new(),
        }
    }

    /// Its honest setpoint; at first, where it expects the arm.
    pub fn pose(&self) -> &Joints {
        &self.pose
    }

    /// Seconds since the drives were first enabled, which is the script's clock.
    pub fn job_time(&self) -> f64 {
        self.cycles as f64 * self.cell.cycle.as_secs_f64()
    }

    /// Whether the drives report a fault, as they do when the supervisor has shut the arm down.
    pub fn sees_fault(&self) -> bool {
        self.feedback().any(|feedback| feedback.is_some_and(|feedback| feedback.state == DriveState::Fault))
    }

    /// End the job after the task at hand, and disable the drives.
    pub fn finish(&mut self) {
        self.finishing = true;
    }

    /// Whether that has been done.
    pub fn has_finished(&self) -> bool {
        self.finishing && self.task.is_none()
    }

    /// Do `action` as soon as it can be done, at speed if `at_speed`.
    pub fn inject(&mut self, action: Action, at_speed: bool) {
        self.injector
            .schedule(0.0, Injection { at: 0.0, spread: 0.0, at_speed, every: None, until: None, action });
    }

    /// Take in a frame from its bus.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        self.master.handle_frame(frame, send);
    }

    /// Send one cycle's frames.
    pub fn cycle(&mut self, send: &mut impl FnMut(Frame)) -> Turn {
        let enabled = self.all_drives(|state| state == DriveState::OperationEnabled);
        let t = self.job_time();
        let began = (self.cycles > 0).then(|| self.injector.due(&self.cell, t, self.at_speed)).flatten();
        self.cycles += u64::from(enabled || self.cycles > 0);
        let steps = began.as_ref().map_or(1, |action| self.begin(action));
        let (goal, halt) = self.advance(enabled, steps);

        let mut q = self.pose;
        let following = enabled && goal == Goal::Enabled && !halt;
        let label = following.then(|| match self.limit_run {
            (_, true) if self.is_out_of_range() => Label::Corrupted,
            (_, true) => Label::Doomed,
            _ => self.injector.tamper(&self.cell, &mut q),
        });
        let targets: Vec<i32> =
            self.cell.joints.iter().zip(q).map(|(joint, q)| joint.drive.counts(q)).collect();
        let reset_fault = self.sees_fault();
        let commands: Vec<_> =
            targets.iter().map(|&target| Command { goal, target, reset_fault, halt }).collect();

        let silent = t < self.silent_until;
        if !silent {
            _ = self.master.cycle(&commands, &mut |frame| self.delayed.push(frame));
        }
        if t >= self.delayed_until {
            self.delayed.drain(..).for_each(send);
        }
        Turn { began, issued: label.filter(|_| !silent).map(|label| (targets, label)) }
    }

    /// Begin an action, and say by how many cycles the job moves on in this one.
    fn begin(&mut self, action: &Action) -> u32 {
        match *action {
            Action::Slip {} => return if self.injector.toss() { 0 } else { 2 },
            Action::LimitRun { beyond } => self.limit_run.0 = Some(beyond),
            Action::Silence { seconds } => self.silent_until = self.job_time() + seconds,
            Action::Delay { seconds } => self.delayed_until = self.job_time() + seconds,
            Action::Disable {} => self.task = Some((Task::Disable(0.0), 0)),
            Action::Reset {} => self.silent_until = 0.0,
            _ => {}
        }
        1
    }

    /// Move the job on, and say what the drives are to do: their goal, and whether to halt.
    fn advance(&mut self, enabled: bool, steps: u32) -> (Goal, bool) {
        let dt = self.cell.cycle.as_secs_f64();
        let before = self.pose;
        let (mut goal, mut halt) = (Goal::Enabled, false);
        if !enabled && !matches!(self.task, Some((Task::Disable(_), _))) {
            (self.task, self.limit_run.1) = (None, false);
        }
        let unpowered = self.all_drives(|state| !state.is_powered());

        let finished = match &mut self.task {
            None => enabled,
            Some((task, cycles)) => {
                *cycles += steps;
                let t = f64::from(*cycles) * dt;
                match task {
                    Task::Move(planned) => {
                        self.pose = planned.at(t);
                        t >= planned.duration()
                    }
                    Task::Play(setpoints) => {
                        self.pose = setpoints.get(*cycles as usize).copied().unwrap_or(self.pose);
                        *cycles as usize >= setpoints.len()
                    }
                    Task::Pause(seconds) => t >= *seconds,
                    // The supervisor takes a few cycles to listen again.
                    Task::Halt(seconds) => {
                        halt = t < *seconds;
                        t >= *seconds + 0.1 + 2.0 * dt
                    }
                    Task::Disable(seconds) => {
                        goal = Goal::Disabled;
                        t >= *seconds && unpowered
                    }
                }
            }
        };
        if finished {
            self.task = (goal == Goal::Enabled).then(|| (self.next_task(), 0));
        }
        if !enabled {
            self.pose = self.measured();
            // After a fault, wait for it to clear before asking again.
            goal = if self.sees_fault() { Goal::Disabled } else { goal };
        }
        let mut moved = self.cell.joints.iter().zip(before.iter().zip(&self.pose));
        self.at_speed = enabled
            && moved.any(|(joint, (old, new))| {
                (new - old).abs() >= AT_SPEED * joint.job.speed.min(joint.job.acceleration) * dt
            });
        (goal, halt)
    }

    fn next_task(&mut self) -> Task {
        if self.finishing {
            return Task::Disable(0.0);
        }
        let Some(beyond) = self.limit_run.0.take() else { return self.tasks.next(&self.cell, self.pose) };
        self.limit_run.1 = true;
        let to = self.injector.past_a_limit(&self.cell, self.pose, beyond);
        Task::Move(Box::new(Move::new(&self.cell, self.pose, to, Shape::Racing, self.tasks.pace())))
    }

    fn is_out_of_range(&self) -> bool {
        self.cell.joints.iter().zip(self.pose).any(|(joint, q)| q < joint.hard.lower || q > joint.hard.upper)
    }

    fn feedback(&self) -> impl Iterator<Item = Option<Feedback>> {
        (0..self.cell.joints.len()).map(|j| self.master.axis(j).feedback())
    }

    fn all_drives(&self, test: impl Fn(DriveState) -> bool) -> bool {
        self.feedback().all(|feedback| feedback.is_some_and(|feedback| test(feedback.state)))
    }

    fn measured(&self) -> Joints {
        let mut pose = self.pose;
        for ((q, joint), feedback) in pose.iter_mut().zip(&self.cell.joints).zip(self.feedback()) {
            *q = feedback.map_or(*q, |feedback| joint.drive.position(feedback.position, *q));
        }
        pose
    }
}
