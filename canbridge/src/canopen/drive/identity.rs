//! The simulated drive's own objects: what it says it is, and one that a master may write.

use serde::{Deserialize, Serialize};

use crate::canopen::object::{self, Object, Value};
use crate::canopen::{AbortCode, SdoReply, SdoRequest};

const NAME: &[u8] = b"Armwarden simulated drive";
/// A servo drive with the CiA 402 profile.
const DEVICE_TYPE: u32 = 0x0002_0192;
/// Four bytes that are stored and have no effect.
const USER_VALUE: Object = Object::new(0x2000, 0);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    user_value: u32,
    /// The next segment of the name, while it is being read.
    segment: Option<u8>,
}

impl Identity {
    pub fn serve(&mut self, request: SdoRequest, node: u8) -> Option<SdoReply> {
        let segment = self.segment.take();
        let reply = match request {
            SdoRequest::Abort(..) => return None,
            SdoRequest::Read(object::DEVICE_NAME) => {
                self.segment = Some(0);
                Ok(SdoReply::Segmented(object::DEVICE_NAME, Some(NAME.len() as u32)))
            }
            SdoRequest::ReadSegment { toggle } => self.read_segment(segment, toggle),
            SdoRequest::Read(object) => self.read(object, node).map(|value| SdoReply::Value(object, value)),
            SdoRequest::Write(USER_VALUE, value) if value.size() == 4 => {
                self.user_value = value.bits();
                Ok(SdoReply::Written(USER_VALUE))
            }
            SdoRequest::Write(USER_VALUE, _) => Err(AbortCode::WRONG_SIZE),
            SdoRequest::Write(object::DEVICE_NAME, _) => Err(AbortCode::READ_ONLY),
            SdoRequest::Write(object, _) => self.read(object, node).and(Err(AbortCode::READ_ONLY)),
        };
        Some(reply.unwrap_or_else(|code| request.refusal(code)))
    }

    fn read(&self, object: Object, node: u8) -> Result<Value, AbortCode> {
        Ok(match (object.index, object.sub) {
            _ if object == USER_VALUE => self.user_value.into(),
            (0x1000, 0) => DEVICE_TYPE.into(),
            (0x1018, 0) => 4u8.into(),
            (0x1018, 1) => 0u32.into(),            // no registered vendor
            (0x1018, 2 | 3) => 1u32.into(),        // product and revision
            (0x1018, 4) => u32::from(node).into(), // serial number
            (0x1018, _) => return Err(AbortCode::NO_SUB_INDEX),
            _ => return Err(AbortCode::NO_OBJECT),
        })
    }

    fn read_segment(&mut self, number: Option<u8>, toggle: bool) -> Result<SdoReply, AbortCode> {
        let number = number.ok_or(AbortCode::BAD_COMMAND)?;
        if toggle != (number % 2 == 1) {
            return Err(AbortCode::TOGGLE);
        }
        let rest = NAME.get(7 * usize::from(number)..).unwrap_or_default();
        let last = rest.len() <= 7;
        self.segment = (!last).then(|| number + 1);
        Ok(SdoReply::segment(toggle, last, rest))
    }
}
