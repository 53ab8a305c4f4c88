//! A bus of two nodes in memory: a wait-free ring each way, and an eventfd to sleep on.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, fence};

use rtrb::{Consumer, Producer, RingBuffer};
use rustix::event::{EventfdFlags, eventfd};

use super::{Bus, BusAddress, BusError, Fence};
use crate::Frame;

/// How many frames can wait in each direction: half a second of 8-byte frames at 1 Mbit/s.
pub const CAPACITY: usize = 4096;

/// Slots beyond [`CAPACITY`], so that a full ring can still report `Overrun` and then `Down`.
const FAULT_SLOTS: usize = 2;

type Event = Result<Frame, BusError>;

/// The two ends of a bus. Each receives what the other sends, and is down once the other is dropped.
pub fn pair() -> io::Result<(MemoryBus, MemoryBus)> {
    let (left_bell, right_bell) = (Arc::new(Bell::new()?), Arc::new(Bell::new()?));
    let (to_left, from_right) = RingBuffer::new(CAPACITY + FAULT_SLOTS);
    let (to_right, from_left) = RingBuffer::new(CAPACITY + FAULT_SLOTS);
    let end = |outgoing, incoming, bell: &Arc<Bell>, peer_bell: &Arc<Bell>| MemoryBus {
        outgoing,
        incoming,
        bell: bell.clone(),
        peer_bell: peer_bell.clone(),
    };
    Ok((end(to_right, from_right, &left_bell, &right_bell), end(to_left, from_left, &right_bell, &left_bell)))
}

/// One end of a [`pair`]. It carries frames of every kind unchanged.
pub struct MemoryBus {
    outgoing: Producer<Event>,
    incoming: Consumer<Event>,
    bell: Arc<Bell>,
    peer_bell: Arc<Bell>,
}

impl MemoryBus {
    /// Has the other end receive `fault`, after the frames sent so far.
    pub(super) fn report(&mut self, fault: BusError) {
        // The last slot is kept for `Down`. If it is taken, that is the news already.
        if fault == BusError::Down || self.outgoing.slots() > 1 {
            _ = self.outgoing.push(Err(fault));
            self.wake_peer();
        }
    }

    /// Sends `frame`, and lets the other end sleep on until [`wake_peer`](Self::wake_peer).
    pub(super) fn queue(&mut self, frame: &Frame) -> Result<(), BusError> {
        if self.outgoing.is_abandoned() {
            return Err(BusError::Down);
        }
        if self.outgoing.slots() <= FAULT_SLOTS {
            return Err(BusError::Full);
        }
        self.outgoing.push(Ok(frame.clone())).map_err(|_| BusError::Full)
    }

    pub(super) fn wake_peer(&self) {
        self.peer_bell.ring();
    }
}

impl Bus for MemoryBus {
    fn send_all(&mut self, frames: &[Frame], _: &[Fence]) -> Result<usize, BusError> {
        let (first, rest) = frames.split_first().ok_or(BusError::Unsupported)?;
        self.queue(first)?;
        let more = rest.iter().take_while(|frame| self.queue(frame).is_ok()).count();
        self.wake_peer();
        Ok(1 + more)
    }

    fn receive(&mut self) -> Result<Option<Frame>, BusError> {
        if self.incoming.is_empty() {
            // From here on, the peer rings for a new frame. One that came just before is taken below.
            self.bell.silence();
        }
        self.incoming.pop().ok().transpose()
    }

    fn has_buffered(&self) -> bool {
        !self.incoming.is_empty()
    }

    fn address(&self) -> BusAddress {
        BusAddress::Memory
    }
}

impl AsFd for MemoryBus {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.eventfd.as_fd()
    }
}

impl Drop for MemoryBus {
    fn drop(&mut self) {
        self.report(BusError::Down);
    }
}

/// An eventfd, which costs a system call only when it changes its state.
struct Bell {
    eventfd: OwnedFd,
    is_ringing: AtomicBool,
}

impl Bell {
    fn new() -> io::Result<Self> {
        let eventfd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { eventfd, is_ringing: false.into() })
    }

    fn ring(&self) {
        fence(SeqCst);
        if !self.is_ringing.swap(true, SeqCst) {
            _ = rustix::io::write(&self.eventfd, &1u64.to_ne_bytes());
        }
    }

    /// The read fails while the peer is still on its way to ring, and is then left for the next call.
    fn silence(&self) {
        if self.is_ringing.load(SeqCst) && rustix::io::read(&self.eventfd, &mut [0; 8]).is_ok() {
            self.is_ringing.store(false, SeqCst);
            fence(SeqCst);
        }
    }
}
