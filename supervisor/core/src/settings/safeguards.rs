//! What lets people near the arm: safety inputs and outputs, and the tracker.

use std::collections::BTreeSet;
use std::time::Duration;

use armwarden_dynamics::geometry::BoundingSpheres;
use armwarden_kernel::{IndexSet, MAX_INPUTS, SafeguardSettings, SafetyInput, SafetyOutputs, Separation};
use serde::Serialize;

use super::CellSettings;
use crate::stopping::longest_stop;

/// The most safety outputs that a cell may have.
pub const MAX_OUTPUTS: usize = 16;
/// The most I/O nodes that may carry those and its inputs.
pub const MAX_SAFETY_NODES: usize = 4;

/// A cell's safeguards. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CellSafeguards {
    /// In the order of their numbers.
    pub inputs: Vec<CellInput>,
    /// Likewise.
    pub outputs: Vec<CellOutput>,
    /// With one, the arm is kept apart from people.
    pub tracker: Option<TrackerSettings>,
}

/// Where a signal is on the drives' bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Channels {
    /// The id of its I/O node.
    pub node: u8,
    /// The places of its two channels in that node's PDO, from 0. A single channel is given twice.
    pub bits: [u8; 2],
    /// The second channel is the inverse of the first.
    pub antivalent: bool,
}

/// A safety input.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CellInput {
    /// What the operator calls it.
    pub name: String,
    /// Where it is.
    pub channels: Channels,
    /// What it does.
    pub effect: SafetyInput,
}

/// A safety output.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CellOutput {
    /// What the operator calls it.
    pub name: String,
    /// Where it is.
    pub channels: Channels,
    /// What it says while it is high.
    pub signal: Signal,
}

/// One of the [`SafetyOutputs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the kernel's outputs explain them")]
pub enum Signal {
    AtRest,
    Reduced,
    Healthy,
    /// Of the zone with this number.
    Clear(usize),
}

/// The tracker of people, and how far they are kept from the arm.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrackerSettings {
    /// Where `run` listens for it, unless told otherwise.
    pub address: String,
    /// The speed bound of any part of a person that is tracked, in m/s.
    pub speed: f64,
    /// How far someone may be from where it has them, in m.
    pub uncertainty: f64,
    /// How far their arms reach beyond the legs that a planar scan sees, in m.
    pub reach: f64,
    /// The age at which its latest report is too old.
    pub timeout: Duration,
    /// How far its clock may be ahead of ours.
    pub clock_error: Duration,
    /// The stop for its loss ends without a restart.
    pub restarts_itself: bool,
}

impl Channels {
    /// Its bits in the PDO.
    pub fn mask(self) -> u64 {
        self.bits.into_iter().map(usize::from).collect::<IndexSet>().0
    }

    /// Whether each channel is high in a PDO with this `data`.
    pub(crate) fn read(self, data: u64) -> [bool; 2] {
        let [first, second] = self.bits.map(|bit| IndexSet(data).has(bit.into()));
        [first, second != self.antivalent]
    }
}

impl Signal {
    pub(crate) fn is_high(self, outputs: &SafetyOutputs) -> bool {
        match self {
            Self::AtRest => outputs.at_rest,
            Self::Reduced => outputs.reduced,
            Self::Healthy => outputs.healthy,
            Self::Clear(zone) => outputs.clear.has(zone),
        }
    }
}

impl CellSafeguards {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.outputs.is_empty() && self.tracker.is_none()
    }

    /// Each I/O node's id, and the bits of its inputs and of its outputs that are used.
    pub fn nodes(&self) -> impl Iterator<Item = (u8, [u64; 2])> + use<> {
        let sides: [Vec<_>; 2] = [
            self.inputs.iter().map(|it| it.channels).collect(),
            self.outputs.iter().map(|it| it.channels).collect(),
        ];
        let nodes: BTreeSet<_> = sides.iter().flatten().map(|it| it.node).collect();
        nodes.into_iter().map(move |node| {
            let used = |side: &Vec<Channels>| {
                side.iter().filter(|it| it.node == node).fold(0, |bits, it| bits | it.mask())
            };
            (node, sides.each_ref().map(used))
        })
    }

    /// The zones that hold only while an input switches them on.
    pub fn switched_zones(&self) -> IndexSet {
        let each = self.inputs.iter().map(|it| it.effect.zones_while_low | it.effect.zones_while_high);
        each.fold(IndexSet::default(), |all, zones| all | zones)
    }

    /// The zones of which an output tells whether the arm is clear.
    pub fn watched_zones(&self) -> IndexSet {
        let zone = |it: &CellOutput| if let Signal::Clear(zone) = it.signal { Some(zone) } else { None };
        self.outputs.iter().filter_map(zone).collect()
    }
}

impl CellSettings {
    /// The same cell with no inputs, outputs or tracker, for a check of a motion that no drive makes. Its switched
    /// zones are then never on.
    #[must_use]
    pub fn without_safeguards(&self) -> Self {
        Self { safeguards: CellSafeguards::default(), ..self.clone() }
    }

    pub(super) fn safeguard_settings(&self) -> SafeguardSettings {
        let CellSafeguards { inputs, tracker, .. } = &self.safeguards;
        let separation =
            tracker.as_ref().zip(self.geometry.as_deref()).map(|(tracker, geometry)| Separation {
                arm: BoundingSpheres::new(
                    &geometry.collision,
                    geometry.parts.iter().flatten().map(|it| &it.collision),
                ),
                speed: tracker.speed,
                uncertainty: tracker.uncertainty,
                reach: tracker.reach,
                timeout: tracker.timeout.as_secs_f64(),
                restarts_itself: tracker.restarts_itself,
            });
        SafeguardSettings {
            inputs: inputs.iter().map(|input| input.effect).take(MAX_INPUTS).collect(),
            watched: self.safeguards.watched_zones(),
            longest_stop: (!self.safeguards.is_empty()).then(|| longest_stop(self)),
            separation,
        }
    }
}
