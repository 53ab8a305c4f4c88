//! The core's part in the safeguards: it brings the tracker's reports to the kernel, and tells what has changed.

use std::time::Duration;

use armwarden_canbridge::canopen::SafetyNodeFault;
use armwarden_dynamics::geometry::People;
use armwarden_kernel::{IndexSet, Level, MAX_INPUTS, ProtectiveStop, Safeguards, Sighting};
use itertools::izip;
use serde::{Deserialize, Serialize};

use super::{Outbox, Supervisor, Variables};
use crate::{Event, SafeguardStatus};

/// The tracker's latest report, until the kernel's next step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Report {
    /// None if it is blind.
    people: Option<People>,
    /// When it came, and how old it then was.
    came: Duration,
    age: Duration,
}

/// What events have told of the safeguards so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Told {
    levels: [Level; MAX_INPUTS],
    zones: IndexSet,
    stop: Option<ProtectiveStop>,
    node_fault: Option<(u8, SafetyNodeFault)>,
}

impl Supervisor {
    pub(super) fn tracker_report(&mut self, people: Option<People>, age: Duration, out: &Outbox) {
        // The kernel must learn of a blindness, however short.
        if self.variables.report.as_ref().is_none_or(|waiting| waiting.people.is_some()) {
            self.variables.report = Some(Report { people, came: out.now, age });
        }
    }

    /// What the tracker has seen since the last step. What a blind one has is too old for any timeout.
    pub(super) fn sighting(&mut self, now: Duration) -> Option<Sighting> {
        let Report { people, came, age } = self.variables.report.take()?;
        let clock_error = self.cell.safeguards.tracker.as_ref()?.clock_error;
        let age = age.saturating_add(now.saturating_sub(came)).saturating_add(clock_error).as_secs_f64();
        Some(Sighting {
            age: if people.is_some() { age } else { f64::INFINITY },
            people: people.unwrap_or_default(),
        })
    }

    pub(super) fn safeguard_status(&self) -> SafeguardStatus {
        let Variables { kernel, drives, follower, .. } = &self.variables;
        let Safeguards { levels, sighting, distance, stop, reduced, zones, .. } = kernel.safeguards();
        let outputs = self.cell.safeguards.outputs.iter().enumerate();
        SafeguardStatus {
            inputs: levels.iter().copied().take(self.cell.safeguards.inputs.len()).collect(),
            outputs: outputs.filter(|(_, it)| it.signal.is_high(&drives.io.outputs)).map(|it| it.0).collect(),
            zones: *zones,
            node_fault: self.node_fault(),
            stop: *stop,
            reduced: *reduced,
            people: sighting.as_ref().map(|it| it.people.clone()),
            distance: distance.filter(|metres| metres.is_finite()),
            separation_scale: Some(follower.separation_scale).filter(|&scale| scale < 1.0),
            waits_for_zone: follower.network.trajectory.waits_for_zone(),
        }
    }

    fn node_fault(&self) -> Option<(u8, SafetyNodeFault)> {
        self.variables.drives.io.nodes.iter().find_map(|node| Some((node.node(), node.fault()?)))
    }

    /// Log each change of an input, a zone or the protective stop.
    pub(super) fn report_safeguards(&mut self, out: &mut Outbox) {
        if self.cell.safeguards.is_empty() {
            return;
        }
        let &Safeguards { mut levels, stop, zones, .. } = self.variables.kernel.safeguards();
        let before = self.variables.told.clone();
        for (input, level, known) in izip!(0.., &mut levels, before.levels) {
            if matches!(level, Level::Changing(_)) {
                *level = known;
            } else if *level != known {
                self.rate_limited(Event::Input { input, level: *level }, out);
            }
        }
        for zone in IndexSet(zones.0 ^ before.zones.0).iter() {
            self.rate_limited(Event::Zone { zone, is_on: zones.has(zone) }, out);
        }
        if stop != before.stop {
            self.variables.counters.protective_stops += u64::from(before.stop.is_none());
            self.rate_limited(stop.map_or(Event::Resumed, Event::Safeguard), out);
        }
        let node_fault = self.node_fault();
        if let Some((node, fault)) = node_fault.filter(|_| node_fault != before.node_fault) {
            self.rate_limited(Event::SafetyNodeUnusable { node, fault }, out);
        }
        self.variables.told = Told { levels, zones, stop, node_fault };
    }
}
