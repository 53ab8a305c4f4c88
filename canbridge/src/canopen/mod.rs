//! CANopen (CiA 301) with the drive profile (CiA 402), in cyclic synchronous position mode.
//!
//! ```text
//! planner ◄──► Gateway (stand-in nodes) ─ supervisor ─ Master ◄──► drives
//! ```
//!
//! The planner never talks to a drive. It talks to the stand-in nodes of the [`Gateway`], which turn its
//! frames into [`Request`]s. The supervisor is the [`Master`] of the real drives, with a fixed PDO layout
//! of its own, so no upstream byte is forwarded. [`Drive`] is a simulated drive, built on the same node
//! as the stand-ins.
//!
//! Nothing here does I/O, reads a clock, allocates or panics. Frames leave through a `send` argument,
//! values are in the drives' own counts, and all state can be saved with serde. Time passes only in
//! calls of the per-cycle methods, so a stalled supervisor blames nobody for the silence.

mod controlword;
mod drive;
mod emcy;
mod gateway;
mod id;
mod master;
mod nmt;
mod node;
mod object;
mod pdo;
mod sdo;
mod statusword;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use controlword::Goal;
pub use drive::{Demand, Drive, DriveSettings, Measurement, Servo};
pub use gateway::{Denial, Gateway, GatewayEvent, GatewaySettings, Request, may_allow_write};
pub use master::{Axis, BootFault, Command, Master, MasterEvent, MasterSettings, bits_per_cycle};
pub use nmt::NmtCommand;
pub use object::{Object, Value};
pub use sdo::{AbortCode, SdoReply, SdoRequest};
pub use statusword::DriveState;

/// The most nodes that a [`Master`] or a [`Gateway`] serves.
pub const MAX_AXES: usize = 12;

/// The mode of operation (6060) for cyclic synchronous position.
pub const CSP_MODE: i8 = 8;

/// The bit of the supported modes (6502) that stands for [`CSP_MODE`].
const CSP_SUPPORTED: u32 = 1 << (CSP_MODE - 1);

/// What a drive reports each cycle, in its own units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    /// The state that the statusword shows.
    pub state: DriveState,
    /// The statusword (6041).
    pub statusword: u16,
    /// The mode of operation in force (6061).
    pub mode: i8,
    /// The measured position (6064).
    pub position: i32,
    /// The measured velocity (606C).
    pub velocity: i32,
    /// The measured torque (6077), in thousandths of the rated torque.
    pub torque: i16,
}

/// Whole microseconds, saturating at 71 minutes.
fn micros(duration: Duration) -> u32 {
    duration.as_micros().try_into().unwrap_or(u32::MAX)
}

/// The number of cycles that covers `duration`.
fn cycles(duration: Duration, cycle: Duration) -> u32 {
    micros(duration).div_ceil(micros(cycle).max(1))
}

/// Whether `frame` is a SYNC.
pub fn is_sync(frame: &crate::Frame) -> bool {
    id::standard(frame, crate::FrameKind::Data) == Some(id::SYNC) && node::is_sync_payload(&frame.data)
}

/// Whether `frame` has an identifier that the predefined connection set gives `node` to send on.
pub fn is_from_node(frame: &crate::Frame, node: u8) -> bool {
    let services = [id::EMCY, id::TPDO1, id::TPDO2, id::TPDO3, id::TPDO4, id::SDO_REPLY, id::HEARTBEAT];
    id::standard(frame, crate::FrameKind::Data)
        .is_some_and(|id| services.map(|it| id::of(it, node)).contains(&id))
}
