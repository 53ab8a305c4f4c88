//! Why a drive cannot be set up, or does not follow as it should.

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
    /// An MIT-type drive's register could not be read.
    #[error(
        "the drive does not answer; check its power, cable, node id and bit rate, `fd` under [drives], and its \
         `drive.reply-id`"
    )]
    NoReply,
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
    /// The drive is not what its profile or its device file says.
    #[error(
        "object {object} is {read:#X}, and the drive's profile or device file expects {expected:#X}; set it with \
         the maker's tool, or give the joint another `drive.profile`"
    )]
    Unexpected {
        /// What was read.
        object: Object,
        /// The value that the cell rests on.
        expected: u32,
        /// The value found.
        read: u32,
    },
    /// The drive's maker is known to depart from the standard, and the cell does not allow for that.
    #[error(
        "the drive has the vendor id {vendor:#X}, and that maker's drives need a profile; give the joint its \
         `drive.device` or a `drive.profile`"
    )]
    NeedsProfile {
        /// Its object 1018:1.
        vendor: u32,
    },
    /// The stop that the drive makes by itself cannot be set.
    #[error(
        "the drive lacks object {object}, so it is unknown how it stops if the supervisor dies; give the joint its \
         `drive.device`, measure that stop, and then set `drive.stops-by-itself`"
    )]
    StopUnknown {
        /// What would have set it.
        object: Object,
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

/// What an enabled drive says of itself. Its position decides whether the arm is stopped, and this tells why it strayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum DriveWarning {
    /// Bit 11 of its statusword.
    #[error("it is at a limit of its own (statusword bit 11); check its torque, speed and position limits")]
    InternalLimit,
    /// Bit 13.
    #[error("it is outside its following error window (statusword bit 13); check its tuning and object 6065")]
    FollowingError,
}
