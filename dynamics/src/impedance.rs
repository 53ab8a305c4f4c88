//! Commands that set torques, and one step of the motion that they cause.

use nalgebra::{Cholesky, Const, SVector};
use serde::{Deserialize, Serialize};

use crate::{FRICTION_SPEED, Joints, MAX_JOINTS, Model, Motion, Motions, bounded, parts};

/// A spring, a damper and a torque. A drive in torque mode has only the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Impedance {
    /// The position that the spring pulls to.
    pub q: f64,
    /// The speed that the damper pulls to.
    pub v: f64,
    /// The spring's stiffness.
    pub kp: f64,
    /// The damper's.
    pub kd: f64,
    /// What is added to both.
    pub effort: f64,
}

/// The gains of an [`Impedance`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gains {
    /// The stiffness, in N m/rad.
    pub kp: f64,
    /// The damping, in N m s/rad.
    pub kd: f64,
}

/// One for each joint.
pub type Impedances = [Impedance; MAX_JOINTS];

impl Impedance {
    /// The torque on a joint that is in this `motion`.
    #[inline]
    pub fn at(&self, motion: &Motion) -> f64 {
        self.kp * (self.q - motion.q) + self.kd * (self.v - motion.v) + self.effort
    }
}

/// What an [`implicit_step`](Model::implicit_step) leads to.
pub struct ImplicitStep {
    /// At its end.
    pub motion: Motions,
    /// The mass matrix, with what the springs, dampers and viscous friction add to it over the step.
    inertia: Cholesky<f64, Const<MAX_JOINTS>>,
    joint_count: usize,
}

impl ImplicitStep {
    /// For each of some sets of errors in the efforts, of either sign: the most that it does to each acceleration.
    pub fn acceleration_errors<const N: usize>(&self, errors: [Joints; N]) -> [Joints; N] {
        let mut spread = [SVector::<f64, MAX_JOINTS>::zeros(); N];
        for j in 0..self.joint_count {
            let mobility = self.inertia.solve(&SVector::ith(j, 1.0)).abs();
            spread.iter_mut().zip(&errors).for_each(|(spread, errors)| *spread += mobility * errors[j]);
        }
        spread.map(Into::into)
    }
}

impl Model {
    /// Each joint's dry friction.
    pub fn dry_friction(&self) -> Joints {
        let mut friction = Joints::default();
        self.driven_bodies().for_each(|body| friction[body.joint] = body.coulomb_friction);
        friction
    }

    /// The efforts that a `motion` needs, but for dry friction.
    pub fn inverse_without_dry_friction(&self, motion: &Motions) -> Joints {
        let [q, v, a] = parts(motion);
        let (efforts, friction) = (self.inverse(&q, &v, &a), self.dry_friction());
        std::array::from_fn(|j| {
            efforts[j] - friction[j] * v[j] / (v[j] * v[j] + FRICTION_SPEED.powi(2)).sqrt()
        })
    }

    /// Where `command` takes the arm in `dt` seconds, against a `disturbance` in each effort. The step is implicit,
    /// since a spring or a friction may be stiff for that time. None if the inertia is singular, or not a number.
    pub fn implicit_step(
        &self,
        from: &Motions,
        command: &Impedances,
        disturbance: &Joints,
        dt: f64,
    ) -> Option<ImplicitStep> {
        let coasting = from.map(|Motion { q, v, .. }| Motion { q: q + 0.5 * v * dt, v, a: 0.0 });
        let (needed, friction) = (self.inverse_without_dry_friction(&coasting), self.dry_friction());
        let (mut inertia, mut net) = (self.mass_matrix(&from.map(|it| it.q)), SVector::zeros());
        self.driven_bodies().for_each(|body| inertia[(body.joint, body.joint)] += dt * body.viscous_friction);
        for (j, command) in command.iter().enumerate() {
            if j >= self.joint_count() {
                inertia[(j, j)] = 1.0;
                continue;
            }
            inertia[(j, j)] += dt * (command.kd + 0.25 * dt * command.kp);
            let free = command.at(&coasting[j]) - needed[j] - disturbance[j];
            // Dry friction can bring a joint to rest, and no further.
            net[j] = free - bounded(free + inertia[(j, j)] * from[j].v / dt, friction[j]);
        }
        let inertia = inertia.cholesky()?;
        let accelerations = inertia.solve(&net);
        let motion = std::array::from_fn(|j| Motion { a: accelerations[j], ..from[j] }.after(dt, 0.0));
        Some(ImplicitStep { motion, inertia, joint_count: self.joint_count() })
    }
}
