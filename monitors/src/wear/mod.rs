//! Forecasts each work cycle's curves from the cycles before, and investigates those that differ.
//!
//! After "Temporal Assessment of Malicious Behaviors: Application to Turnout Field Data Monitoring".

mod curve;
mod distance;
mod forecast;
mod investigation;
mod training;
mod watch;

use std::sync::Arc;

use armwarden_learning::{ModelFile, seeded};

use crate::{About, Error, Method, TrainingSet, Watch};
use curve::{Cycle, Grid, POINTS, level};
use distance::DISTANCES;
use forecast::{Recurrent, smoothed};

/// The default forecasts with a running mean, and the paper with an LSTM.
pub const RECIPES: &[&str] = &["default", PAPER];
const PAPER: &str = "paper";

/// Learns from the healthy cycles how far one may stray from its forecast, and what ageing looks like.
pub fn train(training: &TrainingSet) -> Result<Arc<dyn Method>, Error> {
    Ok(Arc::new(training::learn(training)?))
}

/// What [`train`] made, from its file.
pub fn load(about: &About, file: &ModelFile) -> Result<Arc<dyn Method>, Error> {
    let count = about.signals.len();
    if count < 2 {
        return Err(file.damaged("it has no curves").into());
    }
    let grid = Grid { step: file.positive("step", &[1])?[0], rests: file.get("rests")? };
    let limits = file.positive("limits", &[count, DISTANCES.len()])?.as_chunks().0.into();
    let ageing = file.tensor("ageing", &[count])?.into();
    let mut network = None;
    if about.recipe == PAPER {
        let network =
            network.insert(Recurrent::new(file.positive("scales", &[count])?.into(), &mut seeded(0))?);
        file.restore_variables("network", &network.variables())?;
    }
    Ok(Arc::new(Wear { signals: about.signals.clone(), grid, limits, ageing, network }))
}

struct Wear {
    signals: Vec<String>,
    grid: Grid,
    /// For each signal, the distances from which its curve is flagged.
    limits: Vec<[f32; DISTANCES.len()]>,
    /// Which way each curve's level moves with age, in its limits.
    ageing: Vec<f32>,
    network: Option<Recurrent>,
}

impl Wear {
    /// The cycle after `past`, which has at least one.
    fn forecast(&self, past: &[Cycle]) -> Cycle {
        self.network
            .as_ref()
            .and_then(|network| network.forecast(past).ok())
            .unwrap_or_else(|| smoothed(past))
    }

    /// For each signal, the greatest of its distances as a share of its limit. Part of a cycle has no level
    /// to go by, since that depends on just where it was cut.
    fn scores(&self, cycle: &Cycle, forecast: &Cycle, is_whole: bool) -> Vec<f32> {
        let score = |signal: usize| {
            let distances = DISTANCES.map(|distance| distance(&cycle[signal], &forecast[signal]));
            // `min` makes an overflow, even one that gave NaN, the highest score.
            let shares =
                distances.iter().zip(self.limits[signal]).map(|(it, limit)| (it / limit).min(f32::MAX));
            shares.skip(usize::from(!is_whole)).fold(0.0, f32::max)
        };
        (0..self.signals.len()).map(score).collect()
    }

    /// For each signal, how far its level has risen, in limits.
    fn rises(&self, from: &Cycle, to: &Cycle) -> Vec<f32> {
        from.iter()
            .zip(to)
            .zip(&self.limits)
            .map(|((from, to), limits)| (level(to) - level(from)) / limits[0])
            .collect()
    }
}

impl Method for Wear {
    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        Box::new(watch::History::new(self))
    }

    fn store(&self, file: &mut ModelFile) {
        let count = self.signals.len();
        file.put("rests", &self.grid.rests);
        file.put_tensor("step", &[1], vec![self.grid.step]);
        file.put_tensor("limits", &[count, DISTANCES.len()], self.limits.concat());
        file.put_tensor("ageing", &[count], self.ageing.clone());
        if let Some(network) = &self.network {
            file.put_tensor("scales", &[count], network.scales.clone());
            file.put_variables("network", &network.variables());
        }
    }

    fn describe(&self) -> Vec<String> {
        let curves =
            self.signals.iter().zip(&self.limits).skip(1).map(|(signal, [offset, euclidean, warped])| {
                format!("{signal} may stray by {offset:.3} in level, {euclidean:.3} rms, {warped:.3} warped")
            });
        let (span, slack) = (self.grid.step * POINTS as f32, self.limits[0][0]);
        let length = format!("a cycle lasts up to about {span:.1} s, and may stray by {slack:.2} s");
        [length].into_iter().chain(curves).collect()
    }
}
