//! The migration of the state with which a file of format 1 begins. Fields that a [`Checkpoint`] has no use for are
//! passed over.

use std::time::Duration;

use armwarden_canbridge::family::{Accessory, Gateway, Master};
use armwarden_dynamics::{Impedances, Joints, Motions};
use armwarden_supervisor::network::Knot;
use armwarden_supervisor::settings::Targets;
use armwarden_supervisor::{Cause, Checkpoint, Counters, Memory};
use serde::Deserialize;

use crate::snapshot::Snapshot;

#[derive(Deserialize)]
pub(crate) struct State {
    planner: Planner,
    network: Network,
    guard: Guard,
    drives: Drives,
    activity: Activity,
    latch: Option<Cause>,
    reduced: bool,
    memory: (Memory, bool),
    counters: Counters,
}

#[derive(PartialEq, Deserialize)]
enum Activity {
    Resting,
    Approaching,
    Following,
    Braking,
    Settling,
}

#[derive(Deserialize)]
struct Planner {
    gateway: Gateway,
    accessories: Vec<Accessory>,
    playout: Playout,
}

#[derive(Deserialize)]
struct Playout {
    waiting: Vec<Waiting>,
}

#[derive(Deserialize)]
struct Waiting {
    arrived: Duration,
    targets: Targets,
}

#[derive(Deserialize)]
struct Network {
    period: Option<Duration>,
    timeline: Timeline,
}

#[derive(Deserialize)]
struct Timeline {
    knots: Vec<Knot>,
    playhead: i64,
}

#[derive(Deserialize)]
struct Guard {
    gate: Gate,
}

#[derive(Deserialize)]
struct Gate {
    sent: Trace,
}

#[derive(Deserialize)]
struct Trace {
    samples: Vec<Sample>,
}

#[derive(Deserialize)]
struct Sample {
    time: i64,
    q: Joints,
}

#[derive(Deserialize)]
struct Drives {
    master: Master,
    actuator: Actuator,
    axes: Vec<Axis>,
    sent: Motions,
}

#[derive(Deserialize)]
struct Actuator {
    forecast: Forecast,
}

#[derive(Deserialize)]
struct Forecast {
    sent: [Impedances; 2],
}

#[derive(Deserialize)]
struct Axis {
    power: Power,
}

#[derive(PartialEq, Deserialize)]
enum Power {
    Off,
    Enabling,
    On,
    Closing(u32),
}

impl From<State> for Snapshot {
    fn from(
        State { planner, network, guard, drives, activity, latch, reduced, memory, counters }: State,
    ) -> Self {
        let mut samples = guard.gate.sent.samples;
        samples.sort_by_key(|sample| sample.time);
        let sent = match activity {
            _ if drives.axes.iter().any(|axis| axis.power != Power::On) => Vec::new(),
            Activity::Resting | Activity::Settling => vec![drives.sent.map(|motion| motion.q)],
            _ => samples.iter().map(|sample| sample.q).collect(),
        };
        let situation = Checkpoint {
            safety_nodes: Vec::new(),
            safeguards: Default::default(),
            memory: latch.map_or(memory.0, Memory::Latched),
            following: matches!(activity, Activity::Approaching | Activity::Following),
            reduced,
            operator_override: 100,
            counters,
            sent,
            command: drives.actuator.forecast.sent[0],
            master: drives.master,
            gateway: planner.gateway,
            accessories: planner.accessories,
            waiting: planner.playout.waiting.iter().map(|it| (it.arrived, it.targets)).collect(),
            stream: network.period.map(|period| (period, network.timeline.playhead, network.timeline.knots)),
        };
        Self { situation, variables: Vec::new() }
    }
}
