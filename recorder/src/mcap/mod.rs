//! The part of the MCAP container (<https://mcap.dev/spec>) that recordings use: messages in LZ4 chunks.
//!
//! The `mcap` crate compresses only through C libraries, and its parser reserves whatever a length field
//! claims. The reference package for Python checks what is written here.

mod read;
mod write;

use std::io;

use bytes::{Buf, BufMut};

pub(crate) use read::Reader;
pub(crate) use write::{Channel, Writer};

use crate::error::invalid;

pub(crate) const MAGIC: &[u8; 8] = b"\x89MCAP0\r\n";
const COMPRESSION: &[u8] = b"lz4";

/// Each record starts with one of these, and its length in 8 bytes.
mod op {
    pub const HEADER: u8 = 0x01;
    pub const FOOTER: u8 = 0x02;
    pub const SCHEMA: u8 = 0x03;
    pub const CHANNEL: u8 = 0x04;
    pub const MESSAGE: u8 = 0x05;
    pub const CHUNK: u8 = 0x06;
    pub const MESSAGE_INDEX: u8 = 0x07;
    pub const CHUNK_INDEX: u8 = 0x08;
    pub const STATISTICS: u8 = 0x0B;
    pub const DATA_END: u8 = 0x0F;
}

/// Append `bytes` after their length in 4 bytes, as both MCAP and ROS 1 store a string.
pub(crate) fn put_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_u32_le(bytes.len() as u32);
    out.put_slice(bytes);
}

/// Take what [`put_counted`] appended.
pub(crate) fn get_counted<'a>(from: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let length = from.try_get_u32_le()?;
    get_bytes(from, length.into())
}

fn get_bytes<'a>(from: &mut &'a [u8], length: u64) -> io::Result<&'a [u8]> {
    let bytes = usize::try_from(length).ok().and_then(|length| from.split_off(..length));
    bytes.ok_or_else(|| invalid("a length points past the end of its record"))
}
