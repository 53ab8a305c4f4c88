//! One side's turns on the drives' bus, and the times at which the standby steps in.

use std::time::{Duration, Instant};

use armwarden_canbridge::Frame;

use super::exchange::{Seized, Side, Version, Word};
use super::shared_memory::{CONTENT_BYTES, Clock, SharedMemory};
use crate::drive_bus::{DriveBus, Frames};

/// The share of a cycle by which the control thread may be late to begin it. After that the standby sends it.
pub const LATE: f64 = 0.5;
/// A control thread that has begun has until this share of the cycle has passed, and always this much more.
const SLOW: f64 = 0.75;
const BUSY: f64 = 0.25;

/// Sends cycles on a [`DriveBus`] that is shared with the other process. It never allocates or blocks.
pub struct Turns {
    shared: &'static SharedMemory,
    side: Side,
    clock: Clock,
    cycle: Duration,
    /// The commit that this side goes on from.
    version: Version,
    /// The content of a commit: when the next cycle is due, this one's frames, and the handover.
    content: Box<[u8]>,
    /// The same of one that has been seized.
    seized: Box<[u8]>,
}

impl Turns {
    pub fn new(shared: &'static SharedMemory, side: Side, cycle: Duration) -> Self {
        let [content, seized] = [(); 2].map(|()| vec![u8::MAX; CONTENT_BYTES].into());
        Self { shared, side, clock: Clock::new(), cycle, version: Version::default(), content, seized }
    }

    /// Whether the other side has stepped in since our last turn.
    pub fn is_overtaken(&self, bus: &DriveBus) -> bool {
        bus.was_fenced() || self.shared.exchange.latest() != self.version
    }

    /// Takes the bus, and sends what is left of the latest cycle. Gives the time when the next is due, and the handover
    /// to go on from. None if nothing has been committed, or the other side has been quicker.
    pub fn take_over(&mut self, bus: &mut DriveBus) -> Option<(Instant, &[u8])> {
        let Seized { version, bytes, sent } = self.shared.exchange.seize(&mut self.seized)?;
        let content = self.seized.get(..bytes)?;
        let ((due, frames), handover): ((u64, Frames), _) = postcard::take_from_bytes(content).ok()?;
        let (sent, rest) = frames.split_at_checked(sent)?;
        bus.resynchronise(sent);
        self.version = version;
        if !rest.is_empty() {
            let copy =
                |buffer: &mut [u8]| buffer.iter_mut().zip(handover).map(|(to, from)| *to = *from).count();
            let bytes = pack(&mut self.content, due, rest, copy);
            let (version, fences) =
                self.shared.exchange.commit(self.side, version, &self.content[..bytes], rest.len())?;
            self.version = version;
            bus.send_cycle(rest, fences);
        }
        Some((self.clock.instant(due), handover))
    }

    /// Commits a cycle and sends its `frames`, unless the other side has stepped in. The next cycle is `due` then, and
    /// `hand_over` packs what it would go on from.
    pub fn send_cycle(
        &mut self,
        bus: &mut DriveBus,
        frames: &[Frame],
        due: Instant,
        hand_over: impl FnOnce(&mut [u8]) -> usize,
    ) {
        let bytes = pack(&mut self.content, self.clock.nanoseconds(due), frames, hand_over);
        match self.shared.exchange.commit(self.side, self.version, &self.content[..bytes], frames.len()) {
            Some((version, fences)) => {
                self.version = version;
                bus.send_cycle(frames, fences);
            }
            None => bus.forget_frames(),
        }
    }

    /// The control thread is at work on the cycle that was `due` then.
    pub fn announce_work(&self, due: Instant) {
        self.announce(deadline_at_work(due, Instant::now(), self.cycle));
    }

    /// It has sent all of that, and the next is `due` then.
    pub fn announce_rest(&self, due: Instant) {
        self.announce(due + self.cycle.mul_f64(LATE));
    }

    fn announce(&self, deadline: Instant) {
        self.shared.deadline.set(self.clock.nanoseconds(deadline));
    }

    /// The time until which the standby is to wait for the control thread.
    pub fn deadline(&self) -> Instant {
        self.clock.instant(self.shared.deadline.get())
    }
}

/// A control thread that keeps time begins a cycle within [`LATE`] of it, and is then late by one cycle at most.
fn deadline_at_work(due: Instant, now: Instant, cycle: Duration) -> Instant {
    (due + cycle.mul_f64(SLOW)).max(now + cycle.mul_f64(BUSY))
}

/// Fills `content`, and gives its length.
fn pack(content: &mut [u8], due: u64, frames: &[Frame], hand_over: impl FnOnce(&mut [u8]) -> usize) -> usize {
    let start = postcard::to_slice(&(due, frames), content).map_or(0, |packed| packed.len());
    start + hand_over(&mut content[start..])
}
