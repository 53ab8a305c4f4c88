//! What a supervisor decided, in a few numbers and lines.

use std::fmt;
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_recorder::Note;
use armwarden_supervisor::network::Answer;
use armwarden_supervisor::{Event, Output, Severity};
use serde::Serialize;

/// How many alarms are listed; all are counted. Shutdowns have as many places again, and the safeguards twice as many.
const LISTED: usize = 10;

#[derive(Default, Serialize)]
pub struct Tally {
    pub setpoints: u64,
    pub violations: u64,
    /// Shutdowns included.
    pub alarms: u64,
    pub shutdowns: u64,
    pub first_violation: Option<Note>,
    pub first_shutdown: Option<Shutdown>,
    /// The first alarms, shutdowns and resets.
    timeline: Vec<Note>,
    /// The first changes of a safety input, a switched zone or the protective stop.
    safeguards: Vec<Note>,
    unlisted: u64,
}

#[derive(Serialize)]
pub struct Shutdown {
    pub t: f64,
    cause: &'static str,
    pub reason: String,
}

impl Tally {
    pub fn count(&mut self, cell: &Cell, time: Duration, output: &Output) {
        self.setpoints +=
            u64::from(matches!(output, Output::Judged { .. } | Output::Network(Answer::Verdict { .. })));
        let Output::Event(event) = output else { return };
        let (t, severity) = (time.as_secs_f64(), event.severity());
        let note = || Note { t, severity, message: event.describe(cell) };
        if let Event::Violation { .. } = event {
            self.violations += 1;
            self.first_violation.get_or_insert_with(note);
        }
        if let Event::Shutdown(cause) = event {
            self.shutdowns += 1;
            self.first_shutdown.get_or_insert_with(|| Shutdown {
                t,
                cause: cause.name(),
                reason: cause.describe(cell),
            });
        }
        self.alarms += u64::from(severity == Severity::Alarm);
        if matches!(event, Event::Shutdown(_) | Event::Reset) {
            self.list(note(), 2 * LISTED);
        } else if severity == Severity::Alarm {
            self.list(note(), LISTED);
        } else if matches!(
            event,
            Event::Input { .. } | Event::Zone { .. } | Event::Safeguard(_) | Event::Resumed
        ) {
            match self.safeguards.len() < 2 * LISTED {
                true => self.safeguards.push(note()),
                false => self.unlisted += 1,
            }
        }
    }

    /// Count something that happened outside the core.
    pub fn note(&mut self, note: &Note) {
        if note.severity == Severity::Alarm {
            self.list(note.clone(), LISTED);
        }
    }

    fn list(&mut self, note: Note, places: usize) {
        if self.timeline.len() < places {
            self.timeline.push(note);
        } else {
            self.unlisted += 1;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { setpoints, violations, alarms, shutdowns, .. } = self;
        writeln!(f, "{setpoints} setpoints, {violations} bad; {alarms} alarm(s), {shutdowns} shutdown(s)")?;
        let quiet_start = self.first_violation.iter().filter(|first| first.severity < Severity::Alarm);
        let mut lines: Vec<_> = quiet_start.chain(&self.timeline).chain(&self.safeguards).collect();
        lines.sort_by(|a, b| a.t.total_cmp(&b.t));
        for Note { t, severity, message } in lines {
            writeln!(f, "{t:10.3} s  {:<8}{message}", severity.label())?;
        }
        match self.unlisted {
            0 => Ok(()),
            more => writeln!(f, "{:14}and {more} more; --report shows them", ""),
        }
    }
}
