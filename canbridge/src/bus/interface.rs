//! A SocketCAN interface.

use std::convert::Infallible;
use std::io;
use std::num::NonZero;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType, socket_with, sockopt};
use socketcan::id::FdFlags;
use socketcan::{
    CanAddr, CanAnyFrame, CanDataFrame, CanErrorFrame, CanFdFrame, CanFdSocket, CanRemoteFrame, CanSocket,
    EmbeddedFrame, ExtendedId, Frame as _, Id, Socket, SocketOptions, StandardId,
};

use super::worker::Worker;
use super::{Bus, BusAddress, BusError, OpenError};
use crate::{Frame, FrameKind, MAX_PAYLOAD};

/// Room for thousands of frames. Without CAP_NET_ADMIN, `net.core.rmem_max` caps it.
const RECEIVE_BUFFER_BYTES: usize = 2 << 20;
/// How often an unplugged adapter is looked for.
const REPLUG_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct Interface {
    link: Arc<Link>,
    /// The kernel may accept and discard frames while the controller is bus-off, so we refuse them.
    bus_off: bool,
    /// The kernel's count of frames that found the receive buffer full.
    drops: u32,
    received_since_count: bool,
    _stop_worker: mpsc::Sender<Infallible>,
    _worker: Worker,
}

/// The socket outlives a link that goes down and up, but must be bound again after its device was removed.
struct Link {
    name: String,
    socket: CanFdSocket,
    unplugged: AtomicBool,
}

impl Link {
    fn bind(&self, address: CanAddr) -> io::Result<()> {
        // The kernel forgets a socket's filter when its device is removed, and would deliver nothing.
        self.socket.set_filter_accept_all()?;
        self.socket.as_raw_socket().bind(&address.into_sock_addr())
    }

    /// Runs on the worker: the look-up can wait for a module to load, and binding for a kernel lock.
    fn replug(&self) {
        if self.unplugged.swap(false, Relaxed)
            && CanAddr::from_iface(&self.name).and_then(|address| self.bind(address)).is_err()
        {
            self.unplugged.store(true, Relaxed);
        }
    }
}

impl Interface {
    pub fn open(name: &str) -> Result<Self, OpenError> {
        let system = |cause| OpenError::System(name.into(), cause);
        let explain = |codes: &[i32], error: fn(String) -> OpenError, cause: io::Error| {
            if cause.raw_os_error().is_some_and(|code| codes.contains(&code)) {
                error(name.into())
            } else {
                system(cause)
            }
        };
        let socket = unbound_socket().map_err(|cause| {
            explain(&[libc::EAFNOSUPPORT, libc::EPROTONOSUPPORT], OpenError::NoKernelSupport, cause)
        })?;
        let link = Arc::new(Link { name: name.into(), socket, unplugged: AtomicBool::new(false) });
        let address = CanAddr::from_iface(name)
            .map_err(|cause| explain(&[libc::ENODEV], OpenError::NoSuchInterface, cause))?;
        link.bind(address).map_err(|cause| explain(&[libc::ENODEV], OpenError::NotCan, cause))?;
        // Binding to a link that is down succeeds, and leaves an error on the socket.
        if let Some(cause) = link.socket.as_raw_socket().take_error().map_err(system)? {
            return Err(explain(&[libc::ENETDOWN], OpenError::InterfaceDown, cause));
        }

        let (stop_worker, stopped) = mpsc::channel();
        let watched = link.clone();
        let watch = move || {
            while stopped.recv_timeout(REPLUG_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                watched.replug();
            }
        };
        Ok(Self {
            link,
            bus_off: false,
            drops: 0,
            received_since_count: false,
            _stop_worker: stop_worker,
            _worker: Worker::spawn("can-replug", watch).map_err(system)?,
        })
    }

    fn fault(&mut self, cause: &io::Error) -> BusError {
        match cause.raw_os_error() {
            Some(libc::ENOBUFS | libc::EAGAIN | libc::ENOMEM) => return BusError::Full,
            Some(libc::EINVAL | libc::EMSGSIZE) => return BusError::Unsupported,
            Some(libc::ENODEV | libc::ENXIO) => self.link.unplugged.store(true, Relaxed),
            _ => {}
        }
        // The controller starts afresh when the link comes back.
        self.bus_off = false;
        BusError::Down
    }

    /// Whether the kernel has dropped frames since the last call.
    fn overran(&mut self) -> bool {
        const DROPS: usize = libc::SK_MEMINFO_DROPS as usize;
        let mut counters = [[0; 4]; DROPS + 1];
        let socket = &self.link.socket;
        let read =
            socket.get_socket_option_bytes(libc::SOL_SOCKET, libc::SO_MEMINFO, counters.as_flattened_mut());
        let drops = u32::from_ne_bytes(counters[DROPS]);
        read.is_ok() && std::mem::replace(&mut self.drops, drops) != drops
    }
}

impl Bus for Interface {
    fn send(&mut self, frame: &Frame) -> Result<(), BusError> {
        let frame = to_kernel(frame).ok_or(BusError::Unsupported)?;
        if self.bus_off {
            return Err(BusError::Down);
        }
        self.link.socket.write_frame(&frame).map_err(|cause| self.fault(&cause))
    }

    fn receive(&mut self) -> Result<Option<Frame>, BusError> {
        let frame = match self.link.socket.read_frame() {
            Ok(frame) => from_kernel(&frame),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                let overran = std::mem::take(&mut self.received_since_count) && self.overran();
                return if overran { Err(BusError::Overrun) } else { Ok(None) };
            }
            Err(cause) => return Err(self.fault(&cause)),
        };
        self.received_since_count = true;
        if is_bus_off(&frame) {
            self.bus_off = true;
            return Err(BusError::Down);
        }
        if frame.kind != FrameKind::Error || frame.id & libc::CAN_ERR_RESTARTED != 0 {
            self.bus_off = false;
        }
        Ok(Some(frame))
    }

    fn address(&self) -> BusAddress {
        BusAddress::Interface(self.link.name.clone())
    }
}

impl AsFd for Interface {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.link.socket.as_fd()
    }
}

/// Whether `frame` is a controller's report that it has left the bus.
pub(super) fn is_bus_off(frame: &Frame) -> bool {
    frame.kind == FrameKind::Error && frame.id & libc::CAN_ERR_BUSOFF != 0
}

/// A non-blocking socket for frames of every kind, which child processes do not inherit.
fn unbound_socket() -> io::Result<CanFdSocket> {
    let protocol = NonZero::new(libc::CAN_RAW as u32).map(Protocol::from_raw);
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = socket_with(AddressFamily::CAN, SocketType::RAW, flags, protocol)?;
    sockopt::set_socket_recv_buffer_size_force(&socket, RECEIVE_BUFFER_BYTES)
        .or_else(|_| sockopt::set_socket_recv_buffer_size(&socket, RECEIVE_BUFFER_BYTES))?;
    let socket = CanFdSocket::try_from(CanSocket::from(socket))?;
    socket.set_error_filter_accept_all()?;
    Ok(socket)
}

fn to_kernel(frame: &Frame) -> Option<CanAnyFrame> {
    let id = || match frame.extended {
        true => ExtendedId::new(frame.id).map(Id::from),
        false => StandardId::new(frame.id.try_into().ok()?).map(Id::from),
    };
    Some(match frame.kind {
        FrameKind::Data => CanDataFrame::new(id()?, &frame.data)?.into(),
        FrameKind::Remote => CanRemoteFrame::new_remote(id()?, 0)?.into(),
        FrameKind::Fd => CanFdFrame::with_flags(id()?, &frame.data, FdFlags::BRS)?.into(),
        FrameKind::Error => CanErrorFrame::new_error(frame.id, &frame.data).ok()?.into(),
    })
}

fn from_kernel(frame: &CanAnyFrame) -> Frame {
    let (kind, id) = match frame {
        CanAnyFrame::Normal(_) => (FrameKind::Data, frame.raw_id()),
        CanAnyFrame::Remote(_) => (FrameKind::Remote, frame.raw_id()),
        CanAnyFrame::Fd(_) => (FrameKind::Fd, frame.raw_id()),
        CanAnyFrame::Error(error) => (FrameKind::Error, error.error_bits()),
    };
    let data = frame.data().iter().take(MAX_PAYLOAD).copied().collect();
    Frame { id, extended: frame.is_extended(), kind, data }
}
