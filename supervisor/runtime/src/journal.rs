//! What the operator has been told lately, and the alarms that nobody has acknowledged.

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_supervisor::{Event, Severity};
use serde::{Deserialize, Serialize};

const MOST_ENTRIES: usize = 1000;
const MOST_ALARMS: usize = 32;

/// One line of the event log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Seconds since the supervisor started.
    pub t: f64,
    /// How much it matters.
    pub severity: Severity,
    /// What happened.
    pub text: String,
    /// With it the operator acknowledged every alarm so far.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub acknowledges: bool,
}

impl Entry {
    /// A line that is no event of the core.
    pub fn new(uptime: Duration, severity: Severity, text: impl Into<String>) -> Self {
        Self { t: uptime.as_secs_f64(), severity, text: text.into(), acknowledges: false }
    }

    /// An event of the core, in words.
    pub fn of(uptime: Duration, event: &Event, cell: &Cell) -> Self {
        let acknowledges = *event == Event::Acknowledged;
        Self { acknowledges, ..Self::new(uptime, event.severity(), event.describe(cell)) }
    }
}

/// The alarms since the operator last acknowledged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Alarms {
    /// How many there are.
    pub count: u64,
    /// The latest of them, oldest first.
    pub latest: VecDeque<Entry>,
}

/// The latest entries. An alarm is kept apart, so that no amount of chatter pushes it out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    /// Oldest first.
    pub entries: VecDeque<Entry>,
    /// How many came before those.
    pub forgotten: u64,
    /// The alarms that wait for the operator.
    pub unacknowledged: Alarms,
}

impl Journal {
    /// Keep `entry`, and if need be forget the oldest.
    pub fn add(&mut self, entry: Entry) {
        if entry.acknowledges {
            self.unacknowledged = Alarms::default();
        } else if entry.severity == Severity::Alarm {
            self.unacknowledged.count += 1;
            push_bounded(&mut self.unacknowledged.latest, entry.clone(), MOST_ALARMS);
        }
        self.forgotten += u64::from(self.entries.len() >= MOST_ENTRIES);
        push_bounded(&mut self.entries, entry, MOST_ENTRIES);
    }
}

fn push_bounded(entries: &mut VecDeque<Entry>, entry: Entry, most: usize) {
    if entries.len() >= most {
        entries.pop_front();
    }
    entries.push_back(entry);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alarm_outlasts_chatter_until_it_is_acknowledged() {
        let mut journal = Journal::default();
        journal.add(Entry::new(Duration::ZERO, Severity::Alarm, "the disk is full"));
        for _ in 0..2 * MOST_ENTRIES {
            journal.add(Entry::new(Duration::ZERO, Severity::Warning, "chatter"));
        }
        assert_eq!(journal.entries.len(), MOST_ENTRIES);
        assert_eq!(journal.unacknowledged.latest[0].text, "the disk is full");

        journal.add(Entry::of(Duration::ZERO, &Event::Acknowledged, &Cell::preset("heavy7").unwrap()));
        assert_eq!((journal.unacknowledged.count, journal.unacknowledged.latest.len()), (0, 0));
    }
}
