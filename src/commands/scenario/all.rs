//! `scenario run all`: every built-in scenario under each guard, as one table and one page.

use std::fmt;

use anyhow::{Result, ensure};
use armwarden_config::Cell;
use armwarden_scenarios::{Guarding, Script, Summary, WorldError, campaign, learn_monitors, stand_in_note};
use maud::{Markup, html};
use rayon::prelude::*;
use serde::Serialize;

use super::{Args, Guard, fitted};
use crate::commands::{replace_file, simulated_cell};
use crate::output::{Finding, Format, progress, table};
use crate::page::document;

/// Each one's name, its guard, and whether a shutdown is made by the drives' hardware stops instead.
const RIVALS: [(&str, Guarding, bool); 4] = [
    ("off", Guarding::Off, false),
    ("paper", Guarding::Paper, false),
    ("full", Guarding::Full, false),
    ("abrupt", Guarding::Full, true),
];

const COLUMNS: [&str; 11] = [
    "scenario",
    "guard",
    "unsafe",
    "detected",
    "false stops",
    "delay ms",
    "clearance mm",
    "person mm",
    "effort %",
    "jerk %",
    "stop mm",
];

const LEGEND: &str = "off: no guard. paper: the paper's thresholds. full: Armwarden. abrupt: Armwarden, with the drives' \
    emergency stops in place of its shutdown. The first three columns count runs; the others are the worst of them. Person is \
    the gap between a moving link and someone. Effort and jerk are shares of the hard limits, and stop is the \
    tool's way after a shutdown began. An unguarded run ends once it is unsafe.";

#[derive(Serialize)]
struct Report {
    /// Of the full guard.
    #[serde(flatten)]
    totals: Totals,
    scenarios: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Default, Serialize)]
struct Totals {
    runs: usize,
    simulated_s: f64,
    accuracy: f64,
    true_positive_rate: f64,
    false_violations: u64,
    false_stops: usize,
    missed_stops: usize,
    unsafe_runs: usize,
    failures: Vec<String>,
}

#[derive(Serialize)]
struct Entry {
    scenario: &'static str,
    about: String,
    /// Why it cannot be run on this cell.
    skipped: Option<String>,
    results: Vec<Scored>,
}

#[derive(Serialize)]
struct Scored {
    guard: &'static str,
    #[serde(flatten)]
    summary: Summary,
}

pub fn run(args: &Args, format: Format) -> Result<Finding> {
    ensure!(
        args.guard == Guard::Full && args.record.is_none(),
        "`all` compares every guard, and records nothing; name one scenario to use --guard or --record"
    );
    let scripts =
        Script::shipped().map(|name| Ok((name, Script::load(name)?))).collect::<Result<Vec<_>>>()?;
    let bar = progress(scripts.len() as u64, "scenarios");
    // What takes long to learn is learned once, for all scripts that can share it.
    let kinship =
        |script: &Script| (script.preset.clone(), script.model_check, script.line, script.ageing.is_some());
    let entries = scripts.par_chunk_by(|left, right| kinship(&left.1) == kinship(&right.1)).map(|kin| {
        let first = &kin[0].1;
        let (cell, seeds) = (simulated_cell(args.cell.as_deref(), first)?, args.seeds(first)?);
        let monitors = first.line.then(|| learn_monitors(&cell, &first.for_all_monitors())).transpose();
        let entry = |(scenario, script): &(&'static str, Script)| {
            let results = monitors.clone().and_then(|monitors| {
                let mut script = script.clone();
                script.monitors.0 = monitors.unwrap_or_default();
                compare(&cell, &script, &seeds)
            });
            bar.inc(1);
            let skipped = results.as_ref().err().map(WorldError::to_string);
            Entry { scenario, about: script.about.clone(), skipped, results: results.unwrap_or_default() }
        };
        Ok(kin.par_iter().map(entry).collect::<Vec<_>>())
    });
    let scenarios: Vec<_> = entries.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    drop(bar);

    let note = args.cell.as_deref().map(Cell::load).transpose()?.as_ref().and_then(stand_in_note);
    let report = Report { totals: Totals::of(&scenarios), scenarios, note };
    if let Some(path) = &args.report.page {
        replace_file(path, report.page().0.as_bytes())?;
    }
    format.print(&report)?;
    Ok(Finding::when(!report.totals.failures.is_empty()))
}

/// A rival is left out where it has nothing to show: an ageing arm has no plant, not every run has a stop, and the
/// paper's method cannot learn every job.
fn compare(cell: &Cell, script: &Script, seeds: &std::ops::Range<u64>) -> Result<Vec<Scored>, WorldError> {
    let mut results = Vec::<Scored>::new();
    for (guard, guarding, abrupt_stop) in RIVALS {
        let has_stopped = results.last().is_some_and(|full| full.summary.shutdowns > 0);
        if script.ageing.is_some() && guarding != Guarding::Full || abrupt_stop && !has_stopped {
            continue;
        }
        let mut script = script.clone();
        script.abrupt_stop = abrupt_stop;
        match fitted(cell, &script, guarding)
            .and_then(|cell| campaign(&cell, &script, guarding, seeds.clone(), || ()))
        {
            Ok(summary) => results.push(Scored { guard, summary }),
            Err(error) if guarding == Guarding::Full => return Err(error),
            Err(_) => {}
        }
    }
    Ok(results)
}

impl Totals {
    /// The two rates are those of the worst scenario.
    fn of(entries: &[Entry]) -> Self {
        let mut totals = Self { accuracy: 1.0, true_positive_rate: 1.0, ..Self::default() };
        for entry in entries {
            let Some(Scored { summary, .. }) = entry.results.iter().find(|it| it.guard == "full") else {
                continue;
            };
            totals.runs += summary.runs;
            totals.simulated_s += summary.simulated_s;
            totals.accuracy = totals.accuracy.min(summary.accuracy);
            totals.true_positive_rate = totals.true_positive_rate.min(summary.true_positive_rate);
            totals.false_violations += summary.false_violations;
            totals.false_stops += summary.false_stops;
            totals.missed_stops += summary.missed_stops;
            totals.unsafe_runs += summary.unsafe_runs;
            totals
                .failures
                .extend(summary.failures.iter().map(|failure| format!("{}, {failure}", entry.scenario)));
        }
        totals
    }
}

impl Scored {
    /// Under each of [`COLUMNS`].
    fn cells(&self, scenario: &str) -> [String; COLUMNS.len()] {
        let it = &self.summary;
        let shown = |value: Option<f64>, scale: f64| {
            value.map_or("-".into(), |value| format!("{:.0}", scale * value))
        };
        let share = |share: f64| shown((share > 0.0).then_some(share), 100.0);
        [
            scenario.into(),
            self.guard.into(),
            it.unsafe_runs.to_string(),
            it.detected_runs.to_string(),
            it.false_stops.to_string(),
            shown(it.longest_delay_s, 1e3),
            shown(it.least_clearance_m, 1e3),
            shown(it.least_separation_m, 1e3),
            share(it.peak_effort),
            share(it.peak_jerk),
            shown(it.longest_stop_m, 1e3),
        ]
    }
}

impl Report {
    fn verdict(&self) -> String {
        let Totals { runs, unsafe_runs, false_stops, missed_stops, failures, .. } = &self.totals;
        let held = if failures.is_empty() { "Every expectation held" } else { "Some expectations failed" };
        let skipped = self.scenarios.iter().filter(|entry| entry.skipped.is_some()).count();
        format!(
            "{held}: in {runs} runs under the full guard, {unsafe_runs} unsafe, {false_stops} false stops and {missed_stops} missed. {skipped} scenarios were skipped."
        )
    }

    fn page(&self) -> Markup {
        let body = html! {
            header {
                p.kicker { "Armwarden scenarios, simulated" }
                div.verdict.(if self.totals.failures.is_empty() { "info" } else { "unsafe" }) {
                    h1 { "Each attack, under each guard" }
                    p { (self.verdict()) }
                    @for failure in &self.totals.failures { p.finding { (failure) } }
                }
                p.note { (LEGEND) }
                @if let Some(note) = &self.note { p.note { (note) } }
            }
            table.rivals {
                thead { tr { @for column in COLUMNS { th { (column) } } } }
                @for entry in &self.scenarios { (entry.rows()) }
            }
        };
        document("Armwarden: each attack, under each guard", body)
    }
}

impl Entry {
    fn rows(&self) -> Markup {
        let name = html! {
            th.about rowspan=(self.results.len().max(1)) { (self.scenario) br; small { (self.about) } }
        };
        html! {
            tbody {
                @if let Some(reason) = &self.skipped { tr.gap { (name) td colspan=(COLUMNS.len() - 1) { "Skipped: " (reason) } } }
                @for (number, scored) in self.results.iter().enumerate() {
                    @let [_, guard, unsafe_runs, others @ ..] = scored.cells("");
                    tr.tool[scored.guard == "full"] {
                        @if number == 0 { (name) }
                        td { (guard) }
                        td.over[scored.summary.unsafe_runs > 0] { (unsafe_runs) }
                        @for cell in others { td { (cell) } }
                    }
                }
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.scenarios.iter().flat_map(|entry| {
            let names = [entry.scenario].into_iter().chain(std::iter::repeat(""));
            entry.results.iter().zip(names).map(|(scored, name)| scored.cells(name))
        });
        writeln!(f, "{}\n{}\n", table(COLUMNS, rows), textwrap::fill(LEGEND, 100))?;
        for Entry { scenario, skipped, .. } in &self.scenarios {
            if let Some(reason) = &skipped {
                writeln!(f, "Skipped {scenario}: {reason}")?;
            }
        }
        super::write_note(f, self.note.as_deref())?;
        self.totals.failures.iter().try_for_each(|failure| writeln!(f, "FAILED {failure}"))?;
        writeln!(f, "{}", self.verdict())
    }
}
