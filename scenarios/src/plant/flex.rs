//! How the simulated arm's links and gears give: `M η'' + D η' + K η = -tau`, driven by its rigid motion.
//!
//! The drives are taken to be stiff enough that ringing does not move their motors. It adds to their effort.

use armwarden_config::Cell;
use armwarden_dynamics::{Joints, MAX_BODIES, MAX_JOINTS};
use nalgebra::{SMatrix, SVector};

use super::kinematics::Spatial;
use super::machine::Machine;

type Column = SVector<f64, MAX_JOINTS>;

pub(super) struct Flex {
    /// Zero for a rigid joint.
    stiffness: Column,
    /// The damping ratio.
    damping: f64,
    /// The deflections, and their first two derivatives.
    state: [Column; 3],
    /// Each body's rigid momentum at the step before.
    momenta: [Spatial; MAX_BODIES],
}

impl Flex {
    /// Sagging under its own weight at `pose`; None if the arm is rigid.
    pub fn new(cell: &Cell, machine: &Machine, pose: &Joints) -> Option<Self> {
        let stiffness = |j: usize| {
            cell.joints.get(j).map(|joint| joint.stiffness).filter(|k| k.is_finite() && !cell.kinematic_only)
        };
        (0..MAX_JOINTS).find_map(stiffness)?;
        let weight = machine.weight(&machine.poses(pose));
        let sag = Column::from_fn(|j, _| stiffness(j).map_or(0.0, |k| -weight[j] / k));
        Some(Self {
            stiffness: Column::from_fn(|j, _| stiffness(j).unwrap_or_default()),
            damping: cell.guard.damping,
            state: [sag, Column::zeros(), Column::zeros()],
            momenta: Default::default(),
        })
    }

    /// The masses have changed, with the joints at `q` and `v`. That is no change of motion.
    pub fn reweigh(&mut self, machine: &Machine, q: &Joints, v: &Joints) {
        self.momenta = machine.momenta(&machine.poses(q), v);
    }

    /// How far each joint is deflected.
    pub fn deflection(&self) -> Joints {
        self.state[0].into()
    }

    /// One step of Newmark's average acceleration. Returns the effort that ringing adds to each joint.
    pub fn step(&mut self, machine: &Machine, q: &Joints, v: &Joints, dt: f64) -> Joints {
        let poses = machine.poses(q);
        let before = std::mem::replace(&mut self.momenta, machine.momenta(&poses, v));
        let rigid = machine
            .link_efforts(&poses, |n| [0, 1].map(|part| (self.momenta[n][part] - before[n][part]) / dt));
        let (mass, [place, rate, bend]) = (machine.mass_matrix(&poses), self.state);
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
        self.state = [place + bend * (dt * dt / 4.0), rate + bend * (dt / 2.0), bend];
        (mass * bend).into()
    }
}
