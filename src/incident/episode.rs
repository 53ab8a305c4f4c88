//! Cuts the incidents out of a run, and keeps the gravest.

use std::collections::VecDeque;

use super::moment::Moment;
use super::timeline::{Entry, Kind, Timeline};

/// How much is kept before an incident's first entry and after its last, in seconds.
const BEFORE: f64 = 0.6;
const AFTER: f64 = 0.6;
/// Trouble that goes on for longer is cut into several incidents, so that the plots stay legible.
const LONGEST: f64 = 4.0;
/// Only a stop may go on after that, and only up to this many cycles in all.
const MOST_MOMENTS: usize = 20_000;
const MOST_KEPT: usize = 8;
/// Entries kept at each end of an incident's timeline.
const TIMELINE_ENDS: usize = 12;

/// One incident: entries that came close together, and the cycles around them.
pub struct Episode {
    /// Counted from 1, among all of the run's.
    pub number: u64,
    /// The first of its gravest entries, and of its shutdowns.
    pub gravest: Entry,
    pub shutdown: Option<Entry>,
    pub timeline: Timeline,
    /// The time and joint of each bad setpoint.
    pub violations: Vec<(f64, Option<usize>)>,
    pub moments: Vec<Moment>,
    began: f64,
    ends: f64,
}

#[derive(Default)]
pub struct Episodes {
    /// How many there were.
    pub count: u64,
    /// In order of time. Of equally grave ones, the first few and the latest.
    pub kept: Vec<Episode>,
    open: Option<Episode>,
    recent: VecDeque<Moment>,
}

impl Episodes {
    /// `earlier` has the run's entries before this one.
    pub fn enter(&mut self, entry: &Entry, earlier: &Timeline) {
        if self.open.is_none() && entry.kind.is_incident() {
            self.count += 1;
            self.open = Some(Episode::begin(self.count, entry, earlier, &self.recent));
        }
        if let Some(episode) = &mut self.open {
            episode.enter(entry);
        }
        // What comes after a reset is another story.
        if entry.kind == Kind::Reset {
            self.close();
        }
    }

    pub fn observe(&mut self, moment: Moment) {
        if self.open.as_mut().is_some_and(|episode| !episode.goes_on(&moment)) {
            self.close();
        }
        while self.recent.len() >= MOST_MOMENTS / 4
            || self.recent.get(2).is_some_and(|old| old.t < moment.t - BEFORE)
        {
            self.recent.pop_front();
        }
        self.recent.push_back(moment);
    }

    pub fn close(&mut self) {
        self.kept.extend(self.open.take());
        if self.kept.len() > MOST_KEPT {
            let slightest = self.kept.iter().map(|episode| episode.gravest.kind).min();
            let candidates = (0..self.kept.len()).filter(|&at| Some(self.kept[at].gravest.kind) == slightest);
            let last_but_one = candidates.rev().take(2).last();
            self.kept.remove(last_but_one.unwrap_or(0));
        }
    }

    /// The first of the gravest.
    pub fn gravest(&self) -> Option<&Episode> {
        self.kept.iter().rev().max_by_key(|episode| episode.gravest.kind)
    }
}

impl Episode {
    /// The cycle of its gravest entry.
    pub fn at_gravest(&self) -> Option<&Moment> {
        self.moments.iter().find(|moment| moment.t >= self.gravest.t).or(self.moments.last())
    }

    fn begin(number: u64, entry: &Entry, earlier: &Timeline, recent: &VecDeque<Moment>) -> Self {
        let mut episode = Self {
            number,
            gravest: entry.clone(),
            shutdown: None,
            timeline: Timeline::new(TIMELINE_ENDS),
            violations: Vec::new(),
            moments: recent.iter().cloned().collect(),
            began: entry.t,
            ends: entry.t,
        };
        earlier.iter().filter(|old| old.t >= entry.t - BEFORE).for_each(|old| episode.list(old));
        episode
    }

    fn enter(&mut self, entry: &Entry) {
        self.list(entry);
        if entry.kind.is_incident() {
            self.ends = self.ends.max((entry.t + AFTER).min(self.began + LONGEST));
        }
        if entry.kind == Kind::Shutdown {
            self.shutdown.get_or_insert_with(|| entry.clone());
        }
        if entry.kind > self.gravest.kind {
            self.gravest = entry.clone();
        }
    }

    fn list(&mut self, entry: &Entry) {
        self.timeline.push(entry.clone());
        if entry.bad_setpoint && self.violations.len() < MOST_MOMENTS {
            self.violations.push((entry.t, entry.joint));
        }
    }

    /// Take in a cycle, and say whether more are wanted.
    fn goes_on(&mut self, moment: &Moment) -> bool {
        self.moments.push(moment.clone());
        if moment.stopping {
            self.ends = self.ends.max(moment.t + AFTER / 2.0);
        }
        moment.t < self.ends && self.moments.len() < MOST_MOMENTS
    }
}
