//! The planner's side of the protocol.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use armwarden_config::Cell;
use armwarden_supervisor::network::Message;
use tokio::io::{AsyncBufReadExt, BufReader, Lines, ReadHalf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::protocol::{Reply, Request, VERSION};
use crate::port::lines::{self, Connection, Writer};
use crate::port::{Certificates, Endpoint};

/// How long the supervisor may take to say anything.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);

/// A connection that holds control.
pub struct Client {
    lines: Lines<BufReader<ReadHalf<Box<dyn Connection>>>>,
    writer: Writer,
    joints: usize,
    /// That of the supervisor's cell.
    pub fingerprint: String,
}

impl Client {
    /// Take control of `cell` at `endpoint`. `certificates` is called only if that has TLS.
    pub async fn connect(
        cell: &Cell,
        endpoint: &Endpoint,
        certificates: impl FnOnce() -> Result<Certificates>,
    ) -> Result<Self> {
        let tls = endpoint.tls.then(|| certificates()?.for_client()).transpose()?;
        let greeting = async {
            let stream = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await;
            let stream = stream.map_err(|error| anyhow!("{error}; start `armwarden run` first"))?;
            stream.set_nodelay(true)?;
            let (bytes, writer) = lines::split(match tls {
                Some(tls) => Box::new(tls.connect(endpoint.host.clone().try_into()?, stream).await?),
                None => Box::new(stream),
            });
            let mut client =
                Self { lines: bytes.lines(), writer, joints: cell.joints.len(), fingerprint: String::new() };
            client.writer.send(&[Request::Hello { version: VERSION }]).await?;
            match client.receive().await? {
                Reply::Welcome { cell: name, joints, fingerprint, .. } => {
                    client.fingerprint = fingerprint;
                    ensure!(joints.len() == client.joints, "its cell, {name}, has {} joints", joints.len())
                }
                Reply::Refused(refusal) => bail!(refusal),
                _ => bail!("it sent no welcome"),
            }
            Ok(client)
        };
        let greeted = timeout(REPLY_TIMEOUT, greeting).await.context("it does not answer").flatten();
        greeted.with_context(|| format!("cannot take control at {endpoint}"))
    }

    /// Send these, or a ping if there are none.
    pub async fn send(&mut self, messages: impl Iterator<Item = Message>) -> Result<()> {
        let mut requests: Vec<_> = messages.filter_map(|message| Request::of(message, self.joints)).collect();
        if requests.is_empty() {
            requests.push(Request::Ping {});
        }
        Ok(timeout(REPLY_TIMEOUT, self.writer.send(&requests)).await??)
    }

    /// The next line. Nothing is lost if this is cancelled.
    pub async fn receive(&mut self) -> Result<Reply> {
        let line = self.lines.next_line().await?.context("it closed the connection")?;
        serde_json::from_str(&line).context("it does not speak this protocol; is it tcp:// or tls://?")
    }
}
