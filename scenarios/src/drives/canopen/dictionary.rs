//! The simulated drive's objects beyond those of its node: a device file's, or a few of its own.

use std::collections::BTreeMap;

use armwarden_canbridge::canopen::HOMING_METHOD;
use armwarden_canbridge::canopen::object::{self, Object, Value};
use armwarden_canbridge::canopen::{AbortCode, DeviceFile, SdoReply, SdoRequest};

const NAME: &[u8] = b"Armwarden simulated drive";

/// ZeroErr's: 1 opens the brake, whatever the drive's state.
pub const BRAKE_RELEASE: Object = Object::new(0x4602, 0);
pub const MAX_TORQUE: Object = Object::new(0x6072, 0);
pub const HOME_OFFSET: Object = Object::new(0x607C, 0);
pub const HOMING_SPEED: Object = Object::new(0x6099, 1);

/// Each object of a drive without a file, its size and its default. Those below 2000 are read-only.
const OWN: [(Object, u8, u32); 13] = [
    (Object::new(0x1000, 0), 4, 0x0002_0192), // a servo drive with the CiA 402 profile
    (Object::new(0x1018, 0), 1, 4),
    (Object::new(0x1018, 1), 4, 0), // no registered vendor
    (Object::new(0x1018, 2), 4, 1), // product, revision and serial number
    (Object::new(0x1018, 3), 4, 1),
    (Object::new(0x1018, 4), 4, 1),
    (Object::new(0x2000, 0), 4, 0), // stored, with no effect
    (BRAKE_RELEASE, 1, 0),
    (MAX_TORQUE, 2, u16::MAX as u32),
    (HOME_OFFSET, 4, 0),
    (HOMING_METHOD, 1, 0),
    (HOMING_SPEED, 4, 1000),
    (Object::new(0x6099, 2), 4, 1000),
];

#[derive(Clone, Debug)]
pub struct Dictionary {
    device: Option<DeviceFile>,
    /// At power-on, and now.
    defaults: BTreeMap<Object, Value>,
    values: BTreeMap<Object, Value>,
    /// The next segment of the name, while it is being read.
    segment: Option<u8>,
}

impl Dictionary {
    /// It is taken to hold what its cell has `stated` of it, wherever its file is silent.
    pub fn new(device: Option<DeviceFile>, node: u8, stated: BTreeMap<Object, Value>) -> Self {
        let defaults: BTreeMap<_, _> = match &device {
            Some(device) => {
                let value = |&object| {
                    let bits = match object {
                        object::VENDOR_ID => device.vendor_id,
                        _ => device.default_value(object, node).map(Value::bits),
                    };
                    let bits = bits.or(stated.get(&object).map(|value| value.bits())).unwrap_or(0);
                    Some((object, Value::new(bits, device.size_of(object)?)))
                };
                device.objects().keys().filter_map(value).collect()
            }
            None => OWN
                .map(|(object, size, bits)| (object, Value::new(bits, size)))
                .into_iter()
                .chain(stated)
                .collect(),
        };
        Self { values: defaults.clone(), defaults, device, segment: None }
    }

    pub fn reset(&mut self) {
        (self.values, self.segment) = (self.defaults.clone(), None);
    }

    /// Whether its file leaves `object` out.
    pub fn lacks(&self, object: Object) -> bool {
        self.device.as_ref().is_some_and(|device| !device.has(object))
    }

    /// The value of an object, or 0 if it has none.
    pub fn get(&self, object: Object) -> u32 {
        self.values.get(&object).map_or(0, |value| value.bits())
    }

    /// Why its device file rules `request` out, if it does.
    pub fn objection(&self, request: SdoRequest) -> Option<AbortCode> {
        let (SdoRequest::Read(object) | SdoRequest::Write(object, _)) = request else { return None };
        match (self.device.as_ref()?.objects().get(&object), request) {
            (None, _) => Some(AbortCode::NO_OBJECT),
            (Some(described), SdoRequest::Write(..)) if !described.writable => Some(AbortCode::READ_ONLY),
            // One maker's file gives it limits that no entry with a node id could meet.
            _ if object == object::HEARTBEAT_CONSUMER => None,
            (Some(described), SdoRequest::Write(_, value)) if !described.admits(value) => {
                Some(AbortCode::BAD_VALUE)
            }
            _ => None,
        }
    }

    pub fn serve(&mut self, request: SdoRequest) -> Option<SdoReply> {
        let segment = self.segment.take();
        let reply = match (request, self.values.get_mut(&request.object())) {
            (SdoRequest::Abort(..), _) => return None,
            (SdoRequest::Read(object::DEVICE_NAME), _) => {
                self.segment = Some(0);
                Ok(SdoReply::Segmented(object::DEVICE_NAME, Some(NAME.len() as u32)))
            }
            (SdoRequest::ReadSegment { toggle }, _) => self.read_segment(segment, toggle),
            (_, None) => Err(AbortCode::NO_OBJECT),
            (SdoRequest::Read(object), Some(value)) => Ok(SdoReply::Value(object, *value)),
            (SdoRequest::Write(object, _), _) if object.index < 0x2000 && self.device.is_none() => {
                Err(AbortCode::READ_ONLY)
            }
            (SdoRequest::Write(_, new), Some(value)) if new.sized_like(*value).size() != value.size() => {
                Err(AbortCode::WRONG_SIZE)
            }
            (SdoRequest::Write(object, new), Some(value)) => {
                *value = new.sized_like(*value);
                Ok(SdoReply::Written(object))
            }
        };
        Some(reply.unwrap_or_else(|code| request.refusal(code)))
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
