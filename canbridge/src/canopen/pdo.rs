//! Process data objects (CiA 301): their parameters and their mapping.

use serde::{Deserialize, Serialize};

use super::id;
use super::layout::Mapping;
use super::object::{Object, Value};
use super::sdo::AbortCode;

/// PDOs in each direction.
pub const SLOTS: usize = 4;
/// The bit of a COB-ID that switches the PDO off.
pub const OFF: u32 = 1 << 31;
/// The bit of a COB-ID that refuses remote requests.
pub const NO_REMOTE: u32 = 1 << 30;
/// The transmission type of a PDO that goes with every SYNC.
pub const EVERY_SYNC: u8 = 1;

pub const MAX_ENTRIES: usize = 8;
/// The distance from a PDO's parameter record to its mapping record.
const MAPPING_OFFSET: u16 = 0x200;

/// Which way a PDO goes, seen from the drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To it.
    Receive,
    /// From it.
    Transmit,
}

/// One of a node's PDOs, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub Direction, pub u16);

impl Slot {
    /// The four in each direction.
    pub fn all() -> impl Iterator<Item = Self> {
        [Direction::Receive, Direction::Transmit]
            .into_iter()
            .flat_map(|direction| (0..SLOTS as u16).map(move |number| Self(direction, number)))
    }

    /// The PDO that `object` configures, if any.
    pub fn of(object: Object) -> Option<Self> {
        let number = object.index % MAPPING_OFFSET;
        match object.index {
            0x1400..=0x17FF => Some(Self(Direction::Receive, number)),
            0x1800..=0x1BFF => Some(Self(Direction::Transmit, number)),
            _ => None,
        }
    }

    /// An entry of its communication parameters.
    pub fn parameter(self, sub: u8) -> Object {
        let first = if self.0 == Direction::Receive { 0x1400 } else { 0x1800 };
        Object::new(first + self.1, sub)
    }

    /// An entry of its mapping.
    pub fn mapping(self, sub: u8) -> Object {
        Object::new(self.parameter(0).index + MAPPING_OFFSET, sub)
    }

    /// The COB-ID in the predefined connection set.
    pub fn cob_id(self, node: u8) -> u32 {
        let (first, flags) =
            if self.0 == Direction::Receive { (id::RPDO1, 0) } else { (id::TPDO1, NO_REMOTE) };
        (u32::from(id::of(first, node)) + 0x100 * u32::from(self.1)) | flags
    }
}

/// A mapping entry: index, sub-index and length in bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry(pub u32);

impl Entry {
    /// The entry for so many `bits` of `object`.
    pub const fn new(object: Object, bits: u8) -> Self {
        Self((object.index as u32) << 16 | (object.sub as u32) << 8 | bits as u32)
    }

    /// What it maps.
    pub fn object(self) -> Object {
        Object::new((self.0 >> 16) as u16, (self.0 >> 8) as u8)
    }

    /// Its length.
    pub fn bits(self) -> u32 {
        self.0 & 0xFF
    }

    /// The lowest indices name data types, and only take up room.
    pub(super) fn is_padding(self) -> bool {
        self.object().index < 0x20
    }
}

/// One PDO's parameters and mapping.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pdo {
    cob_id: u32,
    pub transmission: u8,
    /// The least time between two event-driven transmissions, in 100 µs.
    pub inhibit_time: u16,
    /// The longest time between two event-driven transmissions, in ms; 0 for no limit.
    pub event_timer: u16,
    count: u8,
    entries: [Entry; MAX_ENTRIES],
}

impl Pdo {
    /// The PDO with its predefined identifier. With nothing mapped, it is off.
    pub fn new(slot: Slot, node: u8, Mapping { transmission, entries }: &Mapping) -> Self {
        let cob_id = if usize::from(slot.1) < SLOTS { slot.cob_id(node) } else { 0 };
        Self {
            cob_id: if entries.is_empty() { cob_id | OFF } else { cob_id },
            transmission: *transmission,
            inhibit_time: 0,
            event_timer: 0,
            count: entries.len() as u8,
            entries: std::array::from_fn(|i| entries.get(i).copied().unwrap_or_default()),
        }
    }

    /// The identifier, unless the PDO is off.
    pub fn id(&self) -> Option<u16> {
        active_id(self.cob_id).map(|id| id as u16)
    }

    pub fn is_synchronous(&self) -> bool {
        self.transmission <= 240
    }

    pub fn mapped(&self) -> impl Iterator<Item = Entry> {
        self.entries.iter().copied().take(self.count.into())
    }

    /// The payload's length in bytes.
    pub fn size(&self) -> usize {
        self.mapped().map(Entry::bits).sum::<u32>().div_ceil(8) as usize
    }

    /// The payload, as a little-endian number.
    pub fn pack(&self, read: impl Fn(Object) -> u32) -> u64 {
        pack(self.entries.get(..self.count.into()).unwrap_or_default(), read).0
    }

    /// Hands each mapped object to `write`, with its value in the lowest bits.
    pub fn unpack(&self, data: &[u8], mut write: impl FnMut(Object, u32)) {
        let mut payload = data.iter().rev().fold(0, |payload, &byte| payload << 8 | u64::from(byte));
        for entry in self.mapped() {
            write(entry.object(), payload as u32);
            payload = payload.unbounded_shr(entry.bits());
        }
    }

    /// Reads from the parameter or the mapping record.
    pub fn read(&self, object: Object) -> Result<Value, AbortCode> {
        Ok(match (is_mapping(object), object.sub) {
            (false, 0) => 6u8.into(),
            (false, 1) => self.cob_id.into(),
            (false, 2) => self.transmission.into(),
            (false, 3) => self.inhibit_time.into(),
            (false, 5) => self.event_timer.into(),
            // The SYNC start value: the SYNC counter is not used.
            (false, 6) => 0u8.into(),
            (false, _) => return Err(AbortCode::NO_SUB_INDEX),
            (true, 0) => self.count.into(),
            (true, sub) => self.entries.get(usize::from(sub) - 1).ok_or(AbortCode::NO_SUB_INDEX)?.0.into(),
        })
    }

    /// Writes to either record. `size_of` gives the bytes of each object that can be mapped here.
    pub fn write(
        &mut self,
        object: Object,
        bits: u32,
        size_of: impl Fn(Object) -> Option<u8>,
    ) -> Result<(), AbortCode> {
        match (is_mapping(object), object.sub) {
            (false, 0) => return Err(AbortCode::READ_ONLY),
            (false, 1) if active_id(bits).is_none_or(id::is_free_for_pdo) => self.cob_id = bits,
            (false, 2) if matches!(bits, 0..=240 | 254 | 255) => self.transmission = bits as u8,
            (false, 3) => self.inhibit_time = bits as u16,
            (false, 5) => self.event_timer = bits as u16,
            (false, 6) if bits == 0 => {}
            (false, _) => return Err(AbortCode::BAD_VALUE),
            (true, 0) => {
                let mapped = self.entries.get(..bits as usize);
                mapped
                    .filter(|mapped| mapped.iter().map(|entry| entry.bits()).sum::<u32>() <= 64)
                    .ok_or(AbortCode::PDO_TOO_LONG)?;
                self.count = bits as u8;
            }
            (true, _) if self.count != 0 => return Err(AbortCode::UNSUPPORTED_ACCESS),
            (true, sub) => {
                let entry = Entry(bits);
                let whole = size_of(entry.object()).is_some_and(|size| entry.bits() == 8 * u32::from(size));
                if !whole && !entry.is_padding() {
                    return Err(AbortCode::NOT_MAPPABLE);
                }
                *self.entries.get_mut(usize::from(sub) - 1).ok_or(AbortCode::NO_SUB_INDEX)? = entry;
            }
        }
        Ok(())
    }
}

/// The payload that `entries` make, as a little-endian number, and its length in bits.
pub fn pack(entries: &[Entry], read: impl Fn(Object) -> u32) -> (u64, u32) {
    let append = |(payload, offset): (u64, u32), entry: &Entry| {
        (payload | u64::from(read(entry.object())).unbounded_shl(offset), offset + entry.bits())
    };
    entries.iter().fold((0, 0), append)
}

/// The identifier in a COB-ID, unless it is switched off.
pub fn active_id(cob_id: u32) -> Option<u32> {
    (cob_id & OFF == 0).then_some(cob_id & !NO_REMOTE)
}

fn is_mapping(object: Object) -> bool {
    object.index & MAPPING_OFFSET != 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::canopen::object;

    const RPDO2: Slot = Slot(Direction::Receive, 1);

    fn remap(entries: &[u32]) -> Result<Pdo, AbortCode> {
        let mut pdo = Pdo::new(RPDO2, 1, &Mapping::default());
        let size_of = |object| (object == object::TARGET).then_some(4);
        for (sub, &entry) in (1..).zip(entries) {
            pdo.write(RPDO2.mapping(sub), entry, size_of)?;
        }
        pdo.write(RPDO2.mapping(0), entries.len() as u32, size_of).map(|()| pdo)
    }

    #[test]
    fn padding_takes_up_room() {
        let pdo = remap(&[0x0005_0008, 0x607A_0020]).unwrap();
        assert_eq!(pdo.size(), 5);
        let target = |object| if object == object::TARGET { 0x0403_0201 } else { 0 };
        assert_eq!(pdo.pack(target).to_le_bytes(), [0, 1, 2, 3, 4, 0, 0, 0]);
        let mut last = None;
        pdo.unpack(&[0xFF, 1, 2, 3, 4], |object, bits| last = Some((object, bits)));
        assert_eq!(last, Some((object::TARGET, 0x0403_0201)));
    }

    #[test]
    fn bad_mappings_are_refused() {
        assert_eq!(remap(&[0x607A_0010]), Err(AbortCode::NOT_MAPPABLE));
        assert_eq!(remap(&[0x2012_0020]), Err(AbortCode::NOT_MAPPABLE));
        assert_eq!(remap(&[0x607A_0020, 0x607A_0020, 0x0005_0008]), Err(AbortCode::PDO_TOO_LONG));
    }
}
