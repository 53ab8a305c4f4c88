//! A SocketCAN interface.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::num::NonZero;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use arrayvec::ArrayVec;
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType, socket_with, sockopt};
use socketcan::{CanAddr, CanFdFrame, CanFdSocket, CanSocket, Socket, SocketOptions};

use super::batch::{self, Fence, MAX_BATCH, MAX_RECEIVED, Received};
use super::worker::Periodic;
use super::{Backlog, Bus, BusAddress, BusError, OpenError};
use crate::{Frame, FrameKind};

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
    /// Frames that have been read and not yet received, and whether they were all that there was.
    inbox: VecDeque<Frame>,
    is_drained: bool,
    /// How many frames are queued and have not been echoed, which an adapter does once they are on the wire.
    unconfirmed: usize,
    /// None where the socket is another process's.
    _replugger: Option<Periodic>,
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
        let interface = Self::around(name, socket);
        let link = interface.link.clone();
        let address = CanAddr::from_iface(name)
            .map_err(|cause| explain(&[libc::ENODEV], OpenError::NoSuchInterface, cause))?;
        link.bind(address).map_err(|cause| explain(&[libc::ENODEV], OpenError::NotCan, cause))?;
        // Binding to a link that is down succeeds, and leaves an error on the socket.
        if let Some(cause) = link.socket.as_raw_socket().take_error().map_err(system)? {
            return Err(explain(&[libc::ENETDOWN], OpenError::InterfaceDown, cause));
        }

        let replugger = Periodic::spawn("can-replug", REPLUG_INTERVAL, move || link.replug());
        Ok(Self { _replugger: Some(replugger.map_err(system)?), ..interface })
    }

    pub fn around(name: &str, socket: CanFdSocket) -> Self {
        Self {
            link: Arc::new(Link { name: name.into(), socket, unplugged: AtomicBool::new(false) }),
            bus_off: false,
            drops: 0,
            received_since_count: false,
            inbox: VecDeque::with_capacity(MAX_RECEIVED),
            is_drained: false,
            unconfirmed: 0,
            _replugger: None,
        }
    }

    fn fault(&mut self, cause: &io::Error) -> BusError {
        match cause.raw_os_error() {
            Some(libc::ENOBUFS | libc::EAGAIN | libc::ENOMEM) => return BusError::Full,
            Some(libc::EINVAL | libc::EMSGSIZE) => return BusError::Unsupported,
            Some(libc::ENODEV | libc::ENXIO) => self.link.unplugged.store(true, Relaxed),
            _ => {}
        }
        // The controller starts afresh when the link comes back.
        (self.bus_off, self.unconfirmed) = (false, 0);
        BusError::Down
    }

    /// One of the socket's `SK_MEMINFO` counters.
    fn counter(&self, index: libc::c_int) -> u32 {
        let mut counters = [[0; 4]; libc::SK_MEMINFO_DROPS as usize + 1];
        _ = self.link.socket.get_socket_option_bytes(
            libc::SOL_SOCKET,
            libc::SO_MEMINFO,
            counters.as_flattened_mut(),
        );
        counters.get(index as usize).copied().map_or(0, u32::from_ne_bytes)
    }

    /// Fills the inbox, if the socket has anything.
    fn read(&mut self) -> Result<(), BusError> {
        let count = batch::receive(self.link.socket.as_fd(), |received| match received.is_echo {
            true => self.unconfirmed = self.unconfirmed.saturating_sub(1),
            false => self.inbox.push_back(from_kernel(&received)),
        });
        match count {
            Ok(count) => (self.is_drained, self.received_since_count) = (count < MAX_RECEIVED, true),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => self.is_drained = true,
            Err(cause) => return Err(self.fault(&cause)),
        }
        Ok(())
    }

    /// All has been received. Fails if the kernel has dropped frames since that was last so.
    fn check_losses(&mut self) -> Result<(), BusError> {
        if std::mem::take(&mut self.received_since_count) {
            let drops = self.counter(libc::SK_MEMINFO_DROPS);
            if std::mem::replace(&mut self.drops, drops) != drops {
                self.unconfirmed = 0;
                return Err(BusError::Overrun);
            }
        }
        Ok(())
    }
}

impl Bus for Interface {
    fn send_all(&mut self, frames: &[Frame], fences: &[Fence]) -> Result<usize, BusError> {
        let encoded: ArrayVec<_, MAX_BATCH> = frames.iter().take(MAX_BATCH).map_while(to_kernel).collect();
        if encoded.is_empty() {
            return Err(BusError::Unsupported);
        }
        if self.bus_off {
            return Err(BusError::Down);
        }
        let messages: ArrayVec<_, MAX_BATCH> = encoded.iter().map(|bytes| IoSlice::new(bytes)).collect();
        let sent = batch::send(self.link.socket.as_fd(), &messages, fences).map_err(|cause| {
            if fences.first().is_some_and(Fence::is_closed) { BusError::Fenced } else { self.fault(&cause) }
        })?;
        self.unconfirmed += sent;
        Ok(sent)
    }

    fn backlog(&self) -> Option<Backlog> {
        Some(match self.counter(libc::SK_MEMINFO_WMEM_ALLOC) {
            0 if self.unconfirmed == 0 => Backlog::Empty,
            0 => Backlog::InAdapter,
            _ => Backlog::InQueue,
        })
    }

    fn receive(&mut self) -> Result<Option<Frame>, BusError> {
        while self.inbox.is_empty() && !self.is_drained {
            self.read()?;
        }
        let Some(frame) = self.inbox.pop_front() else {
            self.is_drained = false;
            return self.check_losses().map(|()| None);
        };
        if is_bus_off(&frame) {
            (self.bus_off, self.unconfirmed) = (true, 0);
            return Err(BusError::Down);
        }
        if frame.kind != FrameKind::Error || frame.id & libc::CAN_ERR_RESTARTED != 0 {
            self.bus_off = false;
        }
        Ok(Some(frame))
    }

    fn has_buffered(&self) -> bool {
        !self.inbox.is_empty()
    }

    fn socket(&self) -> Option<BorrowedFd<'_>> {
        Some(self.as_fd())
    }

    fn ask_for_echoes(&mut self) -> io::Result<()> {
        self.link.socket.set_recv_own_msgs(true)
    }

    fn forget_echoes(&mut self) {
        self.unconfirmed = 0;
    }

    fn resynchronise(&mut self) {
        self.inbox.clear();
        (self.is_drained, self.unconfirmed) = (false, 0);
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

/// A `struct can_frame` or `canfd_frame`: the identifier with its flags, the length, three more bytes, and the data.
fn to_kernel(frame: &Frame) -> Option<ArrayVec<u8, { libc::CANFD_MTU }>> {
    const DATA: usize = 8;
    let (mask, extended) =
        if frame.extended { (libc::CAN_EFF_MASK, libc::CAN_EFF_FLAG) } else { (libc::CAN_SFF_MASK, 0) };
    let (data, classic) = (frame.data.as_slice(), libc::CAN_MAX_DLEN);
    let (flags, length, size) = match frame.kind {
        FrameKind::Data => (extended, data.len(), libc::CAN_MTU),
        FrameKind::Remote => (extended | libc::CAN_RTR_FLAG, 0, libc::CAN_MTU),
        FrameKind::Error => (libc::CAN_ERR_FLAG, classic, libc::CAN_MTU),
        FrameKind::Fd => (extended, CanFdFrame::next_valid_ext_dlen(data.len()), libc::CANFD_MTU),
    };
    if frame.id & !mask != 0 || DATA + data.len() > size {
        return None;
    }
    let mut bytes = ArrayVec::from([0; libc::CANFD_MTU]);
    let [a, b, c, d] = (frame.id | flags).to_ne_bytes();
    let fd_flags = if frame.kind == FrameKind::Fd { libc::CANFD_BRS as u8 } else { 0 };
    bytes[..DATA].copy_from_slice(&[a, b, c, d, length as u8, fd_flags, 0, 0]);
    bytes.get_mut(DATA..DATA + data.len())?.copy_from_slice(data);
    bytes.truncate(size);
    Some(bytes)
}

fn from_kernel(Received { frame, is_fd, .. }: &Received) -> Frame {
    let has = |flag| frame.can_id & flag != 0;
    let (kind, length) = match is_fd {
        true => (FrameKind::Fd, frame.len.into()),
        false if has(libc::CAN_ERR_FLAG) => (FrameKind::Error, libc::CAN_MAX_DLEN),
        false if has(libc::CAN_RTR_FLAG) => (FrameKind::Remote, 0),
        false => (FrameKind::Data, frame.len.into()),
    };
    let data = frame.data.iter().take(length).copied().collect();
    Frame { id: frame.can_id & libc::CAN_EFF_MASK, extended: has(libc::CAN_EFF_FLAG), kind, data }
}
