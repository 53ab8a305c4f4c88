//! Why the gateway turned a frame down.

use serde::{Deserialize, Serialize};

use crate::canopen::{AbortCode, Object};

/// What the planner sent that had no effect. A denied SDO request has been answered with an abort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Denial {
    /// No stand-in listens to this identifier.
    #[error("frame {id:03X} is for no supervised drive")]
    ForeignId {
        /// The frame's identifier.
        id: u32,
    },
    /// The length, the flags or the command byte is wrong.
    #[error("frame {id:03X} has the wrong length, flags or command")]
    Malformed {
        /// The frame's identifier.
        id: u32,
    },
    /// Only a drive sends on this identifier.
    #[error("frame {id:03X} poses as a drive's own message")]
    ForgedFeedback {
        /// The frame's identifier.
        id: u32,
    },
    /// A write to an object that is not on the list.
    #[error("writing object {object} of node {node} is not allowed")]
    ObjectNotAllowed {
        /// The stand-in.
        node: u8,
        /// What was written to.
        object: Object,
    },
    /// A write to a listed object while a drive has torque.
    #[error("object {object} of node {node} can be written only while all drives are off")]
    NotWhilePowered {
        /// The stand-in.
        node: u8,
        /// What was written to.
        object: Object,
    },
    /// A write that the stand-in's own object does not take, such as a mapping or a COB-ID in use.
    #[error("object {object} of node {node} does not take this value (abort code {code})")]
    BadValue {
        /// The stand-in.
        node: u8,
        /// What was written to.
        object: Object,
        /// What the planner was told.
        code: AbortCode,
    },
    /// A mode of operation that is not supervised.
    #[error("node {node} was asked for mode {mode}; only cyclic synchronous position (8) is supervised")]
    UnsupportedMode {
        /// The stand-in.
        node: u8,
        /// The mode asked for.
        mode: i8,
    },
    /// A position offset other than zero.
    #[error("node {node} was given a position offset (60B0); add it to the target and send 0")]
    PositionOffset {
        /// The stand-in.
        node: u8,
    },
    /// A segmented, block or size-less write, a block read, or a segment out of turn.
    #[error("node {node} takes only plain SDO reads, and expedited writes that state their size")]
    UnsupportedTransfer {
        /// The stand-in.
        node: u8,
    },
    /// A request to relay while the last one is still open.
    #[error("node {node} was sent an SDO request before it had answered the last")]
    Rate {
        /// The stand-in.
        node: u8,
    },
}

impl Denial {
    /// The code with which an SDO request is aborted for this reason.
    pub(super) fn abort_code(self) -> AbortCode {
        match self {
            Self::ForeignId { .. }
            | Self::Malformed { .. }
            | Self::ForgedFeedback { .. }
            | Self::UnsupportedTransfer { .. } => AbortCode::BAD_COMMAND,
            Self::ObjectNotAllowed { .. } => AbortCode::LOCAL_CONTROL,
            Self::NotWhilePowered { .. } | Self::Rate { .. } => AbortCode::WRONG_STATE,
            Self::UnsupportedMode { .. } | Self::PositionOffset { .. } => AbortCode::BAD_VALUE,
            Self::BadValue { code, .. } => code,
        }
    }
}
