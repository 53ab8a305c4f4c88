//! The paper's detector: a median filter, an autoencoder, and two thresholds.

use std::sync::Arc;

use armwarden_learning::{Descent, ModelFile, Schedule, minimise, quantile, seeded, values};

use super::PAPER_LSTM;
use super::autoencoder::{Autoencoder, Dropout};
use super::choice::{spaced, spread_out};
use super::conv_lstm::{ConvLstmEd, STAGES};
use super::lstm::{LstmEd, UNITS};
use super::recent::{Recent, filtered};
use super::scale::Scale;
use super::verdict::Debouncer;
use crate::{About, Error, Method, Sample, Verdict, Watch};

/// Rows in the median filter, whose length the paper does not give.
const MEDIAN: usize = 3;
/// Rows from one score to the next, as in the paper.
const STRIDE: usize = 5;
/// Flagged scores in a row before an alarm.
const FLAGS_TO_ALARM: usize = 3;
const SCHEDULE: Schedule = Schedule { descent: Descent::Adam, rate: 0.01, epochs: 12, batch: 8 };
/// The share of the healthy errors that are under eta.
const RIGHT: f64 = 0.9999;
/// The most windows that set the thresholds.
const VALIDATED: usize = 1500;
/// The matrices grow with the square of this.
const MOST_SIGNALS: usize = 64;

pub struct Paper {
    signals: Vec<String>,
    scale: Scale,
    network: Box<dyn Autoencoder>,
    /// A value is wrong if it is rebuilt with a greater error.
    eta: f32,
    /// A window is flagged if more of its values are wrong.
    alpha: u32,
}

impl Paper {
    /// The network learns from the most varied windows of the first four fifths. All five set the thresholds.
    pub fn learn(about: &About, runs: &[Vec<f32>], seed: u64) -> Result<Self, Error> {
        let (width, (network, most)) = (about.signals.len(), untrained(about, seed)?);
        let runs: Vec<_> = runs.iter().map(|run| filtered(run, MEDIAN, width, Recent::medians)).collect();
        let scale = Scale::of(&runs.concat(), width);
        let runs: Vec<_> = runs.iter().map(|run| scale.apply(run)).collect();
        let windows: Vec<_> =
            runs.iter().flat_map(|run| run.windows(network.span() * width).step_by(width)).collect();

        let unlikeness =
            |a: usize, b: usize| windows[a][..width].iter().zip(windows[b]).map(|(a, b)| (a - b).abs()).sum();
        let (training, mut dropout) =
            (spread_out(windows.len() * 4 / 5, most, unlikeness), Dropout(Some(seeded(!seed))));
        minimise(&network.variables(), training.len(), &SCHEDULE, &mut seeded(seed), &mut || (), |batch| {
            let batch: Vec<_> =
                batch.to_vec1::<u32>()?.iter().map(|&place| windows[training[place as usize]]).collect();
            network.loss(&batch, &mut dropout)
        })?;

        let errors = spaced(windows.len(), VALIDATED).map(|place| errors(&*network, windows[place]));
        let errors = errors.collect::<Result<Vec<_>, _>>()?;
        let eta = quantile(&mut errors.concat(), RIGHT).unwrap_or(0.0).max(f32::EPSILON);
        let alpha = errors.iter().map(|errors| wrong(errors, eta).count() as u32).max().unwrap_or(0);
        Ok(Self { signals: about.signals.clone(), scale, network, eta, alpha })
    }

    pub fn load(about: &About, file: &ModelFile) -> Result<Self, Error> {
        let (scale, (network, _)) = (Scale::load(about.signals.len(), file)?, untrained(about, 0)?);
        file.restore_variables("network", &network.variables())?;
        let (eta, alpha) = (file.positive("eta", &[1])?[0], file.get("alpha")?);
        Ok(Self { signals: about.signals.clone(), scale, network, eta, alpha })
    }
}

/// The recipe's network, and the most windows that it can learn from in under a minute.
fn untrained(about: &About, seed: u64) -> Result<(Box<dyn Autoencoder>, usize), Error> {
    let (width, random) = (about.signals.len(), &mut seeded(seed));
    if width > MOST_SIGNALS {
        return Err(Error::Data(format!(
            "{} takes up to {MOST_SIGNALS} signals; use the default recipe",
            about.recipe
        )));
    }
    Ok(match about.recipe.as_str() {
        PAPER_LSTM => (Box::new(LstmEd::new(width, UNITS, random)?), 2000),
        _ => (Box::new(ConvLstmEd::new(width, &STAGES, random)?), 500),
    })
}

fn errors(network: &dyn Autoencoder, window: &[f32]) -> Result<Vec<f32>, Error> {
    Ok(values(&network.errors(&[window], &mut Dropout(None))?.abs()?)?)
}

/// The places and sizes of the errors above `eta`.
fn wrong(errors: &[f32], eta: f32) -> impl Iterator<Item = (usize, f32)> {
    errors.iter().copied().enumerate().filter(move |&(_, error)| error > eta)
}

impl Method for Paper {
    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        Box::new(Watcher {
            raw: Recent::new(MEDIAN, self.signals.len()),
            window: Recent::new(self.network.span(), self.signals.len()),
            debouncer: Debouncer::new("the autoencoder cannot rebuild it", FLAGS_TO_ALARM),
            verdict: Verdict::default(),
            rows: 0,
            paper: self,
        })
    }

    fn store(&self, file: &mut ModelFile) {
        self.scale.store(file);
        file.put_variables("network", &self.network.variables());
        file.put_tensor("eta", &[1], vec![self.eta]);
        file.put("alpha", &self.alpha);
    }

    fn describe(&self) -> Vec<String> {
        let (rows, alpha, eta) = (self.network.span(), self.alpha, self.eta);
        vec![format!(
            "{rows} rows are flagged when over {alpha} values are rebuilt with an error above {eta:.2}"
        )]
    }
}

struct Watcher {
    paper: Arc<Paper>,
    raw: Recent,
    window: Recent,
    debouncer: Debouncer,
    /// It stands until the next score.
    verdict: Verdict,
    rows: usize,
}

impl Watch for Watcher {
    fn see(&mut self, _: f64, sample: Sample) -> Option<Verdict> {
        let (Sample::Row(row), Paper { signals, scale, network, eta, alpha }) = (sample, &*self.paper) else {
            return None;
        };
        self.raw.push(row);
        self.window.push(&scale.apply(&self.raw.medians()));
        self.rows += 1;
        if let Some(window) = self.window.full().filter(|_| self.rows.is_multiple_of(STRIDE)) {
            let (errors, mut guilt) = (errors(&**network, window).ok()?, vec![0.0; signals.len()]);
            wrong(&errors, *eta).for_each(|(place, error)| guilt[place % signals.len()] += error);
            let score = wrong(&errors, *eta).count() as f32 / (*alpha as f32 + 1.0);
            self.verdict = self.debouncer.verdict(score, signals, &guilt);
        }
        Some(self.verdict.clone())
    }
}
