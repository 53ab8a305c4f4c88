//! The node's SDO server, and the part of the object dictionary behind it.

use super::{Node, Orders, options};
use crate::Frame;
use crate::canopen::object::{self, Object, Value};
use crate::canopen::pdo::{Direction, Pdo, Slot};
use crate::canopen::sdo::{AbortCode, SdoReply, SdoRequest};
use crate::canopen::{Mapping, id};

/// What came of a request that the node answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Served {
    /// A read, or a change to the communication: nothing for the owner to do.
    Done,
    /// The master commanded something, with immediate effect.
    Orders(Orders),
    /// The master wrote a watchdog object or an option code.
    Option(Object),
    /// A write was aborted.
    Refused(AbortCode),
}

impl Node {
    /// Answers a request for one of the node's own objects. For any other it gives `None`, and the
    /// answer is up to the owner.
    pub fn serve(&mut self, request: SdoRequest, send: &mut impl FnMut(Frame)) -> Option<Served> {
        let (reply, served) = match request {
            SdoRequest::Read(object) => match self.read(object)? {
                Ok(value) => (SdoReply::Value(object, value), Served::Done),
                Err(code) => (request.refusal(code), Served::Done),
            },
            SdoRequest::Write(object, value) => {
                match self.read(object)?.and_then(|old| self.write(object, old, value.sized_like(old))) {
                    Ok(served) => (SdoReply::Written(object), served),
                    Err(code) => (request.refusal(code), Served::Refused(code)),
                }
            }
            SdoRequest::ReadSegment { .. } | SdoRequest::Abort(..) => return None,
        };
        self.reply(reply, send);
        Some(served)
    }

    pub fn reply(&self, reply: SdoReply, send: &mut impl FnMut(Frame)) {
        if self.is_responsive() {
            send(reply.frame(self.id));
        }
    }

    /// Whether `object` is one of its own.
    pub fn has(&mut self, object: Object) -> bool {
        self.read(object).is_some()
    }

    fn read(&mut self, object: Object) -> Option<Result<Value, AbortCode>> {
        if let Some(slot) = Slot::of(object) {
            let unused = Pdo::new(slot, self.id, &Mapping::default());
            return Some(self.pdo_mut(slot).map_or(&unused, |pdo| pdo).read(object));
        }
        Some(Ok(match object {
            object::HEARTBEAT_PERIOD => self.heartbeat_ms.into(),
            object::ERROR_HISTORY => u8::from(self.last_error.is_some()).into(),
            Object { index, sub } if index == object::ERROR_HISTORY.index => match self.last_error {
                Some(code) if sub == 1 => u32::from(code).into(),
                _ => return Some(Err(AbortCode::NO_SUB_INDEX)),
            },
            object::EMCY_ID => u32::from(id::of(id::EMCY, self.id)).into(),
            _ => (self.image.read(object))
                .or_else(|| self.options.read(object))
                .or_else(|| options::highest_sub(object).map(Value::from))?,
        }))
    }

    fn write(&mut self, object: Object, old: Value, new: Value) -> Result<Served, AbortCode> {
        if new.size() != old.size() {
            Err(AbortCode::WRONG_SIZE)
        } else if let Some(slot) = Slot::of(object) {
            self.configure(slot, object, new.bits()).map(|()| Served::Done)
        } else if object == object::HEARTBEAT_PERIOD {
            (self.heartbeat_ms, self.since_heartbeat_us) = (new.bits() as u16, 0);
            Ok(Served::Done)
        } else if object == object::ERROR_HISTORY {
            // It can only be emptied.
            if new.bits() != 0 {
                return Err(AbortCode::BAD_VALUE);
            }
            self.last_error = None;
            Ok(Served::Done)
        } else if Orders::size_of(object).is_some() {
            Ok(Served::Orders(Orders::of(object, new.bits())))
        } else if self.options.write(object, new.bits()) {
            Ok(Served::Option(object))
        } else if object == object::EMCY_ID && new == old {
            Ok(Served::Done)
        } else {
            Err(AbortCode::READ_ONLY)
        }
    }

    fn configure(&mut self, slot: Slot, object: Object, bits: u32) -> Result<(), AbortCode> {
        let (image, defaults) = (self.image.clone(), self.defaults.clone());
        let size_of = |object| match slot.0 {
            Direction::Receive => Orders::size_of(object),
            Direction::Transmit => image.read(object).map(Value::size).or(defaults.transmitted_size(object)),
        };
        if let Some(pdo) = self.pdo_mut(slot) {
            return pdo.write(object, bits, size_of);
        }
        // A master goes through every PDO in its device file, so those past ours exist, and stay off.
        let mut unused = Pdo::new(slot, self.id, &Mapping::default());
        unused.write(object, bits, size_of)?;
        if unused.id().is_none() { Ok(()) } else { Err(AbortCode::BAD_VALUE) }
    }

    fn pdo_mut(&mut self, Slot(direction, number): Slot) -> Option<&mut Pdo> {
        match direction {
            Direction::Receive => self.rpdos.get_mut(usize::from(number)),
            Direction::Transmit => self.tpdos.get_mut(usize::from(number)).map(|tpdo| &mut tpdo.pdo),
        }
    }
}
