//! The `[[input]]`, `[[output]]` and `[tracker]` tables.

use std::time::Duration;

use armwarden_canbridge::family::{AccessorySettings, DriveMode};
use armwarden_supervisor::settings::{
    CellInput, CellOutput, CellSafeguards, Channels, IndexSet, InputFunction, MAX_INPUTS, MAX_OUTPUTS,
    MAX_SAFETY_NODES, SafetyInput, Signal, TrackerSettings,
};
use serde::Deserialize;

use crate::error::suggest;
use crate::key::{Fault, Key};
use crate::schema::{CellFile, Keep};
use crate::{Cell, settings};

/// The walking speed of ISO 13855, in m/s, and the reach that it gives someone whom only a scan at the floor sees, in m.
const SPEED: f64 = 1.6;
const REACH: f64 = 0.85;
/// In m.
const UNCERTAINTY: f64 = 0.1;
/// Two scans of a 10 Hz scanner, and their way here.
const TIMEOUT_MS: f64 = 250.0;
const CLOCK_ERROR_MS: f64 = 20.0;
/// The two contacts of a door that is moved slowly part some tenths of a second after each other.
const DISCREPANCY_MS: f64 = 500.0;
const ADDRESS: &str = "tls://127.0.0.1:7403";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "an [[input]] table")]
pub(crate) struct InputTable {
    name: String,
    node: i64,
    bits: Vec<i64>,
    #[serde(default)]
    antivalent: bool,
    discrepancy_ms: Option<f64>,
    function: Option<Function>,
    restart: Option<Restart>,
    #[serde(default)]
    overrides: Vec<String>,
    #[serde(default)]
    zones_while_low: Vec<String>,
    #[serde(default)]
    zones_while_high: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Function {
    ProtectiveStop,
    ReducedSpeed,
    EnablingSwitch,
    Restart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Restart {
    Manual,
    Automatic,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "an [[output]] table")]
pub(crate) struct OutputTable {
    name: String,
    node: i64,
    bits: Vec<i64>,
    signal: SignalName,
    zone: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum SignalName {
    AtRest,
    Reduced,
    Healthy,
    Clear,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [tracker] table")]
pub(crate) struct TrackerTable {
    address: Option<String>,
    speed: Option<f64>,
    uncertainty: Option<f64>,
    reach: Option<f64>,
    timeout_ms: Option<f64>,
    clock_error_ms: Option<f64>,
    restart: Option<Restart>,
}

/// For a `cell` that has its joints and accessories.
pub(crate) fn safeguards(file: &CellFile, cell: &Cell) -> Result<CellSafeguards, Fault> {
    let mut safeguards = CellSafeguards::default();
    for (index, table) in file.input.iter().enumerate() {
        let (at, others) = (Key::top("input").key(index), &safeguards.inputs);
        if index >= MAX_INPUTS || others.iter().any(|other| other.name == table.name) {
            return Err(at.fault(format!("there may be {MAX_INPUTS} inputs, each with a name of its own")));
        }
        let channels = channels(&at, cell, table.node, &table.bits, table.antivalent)?;
        let effect = effect(&at, file, table)?;
        safeguards.inputs.push(CellInput { name: at.key("name").name(&table.name)?, channels, effect });
    }
    for (index, table) in file.output.iter().enumerate() {
        let (at, others) = (Key::top("output").key(index), &safeguards.outputs);
        if index >= MAX_OUTPUTS || others.iter().any(|other| other.name == table.name) {
            return Err(at.fault(format!("there may be {MAX_OUTPUTS} outputs, each with a name of its own")));
        }
        let channels = channels(&at, cell, table.node, &table.bits, false)?;
        let shares =
            |it: &&CellOutput| it.channels.node == channels.node && it.channels.mask() & channels.mask() != 0;
        if let Some(other) = others.iter().find(shares) {
            return Err(at.key("bits").fault(format!("{} has one of these bits already", other.name)));
        }
        let signal = signal(&at, file, table)?;
        safeguards.outputs.push(CellOutput { name: at.key("name").name(&table.name)?, channels, signal });
    }
    if safeguards.nodes().count() > MAX_SAFETY_NODES {
        let at = Key::top(if file.input.is_empty() { "output" } else { "input" });
        return Err(at.fault(format!("inputs and outputs may be on {MAX_SAFETY_NODES} nodes")));
    }
    Ok(CellSafeguards { tracker: file.tracker.as_ref().map(tracker).transpose()?, ..safeguards })
}

fn channels(at: &Key, cell: &Cell, node: i64, bits: &[i64], antivalent: bool) -> Result<Channels, Fault> {
    if cell.drives.mode == DriveMode::Mit {
        return Err(at.fault(
            "a CANopen I/O node cannot share a bus with MIT-type drives, which has no SYNC or heartbeat",
        ));
    }
    let node = settings::node(&at.key("node"), node)?;
    let is_accessory =
        |it: &AccessorySettings| matches!(it, AccessorySettings::Canopen(it) if it.node == node);
    if let Some(accessory) = cell.accessories.iter().find(|it| is_accessory(&it.settings)) {
        return Err(at.key("node").fault(format!(
            "the planner can write to {}, which has this node id; give safety signals a node of their own",
            accessory.name
        )));
    }
    if node == cell.drives.supervisor_node || cell.joints.iter().any(|joint| joint.drive.node == node) {
        return Err(at.key("node").fault(format!("the id {node} is taken; give each device its own")));
    }
    let bit = |bit: i64| at.key("bits").within(bit, 0..=63).map(|bit| bit as u8);
    let bits = match *bits {
        [_] if antivalent => {
            return Err(at.key("antivalent").fault("a signal with one channel cannot be antivalent"));
        }
        [only] => [bit(only)?; 2],
        [first, second] if first != second => [bit(first)?, bit(second)?],
        _ => {
            return Err(at
                .key("bits")
                .fault("give one bit, or two different ones for a signal with two channels"));
        }
    };
    Ok(Channels { node, bits, antivalent })
}

fn effect(at: &Key, file: &CellFile, table: &InputTable) -> Result<SafetyInput, Fault> {
    let is = |function| table.function == Some(function);
    if table.restart.is_some() && !is(Function::ProtectiveStop) {
        return Err(at
            .key("restart")
            .fault("only an input with `function = \"protective-stop\"` has a `restart`"));
    }
    if table.overrides.is_empty() == is(Function::EnablingSwitch) {
        return Err(at.key("overrides").fault(
            "an input with `function = \"enabling-switch\"`, and no other, lists the protective stops that it `overrides`",
        ));
    }
    let stops =
        || file.input.iter().enumerate().filter(|(_, it)| it.function == Some(Function::ProtectiveStop));
    let stop = |name: &String| {
        stops().find(|(_, it)| it.name == *name).map(|(number, _)| number).ok_or_else(|| {
            let hint = suggest(name, stops().map(|(_, it)| it.name.as_str()));
            at.key("overrides").fault(format!("no input {name:?} demands a protective stop; {hint}"))
        })
    };
    let overrides = table.overrides.iter().map(stop).collect::<Result<_, _>>()?;
    let function = table.function.map(|function| match function {
        Function::ProtectiveStop => {
            InputFunction::ProtectiveStop { restarts_itself: table.restart == Some(Restart::Automatic) }
        }
        Function::ReducedSpeed => InputFunction::ReducedSpeed,
        Function::EnablingSwitch => InputFunction::EnablingSwitch { overrides },
        Function::Restart => InputFunction::Restart,
    });

    let zones = |key: &str, names: &[String]| {
        let switched = |name: &String| {
            let (at, number) = (at.key(key), zone(&at.key(key), file, name)?);
            let has_rule = file.zone[number].keep.is_some() || file.zone[number].speed.is_some();
            has_rule
                .then_some(number)
                .ok_or_else(|| at.fault(format!("{name} has no `keep` or `speed` to switch")))
        };
        names.iter().map(switched).collect::<Result<IndexSet, _>>()
    };
    let zones_while_low = zones("zones-while-low", &table.zones_while_low)?;
    let zones_while_high = zones("zones-while-high", &table.zones_while_high)?;
    if function.is_none() && (zones_while_low | zones_while_high).is_empty() {
        return Err(
            at.fault("it does nothing; give it a `function`, `zones-while-low` or `zones-while-high`")
        );
    }
    let discrepancy =
        at.key("discrepancy-ms").millis(table.discrepancy_ms.unwrap_or(DISCREPANCY_MS), 1.0..=10_000.0)?;
    Ok(SafetyInput {
        function,
        discrepancy_time: discrepancy.as_secs_f64(),
        zones_while_low,
        zones_while_high,
    })
}

fn signal(at: &Key, file: &CellFile, table: &OutputTable) -> Result<Signal, Fault> {
    let at = at.key("zone");
    match (table.signal, &table.zone) {
        (SignalName::AtRest, None) => Ok(Signal::AtRest),
        (SignalName::Reduced, None) => Ok(Signal::Reduced),
        (SignalName::Healthy, None) => Ok(Signal::Healthy),
        (SignalName::Clear, Some(name)) => match zone(&at, file, name)? {
            number
                if file.zone[number].speed.is_none() && !matches!(file.zone[number].keep, Some(Keep::In)) =>
            {
                Ok(Signal::Clear(number))
            }
            _ => Err(at.fault("name a zone with `keep = \"out\"`, or one with neither `keep` nor `speed`")),
        },
        _ => Err(at.fault("an output with `signal = \"clear\"`, and no other, names a `zone`")),
    }
}

/// The number of the zone with this `name`.
fn zone(at: &Key, file: &CellFile, name: &str) -> Result<usize, Fault> {
    file.zone.iter().position(|zone| zone.name == name).ok_or_else(|| {
        at.fault(format!(
            "there is no zone {name:?}; {}",
            suggest(name, file.zone.iter().map(|it| it.name.as_str()))
        ))
    })
}

fn tracker(table: &TrackerTable) -> Result<TrackerSettings, Fault> {
    let at = Key::top("tracker");
    let clock_error =
        at.key("clock-error-ms").millis(table.clock_error_ms.unwrap_or(CLOCK_ERROR_MS), 0.0..=1000.0)?;
    let timeout = at.key("timeout-ms").millis(table.timeout_ms.unwrap_or(TIMEOUT_MS), 10.0..=5000.0)?;
    if timeout <= clock_error + Duration::from_millis(5) {
        return Err(at
            .key("timeout-ms")
            .fault("a report's age includes `clock-error-ms`, so the timeout must be longer"));
    }
    Ok(TrackerSettings {
        address: table.address.clone().unwrap_or(ADDRESS.into()),
        speed: at.key("speed").within(table.speed.unwrap_or(SPEED), 0.1..=20.0)?,
        uncertainty: at.key("uncertainty").within(table.uncertainty.unwrap_or(UNCERTAINTY), 0.0..=5.0)?,
        reach: at.key("reach").within(table.reach.unwrap_or(REACH), 0.0..=5.0)?,
        timeout,
        clock_error,
        restarts_itself: table.restart == Some(Restart::Automatic),
    })
}
