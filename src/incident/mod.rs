//! The incident report: one HTML page, with no outside resource, on what a run did.
//!
//! Give an [`IncidentReport`] the core's outputs and each cycle's status, in order of time, and
//! [`write`](IncidentReport::write) it. Its memory is bounded however long the run.

mod episode;
mod figures;
mod flight;
mod moment;
mod overview;
mod page;
mod plan;
mod safeguards;
mod stop;
mod timeline;
mod words;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use armwarden_config::Cell;
use armwarden_dynamics::MAX_JOINTS;
use armwarden_dynamics::geometry::Clearance;
use armwarden_supervisor::{Event, Mode, Output, Severity, Status, Verdict, Violation};

use crate::output::destination;
use episode::Episodes;
use moment::Moment;
use overview::Overview;
use timeline::{Entry, Kind, Timeline};

/// Entries kept at each end of the run's timeline.
const TIMELINE_ENDS: usize = 100;

#[derive(clap::Args)]
pub struct ReportOption {
    /// Write a report, as one HTML page
    #[arg(long = "report", value_name = "FILE.html", value_parser = destination(&["html", "htm"]))]
    pub page: Option<PathBuf>,
}

/// What is reported on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// An arm under the supervisor.
    Supervised,
    /// A simulated arm with nothing between it and its planner.
    Unguarded,
    /// A log, judged offline. Nothing acts on the verdicts.
    Log,
}

/// Collects what the page will show.
pub struct IncidentReport {
    cell: Cell,
    subject: Subject,
    facts: Vec<(&'static str, String)>,
    findings: Vec<String>,
    timeline: Timeline,
    overview: Overview,
    episodes: Episodes,
    /// The targets, in counts, that were judged last in this cycle.
    judged: Option<[i32; MAX_JOINTS]>,
    /// The least clearance around the arm so far, and when.
    nearest: Option<(Clearance, Duration)>,
    /// In the latest cycle the arm was enabled, and no protective stop was demanded.
    is_at_work: bool,
}

impl IncidentReport {
    /// `source` says where the run comes from, such as a recording's name.
    pub fn new(cell: &Cell, subject: Subject, source: impl Into<String>) -> Self {
        Self {
            cell: cell.clone(),
            subject,
            facts: vec![("Source", source.into())],
            findings: Vec::new(),
            timeline: Timeline::new(TIMELINE_ENDS),
            overview: Overview::new(cell),
            episodes: Episodes::default(),
            judged: None,
            nearest: None,
            is_at_work: false,
        }
    }

    /// Add a line to those that identify the run.
    pub fn fact(&mut self, label: &'static str, value: impl Into<String>) {
        self.facts.extend(Some((label, value.into())).filter(|(_, value)| !value.is_empty()));
    }

    /// Say under the headline what else is wrong with the run as a whole.
    pub fn finding(&mut self, text: impl Into<String>) {
        self.findings.push(text.into());
    }

    /// The supervisor gave an output.
    pub fn output(&mut self, now: Duration, output: &Output) {
        match output {
            Output::Event(event) => self.event(now.as_secs_f64(), event),
            Output::Judged { targets, .. } => self.judged = Some(*targets),
            _ => {}
        }
    }

    /// The supervisor reported an event at time `t`, or would have.
    pub fn event(&mut self, t: f64, event: &Event) {
        let entry = Entry::of(&self.cell, t, event);
        // The stop of power-on is no incident, nor is a new reason for a stop that goes on.
        let stops_work = matches!(event, Event::Safeguard(_)) && self.is_at_work;
        self.enter(if stops_work { Entry { kind: Kind::ProtectiveStop, ..entry } } else { entry });
    }

    /// Something happened outside the core.
    pub fn note(&mut self, note: &armwarden_recorder::Note) {
        let kind = match note.severity {
            Severity::Info => Kind::Info,
            Severity::Warning => Kind::Warning,
            Severity::Alarm => Kind::Alarm,
        };
        self.enter(Entry::new(note.t, kind, note.message.clone()));
    }

    /// A cycle has ended.
    pub fn cycle(&mut self, now: Duration, status: &Status) {
        if let (Some(cause), 0, 0) = (status.cause, self.overview.cycles, self.overview.shutdowns) {
            self.finding(format!(
                "The arm was shut down before this record begins: {}.",
                cause.describe(&self.cell)
            ));
        }
        if let Some(clearance) = status
            .nearest(&self.cell)
            .filter(|clearance| self.nearest.is_none_or(|(least, _)| *clearance < least))
        {
            self.nearest = Some((clearance, now));
        }
        let mut moment = Moment::of_status(now.as_secs_f64(), self.cell.cycle.as_secs_f64(), status);
        let mut speeds = moment.joints.iter().zip(&self.cell.joints);
        let moves = speeds.any(|(it, joint)| it.speed.abs() >= stop::STILL * joint.hard.speed);
        moment.stopping |= moment.is_held() && moves;
        self.is_at_work = !moment.is_held() && !matches!(status.mode, Mode::Idle | Mode::Latched);
        // The status no longer shows the very setpoint that caused a shutdown.
        let targets = self.judged.take().into_iter().flatten();
        for ((signals, joint), target) in moment.joints.iter_mut().zip(&self.cell.joints).zip(targets) {
            signals.commanded = joint.drive.position(target, signals.sent);
        }
        self.observe(moment);
    }

    /// A row of a log has been judged: its command, and its measured positions.
    pub fn row(
        &mut self,
        row: &armwarden_tables::Sample,
        verdict: Option<Verdict>,
        measured: Option<Violation>,
    ) {
        let events = verdict.into_iter().flat_map(|Verdict { violation, run, alarm, shutdown }| {
            [
                violation.map(|violation| Event::Violation { violation, run, alarm }),
                shutdown.map(Event::Shutdown),
            ]
        });
        let judged: Vec<_> = events.flatten().map(|event| Entry::of(&self.cell, row.t, &event)).collect();
        let breach =
            measured.map(|it| Entry::new(row.t, Kind::Breach, it.describe(&self.cell)).on(Some(it.joint)));
        for entry in judged.into_iter().chain(breach) {
            self.enter(Entry { text: format!("{} (line {})", entry.text, row.line), ..entry });
        }
        self.observe(Moment::of_row(row, self.cell.joints.len()));
    }

    /// Write the page.
    pub fn write(mut self, path: &Path) -> Result<()> {
        if let Some((clearance, time)) = self.nearest {
            self.fact(
                "Least clearance",
                format!("{}, at {:.3} s", self.cell.describe_clearance(clearance), time.as_secs_f64()),
            );
        }
        self.episodes.close();
        crate::page::write(path, page::render(&self))
    }

    fn enter(&mut self, entry: Entry) {
        self.overview.enter(&entry);
        self.episodes.enter(&entry, &self.timeline);
        self.timeline.push(entry);
    }

    fn observe(&mut self, moment: Moment) {
        self.overview.observe(&self.cell, &moment);
        self.episodes.observe(moment);
    }
}

#[cfg(test)]
mod tests;
