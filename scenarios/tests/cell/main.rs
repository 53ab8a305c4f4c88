//! The core and the simulated cell together, in simulated time.

mod accessories;
mod account;
mod bench;
mod body;
mod bypass;
mod commissioning;
mod conformance;
mod core;
mod escalation;
mod failures;
mod field;
mod ideal;
mod job;
mod linkage;
mod maintenance;
mod makers;
mod masters;
mod model_check;
mod monitors;
mod network;
mod plant;
mod profile_position;
mod range_ends;
mod recorder;
mod rules;
mod safeguards;
mod scripts;
mod search;
mod separation;
mod standby;
mod stopping;
mod streams;
mod targets;
mod timing;
mod trajectories;

use std::time::Duration;

use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Cell, Source};
use armwarden_scenarios::{Guarding, Observer, Outcome, Script, World};
use armwarden_supervisor::{Event, Mode, Output};

/// The most that a simulated joint sinks each time that its brake closes or opens, in rad.
const BRAKE_SAG: f64 = 3e-3;

fn heavy7() -> Cell {
    Cell::preset("heavy7").unwrap()
}

fn heavy7_job() -> Cell {
    Cell::preset("heavy7-job").unwrap()
}

/// `cell`, with one passage of its file replaced.
fn edited(cell: Cell, from: &str, to: &str) -> Cell {
    assert!(cell.source.toml.contains(from), "{from}");
    Cell::from_source(Source { toml: cell.source.toml.replacen(from, to, 1), ..cell.source }).unwrap()
}

fn openarm() -> Cell {
    Cell::preset("openarm").unwrap()
}

fn heavy7_in(mode: DriveMode) -> Cell {
    edited(heavy7(), "mode = \"csp\"", &format!("mode = {:?}", mode.name()))
}

/// A cell for each family and mode.
fn every_mode() -> impl Iterator<Item = Cell> {
    let cells = DriveMode::CIA_402.into_iter().map(heavy7_in).chain([openarm()]);
    cells.inspect(|cell| println!("in {}", cell.drives.mode))
}

fn people() -> Cell {
    Cell::preset("heavy7-people").unwrap()
}

fn room() -> Cell {
    Cell::preset("heavy7-room").unwrap()
}

/// The pick-and-place job, with injections given as the insides of inline tables.
fn script(seconds: f64, injections: &[&str]) -> Script {
    let tables: Vec<_> = injections.iter().map(|injection| format!("{{ {injection} }}")).collect();
    Script::parse(
        "test",
        &format!("format = 1\nseconds = {seconds}\npace = 0.8\ninject = [{}]", tables.join(", ")),
    )
    .unwrap()
}

fn checked(mut script: Script) -> Script {
    script.model_check = true;
    script
}

#[derive(Default)]
struct Events(Vec<Event>);

impl Observer for Events {
    fn output(&mut self, _: Duration, output: &Output) {
        if let Output::Event(event) = output {
            self.0.push(*event);
        }
    }
}

impl Events {
    fn modes(&self) -> Vec<Mode> {
        self.0
            .iter()
            .filter_map(|event| if let Event::Mode(mode) = event { Some(*mode) } else { None })
            .collect()
    }

    fn violations(&self) -> usize {
        self.0.iter().filter(|event| matches!(event, Event::Violation { .. })).count()
    }
}

/// Run a script under guard, and insist that every expectation holds.
fn run(cell: &Cell, script: &Script, seed: u64) -> (Outcome, Events) {
    let mut events = Events::default();
    let outcome = World::new(cell, script, Guarding::Full, seed).unwrap().run(&mut events);
    assert_eq!(outcome.failures, [""; 0], "seed {seed}");
    (outcome, events)
}
