//! What every family of drives offers.
//!
//! ```text
//! planner ◄──► Gateway (proxy nodes) ─ supervisor ─ Master ◄──► drives
//! ```
//!
//! The planner never talks to a drive. It talks to the proxy nodes of the [`Gateway`], which turn its frames into
//! [`Request`]s. The supervisor is the [`Master`] of the real drives, so no upstream byte is forwarded.
//! States and goals have their CiA 402 names in every family.
//!
//! Once they are made, neither side does I/O, reads a clock, allocates or panics. Frames leave through a `send`
//! argument, values are in the drives' own counts, and all state can be saved with serde. Time passes only in calls of
//! the per-cycle methods, so a stalled supervisor blames nobody for the silence.

/// Evaluates `$body` with whichever family's value is inside.
macro_rules! either {
    ($value:expr, $inner:ident => $body:expr) => {
        match $value {
            Self::Canopen($inner) => $body,
            Self::Mit($inner) => $body,
        }
    };
}

mod accessory;
mod denial;
mod drive_profile;
mod fault;
mod gateway;
mod listener;
mod master;
mod settings;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use crate::canopen::{DriveState, Goal};
pub use crate::mit::Motor;
pub use accessory::{Accessory, AccessoryOrder, AccessorySettings, Permits, Side};
pub use denial::Denial;
pub use drive_profile::{DriveProfile, Expected, OwnStop};
pub use fault::{BootFault, DriveWarning};
pub use gateway::{Gateway, GatewayEvent, Profile, RelayedRequest, Request};
pub use listener::Listener;
pub(crate) use master::Timeouts;
pub use master::{Command, Master, MasterEvent, Report};
pub use settings::{Access, AxisSettings, DriveMode, MAX_LISTED, Pinned, Protocol, Settings};

/// The most drives that a [`Master`] or a [`Gateway`] serves.
pub const MAX_AXES: usize = 12;

/// What a drive is to follow, in its own units. Its [`DriveMode`] says which parts count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// The position.
    pub position: i32,
    /// The speed, or its feed-forward.
    pub speed: i32,
    /// The torque, or its feed-forward.
    pub effort: i16,
    /// The stiffness of an MIT-type drive.
    pub kp: u16,
    /// Its damping.
    pub kd: u16,
}

impl Target {
    /// A position, and nothing else.
    pub fn at(position: i32) -> Self {
        Self { position, ..Self::default() }
    }
}

/// What a drive reports each cycle, in its own units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    /// The state that its status shows.
    pub state: DriveState,
    /// The statusword (6041), or an MIT-type drive's status code.
    pub status: u16,
    /// The [`code`](DriveMode::code) of the mode in force.
    pub mode: i8,
    /// The measured position.
    pub position: i32,
    /// The measured speed.
    pub velocity: i32,
    /// The measured torque, in thousandths of the rated one.
    pub torque: i16,
    /// Of an MIT-type drive's transistors and winding, in °C.
    pub temperatures: [u8; 2],
}

impl Feedback {
    /// Whether the drive is in the mode in which it searches for its zero.
    pub fn is_in_homing_mode(&self) -> bool {
        self.mode == crate::canopen::HOMING_MODE
    }

    /// The trouble that a CiA 402 drive shows in its statusword while it follows targets in `mode`.
    pub fn warning(&self, mode: DriveMode) -> Option<DriveWarning> {
        let is_set = |bit: u16| self.status >> bit & 1 == 1;
        match mode {
            _ if self.state != DriveState::OperationEnabled || self.mode != mode.code() => None,
            DriveMode::Mit => None,
            DriveMode::Csp | DriveMode::Ip if is_set(13) => Some(DriveWarning::FollowingError),
            _ => is_set(11).then_some(DriveWarning::InternalLimit),
        }
    }
}

/// Whole microseconds, saturating at 71 minutes.
pub fn micros(duration: Duration) -> u32 {
    duration.as_micros().try_into().unwrap_or(u32::MAX)
}

/// The number of cycles that covers `duration`.
pub(crate) fn cycles(duration: Duration, cycle: Duration) -> u32 {
    micros(duration).div_ceil(micros(cycle).max(1))
}
