//! CAN frames, buses, logs and drive protocols.
//!
//! Each family of drives is one module, [`canopen`] or [`mit`], behind the one interface of [`family`]. The buses are
//! behind the `bus` feature.

#[cfg(feature = "bus")]
pub mod bus;
pub mod canopen;
pub mod family;
mod frame;
pub mod log;
pub mod mit;
pub mod ring;

pub use frame::{Frame, FrameKind, MAX_PAYLOAD};
