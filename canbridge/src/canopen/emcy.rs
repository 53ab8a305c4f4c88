//! Emergency messages (CiA 301): an error code, the error register and five vendor bytes.

use super::id;
use crate::Frame;

/// The error is gone.
pub const CLEARED: u16 = 0x0000;
/// A watched heartbeat stopped.
pub const HEARTBEAT_LOST: u16 = 0x8130;
/// An error from outside the device, such as its stop input.
pub const EXTERNAL: u16 = 0x9000;

/// The error register (1001) that goes with `code`: only the generic bit is used.
pub fn register(code: u16) -> u8 {
    u8::from(code != CLEARED)
}

pub fn frame(node: u8, code: u16) -> Frame {
    let [low, high] = code.to_le_bytes();
    Frame::new(id::of(id::EMCY, node), &[low, high, register(code), 0, 0, 0, 0, 0])
}

/// The error code. A short message counts too: an alarm is not dropped for its form.
pub fn parse(data: &[u8]) -> Option<u16> {
    data.first_chunk().copied().map(u16::from_le_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_comes_first() {
        assert_eq!(frame(2, HEARTBEAT_LOST), Frame::new(0x82, &[0x30, 0x81, 1, 0, 0, 0, 0, 0]));
        assert_eq!(frame(2, CLEARED), Frame::new(0x82, &[0; 8]));
        assert_eq!(parse(&[0x10, 0x23, 3]), Some(0x2310));
        assert_eq!(parse(&[0x10]), None);
    }
}
