//! `sim logs`: healthy runs of a simulated job, as logs.

use std::fmt;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_records::TableWriter;
use armwarden_scenarios::{LEARNING_SEED, Script, measured_run, planned_run};
use rayon::prelude::*;
use serde::Serialize;

use crate::output::{Finding, Format, progress};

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
    let (cell, script) = (Cell::load(&args.cell)?, Script::load(&args.scenario)?);
    fs::create_dir_all(&args.dir)
        .with_context(|| format!("cannot make the folder {}", args.dir.display()))?;
    let bar = progress(args.runs, "logs");
    (0..args.runs).into_par_iter().try_for_each(|run| {
        let path = args.dir.join(format!("run-{run:05}.csv"));
        bar.inc(1);
        write(&cell, &script, args.measured, args.seed.wrapping_add(run), &path)
            .with_context(|| format!("cannot write {}", path.display()))
    })?;
    drop(bar);
    format.print(&Report { dir: args.dir.display().to_string(), runs: args.runs })?;
    Ok(Finding::None)
}

fn write(cell: &Cell, script: &Script, measured: bool, seed: u64, path: &Path) -> Result<()> {
    let has_efforts = !cell.kinematic_only && (cell.drives.torque || !measured);
    let groups = [("qref", true), ("q", measured), ("v", true), ("tau", has_efforts)];
    let rows: Vec<(f64, [Option<Joints>; 4])> = if measured {
        let readings = measured_run(cell, script, seed)?.into_iter().flatten();
        readings.map(|it| (it.t, [it.command, Some(it.position), it.speed, it.effort])).collect()
    } else {
        planned_run(cell, script, seed)
            .map(|(t, q, claims)| (t, [Some(q), None, claims.speed, claims.effort]))
            .collect()
    };
    let joints = cell.joints.len();
    let columns = groups
        .iter()
        .filter(|group| group.1)
        .flat_map(|(group, _)| (1..=joints).map(move |j| format!("{group}{j}")));
    let mut table =
        TableWriter::new(BufWriter::new(File::create_new(path)?), ["t".into()].into_iter().chain(columns))?;
    for (t, values) in rows {
        let values =
            values.into_iter().zip(groups).filter_map(|(values, (_, wanted))| values.filter(|_| wanted));
        table.write_row(
            &[t].into_iter()
                .chain(values.flat_map(|group| group.into_iter().take(joints)))
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(table.finish()?)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Wrote {} simulated run(s) to {}.", self.runs, self.dir)
    }
}
