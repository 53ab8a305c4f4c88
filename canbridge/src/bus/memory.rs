//! A bus of two nodes in memory: a wait-free ring each way, and an eventfd to sleep on.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rtrb::{Consumer, Producer, RingBuffer};
use rustix::event::{EventfdFlags, eventfd};

use super::{Bus, BusAddress, BusError};
use crate::Frame;

/// How many frames can wait in each direction: half a second of 8-byte frames at 1 Mbit/s.
pub const CAPACITY: usize = 4096;

/// Slots beyond [`CAPACITY`], so that a full ring can still report `Overrun` and then `Down`.
const FAULT_SLOTS: usize = 2;

type Event = Result<Frame, BusError>;

/// The two ends of a bus. Each receives what the other sends, and is down once the other is dropped.
pub fn pair() -> io::Result<(MemoryBus, MemoryBus)> {
    let bell = || eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map(|fd| Arc::new(Bell(fd)));
    let (left_bell, right_bell) = (bell()?, bell()?);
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
    /// How many frames and faults are there to receive.
    pub(super) fn waiting(&self) -> usize {
        self.incoming.slots()
    }

    /// Has the other end receive `fault`, after the frames sent so far.
    pub(super) fn report(&mut self, fault: BusError) {
        // The last slot is kept for `Down`. If it is taken, that is the news already.
        if fault == BusError::Down || self.outgoing.slots() > 1 {
            self.push(Err(fault));
        }
    }

    fn push(&mut self, event: Event) {
        if self.outgoing.push(event).is_ok() {
            self.peer_bell.ring();
        }
    }
}

impl Bus for MemoryBus {
    fn send(&mut self, frame: &Frame) -> Result<(), BusError> {
        if self.outgoing.is_abandoned() {
            return Err(BusError::Down);
        }
        if self.outgoing.slots() <= FAULT_SLOTS {
            return Err(BusError::Full);
        }
        self.push(Ok(frame.clone()));
        Ok(())
    }

    fn receive(&mut self) -> Result<Option<Frame>, BusError> {
        let event = self.incoming.pop().ok();
        if self.incoming.is_empty() {
            self.bell.silence();
            // The peer may have rung for a new frame just before that.
            if !self.incoming.is_empty() {
                self.bell.ring();
            }
        }
        event.transpose()
    }

    fn address(&self) -> BusAddress {
        BusAddress::Memory
    }
}

impl AsFd for MemoryBus {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.0.as_fd()
    }
}

impl Drop for MemoryBus {
    fn drop(&mut self) {
        self.report(BusError::Down);
    }
}

/// An eventfd. Ringing and silencing fail only if it is in that state already.
struct Bell(OwnedFd);

impl Bell {
    fn ring(&self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    fn silence(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}
