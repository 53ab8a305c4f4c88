//! What happened, in words and in order.

use std::collections::VecDeque;

use armwarden_config::Cell;
use armwarden_supervisor::{Event, Severity};

/// What an entry tells of, from the slightest to the gravest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    #[default]
    Info,
    Reset,
    /// What a scenario did to the cell.
    Injection,
    Warning,
    /// A safeguard stopped an arm that was at work.
    ProtectiveStop,
    Late,
    Violation,
    Alarm,
    Shutdown,
    /// The arm itself broke a hard limit.
    Breach,
    /// It touched a person while it moved.
    Contact,
}

impl Kind {
    pub fn is_incident(self) -> bool {
        self >= Self::ProtectiveStop
    }

    /// Its class in the style sheet.
    pub fn tone(self) -> &'static str {
        if self == Self::ProtectiveStop { Self::Warning } else { self }.label()
    }

    /// Its word on the page.
    pub fn label(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Reset => "reset",
            Self::Injection => "injected",
            Self::Warning => "warning",
            Self::ProtectiveStop => "safeguard",
            Self::Late => "late",
            Self::Violation => "violation",
            Self::Alarm => "alarm",
            Self::Shutdown => "shutdown",
            Self::Breach | Self::Contact => "unsafe",
        }
    }
}

#[derive(Clone)]
pub struct Entry {
    /// In seconds.
    pub t: f64,
    pub kind: Kind,
    pub text: String,
    /// The joint that it is about.
    pub joint: Option<usize>,
    pub bad_setpoint: bool,
}

impl Entry {
    pub fn new(t: f64, kind: Kind, text: String) -> Self {
        Self { t, kind, text, joint: None, bad_setpoint: false }
    }

    pub fn on(self, joint: Option<usize>) -> Self {
        Self { joint, ..self }
    }

    pub fn of(cell: &Cell, t: f64, event: &Event) -> Self {
        let kind = match (event, event.severity()) {
            (Event::Shutdown(cause), _) => {
                return Self::new(t, Kind::Shutdown, cause.describe(cell)).on(cause.joint());
            }
            (_, Severity::Alarm) => Kind::Alarm,
            (Event::Violation { .. }, _) => Kind::Violation,
            (Event::Late, _) => Kind::Late,
            (Event::Reset, _) => Kind::Reset,
            (_, Severity::Warning) => Kind::Warning,
            (_, Severity::Info) => Kind::Info,
        };
        let joint = if let Event::Violation { violation, .. } = event { Some(violation.joint) } else { None };
        Self { t, kind, text: event.describe(cell), joint, bad_setpoint: joint.is_some() }
    }
}

/// The first and the latest entries, and a count of those between.
pub struct Timeline {
    pub first: Vec<Entry>,
    pub left_out: u64,
    pub latest: VecDeque<Entry>,
    each_end: usize,
}

impl Timeline {
    pub fn new(each_end: usize) -> Self {
        Self { first: Vec::new(), left_out: 0, latest: VecDeque::new(), each_end }
    }

    pub fn push(&mut self, entry: Entry) {
        if self.first.len() < self.each_end {
            return self.first.push(entry);
        }
        if self.latest.len() == self.each_end {
            self.latest.pop_front();
            self.left_out += 1;
        }
        self.latest.push_back(entry);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.first.iter().chain(&self.latest)
    }
}
