//! The cells that the supervisor cannot keep within their limits, and so refuses.

use armwarden_dynamics::{Joints, Model};

use crate::{Cell, ControlMode, Joint};

/// The gentlest stop takes this share of the hard acceleration.
const GENTLEST_STOP: f64 = 1.0 / 3.0;
/// A stop from the home pose may take this share of the usable effort. The rest is for moving at all.
const STOPPING_SHARE: f64 = 0.9;
/// A servo takes up a step of its target in about a third of its own lag, and in no less than this many seconds.
const QUICKEST_RESPONSE: f64 = 0.002;
/// The share of an effort limit that the steps of an encoder may cause, beside the cell's effort margin.
const RIPPLE_SHARE: f64 = 0.4;
/// One count of torque for one cycle may change a speed by what the acceleration limit does in this many seconds.
const COUNT_TIME: f64 = 0.012;
/// A speed loop overshoots by its acceleration times about this many seconds, and this share of a hard speed is
/// taken to be harmless.
const OVERSHOOT_TIME: f64 = 0.003;
const SPEED_TOLERANCE: f64 = 0.02;

impl Cell {
    /// Why it cannot be kept safe, in plain words: at most one reason for each joint.
    pub fn hazards(&self) -> Vec<String> {
        let models = if self.kinematic_only { Vec::new() } else { self.laden_models() };
        let hazard = |(j, joint): (usize, &Joint)| {
            let of_model = |model| self.too_weak(model, j).or_else(|| self.too_coarse(model, j));
            let hazard = models.iter().find_map(of_model).or_else(|| self.overshoots(joint))?;
            Some(format!("{} {hazard}", joint.name))
        };
        self.joints.iter().enumerate().filter_map(hazard).collect()
    }

    /// Even at the home pose, there are motions from which the joint has not the effort to stop.
    fn too_weak(&self, model: &Model, j: usize) -> Option<String> {
        // In torque mode the drives' own ramp is the way out when the feedback fails.
        let share = if self.control_mode() == ControlMode::Torque { 1.0 } else { GENTLEST_STOP };
        let (joint, mass) = (&self.joints[j], model.mass_matrix(&self.home()));
        let braking = self.joints.iter().enumerate().map(|(k, it)| mass[(j, k)].abs() * it.hard.acceleration);
        let (holding, braking) = (model.gravity(&self.home())[j].abs(), share * braking.sum::<f64>());
        let (usable, unit) =
            (STOPPING_SHARE * joint.effort * (1.0 - self.guard.effort_margin), joint.effort_unit());
        (holding + braking > usable).then(|| {
            format!(
                "takes {holding:.1} {unit} to stand at the home pose and up to {braking:.1} more to stop there, and \
                 has {usable:.1}; check the payload and its `effort`, or lower the accelerations"
            )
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
                let (mut efforts, rest) = (model.gravity(&home), Joints::default());
                efforts[j] += drive.effort(1).abs();
                let step = model.forward(&home, &rest, &efforts)?[j].abs() * cycle;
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

    /// A drive that follows speeds would pass the hard one at the end of a legal ramp.
    fn overshoots(&self, Joint { job, hard, .. }: &Joint) -> Option<String> {
        let most = (1.0 + SPEED_TOLERANCE) * hard.speed - OVERSHOOT_TIME * job.acceleration;
        (self.control_mode() == ControlMode::Velocity && job.speed > most)
            .then(|| format!("has no room for its speed loop to overshoot; lower `job.speed` to {most:.3}"))
    }
}
