//! A cell's safety inputs and outputs and its tracker, as `check` and the validation report state them.

use std::fmt;

use armwarden_config::{Cell, CellInput, CellOutput, Channels, IndexSet, InputFunction, Signal};
use armwarden_supervisor::field_radius;
use armwarden_supervisor::stopping::protective_stop_time;
use itertools::Itertools;
use maud::{Markup, html};
use serde::Serialize;

use super::upward;

const NOT_RATED: &str =
    "None of this is safety-rated: it does not replace the guards that a risk assessment calls for.";

#[derive(Serialize)]
pub struct Safeguards {
    inputs: Vec<Wired>,
    outputs: Vec<Wired>,
    switched_zones: Vec<String>,
    /// From a change at an input until the arm rests, at worst.
    protective_stop_s: f64,
    tracker: Option<Tracker>,
    safety_rated: bool,
}

/// An input or an output.
#[derive(Serialize)]
struct Wired {
    name: String,
    #[serde(flatten)]
    channels: Channels,
    /// What it does or tells, in words.
    function: String,
}

#[derive(Serialize)]
struct Tracker {
    address: String,
    /// The bound on people's speed, in m/s.
    speed: f64,
    uncertainty_m: f64,
    reach_m: f64,
    timeout_s: f64,
    clock_error_s: f64,
    restarts_itself: bool,
    /// Nearer to the arm than this, someone in a report of no age keeps it at rest.
    protective_distance_m: Distances,
    /// How far from the base it must see everyone.
    field_radius_m: Distances,
}

/// For each kind of report.
#[derive(Serialize)]
struct Distances {
    scan: f64,
    capsules: f64,
}

impl Safeguards {
    /// None if the cell has none.
    pub fn of(cell: &Cell) -> Option<Self> {
        let all = Some(&cell.safeguards).filter(|it| !it.is_empty())?;
        Some(Self {
            inputs: all.inputs.iter().map(|it| Wired::input(cell, it)).collect(),
            outputs: all.outputs.iter().map(|it| Wired::output(cell, it)).collect(),
            switched_zones: all.switched_zones().iter().map(|zone| cell.zone_name(zone).into()).collect(),
            protective_stop_s: protective_stop_time(cell),
            tracker: Tracker::of(cell),
            safety_rated: false,
        })
    }

    /// Each label, and what is said under it.
    fn lines(&self) -> Vec<(&'static str, String)> {
        let inputs = self.inputs.iter().map(|it| ("input", it.to_string()));
        let outputs = self.outputs.iter().map(|it| ("output", it.to_string()));
        let stop = format!(
            "the arm rests within {:.2} s of the demand for a protective stop",
            upward(self.protective_stop_s, 2)
        );
        inputs
            .chain(outputs)
            .chain([("stop", stop)])
            .chain(self.tracker.iter().flat_map(Tracker::lines))
            .collect()
    }

    /// As a part of the validation report.
    pub fn render(&self) -> Markup {
        html! {
            p.finding { (NOT_RATED) }
            dl.facts { @for (label, text) in self.lines() { dt { (label) } dd { (text) } } }
        }
    }
}

impl Wired {
    fn input(cell: &Cell, CellInput { name, channels, effect }: &CellInput) -> Self {
        let function = effect.function.map(|function| match function {
            InputFunction::ProtectiveStop { restarts_itself } => {
                format!("a protective stop while low{}", until_restart(restarts_itself))
            }
            InputFunction::ReducedSpeed => "reduced speed while low".into(),
            InputFunction::EnablingSwitch { overrides } if overrides.is_empty() => {
                "reduced speed while high".into()
            }
            InputFunction::EnablingSwitch { overrides } => format!(
                "while high, motion at reduced speed in spite of {}",
                overrides.iter().map(|input| cell.input_name(input)).join(", ")
            ),
            InputFunction::Restart => "the operator's restart, when it is released".into(),
        });
        let switches = |zones: IndexSet, level: &str| {
            let names = zones.iter().map(|zone| cell.zone_name(zone)).join(", ");
            (!zones.is_empty()).then(|| format!("switches on {names} while {level}"))
        };
        let discrepancy = (channels.bits[0] != channels.bits[1])
            .then(|| format!("its channels may differ for {:.0} ms", 1e3 * effect.discrepancy_time));
        let parts = [
            function,
            switches(effect.zones_while_low, "low"),
            switches(effect.zones_while_high, "high"),
            discrepancy,
        ];
        Self { name: name.clone(), channels: *channels, function: parts.into_iter().flatten().join("; ") }
    }

    fn output(cell: &Cell, CellOutput { name, channels, signal }: &CellOutput) -> Self {
        let condition = match *signal {
            Signal::AtRest => "the arm is at rest",
            Signal::Reduced => "the arm keeps reduced speed",
            Signal::Healthy => "the supervisor is healthy",
            Signal::Clear(zone) => {
                &format!("the arm and its whole stop are clear of {}", cell.zone_name(zone))
            }
        };
        Self { name: name.clone(), channels: *channels, function: format!("high while {condition}") }
    }
}

fn until_restart(restarts_itself: bool) -> &'static str {
    if restarts_itself { ", which ends by itself" } else { ", which lasts until a restart" }
}

impl Tracker {
    fn of(cell: &Cell) -> Option<Self> {
        let (tracker, kernel) = (cell.safeguards.tracker.as_ref()?, cell.kernel_settings());
        let (separation, mut sighting) = (kernel.safeguards.separation.as_ref()?, Default::default());
        let capsules = separation.distance(&kernel, &sighting, 0.0);
        sighting.people.is_planar = true;
        Some(Self {
            address: tracker.address.clone(),
            speed: tracker.speed,
            uncertainty_m: tracker.uncertainty,
            reach_m: tracker.reach,
            timeout_s: tracker.timeout.as_secs_f64(),
            clock_error_s: tracker.clock_error.as_secs_f64(),
            restarts_itself: tracker.restarts_itself,
            protective_distance_m: Distances { scan: separation.distance(&kernel, &sighting, 0.0), capsules },
            field_radius_m: Distances {
                scan: field_radius(cell, true)?,
                capsules: field_radius(cell, false)?,
            },
        })
    }

    fn lines(&self) -> [(&'static str, String); 5] {
        let Self { address, speed, uncertainty_m, reach_m, protective_distance_m, field_radius_m, .. } = self;
        let (timeout, clock_error) = (1e3 * self.timeout_s, 1e3 * self.clock_error_s);
        [
            (
                "tracker",
                format!(
                    "connects to {address}; within {uncertainty_m} m, and its clock within {clock_error:.0} ms"
                ),
            ),
            (
                "its loss",
                format!("a protective stop after {timeout:.0} ms{}", until_restart(self.restarts_itself)),
            ),
            (
                "people",
                format!("move at up to {speed} m/s, and reach {reach_m} m beyond the legs that a scan sees"),
            ),
            ("distance", format!("at rest {protective_distance_m}, plus their way in the report's age")),
            ("field", format!("everyone must be seen within this radius of the base: {field_radius_m}")),
        ]
    }
}

impl fmt::Display for Distances {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{:.2} m for a scan and {:.2} m for capsules",
            upward(self.scan, 2),
            upward(self.capsules, 2)
        )
    }
}

impl fmt::Display for Wired {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Channels { node, bits: [first, second], antivalent } = self.channels;
        let bits = match (first == second, antivalent) {
            (true, _) => format!("bit {first}"),
            (_, false) => format!("bits {first} and {second}"),
            (_, true) => format!("bit {first} and the inverse of bit {second}"),
        };
        write!(f, "{} (node {node}, {bits}): {}", self.name, self.function)
    }
}

impl fmt::Display for Safeguards {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.lines().iter().try_for_each(|(label, text)| writeln!(f, "{label:<13}{text}"))?;
        writeln!(f, "{NOT_RATED}")
    }
}
