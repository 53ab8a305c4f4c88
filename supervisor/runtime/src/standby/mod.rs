//! The standby: a second process on the drives' sockets, which sends each cycle that the control thread does not.

mod child;
mod exchange;
#[cfg(test)]
mod model;
mod process;
mod setup;
mod shared_memory;
mod turns;

use serde::{Deserialize, Serialize};

pub use child::serve;
pub(crate) use process::StandbyProcess;
pub use process::relieve;
pub(crate) use turns::Turns;

/// Whether a standby would take the arm over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StandbyState {
    /// It would.
    Ready,
    /// It has failed, and is being started again.
    Down,
    /// The cell has none, or its bus cannot be shared.
    #[default]
    Off,
}
