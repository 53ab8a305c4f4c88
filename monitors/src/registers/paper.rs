//! The paper's method: a network learns each row's class from embeddings of its values.

use std::sync::Arc;

use armwarden_learning::candle::{self, Device, Tensor};
use armwarden_learning::{Descent, ModelFile, Schedule, cross_entropy, minimise, quantile, seeded, values};

use super::REGISTER_VALUES;
use super::networks::Classifier;
use crate::{About, Error, Method, Sample, TrainingSet, Verdict, Watch};

/// The paper gives the epochs and the batch, but neither the rate nor the width.
const SCHEDULE: Schedule = Schedule { descent: Descent::Adam, rate: 0.01, epochs: 10, batch: 64 };
const WIDTH: usize = 32;
/// Training adds a row of unknown values for this many, so that such a row gets the commonest class.
const ROWS_PER_BLANK: usize = 16;
/// The flagged rows, one after another, that raise an alarm.
const PERSISTENCE: usize = 20;

pub struct Paper {
    about: About,
    /// The values met in training, in order. A value's token is its place; all others share the next token.
    vocabulary: Vec<f32>,
    /// Each signal's median in the normal rows.
    usual: Vec<f32>,
    network: Classifier,
}

impl Paper {
    pub fn train(TrainingSet { about, streams, seed }: &TrainingSet) -> Result<Self, Error> {
        let (mut cells, mut labels) = (Vec::new(), Vec::new());
        for (row, label) in streams.iter().flat_map(|stream| stream.rows().zip(&stream.labels)) {
            if let &Some(label) = label {
                cells.extend(row);
                labels.push(u32::from(label));
            }
        }
        if labels.iter().all(|&label| label == labels[0]) {
            let need = "needs rows labelled with two classes or more; the default needs only healthy rows";
            return Err(Error::Data(format!("{} {need}", about.recipe)));
        }
        let median = |signal: usize| {
            let normal = cells.chunks(about.signals.len()).zip(&labels).filter(|&(_, &label)| label == 0);
            quantile(&mut Vec::from_iter(normal.map(|(row, _): (&[f32], _)| row[signal])), 0.5).unwrap_or(0.0)
        };
        let usual = (0..about.signals.len()).map(median).collect();
        let mut vocabulary = cells.clone();
        vocabulary.sort_by(f32::total_cmp);
        vocabulary.dedup();
        labels.extend(labels.clone().into_iter().step_by(ROWS_PER_BLANK));
        cells.resize(labels.len() * about.signals.len(), f32::NAN);
        let (paper, rows) = (Self::new(about, vocabulary, usual, *seed)?, labels.len());
        let (tokens, labels) = (paper.tokens(&cells)?, Tensor::new(labels, &Device::Cpu)?);
        let (mut order, mut dropout) = (seeded(seed.wrapping_add(1)), seeded(seed.wrapping_add(2)));
        minimise(&paper.network.variables(), rows, &SCHEDULE, &mut order, &mut || (), |batch| {
            let logits = paper.network.forward(&tokens.index_select(batch, 0)?, Some(&mut dropout))?;
            cross_entropy(&logits, &labels.index_select(batch, 0)?)
        })?;
        Ok(paper)
    }

    pub fn load(about: &About, file: &ModelFile) -> Result<Self, Error> {
        let vocabulary = file.tensor("vocabulary", &[file.get("vocabulary")?])?;
        if !vocabulary.is_sorted() {
            return Err(file.damaged("its values are out of order").into());
        }
        let usual = file.tensor("usual", &[about.signals.len()])?;
        let paper =
            Self::new(about, vocabulary.into(), usual.into(), 0).map_err(|cause| file.damaged(cause))?;
        file.restore_variables("network", &paper.network.variables())?;
        Ok(paper)
    }

    fn new(about: &About, vocabulary: Vec<f32>, usual: Vec<f32>, seed: u64) -> Result<Self, Error> {
        if vocabulary.len() > REGISTER_VALUES {
            let need = format!("takes at most {REGISTER_VALUES} different values; give registers of 16 bits");
            return Err(Error::Data(format!("{} {need}", about.recipe)));
        }
        let shape = [vocabulary.len() + 1, about.signals.len(), about.classes.len()];
        let network = Classifier::new(&about.recipe, shape, WIDTH, &mut seeded(seed))?;
        Ok(Self { about: about.clone(), vocabulary, usual, network })
    }

    fn token(&self, value: f32) -> Option<usize> {
        let place = self.vocabulary.partition_point(|&known| known < value);
        (self.vocabulary.get(place) == Some(&value)).then_some(place)
    }

    /// Of whole rows, one after another.
    fn tokens(&self, cells: &[f32]) -> candle::Result<Tensor> {
        let tokens = cells.iter().map(|&value| self.token(value).unwrap_or(self.vocabulary.len()) as u32);
        Tensor::from_iter(tokens, &Device::Cpu)?.reshape(((), self.about.signals.len()))
    }

    /// For each row, the likeliest attack, and the logarithm of its odds against `normal`.
    fn suspicions(&self, cells: &[f32]) -> candle::Result<Vec<(usize, f32)>> {
        let logits = values(&self.network.forward(&self.tokens(cells)?, None)?)?;
        let likeliest = |logits: &[f32]| {
            let attacks = (1..logits.len()).map(|class| (class, logits[class] - logits[0]));
            attacks.max_by(|one, other| one.1.total_cmp(&other.1))
        };
        Ok(logits.chunks_exact(self.about.classes.len()).filter_map(likeliest).collect())
    }

    /// The three signals whose usual values would make the row look most normal.
    fn blame(&self, row: &[f32]) -> candle::Result<Vec<String>> {
        let mut mended = row.repeat(row.len());
        mended.iter_mut().step_by(row.len() + 1).zip(&self.usual).for_each(|(value, &usual)| *value = usual);
        let mut suspects = Vec::from_iter(self.suspicions(&mended)?.into_iter().zip(&self.about.signals));
        suspects.sort_by(|((_, one), _), ((_, other), _)| one.total_cmp(other));
        Ok(suspects.into_iter().take(3).map(|(_, signal)| signal.clone()).collect())
    }
}

impl Method for Paper {
    fn names_classes(&self) -> bool {
        true
    }

    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        Box::new(Watcher { paper: self, flagged: 0 })
    }

    fn store(&self, file: &mut ModelFile) {
        file.put("vocabulary", &self.vocabulary.len());
        file.put_tensor("vocabulary", &[self.vocabulary.len()], self.vocabulary.clone());
        file.put_tensor("usual", &[self.usual.len()], self.usual.clone());
        file.put_variables("network", &self.network.variables());
    }

    fn describe(&self) -> Vec<String> {
        vec![format!("embeddings of {} values; any other value tells it nothing", self.vocabulary.len())]
    }
}

struct Watcher {
    paper: Arc<Paper>,
    /// How many rows have been, one after another.
    flagged: usize,
}

impl Watch for Watcher {
    fn see(&mut self, _: f64, sample: Sample) -> Option<Verdict> {
        let Sample::Row(row) = sample else { return None };
        let (class, log_odds) = *self.paper.suspicions(row).ok()?.first()?;
        // 1 at even odds, and 2 at certainty.
        let score = 1.0 + (log_odds / 2.0).tanh();
        self.flagged = if score >= 1.0 { self.flagged + 1 } else { 0 };
        if self.flagged == 0 {
            return Some(Verdict { score, ..Verdict::default() });
        }
        let reason = format!("the values look like {}", self.paper.about.classes[class]);
        let blame = self.paper.blame(row).ok()?;
        Some(Verdict { class, score, alarm: self.flagged >= PERSISTENCE, blame, reason })
    }
}
