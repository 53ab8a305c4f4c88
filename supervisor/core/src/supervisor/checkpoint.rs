//! What a supervisor can be resumed from, when its exact variables are those of another release.

use std::time::Duration;

use armwarden_canbridge::canopen::SafetyNode;
use armwarden_canbridge::family::{Accessory, Gateway, Master};
use armwarden_dynamics::{Impedances, Joints};
use armwarden_kernel::{Kernel, Power, Safeguards};
use serde::{Deserialize, Serialize};

use super::{Mode, Supervisor, Variables};
use crate::network::Knot;
use crate::plausibility::{Claims, Sample};
use crate::settings::Targets;
use crate::{CellSettings, Counters, Memory};

/// The situation of a cell at one moment. It leaves out what filters and observers have built up, so a supervisor that
/// is resumed from it decides nearly, but not exactly, as the one that it was taken from.
///
/// Recordings store it, so the names of its fields are part of their format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The latch, and whether the drives may be powered.
    pub memory: Memory,
    /// The planner is being followed.
    pub following: bool,
    /// The operator has set reduced mode.
    pub reduced: bool,
    /// The operator's speed override, in percent.
    #[serde(default = "crate::status::full")]
    pub operator_override: u8,
    /// Totals so far.
    pub counters: Counters,
    /// The latest poses that were sent, one for each cycle and oldest first. Empty unless every drive is enabled.
    pub sent: Vec<Joints>,
    /// In a mode that sets torques, the command in force.
    pub command: Impedances,
    /// The drives, as their master knows them.
    pub master: Master,
    /// The proxy nodes.
    pub gateway: Gateway,
    /// The grippers and I/O nodes.
    pub accessories: Vec<Accessory>,
    /// The nodes of the safety inputs and outputs.
    #[serde(default)]
    pub safety_nodes: Vec<SafetyNode>,
    /// What those and the tracker show, and demand.
    #[serde(default)]
    pub safeguards: Safeguards,
    /// A master's targets that wait in the jitter buffer, with the times when they came.
    pub waiting: Vec<(Duration, Targets)>,
    /// A network planner's period, the time that is being played in ns, and its setpoints around that.
    pub stream: Option<(Duration, i64, Vec<Knot>)>,
}

impl Supervisor {
    /// Its situation now. Unlike all else, this allocates.
    pub fn checkpoint(&self) -> Checkpoint {
        let Variables { mode, cause, memory, operator, counters, kernel, follower, drives, .. } =
            &self.variables;
        let is_enabled = kernel.power().iter().take(self.cell.joints.len()).all(|&power| power == Power::On);
        Checkpoint {
            memory: cause.map_or(*memory, Memory::Latched),
            following: mode.follows_planner(),
            reduced: operator.reduced,
            operator_override: follower.overrides.operator,
            counters: *counters,
            sent: kernel.history().poses().filter(|_| is_enabled).copied().collect(),
            command: *kernel.observer().sent(),
            master: drives.master.clone(),
            gateway: follower.bus.gateway.clone(),
            accessories: follower.bus.accessories.to_vec(),
            safety_nodes: drives.io.nodes.to_vec(),
            safeguards: kernel.safeguards().clone(),
            waiting: follower.bus.buffer.waiting().collect(),
            stream: follower.network.stream(),
        }
    }

    /// A supervisor of `cell` in that situation.
    pub fn resume(cell: &CellSettings, checkpoint: Checkpoint) -> Self {
        let Checkpoint { memory, following, sent, waiting, stream, .. } = checkpoint;
        let mut resumed = Self::new(cell, if memory == Memory::Powered { Memory::Clear } else { memory });
        let Self { rules, variables, .. } = &mut resumed;
        let Variables { kernel, follower, .. } = variables;
        (variables.memory, variables.counters) = (memory, checkpoint.counters);
        (variables.operator.reduced, variables.drives.master) = (checkpoint.reduced, checkpoint.master);
        (follower.bus.gateway, follower.overrides.operator) =
            (checkpoint.gateway, checkpoint.operator_override);
        follower
            .bus
            .accessories
            .iter_mut()
            .zip(checkpoint.accessories)
            .for_each(|(ours, theirs)| *ours = theirs);
        if let Some((period, playhead, knots)) = &stream {
            rules.retime(cell, Some(*period));
            follower.network.resume(cell, *period, *playhead, knots);
        }
        variables
            .drives
            .io
            .nodes
            .iter_mut()
            .zip(checkpoint.safety_nodes)
            .for_each(|(ours, theirs)| *ours = theirs);
        if !sent.is_empty() {
            **kernel = Kernel::resume(&rules.kernel, &sent, checkpoint.command);
        }
        kernel.resume_safeguards(checkpoint.safeguards);
        let Some(first) = sent.first() else { return resumed };
        if !following || variables.cause.is_some() {
            variables.mode = if variables.cause.is_some() { Mode::Stopping } else { Mode::Braking };
            return resumed;
        }

        // The stream's past is judged again, so that its next setpoint has one.
        variables.mode = Mode::Running;
        follower.targets.start_at(rules, &kernel.sent().map(|motion| motion.q));
        let path = &mut follower.path;
        path.join(rules, first, kernel.sent());
        if let Some((.., knots)) = stream {
            let judge = |Knot { time, q, v, .. }| {
                path.judge_sample(rules, Sample { time, q }, &Claims { speed: v, effort: None })
            };
            knots.into_iter().map(judge).for_each(drop);
        } else {
            sent.iter()
                .filter(|_| !rules.kernel.mode.is_compliant())
                .for_each(|&q| _ = path.judge_positions(rules, q));
            follower.bus.open();
            follower.bus.buffer.resume(waiting);
        }
        resumed
    }
}
