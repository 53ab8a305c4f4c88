//! How far a connection is from healthy traffic. The network has no reason to flag an attack that is unlike
//! all it saw, and this has.

use armwarden_learning::{FileError, Gaussian, ModelFile, Moments, quantile};

use crate::error::Error;
use crate::{Class, Judgement};

/// The fewest healthy connections that a model is fitted on.
pub const MIN_HEALTHY: usize = 20;

/// The share of healthy connections that lie beyond the limit, unless another is asked for.
pub const NOVELTY_SHARE: f64 = 0.03;

/// A connection is novel beyond doubt if this many times fewer healthy ones lie as far out.
const BEYOND_DOUBT: f64 = 30.0;
/// Novel connections surge when they are this many times as common as in healthy traffic, so that two in
/// three are not healthy. Their rate is averaged over about this many connections.
const SURGE: f32 = 3.0;
const SURGE_SPAN: f32 = 128.0;

/// Added to each input's variance, since many never vary in healthy traffic. A tenth of a standard deviation
/// of the training rows is then always ordinary.
const RIDGE: f64 = 0.01;

/// A Gaussian of the healthy connections' inputs, and how far from it they go.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Novelty {
    gaussian: Gaussian,
    /// A squared Mahalanobis distance.
    limit: f32,
    /// The share of healthy connections beyond it, and the score that hardly any reaches.
    share: f32,
    sure: f32,
}

/// Weighs the verdicts that rest on novelty alone, in the order of their connections.
///
/// Some healthy connections always lie beyond the limit. While no more do than that, one of them is far more
/// likely healthy than not, so it counts only if it is beyond doubt.
#[derive(Clone, Copy, Debug)]
pub struct Surge {
    /// Of the connections that the network takes for normal: how many of late were novel, and how many usually are.
    rate: f32,
    share: f32,
    sure: f32,
}

impl Surge {
    pub(crate) fn new(novelty: Option<&Novelty>) -> Self {
        let (share, sure) = novelty.map_or((0.0, 0.0), |novelty| (novelty.share, novelty.sure));
        Self { rate: share, share, sure }
    }

    /// The verdict on the next connection.
    pub fn weigh(&mut self, judgement: Judgement) -> Judgement {
        if judgement.by_novelty || !judgement.class.is_attack() {
            self.rate += (f32::from(judgement.by_novelty) - self.rate) / SURGE_SPAN;
        }
        let counts = !judgement.by_novelty
            || judgement.novelty > self.sure
            || self.rate > (SURGE * self.share).min(0.5);
        if counts { judgement } else { Judgement { class: Class::Normal, by_novelty: false, ..judgement } }
    }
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
        let mut distances: Vec<_> = distances.collect();
        // The mean for a true Gaussian. Below it, a site whose flows are all alike would flag any jitter.
        let mut beyond =
            |share: f64| quantile(&mut distances, 1.0 - share).unwrap_or_default().max(width as f32);
        let (limit, far) = (beyond(share), beyond(share / BEYOND_DOUBT));
        Ok(Self { gaussian: gaussian(0, 1)?, limit, share: share as f32, sure: (far / limit).sqrt() })
    }

    /// The distance as a multiple of the limit.
    pub fn score(&self, inputs: &[f32]) -> f32 {
        (self.gaussian.squared_distance(inputs) / self.limit).sqrt()
    }

    pub fn store(&self, file: &mut ModelFile) {
        file.put("novelty-limit", &self.limit);
        file.put("novelty-surge", &[self.share, self.sure]);
        self.gaussian.store("novelty", file);
    }

    pub fn load(width: usize, file: &ModelFile) -> Result<Option<Self>, FileError> {
        match file.get::<Option<f32>>("novelty-limit")? {
            None => Ok(None),
            Some(limit @ 1.0..=f32::MAX) => {
                let [share, sure] = file.get("novelty-surge")?;
                Ok(Some(Self { gaussian: Gaussian::load("novelty", width, file)?, limit, share, sure }))
            }
            Some(_) => Err(file.damaged("its novelty limit is out of range")),
        }
    }
}
