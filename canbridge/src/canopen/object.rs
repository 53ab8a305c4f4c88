//! Entries of the object dictionary: their addresses and their values.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The address of an entry in a node's object dictionary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Object {
    /// The index.
    pub index: u16,
    /// The sub-index.
    pub sub: u8,
}

impl Object {
    /// The entry at `index` and `sub`.
    pub const fn new(index: u16, sub: u8) -> Self {
        Self { index, sub }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04X}:{:02X}", self.index, self.sub)
    }
}

pub const ERROR_REGISTER: Object = Object::new(0x1001, 0);
/// The number of errors in the history. The errors follow it.
pub const ERROR_HISTORY: Object = Object::new(0x1003, 0);
/// The time between two SYNCs, in µs.
pub const SYNC_PERIOD: Object = Object::new(0x1006, 0);
pub const DEVICE_NAME: Object = Object::new(0x1008, 0);
pub const GUARD_TIME: Object = Object::new(0x100C, 0);
pub const LIFE_TIME_FACTOR: Object = Object::new(0x100D, 0);
pub const EMCY_ID: Object = Object::new(0x1014, 0);
pub const HEARTBEAT_CONSUMER: Object = Object::new(0x1016, 1);
pub const HEARTBEAT_PERIOD: Object = Object::new(0x1017, 0);
pub const VENDOR_ID: Object = Object::new(0x1018, 1);
pub const CONNECTION_LOST_OPTION: Object = Object::new(0x6007, 0);
pub const ERROR_CODE: Object = Object::new(0x603F, 0);
pub const CONTROLWORD: Object = Object::new(0x6040, 0);
pub const STATUSWORD: Object = Object::new(0x6041, 0);
pub const QUICK_STOP_OPTION: Object = Object::new(0x605A, 0);
pub const DISABLE_OPERATION_OPTION: Object = Object::new(0x605C, 0);
pub const FAULT_OPTION: Object = Object::new(0x605E, 0);
/// The mode of operation.
pub const MODE: Object = Object::new(0x6060, 0);
pub const MODE_DISPLAY: Object = Object::new(0x6061, 0);
pub const POSITION: Object = Object::new(0x6064, 0);
pub const VELOCITY: Object = Object::new(0x606C, 0);
pub const TARGET_TORQUE: Object = Object::new(0x6071, 0);
pub const TORQUE: Object = Object::new(0x6077, 0);
pub const TARGET: Object = Object::new(0x607A, 0);
/// The most speed, acceleration and deceleration of a move in profile position mode.
pub const PROFILE: [Object; 3] = [Object::new(0x6081, 0), Object::new(0x6083, 0), Object::new(0x6084, 0)];
/// How hard a drive brakes by itself.
pub const QUICK_STOP_DECELERATION: Object = Object::new(0x6085, 0);
/// What sets the stop that a drive makes when its master is lost.
pub const OWN_STOP: [Object; 3] = [CONNECTION_LOST_OPTION, QUICK_STOP_OPTION, QUICK_STOP_DECELERATION];
/// How a drive finds its zero.
pub const HOMING_METHOD: Object = Object::new(0x6098, 0);
pub const VELOCITY_UNIT: Object = Object::new(0x60A9, 0);
pub const ACCELERATION_UNIT: Object = Object::new(0x60AA, 0);
pub const POSITION_OFFSET: Object = Object::new(0x60B0, 0);
pub const VELOCITY_OFFSET: Object = Object::new(0x60B1, 0);
pub const TORQUE_OFFSET: Object = Object::new(0x60B2, 0);
pub const INTERPOLATION_KIND: Object = Object::new(0x60C0, 0);
pub const POINT: Object = Object::new(0x60C1, 1);
pub const PERIOD_VALUE: Object = Object::new(0x60C2, 1);
pub const PERIOD_EXPONENT: Object = Object::new(0x60C2, 2);
pub const TARGET_VELOCITY: Object = Object::new(0x60FF, 0);
pub const SUPPORTED_MODES: Object = Object::new(0x6502, 0);

/// A value of one to four bytes. It converts from the integer type of the same size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    bits: u32,
    /// 0 if its sender did not say.
    size: u8,
}

impl Value {
    /// The lowest `size` bytes of `bits`; `size` is brought within 1 to 4.
    pub fn new(bits: u32, size: u8) -> Self {
        let size = size.clamp(1, 4);
        Self { bits: bits & (u32::MAX >> (32 - 8 * size)), size }
    }

    /// Four bytes, of which as many count as the object has that they are written to.
    pub fn without_size(bits: u32) -> Self {
        Self { bits, size: 0 }
    }

    /// Whether its sender said how many bytes it has.
    pub fn states_size(self) -> bool {
        self.size > 0
    }

    /// What it is for an object that holds `old`.
    #[must_use]
    pub fn sized_like(self, old: Self) -> Self {
        if self.states_size() { self } else { Self::new(self.bits, old.size()) }
    }

    /// The value, extended with zeros.
    pub fn bits(self) -> u32 {
        self.bits
    }

    /// The value, extended with its sign.
    pub fn signed(self) -> i32 {
        let unused = 32 - 8 * u32::from(self.size());
        (self.bits << unused) as i32 >> unused
    }

    /// The size in bytes.
    pub fn size(self) -> u8 {
        if self.states_size() { self.size } else { 4 }
    }
}

macro_rules! value_from {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Value {
            fn from(value: $integer) -> Self {
                Self::new(value as u32, size_of::<$integer>() as u8)
            }
        }
    )*};
}
value_from!(u8, i8, u16, i16, u32, i32);
