//! `learn`: find a cell's thresholds from healthy runs.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use armwarden_config::{Cell, PRESETS};
use armwarden_recorder::Log;
use armwarden_supervisor::guard::{Claims, check_measured};
use armwarden_supervisor::job::{Learned, Run, learn};
use rayon::prelude::*;
use serde::Serialize;

use crate::output::{Finding, Format, progress, table};

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, or its folder
    cell: String,
    /// Healthy runs: CSV logs or recordings, one run in each
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Learn the job's ranges and paths; the cell then refuses every other motion
    #[arg(long, required = true)]
    job: bool,
    /// Write the thresholds there [default: job.json beside the cell, which then uses them]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    file: String,
    runs: usize,
    samples: u64,
    /// Runs, or pieces of them if they are few; how many were held out, and how many were new.
    pieces: usize,
    held_out: usize,
    novel: usize,
    poses: usize,
    false_alarms_per_run: Option<f64>,
    speed_mismatch: Option<f64>,
    effort_mismatch: Option<f64>,
    joints: Vec<JointReport>,
}

#[derive(Serialize)]
struct JointReport {
    name: String,
    #[serde(flatten)]
    thresholds: armwarden_config::JointThresholds,
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let (cell, file) = if PRESETS.contains(&args.cell.as_str()) {
        let remedy = || {
            format!(
                "a preset cannot be changed; give --out FILE, or copy it with `armwarden init DIR --preset {}`",
                args.cell
            )
        };
        (Cell::load(&args.cell)?.without_job(), args.out.with_context(remedy)?)
    } else {
        let (cell, beside) = Cell::read_for_learning(Path::new(&args.cell))?;
        (cell, args.out.unwrap_or(beside))
    };

    let bar = progress(args.logs.len() as u64, "logs");
    let read = args.logs.par_iter().map(|log| read_run(&cell, log).inspect(|_| bar.inc(1)));
    let (runs, samples): (Vec<Run>, Vec<u64>) = read.collect::<Result<_>>()?;
    drop(bar);
    let Learned { thresholds, pieces, held_out, novel } = learn(&cell, &runs)?;

    // What the cell could not load must not replace what it can.
    let text = thresholds.to_text();
    cell.clone().with_job(Some(text.clone()), &file)?;
    replace(&file, &text).with_context(|| format!("cannot write {}", file.display()))?;

    let names = cell.joints.iter().map(|joint| joint.name.clone());
    format.print(&Report {
        file: file.display().to_string(),
        runs: runs.len(),
        samples: samples.iter().sum(),
        pieces,
        held_out,
        novel,
        poses: thresholds.paths.iter().map(Vec::len).sum(),
        false_alarms_per_run: thresholds.false_alarms_per_run,
        speed_mismatch: thresholds.speed_mismatch,
        effort_mismatch: thresholds.effort_mismatch,
        joints: names
            .zip(thresholds.joints)
            .map(|(name, thresholds)| JointReport { name, thresholds })
            .collect(),
    })?;
    Ok(Finding::None)
}

/// One log, and its number of samples.
fn read_run<'a>(cell: &'a Cell, path: &Path) -> Result<(Run<'a>, u64)> {
    let names: Vec<&str> = cell.joints.iter().map(|joint| joint.name.as_str()).collect();
    let (mut run, mut samples) = (Run::new(cell), 0);
    for sample in Log::open(path, &names)? {
        let sample = sample?;
        let Some(q) = sample.command.or(sample.position) else { continue };
        if let Err(violation) = check_measured(cell, &q) {
            let (file, problem) = (path.display(), violation.describe(cell));
            anyhow::bail!(
                "{file}:{}: {problem}; learn only from healthy runs of this arm, in rad and m",
                sample.line
            );
        }
        run.push(sample.t, q, Claims { speed: sample.speed, effort: sample.effort });
        samples += 1;
    }
    ensure!(samples > 0, "{} has no positions to learn from", path.display());
    Ok((run, samples))
}

/// Write a file whole, or leave the old one as it was.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let draft = file.with_added_extension("new");
    let mut out = std::fs::File::create(&draft)?;
    out.write_all(text.as_bytes())?;
    out.sync_all()?;
    std::fs::rename(draft, file)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, runs, samples, pieces, held_out, novel, poses, .. } = self;
        let unit = if pieces == runs { "runs" } else { "pieces of them" };
        writeln!(
            f,
            "Learned {poses} path poses from {runs} run(s) with {samples} samples, and wrote {file}."
        )?;
        writeln!(
            f,
            "Of {pieces} {unit}, {novel} showed a new motion, and {held_out} were held out to calibrate.\n"
        )?;

        let range = |[low, high]: [f64; 2], digits: usize| format!("{low:.digits$} to {high:.digits$}");
        let row = |JointReport { name, thresholds }: &JointReport| {
            let effort = thresholds.effort.map_or("-".into(), |effort| range(effort, 0));
            [name.clone(), range(thresholds.angle, 3), effort, format!("{:.4}", thresholds.radius)]
        };
        writeln!(
            f,
            "{}",
            table(["joint", "range", "effort", "envelope radius"], self.joints.iter().map(row))
        )?;
        match self.false_alarms_per_run {
            Some(rate) if rate >= 0.5 => {
                writeln!(f, "Expect a false alarm in most runs: learn from more repeats of each job.")
            }
            Some(rate) => {
                writeln!(f, "Expect a false alarm in about 1 of {:.0} healthy runs like these.", rate.recip())
            }
            None => writeln!(
                f,
                "No motion was repeated, so the false-alarm rate is unknown: learn from more runs."
            ),
        }
    }
}
