//! A running supervisor's status, as the operator is shown it.

use armwarden_config::Cell;
use armwarden_supervisor::{
    Counters, JointStatus, Level, Mode, ProtectiveStop, SafeguardStatus, Status, place_of_break,
};
use serde::{Deserialize, Serialize};

use super::RealTime;
use super::control::Snapshot;
use super::journal::Alarms;
use super::link::Traffic;
use super::standby::StandbyState;
use super::timing::Timing;

/// What `armwarden status --json` prints. `S` is the detectors' status.
#[derive(Serialize, Deserialize)]
pub struct Report<S> {
    /// The cell's name.
    pub cell: String,
    /// The cell's fingerprint.
    pub fingerprint: String,
    /// What the cell waives, and what it guesses.
    #[serde(flatten)]
    pub caveats: Caveats,
    /// What it neither guards nor waives.
    #[serde(default)]
    pub problems: Vec<String>,
    /// Since the supervisor started.
    pub uptime_s: f64,
    /// What it is doing.
    pub mode: Mode,
    /// Why it is stopping or latched, as a short name.
    pub cause: Option<String>,
    /// The cause in words.
    pub reason: Option<String>,
    /// Reduced mode is in force.
    pub reduced: bool,
    /// The operator's speed override, in percent.
    pub speed_override: u8,
    /// The share of its speed at which the arm is to go: the lowest of that, the planner's own override, and what
    /// people nearby leave it. In a protective stop it is 0.
    pub speed_scale: f64,
    /// The first reason for which it is held or slowed: `protective-stop`, `zone`, `person`, `override` or `reduced`.
    pub restraint: Option<String>,
    /// Every such reason, in words.
    pub restraint_reason: Option<String>,
    /// None if the cell has no safety inputs, outputs or tracker.
    pub safeguards: Option<SafeguardReport>,
    /// How far the latest trajectory has come, in words.
    pub trajectory: Option<String>,
    /// The least clearance around the arm, in m, if the cell guards its body.
    pub clearance_m: Option<f64>,
    /// The same in words.
    pub clearance: Option<String>,
    /// The estimated force on the tool, in N along the world's axes.
    pub tool_force: Option<[f64; 3]>,
    /// That force and the tool's load, in words.
    pub tool: Option<String>,
    /// Violations in a row.
    pub run: u32,
    /// The core's totals.
    #[serde(flatten)]
    pub counters: Counters,
    /// The alarms that wait for the operator.
    pub unacknowledged: Alarms,
    /// Events that did not reach the log.
    pub lost_events: u64,
    /// What the host grants the control thread.
    pub host: RealTime,
    /// Whether a standby would take the arm over.
    #[serde(default)]
    pub standby: StandbyState,
    /// Where the drives' ring is broken, in words.
    pub ring_break: Option<String>,
    /// What the cycles have cost.
    pub timing: Timing,
    /// Of both buses, in bit/s.
    pub bitrate: u32,
    /// Totals on the planner's side.
    pub planner_bus: Traffic,
    /// Totals on the drives' side.
    pub drive_bus: Traffic,
    /// The intrusion detector and the monitors.
    #[serde(flatten)]
    pub detectors: S,
    /// In the cell's order.
    pub joints: Vec<JointReport>,
}

/// What nobody should forget of a cell. `check`, `run` and `status` all repeat it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Caveats {
    /// All that the cell says need not be guarded.
    pub waived: Vec<String>,
    /// The drives' settings that are still defaults.
    pub guesses: Vec<String>,
}

impl Caveats {
    /// What ends a guess.
    pub const REMEDY: &str = "set each value, or add `drive.confirmed = true` to a joint whose counts, zero and brake are right. \
        `armwarden commission --measure` finds them, and `armwarden run --commission` with `armwarden commission` proves them";

    /// Those of `cell`.
    pub fn of(cell: &Cell) -> Self {
        Self { waived: cell.waived(), guesses: cell.guesses().into() }
    }

    /// One line of text for each.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let waived = self.waived.iter().map(|what| format!("waived: {what}"));
        waived.chain(self.guesses.iter().map(|what| format!("GUESSED: {what}")))
    }
}

/// One joint in a [`Report`].
#[derive(Serialize, Deserialize)]
pub struct JointReport {
    /// Its name in the URDF.
    pub name: String,
    /// Its command, and what its drive reports.
    #[serde(flatten)]
    pub status: JointStatus,
}

/// A cell's safeguards in a [`Report`].
#[derive(Serialize, Deserialize)]
pub struct SafeguardReport {
    /// Why the arm may not move: `input`, `tracker-lost`, `awaiting-restart` or `person`.
    pub protective_stop: Option<String>,
    /// For the first of those, the input's name.
    pub stopping_input: Option<String>,
    /// Each is `high`, `low`, `changing`, `discrepant` or `stale`.
    pub inputs: Vec<NamedState>,
    /// Each is `high` or `low`.
    pub outputs: Vec<NamedState>,
    /// The switched zones. Each is `on` or `off`.
    pub zones: Vec<NamedState>,
    /// The first I/O node that is not ready, in words.
    pub node_fault: Option<String>,
    /// `seen` or `lost`, if the cell has one.
    pub tracker: Option<String>,
    /// From the arm to the nearest person that it sees, in m.
    pub person_distance_m: Option<f64>,
}

/// An input, an output or a zone in a [`SafeguardReport`].
#[derive(Serialize, Deserialize)]
pub struct NamedState {
    /// What the cell calls it.
    pub name: String,
    /// One word.
    pub state: String,
}

impl SafeguardReport {
    fn new(cell: &Cell, status: &SafeguardStatus) -> Self {
        let named = |name: &str, state: &str| NamedState { name: name.into(), state: state.into() };
        let level = |level: &Level| match level {
            Level::Stale => "stale",
            Level::Discrepant => "discrepant",
            Level::Changing(_) => "changing",
            Level::Low => "low",
            Level::High => "high",
        };
        let stop = status.stop.map(|stop| match stop {
            ProtectiveStop::Input(input) => ("input", Some(cell.input_name(input))),
            ProtectiveStop::TrackerLost => ("tracker-lost", None),
            ProtectiveStop::AwaitingRestart => ("awaiting-restart", None),
            ProtectiveStop::Person => ("person", None),
        });
        let (inputs, outputs) = (cell.safeguards.inputs.iter(), cell.safeguards.outputs.iter().enumerate());
        let output = |number| if status.outputs.has(number) { "high" } else { "low" };
        let zone =
            |number| named(cell.zone_name(number), if status.zones.has(number) { "on" } else { "off" });
        let tracker = if status.people.is_some() { "seen" } else { "lost" };
        Self {
            protective_stop: stop.map(|(name, _)| name.into()),
            stopping_input: stop.and_then(|(_, input)| input).map(String::from),
            inputs: inputs.zip(&status.inputs).map(|(input, it)| named(&input.name, level(it))).collect(),
            outputs: outputs.map(|(number, it)| named(&it.name, output(number))).collect(),
            zones: cell.safeguards.switched_zones().iter().map(zone).collect(),
            node_fault: status.node_fault.map(|(node, fault)| format!("I/O node {node}: {fault}")),
            tracker: cell.safeguards.tracker.as_ref().map(|_| tracker.into()),
            person_distance_m: status.distance,
        }
    }
}

/// The short name of the first reason that [`Status::restraint`] gives.
fn restraint(Status { safeguards, speed_scale, reduced, .. }: &Status) -> Option<&'static str> {
    let reasons = [
        ("protective-stop", safeguards.stop.is_some()),
        ("zone", safeguards.waits_for_zone.is_some()),
        ("person", safeguards.separation_scale.is_some_and(|scale| scale <= *speed_scale)),
        ("override", *speed_scale < 1.0),
        ("reduced", *reduced || safeguards.reduced),
    ];
    reasons.into_iter().find_map(|(name, holds)| holds.then_some(name))
}

impl<S> Report<S> {
    pub(crate) fn new(
        cell: &Cell,
        snapshot: &Snapshot,
        standby: StandbyState,
        unacknowledged: Alarms,
        detectors: S,
    ) -> Self {
        let Snapshot { uptime, status, host, planner_bus, drive_bus, lost_events, .. } = snapshot.clone();
        let nearest = status.nearest(cell);
        let (tool_force, tool) = (status.tool_force(cell), status.describe_tool(cell));
        let (restraint, restraint_reason) = (restraint(&status).map(String::from), status.restraint(cell));
        let joints = cell.joints.iter().zip(status.joints);
        Self {
            cell: cell.name.clone(),
            fingerprint: cell.fingerprint(),
            caveats: Caveats::of(cell),
            problems: cell.unguarded(),
            uptime_s: uptime.as_secs_f64(),
            mode: status.mode,
            cause: status.cause.map(|cause| cause.name().into()),
            reason: status.cause.map(|cause| cause.describe(cell)),
            reduced: status.reduced,
            speed_override: status.operator_override,
            speed_scale: status.speed_scale,
            restraint,
            restraint_reason,
            safeguards: (!cell.safeguards.is_empty()).then(|| SafeguardReport::new(cell, &status.safeguards)),
            trajectory: status.trajectory.map(|it| it.to_string()),
            clearance_m: nearest.map(|clearance| clearance.metres),
            clearance: nearest.map(|clearance| cell.describe_clearance(clearance)),
            tool_force,
            tool,
            run: status.run,
            counters: status.counters,
            unacknowledged,
            lost_events,
            host,
            standby,
            ring_break: place_of_break(cell, snapshot.ring),
            timing: snapshot.timing,
            bitrate: cell.drives.bitrate,
            planner_bus,
            drive_bus,
            detectors,
            joints: joints.map(|(joint, status)| JointReport { name: joint.name.clone(), status }).collect(),
        }
    }
}
