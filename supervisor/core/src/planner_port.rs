//! The planner's side: its frames become wishes for power, and one setpoint for each of its cycles.

use std::time::Duration;

use armwarden_canbridge::family::{Accessory, Gateway, Goal};
use armwarden_config::{Cell, MAX_ACCESSORIES};
use armwarden_dynamics::MAX_JOINTS;
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::actuation::Targets;
use crate::playout::{Playout, Setpoint};
use crate::sampler::Sampler;

/// The planner sent more setpoints than can be kept.
pub(crate) struct TooFast;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PlannerPort {
    pub gateway: Gateway,
    pub accessories: ArrayVec<Accessory, MAX_ACCESSORIES>,
    pub playout: Playout,
    sampler: Sampler,
    /// Setpoints are wanted. It closes as soon as the planner stops asking every axis to follow.
    open: bool,
}

impl PlannerPort {
    /// One that starts `latched` shows a fault, and takes each gripper to be holding something.
    pub fn new(cell: &Cell, latched: bool) -> Self {
        let mut gateway = Gateway::new(&cell.bus_settings());
        if latched {
            gateway.raise_fault(&mut drop);
        }
        let accessories = cell.accessories.iter().take(MAX_ACCESSORIES);
        let accessories = accessories.map(|it| Accessory::new(&it.settings, latched)).collect();
        Self { gateway, accessories, playout: Playout::default(), sampler: Sampler::default(), open: false }
    }

    pub fn wanted(&self, cell: &Cell) -> [Goal; MAX_JOINTS] {
        std::array::from_fn(
            |j| if j < cell.joints.len() { self.gateway.request(j).goal } else { Goal::Disabled },
        )
    }

    pub fn wants_to_move(&self, cell: &Cell) -> bool {
        (0..cell.joints.len()).all(|j| self.gateway.request(j).following)
    }

    /// Begin a new stream of setpoints.
    pub fn open(&mut self) {
        self.playout.clear();
        self.open = true;
    }

    /// Discard what waits, and whatever comes before the next [`open`](Self::open).
    pub fn close(&mut self) {
        self.playout.clear();
        self.open = false;
    }

    /// The planner has disabled or halted, and all that it sent before has been played.
    pub fn has_ended(&self) -> bool {
        !self.open && self.playout.is_empty()
    }

    pub fn on_target(&mut self, cell: &Cell, axis: usize, now: Duration) -> Result<(), TooFast> {
        let aligning = !self.playout.has_begun() && self.playout.is_empty();
        let targets = self.sampler.on_target(cell, &self.gateway, axis, now, aligning);
        self.keep(cell, now, targets)
    }

    pub fn on_sync(&mut self, cell: &Cell, now: Duration) -> Result<(), TooFast> {
        let targets = self.sampler.on_sync(cell, &self.gateway);
        self.keep(cell, now, Some(targets))
    }

    pub fn on_tick(&mut self, cell: &Cell, now: Duration) -> Result<(), TooFast> {
        let targets = self.sampler.on_tick(cell, &self.gateway);
        self.keep(cell, now, targets)
    }

    fn keep(&mut self, cell: &Cell, arrived: Duration, targets: Option<Targets>) -> Result<(), TooFast> {
        self.open &= self.wants_to_move(cell);
        let fits = targets
            .filter(|_| self.open)
            .is_none_or(|targets| self.playout.push(cell, Setpoint { arrived, targets }));
        fits.then_some(()).ok_or(TooFast)
    }
}
