//! How the client reaches a server, and brings the connection into raw mode. All of this blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net;

use super::codec::{self, Message};
use super::{resolve, tune};
use crate::bus::OpenError;
use crate::bus::address::endpoint;

/// How long a server may take to start, to accept, or to finish the handshake.
const TIMEOUT: Duration = Duration::from_secs(2);
pub const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// A server that has answered once, and the bus that it was asked for.
pub struct Server {
    address: SocketAddr,
    bus: String,
}

impl Server {
    /// Also gives the first connection, which does not block.
    pub fn reach(host: &str, port: u16, bus: &str) -> Result<(Self, TcpStream), OpenError> {
        let (addresses, deadline) = (resolve(host, port)?, Instant::now() + TIMEOUT);
        let mut failure = io::Error::from(ErrorKind::AddrNotAvailable);
        loop {
            for &address in &addresses {
                match TcpStream::connect_timeout(&address, TIMEOUT) {
                    Ok(stream) => {
                        let server = Self { address, bus: bus.into() };
                        let opened = stream.set_nonblocking(true).and_then(|()| server.open_bus(&stream));
                        opened.map_err(|cause| OpenError::Handshake(endpoint(host, port), cause))?;
                        return Ok((server, stream));
                    }
                    Err(cause) => failure = cause,
                }
            }
            if Instant::now() >= deadline {
                return Err(OpenError::NoServer(endpoint(host, port), failure));
            }
            sleep(RETRY_INTERVAL);
        }
    }

    /// Connects the same `stream` again.
    pub fn reconnect(&self, stream: &TcpStream) -> io::Result<()> {
        net::connect_unspec(stream)?;
        // The error that ended the last connection.
        stream.take_error()?;
        match net::connect(stream, &self.address) {
            Ok(()) | Err(Errno::INPROGRESS) => self.open_bus(stream),
            Err(cause) => Err(cause.into()),
        }
    }

    fn open_bus(&self, mut stream: &TcpStream) -> io::Result<()> {
        let deadline = Instant::now() + TIMEOUT;
        tune(stream)?;
        expect(stream, &Message::Hi, deadline)?;
        for request in [Message::Open(codec::text(&self.bus)), Message::RawMode] {
            stream.write_all(request.to_string().as_bytes())?;
            expect(stream, &Message::Ok, deadline)?;
        }
        Ok(())
    }
}

/// Reads byte by byte, so that the frames behind the last answer stay in the socket.
fn expect(mut stream: &TcpStream, expected: &Message, deadline: Instant) -> io::Result<()> {
    let mut text = Vec::new();
    let message = loop {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
        if poll(&mut [PollFd::new(stream, PollFlags::IN)], left.as_ref()) == Ok(0) {
            return Err(ErrorKind::TimedOut.into());
        }
        let mut byte = [0];
        match stream.read(&mut byte) {
            Ok(0) => return Err(io::Error::other("it closed the connection")),
            Ok(_) => text.extend(byte),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {}
            Err(cause) => return Err(cause),
        }
        if let Some(message) = codec::decode(&mut text.as_slice()) {
            break message;
        }
    };
    match message {
        Ok(message) if message == *expected => Ok(()),
        Ok(Message::Error(reason)) => Err(io::Error::other(format!("it answered {reason:?}"))),
        _ => Err(io::Error::other(format!("it did not answer `{expected}`"))),
    }
}
