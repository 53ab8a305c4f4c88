//! One SDO exchange of a node's boot.

use super::object::{self, Object, Value};
use super::sdo::{AbortCode, SdoReply, SdoRequest};
use crate::family::{BootFault, Expected};

/// What is asked, and which answers will do.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub object: Object,
    action: Action,
    /// Whether the drive may lack the object.
    optional: bool,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Write(Value),
    /// Read what was written. The bits of the mask must be the same.
    ReadBack(Value, u32),
    /// Read what is never written.
    Expect(Expected),
}

impl Step {
    pub fn write(object: Object, value: impl Into<Value>) -> Self {
        Self { object, action: Action::Write(value.into()), optional: false }
    }

    pub fn expect(expected: Expected) -> Self {
        Self { object: expected.object, action: Action::Expect(expected), optional: false }
    }

    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// The read that follows this write.
    pub fn read_back(self, mask: u32) -> Self {
        let Action::Write(value) = self.action else { return self };
        Self { action: Action::ReadBack(value, mask), ..self }
    }

    pub fn verified(self) -> [Self; 2] {
        [self, self.read_back(u32::MAX)]
    }

    pub fn request(self) -> SdoRequest {
        match self.action {
            Action::Write(value) => SdoRequest::Write(self.object, value),
            Action::ReadBack(..) | Action::Expect(_) => SdoRequest::Read(self.object),
        }
    }

    /// Whether a boot may go on after `reply`.
    pub fn check(self, reply: SdoReply) -> Result<(), BootFault> {
        let Self { object, action, optional } = self;
        let may_be_fixed = optional || object::OWN_STOP.contains(&object);
        match (reply, action) {
            (SdoReply::Written(_), _) => Ok(()),
            (SdoReply::Abort(_, code), _) if optional && code.is_missing() => Ok(()),
            // It may have the right value already, which the next step reads.
            (SdoReply::Abort(_, AbortCode::READ_ONLY | AbortCode::WRONG_STATE), Action::Write(_))
                if may_be_fixed =>
            {
                Ok(())
            }
            (SdoReply::Abort(_, AbortCode::WRITE_ONLY), Action::ReadBack(..)) => Ok(()),
            (SdoReply::Abort(_, code), _) => Err(BootFault::Refused { object, code }),
            (SdoReply::Value(_, read), Action::ReadBack(value, mask)) => {
                // Some drives answer with four bytes, whatever the object's size.
                let (written, read) = (value.bits(), Value::new(read.bits(), value.size()).bits());
                let fault = BootFault::ReadBackDiffers { object, written, read };
                if (written ^ read) & mask == 0 { Ok(()) } else { Err(fault) }
            }
            (SdoReply::Value(_, read), Action::Expect(Expected { value, mask, .. })) => {
                let fault = BootFault::Unexpected { object, expected: value, read: read.bits() };
                if (Value::new(value, read.size()).bits() ^ read.bits()) & mask == 0 {
                    Ok(())
                } else {
                    Err(fault)
                }
            }
            _ => Err(BootFault::Refused { object, code: AbortCode::WRONG_SIZE }),
        }
    }
}
