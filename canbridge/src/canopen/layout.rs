//! What a node's PDOs carry.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::node::{Image, Orders};
use super::object::{self, Object};
use super::pdo::{self, Direction, EVERY_SYNC, Entry, MAX_ENTRIES, SLOTS, Slot};
use crate::family::{DriveMode, Settings};

/// One PDO, on its predefined identifier.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    /// Its transmission type: up to 240 goes with SYNC, and 254 or 255 at once.
    pub transmission: u8,
    /// What it carries. With nothing, it is off.
    pub entries: ArrayVec<Entry, MAX_ENTRIES>,
}

impl Default for Mapping {
    fn default() -> Self {
        Self { transmission: EVERY_SYNC, entries: ArrayVec::new() }
    }
}

impl Mapping {
    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.entries.iter().map(|entry| entry.bits()).sum::<u32>().div_ceil(8) as usize
    }
}

/// All the PDOs of a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout([[Mapping; SLOTS]; 2]);

impl Layout {
    /// What the supervisor maps on a real drive.
    pub fn own(settings: &Settings) -> Self {
        use object::*;
        let feed_forward: &[_] = match settings.mode {
            DriveMode::Csp if settings.feed_forward => &[VELOCITY_OFFSET, TORQUE_OFFSET],
            DriveMode::Csv if settings.feed_forward => &[TORQUE_OFFSET],
            _ => &[],
        };
        let motion: &[_] = if settings.torque { &[VELOCITY, TORQUE] } else { &[VELOCITY] };
        let mapping = |objects: &[Object]| Mapping {
            entries: objects.iter().filter_map(|&object| Entry::whole(object)).collect(),
            ..Mapping::default()
        };
        Self([
            [&[CONTROLWORD, target_of(settings.mode)][..], feed_forward, &[], &[]].map(mapping),
            [&[STATUSWORD, POSITION, MODE_DISPLAY][..], motion, &[], &[]].map(mapping),
        ])
    }

    /// The layout in a dictionary whose entries `value` gives.
    pub fn read(value: impl Fn(Object) -> Option<u32>) -> Self {
        let mut layout = Self::default();
        for slot in Slot::all().filter(|slot| value(slot.parameter(1)).is_none_or(|id| id & pdo::OFF == 0)) {
            let count = value(slot.mapping(0)).unwrap_or(0).min(MAX_ENTRIES as u32) as u8;
            layout[slot] = Mapping {
                transmission: value(slot.parameter(2)).map_or(EVERY_SYNC, |kind| kind as u8),
                entries: (1..=count).filter_map(|sub| value(slot.mapping(sub))).map(Entry).collect(),
            };
        }
        layout
    }

    /// Each PDO that is on.
    pub fn used(&self) -> impl Iterator<Item = (Slot, &Mapping)> {
        Slot::all().map(|slot| (slot, &self[slot])).filter(|(_, mapping)| !mapping.entries.is_empty())
    }

    /// Whether a PDO carries the target of `mode` to the drive.
    pub fn streams(&self, mode: DriveMode) -> bool {
        self.0[0].iter().flat_map(|mapping| &mapping.entries).any(|entry| entry.object() == target_of(mode))
    }

    /// The size in bytes with which a TPDO here carries `object`.
    pub(super) fn transmitted_size(&self, object: Object) -> Option<u8> {
        let mut entries = self.0[1].iter().flat_map(|mapping| &mapping.entries);
        entries.find(|entry| entry.object() == object).map(|entry| (entry.bits() / 8) as u8)
    }
}

impl std::ops::Index<Slot> for Layout {
    type Output = Mapping;

    fn index(&self, Slot(direction, number): Slot) -> &Mapping {
        &self.0[direction as usize][usize::from(number) % SLOTS]
    }
}

impl std::ops::IndexMut<Slot> for Layout {
    fn index_mut(&mut self, Slot(direction, number): Slot) -> &mut Mapping {
        &mut self.0[direction as usize][usize::from(number) % SLOTS]
    }
}

impl Entry {
    /// The entry for all of `object`, if it is one that a proxy node has.
    pub fn whole(object: Object) -> Option<Self> {
        Image::default().read(object).map(|value| Self::new(object, 8 * value.size()))
    }

    /// Whether a proxy node does its job in a PDO that goes this way.
    pub fn is_served(self, direction: Direction) -> bool {
        let is_order = Orders::size_of(self.object()).is_some();
        self.is_padding()
            || Self::whole(self.object()) == Some(self) && (is_order || direction == Direction::Transmit)
    }
}

/// The object that holds the target of a CiA 402 mode.
pub(super) fn target_of(mode: DriveMode) -> Object {
    match mode {
        DriveMode::Csp | DriveMode::Mit => object::TARGET,
        DriveMode::Ip => object::POINT,
        DriveMode::Csv => object::TARGET_VELOCITY,
        DriveMode::Cst => object::TARGET_TORQUE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_supervisors_own() {
        let entries = |mode, feed_forward| {
            let layout = Layout::own(&Settings { mode, feed_forward, torque: true, ..Settings::default() });
            layout
                .used()
                .map(|(_, it)| it.entries.iter().map(|entry| entry.0).collect())
                .collect::<Vec<Vec<_>>>()
        };
        let feedback = [vec![0x6041_0010, 0x6064_0020, 0x6061_0008], vec![0x606C_0020, 0x6077_0010]];
        assert_eq!(entries(DriveMode::Ip, true), [&[vec![0x6040_0010, 0x60C1_0120]], &feedback[..]].concat());
        assert_eq!(entries(DriveMode::Csv, true)[..2], [vec![0x6040_0010, 0x60FF_0020], vec![0x60B2_0010]]);
        assert_eq!(entries(DriveMode::Cst, false)[0], [0x6040_0010, 0x6071_0010]);
    }
}
