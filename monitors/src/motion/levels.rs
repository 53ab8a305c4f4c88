//! The default for a steady process: each signal's recent mean stays near its healthy level.

use std::sync::Arc;

use armwarden_learning::{FileError, ModelFile};

use super::recent::{Recent, filtered};
use super::scale::Scale;
use super::verdict::Debouncer;
use crate::{Method, Sample, Verdict, Watch};

/// Rows in a mean.
const WINDOW: usize = 20;
/// Standard deviations of a healthy mean.
const TOLERANCE: f32 = 5.0;
/// The most that a signal's tolerance is widened for its drift.
const MOST_DRIFT: f32 = 20.0;
/// A flag stays up until the deviation is under this share of the tolerance.
const HOLD: f32 = 0.7;
/// A process seldom returns to quite its old level, so a fault is over at this share of its peak.
const RECOVERED: f32 = 0.3;
/// What a row leaves of that peak: half after about 350.
const FADING: f32 = 0.998;
/// Rows that are flagged before an alarm: more than one wild value can cause.
const FLAGS_TO_ALARM: usize = 2 * WINDOW;

pub struct Levels {
    signals: Vec<String>,
    scale: Scale,
    /// How far each standardised mean may go.
    tolerances: Vec<f32>,
}

impl Levels {
    pub fn learn(signals: &[String], runs: &[Vec<f32>]) -> Self {
        let width = signals.len();
        let scale = Scale::of(&runs.concat(), width);
        let means = |run: &Vec<f32>| filtered(&scale.apply(run), WINDOW, width, Recent::means);
        let means: Vec<_> =
            runs.iter().flat_map(|run| means(run).into_iter().skip((WINDOW - 1) * width)).collect();
        // Variance that survives averaging is drift, of which a short training set has shown only a part.
        let tolerance = |deviation: &f32| {
            let deviation = deviation.max(1.0 / WINDOW as f32);
            TOLERANCE * deviation / (1.0 - deviation.powi(2)).max(1.0 / MOST_DRIFT)
        };
        let tolerances = Scale::of(&means, width).deviations().iter().map(tolerance).collect();
        Self { signals: signals.into(), scale, tolerances }
    }

    pub fn load(signals: &[String], file: &ModelFile) -> Result<Self, FileError> {
        let (scale, tolerances) =
            (Scale::load(signals.len(), file)?, file.positive("tolerances", &[signals.len()])?.into());
        Ok(Self { signals: signals.into(), scale, tolerances })
    }
}

impl Method for Levels {
    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        let (recent, debouncer) = (
            Recent::new(WINDOW, self.signals.len()),
            Debouncer::new("away from its healthy level", FLAGS_TO_ALARM),
        );
        Box::new(Watcher { levels: self, recent, debouncer, peak: 0.0 })
    }

    fn store(&self, file: &mut ModelFile) {
        file.put("states", &0);
        self.scale.store(file);
        file.put_tensor("tolerances", &[self.signals.len()], self.tolerances.clone());
    }

    fn describe(&self) -> Vec<String> {
        let heading = format!("A steady process: the mean of {WINDOW} rows stays near its healthy level");
        self.scale.describe(heading, &self.signals, &self.tolerances)
    }
}

struct Watcher {
    levels: Arc<Levels>,
    recent: Recent,
    debouncer: Debouncer,
    /// The greatest deviation of late, in tolerances.
    peak: f32,
}

impl Watch for Watcher {
    fn see(&mut self, _: f64, sample: Sample) -> Option<Verdict> {
        let (Sample::Row(row), Levels { signals, scale, tolerances }) = (sample, &*self.levels) else {
            return None;
        };
        self.recent.push(&scale.apply(row));
        let shares: Vec<_> =
            self.recent.means().iter().zip(tolerances).map(|(mean, it)| mean.abs() / it).collect();
        let worst = shares.iter().copied().fold(0.0, f32::max);
        self.peak = worst.max(FADING * self.peak);
        let limit = (RECOVERED * self.peak).max(if self.debouncer.is_flagging() { HOLD } else { 1.0 });
        Some(self.debouncer.verdict(worst / limit, signals, &shares))
    }
}
