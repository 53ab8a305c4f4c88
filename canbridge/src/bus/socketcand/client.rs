//! The client. While it has no connection the bus is down, and nothing is kept to be sent later.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use super::codec::Message;
use super::connection::Connection;
use super::{Caller, Socketcand, resolve};
use crate::bus::address::endpoint;
use crate::bus::interface::is_bus_off;
use crate::bus::{BusAddress, BusError, OpenError};

/// How long a server may take to start, to accept, or to finish the handshake.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// TCP does not notice a pulled cable or a frozen server, so we ask for a sign of life.
const ECHO_INTERVAL: Duration = Duration::from_millis(250);
/// The server is given up after this many intervals of silence.
const MAX_SILENT_INTERVALS: u32 = 6;

pub(in crate::bus) fn connect(host: &str, port: u16, name: &str) -> Result<Socketcand, OpenError> {
    let server = Server { endpoint: endpoint(host, port), addresses: resolve(host, port)?, bus: name.into() };
    let set_up = async move || {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match server.connect().await {
                Err(OpenError::NoServer(..)) if Instant::now() < deadline => sleep(RETRY_INTERVAL).await,
                outcome => return outcome.map(|connection| (server, connection)),
            }
        }
    };
    Socketcand::start(BusAddress::Socketcand { host: host.into(), port, name: name.into() }, set_up, serve)
}

struct Server {
    endpoint: String,
    addresses: Vec<SocketAddr>,
    bus: String,
}

impl Server {
    async fn connect(&self) -> Result<Connection, OpenError> {
        let reach =
            async { Connection::new(timeout(PATIENCE, TcpStream::connect(&self.addresses[..])).await??) };
        let mut connection =
            reach.await.map_err(|cause| OpenError::NoServer(self.endpoint.clone(), cause))?;
        let shake = async { timeout(PATIENCE, self.shake_hands(&mut connection)).await? };
        shake.await.map_err(|cause| OpenError::Handshake(self.endpoint.clone(), cause))?;
        Ok(connection)
    }

    async fn shake_hands(&self, connection: &mut Connection) -> io::Result<()> {
        expect(connection, Message::Hi).await?;
        for request in [Message::Open(self.bus.clone()), Message::RawMode] {
            connection.send(&request).await?;
            expect(connection, Message::Ok).await?;
        }
        Ok(())
    }

    async fn reconnect(&self) -> Connection {
        loop {
            sleep(RETRY_INTERVAL).await;
            if let Ok(connection) = self.connect().await {
                return connection;
            }
        }
    }
}

async fn expect(connection: &mut Connection, expected: Message) -> io::Result<()> {
    match connection.read().await? {
        Ok(message) if message == expected => Ok(()),
        Ok(Message::Error(reason)) => Err(io::Error::other(format!("it answered {reason:?}"))),
        _ => Err(io::Error::other(format!("it did not answer `{expected}`"))),
    }
}

async fn serve((server, mut connection): (Server, Connection), caller: Caller) {
    while relay(&mut connection, &caller).await.is_err() {
        caller.set_connected(false);
        caller.report(BusError::Down);
        connection.abort();
        connection = tokio::select! {
            biased;
            () = discard_until_dropped(&caller) => return,
            connection = server.reconnect() => connection,
        };
        caller.set_connected(true);
    }
}

async fn discard_until_dropped(caller: &Caller) {
    loop {
        caller.has_sent().await;
        if caller.take_burst(drop).is_break() {
            return;
        }
    }
}

/// Passes frames both ways, until the caller drops the bus or the connection fails.
async fn relay(connection: &mut Connection, caller: &Caller) -> io::Result<()> {
    let mut echo = interval(ECHO_INTERVAL);
    echo.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut silent_intervals = 0;
    loop {
        tokio::select! {
            message = connection.read() => {
                silent_intervals = 0;
                match message? {
                    Ok(Message::Frame(frame, _)) if is_bus_off(&frame) => caller.report(BusError::Down),
                    Ok(Message::Frame(frame, _)) => caller.deliver(&frame),
                    _ => {}
                }
            }
            () = caller.has_sent() => {
                let flow = caller.take_burst(|frame| connection.queue(&Message::Send(frame)));
                let sent = connection.flush().await;
                if flow.is_break() {
                    return Ok(());
                }
                sent?;
            }
            _ = echo.tick() => {
                if silent_intervals == MAX_SILENT_INTERVALS {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                silent_intervals += 1;
                connection.send(&Message::Echo).await?;
            }
        }
    }
}
