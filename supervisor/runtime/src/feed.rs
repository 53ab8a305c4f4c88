//! What a console is sent: the cell and the recent past, and then everything as it happens.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use armwarden_config::Source;
use armwarden_supervisor::Mode;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::DetectorStatus;
use super::control::Snapshot;
use super::journal::{Alarms, Entry, Journal};

/// How far a console may fall behind before it has to start again. It holds a full ring of events.
const BACKLOG: usize = 2048;

/// One line of the feed. `S` is the detectors' status.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Update<S> {
    /// The first and last line for a console that finds every place taken.
    Full,
    /// The first line for any other.
    Cell(Source),
    /// The log so far.
    Journal(Journal),
    /// From before the console came, so no sign of life.
    Past(Box<Snapshot>),
    /// The supervisor now.
    Snapshot(Box<Snapshot>),
    /// A new line of the log.
    Entry(Entry),
    /// The detectors' latest status.
    Detectors(Box<S>),
}

/// The latest snapshots. It stands still while the arm is latched, and so keeps what led to that.
#[derive(Clone, Default)]
pub struct Trace(VecDeque<Rc<Snapshot>>);

impl Trace {
    /// How far back it reaches.
    pub const SPAN: Duration = Duration::from_secs(8);
    const MOST_SNAPSHOTS: usize = 1500;

    /// Keep `snapshot`, and drop those that are too old.
    pub fn add(&mut self, snapshot: &Snapshot) {
        let is_latched = |snapshot: &Snapshot| snapshot.status.mode == Mode::Latched;
        if is_latched(snapshot) && self.iter().next_back().is_some_and(is_latched) {
            return;
        }
        let too_old = self.0.partition_point(|old| snapshot.uptime.saturating_sub(old.uptime) > Self::SPAN);
        self.0.drain(..too_old.max(usize::from(self.0.len() >= Self::MOST_SNAPSHOTS)));
        self.0.push_back(Rc::new(snapshot.clone()));
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Snapshot> + Clone {
        self.0.iter().map(Rc::as_ref)
    }
}

/// The supervisor's end. Consoles share what it holds, and it never waits for one.
pub struct Feed<S> {
    cell: Source,
    journal: RefCell<Journal>,
    trace: RefCell<Trace>,
    detectors: RefCell<S>,
    live: broadcast::Sender<Rc<Update<S>>>,
}

impl<S: DetectorStatus> Feed<S> {
    pub fn new(cell: Source) -> Self {
        let (journal, trace, detectors) = Default::default();
        Self { cell, journal, trace, detectors, live: broadcast::Sender::new(BACKLOG) }
    }

    pub fn post(&self, entry: Entry) {
        self.journal.borrow_mut().add(entry.clone());
        _ = self.live.send(Rc::new(Update::Entry(entry)));
    }

    pub fn publish(&self, snapshot: &Snapshot) {
        self.trace.borrow_mut().add(snapshot);
        _ = self.live.send(Rc::new(Update::Snapshot(Box::new(snapshot.clone()))));
    }

    pub fn show(&self, status: S) {
        self.detectors.replace(status.clone());
        _ = self.live.send(Rc::new(Update::Detectors(Box::new(status))));
    }

    pub fn unacknowledged(&self) -> Alarms {
        self.journal.borrow().unacknowledged.clone()
    }

    /// What has been, and what comes after it, with no gap between the two.
    pub fn subscribe(
        &self,
    ) -> (impl Iterator<Item = Update<S>> + use<S>, broadcast::Receiver<Rc<Update<S>>>) {
        let opening = [
            Update::Cell(self.cell.clone()),
            Update::Journal(self.journal.borrow().clone()),
            Update::Detectors(self.detectors.borrow().clone().into()),
        ];
        let past = self.trace.borrow().0.clone().into_iter().map(Rc::unwrap_or_clone);
        (opening.into_iter().chain(past.map(Box::new).map(Update::Past)), self.live.subscribe())
    }
}
