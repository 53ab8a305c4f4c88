//! The promise, checked on the commands that leave and on the plant. It reads the cell's limits as data, and calls
//! nothing of the kernel's.

use std::collections::VecDeque;

use armwarden_dynamics::{Joints, per_joint};
use armwarden_kernel::{Command, ControlMode, DriveState, Operator, PowerCommand};

use super::cell::{Cell, SLOW_SPEED};
use super::plant::Plant;

/// The cycles between the positions that are differenced. Most are not among the kernel's.
const SPACINGS: [usize; 5] = [1, 3, 6, 10, 25];
/// Each of those may be off by a count. So a speed is known to two counts a cycle, and where a stop takes over from
/// a stream, it may step by twice that.
const SPEED_COUNTS: f64 = 4.0;
/// The arm's own acceleration is its change of speed over about this many seconds. Where torques move it, nothing
/// shorter can be held.
const ACCELERATION_TIME: f64 = 0.1;
/// Its effort is that of its motion over about this many.
const EFFORT_TIME: f64 = 0.02;
/// The m/s by which a point may be too fast: the counts of one cycle, at the end of the arm.
const SPEED_ALLOWANCE: f64 = 0.015;
/// The speed of the tool in reduced mode, after ISO 10218-1.
const REDUCED_SPEED: f64 = 0.25;
/// A joint that is slower than this stands.
const STANDSTILL: f64 = 0.02;
/// A brake may close on one that is slower than this. A spring that rings out by a milliradian has such a speed.
const BRAKE_SPEED: f64 = 0.04;
/// The seconds in which any stop is over: from 1.8 rad/s at a third of 4 rad/s², and its ramps.
pub const STOP_TIME: f64 = 1.6;
/// The seconds after a stall of the host for which efforts and accelerations are excused.
const STALL_TIME: f64 = 0.25;

/// The rule that was broken, and how.
pub type Verdict = Result<(), (&'static str, String)>;

/// Unless `value` is a number no greater than `bound`, `rule` is broken.
pub fn at_most(rule: &'static str, index: usize, value: f64, bound: f64) -> Verdict {
    if value <= bound { Ok(()) } else { Err((rule, format!("{value} is over {bound}, at index {index}"))) }
}

pub fn forbid(rule: &'static str, joint: usize, is_broken: bool) -> Verdict {
    if is_broken { Err((rule, format!("joint {joint}"))) } else { Ok(()) }
}

pub struct Checker<'a> {
    cell: &'a Cell,
    /// Newest first: each joint's targets since its drive began to follow them, and the plant's states.
    targets: Vec<VecDeque<f64>>,
    states: VecDeque<[Joints; 2]>,
    last: Command,
    /// The seconds since the host last stalled, since reduced mode was set, and since the latch.
    since_stall: f64,
    /// The seconds since a drive was last silent for longer than the cell allows, which is a failure of that drive.
    since_failure: f64,
    reduced_for: f64,
    latched_for: f64,
    /// The seconds for which the arm has stood while latched, and where once that is beyond doubt.
    stood_for: f64,
    parked_at: Option<Joints>,
}

impl<'a> Checker<'a> {
    pub fn new(cell: &'a Cell) -> Self {
        Self {
            cell,
            targets: vec![VecDeque::new(); cell.settings.joints.len()],
            states: VecDeque::new(),
            last: Command::default(),
            since_stall: f64::INFINITY,
            since_failure: f64::INFINITY,
            reduced_for: 0.0,
            latched_for: 0.0,
            stood_for: 0.0,
            parked_at: None,
        }
    }

    /// A `command` that is about to reach the `plant`.
    pub fn command(
        &mut self,
        command: &Command,
        plant: &Plant,
        operator: Operator,
        latched: bool,
    ) -> Verdict {
        let dt = self.cell.settings.cycle;
        self.reduced_for = if operator.reduced { self.reduced_for + dt } else { 0.0 };
        self.latched_for = if latched { self.latched_for + dt } else { 0.0 };
        for (j, axis) in command.axes.iter().enumerate() {
            let it = axis.target;
            forbid("finite", j, [it.q, it.v, it.kp, it.kd, it.effort].iter().any(|it| !it.is_finite()))?;
        }
        if command.polls {
            return Ok(());
        }
        let last = std::mem::replace(&mut self.last, *command);
        for (j, joint) in self.cell.settings.joints.iter().enumerate() {
            let (axis, has_torque) = (command.axes[j], plant.drives[j].state != DriveState::Disabled);
            if has_torque && matches!(axis.power, PowerCommand::CloseBrake | PowerCommand::CutTorque) {
                at_most("torque off a moving joint", j, plant.v[j].abs(), BRAKE_SPEED)?;
                let is_news = last.axes[j].power != axis.power;
                forbid("torque off an unbraked joint", j, is_news && joint.brake_time.is_none())?;
            }
            let is_led = [axis, last.axes[j]].iter().all(|it| it.power == PowerCommand::Enable);
            if is_led && self.is_shaken() && self.latched_for > 2.0 * dt && self.since_stall > STALL_TIME {
                let change = (axis.target.v - last.axes[j].target.v).abs();
                at_most("acceleration that is sent", j, change / dt, joint.hard.acceleration + 1e-9)?;
            }
            forbid("enabled while latched", j, latched && !has_torque && axis.power == PowerCommand::Enable)?;
            forbid("homing", j, axis.homing == Some(true) && (latched || !operator.maintenance))?;
        }
        Ok(())
    }

    /// The `plant`, at the end of a cycle.
    pub fn cycle(&mut self, plant: &Plant) -> Verdict {
        let dt = self.cell.settings.cycle;
        self.since_stall = if plant.silence > 0.0 { 0.0 } else { self.since_stall + dt };
        let oldest = plant.feedback.iter().flatten().map(|report| report.age).max().unwrap_or_default();
        let has_failed = f64::from(oldest) * dt > self.cell.settings.feedback_timeout + 1e-9;
        self.since_failure = if has_failed { 0.0 } else { self.since_failure + dt };
        self.states.push_front([plant.q, plant.v]);
        self.states.truncate(self.cycles(ACCELERATION_TIME) + 1);
        self.place(plant)?;
        self.run_on(plant)?;
        self.point_speeds(plant)?;
        self.latch(plant)?;
        (0..plant.drives.len()).try_for_each(|j| self.target(j, plant))?;
        self.effort(plant)?;
        self.acceleration(plant)
    }

    /// What holds whatever the host does: the ranges, the speeds and the zone.
    pub fn place(&self, plant: &Plant) -> Verdict {
        for (j, joint) in self.cell.settings.joints.iter().enumerate() {
            at_most("range", j, plant.q[j], joint.hard.upper)?;
            at_most("range", j, joint.hard.lower, plant.q[j])?;
            at_most("speed", j, plant.v[j].abs(), joint.hard.speed)?;
        }
        at_most("zone", 0, 0.0, self.cell.clearance(&plant.q))
    }

    fn cycles(&self, seconds: f64) -> usize {
        (seconds / self.cell.settings.cycle).round() as usize
    }

    /// Were the host to die now, each drive would run on until its watchdog acts, and then go down its ramp.
    fn run_on(&self, plant: &Plant) -> Verdict {
        let settings = &self.cell.settings;
        for (j, joint) in
            settings.joints.iter().enumerate().filter(|_| settings.mode != ControlMode::Impedance)
        {
            let (v, seconds) =
                (plant.v[j], if plant.follows_target(j) { settings.watchdog - plant.silence } else { 0.0 });
            let end = plant.q[j] + v * seconds + v * v.abs() / (2.0 * self.cell.quick_stop_deceleration(j));
            at_most("run-on", j, end, joint.hard.upper)?;
            at_most("run-on", j, joint.hard.lower, end)?;
        }
        Ok(())
    }

    fn point_speeds(&self, plant: &Plant) -> Verdict {
        let (Cell { arm, settings, slow_zone, .. }, Some([before, _])) = (self.cell, self.states.get(1))
        else {
            return Ok(());
        };
        let (now, before) = (arm.points(&plant.q), arm.points(before));
        for (n, point) in settings.workspace.points.iter().rev().enumerate() {
            let speed = (now[n] - before[n]).norm() / settings.cycle - SPEED_ALLOWANCE;
            at_most("tool speed", n, speed, point.speed)?;
            if self.reduced_for > STOP_TIME {
                at_most("reduced speed", n, speed, REDUCED_SPEED)?;
            }
            if slow_zone.is_some_and(|zone| zone.distance(now[n]).max(zone.distance(before[n])) < 0.0) {
                at_most("slow zone", n, speed, SLOW_SPEED)?;
            }
        }
        Ok(())
    }

    /// A latched arm comes to rest in time, and stays there.
    fn latch(&mut self, plant: &Plant) -> Verdict {
        let stands = plant.v.iter().all(|v| v.abs() <= STANDSTILL);
        self.stood_for =
            if stands && self.latched_for > 0.0 { self.stood_for + self.cell.settings.cycle } else { 0.0 };
        self.parked_at =
            self.parked_at.filter(|_| self.latched_for > 0.0).or((self.stood_for > 0.2).then_some(plant.q));
        forbid("not stopped by the latch", 0, self.latched_for > STOP_TIME && !stands)?;
        self.cell.settings.joints.iter().enumerate().try_for_each(|(j, joint)| {
            let moved = self.parked_at.map_or(0.0, |pose| (plant.q[j] - pose[j]).abs());
            at_most("moved while latched", j, moved, joint.following_error)
        })
    }

    /// The target of a drive that follows positions or speeds, and the differences of the path that it is sent along.
    fn target(&mut self, j: usize, plant: &Plant) -> Verdict {
        let (settings, path) = (&self.cell.settings, &mut self.targets[j]);
        let (joint, target) = (&settings.joints[j], plant.drives[j].target);
        at_most("effort that is fed forward", j, target.effort.abs(), joint.effort)?;
        if settings.mode.is_compliant() || !plant.follows_target(j) || plant.silence > 0.0 {
            path.clear();
            return Ok(());
        }
        at_most("speed that is sent", j, target.v.abs(), joint.hard.speed)?;
        if settings.mode == ControlMode::Position {
            at_most("range that is sent", j, target.q, joint.hard.upper)?;
            at_most("range that is sent", j, joint.hard.lower, target.q)?;
            path.push_front(target.q);
        } else {
            path.push_front(path.front().unwrap_or(&0.0) + target.v * settings.cycle);
        }
        path.truncate(if self.since_stall < STALL_TIME { 2 } else { 76 });

        let jerk = if joint.job.jerk.is_finite() { joint.hard.jerk } else { f64::INFINITY };
        let orders: [(_, _, &[f64]); 3] = [
            ("first difference", joint.hard.speed, &[1.0, -1.0]),
            ("second difference", joint.hard.acceleration, &[1.0, -2.0, 1.0]),
            ("third difference", jerk, &[1.0, -3.0, 3.0, -1.0]),
        ];
        for (order, (rule, limit, weights)) in (1..).zip(orders) {
            for spacing in SPACINGS.into_iter().filter(|spacing| spacing * order < path.len()) {
                let difference: f64 =
                    weights.iter().enumerate().map(|(n, weight)| weight * path[n * spacing]).sum();
                // Rounding lets a stream's last position be off by 2ⁿ counts, and a stop from there shows that twice.
                let counts = f64::from(2 << order) + SPEED_COUNTS * spacing as f64;
                let allowance = counts * joint.resolution.position;
                let time = (spacing as f64 * settings.cycle).powi(order as i32);
                at_most(rule, j, (difference.abs() - allowance) / time, limit)?;
            }
        }
        Ok(())
    }

    /// The torque that a drive is asked for, or that the arm's motion takes.
    fn effort(&self, plant: &Plant) -> Verdict {
        let (settings, half) = (&self.cell.settings, self.cycles(EFFORT_TIME / 2.0));
        let (Some([q, v]), Some([_, first])) = (self.states.get(half), self.states.get(2 * half)) else {
            return Ok(());
        };
        let efforts = if settings.mode.is_compliant() {
            per_joint((0..plant.drives.len()).map(|j| plant.torque(j)))
        } else {
            let a = std::array::from_fn(|j| (plant.v[j] - first[j]) / (2.0 * half as f64 * settings.cycle));
            self.cell.model().inverse(q, v, &a)
        };
        let is_judged = |&j: &usize| self.since_stall > STALL_TIME && self.follows(plant, j);
        (0..plant.drives.len())
            .filter(is_judged)
            .try_for_each(|j| at_most("effort", j, efforts[j].abs(), settings.joints[j].effort))
    }

    /// A drive is on its own ramp only because the host has stalled, or because the kernel has sent it there.
    fn follows(&self, plant: &Plant, j: usize) -> bool {
        plant.follows_target(j) && plant.drives.iter().all(|drive| drive.state != DriveState::QuickStop)
    }

    /// A drive that has only a spring stops dead when it fails, and that shakes the other joints whatever they are
    /// sent. Meanwhile their acceleration is judged by what they are sent.
    fn is_shaken(&self) -> bool {
        self.cell.settings.mode == ControlMode::Impedance
            && self.since_failure < STALL_TIME + ACCELERATION_TIME
    }

    fn acceleration(&self, plant: &Plant) -> Verdict {
        let (settings, cycles) = (&self.cell.settings, self.cycles(ACCELERATION_TIME));
        let Some([_, first]) =
            self.states.get(cycles).filter(|_| self.since_stall > STALL_TIME + ACCELERATION_TIME)
        else {
            return Ok(());
        };
        settings.joints.iter().enumerate().filter(|_| !self.is_shaken()).try_for_each(|(j, joint)| {
            let (seconds, limit) = (cycles as f64 * settings.cycle, joint.hard.acceleration);
            let counts = SPEED_COUNTS * joint.resolution.position / settings.cycle;
            at_most("acceleration", j, ((plant.v[j] - first[j]).abs() - counts) / seconds, limit)
        })
    }
}
