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
mod error;
mod interface;
pub mod memory;
pub mod socketcand;
mod worker;

use std::os::fd::AsFd;
use std::time::Duration;

use arrayvec::ArrayVec;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub use address::{AddressError, BusAddress, endpoint, host_and_port};
pub use error::{BusError, OpenError};

use crate::Frame;

/// The most buses that [`wait`] watches.
pub const MAX_WATCHED: usize = 16;

/// A CAN bus. It recovers from faults by itself, so no error is a reason to reopen it.
///
/// Its file descriptor polls readable while [`receive`](Self::receive) has a frame or an error to give.
pub trait Bus: Send + AsFd {
    /// Queues a frame, without blocking or allocating. A frame that is refused is never sent later.
    fn send(&mut self, frame: &Frame) -> Result<(), BusError>;

    /// Takes the next frame from another node, without blocking or allocating.
    ///
    /// A fault is reported once, unless `send` met it first; after that a bus that is down gives `None`.
    fn receive(&mut self) -> Result<Option<Frame>, BusError>;

    /// Where the bus is, with the real port in place of port 0. This allocates.
    fn address(&self) -> BusAddress;
}

/// Opens the bus at `address`. A socketcand server that is still starting is given two seconds.
pub fn open(address: &BusAddress) -> Result<Box<dyn Bus>, OpenError> {
    Ok(match address {
        BusAddress::Interface(name) => Box::new(interface::Interface::open(name)?),
        BusAddress::Socketcand { host, port, name } => Box::new(socketcand::connect(host, *port, name)?),
        BusAddress::SocketcandListen { host, port } => Box::new(socketcand::listen(host, *port)?),
        BusAddress::Memory => return Err(OpenError::Memory),
    })
}

/// Sleeps until one of the first [`MAX_WATCHED`] buses has something to receive, and says whether one has.
/// The timeout or a signal ends the sleep too. It does not allocate.
pub fn wait(buses: &[&dyn Bus], timeout: Duration) -> bool {
    let watched = buses.iter().take(MAX_WATCHED);
    let mut descriptors: ArrayVec<_, MAX_WATCHED> =
        watched.map(|bus| PollFd::from_borrowed_fd(bus.as_fd(), PollFlags::IN)).collect();
    poll(&mut descriptors, Timespec::try_from(timeout).ok().as_ref()).is_ok_and(|ready| ready > 0)
}
