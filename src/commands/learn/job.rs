//! A job's ranges and paths, from logs of its motion.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use armwarden_config::{Cell, ToText};
use armwarden_fitting::job;
use armwarden_fitting::job::{Learned, Run};
use armwarden_recorder::Row;
use armwarden_supervisor::plausibility::Claims;
use rayon::prelude::*;
use serde::Serialize;

use super::{open, require_healthy};
use crate::output::{note, progress, table};

#[derive(Serialize)]
pub struct Report {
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

/// `cell` with the thresholds of these logs, which are to be stored as `file`.
pub fn learn(cell: &Cell, logs: &[PathBuf], file: &Path) -> Result<(Cell, Report)> {
    let bar = progress(logs.len() as u64, "logs");
    let read = logs.par_iter().map(|log| read_runs(cell, log).inspect(|_| bar.inc(1)));
    let read: Vec<_> = read.collect::<Result<_>>()?;
    drop(bar);
    for (log, _) in logs.iter().zip(&read).filter(|(_, (_, samples))| *samples == 0) {
        note(&format!("note: {} holds no motion, and is left out", log.display()));
    }
    let (runs, samples): (Vec<_>, Vec<u64>) = read.into_iter().filter(|&(_, samples)| samples > 0).unzip();
    let runs = Vec::from_iter(runs.into_iter().flatten());
    ensure!(!runs.is_empty(), "there are no positions to learn from");
    let Learned { thresholds, pieces, held_out, novel } = job::learn(cell, &runs)?;

    let learned = cell.clone().with_job(Some(thresholds.to_text()), file)?;
    let names = cell.joints.iter().map(|joint| joint.name.clone());
    let report = Report {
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
    };
    Ok((learned, report))
}

/// One log, cut at its gaps so that no path is learned across one; and its number of samples.
fn read_runs<'a>(cell: &'a Cell, path: &Path) -> Result<(Vec<Run<'a>>, u64)> {
    let (mut runs, mut run, mut samples) = (Vec::new(), Run::new(cell), 0);
    let log = open(cell, path)?;
    let is_recording = log.recording().is_some();
    for row in log {
        let row @ Row { sample, stated, .. } = row?;
        require_healthy(cell, path, &row)?;
        let Some(q) = sample.command.or(sample.position) else { continue };
        // What a recording's drives measured is of an earlier setpoint than the one beside it.
        let claims =
            if is_recording { stated } else { Claims { speed: sample.speed, effort: sample.effort } };
        if row.after_a_gap && samples > 0 {
            runs.push(std::mem::replace(&mut run, Run::new(cell)));
        }
        run.push(sample.t, q, claims);
        samples += 1;
    }
    runs.push(run);
    Ok((runs, samples))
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
