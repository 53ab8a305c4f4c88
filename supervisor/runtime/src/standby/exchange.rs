//! How the control thread and the standby take turns on the bus, with no lock: either may be stopped at any point.
//!
//! Each cycle is *committed* before it is sent. A commit is one compare-and-swap, which publishes the cycle's frames and
//! the state after it, and fails if the other side has committed since. So no two cycles ever follow from one state.
//!
//! To go on from the other side's cycle, one *seizes* it: closes the fences of its frames, reads which had passed, and
//! commits the rest as one's own. So each frame is sent once, and none by a side that has been overtaken.

use std::sync::atomic::{AtomicU64, Ordering};

use armwarden_canbridge::bus::Fence;

/// An atomic number. The model checker has its own.
pub trait Word {
    fn get(&self) -> u64;
    fn set(&self, value: u64);
    /// Sets `new` if it is `old`, and says whether it was.
    fn replace(&self, old: u64, new: u64) -> bool;
}

/// A [`Fence`], or the model checker's.
pub trait Gate {
    fn open(&self);
    fn close(&self);
    fn was_passed(&self) -> bool;
}

impl Word for AtomicU64 {
    fn get(&self) -> u64 {
        self.load(Ordering::Acquire)
    }

    fn set(&self, value: u64) {
        self.store(value, Ordering::Release);
    }

    fn replace(&self, old: u64, new: u64) -> bool {
        self.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

impl Gate for Fence {
    fn open(&self) {
        Fence::open(self);
    }

    fn close(&self) {
        Fence::close(self);
    }

    fn was_passed(&self) -> bool {
        Fence::was_passed(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Control,
    Standby,
}

/// Names a commit: twice its number, plus its side. The default is the empty one that an exchange begins with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version(u64);

impl Version {
    fn next(self, side: Side) -> Self {
        Self((self.0 | 1) + 1 + side as u64)
    }
}

/// What the two sides share. With all its bytes zero, nothing is committed yet.
#[repr(C)]
pub struct Exchange<W, G, const WORDS: usize, const FRAMES: usize> {
    pub(super) latest: W,
    /// Each side writes its two in turn, so the latest commit's is never being written.
    pub(super) slots: [Slot<W, G, WORDS, FRAMES>; 4],
}

#[repr(C)]
pub(super) struct Slot<W, G, const WORDS: usize, const FRAMES: usize> {
    pub bytes: W,
    pub frames: W,
    pub words: [W; WORDS],
    /// For each end of the bus, one for each frame.
    pub fences: [[G; FRAMES]; 2],
}

/// A commit whose frames its sender can no longer send.
pub struct Seized {
    pub version: Version,
    /// The length of its content.
    pub bytes: usize,
    /// How many of its frames had been sent.
    pub sent: usize,
}

impl<W: Word, G: Gate, const WORDS: usize, const FRAMES: usize> Exchange<W, G, WORDS, FRAMES> {
    pub fn latest(&self) -> Version {
        Version(self.latest.get())
    }

    fn slot(&self, version: Version) -> &Slot<W, G, WORDS, FRAMES> {
        &self.slots[(version.0 % 4) as usize]
    }

    /// Publishes `content` and opens the fences of so many `frames`, unless the latest commit is no longer `after`.
    ///
    /// Fences that this `side` was given earlier may open again, so it must have forgotten their frames.
    pub fn commit(
        &self,
        side: Side,
        after: Version,
        content: &[u8],
        frames: usize,
    ) -> Option<(Version, [&[G]; 2])> {
        let version = after.next(side);
        let slot = self.slot(version);
        let (whole, rest) = content.as_chunks();
        let last = std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0));
        slot.words.iter().zip(whole).for_each(|(word, &bytes)| word.set(u64::from_ne_bytes(bytes)));
        slot.words.get(whole.len()).into_iter().for_each(|word| word.set(u64::from_ne_bytes(last)));
        slot.bytes.set(content.len() as u64);
        slot.frames.set(frames as u64);
        let fences = slot.fences.each_ref().map(|end| &end[..frames.min(FRAMES)]);
        fences.into_iter().flatten().for_each(G::open);
        self.latest.replace(after.0, version.0).then_some((version, fences))
    }

    /// Seizes the latest commit, and copies its content to the start of `buffer`. None if another came meanwhile.
    pub fn seize(&self, buffer: &mut [u8]) -> Option<Seized> {
        let version = self.latest();
        let slot = self.slot(version);
        let (bytes, frames) = (slot.bytes.get() as usize, slot.frames.get() as usize);
        let fences = slot.fences.each_ref().map(|end| &end[..frames.min(FRAMES)]);
        fences.into_iter().flatten().for_each(G::close);
        let passed = fences.into_iter().filter_map(|end| end.iter().rposition(G::was_passed));
        let sent = passed.max().map_or(0, |last| last + 1);
        for (bytes, word) in buffer.as_chunks_mut().0.iter_mut().zip(&slot.words).take(bytes.div_ceil(8)) {
            *bytes = word.get().to_ne_bytes();
        }
        (self.latest() == version).then_some(Seized { version, bytes, sent })
    }
}
