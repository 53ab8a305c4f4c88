//! The arm's rigid bodies, driven by efforts at its joints.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use nalgebra::Vector3;

use super::linkage;
use super::machine::{Body, Machine, Site};
use super::multibody::Multibody;

/// What acts on one joint for one step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// The motor gives this effort, less `damping` times the joint's speed at the end of the step. So a speed loop
    /// that is much quicker than the step stays stable, as the real one is.
    pub effort: f64,
    /// In N m s/rad or N s/m.
    pub damping: f64,
    /// The holding torque of a closed brake, or of a gear that binds.
    pub friction: f64,
}

/// A force from outside, and the site at whose origin it acts.
pub(super) type Push = (Site, Vector3<f64>);

/// The joints' positions and speeds.
pub(super) struct State {
    pub q: Joints,
    pub v: Joints,
}

/// An arm in motion.
pub struct Mechanism {
    engine: Engine,
    state: State,
    pub(super) push: Option<Push>,
}

enum Engine {
    Multibody(Box<Multibody>),
    /// For an arm with mimic joints.
    Linkage(Box<Machine>),
}

impl Mechanism {
    /// The bodies of `machine`, at positions `q` and speeds `v`.
    pub fn new(machine: &Machine, q: &Joints, v: &Joints) -> Self {
        let state = State { q: *q, v: *v };
        let engine = match machine.bodies.iter().all(Body::is_driven) {
            true => Engine::Multibody(Multibody::new(machine, &state).into()),
            false => Engine::Linkage(machine.clone().into()),
        };
        Self { engine, state, push: None }
    }

    /// The joints' positions.
    pub fn q(&self) -> &Joints {
        &self.state.q
    }

    /// The joints' speeds.
    pub fn v(&self) -> &Joints {
        &self.state.v
    }

    /// Move each joint by its `distance`, whatever holds it.
    pub(crate) fn shift(&mut self, distance: &Joints) {
        self.state.q.iter_mut().zip(distance).for_each(|(q, distance)| *q += distance);
        if let Engine::Multibody(multibody) = &mut self.engine {
            multibody.shift(distance);
        }
    }

    /// Give the bodies the masses that they have in `machine`.
    pub(crate) fn weigh(&mut self, machine: &Machine) {
        match &mut self.engine {
            Engine::Multibody(multibody) => multibody.weigh(machine),
            Engine::Linkage(own) => own.as_mut().clone_from(machine),
        }
    }

    /// Apply each joint's load for `seconds`.
    pub fn step(&mut self, seconds: f64, loads: &[Load; MAX_JOINTS]) {
        match &mut self.engine {
            Engine::Multibody(multibody) => multibody.step(&mut self.state, seconds, loads, self.push),
            Engine::Linkage(machine) => linkage::step(machine, &mut self.state, seconds, loads, self.push),
        }
    }
}
