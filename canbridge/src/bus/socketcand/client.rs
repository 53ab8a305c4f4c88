//! The client. While it has no connection the bus is down, and nothing is kept to be sent later.
//!
//! Its caller reads and writes the socket itself. A worker connects that same socket again when the connection has
//! failed, so whoever shares the socket goes on sharing it.

use std::io::{self, ErrorKind, IoSlice, Read};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arrayvec::ArrayVec;
use rustix::event::{EventfdFlags, eventfd};
use rustix::net::{self, SendFlags, sockopt};

use super::codec::{self, Fault, MAX_MESSAGE_BYTES, MAX_SEND_BYTES, Message};
use super::handshake::{RETRY_INTERVAL, Server};
use crate::Frame;
use crate::bus::batch::{self, Fence, MAX_BATCH};
use crate::bus::interface::is_bus_off;
use crate::bus::worker::Periodic;
use crate::bus::{Bus, BusAddress, BusError, OpenError};

const READ_BYTES: usize = 16 * MAX_MESSAGE_BYTES;
/// TCP does not notice a pulled cable or a frozen server, so we ask for a sign of life.
const ECHO_INTERVAL: Duration = Duration::from_millis(250);
/// The server is given up after this many intervals of silence.
const MAX_SILENT_INTERVALS: u32 = 6;

pub(in crate::bus) struct Client {
    address: BusAddress,
    socket: Arc<Socket>,
    /// None where the socket is another process's, which is the one to connect it again.
    reconnector: Option<Periodic>,
    /// It is never readable, and is watched while there is no connection.
    idle: OwnedFd,
    /// What has been read, and which part of that is yet to be decoded.
    text: Box<[u8; READ_BYTES]>,
    unread: std::ops::Range<usize>,
    /// The last read took all that there was.
    is_drained: bool,
    next_echo: Instant,
    silent_intervals: u32,
}

struct Socket {
    stream: TcpStream,
    /// While this is false, only the worker uses the stream.
    is_connected: AtomicBool,
}

impl Client {
    pub fn connect(host: &str, port: u16, name: &str) -> Result<Self, OpenError> {
        let (server, stream) = Server::reach(host, port, name)?;
        let address = BusAddress::Socketcand { host: host.into(), port, name: name.into() };
        let mut client = Self::around(address, stream)?;
        let socket = client.socket.clone();
        let reconnect = move || {
            if !socket.is_connected.load(Ordering::Acquire) {
                socket.is_connected.store(server.reconnect(&socket.stream).is_ok(), Ordering::Release);
            }
        };
        let worker = Periodic::spawn("socketcand", RETRY_INTERVAL, reconnect);
        client.reconnector =
            Some(worker.map_err(|cause| OpenError::System(client.address.to_string(), cause))?);
        Ok(client)
    }

    /// Around a `stream` that is in raw mode, and does not block.
    pub fn around(address: BusAddress, stream: TcpStream) -> Result<Self, OpenError> {
        let idle = eventfd(0, EventfdFlags::CLOEXEC);
        Ok(Self {
            idle: idle.map_err(|cause| OpenError::System(address.to_string(), cause.into()))?,
            address,
            socket: Arc::new(Socket { stream, is_connected: true.into() }),
            reconnector: None,
            text: Box::new([0; READ_BYTES]),
            unread: 0..0,
            is_drained: false,
            // Our own server holds frames back until a client has spoken.
            next_echo: Instant::now(),
            silent_intervals: 0,
        })
    }

    fn is_connected(&self) -> bool {
        self.socket.is_connected.load(Ordering::Acquire)
    }

    /// Gives the connection up, with whatever is unsent, which Linux would otherwise deliver late.
    fn disconnect(&mut self) -> BusError {
        self.resynchronise();
        if self.reconnector.is_some() {
            _ = net::connect_unspec(&self.socket.stream);
            self.socket.is_connected.store(false, Ordering::Release);
        }
        BusError::Down
    }

    fn decode(&mut self) -> Option<Result<Message, Fault>> {
        let mut rest = self.text.get(self.unread.clone())?;
        let message = codec::decode(&mut rest);
        self.unread.start = self.unread.end - rest.len();
        message
    }

    /// Reads more text, and says whether there was any.
    fn read(&mut self) -> io::Result<bool> {
        if std::mem::take(&mut self.is_drained) {
            return Ok(false);
        }
        // Less than one message is left, so there is room.
        self.text.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        match (&self.socket.stream).read(&mut self.text[self.unread.end..]) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(bytes) => {
                (self.unread.end, self.silent_intervals) = (self.unread.end + bytes, 0);
                self.is_drained = self.unread.end < READ_BYTES;
                // A peer without TCP_NODELAY holds its next frame until we acknowledge, which can take 40 ms.
                Ok(sockopt::set_tcp_quickack(&self.socket.stream, true).map(|()| true)?)
            }
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => self.ask_for_echo().map(|()| false),
            Err(cause) => Err(cause),
        }
    }

    fn ask_for_echo(&mut self) -> io::Result<()> {
        const ECHO: &[u8] = b"< echo >";
        let now = Instant::now();
        if now < self.next_echo {
            return Ok(());
        }
        (self.next_echo, self.silent_intervals) = (now + ECHO_INTERVAL, self.silent_intervals + 1);
        let is_alive = self.silent_intervals <= MAX_SILENT_INTERVALS
            && net::send(&self.socket.stream, ECHO, SendFlags::NOSIGNAL) == Ok(ECHO.len());
        if is_alive { Ok(()) } else { Err(ErrorKind::TimedOut.into()) }
    }
}

impl Bus for Client {
    /// The frames go in one write, behind the fence of the last.
    fn send_all(&mut self, frames: &[Frame], fences: &[Fence]) -> Result<usize, BusError> {
        let count = frames.iter().take(MAX_BATCH).take_while(|frame| codec::can_carry(frame)).count();
        let fence = count.checked_sub(1).and_then(|last| fences.get(last)).ok_or(BusError::Unsupported)?;
        if !self.is_connected() {
            return Err(BusError::Down);
        }
        let mut text = ArrayVec::<u8, { MAX_BATCH * MAX_SEND_BYTES }>::new();
        frames
            .iter()
            .take(count)
            .for_each(|frame| _ = text.try_extend_from_slice(&codec::encode_send(frame)));
        match batch::send(self.socket.stream.as_fd(), &[IoSlice::new(&text)], std::slice::from_ref(fence)) {
            Ok(_) if fence.sent_bytes() == text.len() => Ok(count),
            Ok(_) if !fence.was_passed() => Err(BusError::Fenced),
            // A server that has left the whole buffer unread would get these frames far too late.
            _ => Err(self.disconnect()),
        }
    }

    fn receive(&mut self) -> Result<Option<Frame>, BusError> {
        let mut has_read = false;
        while self.is_connected() {
            match self.decode() {
                Some(Ok(Message::Frame(frame, _))) if is_bus_off(&frame) => return Err(BusError::Down),
                Some(Ok(Message::Frame(frame, _))) => return Ok(Some(frame)),
                Some(Err(Fault::TooLong)) => return Err(self.disconnect()),
                Some(_) => {}
                // One read at most, or a flood of other messages would hold the caller here.
                None if has_read => break,
                None if self.read().map_err(|_| self.disconnect())? => has_read = true,
                None => return Ok(None),
            }
        }
        self.is_drained = false;
        Ok(None)
    }

    fn has_buffered(&self) -> bool {
        self.text.get(self.unread.clone()).is_some_and(|text| text.contains(&b'>'))
    }

    fn socket(&self) -> Option<BorrowedFd<'_>> {
        Some(self.socket.stream.as_fd())
    }

    fn resynchronise(&mut self) {
        (self.unread, self.is_drained, self.silent_intervals) = (0..0, false, 0);
    }

    fn address(&self) -> BusAddress {
        self.address.clone()
    }
}

impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        if self.is_connected() { self.socket.stream.as_fd() } else { self.idle.as_fd() }
    }
}
