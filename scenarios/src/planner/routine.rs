//! What a simulated planner wants in each of its cycles: its job, and whatever a script makes of it.

use armwarden_canbridge::family::Goal;
use armwarden_config::{Cell, Joint};
use armwarden_dynamics::{Joints, Motion, Motions, parts};
use armwarden_supervisor::plausibility::Claims;

use crate::planner::adversary::Adversary;
use crate::planner::injector::{Injector, Label};
use crate::planner::job::{Task, Tasks};
use crate::planner::moves::{Move, Shape};
use crate::planner::pump::stroke;
use crate::script::{Fields, Injection};
use crate::{Action, Script, Stream};

/// The arm is "at speed" when a joint has this share of its speed limit, or of the speed that it can
/// gain in a second.
const AT_SPEED: f64 = 0.25;
/// A job that has not been in so many seconds has short moves, or a slow zone. It is at speed in the middle of each move.
const SLOW_JOB_AFTER: f64 = 4.0;

/// A halt in the middle of a move lasts until the arm has stood for this many seconds.
const SETTLING: f64 = 0.2;

/// What a planner knows of the arm.
#[derive(Clone, Copy)]
pub struct View {
    /// Every drive follows setpoints.
    pub enabled: bool,
    /// None has torque.
    pub unpowered: bool,
    /// The arm has been shut down.
    pub fault: bool,
    /// Where the joints are.
    pub measured: Joints,
}

/// What it does in one cycle.
pub(crate) struct Intent {
    pub began: Option<Action>,
    /// The honest move that began.
    pub planned: Option<Move>,
    pub goal: Goal,
    pub halt: bool,
    /// The honest motion, and the setpoint.
    pub motion: Motions,
    pub q: Joints,
    pub claims: Claims,
    /// None unless the drives are to follow the setpoint.
    pub label: Option<Label>,
    /// It sends nothing; or what it sends is held up.
    pub silent: bool,
    pub delayed: bool,
}

/// Runs a job while the drives are enabled, and starts again after any fault once it may.
pub struct Routine {
    cell: Cell,
    /// Seconds between two cycles.
    period: f64,
    fields: Fields,
    has_thresholds: bool,
    tasks: Tasks,
    pub(crate) injector: Injector,
    /// The task at hand and the seconds spent on it; None until the drives are enabled.
    task: Option<(Task, f64)>,
    motion: Motions,
    /// Cycles since the drives were first enabled.
    cycles: u64,
    /// The attack that is to replace the next move, and whether one has replaced this one.
    hijack: Option<Action>,
    hijacked: bool,
    returning: bool,
    /// The job's last task was a move.
    has_moved: bool,
    /// The seconds into that move at which the arm hits something.
    hit_after: Option<f64>,
    /// The seconds for which the arm has been pumped.
    pumped: Option<f64>,
    /// How it steers, once it has given up the job.
    adversary: Option<Adversary>,
    /// It has halted in the middle of a move, and so has to go on from where the arm stops.
    interrupted: bool,
    was_enabled: bool,
    has_been_fast: bool,
    finishing: bool,
    silent_until: f64,
    delayed_until: f64,
}

impl Routine {
    pub(crate) fn new(cell: &Cell, script: &Script, seed: u64) -> Self {
        let tasks = Tasks::new(cell, script, Stream::Job.seeded(seed));
        Self {
            cell: cell.clone(),
            period: script.network.map_or(cell.cycle.as_secs_f64(), |network| network.period),
            fields: script.network.map_or(Fields::Positions, |network| network.fields),
            has_thresholds: script.job_thresholds,
            motion: tasks.start(cell).map(Motion::rest),
            tasks,
            injector: Injector::new(script, false, Stream::Attack.seeded(seed)),
            task: None,
            cycles: 0,
            hijack: None,
            hijacked: false,
            returning: false,
            has_moved: false,
            hit_after: None,
            pumped: None,
            adversary: None,
            interrupted: false,
            was_enabled: false,
            has_been_fast: false,
            finishing: false,
            silent_until: 0.0,
            delayed_until: 0.0,
        }
    }

    /// Its honest setpoint; at first, where it expects the arm.
    pub fn pose(&self) -> Joints {
        self.motion.map(|motion| motion.q)
    }

    /// Seconds since the drives were first enabled, which is the script's clock.
    pub fn job_time(&self) -> f64 {
        self.cycles as f64 * self.period
    }

    /// For how many more seconds the arm is to stay where it is.
    pub(crate) fn stays(&self) -> f64 {
        if let Some((Task::Pause(seconds), t)) = self.task { seconds - t } else { 0.0 }
    }

    /// Whether the arm is on a hijacked move, or on its way back to the job.
    pub(crate) fn is_astray(&self) -> bool {
        self.hijacked || self.returning
    }

    /// Whether its honest setpoint stands still, and will for a moment.
    pub(crate) fn rests(&self) -> bool {
        !matches!(self.task, Some((Task::Move(_) | Task::Play(_) | Task::Steer, _)))
    }

    /// Whether it has given up its job, and steers.
    pub(crate) fn is_steered(&self) -> bool {
        self.adversary.is_some()
    }

    /// Give up the move at hand, and go on from rest at `pose`.
    pub(crate) fn resume_from(&mut self, pose: &Joints) {
        self.motion = pose.map(Motion::rest);
        if let Some(task @ (Task::Move(_), _)) = &mut self.task {
            *task = (Task::Pause(0.0), 0.0);
        }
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

    pub(crate) fn cycle(&mut self, view: View) -> Intent {
        let t = self.job_time();
        let at_speed = self.is_at_speed();
        let began = (self.cycles > 0).then(|| self.injector.due(&self.cell, t, at_speed)).flatten();
        self.cycles += u64::from(view.enabled || self.cycles > 0);
        let steps = began.as_ref().map_or(1.0, |action| self.begin(action));
        let planned = self.advance(view, steps * self.period);
        let (goal, halt) = match self.task {
            Some((Task::Halt(seconds), t)) => (Goal::Enabled, t < seconds),
            Some((Task::Disable(_), _)) => (Goal::Disabled, false),
            // After a fault, wait for it to clear before asking again.
            None if view.fault || self.finishing => (Goal::Disabled, false),
            _ => (Goal::Enabled, false),
        };

        let [mut q, v, a] = parts(&self.motion);
        let mut claims = Claims {
            speed: (self.fields != Fields::Positions).then_some(v),
            effort: (self.fields == Fields::Torques).then(|| self.cell.model.inverse(&q, &v, &a)),
        };
        let label = (view.enabled && goal == Goal::Enabled && !halt).then(|| match self.hijacked {
            true if self.is_past_doubt() => Label::Corrupted(None),
            true => Label::Doomed,
            false => match self.injector.tamper(&self.cell, self.period, &mut q, &mut claims) {
                Label::Untouched if self.adversary.is_some() => Label::Doomed,
                label => label,
            },
        });
        Intent {
            began,
            planned,
            goal,
            halt,
            motion: self.motion,
            q,
            claims,
            label,
            silent: t < self.silent_until,
            delayed: t < self.delayed_until,
        }
    }

    fn is_at_speed(&mut self) -> bool {
        let is_fast = |(joint, motion): (&Joint, Motion)| {
            motion.v.abs() >= AT_SPEED * joint.job.speed.min(joint.job.acceleration)
        };
        let is_fast = self.cell.joints.iter().zip(self.motion).any(is_fast);
        self.has_been_fast |= is_fast;
        let is_mid_move =
            matches!(&self.task, Some((Task::Move(it), t)) if (0.25..0.75).contains(&(t / it.duration())));
        is_fast || is_mid_move && !self.has_been_fast && self.job_time() > SLOW_JOB_AFTER
    }

    /// Begin an action, and say by how many cycles the job moves on in this one.
    fn begin(&mut self, action: &Action) -> f64 {
        match *action {
            Action::Slip {} => return if self.injector.toss() { 0.0 } else { 2.0 },
            _ if action.is_hijack() => self.hijack = Some(action.clone()),
            Action::Steer(ref steering) => {
                self.adversary = Some(Adversary::new(&self.cell, steering));
                if let Some((task @ (Task::Move(_) | Task::Play(_) | Task::Pause(_)), _)) = &mut self.task {
                    (*task, self.hijacked) = (Task::Steer, false);
                }
            }
            Action::Halt { seconds } => {
                (self.task, self.interrupted) = (Some((Task::Halt(seconds.max(SETTLING)), 0.0)), true)
            }
            Action::Silence { seconds } => self.silent_until = self.job_time() + seconds,
            Action::Delay { seconds } => self.delayed_until = self.job_time() + seconds,
            Action::Disable {} => self.task = Some((Task::Disable(0.0), 0.0)),
            Action::Reset {} => {
                (self.silent_until, self.hijack, self.pumped, self.adversary) = (0.0, None, None, None)
            }
            _ => {}
        }
        1.0
    }

    /// Move the job on by `seconds`. Returns the honest move that began, if one did.
    fn advance(&mut self, view: View, seconds: f64) -> Option<Move> {
        let disabling = matches!(self.task, Some((Task::Disable(_), _)));
        let has_moved = |(j, joint): (usize, &Joint)| {
            (view.measured[j] - self.motion[j].q).abs() > 0.1 * joint.drive.following_error
        };
        let is_braking = self.interrupted && self.cell.joints.iter().enumerate().any(has_moved);
        if let (Some((Task::Halt(seconds), t)), true) = (&mut self.task, is_braking) {
            *t = t.min(*seconds - SETTLING);
        }
        let was_enabled = std::mem::replace(&mut self.was_enabled, view.enabled);
        if !view.enabled || !was_enabled || is_braking {
            self.motion = view.measured.map(Motion::rest);
        }
        let (mut task, mut t) = match self.task.take() {
            _ if !view.enabled && !disabling => return None,
            Some((task, t)) => (task, t + seconds),
            None => (Task::Pause(0.0), 0.0),
        };
        let mut planned = None;
        loop {
            let resting = self.pose().map(Motion::rest);
            let (length, motion) = match &task {
                Task::Move(planned) => (planned.duration(), planned.at(t)),
                Task::Play(setpoints) => {
                    let due = setpoints.get((t / self.period).round() as usize).or(setpoints.last());
                    (
                        (setpoints.len() as f64 - 0.5) * self.period,
                        due.map_or(resting, |q| q.map(Motion::rest)),
                    )
                }
                Task::Steer => match self.adversary.as_ref().filter(|_| !self.finishing) {
                    Some(adversary) => (f64::INFINITY, adversary.step(&self.cell, &self.motion, seconds)),
                    None => (0.0, resting),
                },
                Task::Pause(seconds) => (*seconds, resting),
                // The supervisor takes a few cycles to listen again.
                Task::Halt(seconds) => (seconds + 0.1 + 2.0 * self.period, resting),
                Task::Disable(seconds) if t >= *seconds && view.unpowered => return None,
                Task::Disable(_) => (f64::INFINITY, resting),
            };
            // No task is over in no time, or a job of empty moves would never let the cycle end.
            let length = length.max(1e-3);
            self.motion = motion;
            if t < length {
                self.task = Some((task, t));
                return planned;
            }
            // A move begins between two cycles, as a real planner's does. All else waits for a cycle.
            let next = self.next_task();
            t = if matches!(next, Task::Move(_) | Task::Pause(_)) { t - length } else { 0.0 };
            task = match next {
                Task::Halt(_) | Task::Disable(_) if task.ends_in_motion(self.period) => {
                    self.tasks.after_a_rest(next, self.period)
                }
                next => next,
            };
            if let (Task::Move(honest), false) = (&task, self.hijacked) {
                planned = Some(Move::clone(honest));
            }
        }
    }

    fn next_task(&mut self) -> Task {
        let (from, pace) = (self.pose(), self.tasks.pace());
        let hijack = self.hijack.take();
        self.returning = self.hijacked || self.returning && !self.has_moved;
        (self.hijacked, self.hit_after, self.interrupted) = (hijack.is_some(), None, false);
        let (to, shape) = match hijack {
            _ if self.finishing => return Task::Disable(0.0),
            Some(Action::LimitRun { beyond }) => {
                (self.injector.past_a_limit(&self.cell, from, beyond), Shape::Racing)
            }
            Some(Action::Collide { with }) => {
                let course = self.injector.collision_course(&self.cell, from, pace, with.as_deref());
                (self.hijacked, self.hit_after) = (course.is_some(), course.as_ref().map(|course| course.1));
                return course.map_or(Task::Pause(0.0), |(course, _)| Task::Move(Box::new(course)));
            }
            Some(Action::Pump {}) => {
                (self.hijack, self.hit_after) = (hijack, Some(f64::INFINITY));
                let stroke = self.pumped.map_or_else(
                    || Move::new(&self.cell, from, self.cell.home(), Shape::Straight, pace),
                    |t| stroke(&self.cell, from, pace, t),
                );
                self.pumped = Some(self.pumped.map_or(0.0, |t| t + stroke.duration()));
                return Task::Move(Box::new(stroke));
            }
            Some(_) => {
                // Only a job's thresholds can call for a stop on a legal move.
                self.hit_after = (!self.has_thresholds).then_some(f64::INFINITY);
                (self.tasks.foreign_pose(), Shape::Straight)
            }
            None if self.adversary.is_some() => return Task::Steer,
            None => {
                let task = self.tasks.next(&self.cell, from);
                self.has_moved = matches!(task, Task::Move(_));
                return task;
            }
        };
        Task::Move(Box::new(Move::new(&self.cell, from, to, shape, pace)))
    }

    /// Whether a hijacked move has hit something or left the arm's range, or, if it does neither, is half done.
    fn is_past_doubt(&self) -> bool {
        let Some((Task::Move(hijack), t)) = &self.task else { return false };
        if let Some(hit_after) = self.hit_after {
            return *t > hit_after;
        }
        let is_out = |motions: Motions| {
            self.cell
                .joints
                .iter()
                .zip(motions)
                .any(|(joint, Motion { q, .. })| q < joint.hard.lower || q > joint.hard.upper)
        };
        if is_out(hijack.at(f64::INFINITY)) { is_out(self.motion) } else { *t > 0.5 * hijack.duration() }
    }
}
