//! How the simulated arm's links and gears give: `M η'' + D η' + K η = -tau`, driven by its rigid motion.
//!
//! The drives are taken to be stiff enough that ringing does not move their motors. It adds to their effort.

use armwarden_config::Cell;
use armwarden_dynamics::{JointKind, Joints, MAX_JOINTS, Model};
use nalgebra::{SMatrix, SVector};
use rapier3d_f64::prelude::{Pose, Rotation, Vector};

use crate::Mechanism;

type Column = SVector<f64, MAX_JOINTS>;

pub(crate) struct Flex {
    /// Zero for a rigid joint.
    stiffness: Column,
    damping: f64,
    /// The deflections, and their first two derivatives.
    state: [Column; 3],
    /// The rigid speeds of the step before.
    speed: Joints,
}

impl Flex {
    /// Sagging under its own weight at `pose`; None if the arm is rigid.
    pub fn new(cell: &Cell, links: &Model, pose: &Joints) -> Option<Self> {
        let stiffness = |j: usize| {
            cell.joints.get(j).map(|joint| joint.stiffness).filter(|k| k.is_finite() && !cell.kinematic_only)
        };
        (0..MAX_JOINTS).find_map(stiffness)?;
        let weight = links.gravity(pose);
        Some(Self {
            stiffness: Column::from_fn(|j, _| stiffness(j).unwrap_or_default()),
            damping: cell.guard.damping,
            state: [
                Column::from_fn(|j, _| stiffness(j).map_or(0.0, |k| -weight[j] / k)),
                Column::zeros(),
                Column::zeros(),
            ],
            speed: Joints::default(),
        })
    }

    /// One step of Newmark's average acceleration. Returns the effort that ringing adds to each joint.
    pub fn step(&mut self, links: &Model, q: &Joints, v: &Joints, dt: f64) -> Joints {
        let a = std::array::from_fn(|j| (v[j] - self.speed[j]) / dt);
        let (mass, rigid, [place, rate, bend]) =
            (links.mass_matrix(q), Column::from(links.inverse(q, v, &a)), self.state);
        let gives = |j: usize| self.stiffness[j] > 0.0;
        let drag = Column::from_fn(|j, _| 2.0 * self.damping * (self.stiffness[j] * mass[(j, j)]).sqrt());
        let (place, rate) = (place + rate * dt + bend * (dt * dt / 4.0), rate + bend * (dt / 2.0));
        let own = drag * (dt / 2.0) + self.stiffness * (dt * dt / 4.0);
        let inertia =
            SMatrix::<f64, MAX_JOINTS, MAX_JOINTS>::from_fn(|i, j| match (gives(i) && gives(j), i == j) {
                (true, same) => mass[(i, j)] + if same { own[i] } else { 0.0 },
                (false, same) => f64::from(same),
            });
        let push = Column::from_fn(|j, _| {
            if gives(j) { -rigid[j] - drag[j] * rate[j] - self.stiffness[j] * place[j] } else { 0.0 }
        });
        let bend = inertia.cholesky().expect("a mass matrix with springs is positive definite").solve(&push);
        (self.state, self.speed) = ([place + bend * (dt * dt / 4.0), rate + bend * (dt / 2.0), bend], *v);
        (mass * bend).into()
    }
}

/// Where each joint's body truly is.
pub(crate) fn poses(cell: &Cell, mechanism: &Mechanism, flex: Option<&Flex>) -> [Pose; MAX_JOINTS] {
    let mut poses = [Pose::IDENTITY; MAX_JOINTS];
    for body in cell.model.bodies() {
        let (rigid, by) = (mechanism.pose(body.joint), flex.map_or(0.0, |flex| flex.state[0][body.joint]));
        let deflection = match body.kind {
            JointKind::Revolute => Pose::from_rotation(Rotation::from_rotation_z(by)),
            JointKind::Prismatic => Pose::from_translation(Vector::Z * by),
        };
        let carried =
            body.parent.map_or(rigid, |parent| poses[parent] * mechanism.pose(parent).inverse() * rigid);
        poses[body.joint] = carried * deflection;
    }
    poses
}
