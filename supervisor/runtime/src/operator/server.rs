//! The operator server, on the operator's socket.
//!
//! Each kind of client has places of its own, so none that hangs or floods can keep a stop out or
//! cut off a console.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::{self, JoinHandle};
use tokio::time::{sleep, timeout};

use super::{Call, Request};
use crate::feed::{Feed, Update};
use crate::{DetectorStatus, Report};

/// In bytes.
const LONGEST_REQUEST: u64 = 1024;
/// How long a client may take over one line, in either direction.
const LONGEST_LINE: Duration = Duration::from_secs(5);
const ACCEPT_RETRY: Duration = Duration::from_millis(5);
/// How many consoles may be attached at once.
pub const MOST_CONSOLES: usize = 16;

/// The running supervisor, as its operators see it.
pub trait Operated: 'static {
    type Status: DetectorStatus;

    async fn answer(&self, request: Request) -> Result<Report<Self::Status>>;
    fn feed(&self) -> &Feed<Self::Status>;
    /// An operator is logged in from this host.
    fn trust(&self, host: IpAddr);
}

struct OperatorServer<O> {
    operated: Rc<O>,
    /// Clients that have yet to say what they want.
    newcomers: ClientPool<128>,
    stops: ClientPool<16>,
    questions: ClientPool<64>,
    consoles: ClientPool<MOST_CONSOLES>,
}

/// Serve clients for ever.
pub async fn serve(listener: UnixListener, operated: Rc<impl Operated>) {
    let (newcomers, stops, questions, consoles) = Default::default();
    let server = Rc::new(OperatorServer { operated, newcomers, stops, questions, consoles });
    loop {
        match listener.accept().await {
            Ok((stream, _)) => server.newcomers.admit(server.clone().connect(stream)),
            Err(_) => sleep(ACCEPT_RETRY).await,
        }
        // Each newcomer is heard before the next is let in.
        task::yield_now().await;
    }
}

impl<O: Operated> OperatorServer<O> {
    async fn connect(self: Rc<Self>, mut stream: UnixStream) -> Result<()> {
        let mut line = String::new();
        timeout(LONGEST_LINE, BufReader::new((&mut stream).take(LONGEST_REQUEST)).read_line(&mut line))
            .await??;
        let operated = self.operated.clone();
        let Call { request, from } = serde_json::from_str(&line)?;
        if let Some(host) = from {
            operated.trust(host);
        }
        match request {
            Request::Watch if self.consoles.is_full() => {
                send(&mut stream, &Update::<O::Status>::Full).await?
            }
            Request::Watch => self.consoles.admit(keep_up(stream, operated)),
            Request::Stop => self.stops.admit(answer(stream, operated, Request::Stop)),
            request => self.questions.admit(answer(stream, operated, request)),
        }
        Ok(())
    }
}

async fn answer(mut stream: UnixStream, operated: Rc<impl Operated>, request: Request) -> Result<()> {
    send(&mut stream, &operated.answer(request).await?).await
}

/// Feed a console until it leaves, freezes or falls too far behind.
async fn keep_up(mut stream: UnixStream, operated: Rc<impl Operated>) -> Result<()> {
    let (past, mut live) = operated.feed().subscribe();
    for update in past {
        send(&mut stream, &update).await?;
        task::yield_now().await;
    }
    loop {
        send(&mut stream, &*live.recv().await?).await?;
    }
}

async fn send(stream: &mut UnixStream, message: &impl Serialize) -> Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    Ok(timeout(LONGEST_LINE, stream.write_all(line.as_bytes())).await??)
}

/// The tasks that serve at most `N` clients. A client's failure concerns nobody else.
#[derive(Default)]
struct ClientPool<const N: usize>(RefCell<VecDeque<JoinHandle<Result<()>>>>);

impl<const N: usize> ClientPool<N> {
    fn is_full(&self) -> bool {
        let mut tasks = self.0.borrow_mut();
        tasks.retain(|task| !task.is_finished());
        tasks.len() >= N
    }

    /// Serve one more, if need be in place of the one that came first.
    fn admit(&self, client: impl Future<Output = Result<()>> + 'static) {
        if self.is_full()
            && let Some(oldest) = self.0.borrow_mut().pop_front()
        {
            oldest.abort();
        }
        self.0.borrow_mut().push_back(task::spawn_local(client));
    }
}
