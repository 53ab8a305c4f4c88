//! The CiA 402 objects that change from cycle to cycle, and can be mapped to PDOs.

use serde::{Deserialize, Deserializer, Serialize};

use crate::canopen::emcy;
use crate::canopen::object::{self, Object, Value};
use crate::family::{DriveMode, Target};

/// The objects that a master commands, and their sizes in bytes.
const COMMANDED: [(Object, u8); 12] = [
    (object::CONTROLWORD, 2),
    (object::TARGET, 4),
    (object::MODE, 1),
    (object::POINT, 4),
    (object::TARGET_VELOCITY, 4),
    (object::TARGET_TORQUE, 2),
    (object::POSITION_OFFSET, 4),
    (object::VELOCITY_OFFSET, 4),
    (object::TORQUE_OFFSET, 2),
    (object::PROFILE[0], 4),
    (object::PROFILE[1], 4),
    (object::PROFILE[2], 4),
];

/// What a master wrote in one go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Orders {
    /// In the order of [`COMMANDED`], as is each bit of `written`.
    #[serde(serialize_with = "<[_]>::serialize", deserialize_with = "padded")]
    bits: [u32; COMMANDED.len()],
    written: u16,
}

/// A recording has as many as its release knew of.
fn padded<'de, D: Deserializer<'de>>(stored: D) -> Result<[u32; COMMANDED.len()], D::Error> {
    let bits = Vec::<u32>::deserialize(stored)?;
    Ok(std::array::from_fn(|place| bits.get(place).copied().unwrap_or(0)))
}

impl Orders {
    /// The size in bytes of each object that a master can command.
    pub fn size_of(object: Object) -> Option<u8> {
        COMMANDED.iter().find(|row| row.0 == object).map(|row| row.1).or_else(|| dropped_size(object))
    }

    /// Orders that write one object.
    pub fn of(object: Object, bits: u32) -> Self {
        let mut orders = Self::default();
        orders.set(object, bits);
        orders
    }

    /// Takes the object's value from the lowest of `bits`.
    pub fn set(&mut self, object: Object, bits: u32) {
        if let Some(place) = place_of(object) {
            (self.bits[place], self.written) = (bits, self.written | 1 << place);
        }
    }

    /// What was written to `object`, in the lowest bits.
    #[inline]
    pub fn get(&self, object: Object) -> Option<u32> {
        place_of(object).filter(|place| self.written >> place & 1 == 1).map(|place| self.bits[place])
    }

    pub fn controlword(&self) -> Option<u16> {
        self.get(object::CONTROLWORD).map(|bits| bits as u16)
    }

    pub fn mode(&self) -> Option<i8> {
        self.get(object::MODE).map(|bits| bits as i8)
    }

    /// Overwrites what `later` orders have written.
    pub fn amend(&mut self, later: &Self) {
        for (place, (bits, &new)) in self.bits.iter_mut().zip(&later.bits).enumerate() {
            *bits = if later.written >> place & 1 == 1 { new } else { *bits };
        }
        self.written |= later.written;
    }

    /// What a drive in `mode` follows, with its offsets. What was never written is zero.
    #[inline]
    pub fn target(&self, mode: DriveMode) -> Target {
        let long = |object| self.get(object).unwrap_or(0) as i32;
        let (speed, effort) = (long(object::VELOCITY_OFFSET), long(object::TORQUE_OFFSET) as i16);
        let (position, speed, effort) = match mode {
            DriveMode::Csp | DriveMode::Mit => {
                (long(object::TARGET).wrapping_add(long(object::POSITION_OFFSET)), speed, effort)
            }
            DriveMode::Ip => (long(object::POINT), 0, 0),
            DriveMode::Csv => (0, long(object::TARGET_VELOCITY).saturating_add(speed), effort),
            DriveMode::Cst => (0, 0, (long(object::TARGET_TORQUE) as i16).saturating_add(effort)),
        };
        Target { position, speed, effort, ..Target::default() }
    }
}

#[inline]
fn place_of(object: Object) -> Option<usize> {
    COMMANDED.iter().position(|row| row.0 == object)
}

/// The sizes of the setpoints of modes that are never run. Stock masters map these whatever the mode, so they are
/// accepted, have no effect, and read as zero.
fn dropped_size(object: Object) -> Option<u8> {
    match (object.index, object.sub) {
        (0x6042, 0) => Some(2),
        (0x6082 | 0x6087, 0) => Some(4),
        _ => None,
    }
}

/// The values that a master reads. The node's owner keeps them up to date.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// All that the master has commanded.
    pub orders: Orders,
    pub statusword: u16,
    pub position: i32,
    pub velocity: i32,
    pub torque: i16,
    pub error_code: u16,
    pub supported_modes: u32,
}

impl Image {
    pub fn controlword(&self) -> u16 {
        self.orders.controlword().unwrap_or(0)
    }

    pub fn mode(&self) -> i8 {
        self.orders.mode().unwrap_or(0)
    }

    /// Replaces every target and offset by those of standing where it is.
    pub fn aim_at_rest(&mut self) {
        let before = std::mem::take(&mut self.orders);
        for kept in [object::CONTROLWORD, object::MODE].into_iter().chain(object::PROFILE) {
            self.orders.set(kept, before.get(kept).unwrap_or(0));
        }
        self.orders.set(object::TARGET, self.position as u32);
        self.orders.set(object::POINT, self.position as u32);
    }

    pub fn read(&self, object: Object) -> Option<Value> {
        Some(match object {
            object::STATUSWORD => self.statusword.into(),
            object::POSITION => self.position.into(),
            object::VELOCITY => self.velocity.into(),
            object::TORQUE => self.torque.into(),
            object::MODE_DISPLAY => self.mode().into(),
            object::ERROR_CODE => self.error_code.into(),
            object::ERROR_REGISTER => emcy::register(self.error_code).into(),
            object::SUPPORTED_MODES => self.supported_modes.into(),
            _ => Value::new(self.orders.get(object).unwrap_or(0), Orders::size_of(object)?),
        })
    }
}
