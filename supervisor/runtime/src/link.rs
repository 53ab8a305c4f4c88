//! A bus as a cyclic loop uses it: a bounded intake, frames sent in batches, and bounded retries with no stale backlog.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use armwarden_canbridge::Frame;
use armwarden_canbridge::bus::{self, Bus, BusAddress, BusError, Fence, MAX_BATCH, OpenError};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

/// Frames that may wait for room in the transmit queue: more than any one cycle sends.
pub(crate) const OUTBOX: usize = 128;
/// About one frame's time on the wire. A full queue does not make the socket poll as busy.
const RETRY_AFTER: Duration = Duration::from_micros(150);
/// The intake allowed for each millisecond: half as much again as a 1 Mbit/s bus can carry.
const FRAMES_PER_MS: u32 = 32;
/// On top of that, a backlog of this many frames may be taken at once.
const BACKLOG: u32 = 128;
/// The time over which the load is averaged.
const LOAD_PERIOD: Duration = Duration::from_millis(500);

/// The `bus` setting of one side of a cell.
pub fn bus_address(side: &str, text: &str) -> Result<BusAddress> {
    text.parse().with_context(|| format!("`bus` under [{side}] in the cell"))
}

/// Totals of one bus.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// Frames taken in.
    pub received: u64,
    /// Frames that the bus took.
    pub sent: u64,
    /// Frames that found no room within their cycle, or met a bus that was down.
    pub unsent: u64,
    /// What the frames in and out took on the wire, with the worst bit stuffing.
    pub bits: u64,
    /// The same, lately and per second. Divided by the bit rate, it is the bus load.
    pub bits_per_s: f64,
    /// It went down, and no frame has come since.
    pub down: bool,
}

/// A bus with a bounded intake and outbox. It never allocates, and blocks only in [`wait`](Self::wait).
pub struct Link {
    bus: Box<dyn Bus>,
    outbox: ArrayVec<Frame, OUTBOX>,
    /// For frames that no other process needs to keep back.
    open_fences: Box<[Fence; MAX_BATCH]>,
    /// How many more frames may be taken in. A flood waits in the socket, and overflows there.
    intake: u32,
    tally: Tally,
    /// The time since the load was last worked out, and the bits up to then.
    metered: (Duration, u64),
}

#[derive(Default)]
struct Tally {
    traffic: Traffic,
    /// It has been down since that was last asked.
    went_down: bool,
}

impl Link {
    /// Open the bus at `address`.
    pub fn open(address: &BusAddress) -> Result<Self, OpenError> {
        bus::open(address).map(Self::new)
    }

    /// Around a bus that is open.
    pub fn new(bus: Box<dyn Bus>) -> Self {
        Self {
            bus,
            outbox: ArrayVec::new(),
            open_fences: Box::new(std::array::from_fn(|_| Fence::default())),
            intake: BACKLOG,
            tally: Tally::default(),
            metered: Default::default(),
        }
    }

    /// With the real port in place of port 0.
    pub fn address(&self) -> BusAddress {
        self.bus.address()
    }

    /// Its totals so far.
    pub fn traffic(&self) -> Traffic {
        self.tally.traffic
    }

    pub(crate) fn bus(&self) -> &dyn Bus {
        &*self.bus
    }

    pub(crate) fn bus_mut(&mut self) -> &mut dyn Bus {
        &mut *self.bus
    }

    /// Sleep until a frame comes, a retry is due, or `deadline`. If some other sender `is_sending`, so is one.
    pub fn wait<'a>(links: impl IntoIterator<Item = &'a Self>, is_sending: bool, deadline: Instant) {
        let (mut listening, mut retries) = (ArrayVec::<&dyn Bus, { bus::MAX_WATCHED }>::new(), is_sending);
        for link in links {
            retries |= !link.outbox.is_empty();
            if link.intake > 0 {
                _ = listening.try_push(link.bus());
            }
        }
        let timeout = deadline.saturating_duration_since(Instant::now());
        bus::wait(&listening, if retries { timeout.min(RETRY_AFTER) } else { timeout });
    }

    /// Allow the intake of `time` on the wire.
    pub fn allow(&mut self, time: Duration) {
        self.intake = BACKLOG.saturating_add(FRAMES_PER_MS.saturating_mul(time.as_millis() as u32));
        let (elapsed, bits) = &mut self.metered;
        *elapsed = elapsed.saturating_add(time);
        if *elapsed >= LOAD_PERIOD {
            self.tally.traffic.bits_per_s = (self.tally.traffic.bits - *bits) as f64 / elapsed.as_secs_f64();
            self.metered = (Duration::ZERO, self.tally.traffic.bits);
        }
    }

    /// Give up on frames that are still unsent: the next cycle's are about to replace them.
    pub fn drop_stale(&mut self) {
        self.give_up(self.outbox.len());
        self.outbox.clear();
    }

    /// Count so many `frames` as unsent.
    pub(crate) fn give_up(&mut self, frames: usize) {
        self.tally.traffic.unsent += frames as u64;
    }

    /// The next frame, if one has come and the intake allows it.
    pub fn receive(&mut self) -> Option<Frame> {
        self.intake = self.intake.checked_sub(1)?;
        match self.bus.receive() {
            Ok(None) => self.intake += 1,
            Ok(Some(frame)) => {
                self.tally.traffic.received += 1;
                self.tally.traffic.bits += u64::from(frame.bits());
                self.tally.traffic.down &= frame.kind == armwarden_canbridge::FrameKind::Error;
                return Some(frame);
            }
            Err(error) => self.tally.note(error),
        }
        None
    }

    /// Have the next [`flush`](Self::flush) send a frame, after those that wait.
    pub fn send(&mut self, frame: Frame) {
        if self.outbox.is_full() {
            self.flush();
        }
        if self.outbox.try_push(frame).is_err() {
            self.give_up(1);
        }
    }

    /// Whether it is down, or has been since the last call, however briefly.
    pub fn was_down(&mut self) -> bool {
        std::mem::take(&mut self.tally.went_down) || self.tally.traffic.down
    }

    /// Send the frames that wait, as far as there is room.
    pub fn flush(&mut self) {
        while !self.outbox.is_empty()
            && let outcome = self.bus.send_all(&self.outbox, &*self.open_fences)
            && let Ok(done) = self.tally.count(outcome, &self.outbox)
        {
            self.outbox.drain(..done);
        }
    }

    /// Send the first of `frames` at once, behind any `fences`, and say how many it is done with. One that can never be
    /// sent counts as that.
    pub(crate) fn transmit(&mut self, frames: &[Frame], fences: Option<&[Fence]>) -> Result<usize, BusError> {
        let fences = fences.unwrap_or(&*self.open_fences);
        self.tally.count(self.bus.send_all(frames.get(..fences.len()).unwrap_or(frames), fences), frames)
    }
}

impl Tally {
    fn note(&mut self, error: BusError) {
        self.traffic.down |= error == BusError::Down;
        self.went_down |= error == BusError::Down;
    }

    /// Count the `outcome` of sending `frames`, and say how many are done with.
    fn count(&mut self, outcome: Result<usize, BusError>, frames: &[Frame]) -> Result<usize, BusError> {
        match outcome {
            Ok(sent) => {
                self.traffic.sent += sent as u64;
                self.traffic.bits +=
                    frames.iter().take(sent).map(|frame| u64::from(frame.bits())).sum::<u64>();
                Ok(sent)
            }
            Err(error @ (BusError::Full | BusError::Fenced)) => Err(error),
            Err(error) => {
                self.note(error);
                self.traffic.unsent += 1;
                Ok(1)
            }
        }
    }
}
