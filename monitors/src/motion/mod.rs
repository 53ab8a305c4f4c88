//! How signals move together: a takeover by legal commands, or a spoofed signal.
//!
//! By default, a job that repeats itself is held to its healthy `states`, and any other process to its healthy
//! `levels`. The other recipes are the two autoencoders of "Deep Learning of Sensor Data in Cybersecurity of Robotic
//! Systems", with the detector in `paper`.

mod autoencoder;
mod choice;
mod conv_lstm;
mod grid;
mod levels;
mod lstm;
mod paper;
mod recent;
mod scale;
mod states;
mod verdict;

use std::sync::Arc;

use armwarden_learning::ModelFile;

use self::levels::Levels;
use self::paper::Paper;
use self::states::States;
use crate::{About, Error, Method, Stream, TrainingSet};

const DEFAULT: &str = "default";
const PAPER_LSTM: &str = "paper-lstm";

/// The ways in which it can be trained.
pub const RECIPES: &[&str] = &[DEFAULT, PAPER_LSTM, "paper-convlstm"];

/// The fewest healthy rows in a stretch that is learned from.
const FEWEST_ROWS: usize = 100;

/// Learns from the healthy rows alone.
pub fn train(training: &TrainingSet) -> Result<Arc<dyn Method>, Error> {
    let parts = training.streams.iter().flat_map(Stream::healthy_parts);
    let runs = parts.filter(|part| part.rows().len() >= FEWEST_ROWS);
    let runs: Vec<Vec<f32>> = runs.map(|run| run.rows().flatten().copied().collect()).collect();
    if runs.is_empty() {
        return Err(Error::Data(format!(
            "motion needs at least {FEWEST_ROWS} healthy rows, one after another"
        )));
    }
    if training.about.recipe != DEFAULT {
        return Ok(Arc::new(Paper::learn(training.about, &runs, training.seed)?));
    }
    Ok(match States::learn(&training.about.signals, &runs) {
        Some(states) => Arc::new(states),
        None => Arc::new(Levels::learn(&training.about.signals, &runs)),
    })
}

/// The model that was stored in `file`.
pub fn load(about: &About, file: &ModelFile) -> Result<Arc<dyn Method>, Error> {
    if about.recipe != DEFAULT {
        return Ok(Arc::new(Paper::load(about, file)?));
    }
    Ok(match file.get("states")? {
        0 => Arc::new(Levels::load(&about.signals, file)?),
        count => Arc::new(States::load(&about.signals, count, file)?),
    })
}
