//! The server, which is a bus of its own: each node sees the frames of all the others.
//!
//! Clients come and go as nodes on a cable do, so the bus is never down.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast::{self, error::TryRecvError};
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::caller::{Caller, Server};
use super::codec::{self, Fault, Message};
use super::connection::Connection;
use super::resolve;
use crate::Frame;
use crate::bus::address::endpoint;
use crate::bus::worker::Worker;
use crate::bus::{BusAddress, OpenError, memory};

const MAX_CLIENTS: usize = 16;
/// A client that falls this many frames behind is dropped.
const MAX_BACKLOG: usize = 8192;
/// A client that has not reached raw mode by then gives up its place.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// python-can fails unless the last `< ok >` arrives alone. Frames wait this long, or until it speaks.
const HANDSHAKE_PAUSE: Duration = Duration::from_millis(200);
/// A client is read no faster than this many messages in a [`PACE_WINDOW`]: over twice what CAN can carry.
const PACE_MESSAGES: usize = 500;
const PACE_WINDOW: Duration = Duration::from_millis(10);
/// How long the caller's last frames may take to go out when it drops the bus.
const CLOSING_TIMEOUT: Duration = Duration::from_millis(300);
/// Accepting fails when descriptors run out, and would then fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(10);

/// The node number of the caller; clients count up from it.
const CALLER: u64 = 0;

pub(in crate::bus) fn listen(host: &str, port: u16) -> Result<Server, OpenError> {
    let name = endpoint(host, port);
    let address = loopback(&resolve(host, port)?).ok_or_else(|| OpenError::NotLoopback(name.clone()))?;
    let explain = move |cause: io::Error| match cause.kind() {
        io::ErrorKind::AddrInUse => OpenError::PortInUse(name.clone()),
        _ => OpenError::System(name.clone(), cause),
    };
    let listener = std::net::TcpListener::bind(address).map_err(&explain)?;
    listener.set_nonblocking(true).map_err(&explain)?;
    let bound = listener.local_addr().map_err(&explain)?;
    let address = BusAddress::SocketcandListen { host: bound.ip().to_string(), port: bound.port() };
    start(address, listener).map_err(explain)
}

fn start(address: BusAddress, listener: std::net::TcpListener) -> io::Result<Server> {
    let (near, far) = memory::pair()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (listener, caller) = {
        let _inside = runtime.enter();
        (TcpListener::from_std(listener)?, Caller::new(far)?)
    };
    let work = move || LocalSet::new().block_on(&runtime, serve(listener, caller));
    Ok(Server { address, near, _worker: Worker::spawn("socketcand", work)? })
}

fn loopback(addresses: &[SocketAddr]) -> Option<SocketAddr> {
    addresses.iter().copied().find(|address| address.ip().is_loopback())
}

#[derive(Clone)]
enum Event {
    Frame { node: u64, frame: Frame, time: Duration },
    Closing,
}

struct Hub {
    caller: Caller,
    events: broadcast::Sender<Event>,
}

impl Hub {
    fn publish(&self, node: u64, frame: Frame) {
        if node != CALLER {
            self.caller.deliver(&frame);
        }
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        // This fails only if there is no client.
        let _ = self.events.send(Event::Frame { node, frame, time });
    }
}

async fn serve(listener: TcpListener, caller: Caller) {
    let hub = Rc::new(Hub { caller, events: broadcast::Sender::new(MAX_BACKLOG) });
    let mut clients = JoinSet::new();
    let mut last_node = CALLER;
    loop {
        tokio::select! {
            is_open = hub.caller.take_burst(|frame| hub.publish(CALLER, frame)) => {
                if !is_open {
                    break;
                }
                // The clients take each burst before the next, or a busy caller would leave them behind.
                tokio::task::yield_now().await;
            }
            accepted = listener.accept() => {
                while clients.try_join_next().is_some() {}
                match accepted {
                    Ok((stream, _)) if clients.len() < MAX_CLIENTS => {
                        last_node += 1;
                        clients.spawn_local(attend(stream, last_node, hub.clone()));
                    }
                    Ok((stream, _)) => turn_away(stream),
                    Err(_) => sleep(ACCEPT_BACKOFF).await,
                }
            }
        }
    }
    drop(listener);
    let _ = hub.events.send(Event::Closing);
    let _ = timeout(CLOSING_TIMEOUT, clients.join_all()).await;
}

fn turn_away(stream: TcpStream) {
    let refusal =
        Message::Error(codec::text(&format!("this server has {MAX_CLIENTS} clients already"))).to_string();
    let _ = rustix::net::send(stream, refusal.as_bytes(), rustix::net::SendFlags::NOSIGNAL);
}

async fn attend(stream: TcpStream, node: u64, hub: Rc<Hub>) -> io::Result<()> {
    let mut connection = Connection::new(stream)?;
    timeout(HANDSHAKE_TIMEOUT, await_raw_mode(&mut connection)).await??;
    let events = hub.events.subscribe();
    connection.send(&Message::Ok).await?;
    let mut client = Client { connection, node, hub, events, window_end: Instant::now(), window_messages: 0 };
    client.relay().await.inspect_err(|_| client.connection.abort())
}

/// Any other message ends the connection, so text meant for another protocol never gets as far as a frame.
async fn await_raw_mode(connection: &mut Connection) -> io::Result<()> {
    connection.send(&Message::Hi).await?;
    if let Ok(Message::Open(_)) = connection.read().await? {
        connection.send(&Message::Ok).await?;
        if connection.read().await? == Ok(Message::RawMode) {
            return Ok(());
        }
    }
    connection.send(&Message::Error(codec::text("this server needs open and then rawmode"))).await?;
    Err(io::ErrorKind::InvalidData.into())
}

struct Client {
    connection: Connection,
    node: u64,
    hub: Rc<Hub>,
    events: broadcast::Receiver<Event>,
    window_end: Instant,
    window_messages: usize,
}

impl Client {
    /// Passes frames both ways, until the server closes or the client fails.
    async fn relay(&mut self) -> io::Result<()> {
        if let Ok(message) = timeout(HANDSHAKE_PAUSE, self.connection.read()).await {
            self.handle_messages(message?).await;
        }
        let mut open = true;
        loop {
            if let Err(error) = self.connection.flush().await {
                self.take_last_frames().await;
                return Err(error);
            }
            if !open {
                return Ok(());
            }
            tokio::select! {
                message = self.connection.read() => self.handle_messages(message?).await,
                event = self.events.recv() => open = self.queue_events(event.map_err(io::Error::other)?)?,
            }
        }
    }

    /// Handles `first` and the messages that came with it, so that a burst stays together.
    async fn handle_messages(&mut self, first: Result<Message, Fault>) {
        let mut next = Some(first);
        while let Some(message) = next {
            match message {
                Ok(Message::Send(frame)) => self.hub.publish(self.node, frame),
                Ok(Message::Echo) => self.connection.queue(&Message::Echo),
                // Ignored, as by socketcand: python-can writes remote and FD frames so, and fails on a reply.
                Err(Fault::BadFrame) => {}
                Err(Fault::TooLong) => break,
                _ => self.connection.queue(&Message::Error(codec::text("unknown command"))),
            }
            self.keep_pace().await;
            next = self.connection.read_buffered();
        }
        self.hub.caller.wake();
    }

    /// A client that sends and hangs up can fail our write before we have read what it sent.
    async fn take_last_frames(&mut self) {
        if let Ok(Ok(message)) = timeout(PACE_WINDOW, self.connection.read()).await {
            self.handle_messages(message).await;
        }
    }

    async fn keep_pace(&mut self) {
        self.window_messages += 1;
        if self.window_messages >= PACE_MESSAGES {
            self.hub.caller.wake();
            sleep_until(self.window_end).await;
            (self.window_end, self.window_messages) = (Instant::now() + PACE_WINDOW, 0);
        }
    }

    /// Queues `first` and the events behind it for one write, and says whether the server stays open.
    fn queue_events(&mut self, first: Event) -> io::Result<bool> {
        let mut event = first;
        while let Event::Frame { node, frame, time } = event {
            if node != self.node {
                self.connection.queue(&Message::Frame(frame, time));
            }
            event = match self.events.try_recv() {
                Err(TryRecvError::Empty) => return Ok(true),
                next => next.map_err(io::Error::other)?,
            };
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_are_chosen() {
        let choice = |text: &str| loopback(&[text.parse().unwrap()]);
        for text in ["127.0.0.1:1", "127.1.2.3:1", "[::1]:1"] {
            assert_eq!(choice(text), text.parse().ok());
        }
        for text in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:0.0.0.0]:1"] {
            assert_eq!(choice(text), None);
        }
    }
}
