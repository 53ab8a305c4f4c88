//! Columns that hold a signal under a name that is not known. They would be passed over, and the user would take them
//! for checked.

use crate::error::Error;
use crate::header::Column;
use crate::table::Table;

/// What such names are made of: a word for the source, before or after one for the quantity.
const COMMANDED: &[&str] = &[
    "reference",
    "ref",
    "desired",
    "des",
    "_d",
    "commanded",
    "command",
    "cmd",
    "target",
    "setpoint",
    "set",
    "goal",
];
const MEASURED: &[&str] = &["", "measured", "meas", "actual", "act", "feedback", "fb", "real", "state"];
const POSITION: &[&str] = &["q", "pos", "position", "positions", "angle", "angles"];
const SPEED: &[&str] = &["v", "vel", "velocity", "velocities", "speed", "dq", "qdot"];
const EFFORT: &[&str] = &["tau", "effort", "efforts", "torque", "torques", "trq"];

/// What a group of columns may hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Signal {
    Command,
    Position,
    Speed,
    Effort,
}

impl Signal {
    fn is_named_by(self, stem: &str) -> bool {
        let (sources, quantities) = match self {
            Self::Command => (COMMANDED, POSITION),
            // The `q` of a plan is read, as its command.
            Self::Position if stem == "q" => return false,
            Self::Position => (MEASURED, POSITION),
            Self::Speed => (MEASURED, SPEED),
            Self::Effort => (MEASURED, EFFORT),
        };
        let rests = sources.iter().flat_map(|source| [stem.strip_prefix(source), stem.strip_suffix(source)]);
        let mut rests = rests.flatten().map(|rest| rest.replace('_', "").replace("joint", ""));
        rests.any(|rest| quantities.contains(&rest.as_str()) || self == Self::Command && rest.is_empty())
    }
}

/// Refuses a `table` that has a column of this `signal` for each of the `joints`.
pub(crate) fn refuse(table: &Table, signal: Signal, joints: &[&str]) -> Result<(), Error> {
    let stems: Vec<_> = table.columns().iter().map(|column| stem(column, joints)).collect();
    let is_a_group = |stem: &String| stems.iter().filter(|other| *other == stem).count() >= joints.len();
    let Some(index) = stems.iter().position(|stem| signal.is_named_by(stem) && is_a_group(stem)) else {
        return Ok(());
    };
    let (what, remedy) = match signal {
        Signal::Command => ("commands", "name them `qref`"),
        Signal::Position => ("measured positions", "name them `q`, and the commands `qref`"),
        Signal::Speed => ("speeds", "name them `v`"),
        Signal::Effort => ("efforts", "name them `tau`"),
    };
    Err(table.column_error(
        index,
        format!("these columns look like {what}, and would not be checked; {remedy}, or remove them"),
    ))
}

/// The letters and underscores of a column's name, without its joint. Of a path, those of its last two parts.
fn stem(column: &Column, joints: &[&str]) -> String {
    let name = column.name.split(':').next().unwrap_or_default().to_lowercase();
    let joint = joints.iter().map(|joint| joint.to_lowercase()).filter(|joint| name.contains(joint));
    // A name as short as `a` is also a part of other words.
    let name = joint
        .filter(|joint| joint.len() > 2)
        .max_by_key(String::len)
        .map_or(name.clone(), |it| name.replace(&it, ""));
    let letters =
        |part: &str| part.replace(|c: char| !c.is_alphabetic() && c != '_', "").trim_matches('_').to_owned();
    let parts: Vec<_> = name.split('/').map(letters).filter(|part| !part.is_empty()).collect();
    parts[parts.len().saturating_sub(2)..].join("_")
}
