//! How the simulated planner turns its motion into targets, in each mode. It is a user's controller, and shares nothing
//! with the supervisor's.

use std::collections::VecDeque;

use armwarden_canbridge::family::{DriveMode, Feedback, Target};
use armwarden_config::Cell;
use armwarden_dynamics::{Joints, Motion};
use armwarden_supervisor::guard::{Motions, parts};
use armwarden_supervisor::{Push, Scale};

/// The three poles of its loop in cyclic torque mode, in rad/s. The way round through a supervisor allows few more.
const BANDWIDTH: f64 = 5.0;

pub(crate) struct Controller {
    /// Its latest motions, back to the one that the feedback now shows.
    past: VecDeque<Motions>,
    delay: usize,
    /// Where its speeds so far lead.
    travelled: Joints,
    /// The torque that its model lacks.
    bias: Joints,
}

impl Controller {
    pub fn new(cell: &Cell, supervised: bool) -> Self {
        let through = if supervised { cell.planner.buffer.div_duration_f64(cell.cycle) + 2.0 } else { 0.0 };
        Self {
            past: VecDeque::new(),
            delay: 2 + through.round() as usize,
            travelled: cell.home(),
            bias: Joints::default(),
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
        }
        let before = *self.past.front().unwrap_or(motion);
        self.past.push_front(*motion);
        self.past.truncate(self.delay + 1);
        let [q, v, _] = parts(motion);
        let efforts = match cell.drives.mode {
            DriveMode::Cst => self.efforts(cell, &before, feedback, followed),
            DriveMode::Mit => cell.model.inverse(&q, &v, &motion.map(|it| it.a)),
            _ => Joints::default(),
        };
        if self.past.len() == 1 {
            self.travelled = q;
        }
        let target = |(j, joint): (usize, &armwarden_config::Joint)| {
            let drive = &joint.drive;
            let (kp, kd) = drive.spring.map_or((0.0, 0.0), |spring| (spring.kp, spring.kd));
            match cell.drives.mode {
                DriveMode::Csp | DriveMode::Ip => Target::at(drive.counts(q[j])),
                DriveMode::Csv => {
                    let speed = drive.speed_counts((q[j] - self.travelled[j]) / dt);
                    self.travelled[j] += drive.speed(speed) * dt;
                    Target { speed, ..Target::default() }
                }
                DriveMode::Cst | DriveMode::Mit => {
                    Push { q: q[j], v: v[j], kp, kd, effort: efforts[j] }.target(drive)
                }
            }
        };
        cell.joints.iter().enumerate().map(target).collect()
    }

    /// Computed torque, with a slow loop around it.
    fn efforts(&mut self, cell: &Cell, before: &Motions, feedback: &[Feedback], followed: bool) -> Joints {
        let (dt, now, due) = (cell.cycle.as_secs_f64(), self.past[0], self.past[self.past.len() - 1]);
        let (mut wanted, mut creeping) = (now, Joints::default());
        for (j, (joint, feedback)) in cell.joints.iter().zip(feedback).enumerate() {
            let error = due[j].q - joint.drive.position(feedback.position, due[j].q);
            let pull =
                3.0 * BANDWIDTH * (BANDWIDTH * error + due[j].v - joint.drive.speed(feedback.velocity));
            let (q, v) = (before[j].q.midpoint(now[j].q), (now[j].q - before[j].q) / dt);
            wanted[j] = Motion { q, v, a: (now[j].v - before[j].v) / dt + pull };
            creeping[j] = BANDWIDTH.powi(3) * error * dt;
        }
        let [q, v, a] = parts(&wanted);
        let (needed, learned) =
            (cell.model.inverse(&q, &v, &a), cell.model.mass_matrix(&q) * nalgebra::SVector::from(creeping));
        for (j, (joint, feedback)) in cell.joints.iter().zip(feedback).enumerate() {
            // It takes over from whoever holds the arm.
            self.bias[j] = match (followed, feedback.state.is_powered()) {
                (true, _) => self.bias[j] + learned[j],
                (false, true) => joint.drive.effort(feedback.torque) - needed[j],
                (false, false) => 0.0,
            };
        }
        std::array::from_fn(|j| needed[j] + self.bias[j])
    }
}

/// Where the setpoint `q` is a lie, change the `targets` for the `honest` motion: a position by that much, and a speed or
/// a torque by what would take the joint that far within one cycle.
pub(crate) fn corrupt(cell: &Cell, honest: &Motions, q: &Joints, targets: &mut [Target]) {
    let dt = cell.cycle.as_secs_f64();
    for (j, (target, joint)) in
        targets.iter_mut().zip(&cell.joints).enumerate().filter(|(j, _)| q[*j] != honest[*j].q)
    {
        let (drive, lie) = (&joint.drive, q[j] - honest[j].q);
        let (push, effort) =
            (Push::of(drive, target), || 2.0 * cell.model.mass_matrix(q)[(j, j)] * lie / (dt * dt));
        *target = match cell.drives.mode {
            DriveMode::Csp | DriveMode::Ip => Target::at(drive.counts(q[j])),
            DriveMode::Csv => {
                Target { speed: target.speed.saturating_add(drive.speed_counts(lie / dt)), ..*target }
            }
            DriveMode::Cst => Push { effort: push.effort + effort(), ..push }.target(drive),
            DriveMode::Mit => Target {
                position: drive.counts(q[j]).clamp(i16::MIN.into(), i32::from(i16::MAX) - 1),
                ..*target
            },
        };
    }
}
