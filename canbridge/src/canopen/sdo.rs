//! Service data objects (CiA 301): expedited transfers, and reads in segments.
//!
//! Frames are parsed into types and built again from them, so reserved bits and filler never travel on.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::id;
use super::object::{Object, Value};
use crate::Frame;

const EXPEDITED: u8 = 0x02;
const SIZED: u8 = 0x01;
const TOGGLE: u8 = 0x10;
const LAST_SEGMENT: u8 = 0x01;
const SPECIFIER: u8 = 0xE0;

/// Why a transfer was aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AbortCode(pub u32);

impl AbortCode {
    /// The toggle bit did not alternate.
    pub const TOGGLE: Self = Self(0x0503_0000);
    /// No reply came.
    pub const TIMEOUT: Self = Self(0x0504_0000);
    /// The command is unknown, or out of turn.
    pub const BAD_COMMAND: Self = Self(0x0504_0001);
    /// The object cannot be accessed in this way.
    pub const UNSUPPORTED_ACCESS: Self = Self(0x0601_0000);
    /// The object is write-only.
    pub const WRITE_ONLY: Self = Self(0x0601_0001);
    /// The object is read-only.
    pub const READ_ONLY: Self = Self(0x0601_0002);
    /// The object does not exist.
    pub const NO_OBJECT: Self = Self(0x0602_0000);
    /// The object cannot be mapped to this PDO.
    pub const NOT_MAPPABLE: Self = Self(0x0604_0041);
    /// The mapped objects exceed one frame.
    pub const PDO_TOO_LONG: Self = Self(0x0604_0042);
    /// The value's size is not the object's.
    pub const WRONG_SIZE: Self = Self(0x0607_0010);
    /// The sub-index does not exist.
    pub const NO_SUB_INDEX: Self = Self(0x0609_0011);
    /// The value is not accepted.
    pub const BAD_VALUE: Self = Self(0x0609_0030);
    /// The device is under local control.
    pub const LOCAL_CONTROL: Self = Self(0x0800_0021);
    /// Not in the device's present state.
    pub const WRONG_STATE: Self = Self(0x0800_0022);

    /// Whether the object or its sub-index does not exist.
    pub fn is_missing(self) -> bool {
        self == Self::NO_OBJECT || self == Self::NO_SUB_INDEX
    }
}

impl fmt::Display for AbortCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08X}", self.0)
    }
}

/// What a client asks of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SdoRequest {
    /// Read an object.
    Read(Object),
    /// Read the next segment of a long object.
    ReadSegment {
        /// Alternates, starting with false.
        toggle: bool,
    },
    /// Write up to four bytes.
    Write(Object, Value),
    /// Give up the transfer. No reply follows.
    Abort(Object, AbortCode),
}

impl SdoRequest {
    /// The request in a payload.
    ///
    /// # Errors
    /// Segmented writes and block transfers give the object to name in the abort.
    pub fn parse(data: [u8; 8]) -> Result<Self, Object> {
        let (command, object, word) = fields(data);
        match command & SPECIFIER {
            0x20 if command & EXPEDITED != 0 => Ok(Self::Write(object, expedited_value(command, word))),
            0x40 => Ok(Self::Read(object)),
            0x60 => Ok(Self::ReadSegment { toggle: command & TOGGLE != 0 }),
            0x80 => Ok(Self::Abort(object, AbortCode(word))),
            _ => Err(object),
        }
    }

    /// The frame that asks this of `node`.
    pub fn frame(self, node: u8) -> Frame {
        let data = match self {
            Self::Read(object) => payload(0x40, object, 0),
            Self::ReadSegment { toggle } => payload(0x60 | flag(toggle, TOGGLE), Object::default(), 0),
            Self::Write(object, value) => expedited_payload(0x20, object, value),
            Self::Abort(object, code) => payload(0x80, object, code.0),
        };
        Frame::new(id::of(id::SDO_REQUEST, node), &data)
    }

    /// The object concerned. A segment names none, and gives 0000:00.
    pub fn object(self) -> Object {
        match self {
            Self::Read(object) | Self::Write(object, _) | Self::Abort(object, _) => object,
            Self::ReadSegment { .. } => Object::default(),
        }
    }

    /// The reply that refuses this request.
    pub fn refusal(self, code: AbortCode) -> SdoReply {
        SdoReply::Abort(self.object(), code)
    }

    /// Whether `reply` belongs to this request, and not to an earlier one.
    pub fn is_answered_by(self, reply: SdoReply) -> bool {
        match (self, reply) {
            (Self::Read(asked), SdoReply::Value(object, _) | SdoReply::Segmented(object, _))
            | (Self::Write(asked, _), SdoReply::Written(object))
            | (Self::Read(asked) | Self::Write(asked, _), SdoReply::Abort(object, _)) => asked == object,
            (Self::ReadSegment { .. }, SdoReply::Segment { .. } | SdoReply::Abort(..)) => true,
            _ => false,
        }
    }
}

/// What a node answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SdoReply {
    /// The value that was read.
    Value(Object, Value),
    /// The value follows in segments; its size in bytes, if the node says.
    Segmented(Object, Option<u32>),
    /// Part of a long value.
    Segment {
        /// As in the request.
        toggle: bool,
        /// Whether the value ends here.
        last: bool,
        /// The bytes, filled up with zeros.
        data: [u8; 7],
        /// How many of them count.
        size: u8,
    },
    /// The write succeeded.
    Written(Object),
    /// The transfer failed.
    Abort(Object, AbortCode),
}

impl SdoReply {
    /// A segment with the first seven of `bytes`.
    pub fn segment(toggle: bool, last: bool, bytes: &[u8]) -> Self {
        let data = std::array::from_fn(|i| bytes.get(i).copied().unwrap_or(0));
        Self::Segment { toggle, last, data, size: bytes.len().min(7) as u8 }
    }

    /// The reply in a payload, unless it belongs to a transfer that is never asked for.
    pub fn parse(data: [u8; 8]) -> Option<Self> {
        let (command, object, word) = fields(data);
        Some(match command & SPECIFIER {
            0x00 => {
                let bytes = data.get(1..8 - usize::from(command >> 1 & 7))?;
                Self::segment(command & TOGGLE != 0, command & LAST_SEGMENT != 0, bytes)
            }
            0x40 if command & EXPEDITED != 0 => Self::Value(object, expedited_value(command, word)),
            0x40 => Self::Segmented(object, (command & SIZED != 0).then_some(word)),
            0x60 => Self::Written(object),
            0x80 => Self::Abort(object, AbortCode(word)),
            _ => return None,
        })
    }

    /// The frame with which `node` answers.
    pub fn frame(self, node: u8) -> Frame {
        let data = match self {
            Self::Value(object, value) => expedited_payload(0x40, object, value),
            Self::Segmented(object, size) => {
                payload(0x40 | flag(size.is_some(), SIZED), object, size.unwrap_or(0))
            }
            Self::Segment { toggle, last, data: [a, b, c, d, e, f, g], size } => {
                let unused = 7u8.saturating_sub(size);
                [flag(toggle, TOGGLE) | unused << 1 | flag(last, LAST_SEGMENT), a, b, c, d, e, f, g]
            }
            Self::Written(object) => payload(0x60, object, 0),
            Self::Abort(object, code) => payload(0x80, object, code.0),
        };
        Frame::new(id::of(id::SDO_REPLY, node), &data)
    }
}

fn flag(set: bool, bit: u8) -> u8 {
    if set { bit } else { 0 }
}

fn fields([command, low, high, sub, word @ ..]: [u8; 8]) -> (u8, Object, u32) {
    (command, Object::new(u16::from_le_bytes([low, high]), sub), u32::from_le_bytes(word))
}

fn payload(command: u8, object: Object, word: u32) -> [u8; 8] {
    let ([low, high], [a, b, c, d]) = (object.index.to_le_bytes(), word.to_le_bytes());
    [command, low, high, object.sub, a, b, c, d]
}

fn expedited_value(command: u8, word: u32) -> Value {
    if command & SIZED != 0 { Value::new(word, 4 - (command >> 2 & 3)) } else { Value::without_size(word) }
}

fn expedited_payload(specifier: u8, object: Object, value: Value) -> [u8; 8] {
    let unused = 4u8.saturating_sub(value.size());
    payload(specifier | unused << 2 | EXPEDITED | flag(value.states_size(), SIZED), object, value.bits())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::canopen::object::{CONTROLWORD, DEVICE_NAME, MODE, TARGET};

    #[test]
    fn requests_match_their_bytes() {
        for (request, data) in [
            (SdoRequest::Read(Object::new(0x1018, 2)), [0x40, 0x18, 0x10, 2, 0, 0, 0, 0]),
            (SdoRequest::ReadSegment { toggle: true }, [0x70, 0, 0, 0, 0, 0, 0, 0]),
            (SdoRequest::Write(MODE, (-1i8).into()), [0x2F, 0x60, 0x60, 0, 0xFF, 0, 0, 0]),
            (SdoRequest::Write(CONTROLWORD, 0x010Fu16.into()), [0x2B, 0x40, 0x60, 0, 0x0F, 1, 0, 0]),
            (SdoRequest::Write(TARGET, (-2i32).into()), [0x23, 0x7A, 0x60, 0, 0xFE, 0xFF, 0xFF, 0xFF]),
            (SdoRequest::Write(MODE, Value::without_size(8)), [0x22, 0x60, 0x60, 0, 8, 0, 0, 0]),
            (SdoRequest::Abort(MODE, AbortCode::TIMEOUT), [0x80, 0x60, 0x60, 0, 0, 0, 4, 5]),
        ] {
            assert_eq!(request.frame(3), Frame::new(0x603, &data));
            assert_eq!(SdoRequest::parse(data), Ok(request));
        }
    }

    #[test]
    fn replies_match_their_bytes() {
        for (reply, data) in [
            (SdoReply::Value(MODE, 8i8.into()), [0x4F, 0x60, 0x60, 0, 8, 0, 0, 0]),
            (SdoReply::Segmented(DEVICE_NAME, Some(9)), [0x41, 0x08, 0x10, 0, 9, 0, 0, 0]),
            (SdoReply::segment(false, false, b"Armward"), *b"\x00Armward"),
            (SdoReply::segment(true, true, b"en"), *b"\x1Ben\0\0\0\0\0"),
            (SdoReply::Written(MODE), [0x60, 0x60, 0x60, 0, 0, 0, 0, 0]),
            (SdoReply::Abort(MODE, AbortCode::BAD_VALUE), [0x80, 0x60, 0x60, 0, 0x30, 0, 9, 6]),
        ] {
            assert_eq!(reply.frame(3), Frame::new(0x583, &data));
            assert_eq!(SdoReply::parse(data), Some(reply));
        }
    }

    #[test]
    fn filler_and_reserved_bits_are_dropped() {
        let request = SdoRequest::parse([0x3F, 0x60, 0x60, 0, 8, 0xAA, 0xBB, 0xCC]).unwrap();
        assert_eq!(request.frame(1), Frame::new(0x601, &[0x2F, 0x60, 0x60, 0, 8, 0, 0, 0]));
    }

    #[test]
    fn other_transfers_are_not_requests() {
        for command in [0x00, 0x20, 0x21, 0xA4, 0xC6, 0xE0] {
            assert_eq!(SdoRequest::parse([command, 0x7A, 0x60, 0, 4, 0, 0, 0]), Err(TARGET));
        }
    }
}
