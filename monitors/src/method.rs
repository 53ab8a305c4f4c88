//! What every kind of monitor offers.

use std::sync::Arc;

use armwarden_learning::ModelFile;
use serde::{Deserialize, Serialize};

use crate::{Sample, Stream};

/// What a model was made for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    /// One of its kind's recipes.
    pub recipe: String,
    /// The names of the values in a row; none for frames.
    pub signals: Vec<String>,
    /// The first is `normal`. With no labelled attack to learn from, the only other is `anomaly`.
    pub classes: Vec<String>,
}

/// What a model is trained from.
pub struct TrainingSet<'a> {
    /// What it is to be.
    pub about: &'a About,
    /// Each is one run, with the signals and classes of `about`, and at least one sample.
    pub streams: &'a [Stream],
    /// All chance comes from this.
    pub seed: u64,
}

/// A trained model of some kind.
pub trait Method: Send + Sync {
    /// Begin to watch a new run.
    fn watch(self: Arc<Self>) -> Box<dyn Watch>;

    /// Whether its verdicts tell the classes apart, and do not only flag.
    fn names_classes(&self) -> bool {
        false
    }

    /// Put all that it has learned in `file`.
    fn store(&self, file: &mut ModelFile);

    /// What it has learned, in lines for people.
    fn describe(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Follows one run, in bounded memory, and never looks ahead.
pub trait Watch: Send {
    /// The verdict on the sample at `t` seconds. A monitor of work cycles has one only at the first row of a cycle,
    /// and that is on the cycle before.
    fn see(&mut self, t: f64, sample: Sample) -> Option<Verdict>;

    /// The run is over. A monitor of work cycles gives its verdict on the last.
    fn finish(&mut self) -> Option<Verdict> {
        None
    }
}

/// What a monitor makes of a sample. By default, nothing is wrong.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// Its place in [`About::classes`]. Any but 0 flags the sample.
    pub class: usize,
    /// How unusual it is. From 1 on it is flagged.
    pub score: f32,
    /// The evidence is strong enough to call an operator, which a healthy cell never gives.
    pub alarm: bool,
    /// If it is flagged: the signals or identifiers to blame, likeliest first.
    pub blame: Vec<String>,
    /// If it is flagged: why, in a few words.
    pub reason: String,
}
