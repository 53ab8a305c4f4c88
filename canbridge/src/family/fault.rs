//! Why a drive cannot be set up.

use serde::{Deserialize, Serialize};

use super::DriveMode;
use crate::canopen::{AbortCode, Object};
use crate::mit::Register;

/// Why a drive is not ready. The master keeps trying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum BootFault {
    /// A request went unanswered.
    #[error("the drive does not answer; check its power, cable, node id and bit rate")]
    NoAnswer,
    /// The drive aborted a transfer.
    #[error(
        "the drive refused object {object} with abort code {code}; look both up in its manual, and unlock \
         the object with the maker's tool"
    )]
    Refused {
        /// What was accessed.
        object: Object,
        /// The drive's reason.
        code: AbortCode,
    },
    /// The drive accepted a value, and holds another.
    #[error(
        "object {object} reads back as {read:#X} after {written:#X} was written; check its range in the \
         drive's manual, and that no other master is on the bus"
    )]
    ReadBackDiffers {
        /// What was written to.
        object: Object,
        /// The value sent.
        written: u32,
        /// The value found.
        read: u32,
    },
    /// An MIT-type drive is not set up as the cell says.
    #[error(
        "its {register} is {}, and the cell needs {}; correct the cell, or set it with the maker's tool",
        register.decode(*found),
        register.decode(*needed)
    )]
    RegisterDiffers {
        /// Which.
        register: Register,
        /// The bits that it has.
        found: u32,
        /// Those that it should have.
        needed: u32,
    },
    /// The drive could not notice the supervisor's death.
    #[error(
        "the drive has neither a heartbeat consumer (object 1016) nor node guarding that works (100C), so it \
         would not stop if the supervisor died; use a drive that has one. Node guarding needs remote frames, \
         which socketcand does not carry"
    )]
    NoWatchdog,
    /// The drive lacks the cell's mode.
    #[error("the drive does not offer {0}; choose another `mode` under [drives]")]
    ModeUnsupported(DriveMode),
    /// The drive took its configuration, and does not report.
    #[error("the drive is set up but sends no feedback; check its cable")]
    NoFeedback,
}
