//! The planner's side: its frames become wishes for power, and one setpoint for each of its cycles.

use std::time::Duration;

use armwarden_canbridge::canopen::{Gateway, GatewaySettings, Goal};
use armwarden_config::Cell;
use armwarden_dynamics::MAX_JOINTS;
use serde::{Deserialize, Serialize};

use crate::playout::{Playout, Setpoint};

/// A master that has sent no SYNC for this many cycles is sampled on our own clock.
const CYCLES_WITHOUT_SYNC: u32 = 8;
/// Such a master counts as still sending for this many cycles after its last target.
const CYCLES_WITHOUT_TARGET: u32 = 2;

/// The planner sent more setpoints than can be kept.
pub(crate) struct TooFast;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PlannerPort {
    pub gateway: Gateway,
    pub playout: Playout,
    /// Setpoints are wanted. It closes as soon as the planner stops asking every axis to follow.
    open: bool,
    since_sync: u32,
    since_target: u32,
}

impl PlannerPort {
    pub fn new(cell: &Cell) -> Self {
        let mut settings = GatewaySettings {
            nodes: Default::default(),
            cycle: cell.cycle,
            allow_writes: Default::default(),
        };
        settings
            .nodes
            .extend(cell.joints.iter().map(|joint| joint.drive.node).take(settings.nodes.capacity()));
        settings
            .allow_writes
            .extend(cell.planner.allow_writes.iter().copied().take(settings.allow_writes.capacity()));
        Self {
            gateway: Gateway::new(settings),
            playout: Playout::default(),
            open: false,
            since_sync: u32::MAX,
            since_target: u32::MAX,
        }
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

    pub fn on_target(&mut self) {
        self.since_target = 0;
    }

    pub fn on_sync(&mut self, cell: &Cell, now: Duration) -> Result<(), TooFast> {
        self.since_sync = 0;
        self.sample(cell, now)
    }

    pub fn on_tick(&mut self, cell: &Cell, now: Duration) -> Result<(), TooFast> {
        self.open &= self.wants_to_move(cell);
        let free_running =
            self.since_sync >= CYCLES_WITHOUT_SYNC && self.since_target < CYCLES_WITHOUT_TARGET;
        self.since_sync = self.since_sync.saturating_add(1);
        self.since_target = self.since_target.saturating_add(1);
        if free_running { self.sample(cell, now) } else { Ok(()) }
    }

    /// Judge the whole vector that the drives would hold: an axis that was not sent keeps its target.
    fn sample(&mut self, cell: &Cell, arrived: Duration) -> Result<(), TooFast> {
        self.open &= self.wants_to_move(cell);
        if !self.open {
            return Ok(());
        }
        let targets =
            std::array::from_fn(|j| if j < cell.joints.len() { self.gateway.request(j).target } else { 0 });
        self.playout.push(cell, Setpoint { arrived, targets }).then_some(()).ok_or(TooFast)
    }
}
