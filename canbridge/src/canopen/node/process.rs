//! The CiA 402 objects that change from cycle to cycle, and can be mapped to PDOs.

use serde::{Deserialize, Serialize};

use crate::canopen::emcy;
use crate::canopen::object::{self, Object, Value};

/// What a master wrote in one go. Objects that it left alone are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Orders {
    pub controlword: Option<u16>,
    pub mode: Option<i8>,
    pub target: Option<i32>,
    pub offset: Option<i32>,
}

impl Orders {
    /// The size in bytes of each object that a master can command.
    pub fn size_of(object: Object) -> Option<u8> {
        match object {
            object::MODE => Some(1),
            object::CONTROLWORD => Some(2),
            object::TARGET | object::POSITION_OFFSET => Some(4),
            _ => dropped_size(object),
        }
    }

    /// Takes the object's value from the lowest of `bits`.
    pub fn set(&mut self, object: Object, bits: u32) {
        match object {
            object::CONTROLWORD => self.controlword = Some(bits as u16),
            object::MODE => self.mode = Some(bits as i8),
            object::TARGET => self.target = Some(bits as i32),
            object::POSITION_OFFSET => self.offset = Some(bits as i32),
            _ => {}
        }
    }

    /// These orders, with `earlier` ones where these say nothing.
    pub fn over(self, earlier: Self) -> Self {
        Self {
            controlword: self.controlword.or(earlier.controlword),
            mode: self.mode.or(earlier.mode),
            target: self.target.or(earlier.target),
            offset: self.offset.or(earlier.offset),
        }
    }
}

/// The sizes of the feed-forward values and of other modes' setpoints. Stock masters map these whatever
/// the mode, so they are accepted, have no effect, and read as zero.
fn dropped_size(object: Object) -> Option<u8> {
    match (object.index, object.sub) {
        (0x6042 | 0x6071 | 0x60B2, 0) => Some(2),
        (0x6081..=0x6084 | 0x6087 | 0x60B1 | 0x60FF, 0) | (0x60C1, 1) => Some(4),
        _ => None,
    }
}

/// The values that a master reads. The node's owner keeps them up to date.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub controlword: u16,
    pub mode: i8,
    pub target: i32,
    pub offset: i32,
    pub statusword: u16,
    pub position: i32,
    pub velocity: i32,
    pub torque: i16,
    pub error_code: u16,
}

impl Image {
    pub fn apply(&mut self, orders: Orders) {
        self.controlword = orders.controlword.unwrap_or(self.controlword);
        self.mode = orders.mode.unwrap_or(self.mode);
        self.target = orders.target.unwrap_or(self.target);
        self.offset = orders.offset.unwrap_or(self.offset);
    }

    pub fn read(&self, object: Object) -> Option<Value> {
        Some(match object {
            object::STATUSWORD => self.statusword.into(),
            object::POSITION => self.position.into(),
            object::VELOCITY => self.velocity.into(),
            object::TORQUE => self.torque.into(),
            object::MODE | object::MODE_DISPLAY => self.mode.into(),
            object::CONTROLWORD => self.controlword.into(),
            object::TARGET => self.target.into(),
            object::POSITION_OFFSET => self.offset.into(),
            object::ERROR_CODE => self.error_code.into(),
            object::ERROR_REGISTER => emcy::register(self.error_code).into(),
            _ => Value::new(0, dropped_size(object)?),
        })
    }
}
