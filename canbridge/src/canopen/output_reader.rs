//! What a node holds in the objects of its first RPDO, read by SDO. A supervisor that starts has no other way to know.

use serde::{Deserialize, Serialize};

use super::{Direction, Entry, SdoReply, SdoRequest, Slot};

/// The cycles after which a node that gave no value is asked again.
const RETRY_CYCLES: u8 = 250;

/// It reads each entry of the mapping, and then the object that this names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputReader {
    /// The length of the RPDO, and how much of it has been read, in bits.
    length: u32,
    read: u32,
    outputs: u64,
    /// The sub-index of the next entry, and that entry once it has been read.
    sub: u8,
    entry: Option<Entry>,
    /// The cycles for which the reply is still awaited.
    awaited: u8,
}

impl OutputReader {
    pub fn new(bytes: u8) -> Self {
        Self { length: 8 * u32::from(bytes), read: 0, outputs: 0, sub: 1, entry: None, awaited: 0 }
    }

    /// The RPDO's payload as a little-endian number, once all of it has been read.
    pub fn outputs(&self) -> Option<u64> {
        (self.read >= self.length).then_some(self.outputs)
    }

    /// Counts a cycle, and gives any request that is due.
    pub fn cycle(&mut self) -> Option<SdoRequest> {
        let is_due = self.awaited == 0;
        self.awaited = if is_due { RETRY_CYCLES } else { self.awaited - 1 };
        is_due.then(|| self.request())
    }

    /// Tells whether `reply` was to its request.
    pub fn handle_reply(&mut self, reply: SdoReply) -> bool {
        let is_ours = self.awaited > 0 && self.request().is_answered_by(reply);
        if let (true, SdoReply::Value(_, value)) = (is_ours, reply) {
            match (self.entry, Entry(value.bits())) {
                (Some(entry), _) => self.append(entry, value.bits()),
                // The mapping has ended short of the length that the cell states.
                (None, entry) if entry.bits() == 0 => self.read = self.length,
                (None, entry) if entry.is_padding() => self.append(entry, 0),
                (None, entry) => self.entry = Some(entry),
            }
            self.awaited = 0;
        }
        is_ours
    }

    fn request(&self) -> SdoRequest {
        SdoRequest::Read(self.entry.map_or(Slot(Direction::Receive, 0).mapping(self.sub), Entry::object))
    }

    fn append(&mut self, entry: Entry, bits: u32) {
        let value = u64::from(bits) & !u64::MAX.unbounded_shl(entry.bits());
        self.outputs |= value.unbounded_shl(self.read);
        (self.read, self.sub, self.entry) = (self.read + entry.bits(), self.sub.saturating_add(1), None);
    }
}
