//! Why the gateway turned a frame down.

use serde::{Deserialize, Serialize};

use super::DriveMode;
use crate::canopen::{AbortCode, Object};
use crate::mit::Register;

/// What the planner sent that had no effect. A denied SDO request has been answered with an abort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Denial {
    /// No proxy node listens to this identifier.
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
    #[error(
        "writing object {object} of node {node} is not allowed; see `allow-writes` and `pinned` in the cell"
    )]
    ObjectNotAllowed {
        /// The proxy node.
        node: u8,
        /// What was written to.
        object: Object,
    },
    /// A write to a listed object while a drive has torque.
    #[error("object {object} of node {node} can be written only while all drives are off")]
    NotWhilePowered {
        /// The proxy node.
        node: u8,
        /// What was written to.
        object: Object,
    },
    /// A write that the proxy node's own object does not take, such as a mapping or a COB-ID in use.
    #[error("object {object} of node {node} does not take this value (abort code {code})")]
    BadValue {
        /// The proxy node.
        node: u8,
        /// What was written to.
        object: Object,
        /// What the planner was told.
        code: AbortCode,
    },
    /// A mode of operation that is not the cell's.
    #[error("node {node} was asked for mode {mode}, and the cell's `mode` is {supervised}")]
    UnsupportedMode {
        /// The proxy node.
        node: u8,
        /// The mode asked for.
        mode: i8,
        /// The cell's.
        supervised: DriveMode,
    },
    /// Profile position mode.
    #[error(
        "node {node} was asked for profile position (mode 1), which needs `input = \"targets\"` under [planner]; \
         or else stream the path in {supervised}"
    )]
    ProfilePosition {
        /// The proxy node.
        node: u8,
        /// The cell's mode.
        supervised: DriveMode,
    },
    /// Homing or calibration that the operator has not granted.
    #[error("node {node} may be homed or calibrated only after `armwarden maintain`")]
    NeedsMaintenance {
        /// The proxy node.
        node: u8,
    },
    /// A new zero for a drive that holds its load by a spring, which would then pull it elsewhere.
    #[error(
        "node {node} can be calibrated only while all drives are off; support the arm, and `armwarden release` it"
    )]
    ZeroWhilePowered {
        /// The proxy node.
        node: u8,
    },
    /// A register of an MIT-type drive that the cell does not state, or another value for one that it does.
    #[error(
        "the {register} of node {node} is closed to the planner; use the maker's tool on the drives' bus"
    )]
    Register {
        /// The proxy node.
        node: u8,
        /// Which.
        register: Register,
    },
    /// A control mode in which a grip cannot be told from a release.
    #[error(
        "gripper {node} was asked for control mode {mode}, and is guarded only in MIT mode (1); send it MIT commands"
    )]
    GripperMode {
        /// The gripper.
        node: u8,
        /// The mode asked for.
        mode: u32,
    },
    /// A command that would make a gripper let go.
    #[error("node {node} would release its grip in a stop, or where the cell's `release` does not allow it")]
    Release {
        /// The gripper.
        node: u8,
    },
    /// More frames for the drives' bus than one cycle may take.
    #[error("frame {id:03X} is one too many for the drives' bus in this cycle")]
    Flood {
        /// The frame's identifier.
        id: u32,
    },
    /// A segmented or block write, a block read, or a segment out of turn.
    #[error("node {node} takes only plain SDO reads, and expedited writes")]
    UnsupportedTransfer {
        /// The proxy node.
        node: u8,
    },
    /// A request to relay while the last one is still open.
    #[error("node {node} was sent an SDO request before it had answered the last")]
    Rate {
        /// The proxy node.
        node: u8,
    },
}

impl Denial {
    /// The code with which an SDO request is aborted for this reason.
    pub(crate) fn abort_code(self) -> AbortCode {
        match self {
            Self::ObjectNotAllowed { .. } | Self::NeedsMaintenance { .. } => AbortCode::LOCAL_CONTROL,
            Self::NotWhilePowered { .. } | Self::Rate { .. } => AbortCode::WRONG_STATE,
            Self::UnsupportedMode { .. } | Self::ProfilePosition { .. } => AbortCode::BAD_VALUE,
            Self::BadValue { code, .. } => code,
            _ => AbortCode::BAD_COMMAND,
        }
    }
}
