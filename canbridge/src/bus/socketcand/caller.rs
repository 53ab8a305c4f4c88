//! The two ends between a server and the program that runs it. They are a [`memory::pair`], whose far end a worker
//! thread joins to the network.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::codec;
use crate::Frame;
use crate::bus::memory::{self, MemoryBus};
use crate::bus::worker::Worker;
use crate::bus::{Bus, BusAddress, BusError, Fence};

/// The server, as its caller sees it.
pub(in crate::bus) struct Server {
    pub(super) address: BusAddress,
    pub(super) near: MemoryBus,
    pub(super) _worker: Worker,
}

impl Bus for Server {
    fn send_all(&mut self, frames: &[Frame], fences: &[Fence]) -> Result<usize, BusError> {
        let count = frames.iter().take_while(|frame| codec::can_carry(frame)).count();
        self.near.send_all(&frames[..count], fences)
    }

    fn receive(&mut self) -> Result<Option<Frame>, BusError> {
        self.near.receive()
    }

    fn has_buffered(&self) -> bool {
        self.near.has_buffered()
    }

    fn address(&self) -> BusAddress {
        self.address.clone()
    }
}

impl AsFd for Server {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.near.as_fd()
    }
}

/// The caller, as the worker sees it.
pub(super) struct Caller {
    far: RefCell<MemoryBus>,
    bell: AsyncFd<OwnedFd>,
    /// Whether the last frame was lost, so that a run of losses is reported once.
    losing: Cell<bool>,
}

impl Caller {
    pub fn new(far: MemoryBus) -> io::Result<Self> {
        let bell = far.as_fd().try_clone_to_owned()?;
        // SAFETY: an `OwnedFd` is open and the same until it is dropped, and this one is never lent mutably.
        #[allow(unsafe_code)]
        let bell = unsafe { AsyncFd::register_with_interest(bell, Interest::READABLE) }?;
        Ok(Self { far: RefCell::new(far), bell, losing: Cell::new(false) })
    }

    /// Waits for the caller's next frames, and hands over those that have come. False if it has dropped the bus.
    /// Cancelling this loses nothing.
    pub async fn take_burst(&self, mut take: impl FnMut(Frame)) -> bool {
        let mut taken = 0;
        while taken < memory::CAPACITY {
            let received = self.far.borrow_mut().receive();
            match received {
                Ok(Some(frame)) => {
                    take(frame);
                    taken += 1;
                }
                Ok(None) if taken > 0 => break,
                Ok(None) => _ = self.bell.readable().await.map(|mut bell| bell.clear_ready()),
                Err(_) => return false,
            }
        }
        true
    }

    /// The caller sleeps on until [`wake`](Self::wake), so that it takes a burst in at once.
    pub fn deliver(&self, frame: &Frame) {
        let lost = self.far.borrow_mut().queue(frame) == Err(BusError::Full);
        if !self.losing.replace(lost) && lost {
            self.far.borrow_mut().report(BusError::Overrun);
        }
    }

    pub fn wake(&self) {
        self.far.borrow().wake_peer();
    }
}
