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

    /// The most bit times that it takes on the wire. An FD frame is counted as a long classic one.
    pub fn bits(&self) -> u32 {
        match self.kind {
            FrameKind::Error => 0,
            _ => stuffed_bits(self.extended, self.data.len()),
        }
    }
}

/// The length of a classic frame with the worst bit stuffing, and the gap after it.
pub(crate) fn stuffed_bits(extended: bool, bytes: usize) -> u32 {
    (if extended { 80 } else { 55 }) + 10 * bytes as u32
}
