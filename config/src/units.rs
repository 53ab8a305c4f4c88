//! The units that a drive states for its speeds (60A9) and its accelerations (60AA).
//!
//! From the top, the bytes of such a code are a power of ten, a numerator and a denominator (CiA 303-2).

const INCREMENT: u8 = 0xB5;
const REVOLUTION: u8 = 0xB4;
/// maxon's own numerator.
const RPM: u8 = 0xC0;
const SECOND: u8 = 0x03;
const MINUTE: u8 = 0x47;
const SECOND_SQUARED: u8 = 0x57;

/// One count of a speed or an acceleration, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Counts(f64),
    MotorTurns(f64),
}

impl Unit {
    /// None for a code that is not known, such as one in degrees, whose meaning depends on the drive's set-up.
    pub fn decode(code: u32) -> Option<Self> {
        let [prefix, numerator, denominator, _] = code.to_be_bytes();
        let factor = 10f64.powi((prefix as i8).into());
        match (numerator, denominator) {
            (INCREMENT, SECOND | SECOND_SQUARED) => Some(Self::Counts(factor)),
            (REVOLUTION, SECOND | SECOND_SQUARED) => Some(Self::MotorTurns(factor)),
            (REVOLUTION, MINUTE) | (RPM, SECOND) => Some(Self::MotorTurns(factor / 60.0)),
            _ => None,
        }
    }

    /// In position counts, if that can be told.
    pub fn in_counts(self, counts_per_motor_turn: Option<f64>) -> Option<f64> {
        match self {
            Self::Counts(counts) => Some(counts),
            Self::MotorTurns(turns) => Some(turns * counts_per_motor_turn?),
        }
    }
}
