//! `sim logs`: healthy runs of a simulated job, as logs.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use armwarden_config::Cell;
use armwarden_scenarios::{LEARNING_SEED, Script, measured_run, planned_run};
use rayon::prelude::*;
use serde::Serialize;

use super::joint_table::{JointTable, Row, row_of};
use crate::output::{Finding, Format, cannot_write, progress};

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// The folder to write; nothing in it is overwritten
    dir: PathBuf,
    /// The scenario whose job, pace, variation and length to use; its injections are left out
    #[arg(long, default_value = "network-jitter", value_name = "NAME-OR-FILE")]
    scenario: String,
    /// Fly each on the simulated arm, and write what its drives report beside the commands
    #[arg(long)]
    measured: bool,
    /// How many runs, each with the next seed
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    runs: u64,
    /// The first run's seed
    #[arg(long, default_value_t = LEARNING_SEED)]
    seed: u64,
}

#[derive(Serialize)]
struct Report {
    dir: String,
    runs: u64,
}

pub fn run(args: &Args, format: Format) -> Result<Finding> {
    let (cell, mut script) = (Cell::load(&args.cell)?, Script::load(&args.scenario)?);
    if args.measured {
        // Between a network planner's setpoints, the drives' commands would be our interpolation and not the job.
        script.network = None;
    }
    fs::create_dir_all(&args.dir)
        .with_context(|| format!("cannot make the folder {}", args.dir.display()))?;
    let bar = progress(args.runs, "logs");
    (0..args.runs).into_par_iter().try_for_each(|run| {
        let path = args.dir.join(format!("run-{run:05}.csv"));
        bar.inc(1);
        write(&cell, &script, args.measured, args.seed.wrapping_add(run), &path)
            .with_context(|| cannot_write(&path))
    })?;
    drop(bar);
    format.print(&Report { dir: args.dir.display().to_string(), runs: args.runs })?;
    Ok(Finding::None)
}

fn write(cell: &Cell, script: &Script, measured: bool, seed: u64, path: &Path) -> Result<()> {
    let mut rows: Vec<Row> = if measured {
        measured_run(cell, script, seed)?.iter().flatten().map(row_of).collect()
    } else {
        planned_run(cell, script, seed)
            .map(|(t, q, claims)| (t, [Some(q), None, claims.speed, claims.effort]))
            .collect()
    };
    rows.iter_mut().for_each(|(_, [.., effort])| *effort = effort.filter(|_| !cell.kinematic_only));
    let mut table =
        JointTable::create(path, cell.joints.len(), rows.first().context("the arm was never enabled")?)?;
    rows.iter().try_for_each(|row| table.write(row))?;
    Ok(table.finish()?)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Wrote {} simulated run(s) to {}.", self.runs, self.dir)
    }
}
