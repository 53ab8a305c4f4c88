//! CAN over TCP in socketcand's raw mode, as a client or as a server.
//!
//! The caller holds one end of a [`memory::pair`], and a worker thread joins the other end to the network.

mod client;
pub mod codec;
mod connection;
mod server;

use std::cell::{Cell, RefCell};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::task::LocalSet;

pub(super) use client::connect;
pub(super) use server::listen;

use super::address::endpoint;
use super::memory::{self, MemoryBus};
use super::worker::Worker;
use super::{Bus, BusAddress, BusError, OpenError};
use crate::Frame;

/// A burst of frames is over when the caller has sent none for this long, or after [`BURST_PAUSES`] of these.
const BURST_PAUSE: Duration = Duration::from_micros(50);
const BURST_PAUSES: usize = 4;

/// The caller's end.
pub(super) struct Socketcand {
    address: BusAddress,
    connected: Arc<AtomicBool>,
    near: MemoryBus,
    _worker: Worker,
}

impl Socketcand {
    /// Runs `set_up` and then `serve` on a new thread, and waits for the outcome of `set_up`.
    fn start<T>(
        address: BusAddress,
        set_up: impl AsyncFnOnce() -> Result<T, OpenError> + Send + 'static,
        serve: impl AsyncFnOnce(T, Caller) + Send + 'static,
    ) -> Result<Self, OpenError> {
        let name = address.to_string();
        let system = move |cause| OpenError::System(name.clone(), cause);
        let (near, far) = memory::pair().map_err(&system)?;
        let connected = Arc::new(AtomicBool::new(true));
        let (report, outcome) = mpsc::channel();
        let (flag, failure) = (connected.clone(), system.clone());
        let run = move |ready: &dyn Fn()| {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(&failure)?;
            LocalSet::new().block_on(&runtime, async {
                let caller = Caller::new(far, flag).map_err(&failure)?;
                let state = set_up().await?;
                ready();
                serve(state, caller).await;
                Ok(())
            })
        };
        let work = move || {
            if let Err(error) = run(&|| drop(report.send(Ok(())))) {
                drop(report.send(Err(error)));
            }
        };
        let worker = Worker::spawn("socketcand", work).map_err(&system)?;
        outcome.recv().map_err(|cause| system(io::Error::other(cause)))??;
        Ok(Self { address, connected, near, _worker: worker })
    }
}

impl Bus for Socketcand {
    fn send(&mut self, frame: &Frame) -> Result<(), BusError> {
        if !codec::can_carry(frame) {
            return Err(BusError::Unsupported);
        }
        if !self.connected.load(Ordering::Acquire) {
            return Err(BusError::Down);
        }
        self.near.send(frame)
    }

    fn receive(&mut self) -> Result<Option<Frame>, BusError> {
        self.near.receive()
    }

    fn address(&self) -> BusAddress {
        self.address.clone()
    }
}

impl AsFd for Socketcand {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.near.as_fd()
    }
}

/// The caller, as the worker sees it.
struct Caller {
    far: RefCell<MemoryBus>,
    bell: AsyncFd<OwnedFd>,
    /// Whether the last frame was lost, so that a run of losses is reported once.
    losing: Cell<bool>,
    connected: Arc<AtomicBool>,
}

impl Caller {
    fn new(far: MemoryBus, connected: Arc<AtomicBool>) -> io::Result<Self> {
        let bell = far.as_fd().try_clone_to_owned()?;
        // SAFETY: an `OwnedFd` is open and the same until it is dropped, and this one is never lent mutably.
        #[allow(unsafe_code)]
        let bell = unsafe { AsyncFd::register_with_interest(bell, Interest::READABLE) }?;
        Ok(Self { far: RefCell::new(far), bell, losing: Cell::new(false), connected })
    }

    /// Waits until the caller has sent a frame or dropped the bus.
    async fn has_sent(&self) {
        while self.far.borrow().waiting() == 0 {
            let Ok(mut bell) = self.bell.readable().await else { return };
            bell.clear_ready();
        }
    }

    /// Lets the caller finish its burst and hands over the frames. Breaks if it has dropped the bus.
    fn take_burst(&self, mut take: impl FnMut(Frame)) -> ControlFlow<()> {
        let mut far = self.far.borrow_mut();
        for _ in 0..BURST_PAUSES {
            let before = far.waiting();
            // Tokio's timers count whole milliseconds.
            std::thread::sleep(BURST_PAUSE);
            if far.waiting() == before {
                break;
            }
        }
        for _ in 0..far.waiting() {
            match far.receive() {
                Ok(frame) => frame.into_iter().for_each(&mut take),
                Err(_) => return ControlFlow::Break(()),
            }
        }
        ControlFlow::Continue(())
    }

    fn deliver(&self, frame: &Frame) {
        let lost = self.far.borrow_mut().send(frame) == Err(BusError::Full);
        if !self.losing.replace(lost) && lost {
            self.report(BusError::Overrun);
        }
    }

    fn report(&self, fault: BusError) {
        self.far.borrow_mut().report(fault);
    }

    fn set_connected(&self, connected: bool) {
        self.connected.store(connected, Ordering::Release);
    }
}

/// The addresses of a host, IPv4 first because python-can speaks nothing else.
fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, OpenError> {
    let found = (host, port).to_socket_addrs();
    let mut addresses =
        Vec::from_iter(found.map_err(|cause| OpenError::UnknownHost(endpoint(host, port), cause))?);
    addresses.sort_by_key(SocketAddr::is_ipv6);
    Ok(addresses)
}
