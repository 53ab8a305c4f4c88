//! Watches the latest value of each Modbus register or bit, for a device that lies and for an intruder.
//!
//! The default learns rules from healthy rows. The other recipes are the networks of "A Novel Method to
//! Detect Cyber Attacks in IoT/IIoT Devices on the Modbus Protocol using Deep Learning"
//! (doi:10.21203/rs.3.rs-1762940/v1).

mod mining;
mod networks;
mod paper;
mod probe;
mod rulebook;

use std::sync::Arc;

use armwarden_learning::ModelFile;

use crate::{About, Error, Method, TrainingSet};
use paper::Paper;
use rulebook::Rulebook;

/// The ways in which it can be trained. All but the first need labelled attacks.
pub const RECIPES: &[&str] = &["default", "paper-mlp", "paper-lstm", "paper-cnn"];

/// How many values a register can hold.
const REGISTER_VALUES: usize = 1 << 16;

/// Learn by the training set's recipe.
pub fn train(training: &TrainingSet) -> Result<Arc<dyn Method>, Error> {
    Ok(match training.about.recipe.as_str() {
        "default" => Arc::new(Rulebook::train(training)?),
        _ => Arc::new(Paper::train(training)?),
    })
}

/// The model that was stored in `file`.
pub fn load(about: &About, file: &ModelFile) -> Result<Arc<dyn Method>, Error> {
    Ok(match about.recipe.as_str() {
        "default" => Arc::new(Rulebook::load(about, file)?),
        _ => Arc::new(Paper::load(about, file)?),
    })
}
