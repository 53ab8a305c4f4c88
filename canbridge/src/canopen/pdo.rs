//! Process data objects (CiA 301): their parameters, their mapping, and the supervisor's own layout.

use serde::{Deserialize, Serialize};

use super::id;
use super::object::{self, Object, Value};
use super::sdo::AbortCode;

/// PDOs in each direction.
pub const SLOTS: usize = 4;
/// The bit of a COB-ID that switches the PDO off.
pub const OFF: u32 = 1 << 31;
/// The bit of a COB-ID that refuses remote requests.
pub const NO_REMOTE: u32 = 1 << 30;
/// The transmission type of a PDO that goes with every SYNC.
pub const EVERY_SYNC: u8 = 1;

const MAX_ENTRIES: usize = 8;
/// The distance from a PDO's parameter record to its mapping record.
const MAPPING_OFFSET: u16 = 0x200;

/// Which way a PDO goes, seen from the drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Receive,
    Transmit,
}

/// One of a node's PDOs, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub Direction, pub u16);

impl Slot {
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

    pub fn parameter(self, sub: u8) -> Object {
        let first = if self.0 == Direction::Receive { 0x1400 } else { 0x1800 };
        Object::new(first + self.1, sub)
    }

    pub fn mapping(self, sub: u8) -> Object {
        Object::new(self.parameter(0).index + MAPPING_OFFSET, sub)
    }

    /// The COB-ID in the predefined connection set.
    pub fn cob_id(self, node: u8) -> u32 {
        let (first, flags) =
            if self.0 == Direction::Receive { (id::RPDO1, 0) } else { (id::TPDO1, NO_REMOTE) };
        (u32::from(id::of(first, node)) + 0x100 * u32::from(self.1)) | flags
    }

    /// What the supervisor maps here. A PDO with nothing mapped is off.
    pub fn layout(self) -> &'static [Entry] {
        const COMMAND: [Entry; 2] = [Entry::new(object::CONTROLWORD, 16), Entry::new(object::TARGET, 32)];
        const STATUS: [Entry; 3] = [
            Entry::new(object::STATUSWORD, 16),
            Entry::new(object::POSITION, 32),
            Entry::new(object::MODE_DISPLAY, 8),
        ];
        const MOTION: [Entry; 2] = [Entry::new(object::VELOCITY, 32), Entry::new(object::TORQUE, 16)];
        match self {
            Self(Direction::Receive, 0) => &COMMAND,
            Self(Direction::Transmit, 0) => &STATUS,
            Self(Direction::Transmit, 1) => &MOTION,
            _ => &[],
        }
    }
}

/// A mapping entry: index, sub-index and length in bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry(pub u32);

impl Entry {
    const fn new(object: Object, bits: u8) -> Self {
        Self((object.index as u32) << 16 | (object.sub as u32) << 8 | bits as u32)
    }

    pub fn object(self) -> Object {
        Object::new((self.0 >> 16) as u16, (self.0 >> 8) as u8)
    }

    fn bits(self) -> u32 {
        self.0 & 0xFF
    }

    /// The lowest indices name data types, and only take up room.
    fn is_padding(self) -> bool {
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
    /// The PDO as the supervisor lays it out.
    pub fn new(slot: Slot, node: u8) -> Self {
        let layout = slot.layout();
        let cob_id = if usize::from(slot.1) < SLOTS { slot.cob_id(node) } else { 0 };
        Self {
            cob_id: if layout.is_empty() { cob_id | OFF } else { cob_id },
            transmission: EVERY_SYNC,
            inhibit_time: 0,
            event_timer: 0,
            count: layout.len() as u8,
            entries: std::array::from_fn(|i| layout.get(i).copied().unwrap_or_default()),
        }
    }

    /// The identifier, unless the PDO is off.
    pub fn id(&self) -> Option<u16> {
        active_id(self.cob_id).map(|id| id as u16)
    }

    pub fn is_synchronous(&self) -> bool {
        self.transmission <= 240
    }

    fn mapped(&self) -> impl Iterator<Item = Entry> {
        self.entries.iter().copied().take(self.count.into())
    }

    /// The payload's length in bytes.
    pub fn size(&self) -> usize {
        self.mapped().map(Entry::bits).sum::<u32>().div_ceil(8) as usize
    }

    /// The payload, as a little-endian number.
    pub fn pack(&self, read: impl Fn(Object) -> u32) -> u64 {
        let (mut payload, mut offset) = (0, 0);
        for entry in self.mapped() {
            payload |= u64::from(read(entry.object())).unbounded_shl(offset);
            offset += entry.bits();
        }
        payload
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

    const RPDO2: Slot = Slot(Direction::Receive, 1);

    fn remap(entries: &[u32]) -> Result<Pdo, AbortCode> {
        let mut pdo = Pdo::new(RPDO2, 1);
        let size_of = |object| (object == object::TARGET).then_some(4);
        for (sub, &entry) in (1..).zip(entries) {
            pdo.write(RPDO2.mapping(sub), entry, size_of)?;
        }
        pdo.write(RPDO2.mapping(0), entries.len() as u32, size_of).map(|()| pdo)
    }

    #[test]
    fn the_supervisors_layout() {
        let slots: Vec<_> = Slot::all().map(|slot| (Pdo::new(slot, 3).id(), slot.layout())).collect();
        assert_eq!(slots[0], (Some(0x203), &[0x6040_0010, 0x607A_0020].map(Entry)[..]));
        assert_eq!(slots[4], (Some(0x183), &[0x6041_0010, 0x6064_0020, 0x6061_0008].map(Entry)[..]));
        assert_eq!(slots[5], (Some(0x283), &[0x606C_0020, 0x6077_0010].map(Entry)[..]));
        assert_eq!(slots.iter().filter(|(id, _)| id.is_some()).count(), 3);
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
