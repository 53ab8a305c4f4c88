//! How the simulated planner turns its motion into targets, in each mode. It is a user's controller, and shares nothing
//! with the supervisor's.

use std::collections::VecDeque;

use armwarden_canbridge::family::{DriveMode, Feedback, Target};
use armwarden_config::Cell;
use armwarden_dynamics::{Joints, Motion, Motions, parts};

use crate::plant::{Machine, Units};

/// The two poles of its loop in cyclic torque mode, in rad/s, and the most that they may be as a share of the rate of
/// the way round through a supervisor.
const BANDWIDTH: f64 = 8.0;
const BANDWIDTH_SHARE: f64 = 0.4;
/// Its disturbance observer averages over this many of those ways round.
const OBSERVER_SPAN: f64 = 4.0;

pub(crate) struct Controller {
    pub units: Vec<Units>,
    /// Its latest motions and torques, back to those that the feedback now shows.
    past: VecDeque<(Motions, Joints)>,
    delay: usize,
    /// The accelerations that its loop has added, which the feedback does not show yet; newest first.
    corrections: VecDeque<Joints>,
    /// Where its speeds so far lead.
    travelled: Joints,
    /// The torque that its model lacks, what rounding has left over, and the last measured speeds.
    disturbance: Joints,
    remainder: Joints,
    speed: Joints,
    /// The cycles for which every drive has had torque. Its first reports are from before that.
    powered: u32,
}

impl Controller {
    pub fn new(cell: &Cell, supervised: bool) -> Self {
        let through = if supervised { cell.planner.buffer.div_duration_f64(cell.cycle) + 2.0 } else { 0.0 };
        let (past, corrections, disturbance, remainder, speed) = Default::default();
        let (units, delay) = (Machine::of(cell).units, 2 + through.round() as usize);
        Self {
            units,
            past,
            delay,
            corrections,
            travelled: cell.home(),
            disturbance,
            remainder,
            speed,
            powered: 0,
        }
    }

    pub fn targets(
        &mut self,
        cell: &Cell,
        motion: &Motions,
        feedback: &[Feedback],
        followed: bool,
    ) -> Vec<Target> {
        let dt = cell.cycle.as_secs_f64();
        if !followed {
            self.past.clear();
            self.corrections.clear();
        }
        let [q, v, a] = parts(motion);
        let mut efforts = match cell.drives.mode {
            DriveMode::Cst => self.efforts(cell, motion, feedback, followed),
            DriveMode::Mit => cell.model.inverse(&q, &v, &a),
            _ => Joints::default(),
        };
        // What it remembers is what leaves: whole counts, which carry on what rounding has left over.
        for ((effort, remainder), units) in efforts
            .iter_mut()
            .zip(&mut self.remainder)
            .zip(&self.units)
            .filter(|_| cell.drives.mode == DriveMode::Cst)
        {
            let rounded = f64::from(units.effort_counts(*effort + *remainder)) * units.effort;
            (*remainder, *effort) = ((*remainder + *effort - rounded) % units.effort, rounded);
        }
        self.past.push_front((*motion, efforts));
        self.past.truncate(self.delay);
        if self.past.len() == 1 {
            self.travelled = q;
        }
        let target = |(j, units): (usize, &Units)| match (cell.drives.mode, cell.joints[j].drive.spring) {
            (_, Some(spring)) => {
                let [kp, kd] = units.gain_counts([spring.kp, spring.kd]);
                let (speed, effort) = (units.speed_counts(v[j]), units.effort_counts(efforts[j]));
                Target { position: units.counts(q[j]), speed, effort, kp, kd }
            }
            (DriveMode::Csv, _) => {
                let speed = units.speed_counts((q[j] - self.travelled[j]) / dt);
                self.travelled[j] += f64::from(speed) * units.speed * dt;
                Target { speed, ..Target::default() }
            }
            (DriveMode::Cst, _) => Target { effort: units.effort_counts(efforts[j]), ..Target::default() },
            _ => Target::at(units.counts(q[j])),
        };
        self.units.iter().enumerate().map(target).collect()
    }

    /// Computed torque, with a disturbance observer, and a loop that predicts its error across the delay.
    fn efforts(&mut self, cell: &Cell, now: &Motions, feedback: &[Feedback], followed: bool) -> Joints {
        let dt = cell.cycle.as_secs_f64();
        let bandwidth = BANDWIDTH.min(BANDWIDTH_SHARE / (self.delay as f64 * dt));
        let (before, due) =
            (self.past.front().map_or(*now, |it| it.0), self.past.back().map_or(*now, |it| it.0));
        let (mut wanted, mut seen, mut pulls) = (*now, due, Joints::default());
        for (j, (units, feedback)) in self.units.iter().zip(feedback).enumerate() {
            let (q, v) =
                (units.position_of(feedback.position, due[j].q), f64::from(feedback.velocity) * units.speed);
            let error =
                self.corrections.iter().rev().fold(due[j] - Motion { q, v, a: 0.0 }, |error, pull| {
                    Motion { a: -pull[j], ..error }.after(dt, 0.0)
                });
            pulls[j] = bandwidth * (bandwidth * error.q + 2.0 * error.v);
            wanted[j] = Motion {
                q: before[j].q.midpoint(now[j].q) + q - due[j].q,
                v: (now[j].q - before[j].q) / dt,
                a: (now[j].v - before[j].v) / dt + pulls[j],
            };
            seen[j] = Motion { q, a: (v - std::mem::replace(&mut self.speed[j], v)) / dt, ..due[j] };
        }
        self.corrections.push_front(pulls);
        self.corrections.truncate(self.delay - 1);
        let [needed, explained] =
            [wanted, seen].map(|it| parts(&it)).map(|[q, v, a]| cell.model.inverse(&q, &v, &a));
        self.powered = if feedback.iter().all(|it| it.state.is_powered()) { self.powered + 1 } else { 0 };
        let sent = self.past.back().filter(|_| self.past.len() == self.delay).map(|it| it.1);
        for (j, (units, feedback)) in self.units.iter().zip(feedback).enumerate() {
            let change =
                |sent: f64| (sent - explained[j] - self.disturbance[j]) / (OBSERVER_SPAN * self.delay as f64);
            // Until it is followed, it learns from whoever holds the arm.
            self.disturbance[j] += match (followed, sent) {
                (true, Some(sent)) => change(sent[j]),
                (false, _) if self.powered > 2 => change(f64::from(feedback.torque) * units.effort),
                (false, _) => -self.disturbance[j],
                (true, None) => 0.0,
            };
        }
        std::array::from_fn(|j| needed[j] + self.disturbance[j])
    }

    /// Where the setpoint `q` is a lie, change the `targets` for the `honest` motion: a position by that much, and a
    /// speed or a torque by what would take the joint that far within one cycle.
    pub fn corrupt(&self, cell: &Cell, honest: &Motions, q: &Joints, targets: &mut [Target]) {
        let dt = cell.cycle.as_secs_f64();
        for (j, (target, units)) in targets.iter_mut().zip(&self.units).enumerate() {
            let lie = q[j] - honest[j].q;
            match cell.drives.mode {
                _ if lie == 0.0 => {}
                DriveMode::Csp | DriveMode::Ip => target.position = units.counts(q[j]),
                DriveMode::Csv => target.speed = target.speed.saturating_add(units.speed_counts(lie / dt)),
                DriveMode::Cst => {
                    let effort = 2.0 * cell.model.mass_matrix(q)[(j, j)] * lie / (dt * dt);
                    target.effort = target.effort.saturating_add(units.effort_counts(effort));
                }
                DriveMode::Mit => {
                    target.position = units.counts(q[j]).clamp(i16::MIN.into(), i32::from(i16::MAX) - 1)
                }
            }
        }
    }
}
