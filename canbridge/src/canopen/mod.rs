//! CANopen (CiA 301) with the drive profile (CiA 402).
//!
//! The [`Master`] gives the real drives a PDO layout of its own, whatever the planner maps on the proxy nodes of the
//! [`Gateway`]. The parts of a [`node`] are public, so that a simulated drive can be built on them.

#[allow(missing_docs, reason = "the names are those of CiA 301 and CiA 402")]
pub mod controlword;
mod device;

#[allow(missing_docs, reason = "the names are those of CiA 301 and CiA 402")]
pub mod emcy;
mod gateway;
#[allow(missing_docs, reason = "the names are those of CiA 301 and CiA 402")]
pub mod id;
mod io_node;
mod layout;
mod master;
#[allow(missing_docs, reason = "the names are those of CiA 301 and CiA 402")]
pub mod nmt;
#[allow(missing_docs, reason = "the names are those of CiA 301 and CiA 402")]
pub mod node;
#[allow(missing_docs, reason = "the names are those of CiA 301 and CiA 402")]
pub mod object;
mod output_reader;
mod pdo;
mod safety_node;
mod sdo;
mod statusword;
mod step;
mod survey;

pub use controlword::Goal;
pub use device::{Described, DeviceError, DeviceFile};

pub use gateway::{Gateway, is_answered_locally, is_makers_own, may_allow_write, may_pin};
pub(crate) use io_node::IoNode;
pub use io_node::IoSettings;
pub use layout::{Layout, Mapping};
pub use master::Master;
pub(crate) use master::traffic;
pub use nmt::NmtCommand;
pub use object::{HOMING_METHOD, MODE, Object, QUICK_STOP_DECELERATION, Value};
pub use pdo::{Direction, Entry, Slot};
pub use safety_node::{SafetyNode, SafetyNodeFault};
pub use sdo::{AbortCode, SdoReply, SdoRequest};
pub use statusword::DriveState;
pub use survey::{SeenNode, Survey};

use crate::{Frame, FrameKind};

/// The mode of operation (6060) in which a drive finds its zero.
pub const HOMING_MODE: i8 = 6;
/// The one in which it makes a whole move by itself.
pub const PROFILE_POSITION_MODE: i8 = 1;

/// The bit of the supported modes (6502) that stands for the mode with this `code`.
pub fn support_bit(code: i8) -> u32 {
    1_u32.unbounded_shl((code as u32).wrapping_sub(1))
}

/// Whether `frame` is a SYNC.
pub fn is_sync(frame: &Frame) -> bool {
    id::standard(frame, FrameKind::Data) == Some(id::SYNC) && node::is_sync_payload(&frame.data)
}

/// Whether `frame` has an identifier that the predefined connection set gives `node` to send on.
pub fn is_from_node(frame: &Frame, node: u8) -> bool {
    let services = [id::EMCY, id::TPDO1, id::TPDO2, id::TPDO3, id::TPDO4, id::SDO_REPLY, id::HEARTBEAT];
    id::standard(frame, FrameKind::Data).is_some_and(|id| services.map(|it| id::of(it, node)).contains(&id))
}
