//! The watchdog objects and option codes. A node only stores them; its owner decides what they mean.

use serde::{Deserialize, Serialize};

use crate::canopen::object::{self, Object, Value};

/// Each object, its size in bytes, and its default.
const TABLE: [(Object, u8, u32); 25] = [
    (Object::new(0x1005, 0), 4, 0x80), // SYNC identifier
    (object::SYNC_PERIOD, 4, 0),
    (object::GUARD_TIME, 2, 0),
    (object::LIFE_TIME_FACTOR, 1, 0),
    (object::HEARTBEAT_CONSUMER, 4, 0),
    (Object::new(0x1016, 2), 4, 0),
    (Object::new(0x1016, 3), 4, 0),
    (Object::new(0x1016, 4), 4, 0),
    (Object::new(0x1019, 0), 1, 0), // SYNC counter
    (Object::new(0x1029, 1), 1, 0), // error behaviour
    (Object::new(0x1029, 2), 1, 0),
    (object::CONNECTION_LOST_OPTION, 2, 3),
    (object::QUICK_STOP_OPTION, 2, 6),
    (Object::new(0x605B, 0), 2, 0), // shutdown option
    (object::DISABLE_OPERATION_OPTION, 2, 1),
    (Object::new(0x605D, 0), 2, 1), // halt option
    (object::FAULT_OPTION, 2, 2),
    (object::QUICK_STOP_DECELERATION, 4, 1_000_000),
    (object::INTERPOLATION_KIND, 2, 0),
    (Object::new(0x60C4, 2), 4, 1), // the buffer of points: its size, order, position and access
    (Object::new(0x60C4, 3), 1, 0),
    (Object::new(0x60C4, 4), 2, 0),
    (Object::new(0x60C4, 6), 1, 0),
    (object::PERIOD_VALUE, 1, 1),
    (object::PERIOD_EXPONENT, 1, -3i8 as u32),
];

/// The first index after the communication objects.
const END_OF_COMMUNICATION: u16 = 0x2000;

/// The values, in the order of [`TABLE`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options([u32; TABLE.len()]);

impl Default for Options {
    fn default() -> Self {
        Self(TABLE.map(|(_, _, default)| default))
    }
}

impl Options {
    pub fn reset_communication(&mut self) {
        for (bits, (object, _, default)) in self.0.iter_mut().zip(TABLE) {
            if object.index < END_OF_COMMUNICATION {
                *bits = default;
            }
        }
    }

    pub fn read(&self, object: Object) -> Option<Value> {
        let (&bits, &(_, size, _)) = self.0.iter().zip(&TABLE).find(|(_, row)| row.0 == object)?;
        Some(Value::new(bits, size))
    }

    /// The value of an object in the table, and 0 for any other.
    pub fn get(&self, object: Object) -> u32 {
        self.read(object).map_or(0, Value::bits)
    }

    /// Stores the value, and tells whether the object is an option at all.
    pub fn write(&mut self, object: Object, bits: u32) -> bool {
        let found = self.0.iter_mut().zip(&TABLE).find(|(_, row)| row.0 == object);
        found.map(|(stored, _)| *stored = bits).is_some()
    }
}

/// The highest sub-index, if `object` is sub-index 0 of an array of options.
pub fn highest_sub(object: Object) -> Option<u8> {
    TABLE.iter().filter(|row| object == Object::new(row.0.index, 0)).map(|row| row.0.sub).max()
}
