//! `demo`: a scenario in the console, or told as a timeline where there is no terminal.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use armwarden_config::Cell;
use armwarden_console::Demo;
use armwarden_idbn::Incident;
use armwarden_monitors::cell::Alarm;
use armwarden_scenarios::{Action, Guarding, Observer, Summary, World};
use armwarden_supervisor::{Output, Severity};
use serde::Serialize;

use crate::output::{Finding, Format};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in scenario's name, or a script's path
    #[arg(default_value = "tour")]
    scenario: String,
    /// The seed of the job, the attack and the arm
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Simulate your own cell [default: the script's preset]
    #[arg(long)]
    cell: Option<String>,
}

#[derive(Serialize)]
struct Report {
    cell: String,
    about: String,
    timeline: Vec<Line>,
    #[serde(flatten)]
    summary: Summary,
}

#[derive(Serialize)]
struct Line {
    t: f64,
    /// None for what the script did.
    severity: Option<Severity>,
    message: String,
}

struct Narrator<'a> {
    cell: &'a Cell,
    timeline: Vec<Line>,
}

impl Narrator<'_> {
    fn tell(&mut self, now: Duration, severity: Option<Severity>, message: String) {
        self.timeline.push(Line { t: now.as_secs_f64(), severity, message });
    }
}

impl Observer for Narrator<'_> {
    fn output(&mut self, now: Duration, output: &Output) {
        if let Output::Event(event) = output {
            self.tell(now, Some(event.severity()), event.describe(self.cell));
        }
    }

    fn injected(&mut self, now: Duration, action: &Action) {
        self.tell(now, None, action.to_string());
    }

    fn monitor_alarm(&mut self, now: Duration, alarm: &Alarm) {
        self.tell(now, Some(Severity::Alarm), alarm.to_string());
    }

    fn network_alarm(&mut self, now: Duration, incident: &Incident) {
        self.tell(now, Some(Severity::Alarm), incident.to_string());
    }
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let (cell, script) = super::simulation(args.cell.as_deref(), &args.scenario)?;
    if format == Format::Text && armwarden_console::has_terminal() {
        armwarden_console::open(&mut Demo::new(&cell, &script, args.seed)?)?;
        return Ok(Finding::None);
    }
    let mut narrator = Narrator { cell: &cell, timeline: Vec::new() };
    let summary = Summary::of(&[World::new(&cell, &script, Guarding::Full, args.seed)?.run(&mut narrator)]);
    let finding = Finding::when(!summary.failures.is_empty());
    format.print(&Report {
        cell: cell.name.clone(),
        about: script.about,
        timeline: narrator.timeline,
        summary,
    })?;
    Ok(finding)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "The simulated cell {}. {}.", self.cell, self.about)?;
        for Line { t, severity, message } in &self.timeline {
            let gap = if severity.is_none() { "\n" } else { "" };
            writeln!(f, "{gap}{t:8.3} s  {:<8}{message}", severity.map_or("INJECT", Severity::label))?;
        }
        let Summary { peak_speed, peak_effort, failures, .. } = &self.summary;
        writeln!(
            f,
            "\nThe referee saw at most {:.0} % of a hard speed limit and {:.0} % of an effort limit.",
            100.0 * peak_speed,
            100.0 * peak_effort
        )?;
        failures.iter().try_for_each(|failure| writeln!(f, "FAILED {failure}"))
    }
}
