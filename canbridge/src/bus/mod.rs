//! Buses for a control thread that must never allocate, block or panic.
//!
//! [`open`] gives a SocketCAN interface or either end of a socketcand connection, and [`memory::pair`] a
//! bus with no I/O. Opening and dropping may block, and start or end a helper thread: do both outside the
//! control loop, and open before raising the thread's priority, which the helper would inherit.
//!
//! ```
//! use std::time::Duration;
//! use armwarden_canbridge::{Frame, bus};
//!
//! let mut server = bus::open(&"socketcand-listen://127.0.0.1:0".parse()?)?;
//! let mut client = bus::open(&server.address().for_peer())?;
//! client.send(&Frame::new(0x80, &[]))?;
//! bus::wait(&[&*server], Duration::from_secs(10));
//! assert_eq!(server.receive()?, Some(Frame::new(0x80, &[])));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod batch;
mod error;
mod interface;
pub mod memory;
pub mod socketcand;
mod worker;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use arrayvec::ArrayVec;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub use address::{AddressError, BusAddress, endpoint, host_and_port};
pub use batch::{Fence, MAX_BATCH};
pub use error::{BusError, OpenError};

use crate::Frame;

/// The most buses that [`wait`] watches.
pub const MAX_WATCHED: usize = 16;

/// Where a bus's unsent frames wait. They stay there for as long as no other node acknowledges them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    /// There are none.
    Empty,
    /// In the adapter, which may send them in the order of their identifiers.
    InAdapter,
    /// In the kernel's transmit queue too.
    InQueue,
}

/// A CAN bus. It recovers from faults by itself, so no error is a reason to reopen it.
///
/// While [`receive`](Self::receive) has a frame or an error to give, it [has buffered](Self::has_buffered) that, or its
/// file descriptor polls readable. No method blocks, and only [`address`](Self::address) allocates.
pub trait Bus: Send + AsFd {
    /// Queues the first of `frames` in one system call, each behind the fence with its index, and says how many. An
    /// error is that of the very first. A frame that is refused is never sent later.
    ///
    /// A bus without a [`socket`](Self::socket) ignores the fences.
    fn send_all(&mut self, frames: &[Frame], fences: &[Fence]) -> Result<usize, BusError>;

    /// Queues one frame.
    fn send(&mut self, frame: &Frame) -> Result<(), BusError> {
        self.send_all(std::slice::from_ref(frame), &[Fence::default()]).map(drop)
    }

    /// Have the adapter confirm each frame that it has sent, as [`backlog`](Self::backlog) needs. That doubles the intake.
    fn ask_for_echoes(&mut self) -> std::io::Result<()> {
        Ok(())
    }

    /// Where frames that it has taken still wait for the wire. None if it cannot tell, as only an interface can.
    fn backlog(&self) -> Option<Backlog> {
        None
    }

    /// Takes the frames in the adapter to have left, since an echo may be lost.
    fn forget_echoes(&mut self) {}

    /// Takes the next frame from another node.
    ///
    /// A fault is reported once, unless `send` met it first; after that a bus that is down gives `None`.
    fn receive(&mut self) -> Result<Option<Frame>, BusError>;

    /// Whether more has been read from the system than has been received.
    fn has_buffered(&self) -> bool {
        false
    }

    /// The socket with which another process can [`adopt`] this bus, and take turns on it as the same node.
    fn socket(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// That process has had a turn, and may have read the rest of whatever is buffered or awaited here. Forgets that.
    fn resynchronise(&mut self) {}

    /// Where the bus is, with the real port in place of port 0.
    fn address(&self) -> BusAddress;
}

/// Opens the bus at `address`. A socketcand server that is still starting is given two seconds.
pub fn open(address: &BusAddress) -> Result<Box<dyn Bus>, OpenError> {
    Ok(match address {
        BusAddress::Interface(name) => Box::new(interface::Interface::open(name)?),
        BusAddress::Socketcand { host, port, name } => {
            Box::new(socketcand::Client::connect(host, *port, name)?)
        }
        BusAddress::SocketcandListen { host, port } => Box::new(socketcand::listen(host, *port)?),
        BusAddress::Memory => return Err(OpenError::Memory),
    })
}

/// The bus at `address`, on the [`socket`](Bus::socket) of the process that opened it. That one mends its faults.
pub fn adopt(address: &BusAddress, socket: OwnedFd) -> Result<Box<dyn Bus>, OpenError> {
    Ok(match address {
        BusAddress::Interface(name) => Box::new(interface::Interface::around(name, socket.into())),
        BusAddress::Socketcand { .. } => {
            Box::new(socketcand::Client::around(address.clone(), socket.into())?)
        }
        _ => return Err(OpenError::NotShared(address.to_string())),
    })
}

/// Sleeps until one of the first [`MAX_WATCHED`] buses has something to receive, and says whether one has.
/// The timeout or a signal ends the sleep too. It does not allocate.
pub fn wait(buses: &[&dyn Bus], timeout: Duration) -> bool {
    let watched = buses.iter().take(MAX_WATCHED);
    if watched.clone().any(|bus| bus.has_buffered()) {
        return true;
    }
    let mut descriptors: ArrayVec<_, MAX_WATCHED> =
        watched.map(|bus| PollFd::from_borrowed_fd(bus.as_fd(), PollFlags::IN)).collect();
    poll(&mut descriptors, Timespec::try_from(timeout).ok().as_ref()).is_ok_and(|ready| ready > 0)
}
