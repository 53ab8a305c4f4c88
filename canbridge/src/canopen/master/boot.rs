//! The SDO transfers that configure a drive, and what can go wrong with them.

use std::time::Duration;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::canopen::object::{self, Object, Value};
use crate::canopen::pdo::{self, Slot};
use crate::canopen::sdo::{AbortCode, SdoReply};
use crate::canopen::step::Step;
use crate::canopen::{Layout, Mapping, support_bit};
use crate::family::{AxisSettings, BootFault, DriveMode, Expected, MAX_LISTED, OwnStop, Settings, micros};

/// A watchdog is fed this many times before it would run out.
pub const FEEDS_PER_TIMEOUT: u32 = 4;

/// What one drive is set up with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    pub node: u8,
    pub mode: DriveMode,
    pub layout: Layout,
    /// The drive has no heartbeat consumer, so it is to watch node guarding instead.
    pub guarded: bool,
    /// The makers whose drives need a profile that this one was not given.
    #[serde(default)]
    pub other_vendors: ArrayVec<u32, MAX_LISTED>,
    #[serde(default)]
    expected: ArrayVec<Expected, MAX_LISTED>,
    #[serde(default)]
    pub ready: Option<Expected>,
    #[serde(default)]
    own_stop: OwnStop,
    own_node: u8,
    watchdog_ms: u32,
    /// The cycle in seconds, as a value and a power of ten.
    period: (u8, i8),
    quick_stop_deceleration: u32,
    quick_stop_option: i16,
    pinned: ArrayVec<(Object, Value), MAX_LISTED>,
}

/// The time after which a drive stops by itself. Zero would mean never, which these drives are not allowed.
pub fn watchdog_ms(settings: &Settings) -> u32 {
    settings.watchdog.map_or(u32::MAX, micros).div_ceil(1000).clamp(1, u16::MAX.into())
}

/// `cycle` as object 60C2 has it: in milliseconds where that is exact, as some drives know nothing else.
fn period(cycle: Duration) -> (u8, i8) {
    let (mut value, mut exponent) = (micros(cycle), -6);
    while value > 255 || (value % 10 == 0 && exponent < -3) {
        (value, exponent) = (value.saturating_add(5) / 10, exponent + 1);
    }
    (value as u8, exponent)
}

impl Step {
    /// As [`check`](Self::check), with the fault that it means for a drive in `mode`.
    pub fn judge(self, reply: SdoReply, mode: DriveMode) -> Result<(), BootFault> {
        self.check(reply).map_err(|fault| match (self.object, fault) {
            (
                object::HEARTBEAT_CONSUMER | object::GUARD_TIME | object::LIFE_TIME_FACTOR,
                BootFault::Refused { code, .. },
            ) if code.is_missing() => BootFault::NoWatchdog,
            (object, BootFault::Refused { code, .. })
                if code.is_missing() && object::OWN_STOP.contains(&object) =>
            {
                BootFault::StopUnknown { object }
            }
            (object::MODE, BootFault::Refused { code: AbortCode::BAD_VALUE, .. })
            | (object::MODE, BootFault::ReadBackDiffers { .. })
            | (object::SUPPORTED_MODES, BootFault::Unexpected { .. }) => BootFault::ModeUnsupported(mode),
            _ => fault,
        })
    }
}

impl Setup {
    pub fn new(axis: &AxisSettings, settings: &Settings) -> Self {
        Self {
            node: axis.node,
            mode: settings.mode,
            layout: Layout::own(settings),
            guarded: false,
            other_vendors: axis.profile.other_vendors.iter().copied().take(MAX_LISTED).collect(),
            expected: axis.profile.expected.iter().copied().take(MAX_LISTED).collect(),
            ready: axis.profile.ready,
            own_stop: axis.profile.own_stop,
            own_node: settings.own_node,
            watchdog_ms: watchdog_ms(settings),
            period: period(settings.cycle),
            quick_stop_deceleration: axis.quick_stop_deceleration,
            // After its ramp it closes its brake, which no stray "enable operation" undoes; or else it holds.
            quick_stop_option: if axis.has_brake && !axis.profile.holds_after_quick_stop { 2 } else { 6 },
            pinned: settings.pinned_on(axis.node).collect(),
        }
    }

    /// Every exchange of the boot, in order.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let supported = support_bit(self.mode.code());
        let has_mode = Expected { object: object::SUPPORTED_MODES, value: supported, mask: supported };
        let pinned = self.pinned.iter().map(|&(object, value)| Step::write(object, value));
        let guard_time_ms = self.watchdog_ms.div_ceil(FEEDS_PER_TIMEOUT) as u16;
        let required = [
            Some(Step::write(object::MODE, self.mode.code())),
            (!self.guarded).then(|| {
                Step::write(object::HEARTBEAT_CONSUMER, u32::from(self.own_node) << 16 | self.watchdog_ms)
            }),
            // A node that produces heartbeats does no life guarding.
            self.guarded.then(|| Step::write(object::HEARTBEAT_PERIOD, 0u16).optional()),
            self.guarded.then(|| Step::write(object::GUARD_TIME, guard_time_ms)),
            self.guarded.then(|| Step::write(object::LIFE_TIME_FACTOR, FEEDS_PER_TIMEOUT as u8)),
        ];
        let options = [
            Step::write(object::PERIOD_VALUE, self.period.0),
            Step::write(object::PERIOD_EXPONENT, self.period.1),
            Step::write(object::CONNECTION_LOST_OPTION, 3i16), // quick stop
            Step::write(object::QUICK_STOP_OPTION, self.quick_stop_option),
            Step::write(object::DISABLE_OPERATION_OPTION, 1i16), // ramp down first
            Step::write(object::FAULT_OPTION, 2i16),             // ramp down as in a quick stop
            Step::write(object::QUICK_STOP_DECELERATION, self.quick_stop_deceleration),
            Step::write(object::POSITION_OFFSET, 0i32),
            Step::write(object::VELOCITY_OFFSET, 0i32),
            Step::write(object::TORQUE_OFFSET, 0i16),
        ];
        let is_pinned = |step: &Step| self.pinned.iter().any(|pinned| pinned.0 == step.object);
        let linear = Some(Step::write(object::INTERPOLATION_KIND, 0i16))
            .filter(|step| self.mode == DriveMode::Ip && !is_pinned(step));
        let options = options.into_iter().chain(linear).map(|step| {
            let is_needed = self.own_stop == OwnStop::Configured && object::OWN_STOP.contains(&step.object);
            if is_needed { step } else { step.optional() }
        });
        // All PDOs go off before any comes on, since an earlier master may have swapped their identifiers.
        (self.expected.iter().copied().map(Step::expect))
            .chain([Step::expect(has_mode).optional()])
            .chain(Slot::all().flat_map(|slot| self.switch_off(slot)))
            .chain(self.layout.used().flat_map(|(slot, mapping)| self.lay_out(slot, mapping)))
            .chain(pinned.chain(required.into_iter().flatten()).chain(options).flat_map(Step::verified))
    }

    fn switch_off(&self, slot: Slot) -> impl Iterator<Item = Step> {
        let off = Step::write(slot.parameter(1), slot.cob_id(self.node) | pdo::OFF).optional();
        std::iter::once(off).chain(self.layout[slot].entries.is_empty().then_some(off.read_back(pdo::OFF)))
    }

    fn lay_out(&self, slot: Slot, mapping: &Mapping) -> impl Iterator<Item = Step> {
        let count = Step::write(slot.mapping(0), mapping.entries.len() as u8);
        let entries =
            (1..).zip(&mapping.entries).map(move |(sub, entry)| Step::write(slot.mapping(sub), entry.0));
        let transmission = Step::write(slot.parameter(2), mapping.transmission);
        let on = Step::write(slot.parameter(1), slot.cob_id(self.node));
        std::iter::once(Step::write(slot.mapping(0), 0u8))
            .chain(entries.chain([count, transmission]).flat_map(Step::verified))
            .chain([on, on.read_back(!pdo::NO_REMOTE)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_prefer_milliseconds() {
        let periods = [10_000, 4_000, 2_500, 125, 3_333, 500_000].map(|us| period(Duration::from_micros(us)));
        assert_eq!(periods, [(10, -3), (4, -3), (25, -4), (125, -6), (33, -4), (50, -2)]);
    }
}
