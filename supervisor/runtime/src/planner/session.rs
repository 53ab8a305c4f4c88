//! The conversation with the planner in control.

use std::sync::Arc;

use anyhow::Result;
use armwarden_config::Cell;
use armwarden_supervisor::Rules;
use tokio::sync::{Mutex, mpsc};
use tokio::time::{Instant, timeout_at};

use super::channel::SessionEnd;
use super::interpreter::{Intent, Interpreter};
use super::protocol::{LONGEST_LINE, LONGEST_SILENCE, Reply, Request};
use super::relay::Relay;
use crate::port::lines::{End, Reader};
use crate::port::refusal::Code;
use crate::port::{Certificates, Endpoint, Listener, Outbox, Peer, Protocol, Role};

/// Lines that may wait for the control thread. Then no more are read, so a backlog waits in the planner's own socket.
const INBOX: usize = 16;

const PROTOCOL: Protocol = Protocol {
    role: Role::Planner,
    longest_line: LONGEST_LINE,
    is_hello: |line| Ok(matches!(Request::parse(line)?, Request::Hello { .. })),
};

/// What all sessions share.
pub struct Port {
    pub cell: Cell,
    /// What trajectories are checked by.
    pub rules: Rules,
    session_end: Mutex<SessionEnd>,
}

pub struct Session<'a> {
    pub port: &'a Arc<Port>,
    pub outbox: &'a Outbox,
}

/// Serve `cell` at `endpoint`, through the planner channel that has this `session_end`.
pub fn serve(
    cell: &Cell,
    endpoint: &Endpoint,
    certificates: Option<Certificates>,
    session_end: SessionEnd,
) -> Result<Listener> {
    let port =
        Arc::new(Port { cell: cell.clone(), rules: Rules::new(cell), session_end: session_end.into() });
    let serve = move |peer| _ = tokio::spawn(run(port.clone(), peer));
    Listener::start(PROTOCOL, endpoint, certificates, Box::new(serve))
}

/// Serve a planner from its welcome until it has lost control.
async fn run(port: Arc<Port>, mut peer: Peer) {
    let end = Session { port: &port, outbox: &peer.outbox }.hold_control(&mut peer.reader).await;
    peer.dismiss(end).await;
}

impl Session<'_> {
    async fn hold_control(&self, reader: &mut Reader) -> End {
        let mut session_end = self.port.session_end.lock().await;
        self.say(Reply::welcome(&self.port.cell));
        let (intents, inbox) = mpsc::channel(INBOX);
        let (Err(end), ()) =
            tokio::join!(self.listen(reader, intents), Relay::new(self, &mut session_end).run(inbox));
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
            match line.and_then(Request::parse).and_then(|request| interpreter.interpret(request)) {
                Ok(meant) => {
                    for intent in meant {
                        _ = intents.send(intent).await;
                    }
                    heard = Instant::now();
                }
                Err(refusal) => self.outbox.refuse(refusal),
            }
        }
    }

    pub fn say(&self, reply: Reply) {
        self.outbox.say(reply);
    }
}
