//! Forged frames on a CAN bus, and which machine a frame is from.

mod classifier;
mod evidence;
mod field;
mod fitting;
mod habit;
mod machines;
mod optimisers;
mod payload;
mod timing;
mod traffic;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use armwarden_learning::ModelFile;
use serde::{Deserialize, Serialize};

use self::classifier::Classifier;
use self::machines::Machines;
use self::traffic::Traffic;
use crate::{About, Error, Message, Method, Stream, TrainingSet};

/// The ways in which it can be trained.
pub const RECIPES: &[&str] = &["default", "paper-scg", "paper-lm"];

/// A bus with more identifiers than this is being fuzzed.
const MOST_IDENTIFIERS: usize = 4096;

/// Learns what is healthy; or, if every frame is labelled and none as `normal`, the machines that the labels name.
pub fn train(training: &TrainingSet) -> Result<Arc<dyn Method>, Error> {
    let is_healthy = |stream: &Stream| (0..stream.len()).any(|frame| !stream.is_attack(frame));
    Ok(if training.streams.iter().any(|stream| stream.frames().is_empty()) {
        return Err(Error::Data("a bus monitor learns from frames; give a CAN log".into()));
    } else if training.about.recipe != RECIPES[0] {
        Arc::new(Classifier::train(training)?)
    } else if training.streams.iter().any(is_healthy) {
        Arc::new(Traffic::train(training.streams)?)
    } else {
        Arc::new(Machines::train(training.about, &labelled_frames(training.streams))?)
    })
}

/// What [`train`] made, from its file.
pub fn load(about: &About, file: &ModelFile) -> Result<Arc<dyn Method>, Error> {
    Ok(if about.recipe != RECIPES[0] {
        Arc::new(Classifier::load(about, file)?)
    } else if file.get::<Option<bool>>("machines")?.is_some() {
        Arc::new(Machines::load(about, file)?)
    } else {
        Arc::new(Traffic::load(file)?)
    })
}

/// An identifier on a bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key {
    bus: u8,
    id: u32,
}

impl Key {
    fn of(frame: &Message) -> Self {
        Self { bus: frame.bus, id: frame.id }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:03X}", self.id)?;
        if self.bus > 0 { write!(f, " on bus {}", self.bus) } else { Ok(()) }
    }
}

fn check_count(identifiers: usize) -> Result<(), Error> {
    let problem =
        || format!("there are over {MOST_IDENTIFIERS} identifiers; give traffic that is not being fuzzed");
    (identifiers <= MOST_IDENTIFIERS).then_some(()).ok_or_else(|| Error::Data(problem()))
}

/// The frames of each class. One with no label counts as `normal`.
fn labelled_frames(streams: &[Stream]) -> BTreeMap<usize, Vec<Message>> {
    let mut by_class = BTreeMap::<_, Vec<_>>::new();
    for (frame, label) in streams.iter().flat_map(|stream| stream.frames().iter().zip(&stream.labels)) {
        by_class.entry(label.unwrap_or(0).into()).or_default().push(*frame);
    }
    by_class
}

/// Without `normal` among them, classes are machines and no attacks.
fn are_machines(classes: &[usize]) -> bool {
    classes.first() != Some(&0)
}

/// `count` of the items, evenly spaced. If there are fewer, they repeat.
fn spread<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    (0..count).filter_map(move |place| items.get(place * items.len() / count))
}
