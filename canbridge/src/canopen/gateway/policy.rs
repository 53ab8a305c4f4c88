//! Which objects of a real drive a cell may open to the planner.

/// Whether a write to this object is relayed if the cell lists it.
///
/// Among the standard objects, only those that cannot change a motion or a stop qualify. That rules out
/// the communication and its watchdogs, store and restore, firmware, option codes, units, polarity, the
/// home offset, limits and the outputs that work a brake. What a maker's own object does only its
/// manual says, so those are left to the integrator, except for the brake controls that we know of.
pub fn may_allow_write(index: u16, sub: u8) -> bool {
    match (index, sub) {
        // The brakes of Yiyou, maxon and ZeroErr drives.
        (0x2014, 1) | (0x3158 | 0x4602, _) => false,
        (0x2000..=0x5FFF, _) => true,
        // The windows and thresholds behind the status bits "target reached" and "speed zero".
        (0x6067 | 0x6068 | 0x606D..=0x6070, _) => true,
        // The profile's shape and the homing parameters, for modes that are never started.
        (0x6086 | 0x6098..=0x609A, _) => true,
        // The touch probe.
        (0x60B8, _) => true,
        _ => false,
    }
}
