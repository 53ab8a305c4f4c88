//! The conversation with the planner in control.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use armwarden_supervisor::Severity;
use tokio::sync::{OwnedMutexGuard, mpsc};
use tokio::time::{Instant, timeout_at};

use super::channel::SessionEnd;
use super::interpreter::{Intent, Interpreter};
use super::lines::{End, LINGER, Reader, Writer};
use super::protocol::{Code, LONGEST_SILENCE, Reply};
use super::relay::Relay;
use super::server::Port;

/// Lines that may wait for the control thread. Then no more are read, so a backlog waits in the planner's own socket.
const INBOX: usize = 16;
/// Lines that may wait for a planner that does not read. Any more are dropped, and its job goes on.
const OUTBOX: usize = 1024;

pub struct Session {
    pub port: Arc<Port>,
    name: String,
    outbox: mpsc::Sender<Reply>,
    pub dropped: AtomicU64,
}

impl Session {
    /// Serve a planner from its welcome until it has lost control, and then close its connection.
    pub async fn run(
        port: Arc<Port>,
        name: String,
        mut session_end: OwnedMutexGuard<SessionEnd>,
        mut reader: Reader,
        writer: Writer,
    ) {
        let (outbox, unsent) = mpsc::channel(OUTBOX);
        let mut writing = tokio::spawn(write(unsent, writer));
        let session = Self { port, name, outbox, dropped: 0.into() };
        let end = session.hold_control(&mut session_end, &mut reader).await;
        session.port.in_control.send_replace(None);
        drop(session_end);

        let severity = if matches!(end, End::Closed) { Severity::Info } else { Severity::Warning };
        session.port.handovers.post(severity, format!("the planner {} lost control: {end}", session.name));
        let farewell = async {
            if let End::Refused(refusal) = end {
                _ = session.outbox.send(Reply::Refused(refusal)).await;
            }
            drop(session);
            _ = (&mut writing).await;
        };
        _ = tokio::join!(tokio::time::timeout(LINGER, farewell), reader.linger());
        writing.abort();
    }

    async fn hold_control(&self, session_end: &mut SessionEnd, reader: &mut Reader) -> End {
        self.port.handovers.post(Severity::Info, format!("the planner {} is in control", self.name));
        self.say(Reply::welcome(&self.port.cell));
        let (intents, inbox) = mpsc::channel(INBOX);
        let (Err(end), ()) =
            tokio::join!(self.listen(reader, intents), Relay::new(self, session_end).run(inbox));
        end
    }

    async fn listen(
        &self,
        reader: &mut Reader,
        intents: mpsc::Sender<Intent>,
    ) -> Result<std::convert::Infallible, End> {
        let silent = |_| Code::Silent.because(format!("no valid line came for {LONGEST_SILENCE:?}"));
        let (mut heard, mut interpreter) = (Instant::now(), Interpreter::new(&self.port.cell));
        loop {
            let line = timeout_at(heard + LONGEST_SILENCE, reader.next()).await.map_err(silent)??;
            match line.and_then(|request| interpreter.interpret(request)) {
                Ok(meant) => {
                    for intent in meant {
                        _ = intents.send(intent).await;
                    }
                    heard = Instant::now();
                }
                Err(refusal) => {
                    self.port
                        .refusals
                        .post(Severity::Warning, format!("refused a planner's line: {refusal}"));
                    self.say(Reply::Refused(refusal));
                }
            }
        }
    }

    pub fn say(&self, reply: Reply) {
        self.dropped.fetch_add(self.outbox.try_send(reply).is_err().into(), Ordering::Relaxed);
    }
}

async fn write(mut unsent: mpsc::Receiver<Reply>, mut writer: Writer) -> std::io::Result<()> {
    let mut replies = Vec::new();
    while unsent.recv_many(&mut replies, OUTBOX).await > 0 {
        writer.send(&replies).await?;
        replies.clear();
    }
    writer.close().await
}
