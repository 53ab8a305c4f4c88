//! `bench`: what a whole cycle costs on this computer, from frames in to frames out.

mod people;

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use armwarden_config::Cell;
use armwarden_recorder::{Feed, Tap};
use armwarden_runtime::thread_cpu_time;
use armwarden_scenarios::{Guarding, Job, Observer, Script, World};
use armwarden_supervisor::{Input, Memory, Mode, Supervisor};
use hdrhistogram::Histogram;
use serde::Serialize;

use crate::output::{Finding, Format, note, progress};

/// Healthy jobs, holds and rejoins, and stops that fail their checks: about 25,000 cycles a round.
const WORK: [&str; 3] = ["healthy", "bursts", "limit-run"];
/// The share of a cycle that the core may take, leaving the rest to the buses and the kernel.
const SOUND_SHARE: f64 = 0.25;

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// Time this scenario, in place of a mix of healthy jobs and attacks
    #[arg(long, value_name = "NAME|FILE")]
    scenario: Option<String>,
    /// How often to go through the scenarios, each time with a new seed
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    rounds: u64,
}

#[derive(Serialize)]
struct Report {
    cycles: u64,
    vector_width: String,
    cycle_ns: u64,
    tick_p50_ns: u64,
    tick_p99_ns: u64,
    tick_p999_ns: u64,
    tick_max_ns: u64,
    keeps_up: bool,
    /// For a cell with a tracker, of which only the cycles with someone in sight are counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    people: Option<people::Report>,
}

/// Gives a second supervisor each cycle's inputs in one go, so that the simulator is not timed.
struct Stopwatch<'a> {
    twin: Supervisor,
    /// The control thread's share of the recorder.
    tap: Tap,
    feed: Feed,
    inputs: Vec<(Duration, Input)>,
    costs: &'a mut Histogram<u64>,
    people: Option<&'a mut people::Tally>,
}

impl Observer for Stopwatch<'_> {
    fn input(&mut self, now: Duration, _: &Supervisor, input: &Input) {
        let mut copy = input.clone();
        if let Input::Tracker { people: Some(people), .. } = &mut copy {
            people::fill(people);
        }
        self.inputs.push((now, copy));
        if *input != Input::Tick {
            return;
        }
        let start = thread_cpu_time();
        for (now, input) in &self.inputs {
            self.tap.input(*now, input);
            self.twin.handle(*now, input, &mut |output| self.tap.output(&output));
        }
        self.tap.end_cycle(&self.twin);
        let cost = (thread_cpu_time() - start).as_nanos() as u64;
        self.inputs.clear();
        self.feed.discard();
        // Idle cycles are cheap, and would flatter the median. So would those with an empty floor.
        if matches!(self.twin.mode(), Mode::Running | Mode::Holding)
            && self.people.as_mut().is_none_or(|people| people.count(&self.twin.status(), cost))
        {
            self.costs.saturating_record(cost);
        }
    }
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.cell)?;
    let mut work = match &args.scenario {
        Some(scenario) => vec![Script::load(scenario)?],
        None if cell.safeguards.tracker.is_some() => people::work(&work(&cell)?[0])?,
        None => work(&cell)?,
    };
    work.iter_mut().for_each(|script| script.model_check = cell.checks_model());
    let cell = super::simulated_cell(Some(&args.cell), &work[0])?;
    let mut costs = histogram()?;
    let has_people = cell.safeguards.tracker.is_some()
        && work[0].inject.iter().any(|it| people::brings_someone(&it.action));
    let mut people = has_people.then(people::Tally::new).transpose()?;
    let bar = progress(args.rounds * work.len() as u64, "scenarios");
    for (seed, script) in (0..args.rounds).flat_map(|seed| work.iter().map(move |script| (seed, script))) {
        let twin = Supervisor::new(&script.cell(&cell), Memory::Clear);
        let (tap, feed) = Tap::new(&twin);
        let mut stopwatch =
            Stopwatch { twin, tap, feed, inputs: Vec::new(), costs: &mut costs, people: people.as_mut() };
        World::new(&cell, script, Guarding::Full, seed)?.run(&mut stopwatch);
        if let Some(cause) = stopwatch.twin.status().cause.filter(|_| has_people) {
            note(&format!(
                "warning: with seed {seed}, a shutdown cut a run short: {}",
                cause.describe(&cell)
            ));
        }
        bar.inc(1);
    }
    drop(bar);

    let (cycle_ns, tick_p999_ns) = (cell.cycle.as_nanos() as u64, costs.value_at_quantile(0.999));
    let report = Report {
        cycles: costs.len(),
        vector_width: cell.model.vector_width().to_string(),
        cycle_ns,
        tick_p50_ns: costs.value_at_quantile(0.5),
        tick_p99_ns: costs.value_at_quantile(0.99),
        tick_p999_ns,
        tick_max_ns: costs.max(),
        keeps_up: !costs.is_empty() && tick_p999_ns as f64 <= SOUND_SHARE * cycle_ns as f64,
        people: people.map(|people| people.report(costs.len())).transpose()?,
    };
    format.print(&report)?;
    Ok(Finding::when(!report.keeps_up))
}

/// A cell with a job's thresholds allows only that job, so the arm goes along the longest learned path.
fn work(cell: &Cell) -> Result<Vec<Script>> {
    let Some(path) = cell.job.as_ref().and_then(|job| job.centre_lines().into_iter().max_by_key(Vec::len))
    else {
        return Ok(WORK.into_iter().map(Script::load).collect::<Result<_, _>>()?);
    };
    let mut along_the_path = Script::load("bursts")?;
    along_the_path.job = Job::Waypoints(path.into());
    (along_the_path.seconds, along_the_path.pace, along_the_path.job_thresholds) = (100.0, 0.3, true);
    Ok(vec![along_the_path])
}

/// For times in ns, of up to a second.
fn histogram() -> Result<Histogram<u64>> {
    Ok(Histogram::new_with_max(1_000_000_000, 3)?)
}

fn micros(ns: u64) -> f64 {
    ns as f64 / 1e3
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "CPU time of {} guarded and recorded cycles, with {} vectors:",
            self.cycles, self.vector_width
        )?;
        let rows = [
            ("median", self.tick_p50_ns),
            ("99 %", self.tick_p99_ns),
            ("99.9 %", self.tick_p999_ns),
            ("worst", self.tick_max_ns),
        ];
        rows.iter().try_for_each(|&(label, ns)| writeln!(f, "  {label:<8}{:8.1} µs", micros(ns)))?;
        self.people.iter().try_for_each(|people| write!(f, "{people}"))?;
        let verdict = if self.keeps_up { "keeps up with" } else { "is too slow for" };
        writeln!(
            f,
            "This processor {verdict} a cycle of {} µs. The kernel's delays are not included.",
            micros(self.cycle_ns)
        )
    }
}
