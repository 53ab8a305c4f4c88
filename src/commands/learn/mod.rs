//! `learn`: fit a cell's model and thresholds to healthy runs, and its network model to healthy captures.

mod job;
mod model;
mod monitors;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use armwarden_config::{Cell, JOB_FILE, MODEL_FILE, PRESETS};
use armwarden_recorder::{Log, Row};
use armwarden_supervisor::plausibility::check_measured;
use serde::Serialize;

use super::network_training::{self, Adapted};
use super::replace_file;
use crate::output::{Finding, Format, destination};

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, or its folder
    cell: String,
    /// Healthy runs: CSV logs, recordings or folders of them, one run in each; or captures of the healthy network
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Also learn the job's ranges and paths; the cell then refuses every other motion
    #[arg(long)]
    job: bool,
    /// Learn the monitors instead, from recordings of a repeated job and any captures made at the same time
    #[arg(long, conflicts_with_all = ["job", "out"])]
    monitors: bool,
    /// Let a model that is lighter than the stated arm loosen the effort limits
    #[arg(long, conflicts_with = "monitors")]
    accept_lighter: bool,
    /// Write only the model there, or with --job only the job's thresholds [default: model.json and job.json beside the cell, which then uses them]
    #[arg(long, value_name = "FILE.json", value_parser = destination(&["json"]))]
    out: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Report {
    model: Option<model::Report>,
    #[serde(flatten)]
    job: Option<job::Report>,
    network: Option<Adapted>,
}

pub fn run(mut args: Args, format: Format) -> Result<Finding> {
    let captures: Vec<_> = args.logs.extract_if(.., |file| network_training::is_capture(file)).collect();
    if args.monitors {
        format.print(&monitors::learn(&args.cell, &args.logs, &captures)?)?;
        return Ok(Finding::None);
    }
    let mut report = match args.logs.is_empty() {
        true if args.job || args.out.is_some() => {
            bail!("--job and --out need logs of motion, and these are captures; leave them out")
        }
        true => Report::default(),
        false => learn_motion(&args)?,
    };
    report.network =
        (!captures.is_empty()).then(|| network_training::adapt(&args.cell, &captures)).transpose()?;
    format.print(&report)?;
    Ok(Finding::None)
}

fn learn_motion(args: &Args) -> Result<Report> {
    let (cell, [model_file, job_file]) = if PRESETS.contains(&args.cell.as_str()) {
        let remedy = format!("give --out FILE, or copy it with `armwarden init DIR --preset {}`", args.cell);
        let out = args.out.clone().with_context(|| format!("a preset cannot be changed; {remedy}"))?;
        (Cell::load(&args.cell)?.without_job(), [out.clone(), out])
    } else {
        let (cell, path) = Cell::read_for_learning(Path::new(&args.cell))?;
        // A model that is about to be replaced need not be sound.
        let with_model = cell.clone().with_model_beside(&path);
        let files = [MODEL_FILE, JOB_FILE].map(|name| args.out.clone().unwrap_or(path.with_file_name(name)));
        (if args.job && args.out.is_some() { with_model? } else { with_model.unwrap_or(cell) }, files)
    };
    let model = match args.job && args.out.is_some() {
        true => None,
        false => model::learn(&cell, &args.logs, &model_file, args.accept_lighter)?,
    };
    if !args.job {
        ensure!(
            model.is_some(),
            "these logs hold no measurements, which have `q` beside `qref` or `tau`; to learn a job's thresholds from plans, add --job"
        );
        ensure!(
            args.out.is_some() || !job_file.exists(),
            "{} holds for the model that it was learned with; add --job to learn both again, or remove it",
            job_file.display()
        );
    }
    let (cell, model) = model.map_or((cell, None), |(cell, report)| (cell, Some(report)));
    let (cell, job) = match args.job {
        true => job::learn(&cell, &args.logs, &job_file).map(|(cell, report)| (cell, Some(report)))?,
        false => (cell, None),
    };
    // Nothing is replaced until the cell has taken both.
    for (is_new, file, text) in
        [(model.is_some(), model_file, cell.source.model), (job.is_some(), job_file, cell.source.job)]
    {
        text.filter(|_| is_new).map_or(Ok(()), |text| replace_file(&file, text.as_bytes()))?;
    }
    Ok(Report { model, job, network: None })
}

fn open(cell: &Cell, path: &Path) -> Result<Log> {
    Ok(Log::open(path, &cell.joint_names())?)
}

fn require_healthy(cell: &Cell, path: &Path, Row { sample, bad, .. }: &Row) -> Result<()> {
    let file = path.display();
    ensure!(
        !bad,
        "{file}: the supervisor judged the setpoint at {:.3} s bad; learn only from healthy runs",
        sample.t
    );
    if let Some(violation) =
        [sample.command, sample.position].iter().flatten().find_map(|q| check_measured(cell, q).err())
    {
        bail!(
            "{file}:{}: {}; learn only from healthy runs of this arm, in rad and m",
            sample.line,
            violation.describe(cell)
        );
    }
    Ok(())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(model) = &self.model {
            model.fmt(f)?;
        }
        if let Some(job) = &self.job {
            job.fmt(f)?;
        }
        if let Some(network) = &self.network {
            network.fmt(f)?;
        }
        Ok(())
    }
}
