//! The registers that decide what a frame means.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::wire::{FULL_12_BITS, FULL_16_BITS};
use super::{KD_PER_COUNT, KP_PER_COUNT};
use crate::family::{DriveMode, Target};

/// One of a drive's settings, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Register(pub u8);

impl Register {
    /// The identifier of its replies.
    pub const REPLY_ID: Self = Self(7);
    /// The identifier of its commands.
    pub const NODE: Self = Self(8);
    /// After how many ticks without a frame it falls limp; 0 for never.
    pub const TIMEOUT: Self = Self(9);
    /// Its control mode.
    pub const MODE: Self = Self(10);
    /// The range of positions, in rad either way.
    pub const PMAX: Self = Self(21);
    /// The range of speeds, in rad/s.
    pub const VMAX: Self = Self(22);
    /// The range of torques, in N m.
    pub const TMAX: Self = Self(23);

    /// One tick of the timeout, in µs.
    pub const TICK_US: u32 = 50;

    /// The number that `bits` stand for in this register.
    pub fn decode(self, bits: u32) -> f32 {
        if matches!(self.0, 7..=10 | 13..=16 | 35 | 36) { bits as f32 } else { f32::from_bits(bits) }
    }

    /// Whether two values are the same, as far as the maker's tools print them.
    pub(super) fn agrees(self, one: u32, other: u32) -> bool {
        (self.decode(one) - self.decode(other)).abs() <= 1e-5 * self.decode(one).abs()
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match *self {
            Self::TIMEOUT => "timeout",
            Self::MODE => "control mode",
            Self::PMAX => "PMAX",
            Self::VMAX => "VMAX",
            Self::TMAX => "TMAX",
            _ => return write!(f, "register {}", self.0),
        };
        write!(f, "{name} (register {})", self.0)
    }
}

/// How one drive is set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Motor {
    /// The identifier of its replies.
    pub reply_id: u16,
    /// PMAX, VMAX and TMAX: the ends of its ranges of position, speed and torque.
    pub ranges: [f64; 3],
}

impl Motor {
    /// One count of position, speed and torque, in rad, rad/s and N m.
    pub fn units(&self) -> [f64; 3] {
        let [position, speed, torque] = self.ranges;
        let twelve_bits = f64::from(FULL_12_BITS);
        [2.0 * position / f64::from(FULL_16_BITS), speed / twelve_bits, torque / twelve_bits]
    }

    /// The torque, in N m, that `target` gives while the motor stands at `position`.
    pub fn torque_at_rest(&self, target: &Target, position: i32) -> f64 {
        let [rad, rad_per_s, newton_metres] = self.units();
        f64::from(target.kp) * KP_PER_COUNT * (f64::from(target.position) - f64::from(position)) * rad
            + f64::from(target.kd) * KD_PER_COUNT * f64::from(target.speed) * rad_per_s
            + f64::from(target.effort) * newton_metres
    }

    /// What a drive with this set-up holds in `register`, if the set-up says.
    pub fn read(&self, node: u8, register: Register) -> Option<u32> {
        let [position, speed, torque] = self.ranges.map(|range| (range as f32).to_bits());
        Some(match register {
            Register::REPLY_ID => self.reply_id.into(),
            Register::NODE => node.into(),
            Register::MODE => DriveMode::Mit.code() as u32,
            Register::PMAX => position,
            Register::VMAX => speed,
            Register::TMAX => torque,
            _ => return None,
        })
    }
}
