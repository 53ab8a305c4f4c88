//! A bus with an adapter of ours at each end, with no I/O.
//!
//! Frames are sent at the near end. While the cable is whole they come round to the far end, and each drive's frames
//! reach both. What does not come round is sent again at the far end, so after one break every drive is still reached.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::Frame;
use crate::family::Settings;

/// How many frames may be on their way to one end: nearly fifty cycles of seven drives.
const IN_TRANSIT: usize = 1024;
/// The cycles in a row after which the ring counts as broken, and as whole again. A single one may be a slow adapter.
const BROKEN_AFTER: u32 = 4;
const WHOLE_AFTER: u32 = 50;

/// One of our two adapters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum End {
    Near,
    Far,
}

impl End {
    /// In the order of their declaration.
    pub const BOTH: [Self; 2] = [Self::Near, Self::Far];

    fn other(self) -> Self {
        if self == Self::Near { Self::Far } else { Self::Near }
    }
}

/// How a ring stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RingState {
    /// Our frames come round.
    #[default]
    Whole,
    /// They do not.
    Broken {
        /// The axes that are heard at the near end, one bit for each.
        near: u16,
        /// Those at the far end.
        far: u16,
    },
}

/// Tells new frames from the second copies, and knows which of ours have not come round. Once made, it never allocates.
#[derive(Debug)]
pub struct Ring {
    settings: Settings,
    /// At each end, the hashes of the frames that are known and have yet to show there, each with its cycle. Oldest first.
    awaited: [VecDeque<(u32, u64)>; 2],
    cycle: u32,
    /// The far end has sent in this cycle, and whether it did in the last ones, and for how many in a row that was so.
    is_bridged: bool,
    run: (bool, u32),
    /// Some frame has shown at both ends in this cycle, and whether one did in the last.
    is_joined: bool,
    was_joined: bool,
    /// The axes that each end has heard since that run began.
    heard: [u16; 2],
    state: RingState,
}

impl Ring {
    /// One that is taken to be whole.
    pub fn new(settings: Settings) -> Self {
        let awaited = End::BOTH.map(|_| VecDeque::with_capacity(IN_TRANSIT));
        let (cycle, is_bridged, run, is_joined, was_joined, heard, state) = Default::default();
        Self { settings, awaited, cycle, is_bridged, run, is_joined, was_joined, heard, state }
    }

    /// We send `frame` at this `end`.
    pub fn send(&mut self, end: End, frame: &Frame) {
        self.is_bridged |= end == End::Far;
        self.expect(end.other(), frame);
    }

    /// If `frame` shows at this `end`, it is no news.
    pub fn expect(&mut self, end: End, frame: &Frame) {
        let awaited = &mut self.awaited[end as usize];
        if awaited.len() == IN_TRANSIT {
            awaited.pop_front();
        }
        awaited.push_back((self.cycle, hash(frame)));
    }

    /// Takes a frame that has come to this `end`. False if it is our own, or has come to the other end before.
    pub fn hear(&mut self, end: End, frame: &Frame) -> bool {
        self.heard[end as usize] |= self.settings.sender(frame).map_or(0, |axis| 1 << axis);
        let (awaited, heard) = (&mut self.awaited[end as usize], hash(frame));
        let known = awaited.iter().rposition(|&(_, it)| it == heard).and_then(|place| awaited.remove(place));
        if known.is_none() {
            self.expect(end.other(), frame);
        }
        self.is_joined |= known.is_some();
        known.is_none()
    }

    /// Whether `frame`, which we have sent at the near end in this cycle, has yet to come round.
    pub fn is_missing(&self, frame: &Frame) -> bool {
        let (latest_first, sent) = (self.awaited[End::Far as usize].iter().rev(), hash(frame));
        latest_first.take_while(|(cycle, _)| *cycle == self.cycle).any(|&(_, it)| it == sent)
    }

    /// Whether the far end had to send in the last cycle, and not just because frames were slow to come round.
    pub fn seems_broken(&self) -> bool {
        self.run.0 && !self.was_joined && !self.is_joined
    }

    /// As [`end_cycle`](Self::end_cycle) has last given it.
    pub fn state(&self) -> RingState {
        self.state
    }

    /// Ends a cycle. Gives the ring's state if that has changed.
    pub fn end_cycle(&mut self) -> Option<RingState> {
        let is_bridged = std::mem::take(&mut self.is_bridged);
        self.was_joined = std::mem::take(&mut self.is_joined);
        if is_bridged != self.run.0 {
            (self.run, self.heard) = ((is_bridged, 0), [0; 2]);
        }
        (self.cycle, self.run.1) = (self.cycle.wrapping_add(1), self.run.1.saturating_add(1));
        let [near, far] = self.heard;
        let state = match self.run {
            (true, BROKEN_AFTER..) => RingState::Broken { near, far },
            (false, WHOLE_AFTER..) => RingState::Whole,
            _ => self.state,
        };
        (std::mem::replace(&mut self.state, state) != state).then_some(state)
    }
}

/// It leaves out whether a frame is CAN FD, which socketcand loses.
fn hash(frame: &Frame) -> u64 {
    let mut hasher = DefaultHasher::new();
    (frame.id, frame.extended, &frame.data).hash(&mut hasher);
    hasher.finish()
}
