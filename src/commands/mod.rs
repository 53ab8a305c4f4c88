//! One module for each command.

pub mod bench;
pub mod certify;
pub mod check;
pub mod commission;
pub mod demo;
pub mod dynamics;
pub mod idbn;
pub mod init;
mod joint_table;
pub mod learn;
pub mod manual;
pub mod monitor;
pub mod network;
mod network_training;
mod observe;
pub mod operate;
pub mod replay;
pub mod run;
pub mod scan;
pub mod scenario;
mod scores;
pub mod sim;
mod sim_drives;
mod sim_logs;
mod sim_planner;
mod sim_streams;
mod status_report;
pub mod verify;

use std::sync::Once;

use anyhow::Result;
use armwarden_config::{Cell, PRESETS};
use armwarden_scenarios::Script;

use crate::output::{note, replace_file};

/// The cell that `--cell` names, or the preset that `script` is for; with a model check that fits the simulated
/// arm, if the script has one.
fn simulated_cell(name: Option<&str>, script: &Script) -> Result<Cell> {
    let cell = name.map_or_else(|| Cell::preset(&script.preset), Cell::load)?;
    note_guesses(&cell);
    let fits = name.is_none_or(|name| PRESETS.contains(&name)) && cell.checks_model();
    Ok(if script.model_check && !fits {
        armwarden_scenarios::commission(&cell, sim::COMMISSIONING_RUNS)?
    } else {
        cell
    })
}

/// Says what the verdicts on `cell` take on trust.
fn note_guesses(cell: &Cell) {
    static NOTED: Once = Once::new();
    NOTED.call_once(|| {
        cell.guesses().iter().for_each(|guess| note(&format!("note: this rests on a guess; {guess}")))
    });
}

/// A scenario and its cell, with all that it needs learned.
fn simulation(cell: Option<&str>, scenario: &str) -> Result<(Cell, Script)> {
    let mut script = Script::load(scenario)?;
    let cell = simulated_cell(cell, &script)?;
    if script.line {
        script.monitors.0 = armwarden_scenarios::learn_monitors(&cell, &script)?;
    }
    Ok((cell, script))
}
