//! What a recorded boot shows of a network.

use std::collections::BTreeMap;
use std::time::Duration;

use super::object::{self, Object, Value};
use super::{Layout, SdoReply, SdoRequest, id, is_sync};
use crate::{Frame, FrameKind};

/// How many gaps between SYNCs are kept.
const SYNC_GAPS: usize = 1001;
/// More than any device has, so that a hostile log cannot fill the memory.
const MOST_OBJECTS: usize = 4096;
/// The low half of the device type (1000) of a drive.
const DRIVE_PROFILE: u32 = 402;

/// What was seen of one node.
#[derive(Clone, Debug, Default)]
pub struct SeenNode {
    /// The writes that it acknowledged; of each object, the last.
    pub written: BTreeMap<Object, Value>,
    /// Those, and what it answered to reads.
    known: BTreeMap<Object, Value>,
    asked: Option<SdoRequest>,
    /// It sent something itself.
    spoke: bool,
    /// It was sent a PDO on one of its predefined identifiers.
    pub was_commanded: bool,
}

impl SeenNode {
    /// Whether it showed itself to be a CiA 402 drive.
    pub fn is_drive(&self) -> bool {
        let maps_its_state =
            self.layout().used().flat_map(|(_, it)| &it.entries).any(|it| it.object() == object::STATUSWORD);
        let profile = self.known.get(&Object::new(0x1000, 0)).map(|kind| kind.bits() & 0xFFFF);
        profile == Some(DRIVE_PROFILE)
            || maps_its_state
            || [object::CONTROLWORD, object::STATUSWORD, object::MODE]
                .iter()
                .any(|object| self.known.contains_key(object))
    }

    /// Its PDOs, as far as they were read or written.
    pub fn layout(&self) -> Layout {
        Layout::read(|object| self.known.get(&object).map(|value| value.bits()))
    }
}

/// Give it each frame of a log.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    nodes: BTreeMap<u8, SeenNode>,
    last_sync: Option<Duration>,
    gaps: Vec<Duration>,
}

impl Survey {
    /// Takes the next frame, and its time if the log has one.
    pub fn see(&mut self, time: Option<Duration>, frame: &Frame) {
        if is_sync(frame) {
            let gap = time
                .zip(std::mem::replace(&mut self.last_sync, time))
                .map(|(now, last)| now.saturating_sub(last));
            self.gaps.extend(gap.filter(|_| self.gaps.len() < SYNC_GAPS));
        }
        let Some((service, node @ 1..)) = id::standard(frame, FrameKind::Data).map(id::split) else { return };
        let seen = self.nodes.entry(node).or_default();
        match (service, frame.data.as_slice().try_into()) {
            (id::RPDO1 | id::RPDO2 | id::RPDO3 | id::RPDO4, _) => seen.was_commanded = true,
            (id::SDO_REQUEST, Ok(data)) => seen.asked = SdoRequest::parse(data).ok(),
            (id::SDO_REPLY, Ok(data)) if seen.known.len() < MOST_OBJECTS => {
                match (seen.asked.take(), SdoReply::parse(data)) {
                    (Some(SdoRequest::Write(object, value)), Some(SdoReply::Written(done)))
                        if object == done =>
                    {
                        seen.written.insert(object, value);
                        seen.known.insert(object, value);
                    }
                    (_, Some(SdoReply::Value(object, value))) => _ = seen.known.insert(object, value),
                    _ => {}
                }
            }
            _ => {}
        }
        seen.spoke |= super::is_from_node(frame, node);
    }

    /// Each node that sent something, by its id.
    pub fn nodes(&self) -> impl Iterator<Item = (u8, &SeenNode)> {
        self.nodes.iter().filter(|(_, seen)| seen.spoke).map(|(&node, seen)| (node, seen))
    }

    /// The mean time between two SYNCs, but for pauses. A SYNC that is late shortens the next gap, so jitter cancels.
    pub fn sync_period(&self) -> Option<Duration> {
        let mut gaps = self.gaps.clone();
        gaps.sort();
        let median = *gaps.get(gaps.len() / 2)?;
        gaps.retain(|gap| gap.abs_diff(median) <= median / 2);
        gaps.iter().sum::<Duration>().checked_div(gaps.len() as u32)
    }
}
