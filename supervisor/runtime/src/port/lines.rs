//! JSON Lines on a connection, read within limits of size and rate.

use std::io;
use std::time::Duration;

use armwarden_supervisor::TokenBucket;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::io::{ReadHalf, WriteHalf};
use tokio::task::yield_now;
use tokio::time::timeout;

use super::refusal::{Code, Refusal};
use crate::uptime;

/// Twice the fastest stream; and a burst that holds the longest lead with a backlog.
const LINES_PER_SECOND: u32 = 2000;
const LINES_AT_ONCE: u32 = 4096;
/// How long a connection that we end is kept, and how many more bytes are read from it, so that its
/// last lines are not lost in a reset.
pub const LINGER: Duration = Duration::from_secs(1);
const LINGER_BYTES: u64 = 1 << 16;

/// With or without TLS.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

pub struct Writer(WriteHalf<Box<dyn Connection>>);

pub struct Reader {
    bytes: BufReader<ReadHalf<Box<dyn Connection>>>,
    line: Vec<u8>,
    /// In bytes, its end included.
    longest_line: usize,
    /// The rest of an oversized line is still to come.
    skipping: bool,
    allowance: TokenBucket<LINES_PER_SECOND, LINES_AT_ONCE>,
}

/// Why nothing more is read.
#[derive(Debug, thiserror::Error)]
pub enum End {
    #[error("it closed the connection")]
    Closed,
    #[error(transparent)]
    Broken(io::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        match error.kind() {
            BrokenPipe | ConnectionReset | UnexpectedEof => Self::Closed,
            _ => Self::Broken(error),
        }
    }
}

pub fn split(connection: Box<dyn Connection>) -> (BufReader<ReadHalf<Box<dyn Connection>>>, Writer) {
    let (reader, writer) = tokio::io::split(connection);
    (BufReader::new(reader), Writer(writer))
}

pub fn encode(lines: &[impl Serialize]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut bytes, line)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

impl Writer {
    pub async fn send(&mut self, lines: &[impl Serialize]) -> io::Result<()> {
        self.write(&encode(lines)?).await
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await?;
        self.0.flush().await
    }

    pub async fn close(mut self) -> io::Result<()> {
        self.0.shutdown().await
    }
}

impl Reader {
    pub fn new(bytes: BufReader<ReadHalf<Box<dyn Connection>>>, longest_line: usize) -> Self {
        Self { bytes, line: Vec::new(), longest_line, skipping: false, allowance: TokenBucket::default() }
    }

    /// The next line that is not blank, or why it is refused.
    pub async fn next(&mut self) -> Result<Result<&[u8], Refusal>, End> {
        let longest = self.longest_line;
        loop {
            // Lines that are buffered already would otherwise keep the thread to themselves.
            yield_now().await;
            self.line.clear();
            let mut piece = (&mut self.bytes).take(longest as u64);
            if piece.read_until(b'\n', &mut self.line).await? == 0 {
                return Err(End::Closed);
            }
            if !self.allowance.take(uptime()) {
                let reason = format!("it sent more than {LINES_PER_SECOND} lines a second");
                return Err(Code::Rate.because(reason).into());
            }
            let is_cut = self.line.len() == longest && !self.line.ends_with(b"\n");
            match (std::mem::replace(&mut self.skipping, is_cut), is_cut) {
                (false, true) => {
                    return Ok(Err(Code::Oversized.because(format!("a line has at most {longest} bytes"))));
                }
                (false, false) if !self.text().is_empty() => return Ok(Ok(self.text())),
                _ => {}
            }
        }
    }

    fn text(&self) -> &[u8] {
        self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii()
    }

    /// Give the peer a moment to read our last lines, and to close its side.
    pub async fn linger(self) {
        _ = timeout(LINGER, tokio::io::copy(&mut self.bytes.take(LINGER_BYTES), &mut tokio::io::sink()))
            .await;
    }
}
