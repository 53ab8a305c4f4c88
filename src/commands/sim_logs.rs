//! `sim logs`: the plans of healthy runs of a simulated job, as logs.

use std::fmt;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use armwarden_config::Cell;
use armwarden_records::TableWriter;
use armwarden_scenarios::{Script, planned_run};
use rayon::prelude::*;
use serde::Serialize;

use crate::output::{Finding, Format, progress};

/// Far from the seeds that anyone types, so that no run is both learned from and tested on.
const FIRST_SEED: u64 = 1 << 60;

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// The folder to write; nothing in it is overwritten
    dir: PathBuf,
    /// The scenario whose job, pace, variation and length to use; its injections are left out
    #[arg(long, default_value = "network-jitter", value_name = "NAME-OR-FILE")]
    scenario: String,
    /// How many runs, each with the next seed
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    runs: u64,
    /// The first run's seed
    #[arg(long, default_value_t = FIRST_SEED)]
    seed: u64,
}

#[derive(Serialize)]
struct Report {
    dir: String,
    runs: u64,
}

pub fn run(args: &Args, format: Format) -> Result<Finding> {
    let (cell, script) = (Cell::load(&args.cell)?, Script::load(&args.scenario)?);
    fs::create_dir_all(&args.dir)
        .with_context(|| format!("cannot make the folder {}", args.dir.display()))?;
    let bar = progress(args.runs, "logs");
    (0..args.runs).into_par_iter().try_for_each(|run| {
        let path = args.dir.join(format!("run-{run:05}.csv"));
        bar.inc(1);
        write(&cell, &script, args.seed.wrapping_add(run), &path)
            .with_context(|| format!("cannot write {}", path.display()))
    })?;
    drop(bar);
    format.print(&Report { dir: args.dir.display().to_string(), runs: args.runs })?;
    Ok(Finding::None)
}

fn write(cell: &Cell, script: &Script, seed: u64, path: &Path) -> std::io::Result<()> {
    let joints = cell.joints.len();
    let groups = ["qref", "v", "tau"].into_iter().take(if cell.kinematic_only { 2 } else { 3 });
    let columns = groups.flat_map(|group| (1..=joints).map(move |j| format!("{group}{j}")));
    let mut table =
        TableWriter::new(BufWriter::new(File::create_new(path)?), ["t".into()].into_iter().chain(columns))?;
    for (t, q, claims) in planned_run(cell, script, seed) {
        let values = [Some(q), claims.speed, claims.effort]
            .into_iter()
            .flatten()
            .flat_map(|group| group.into_iter().take(joints));
        table.write_row(&[t].into_iter().chain(values).collect::<Vec<_>>())?;
    }
    table.finish()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Wrote {} simulated run(s) to {}.", self.runs, self.dir)
    }
}
