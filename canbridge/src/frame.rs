//! One CAN frame, of any kind that a socket can deliver.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

/// The payload of a CAN FD frame; a classic frame holds 8 bytes.
pub const MAX_PAYLOAD: usize = 64;

/// What a frame is, apart from its identifier and payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FrameKind {
    /// A classic data frame.
    Data,
    /// A request for data, with no payload.
    Remote,
    /// A CAN FD data frame.
    Fd,
    /// The controller's report of a bus error; the identifier holds the error class.
    Error,
}

/// One CAN frame. It never touches the heap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The identifier, without flag bits.
    pub id: u32,
    /// Whether the identifier has 29 bits instead of 11.
    pub extended: bool,
    /// Data, remote, FD or error.
    pub kind: FrameKind,
    /// The payload.
    pub data: ArrayVec<u8, MAX_PAYLOAD>,
}

impl Frame {
    /// A classic data frame with an 11-bit identifier and the first 8 bytes of `data`.
    pub fn new(id: u16, data: &[u8]) -> Self {
        let data = data.iter().take(8).copied().collect();
        Self { id: id.into(), extended: false, kind: FrameKind::Data, data }
    }

    /// The most that it takes of the bus, with the worst bit stuffing and the gap after it, in bits at the nominal rate.
    /// The data of an FD frame is taken to go five times as fast.
    pub fn bits(&self) -> u32 {
        let (long_id, data) = (if self.extended { 25 } else { 0 }, 10 * self.data.len() as u32);
        match self.kind {
            FrameKind::Error => 0,
            FrameKind::Fd => 34 + long_id + (33 + data).div_ceil(5),
            FrameKind::Data | FrameKind::Remote => 55 + long_id + data,
        }
    }
}
