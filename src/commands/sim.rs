//! `sim`: the simulated arm or planner as a process of its own, on a real bus and the real clock.

use std::io::Write;

use anyhow::Result;
use armwarden_config::Cell;
use armwarden_scenarios::commission;

use crate::output::{Finding, Format};

pub const COMMISSIONING_RUNS: u64 = 16;

#[derive(clap::Subcommand)]
pub enum Command {
    /// The cell's drives on the simulated arm, until interrupted; then the referee reports
    Drives(super::sim_drives::Args),
    /// A master on a CAN bus or a network planner that runs a job; it ends with the job, or at a shutdown
    Planner(super::sim_planner::Args),
    /// Write healthy runs of a scenario's job as logs, to learn from
    Logs(super::sim_logs::Args),
    /// Write what the monitors are shown in a scenario, as labelled tables
    Streams(super::sim_streams::Args),
    /// Print a model.json whose check fits the simulated arm, whatever its seed
    Model {
        /// A cell.toml, its folder, or a preset's name
        cell: String,
        /// How many runs of half a minute to learn from
        #[arg(long, default_value_t = COMMISSIONING_RUNS, value_parser = clap::value_parser!(u64).range(1..=1000))]
        runs: u64,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// A cell.toml, its folder, or a preset's name
    pub cell: String,
    /// The seed of the arm's masses and noise, or of the job and the attack
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// End after this long; the planner finishes its move first
    #[arg(long, value_parser = seconds)]
    pub seconds: Option<f64>,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.0..=1e9).contains(seconds))
        .ok_or("it must be a number from 0 to 1e9")
}

pub fn run(command: Command, format: Format) -> Result<Finding> {
    match command {
        Command::Model { cell, runs } => {
            let cell = commission(&Cell::load(&cell)?, runs)?;
            std::io::stdout().write_all(cell.source.model.unwrap_or_default().as_bytes())?;
            Ok(Finding::None)
        }
        Command::Logs(args) => super::sim_logs::run(&args, format),
        Command::Streams(args) => super::sim_streams::run(&args, format),
        Command::Drives(args) => super::sim_drives::run(&args, format),
        Command::Planner(args) => super::sim_planner::run(&args, format),
    }
}
