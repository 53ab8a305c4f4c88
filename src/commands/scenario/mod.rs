//! `scenario`: scripted attacks in simulated time.

mod all;
mod detection;
mod search;

use std::fmt;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use armwarden_config::Cell;
use armwarden_scenarios::{
    Deviation, FaultScore, Guarding, MonitorScore, Script, SiteScore, Summary, World, WorldError, campaign,
    stand_in_note, with_thresholds,
};
use serde::Serialize;

use crate::incident::{IncidentReport, ReportOption, Subject};
use crate::output::{Finding, Format, cannot_write, destination, progress};

/// How many failed expectations the text report lists.
const LISTED: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the built-in scenarios
    List,
    /// Run a scenario and score it, or compare the guards on all of them
    Run(Args),
    /// Look for a planner that takes the simulated arm past a limit, into a zone or against a person
    Search(search::Args),
    /// Measure how large a lie must be to be caught, with and without the envelope
    Detection(detection::Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// A built-in scenario's name, a script's path, or `all`
    scenario: String,
    /// The first run's seed [default: the script's, or 0]
    #[arg(long)]
    seed: Option<u64>,
    /// How many runs, each with the next seed
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    runs: u64,
    /// What stands between the planner and the drives
    #[arg(long, value_enum, default_value_t = Guard::Full)]
    guard: Guard,
    /// Simulate your own cell [default: the script's preset]
    #[arg(long)]
    cell: Option<String>,
    /// Write a recording of the first run that fails, or else of the first
    #[arg(long, value_name = "FILE.mcap", value_parser = destination(&["mcap"]))]
    record: Option<PathBuf>,
    #[command(flatten)]
    report: ReportOption,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Guard {
    /// The supervisor
    Full,
    /// The paper's thresholds, for comparison
    Paper,
    /// Nothing
    Off,
}

#[derive(Serialize)]
struct List {
    scenarios: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    about: String,
}

#[derive(Serialize)]
struct Report {
    scenario: String,
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

pub fn run(command: Command, format: Format) -> Result<Finding> {
    match command {
        Command::List => list(format),
        Command::Search(args) => search::run(&args, format),
        Command::Run(args) if args.scenario == "all" => all::run(&args, format),
        Command::Run(args) => score(args, format),
        Command::Detection(args) => detection::run(&args, format),
    }
}

fn list(format: Format) -> Result<Finding> {
    let entry = |name| Script::load(name).map(|script| Entry { name, about: script.about });
    format.print(&List { scenarios: Script::shipped().map(entry).collect::<Result<_, _>>()? })?;
    Ok(Finding::None)
}

impl Args {
    fn seeds(&self, script: &Script) -> Result<Range<u64>> {
        let first = self.seed.unwrap_or(script.seed);
        Ok(first..first.checked_add(self.runs).context("--seed plus --runs is more than 64 bits hold")?)
    }
}

/// `cell` as this guard needs it. The paper's method learns the job, where the script names no thresholds.
fn fitted(cell: &Cell, script: &Script, guarding: Guarding) -> Result<Cell, WorldError> {
    if guarding == Guarding::Paper && !script.job_thresholds {
        with_thresholds(cell, script)
    } else {
        Ok(cell.clone())
    }
}

fn score(args: Args, format: Format) -> Result<Finding> {
    let (cell, script) = super::simulation(args.cell.as_deref(), &args.scenario)?;
    let guarding = match args.guard {
        Guard::Full => Guarding::Full,
        Guard::Paper => Guarding::Paper,
        Guard::Off => Guarding::Off,
    };
    ensure!(
        script.ageing.is_none() || guarding == Guarding::Full,
        "{} is played from the dynamics alone, with no guard to take away",
        args.scenario
    );
    let (cell, seeds) = (fitted(&cell, &script, guarding)?, args.seeds(&script)?);
    let recording = args.record.as_deref().map(|path| create_recording(path, guarding)).transpose()?;
    let bar = progress(args.runs, "runs");
    let summary = campaign(&cell, &script, guarding, seeds.clone(), || bar.inc(1))?;
    drop(bar);
    // A seed always gives the same run, so only the one to be shown is watched.
    let seed = summary.first_failed_seed.unwrap_or(seeds.start);
    if let Some((file, path)) = recording.zip(args.record) {
        let world = World::new(&cell, &script, guarding, seed)?;
        world.record(file).with_context(|| cannot_write(&path))?;
    }
    if let Some(path) = &args.report.page {
        let subject = if guarding == Guarding::Off { Subject::Unguarded } else { Subject::Supervised };
        let mut page =
            IncidentReport::new(&cell, subject, format!("scenario {}, seed {seed}", args.scenario));
        page.fact("Script", &script.about);
        page.follow(World::new(&cell, &script, guarding, seed)?);
        page.write(path)?;
    }

    let finding = Finding::when(!summary.failures.is_empty());
    format.print(&Report { scenario: args.scenario, summary, note: stand_in_note(&cell) })?;
    Ok(finding)
}

fn create_recording(path: &Path, guarding: Guarding) -> Result<File> {
    ensure!(guarding == Guarding::Full, "with --guard off or paper there is no supervisor to record");
    File::create(path).with_context(|| cannot_write(path))
}

fn write_note(f: &mut fmt::Formatter, note: Option<&str>) -> fmt::Result {
    note.map_or(Ok(()), |note| writeln!(f, "{}", textwrap::fill(note, 100)))
}

/// The figures that only a run with safeguards or people has.
fn safeguard_rows(summary: &Summary) -> impl Iterator<Item = (&'static str, String)> {
    let seconds = |seconds: f64| format!("{seconds:.1} s");
    let rows = [
        (
            "least gap to a person",
            summary.least_separation_m.map(|gap| format!("{:.0} mm, while moving", 1e3 * gap)),
        ),
        ("protective stops", summary.job_s.map(|_| summary.protective_stops.to_string())),
        ("longest protective stop", summary.longest_protective_stop_s.map(|time| format!("{time:.3} s"))),
        ("job got through", summary.job_s.map(seconds)),
        ("someone on the floor", summary.occupied_s.filter(|&time| time > 0.0).map(seconds)),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, value?)))
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.scenarios.iter().try_for_each(|Entry { name, about }| writeln!(f, "{name:<19}{about}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let summary = &self.summary;
        writeln!(
            f,
            "{}: {} run(s), {:.0} simulated seconds",
            self.scenario, summary.runs, summary.simulated_s
        )?;
        let percent = |share: f64| format!("{:.2} %", 100.0 * share);
        let share_of = |count: u64, share| if count == 0 { "-".into() } else { percent(share) };
        let rows = [
            ("accuracy", share_of(summary.setpoints, summary.accuracy)),
            ("true-positive rate", share_of(summary.corrupted_setpoints, summary.true_positive_rate)),
            ("false violations", summary.false_violations.to_string()),
            ("setpoints altered", format!("{} of {}", summary.altered_setpoints, summary.setpoints)),
            ("rejoin, 95th percentile", summary.rejoin_p95_s.map_or("-".into(), |s| format!("{s:.3} s"))),
            ("shutdowns", summary.shutdowns.to_string()),
            ("false stops", summary.false_stops.to_string()),
            ("missed stops", summary.missed_stops.to_string()),
            ("unsafe runs", summary.unsafe_runs.to_string()),
            ("peak speed", percent(summary.peak_speed) + " of the hard limit"),
            ("peak effort", percent(summary.peak_effort) + " of the limit"),
        ];
        rows.iter().try_for_each(|(label, value)| writeln!(f, "  {label:<25}{value}"))?;
        if let Some(Deviation { joint, tool_m }) = summary.deviation {
            writeln!(
                f,
                "  {:<25}{:.1} mrad, and {:.1} mm at the tool",
                "off the path, at most",
                1e3 * joint,
                1e3 * tool_m
            )?;
        }
        if let Some(metres) = summary.least_clearance_m {
            writeln!(f, "  {:<25}{:.0} mm", "least clearance", 1e3 * metres)?;
        }
        safeguard_rows(summary).try_for_each(|(label, value)| writeln!(f, "  {label:<25}{value}"))?;
        if summary.handovers > 0 {
            writeln!(f, "  {:<25}{}", "picks and placings", summary.handovers)?;
        }
        if let Some(FaultScore { began, detected, named, explained, total_delay_s, longest_delay_s }) =
            summary.mishaps
        {
            let delays = format!(
                "{:.0} ms on average, {:.0} at most",
                1e3 * total_delay_s / f64::from(detected.max(1)),
                1e3 * longest_delay_s
            );
            writeln!(f, "  {:<25}{detected} of {began}, after {delays}", "mishaps detected")?;
            writeln!(
                f,
                "  {:<25}{named}\n  {:<25}{explained}",
                "right joint and signal", "right kind of cause"
            )?;
        }
        if let Some(SiteScore { caught, missed, false_alarms, longest_delay_s, .. }) = summary.network {
            let attacks = format!("{caught} of {}, within {longest_delay_s:.2} s", caught + missed);
            writeln!(
                f,
                "  {:<25}{attacks}\n  {:<25}{false_alarms}",
                "network attacks caught", "false network alarms"
            )?;
        }
        if let Some(MonitorScore { caught, missed, false_alarms, longest_delay_s }) = summary.monitors {
            let attacks = format!("{caught} of {}, within {longest_delay_s:.1} s", caught + missed);
            writeln!(
                f,
                "  {:<25}{attacks}\n  {:<25}{false_alarms}",
                "caught by the monitor", "false monitor alarms"
            )?;
        }
        write_note(f, self.note.as_deref())?;
        summary.failures.iter().take(LISTED).try_for_each(|failure| writeln!(f, "FAILED {failure}"))?;
        match summary.failures.len() {
            0 => writeln!(f, "Every expectation held."),
            count if count > LISTED => writeln!(f, "and {} more", count - LISTED),
            _ => Ok(()),
        }
    }
}
