//! The cells that the supervisor cannot keep within their limits, and so refuses.

use armwarden_canbridge::family::{AxisSettings, DriveMode};
use armwarden_dynamics::{Impedance, Joints, Model, Motion};

use crate::{Cell, ControlMode, Joint};

/// A servo takes up a step of its target in about a third of its own lag, and in no less than this many seconds.
const QUICKEST_RESPONSE: f64 = 0.002;
/// The share of an effort limit that the steps of an encoder may cause, beside the cell's effort margin.
const RIPPLE_SHARE: f64 = 0.4;
/// One count of torque for one cycle may change a speed by what the acceleration limit does in this many seconds.
const COUNT_TIME: f64 = 0.012;
/// A speed loop overshoots by its acceleration times about this many seconds, and a joint that is moved by torques by
/// about this many cycles. This share of a hard speed is taken to be harmless.
const OVERSHOOT_TIME: f64 = 0.003;
const OVERSHOOT_CYCLES: f64 = 0.25;
const SPEED_TOLERANCE: f64 = 0.02;
/// An acceleration is held to its limit as a mean over this many seconds. Where the job leaves no room under that
/// limit, this share of it is taken to be harmless.
const ACCELERATION_TIME: f64 = 0.1;
const ACCELERATION_TOLERANCE: f64 = 0.15;
/// A joint is not loaded by gravity if that takes less than this share of its effort, which friction holds.
const UNLOADED: f64 = 1e-3;
/// A quick stop deceleration of fewer counts may be rounded down by over 2 %.
const LEAST_DECELERATION: u32 = 50;

impl Cell {
    /// Why it cannot be kept safe, in plain words: at most one reason for each joint.
    pub fn hazards(&self) -> Vec<String> {
        let settings = self.kernel_settings();
        let (models, bandwidth) = (&settings.models, settings.bandwidth());
        let axes = self.bus_settings().axes;
        let hazard = |(j, joint): (usize, &Joint)| {
            let hazard = models
                .iter()
                .find_map(|model| self.too_coarse(model, j).or_else(|| self.sticks(model, j, bandwidth)))
                .or_else(|| self.overshoots(joint))
                .or_else(|| self.ripples(joint))
                .or_else(|| self.falls(j))
                .or_else(|| self.misfits(&axes[j]))?;
            Some(format!("{} {hazard}", joint.name))
        };
        self.joints.iter().enumerate().filter_map(hazard).collect()
    }

    /// The drive cannot be told to brake as hard as the guard takes it to.
    fn misfits(&self, axis: &AxisSettings) -> Option<String> {
        let counts = axis.quick_stop_deceleration;
        (self.drives.mode != DriveMode::Mit && !(LEAST_DECELERATION..u32::MAX).contains(&counts)).then(|| {
            format!(
                "would have a quick stop deceleration (6085) of {counts}, which is too coarse or does not fit; check \
                 its `drive.speed-unit` and `acceleration-unit`, or set other units in the drive"
            )
        })
    }

    /// Nothing holds the joint once its drive has lost its master.
    fn falls(&self, j: usize) -> Option<String> {
        let joint = &self.joints[j];
        let lets_go = self.drives.profiles[j].disables_without_master && joint.drive.brake_time.is_none();
        (lets_go && (self.kinematic_only || self.gravity_peaks()[j] > UNLOADED * joint.effort)).then(|| {
            "would fall if the supervisor died, since its drive then switches off; it needs a brake, and its \
             `drive.brake-time-ms`"
                .into()
        })
    }

    /// One count of what the drive is sent is already too much.
    fn too_coarse(&self, model: &Model, j: usize) -> Option<String> {
        let (joint @ Joint { drive, hard, .. }, cycle) = (&self.joints[j], self.cycle.as_secs_f64());
        let (unit, home) = (joint.effort_unit(), self.home());
        match self.control_mode() {
            ControlMode::Position => {
                let response = ((drive.lag.as_secs_f64() - cycle) / 3.0).max(QUICKEST_RESPONSE);
                let ripple =
                    model.mass_matrix(&home)[(j, j)] / drive.counts_per_unit.abs() / response.powi(2);
                (ripple > RIPPLE_SHARE * joint.effort).then(|| {
                    format!(
                        "has so coarse an encoder for its load that one count takes about {ripple:.0} {unit} of its \
                         {:.0}; use finer counts, or a softer servo and its `lag-ms`",
                        joint.effort
                    )
                })
            }
            ControlMode::Torque => {
                let mut command =
                    model.gravity(&home).map(|effort| Impedance { effort, ..Impedance::default() });
                command[j].effort += drive.effort(1).abs();
                let frictionless = model.adjusted(|body| body.coulomb_friction = 0.0);
                let step = frictionless
                    .implicit_step(&home.map(Motion::rest), &command, &Joints::default(), cycle)?
                    .motion[j]
                    .v;
                (step > COUNT_TIME * hard.acceleration).then(|| {
                    format!(
                        "is so light that one count of torque changes its speed by {step:.3} {}/s in a cycle; give its \
                         `rotor-inertia` and `drive.rated-effort`, or use a shorter cycle or another mode",
                        joint.unit()
                    )
                })
            }
            ControlMode::Velocity | ControlMode::Impedance => None,
        }
    }

    /// Our own loop around a torque drive is too soft to hold its joint within the following error against friction.
    fn sticks(&self, model: &Model, j: usize, bandwidth: f64) -> Option<String> {
        let stiffness = model.mass_matrix(&self.home())[(j, j)] * bandwidth * bandwidth;
        let (error, joint) = (model.dry_friction()[j] / stiffness, &self.joints[j]);
        (self.control_mode() == ControlMode::Torque && error > joint.drive.following_error).then(|| {
            format!(
                "may be held {error:.4} {} off its path by its friction; raise `drive.following-error` above that, or \
                 use a shorter cycle or another mode",
                joint.unit()
            )
        })
    }

    /// A servo that follows coarse positions varies its speed by about a count in its lag, and there is no room for that.
    fn ripples(&self, joint @ Joint { job, hard, drive, .. }: &Joint) -> Option<String> {
        let ripple = 1.0 / drive.counts_per_unit.abs() / drive.lag.max(3 * self.cycle).as_secs_f64();
        let in_speed = (0.5 * (hard.speed - job.speed)).max(SPEED_TOLERANCE * hard.speed);
        let in_acceleration =
            (0.5 * (hard.acceleration - job.acceleration)).max(ACCELERATION_TOLERANCE * hard.acceleration);
        let room = in_speed.min(in_acceleration * ACCELERATION_TIME);
        (self.control_mode() == ControlMode::Position && ripple > room).then(|| {
            format!(
                "has so coarse an encoder that its speed varies by about {ripple:.3} {}/s, and its hard limits leave \
                 {room:.3}; use finer counts, or lower the job's speed and acceleration",
                joint.unit()
            )
        })
    }

    /// A joint that is not sent positions would pass the hard speed at the end of a legal ramp.
    fn overshoots(&self, Joint { job, hard, .. }: &Joint) -> Option<String> {
        let seconds = match self.control_mode() {
            ControlMode::Position => return None,
            ControlMode::Velocity => OVERSHOOT_TIME,
            ControlMode::Torque | ControlMode::Impedance => OVERSHOOT_CYCLES * self.cycle.as_secs_f64(),
        };
        let most = (1.0 + SPEED_TOLERANCE) * hard.speed - seconds * job.acceleration;
        (job.speed > most)
            .then(|| format!("has no room for its speed to overshoot; lower `job.speed` to {most:.3}"))
    }
}
