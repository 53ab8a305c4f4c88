//! Accepts connections, greets them, and gives control to one at a time.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use std::{future, io};

use anyhow::{Result, anyhow};
use armwarden_supervisor::Severity;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Mutex, watch};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::{TlsAcceptor, rustls};

use super::certificates::common_name;
use super::lines::{self, Connection, End, Reader};
use super::peer::refusal_line;
use super::refusal::{Code, Refusal};
use super::{Certificates, Endpoint, Notices, Notifier, Peer, Role};

/// The time between two accepted connections.
const ACCEPT_PERIOD: Duration = Duration::from_millis(5);
/// Connections that have not yet been given control, and how long each may take to get there.
const MOST_NEWCOMERS: usize = 64;
const LONGEST_GREETING: Duration = Duration::from_secs(10);
/// How long a newcomer waits for control. It may be the peer whose last connection is being ended.
const HANDOVER: Duration = Duration::from_secs(1);

/// What a port needs to know of its protocol.
pub struct Protocol {
    pub role: Role,
    /// In bytes.
    pub longest_line: usize,
    /// Whether a line is a hello, or why it is refused.
    pub is_hello: fn(&[u8]) -> Result<bool, Refusal>,
}

/// A port that is being served, for as long as the process lives.
pub struct Listener {
    /// With the real port in place of port 0.
    pub address: Endpoint,
    pub notices: Notices,
    /// The address of the peer that is in control.
    pub in_control: watch::Receiver<Option<IpAddr>>,
}

/// What all connections to a port share.
pub(super) struct Shared {
    pub protocol: Protocol,
    tls: Option<TlsAcceptor>,
    /// The peer in control holds this lock.
    control: Arc<Mutex<()>>,
    pub in_control: watch::Sender<Option<IpAddr>>,
    /// The thread of that peer. It also watches every socket.
    thread: Handle,
    serve: Box<dyn Fn(Peer) + Send + Sync>,
    /// Kept apart, so that no stranger's noise hides who is in control.
    strangers: Notifier,
    pub handovers: Notifier,
    pub refusals: Notifier,
}

impl Listener {
    /// Listen at `endpoint`, with `certificates` if that has TLS. Each peer that is given control goes to `serve`,
    /// where [`tokio::spawn`] starts a task on the port's own thread.
    pub fn start(
        protocol: Protocol,
        endpoint: &Endpoint,
        certificates: Option<Certificates>,
        serve: Box<dyn Fn(Peer) + Send + Sync>,
    ) -> Result<Self> {
        let ([strangers, handovers, refusals], notices) = Notifier::several();
        let tls = certificates.map(|it| it.for_server(endpoint)).transpose()?;
        for warning in tls.iter().flat_map(|tls| &tls.warnings) {
            handovers.post(Severity::Warning, warning.clone());
        }

        let (thread, handshake_thread) =
            (runtime_on_thread(protocol.role.name())?, runtime_on_thread("handshake")?);
        let listener = listen(endpoint, &thread).map_err(|error| {
            anyhow!(
                "cannot listen on {endpoint}: {error}; give an address of this computer (0.0.0.0 is all of \
                 them) and a free port (0 picks one)"
            )
        })?;
        let bound = listener.local_addr()?;
        let (announce, in_control) = watch::channel(None);
        let shared = Shared {
            protocol,
            tls: tls.map(|tls| tls.acceptor),
            control: Arc::default(),
            in_control: announce,
            thread,
            serve,
            strangers,
            handovers,
            refusals,
        };
        shared.thread.clone().spawn(Arc::new(shared).accept(listener, handshake_thread));
        let address = Endpoint { tls: endpoint.tls, host: bound.ip().to_string(), port: bound.port() };
        Ok(Self { address, notices, in_control })
    }
}

fn runtime_on_thread(name: &str) -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    crate::host::helper_thread(name).spawn(move || runtime.block_on(future::pending::<()>()))?;
    Ok(handle)
}

fn listen(endpoint: &Endpoint, runtime: &Handle) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind((endpoint.host.as_str(), endpoint.port))?;
    listener.set_nonblocking(true)?;
    let _inside = runtime.enter();
    TcpListener::from_std(listener)
}

impl Shared {
    async fn accept(self: Arc<Self>, listener: TcpListener, handshake_thread: Handle) {
        let mut newcomers = VecDeque::<(IpAddr, AbortHandle)>::new();
        loop {
            sleep(ACCEPT_PERIOD).await;
            let Ok((stream, peer)) = listener.accept().await else { continue };
            newcomers.retain(|(_, greeting)| !greeting.is_finished());
            // Stalled handshakes must not keep the rightful peer out: the host with the most gives up its oldest.
            if newcomers.len() >= MOST_NEWCOMERS {
                let share = |at: &usize| newcomers.iter().filter(|(ip, _)| *ip == newcomers[*at].0).count();
                let oldest = (0..newcomers.len()).rev().max_by_key(share);
                if let Some((_, greeting)) = oldest.and_then(|at| newcomers.remove(at)) {
                    greeting.abort();
                }
            }
            let greeter = self.clone();
            let greeting = handshake_thread.spawn(async move {
                let greeted = timeout(LONGEST_GREETING, greeter.greet(stream, peer)).await;
                if greeted.is_err() {
                    greeter.turn_away(peer, format!("it said no hello in {LONGEST_GREETING:?}"));
                }
            });
            newcomers.push_back((peer.ip(), greeting.abort_handle()));
        }
    }

    async fn greet(self: &Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        let Protocol { role, longest_line, is_hello } = self.protocol;
        let (connection, name) = match self.handshake(stream).await {
            Ok(secured) => secured,
            Err(error) => return self.turn_away(peer, explain_handshake(error, role)),
        };
        let (bytes, mut writer) = lines::split(connection);
        let mut reader = Reader::new(bytes, longest_line);
        let admitted = async {
            if !reader.next().await?.and_then(is_hello)? {
                return Err(Code::Hello.because("the first line must be a hello").into());
            }
            let occupied = Code::Occupied.because(format!("another {} is in control", role.name()));
            timeout(HANDOVER, self.control.clone().lock_owned()).await.map_err(|_| End::from(occupied))
        };
        match admitted.await {
            Ok(control) => {
                let name = name.map_or_else(|| peer.to_string(), |name| format!("{name:?} at {peer}"));
                self.in_control.send_replace(Some(peer.ip()));
                let _inside = self.thread.enter();
                (self.serve)(Peer::new(self.clone(), name, control, reader, writer));
            }
            Err(end) => {
                self.turn_away(peer, &end);
                if let End::Refused(refusal) = end {
                    _ = writer.write(&refusal_line(refusal)).await;
                    _ = writer.close().await;
                    reader.linger().await;
                }
            }
        }
    }

    /// The connection, and the name in its certificate.
    async fn handshake(&self, stream: TcpStream) -> io::Result<(Box<dyn Connection>, Option<String>)> {
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok((Box::new(stream), None)) };
        let stream = tls.accept(stream).await?;
        let name = stream.get_ref().1.peer_certificates().and_then(|chain| common_name(chain.first()?));
        Ok((Box::new(stream), name))
    }

    fn turn_away(&self, peer: SocketAddr, reason: impl std::fmt::Display) {
        self.strangers.post(Severity::Warning, format!("turned away {peer}: {reason}"));
    }
}

fn explain_handshake(error: io::Error, role: Role) -> String {
    use rustls::CertificateError::{BadSignature, UnknownIssuer};
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, NoCertificatesPresented};
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(NoCertificatesPresented) => "it showed no certificate".into(),
        Some(InvalidCertificate(UnknownIssuer | BadSignature)) => {
            format!("its certificate was not issued by this cell to a {}", role.name())
        }
        Some(AlertReceived(alert)) => format!(
            "it gave up with {alert:?}; it needs this port's ca.pem, and a host name that server.pem lists"
        ),
        Some(InvalidMessage(_)) => "it does not speak TLS".into(),
        _ => End::from(error).to_string(),
    }
}
