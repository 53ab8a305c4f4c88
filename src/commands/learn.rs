//! `learn`: find a cell's thresholds from healthy runs, and fit its network model to healthy captures.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use armwarden_config::{Cell, PRESETS};
use armwarden_recorder::{Log, Row};
use armwarden_supervisor::guard::{Claims, check_measured};
use armwarden_supervisor::job::{Learned, Run, learn};
use rayon::prelude::*;
use serde::Serialize;

use super::replace_file;
use super::teach::{self, Adapted};
use crate::output::{Finding, Format, destination, note, progress, table};

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, or its folder
    cell: String,
    /// Healthy runs: CSV logs, recordings or folders of them, one run in each; or captures of the healthy network
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Learn the job's ranges and paths; the cell then refuses every other motion
    #[arg(long)]
    job: bool,
    /// Write the thresholds there [default: job.json beside the cell, which then uses them]
    #[arg(long, value_name = "FILE.json", requires = "job", value_parser = destination(&["json"]))]
    out: Option<PathBuf>,
}

#[derive(Serialize)]
struct Lessons {
    #[serde(flatten)]
    job: Option<Report>,
    network: Option<Adapted>,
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

pub fn run(mut args: Args, format: Format) -> Result<Finding> {
    let captures: Vec<_> = args.logs.extract_if(.., |file| teach::is_capture(file)).collect();
    match args.logs.first() {
        Some(log) if !args.job => bail!(
            "{} is no pcap or pcapng capture; to learn a job's thresholds from logs of motion, add --job",
            log.display()
        ),
        None if args.job => bail!("--job needs logs of motion, and these are captures; leave it out"),
        _ => {}
    }
    let cell = args.cell.clone();
    let job = args.job.then(|| learn_job(args)).transpose()?;
    let network = (!captures.is_empty()).then(|| teach::adapt(&cell, &captures)).transpose()?;
    format.print(&Lessons { job, network })?;
    Ok(Finding::None)
}

fn learn_job(args: Args) -> Result<Report> {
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
    let read: Vec<_> = read.collect::<Result<_>>()?;
    drop(bar);
    for (log, _) in args.logs.iter().zip(&read).filter(|(_, (_, samples))| *samples == 0) {
        note(&format!("note: {} holds no motion, and is left out", log.display()));
    }
    let (runs, samples): (Vec<Run>, Vec<u64>) = read.into_iter().filter(|&(_, samples)| samples > 0).unzip();
    ensure!(!runs.is_empty(), "there are no positions to learn from");
    let Learned { thresholds, pieces, held_out, novel } = learn(&cell, &runs)?;

    // What the cell could not load must not replace what it can.
    let text = thresholds.to_text();
    cell.clone().with_job(Some(text.clone()), &file)?;
    replace_file(&file, text.as_bytes())?;

    let names = cell.joints.iter().map(|joint| joint.name.clone());
    Ok(Report {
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
    })
}

/// One log, and its number of samples.
fn read_run<'a>(cell: &'a Cell, path: &Path) -> Result<(Run<'a>, u64)> {
    let names: Vec<&str> = cell.joints.iter().map(|joint| joint.name.as_str()).collect();
    let (mut run, mut samples) = (Run::new(cell), 0);
    let log = Log::open(path, &names)?;
    let is_recording = log.recording().is_some();
    for row in log {
        let Row { sample, stated, bad, .. } = row?;
        ensure!(
            !bad,
            "{}: the supervisor judged the setpoint at {:.3} s bad; learn only from healthy runs",
            path.display(),
            sample.t
        );
        let Some(q) = sample.command.or(sample.position) else { continue };
        if let Err(violation) = check_measured(cell, &q) {
            let (file, problem) = (path.display(), violation.describe(cell));
            bail!(
                "{file}:{}: {problem}; learn only from healthy runs of this arm, in rad and m",
                sample.line
            );
        }
        // What a recording's drives measured is of an earlier setpoint than the one beside it.
        let claims =
            if is_recording { stated } else { Claims { speed: sample.speed, effort: sample.effort } };
        run.push(sample.t, q, claims);
        samples += 1;
    }
    Ok((run, samples))
}

impl fmt::Display for Lessons {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.job.iter().try_for_each(|job| job.fmt(f))?;
        self.network.iter().try_for_each(|network| network.fmt(f))
    }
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
