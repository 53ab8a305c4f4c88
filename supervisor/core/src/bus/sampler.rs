//! When the planner's frames make one setpoint.

use std::time::Duration;

use armwarden_canbridge::family::Gateway;
use serde::{Deserialize, Serialize};

use crate::CellSettings;
use crate::settings::Targets;

/// A master that has sent targets and no SYNC for this many cycles goes by its targets alone.
const CYCLES_WITHOUT_SYNC: u32 = 8;
/// Such a master has finished with a setpoint this many cycles after its last target.
const CYCLES_WITHOUT_TARGET: u32 = 2;

/// Each SYNC closes a setpoint. Without one, a setpoint is closed once every joint has had a target, or one has its
/// second. It is always the whole vector that the drives would hold: a joint that was left out keeps its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sampler {
    /// One bit for each joint that has had a target since the last setpoint, and those targets.
    fresh: u16,
    latest: Targets,
    heard: Duration,
    since_sync: u32,
    since_target: u32,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            fresh: 0,
            latest: Targets::default(),
            heard: Duration::ZERO,
            since_sync: u32::MAX,
            since_target: u32::MAX,
        }
    }
}

impl Sampler {
    pub fn on_sync(&mut self, cell: &CellSettings, gateway: &Gateway) -> Targets {
        (self.since_sync, self.fresh) = (0, 0);
        targets(cell, gateway)
    }

    /// Before a stream has begun, it is `aligning`: a pause then shows where the planner's cycles start.
    pub fn on_target(
        &mut self,
        cell: &CellSettings,
        gateway: &Gateway,
        axis: usize,
        now: Duration,
        aligning: bool,
    ) -> Option<Targets> {
        let after_a_pause = now.saturating_sub(std::mem::replace(&mut self.heard, now)) > cell.cycle / 2;
        self.since_target = 0;
        if self.since_sync < CYCLES_WITHOUT_SYNC || !cell.planner.synchronised {
            return None;
        }
        let (bit, all) = (1 << axis, (1 << cell.joints.len()) - 1);
        let earlier = std::mem::replace(self.latest.get_mut(axis)?, gateway.request(axis).target);
        let fresh = if aligning && after_a_pause { 0 } else { self.fresh };
        let repeats = fresh & bit != 0;
        self.fresh = if repeats {
            bit
        } else if fresh | bit == all {
            0
        } else {
            fresh | bit
        };
        (repeats || self.fresh == 0).then(|| {
            let mut targets = targets(cell, gateway);
            targets[axis] = if repeats { earlier } else { targets[axis] };
            targets
        })
    }

    /// A master that is neither synchronised nor sends a SYNC is sampled on our own clock.
    pub fn on_tick(&mut self, cell: &CellSettings, gateway: &Gateway) -> Option<Targets> {
        let is_sending = self.since_target < CYCLES_WITHOUT_TARGET;
        let is_due = match cell.planner.synchronised {
            true => !is_sending && std::mem::take(&mut self.fresh) != 0,
            false => is_sending && self.since_sync >= CYCLES_WITHOUT_SYNC,
        };
        self.since_sync = self.since_sync.saturating_add(is_sending.into());
        self.since_target = self.since_target.saturating_add(1);
        is_due.then(|| targets(cell, gateway))
    }
}

fn targets(cell: &CellSettings, gateway: &Gateway) -> Targets {
    std::array::from_fn(
        |j| if j < cell.joints.len() { gateway.request(j).target } else { Default::default() },
    )
}
