//! The identifiers of the predefined connection set (CiA 301).

use crate::{Frame, FrameKind};

pub const NMT: u16 = 0x000;
pub const SYNC: u16 = 0x080;
pub const TIME: u16 = 0x100;

// A node adds its id to each of these.
pub const EMCY: u16 = 0x080;
pub const TPDO1: u16 = 0x180;
pub const RPDO1: u16 = 0x200;
pub const TPDO2: u16 = 0x280;
pub const RPDO2: u16 = 0x300;
pub const TPDO3: u16 = 0x380;
pub const RPDO3: u16 = 0x400;
pub const TPDO4: u16 = 0x480;
pub const RPDO4: u16 = 0x500;
pub const SDO_REPLY: u16 = 0x580;
pub const SDO_REQUEST: u16 = 0x600;
pub const HEARTBEAT: u16 = 0x700;

const NODE_BITS: u16 = 0x7F;

/// The identifier of one node's `service`.
pub const fn of(service: u16, node: u8) -> u16 {
    service | (node as u16 & NODE_BITS)
}

/// The service and the node of an identifier.
pub fn split(id: u16) -> (u16, u8) {
    (id & !NODE_BITS, (id & NODE_BITS) as u8)
}

/// The frame's identifier, if it is a classic frame of this `kind` with 11 bits.
pub fn standard(frame: &Frame, kind: FrameKind) -> Option<u16> {
    (frame.kind == kind && !frame.extended && frame.id <= 0x7FF).then_some(frame.id as u16)
}

/// Whether no other service has a claim on `id`.
pub fn is_free_for_pdo(id: u32) -> bool {
    matches!(id, 0x181..=0x57F | 0x680..=0x6DF)
}
