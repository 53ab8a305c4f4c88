//! CAN frames, buses and the CANopen CiA 402 drive protocol.
//!
//! [`canopen`] has no I/O, clock or allocation. The buses are behind the `bus` feature.

#[cfg(feature = "bus")]
pub mod bus;
pub mod candump;
pub mod canopen;
mod frame;

pub use frame::{Frame, FrameKind, MAX_PAYLOAD};
