//! The arm and its drives. Position and speed drives are a first-order lag, and torques move a rigid body.

use armwarden_dynamics::{Impedance, Joints, MAX_JOINTS};
use armwarden_kernel::{AxisCommand, Command, ControlMode, DriveMode, DriveState, Feedback, PowerCommand};
use nalgebra::{Matrix3, Vector3};

use super::cell::Cell;

/// A drive has torque once it has been told to enable for this many cycles.
const ENABLING_CYCLES: u32 = 3;
/// The step with which torques are integrated, in s.
const SUBSTEP: f64 = 0.001;

#[derive(Clone, Copy, Debug, Default)]
pub struct Drive {
    pub state: DriveState,
    pub is_homing: bool,
    pub target: Impedance,
    pub reports_to_lose: u32,
    /// How far its target moved with the last command.
    stride: f64,
    enabling: u32,
    /// The seconds for which its brake has been closing.
    closing: Option<f64>,
}

#[derive(Clone)]
pub struct Plant<'a> {
    cell: &'a Cell,
    pub q: Joints,
    pub v: Joints,
    pub drives: Vec<Drive>,
    /// The seconds since the drives last had a command.
    pub silence: f64,
    /// Sampled at the start of the last cycle, as at a SYNC.
    pub feedback: [Option<Feedback>; MAX_JOINTS],
}

impl<'a> Plant<'a> {
    pub fn new(cell: &'a Cell) -> Self {
        let drives = vec![Drive::default(); cell.settings.joints.len()];
        Self { cell, q: cell.start, v: Joints::default(), drives, silence: 0.0, feedback: Default::default() }
    }

    /// Go on by one cycle, in which the host sends `command`, or nothing.
    pub fn step(&mut self, command: Option<&Command>) {
        if command.is_some() {
            (0..self.drives.len()).for_each(|j| self.report(j));
        }
        match command.filter(|it| !it.polls) {
            Some(command) => {
                self.silence = 0.0;
                (0..self.drives.len()).for_each(|j| self.obey(j, &command.axes[j]));
            }
            None => self.go_without(),
        }
        if self.cell.settings.mode.is_compliant() {
            (0..(self.cell.settings.cycle / SUBSTEP).round() as u32).for_each(|_| self.integrate_torques());
        } else {
            (0..self.drives.len()).for_each(|j| self.follow(j));
        }
    }

    /// Whether a joint's motion comes from its target. A spring has no ramp of its own, and stays as it was set.
    pub fn follows_target(&self, j: usize) -> bool {
        let Drive { state, is_homing, closing, .. } = self.drives[j];
        let keeps_spring =
            state == DriveState::QuickStop && self.cell.settings.mode == ControlMode::Impedance;
        (state == DriveState::Enabled || keeps_spring) && !is_homing && closing.is_none()
    }

    /// What the target of joint `j` asks for, in a mode that sets torques.
    pub fn torque(&self, j: usize) -> f64 {
        let Impedance { q, v, kp, kd, effort } = self.drives[j].target;
        let has_spring = self.cell.settings.mode == ControlMode::Impedance;
        effort + if has_spring { kp * (q - self.q[j]) + kd * (v - self.v[j]) } else { 0.0 }
    }

    fn report(&mut self, j: usize) {
        let (drive, resolution) = (&mut self.drives[j], self.cell.settings.joints[j].resolution);
        if drive.reports_to_lose > 0 {
            drive.reports_to_lose -= 1;
            self.feedback[j].iter_mut().for_each(|it| it.age += 1);
            return;
        }
        let in_steps = |value: f64, step: f64| (value / step).round() * step;
        self.feedback[j] = Some(Feedback {
            state: drive.state,
            mode: if drive.is_homing { DriveMode::Homing } else { DriveMode::Commanded },
            position: in_steps(self.q[j], resolution.position),
            speed: in_steps(self.v[j], resolution.speed),
            age: 0,
        });
    }

    fn obey(&mut self, j: usize, command: &AxisCommand) {
        let (settings, drive) = (&self.cell.settings, &mut self.drives[j]);
        let (has_torque, was_following) =
            (drive.state != DriveState::Disabled, drive.state == DriveState::Enabled);
        drive.enabling = if command.power == PowerCommand::Enable { drive.enabling + 1 } else { 0 };
        match command.power {
            PowerCommand::Enable if drive.enabling >= ENABLING_CYCLES => drive.state = DriveState::Enabled,
            PowerCommand::QuickStop if has_torque => drive.state = DriveState::QuickStop,
            PowerCommand::CloseBrake if has_torque => _ = drive.closing.get_or_insert(0.0),
            PowerCommand::CutTorque => drive.state = DriveState::Disabled,
            _ => {}
        }
        drive.closing = drive.closing.map(|seconds| seconds + settings.cycle);
        if drive.closing.is_some_and(|seconds| seconds > settings.joints[j].brake_time.unwrap_or_default()) {
            (drive.state, drive.closing) = (DriveState::Disabled, None);
        }
        drive.is_homing = command.homing.is_some();
        if drive.state != DriveState::QuickStop {
            drive.stride = if was_following { command.target.q - drive.target.q } else { 0.0 };
            drive.target = command.target;
        }
    }

    fn go_without(&mut self) {
        let settings = &self.cell.settings;
        self.silence += settings.cycle;
        for drive in self.drives.iter_mut().filter(|drive| drive.state == DriveState::Enabled) {
            if self.silence > settings.watchdog + 1e-9 {
                drive.state = DriveState::QuickStop;
            } else if settings.mode == ControlMode::Position && self.cell.runs_on {
                drive.target.q += drive.stride;
            }
        }
    }

    /// The acceleration, over `dt` seconds, of a joint that its drive's own ramp or its brake brings to rest.
    fn ramp(&self, j: usize, dt: f64) -> f64 {
        let most = self.cell.quick_stop_deceleration(j);
        (-self.v[j] / dt).clamp(-most, most)
    }

    fn follow(&mut self, j: usize) {
        let (settings, target) = (&self.cell.settings, self.drives[j].target);
        // The stated lag includes the cycle by which the feedback is late.
        let (dt, share) = (settings.cycle, settings.cycle / settings.joints[j].lag);
        self.v[j] = match settings.mode {
            _ if !self.follows_target(j) => self.v[j] + self.ramp(j, dt) * dt,
            ControlMode::Position => share * (target.q - self.q[j]) / dt,
            _ => self.v[j] + share * (target.v - self.v[j]),
        };
        self.q[j] += self.v[j] * dt;
    }

    /// Solve `M a = torque - bias`, in which the row of a joint that is on its ramp says only that.
    fn integrate_torques(&mut self) {
        let model = self.cell.model();
        let (inertia, bias) =
            (model.mass_matrix(&self.q), model.inverse(&self.q, &self.v, &Joints::default()));
        let (mut matrix, mut net) = (Matrix3::identity(), Vector3::zeros());
        for j in 0..self.drives.len() {
            if self.follows_target(j) {
                matrix.set_row(j, &inertia.fixed_view::<1, 3>(j, 0));
                net[j] = self.torque(j) - bias[j];
            } else {
                net[j] = self.ramp(j, SUBSTEP);
            }
        }
        for (j, a) in (matrix.try_inverse().unwrap() * net).iter().enumerate() {
            self.q[j] += (self.v[j] + 0.5 * a * SUBSTEP) * SUBSTEP;
            self.v[j] += a * SUBSTEP;
        }
    }
}
