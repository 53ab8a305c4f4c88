//! The port of a master on the planner's bus: its frames become wishes for power, and one setpoint for each of its cycles.

mod jitter_buffer;
mod sampler;

use std::time::Duration;

use armwarden_canbridge::family::{Accessory, Gateway, Goal, Profile};
use armwarden_dynamics::{MAX_JOINTS, per_joint};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

pub(crate) use self::jitter_buffer::MOST_DUE;
use self::jitter_buffer::{JitterBuffer, Setpoint};
pub(crate) use self::sampler::Sampler;
use crate::CellSettings;
use crate::settings::MAX_ACCESSORIES;
use crate::settings::Targets;

/// The planner sent more setpoints than can be kept.
pub(crate) struct TooFast;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BusPort {
    pub gateway: Gateway,
    pub accessories: ArrayVec<Accessory, MAX_ACCESSORIES>,
    pub buffer: JitterBuffer,
    sampler: Sampler,
    /// Setpoints are wanted. It closes as soon as the planner stops asking every axis to follow.
    open: bool,
}

impl BusPort {
    /// One that starts `latched` shows a fault.
    pub fn new(cell: &CellSettings, latched: bool) -> Self {
        let mut gateway = Gateway::new(&cell.bus_settings());
        if latched {
            gateway.raise_fault(&mut drop);
        }
        let accessories = cell.accessories.iter().take(MAX_ACCESSORIES);
        let accessories = accessories.map(|it| Accessory::new(&it.settings)).collect();
        Self {
            gateway,
            accessories,
            buffer: JitterBuffer::default(),
            sampler: Sampler::default(),
            open: false,
        }
    }

    pub fn wanted(&self, cell: &CellSettings) -> [Goal; MAX_JOINTS] {
        std::array::from_fn(
            |j| if j < cell.joints.len() { self.gateway.request(j).goal } else { Goal::Disabled },
        )
    }

    /// Which drives it wants in homing mode, and if true, to do the homing.
    pub fn homing(&self, cell: &CellSettings) -> [Option<bool>; MAX_JOINTS] {
        per_joint((0..cell.joints.len()).map(|j| self.gateway.request(j).homing))
    }

    pub fn wants_to_move(&self, cell: &CellSettings) -> bool {
        let is_profiled = self.is_profiled();
        let mut requests = (0..cell.joints.len()).map(|j| self.gateway.request(j));
        requests.all(|it| it.following && it.profile.is_some() == is_profiled)
    }

    /// Whether the master has selected profile position.
    pub fn is_profiled(&self) -> bool {
        self.gateway.request(0).profile.is_some()
    }

    /// Its moves in that mode.
    pub fn profiles(&self) -> [Option<Profile>; MAX_JOINTS] {
        std::array::from_fn(|j| self.gateway.request(j).profile)
    }

    /// Begin a new stream of setpoints.
    pub fn open(&mut self) {
        self.buffer.clear();
        self.open = true;
    }

    /// Discard what waits, and whatever comes before the next [`open`](Self::open).
    pub fn close(&mut self) {
        self.buffer.clear();
        self.open = false;
    }

    /// The planner has disabled or halted, and all that it sent before has been played.
    pub fn has_ended(&self) -> bool {
        !self.open && self.buffer.is_empty()
    }

    pub fn on_target(&mut self, cell: &CellSettings, axis: usize, now: Duration) -> Result<(), TooFast> {
        let aligning = !self.buffer.has_begun() && self.buffer.is_empty();
        let targets = self.sampler.on_target(cell, &self.gateway, axis, now, aligning);
        self.keep(cell, now, targets)
    }

    pub fn on_sync(&mut self, cell: &CellSettings, now: Duration) -> Result<(), TooFast> {
        let targets = self.sampler.on_sync(cell, &self.gateway);
        self.keep(cell, now, Some(targets))
    }

    pub fn on_tick(&mut self, cell: &CellSettings, now: Duration) -> Result<(), TooFast> {
        let targets = self.sampler.on_tick(cell, &self.gateway);
        self.keep(cell, now, targets)
    }

    fn keep(
        &mut self,
        cell: &CellSettings,
        arrived: Duration,
        targets: Option<Targets>,
    ) -> Result<(), TooFast> {
        self.open &= self.wants_to_move(cell);
        let fits = targets
            .filter(|_| self.open)
            .is_none_or(|targets| self.buffer.push(cell, Setpoint { arrived, targets }));
        fits.then_some(()).ok_or(TooFast)
    }
}
