//! The default for a job that repeats itself: each row is close to one that the healthy job had.

use std::sync::Arc;

use armwarden_learning::{FileError, ModelFile, quantile};

use super::choice::{least, spaced, spread_out};
use super::recent::Recent;
use super::scale::Scale;
use super::verdict::Debouncer;
use crate::{Method, Sample, Verdict, Watch};

/// The most states that are kept.
const KEPT: usize = 1024;
/// The most healthy rows that set the tolerances.
const PROBES: usize = 2000;
/// A probe may not match a state that is within one part in this many of the training set from it.
const APART: usize = 8;
/// A tolerance is this many times what that share of the probes stay within.
const MARGIN: f32 = 4.0;
const USUAL: f64 = 0.95;
/// Standard deviations. It leaves room for the warmth and wear that a short training set does not show.
const LEAST_TOLERANCE: f32 = 0.5;
/// A signal repeats if a state foretells its next value with a mean error under this, in standard deviations.
const FORETOLD: f32 = 0.2;
/// Rows in the median that hides a glitch.
const WINDOW: usize = 5;
/// Rows that are flagged before an alarm.
const FLAGS_TO_ALARM: usize = 10;

pub struct States {
    signals: Vec<String>,
    scale: Scale,
    /// Standardised, row after row.
    states: Vec<f32>,
    /// How far each standardised signal may be from the nearest state.
    tolerances: Vec<f32>,
}

impl States {
    /// None unless a third of the signals repeat.
    pub fn learn(signals: &[String], runs: &[Vec<f32>]) -> Option<Self> {
        let (width, values) = (signals.len(), runs.concat());
        let scale = Scale::of(&values, width);
        let values = scale.apply(&values);
        let row = |place: usize| &values[place * width..][..width];
        // The last row has no next one to foretell.
        let count = values.len() / width - 1;
        let (mut tolerances, mut kept, mut matches) = (vec![LEAST_TOLERANCE; width], Vec::new(), Vec::new());
        // In the second round, a signal that has proved to be noise has less say in what is near.
        for _ in 0..2 {
            let between = |a: usize, b: usize| distance(row(a), row(b), &tolerances);
            kept = spread_out(count, KEPT, between);
            let matched = |probe: usize| {
                let others = kept.iter().copied().filter(|state| state.abs_diff(probe) > count / APART);
                Some((probe, least(others, |&state| between(probe, state))?))
            };
            matches = spaced(count, PROBES).filter_map(matched).collect();
            for (signal, tolerance) in tolerances.iter_mut().enumerate() {
                let gaps = matches.iter().map(|&(a, b)| (row(a)[signal] - row(b)[signal]).abs());
                *tolerance = LEAST_TOLERANCE.max(MARGIN * quantile(&mut Vec::from_iter(gaps), USUAL)?);
            }
        }
        let repeats = |&signal: &usize| {
            let misses = matches.iter().map(|&(a, b)| (row(a + 1)[signal] - row(b + 1)[signal]).abs());
            misses.sum::<f32>() < FORETOLD * matches.len() as f32
        };
        let varying: Vec<_> =
            (0..width).filter(|&signal| kept.iter().any(|&it| row(it)[signal] != 0.0)).collect();
        let is_job = 3 * varying.iter().copied().filter(repeats).count() >= varying.len();
        let states = kept.into_iter().flat_map(row).copied().collect();
        is_job.then(|| Self { signals: signals.into(), scale, states, tolerances })
    }

    pub fn load(signals: &[String], count: usize, file: &ModelFile) -> Result<Self, FileError> {
        if count > KEPT {
            return Err(file.damaged(format!("it has over {KEPT} states")));
        }
        Ok(Self {
            signals: signals.into(),
            scale: Scale::load(signals.len(), file)?,
            states: file.tensor("states", &[count, signals.len()])?.into(),
            tolerances: file.positive("tolerances", &[signals.len()])?.into(),
        })
    }

    fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.states.chunks_exact(self.signals.len())
    }
}

/// How many tolerances two rows are apart, in each signal.
fn gaps(a: &[f32], b: &[f32], tolerances: &[f32]) -> impl Iterator<Item = f32> {
    a.iter().zip(b).zip(tolerances).map(|((a, b), tolerance)| (a - b).abs() / tolerance)
}

/// The gaps are not squared, so that one wild signal cannot drag the match away and shift the blame.
fn distance(a: &[f32], b: &[f32], tolerances: &[f32]) -> f32 {
    gaps(a, b, tolerances).sum()
}

impl Method for States {
    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        let (recent, debouncer) = (
            Recent::new(WINDOW, self.signals.len()),
            Debouncer::new("unlike any moment of the job", FLAGS_TO_ALARM),
        );
        Box::new(Watcher { job: self, recent, debouncer })
    }

    fn store(&self, file: &mut ModelFile) {
        self.scale.store(file);
        file.put("states", &self.rows().len());
        file.put_tensor("states", &[self.rows().len(), self.signals.len()], self.states.clone());
        file.put_tensor("tolerances", &[self.signals.len()], self.tolerances.clone());
    }

    fn describe(&self) -> Vec<String> {
        let heading =
            format!("A repeated job: each row stays near one of {} healthy states", self.rows().len());
        self.scale.describe(heading, &self.signals, &self.tolerances)
    }
}

struct Watcher {
    job: Arc<States>,
    /// Of the gaps to the nearest states.
    recent: Recent,
    debouncer: Debouncer,
}

impl Watch for Watcher {
    fn see(&mut self, _: f64, sample: Sample) -> Option<Verdict> {
        let (Sample::Row(row), States { signals, scale, tolerances, .. }) = (sample, &*self.job) else {
            return None;
        };
        let row = scale.apply(row);
        let nearest = least(self.job.rows(), |state| distance(&row, state, tolerances))?;
        self.recent.push(&Vec::from_iter(gaps(&row, nearest, tolerances)));
        let gaps = self.recent.medians();
        Some(self.debouncer.verdict(gaps.iter().copied().fold(0.0, f32::max), signals, &gaps))
    }
}
