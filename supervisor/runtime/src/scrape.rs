//! Serves the metrics over HTTP. It shares a thread with the operator's stop, so all of it is bounded.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use armwarden_supervisor::Severity;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{self, JoinHandle};
use tokio::time::{sleep, timeout};

use super::report::Report;
use super::{DetectorStatus, metrics};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9402));
/// The time between connections. A flood waits in the kernel's queue.
const ACCEPT_PERIOD: Duration = Duration::from_millis(10);
/// One more client than this drops the oldest, so idle ones cannot keep a scrape out.
const MOST_CLIENTS: usize = 32;
const LONGEST_CALL: Duration = Duration::from_secs(5);
/// In bytes.
const LONGEST_REQUEST: usize = 8192;
/// How long the control thread has to give a fresh status. Old figures would hide that it hangs.
const LONGEST_SILENCE: Duration = Duration::from_secs(1);

/// Where the metrics are served.
#[derive(Clone, Copy, Default)]
pub enum MetricsPort {
    /// At 127.0.0.1:9402, if that is free.
    #[default]
    Usual,
    /// At this address, which must be free.
    At(SocketAddr),
    /// Nowhere.
    Off,
}

impl MetricsPort {
    /// Open the port, and `tell` how that went. Only one that the user named has to be free.
    pub(crate) fn listen(self, mut tell: impl FnMut(Severity, &str)) -> Result<Option<TcpListener>> {
        let address = match self {
            Self::Off => return Ok(None),
            Self::At(address) => address,
            Self::Usual => DEFAULT_ADDRESS,
        };
        let bind = || {
            let listener = std::net::TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            TcpListener::from_std(listener)
        };
        match bind().with_context(|| {
            format!("cannot serve metrics on {address}; give --metrics another port, or off")
        }) {
            Ok(listener) => {
                tell(Severity::Info, &format!("metrics on http://{}/metrics", listener.local_addr()?));
                Ok(Some(listener))
            }
            Err(error) if matches!(self, Self::Usual) => {
                tell(Severity::Warning, &format!("{error:#}"));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Answer scrapes for ever. `status` must wait for one that is fresh.
pub async fn serve<S: DetectorStatus>(
    listener: TcpListener,
    status: impl AsyncFn() -> Result<Report<S>> + Clone + 'static,
) {
    let mut clients = VecDeque::<JoinHandle<_>>::new();
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            clients.retain(|client| !client.is_finished());
            if let Some(oldest) = (clients.len() >= MOST_CLIENTS).then(|| clients.pop_front()).flatten() {
                oldest.abort();
            }
            clients.push_back(task::spawn_local(timeout(LONGEST_CALL, answer(stream, status.clone()))));
        }
        sleep(ACCEPT_PERIOD).await;
    }
}

async fn answer<S: DetectorStatus>(
    mut stream: TcpStream,
    status: impl AsyncFn() -> Result<Report<S>>,
) -> Result<()> {
    let (code, body) = match asks_for_metrics(&mut stream).await {
        Ok(true) => match timeout(LONGEST_SILENCE, status()).await {
            Ok(report) => ("200 OK", metrics::encode(&report?)?),
            Err(_) => ("503 Service Unavailable", "the control thread does not answer\n".into()),
        },
        Ok(false) => ("404 Not Found", "there is only GET /metrics\n".into()),
        Err(error) => ("400 Bad Request", format!("{error}\n")),
    };
    let response = format!(
        "HTTP/1.1 {code}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    Ok(stream.write_all(response.as_bytes()).await?)
}

async fn asks_for_metrics(stream: &mut TcpStream) -> Result<bool> {
    let (mut buffer, mut length) = (vec![0; LONGEST_REQUEST], 0);
    loop {
        ensure!(length < LONGEST_REQUEST, "the request is longer than {LONGEST_REQUEST} bytes");
        let read = stream.read(&mut buffer[length..]).await?;
        ensure!(read > 0, "the request is cut short");
        length += read;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&buffer[..length])?.is_complete() {
            let path = request.path.and_then(|target| target.split('?').next());
            return Ok(request.method == Some("GET") && path == Some("/metrics"));
        }
        // A request that comes byte by byte must not be parsed thousands of times a second.
        sleep(ACCEPT_PERIOD).await;
    }
}
