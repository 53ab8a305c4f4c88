//! An arm's model, in two passes: [`Identification`] finds its masses, friction and lags, and [`Seen`] the bands of
//! its residuals.

mod bands;
mod identification;
mod priors;
mod scale;

pub use bands::Seen;
pub use identification::{Draft, Identification, IdentificationError};
