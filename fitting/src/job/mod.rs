//! A job's thresholds: the paths of its motions, and how far healthy runs stay from them.

mod calibration;
mod learn;
mod run;

pub use learn::{LearnError, Learned, learn};
pub use run::Run;
