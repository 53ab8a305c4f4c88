//! How real makers' drives depart from CiA 402. These facts are stated apart from the supervisor's profiles, so that a
//! mistake in one does not cancel out.

use armwarden_canbridge::canopen::{DeviceFile, Object, Value, object};
use armwarden_canbridge::family::DriveProfile;

/// How an Elmo's buffer of points is organised. It interpolates only from a ring, which is 1.
pub const BUFFER_ORGANISATION: Object = Object::new(0x60C4, 3);
/// A Schunk sets bit 0 of this once it has found its commutation. It takes no target in the µs that it searches for that.
pub const EXTENDED_STATUS: Object = Object::new(0x2050, 0);
pub const COMMUTATION_SEARCH_US: u32 = 1_500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maker {
    Copley,
    Elmo,
    Festo,
    Maxon,
    Schunk,
    Technosoft,
}

impl Maker {
    /// The maker that a cell says its drive is from, by its file or else by its profile.
    pub fn of(device: Option<&DeviceFile>, profile: &DriveProfile) -> Option<Self> {
        if device.is_some_and(|device| device.vendor_name.to_lowercase().starts_with("schunk")) {
            return Some(Self::Schunk);
        }
        let stated = profile.expected.iter().find(|it| it.object == object::VENDOR_ID).map(|it| it.value);
        match device.and_then(|device| device.vendor_id).or(stated)? {
            0x1D => Some(Self::Festo),
            0x9A => Some(Self::Elmo),
            0xAB => Some(Self::Copley),
            0xFB => Some(Self::Maxon),
            0x1A3 => Some(Self::Technosoft),
            _ => None,
        }
    }

    /// One count of speed in counts/s, and one of acceleration in counts/s². An EPOS4's are of its motor's turns.
    pub fn units(self, counts_per_motor_turn: Option<f64>) -> Option<[f64; 2]> {
        match self {
            Self::Copley => Some([0.1, 10.0]),
            Self::Maxon => Some([counts_per_motor_turn? / 60.0; 2]),
            Self::Technosoft => Some([1e3 / 65_536.0, 1e6 / 65_536.0]),
            Self::Elmo | Self::Festo | Self::Schunk => None,
        }
    }

    /// Whether its drives take `value`, where their files allow more than they do.
    pub fn admits(self, object: Object, value: Value) -> bool {
        match (self, object) {
            (Self::Maxon, object::QUICK_STOP_OPTION) => value.signed() == 6,
            (Self::Maxon, object::CONNECTION_LOST_OPTION) => matches!(value.signed(), 2 | 3),
            (Self::Festo, object::INTERPOLATION_KIND) => value.signed() == -2,
            _ => true,
        }
    }
}
