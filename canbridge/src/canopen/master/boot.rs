//! The SDO transfers that configure a drive, and what can go wrong with them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::canopen::object::{self, Object, Value};
use crate::canopen::pdo::{self, Slot};
use crate::canopen::sdo::{AbortCode, SdoReply, SdoRequest};
use crate::canopen::{CSP_MODE, CSP_SUPPORTED, micros};

/// Why a drive is not ready. The master keeps trying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum BootFault {
    /// An SDO request went unanswered.
    #[error("the drive does not answer; check its power, cable, node id and bit rate")]
    NoAnswer,
    /// The drive aborted a transfer.
    #[error(
        "the drive refused object {object} with abort code {code}; look both up in its manual, and unlock \
         the object with the maker's tool"
    )]
    Refused {
        /// What was accessed.
        object: Object,
        /// The drive's reason.
        code: AbortCode,
    },
    /// The drive accepted a value, and holds another.
    #[error(
        "object {object} reads back as {read:#X} after {written:#X} was written; check its range in the \
         drive's manual, and that no other master is on the bus"
    )]
    ReadBackDiffers {
        /// What was written to.
        object: Object,
        /// The value sent.
        written: u32,
        /// The value found.
        read: u32,
    },
    /// The drive could not notice the supervisor's death.
    #[error(
        "the drive has no heartbeat consumer (object 1016), so it would not stop if the supervisor died; \
         use a drive or firmware that has one"
    )]
    NoHeartbeatConsumer,
    /// The drive lacks the one mode that is supervised.
    #[error(
        "the drive does not offer cyclic synchronous position mode (8); use a drive or firmware that does"
    )]
    CspUnsupported,
    /// The drive took its configuration, and sends no PDOs.
    #[error(
        "the drive is configured but sends no feedback; check its cable, and that it listens to SYNC 080"
    )]
    NoFeedback,
}

/// The values that differ from drive to drive, or from cell to cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    pub node: u8,
    /// The node to watch and the timeout, as object 1016 has them.
    pub heartbeat_consumer: u32,
    /// The cycle in seconds, as a value and a power of ten.
    pub period: (u8, i8),
    pub quick_stop_deceleration: u32,
    #[serde(default)]
    pub no_torque: bool,
}

/// `cycle` as object 60C2 has it: in milliseconds where that is exact, as some drives know nothing else.
pub fn period(cycle: Duration) -> (u8, i8) {
    let (mut value, mut exponent) = (micros(cycle), -6);
    while value > 255 || (value % 10 == 0 && exponent < -3) {
        (value, exponent) = (value.saturating_add(5) / 10, exponent + 1);
    }
    (value as u8, exponent)
}

/// One SDO exchange.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    object: Object,
    value: Value,
    /// For a read, the bits that must equal those of `value`; `None` for a write.
    compare: Option<u32>,
    /// Whether the drive may lack the object.
    optional: bool,
}

impl Step {
    fn write(object: Object, value: impl Into<Value>) -> Self {
        Self { object, value: value.into(), compare: None, optional: false }
    }

    fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    fn read(self, compare: u32) -> Self {
        Self { compare: Some(compare), ..self }
    }

    fn verified(self) -> [Self; 2] {
        [self, self.read(u32::MAX)]
    }

    pub fn request(self) -> SdoRequest {
        match self.compare {
            Some(_) => SdoRequest::Read(self.object),
            None => SdoRequest::Write(self.object, self.value),
        }
    }

    /// Whether the boot may go on after `reply`.
    pub fn judge(self, reply: SdoReply) -> Result<(), BootFault> {
        let Self { object, value, compare, optional } = self;
        let fault = match reply {
            SdoReply::Written(_) => return Ok(()),
            SdoReply::Abort(_, code) if optional && code.is_missing() => return Ok(()),
            SdoReply::Abort(_, code) => BootFault::Refused { object, code },
            SdoReply::Value(_, read) => {
                // Some drives answer with four bytes, whatever the object's size.
                let (written, read) = (value.bits(), Value::new(read.bits(), value.size()).bits());
                if (written ^ read) & compare.unwrap_or(u32::MAX) == 0 {
                    return Ok(());
                }
                BootFault::ReadBackDiffers { object, written, read }
            }
            SdoReply::Segmented(..) | SdoReply::Segment { .. } => {
                BootFault::Refused { object, code: AbortCode::WRONG_SIZE }
            }
        };
        Err(match (object, fault) {
            (object::HEARTBEAT_CONSUMER, BootFault::Refused { code, .. }) if code.is_missing() => {
                BootFault::NoHeartbeatConsumer
            }
            (object::MODE, BootFault::Refused { code: AbortCode::BAD_VALUE, .. })
            | (object::MODE | object::SUPPORTED_MODES, BootFault::ReadBackDiffers { .. }) => {
                BootFault::CspUnsupported
            }
            _ => fault,
        })
    }
}

impl Setup {
    /// Every exchange of the boot, in order.
    pub fn steps(self) -> impl Iterator<Item = Step> {
        let has_csp = Step::write(object::SUPPORTED_MODES, CSP_SUPPORTED).optional().read(CSP_SUPPORTED);
        let required = [
            Step::write(object::MODE, CSP_MODE),
            Step::write(object::HEARTBEAT_CONSUMER, self.heartbeat_consumer),
        ];
        let optional = [
            Step::write(object::PERIOD_VALUE, self.period.0),
            Step::write(object::PERIOD_EXPONENT, self.period.1),
            Step::write(object::CONNECTION_LOST_OPTION, 3i16), // quick stop
            Step::write(object::QUICK_STOP_OPTION, 6i16),      // ramp down, then hold
            Step::write(object::DISABLE_OPERATION_OPTION, 1i16), // ramp down first
            Step::write(object::FAULT_OPTION, 2i16),           // ramp down as in a quick stop
            Step::write(object::QUICK_STOP_DECELERATION, self.quick_stop_deceleration),
            Step::write(object::POSITION_OFFSET, 0i32),
            Step::write(object::VELOCITY_OFFSET, 0i32),
            Step::write(object::TORQUE_OFFSET, 0i16),
        ];
        // All PDOs go off before any comes on, since an earlier master may have swapped their identifiers.
        let used = Slot::all().filter(|slot| !slot.layout().is_empty());
        std::iter::once(has_csp)
            .chain(Slot::all().flat_map(move |slot| self.switch_off(slot)))
            .chain(used.flat_map(move |slot| self.lay_out(slot)))
            .chain(required.into_iter().chain(optional.map(Step::optional)).flat_map(Step::verified))
    }

    fn switch_off(self, slot: Slot) -> impl Iterator<Item = Step> {
        let off = Step::write(slot.parameter(1), slot.cob_id(self.node) | pdo::OFF).optional();
        std::iter::once(off).chain(slot.layout().is_empty().then_some(off.read(pdo::OFF)))
    }

    fn lay_out(self, slot: Slot) -> impl Iterator<Item = Step> {
        let layout =
            slot.layout().iter().filter(move |entry| !self.no_torque || entry.object() != object::TORQUE);
        let count = Step::write(slot.mapping(0), layout.clone().count() as u8);
        let entries = (1..).zip(layout).map(move |(sub, entry)| Step::write(slot.mapping(sub), entry.0));
        let transmission = Step::write(slot.parameter(2), pdo::EVERY_SYNC);
        let on = Step::write(slot.parameter(1), slot.cob_id(self.node));
        std::iter::once(Step::write(slot.mapping(0), 0u8))
            .chain(entries.chain([count, transmission]).flat_map(Step::verified))
            .chain([on, on.read(!pdo::NO_REMOTE)])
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
