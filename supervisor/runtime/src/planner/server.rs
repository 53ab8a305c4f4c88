//! Accepts connections, greets them, and gives control to one at a time.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{future, io};

use anyhow::{Result, anyhow};
use armwarden_config::Cell;
use armwarden_supervisor::{Rules, Severity, TokenBucket};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::{TlsAcceptor, rustls};

use super::certificates::common_name;
use super::channel::SessionEnd;
use super::lines::{self, Connection, End, Reader};
use super::protocol::{Code, Refusal, Reply, Request};
use super::session::Session;
use super::{Certificates, Endpoint, PlannerChannel};
use crate::uptime;

/// The time between two accepted connections.
const ACCEPT_PERIOD: Duration = Duration::from_millis(5);
/// Connections that have not yet been given control, and how long each may take to get there.
const MOST_NEWCOMERS: usize = 64;
const LONGEST_GREETING: Duration = Duration::from_secs(10);
/// How long a newcomer waits for control. It may be the planner whose last connection is being ended.
const HANDOVER: Duration = Duration::from_secs(1);
/// Each kind of notice is logged in bursts of this many, and then one a second.
const NOTICE_BURST: u32 = 32;

/// What the port has to tell the operator.
pub type Notices = mpsc::Receiver<(Severity, String)>;

/// The address of the planner that is in control.
pub type InControl = watch::Receiver<Option<IpAddr>>;

/// A port that is being served, for as long as the process lives.
pub struct Server {
    /// With the real port in place of port 0.
    pub address: Endpoint,
    pub channel: PlannerChannel,
    pub notices: Notices,
    pub in_control: InControl,
}

/// Notices of one kind. Others can cause them at will, so their rate is limited.
pub(super) struct Notifier {
    notices: mpsc::SyncSender<(Severity, String)>,
    /// With the number that were left out since the last.
    allowance: Mutex<(TokenBucket<1, NOTICE_BURST>, u64)>,
}

impl Notifier {
    pub fn post(&self, severity: Severity, mut text: String) {
        let Ok(mut guard) = self.allowance.lock() else { return };
        let (allowance, left_out) = &mut *guard;
        if *left_out > 0 {
            text += &format!(" (and {left_out} more were not logged)");
        }
        let posted = allowance.take(uptime()) && self.notices.try_send((severity, text)).is_ok();
        *left_out = if posted { 0 } else { *left_out + 1 };
    }
}

/// What all connections share.
pub(super) struct Port {
    pub cell: Cell,
    /// What trajectories are checked by.
    pub rules: Rules,
    tls: Option<TlsAcceptor>,
    session_end: Arc<tokio::sync::Mutex<SessionEnd>>,
    pub in_control: watch::Sender<Option<IpAddr>>,
    /// The thread of the planner in control. It also watches every socket.
    planner_thread: Handle,
    /// Kept apart, so that no stranger's noise hides who is in control.
    strangers: Notifier,
    pub handovers: Notifier,
    pub refusals: Notifier,
}

impl Server {
    /// Serve `cell` at `endpoint`. `certificates` is called only if that has TLS.
    pub fn start(
        cell: &Cell,
        endpoint: &Endpoint,
        certificates: impl FnOnce() -> Result<Certificates>,
    ) -> Result<Self> {
        let (sender, notices) = mpsc::sync_channel(4 * NOTICE_BURST as usize);
        let notifier = || Notifier { notices: sender.clone(), allowance: Mutex::default() };
        let tls = endpoint.tls.then(|| certificates()?.for_server(endpoint)).transpose()?;
        for warning in tls.iter().flat_map(|tls| &tls.warnings) {
            notifier().post(Severity::Warning, warning.clone());
        }

        let (planner_thread, handshake_thread) =
            (runtime_on_thread("planner")?, runtime_on_thread("handshake")?);
        let listener = listen(endpoint, &planner_thread).map_err(|error| {
            anyhow!(
                "cannot listen on {endpoint}: {error}; give an address of this computer (0.0.0.0 is all of \
                 them) and a free port (0 picks one)"
            )
        })?;
        let bound = listener.local_addr()?;
        let (channel, session_end) = PlannerChannel::new(cell.cycle);
        let (announce, in_control) = watch::channel(None);
        let port = Port {
            cell: cell.clone(),
            rules: Rules::new(cell),
            tls: tls.map(|tls| tls.acceptor),
            session_end: Arc::new(session_end.into()),
            in_control: announce,
            planner_thread,
            strangers: notifier(),
            handovers: notifier(),
            refusals: notifier(),
        };
        port.planner_thread.clone().spawn(Arc::new(port).accept(listener, handshake_thread));
        let address = Endpoint { tls: endpoint.tls, host: bound.ip().to_string(), port: bound.port() };
        Ok(Self { address, channel, notices, in_control })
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

impl Port {
    async fn accept(self: Arc<Self>, listener: TcpListener, handshake_thread: Handle) {
        let mut newcomers = VecDeque::<(IpAddr, AbortHandle)>::new();
        loop {
            sleep(ACCEPT_PERIOD).await;
            let Ok((stream, peer)) = listener.accept().await else { continue };
            newcomers.retain(|(_, greeting)| !greeting.is_finished());
            // Stalled handshakes must not keep the planner out: the host with the most gives up its oldest.
            if newcomers.len() >= MOST_NEWCOMERS {
                let share = |at: &usize| newcomers.iter().filter(|(ip, _)| *ip == newcomers[*at].0).count();
                let oldest = (0..newcomers.len()).rev().max_by_key(share);
                if let Some((_, greeting)) = oldest.and_then(|at| newcomers.remove(at)) {
                    greeting.abort();
                }
            }
            let port = self.clone();
            let greeting = handshake_thread.spawn(async move {
                let greeted = timeout(LONGEST_GREETING, port.greet(stream, peer)).await;
                if greeted.is_err() {
                    port.turn_away(peer, format!("it said no hello in {LONGEST_GREETING:?}"));
                }
            });
            newcomers.push_back((peer.ip(), greeting.abort_handle()));
        }
    }

    async fn greet(self: &Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        let (connection, name) = match self.handshake(stream).await {
            Ok(secured) => secured,
            Err(error) => return self.turn_away(peer, explain_handshake(error)),
        };
        let (bytes, writer) = lines::split(connection);
        let mut reader = Reader::new(bytes);
        let admitted = async {
            let Request::Hello { .. } = reader.next().await?? else {
                return Err(Code::Hello.because("the first line must be a hello").into());
            };
            let occupied = |_| End::from(Code::Occupied.because("another planner is in control"));
            timeout(HANDOVER, self.session_end.clone().lock_owned()).await.map_err(occupied)
        };
        match admitted.await {
            Ok(session_end) => {
                let name = name.map_or_else(|| peer.to_string(), |name| format!("{name:?} at {peer}"));
                self.in_control.send_replace(Some(peer.ip()));
                self.planner_thread.spawn(Session::run(self.clone(), name, session_end, reader, writer));
            }
            Err(end) => {
                self.turn_away(peer, &end);
                if let End::Refused(refusal) = end {
                    dismiss(refusal, reader, writer).await;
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

async fn dismiss(refusal: Refusal, reader: Reader, mut writer: lines::Writer) {
    _ = writer.send(&[Reply::Refused(refusal)]).await;
    _ = writer.close().await;
    reader.linger().await;
}

fn explain_handshake(error: io::Error) -> String {
    use rustls::CertificateError::{BadSignature, UnknownIssuer};
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, NoCertificatesPresented};
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(NoCertificatesPresented) => "it showed no certificate".into(),
        Some(InvalidCertificate(UnknownIssuer | BadSignature)) => {
            "its certificate was not issued by this cell".into()
        }
        Some(AlertReceived(alert)) => format!(
            "it gave up with {alert:?}; it needs this cell's ca.pem, and a host name that server.pem lists"
        ),
        Some(InvalidMessage(_)) => "it does not speak TLS".into(),
        _ => End::from(error).to_string(),
    }
}
