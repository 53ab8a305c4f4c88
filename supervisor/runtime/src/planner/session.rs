//! The conversation with the planner in control.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use armwarden_supervisor::network::{Answer, Message};
use armwarden_supervisor::{Severity, Status};
use rtrb::{Consumer, Producer};
use tokio::sync::{OwnedMutexGuard, mpsc};
use tokio::time::{Instant, sleep, timeout_at};

use super::channel::SessionEnd;
use super::lines::{End, LINGER, Reader, Writer};
use super::protocol::{Code, LONGEST_SILENCE, Reply};
use super::server::Port;

/// How often the rings are looked at. The control thread cannot wake us without a system call.
const POLL_PERIOD: Duration = Duration::from_millis(2);
/// Lines that may wait for a planner that does not read. Any more are dropped, and its job goes on.
const OUTBOX: usize = 1024;

pub struct Session {
    port: Arc<Port>,
    name: String,
    outbox: mpsc::Sender<Reply>,
    dropped: AtomicU64,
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
        let SessionEnd { messages, answers, states } = session_end;
        self.port.handovers.post(Severity::Info, format!("the planner {} is in control", self.name));
        self.say(Reply::welcome(&self.port.cell));
        // These have waited since the last planner left.
        while states.pop().is_ok() {}
        let listening = async {
            let Err(end) = self.listen(reader, messages).await;
            pass_on(messages, Some(Message::Finish)).await;
            pass_on(messages, None).await;
            end
        };
        tokio::join!(listening, self.relay(answers, states)).0
    }

    async fn listen(
        &self,
        reader: &mut Reader,
        messages: &mut Producer<Option<Message>>,
    ) -> Result<std::convert::Infallible, End> {
        let silent = |_| Code::Silent.because(format!("no valid line came for {LONGEST_SILENCE:?}"));
        let mut heard = Instant::now();
        loop {
            let line = timeout_at(heard + LONGEST_SILENCE, reader.next()).await.map_err(silent)??;
            match line.and_then(|request| request.into_message(self.port.cell.joints.len())) {
                Ok(message) => {
                    if message.is_some() {
                        pass_on(messages, message).await;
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

    /// Tell the planner all that the control thread says, up to the last answer of this connection.
    async fn relay(&self, answers: &mut Consumer<Option<Answer>>, states: &mut Consumer<(Duration, Status)>) {
        let cell = &self.port.cell;
        loop {
            while let Ok(answer) = answers.pop() {
                let Some(answer) = answer else { return };
                self.say(Reply::of(answer, cell));
            }
            while let Ok((uptime, status)) = states.pop() {
                self.say(Reply::state(uptime, &status, cell, self.dropped.load(Ordering::Relaxed)));
            }
            sleep(POLL_PERIOD).await;
        }
    }

    fn say(&self, reply: Reply) {
        self.dropped.fetch_add(self.outbox.try_send(reply).is_err().into(), Ordering::Relaxed);
    }
}

/// While the ring is full nothing is read, so a backlog waits in the planner's own socket.
async fn pass_on(messages: &mut Producer<Option<Message>>, message: Option<Message>) {
    while messages.is_full() {
        sleep(POLL_PERIOD).await;
    }
    _ = messages.push(message);
}

async fn write(mut unsent: mpsc::Receiver<Reply>, mut writer: Writer) -> std::io::Result<()> {
    let mut replies = Vec::new();
    while unsent.recv_many(&mut replies, OUTBOX).await > 0 {
        writer.send(&replies).await?;
        replies.clear();
    }
    writer.close().await
}
