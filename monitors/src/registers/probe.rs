//! What the default measures on a run of rows.

use serde::{Deserialize, Serialize};

use super::REGISTER_VALUES;

/// The rows that other signals get to follow a change of state. A cell has ten in a second.
const SETTLING: u32 = 5;

/// A run's latest row, and what came before.
#[derive(Default)]
pub struct Moment {
    now: Vec<f32>,
    before: Vec<f32>,
    /// The rows since each signal changed, or since the run began.
    ages: Vec<u32>,
}

impl Moment {
    pub fn advance(&mut self, row: &[f32]) {
        std::mem::swap(&mut self.now, &mut self.before);
        row.clone_into(&mut self.now);
        if self.before.is_empty() {
            (self.before, self.ages) = (row.into(), vec![0; row.len()]);
        }
        for ((age, now), before) in self.ages.iter_mut().zip(row).zip(&self.before) {
            *age = if now == before { age.saturating_add(1) } else { 0 };
        }
    }

    fn has_changed(&self, signal: usize) -> bool {
        self.ages[signal] == 0
    }
}

/// A signal at one of its values.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct State(pub usize, pub f32);

/// One way to measure a signal, which comes first in each.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Probe {
    /// Its value.
    Value(usize),
    /// Its value once a state has settled.
    While(usize, State),
    /// Its value just before a state begins.
    Before(usize, State),
    /// How far it counts up when it changes, around the end of a register.
    Step(usize),
    /// For how many rows it has not changed.
    Rest(usize),
    /// When another signal changes: how often that has, since this one did.
    Lag(usize, usize),
}

impl Probe {
    /// None if it has nothing to measure now. It keeps a `count` from row to row, which starts at 0.
    pub fn read(self, moment: &Moment, count: &mut f32) -> Option<f32> {
        let Moment { now, before, ages } = moment;
        match self {
            Self::Value(signal) => Some(now[signal]),
            Self::While(signal, State(other, value)) => {
                (now[other] == value && ages[other] >= SETTLING).then(|| now[signal])
            }
            Self::Before(signal, State(other, value)) => {
                (now[other] == value && moment.has_changed(other)).then(|| before[signal])
            }
            Self::Step(signal) => moment
                .has_changed(signal)
                .then(|| (now[signal] - before[signal]).rem_euclid(REGISTER_VALUES as f32)),
            Self::Rest(signal) => Some(ages[signal] as f32),
            Self::Lag(signal, other) => {
                let ticks = moment.has_changed(other);
                *count = if moment.has_changed(signal) { 0.0 } else { *count + f32::from(ticks) };
                ticks.then_some(*count)
            }
        }
    }

    /// The signal that it measures, and any that it is measured against.
    pub fn signals(self) -> (usize, Option<usize>) {
        match self {
            Self::Value(signal) | Self::Step(signal) | Self::Rest(signal) => (signal, None),
            Self::While(signal, State(other, _))
            | Self::Before(signal, State(other, _))
            | Self::Lag(signal, other) => (signal, Some(other)),
        }
    }

    /// As a sentence, which says that the reading is `allowed`.
    pub fn sentence(self, names: &[String], allowed: &str) -> String {
        let name = &names[self.signals().0];
        match self {
            Self::Value(_) => format!("{name} is {allowed}"),
            Self::While(_, State(other, value)) => {
                format!("{name} is {allowed} while {} is {value}", names[other])
            }
            Self::Before(_, State(other, value)) => {
                format!("{name} is {allowed} just before {} becomes {value}", names[other])
            }
            Self::Step(_) => format!("{name} counts up by {allowed}"),
            Self::Rest(_) => format!("{name} rests for {allowed} rows"),
            Self::Lag(_, other) => format!("{name} rests for {allowed} changes of {}", names[other]),
        }
    }
}
