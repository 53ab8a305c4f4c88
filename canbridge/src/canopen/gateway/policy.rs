//! Which objects of a real drive or accessory are open to the planner.

use crate::canopen::node::Node;
use crate::canopen::{Layout, Object};

/// Whether a proxy node answers for `object` by itself, so that a write to it reaches no drive.
pub fn is_answered_locally(object: Object) -> bool {
    Node::new(1, Layout::default()).has(object)
}

/// Whether only the maker's manual says what `object` does.
pub fn is_makers_own(object: Object) -> bool {
    (0x2000..0x6000).contains(&object.index)
}

/// Whether a write to `object` is relayed if the cell lists it.
///
/// Among the standard objects, only those that cannot change a motion or a stop qualify. That rules out
/// the communication and its watchdogs, store and restore, firmware, option codes, units, polarity, the
/// home offset, limits and the outputs. A maker's own objects are left to the integrator, except for the
/// brake controls that we know of.
pub fn may_allow_write(object: Object) -> bool {
    match object.index {
        // The windows and thresholds behind the status bits "target reached" and "speed zero".
        0x6067 | 0x6068 | 0x606D..=0x6070 => true,
        // The profile's shape and the homing parameters, for modes that the planner cannot start.
        0x6086 | 0x6098..=0x609A => true,
        // The touch probe.
        0x60B8 => true,
        _ => is_makers_own(object) && !works_a_brake(object),
    }
}

/// Whether a cell may have the supervisor set `object`. It sets the PDOs, the watchdog and the stops by itself.
pub fn may_pin(object: Object) -> bool {
    match object.index {
        // The SYNC period, the error behaviour, the profile's ramps, and the set-up of interpolation.
        0x1006 | 0x1029 | 0x6081..=0x6084 | 0x60C0 | 0x60C4 => true,
        index => index >= 0x2000 && !is_answered_locally(object) && !works_a_brake(object),
    }
}

/// Whether the planner may write `object` in maintenance, listed or not: store, the home offset and the homing parameters.
pub(super) fn may_calibrate(object: Object) -> bool {
    matches!(object.index, 0x1010 | 0x607C | 0x6098..=0x609A)
}

/// The profile's outputs, and the brakes of Yiyou, Pilz, maxon and ZeroErr drives.
fn works_a_brake(object: Object) -> bool {
    matches!((object.index, object.sub), (0x2014, 1) | (0x2060 | 0x3158 | 0x4602 | 0x60FE, _))
}
