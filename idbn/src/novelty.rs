//! How far a connection is from healthy traffic. The network has no reason to flag an attack that is unlike
//! all it saw, and this has.

use armwarden_learning::{FileError, Gaussian, ModelFile, Moments, quantile};

use crate::error::Error;

/// The fewest healthy connections that a model is fitted on.
pub const MIN_HEALTHY: usize = 20;

/// The share of healthy connections that lie beyond the limit, unless another is asked for.
pub const NOVELTY_SHARE: f64 = 0.03;

/// Added to each input's variance, since many never vary in healthy traffic. A tenth of a standard deviation
/// of the training rows is then always ordinary.
const RIDGE: f64 = 0.01;

/// A Gaussian of the healthy connections' inputs, and how far from it they go.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Novelty {
    gaussian: Gaussian,
    /// A squared Mahalanobis distance.
    limit: f32,
}

impl Novelty {
    /// Fits `healthy` rows of `width` inputs, so that this `share` of new ones will be beyond the limit.
    pub fn fit(healthy: &[f32], width: usize, share: f64) -> Result<Self, Error> {
        let rows: Vec<_> = healthy.chunks_exact(width).collect();
        let gaussian = |first: usize, step: usize| {
            let mut moments = Moments::new(width);
            rows.iter().skip(first).step_by(step).for_each(|row| moments.add(row));
            moments
                .gaussian(RIDGE)
                .filter(|_| rows.len() >= MIN_HEALTHY)
                .ok_or(Error::TooFewHealthy(rows.len()))
        };
        // A row is always close to a fit that saw it, so the even and the odd rows measure each other.
        let halves = [gaussian(1, 2)?, gaussian(0, 2)?];
        let distances = rows.iter().zip(halves.iter().cycle()).map(|(row, half)| half.squared_distance(row));
        let limit = quantile(&mut distances.collect::<Vec<_>>(), 1.0 - share).unwrap_or_default();
        // The mean for a true Gaussian. Below it, a site whose flows are all alike would flag any jitter.
        Ok(Self { gaussian: gaussian(0, 1)?, limit: limit.max(width as f32) })
    }

    /// The distance as a multiple of the limit.
    pub fn score(&self, inputs: &[f32]) -> f32 {
        (self.gaussian.squared_distance(inputs) / self.limit).sqrt()
    }

    pub fn store(&self, file: &mut ModelFile) {
        file.put("novelty-limit", &self.limit);
        self.gaussian.store("novelty", file);
    }

    pub fn load(width: usize, file: &ModelFile) -> Result<Option<Self>, FileError> {
        match file.get::<Option<f32>>("novelty-limit")? {
            None => Ok(None),
            Some(limit @ 1.0..=f32::MAX) => {
                Ok(Some(Self { gaussian: Gaussian::load("novelty", width, file)?, limit }))
            }
            Some(_) => Err(file.damaged("its novelty limit is out of range")),
        }
    }
}
