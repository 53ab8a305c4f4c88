//! The connection of the peer that is in control of a port.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use armwarden_supervisor::Severity;
use serde::Serialize;
use tokio::sync::{OwnedMutexGuard, mpsc};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::lines::{End, LINGER, Reader, Writer, encode};
use super::listener::Shared;
use super::refusal::Refusal;

/// Lines that may wait for a peer that does not read. Any more are dropped, and its work goes on.
const OUTBOX: usize = 1024;

/// It has said hello, and keeps control until it is dismissed.
pub struct Peer {
    pub reader: Reader,
    pub outbox: Outbox,
    /// What the log calls it.
    name: String,
    control: OwnedMutexGuard<()>,
    writing: JoinHandle<std::io::Result<()>>,
}

/// The way to a peer, and to the log of its port. It never waits.
pub struct Outbox {
    port: Arc<Shared>,
    lines: mpsc::Sender<Vec<u8>>,
    dropped: AtomicU64,
}

impl Peer {
    pub(super) fn new(
        port: Arc<Shared>,
        name: String,
        control: OwnedMutexGuard<()>,
        reader: Reader,
        writer: Writer,
    ) -> Self {
        let name = format!("the {} {name}", port.protocol.role.name());
        port.handovers.post(Severity::Info, format!("{name} is in control"));
        let (lines, unsent) = mpsc::channel(OUTBOX);
        let outbox = Outbox { port, lines, dropped: 0.into() };
        Self { reader, outbox, name, control, writing: tokio::spawn(write(unsent, writer)) }
    }

    /// Pass control on, and then close the connection.
    pub async fn dismiss(self, end: End) {
        let Self { reader, outbox, name, control, mut writing } = self;
        outbox.port.in_control.send_replace(None);
        drop(control);

        let severity = if matches!(end, End::Closed) { Severity::Info } else { Severity::Warning };
        outbox.port.handovers.post(severity, format!("{name} lost control: {end}"));
        let last_lines = async {
            if let End::Refused(refusal) = end {
                _ = outbox.lines.send(refusal_line(refusal)).await;
            }
            drop(outbox);
            _ = (&mut writing).await;
        };
        _ = tokio::join!(timeout(LINGER, last_lines), reader.linger());
        writing.abort();
    }
}

impl Outbox {
    pub fn say(&self, line: impl Serialize) {
        self.push(encode(&[line]).unwrap_or_default());
    }

    /// Tell the peer and the log why a line is refused.
    pub fn refuse(&self, refusal: Refusal) {
        self.warn(format!("refused a {}'s line: {refusal}", self.port.protocol.role.name()));
        self.push(refusal_line(refusal));
    }

    /// Log what the peer's lines have given cause for.
    pub fn warn(&self, text: String) {
        self.port.refusals.post(Severity::Warning, text);
    }

    /// The lines that have found no room so far.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    fn push(&self, line: Vec<u8>) {
        self.dropped.fetch_add(self.lines.try_send(line).is_err().into(), Ordering::Relaxed);
    }
}

/// The line for a `refusal`, which is the same in every protocol.
pub(super) fn refusal_line(refusal: Refusal) -> Vec<u8> {
    #[derive(Serialize)]
    #[serde(tag = "type", rename_all = "kebab-case")]
    enum Line {
        Refused(Refusal),
    }
    encode(&[Line::Refused(refusal)]).unwrap_or_default()
}

async fn write(mut unsent: mpsc::Receiver<Vec<u8>>, mut writer: Writer) -> std::io::Result<()> {
    let mut lines = Vec::new();
    while unsent.recv_many(&mut lines, OUTBOX).await > 0 {
        writer.write(&lines.concat()).await?;
        lines.clear();
    }
    writer.close().await
}
