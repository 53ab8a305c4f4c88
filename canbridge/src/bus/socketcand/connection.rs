//! A server's messages over one TCP connection, with bounded buffers.

use std::fmt::Write;
use std::io;
use std::time::Duration;

use rustix::net::sockopt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::codec::{self, Fault, Message};

const READ_BYTES: usize = 4096;
/// How long a peer may take to make room for one write.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Connection {
    stream: TcpStream,
    incoming: Vec<u8>,
    decoded: usize,
    outgoing: String,
}

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        super::tune(&stream)?;
        Ok(Self { stream, incoming: Vec::with_capacity(READ_BYTES), decoded: 0, outgoing: String::new() })
    }

    /// The next message or fault. An over-long message is an error. Cancelling this loses nothing.
    pub async fn read(&mut self) -> io::Result<Result<Message, Fault>> {
        loop {
            match self.read_buffered() {
                Some(Err(Fault::TooLong)) => return Err(io::Error::other("it sent an over-long message")),
                Some(message) => return Ok(message),
                None => self.fill().await?,
            }
        }
    }

    /// The next message or fault, if it has been read from the socket already.
    pub fn read_buffered(&mut self) -> Option<Result<Message, Fault>> {
        let mut rest = &self.incoming[self.decoded..];
        let message = codec::decode(&mut rest);
        self.decoded = self.incoming.len() - rest.len();
        message
    }

    async fn fill(&mut self) -> io::Result<()> {
        // Less than one message is left, so the buffer has room and does not grow.
        self.incoming.drain(..std::mem::take(&mut self.decoded));
        if self.stream.read_buf(&mut self.incoming).await? == 0 {
            return Err(io::Error::other("it closed the connection"));
        }
        // A peer without TCP_NODELAY holds its next frame until we acknowledge, which can take 40 ms.
        Ok(sockopt::set_tcp_quickack(&self.stream, true)?)
    }

    /// Adds a message to the next [`flush`](Self::flush).
    pub fn queue(&mut self, message: &Message) {
        // Writing to a `String` cannot fail.
        let _ = write!(self.outgoing, "{message}");
    }

    /// Sends the queued messages in one write.
    pub async fn flush(&mut self) -> io::Result<()> {
        if !self.outgoing.is_empty() {
            timeout(WRITE_TIMEOUT, self.stream.write_all(self.outgoing.as_bytes())).await??;
            self.outgoing.clear();
        }
        Ok(())
    }

    pub async fn send(&mut self, message: &Message) -> io::Result<()> {
        self.queue(message);
        self.flush().await
    }

    /// Closes the connection and discards what is unsent, which the kernel would otherwise deliver late.
    pub fn abort(self) {
        let _ = sockopt::set_socket_linger(&self.stream, Some(Duration::ZERO));
    }
}
