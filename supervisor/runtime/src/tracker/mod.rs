//! The tracker's port, which `docs/tracker.md` describes.
//!
//! Its thread checks each report and covers a scan with capsules. The control thread only copies the result.

mod channel;
mod intake;
mod protocol;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use armwarden_config::Cell;
use tokio::sync::Mutex;

pub(crate) use self::channel::ReportReceiver;
use self::intake::Intake;
use crate::port::{Certificates, Endpoint, Listener, Peer};

/// Where the tracker connects. It always has TLS: on plain TCP a planner on the same host could pose as the tracker.
#[derive(Clone, Debug)]
pub struct TrackerAddress(Endpoint);

/// The tracker's port, opened.
pub struct Tracker {
    pub(crate) listener: Listener,
    pub(crate) reports: ReportReceiver,
}

impl TrackerAddress {
    /// The one that a cell names, if it has a tracker.
    pub fn of(cell: &Cell) -> Result<Option<Self>> {
        let parsed = cell.safeguards.tracker.as_ref().map(|tracker| tracker.address.parse());
        parsed.transpose().context("`address` under [tracker] in the cell")
    }

    /// Its host and port.
    pub fn endpoint(&self) -> &Endpoint {
        &self.0
    }
}

impl FromStr for TrackerAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Endpoint::parse(text)?.filter(|endpoint| endpoint.tls).map(Self).with_context(|| {
            format!(
                "{text:?} is not tls://HOST:PORT; a tracker needs a certificate even on loopback, or a planner \
                 could report that nobody is there"
            )
        })
    }
}

impl fmt::Display for TrackerAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Tracker {
    /// Serve the tracker of `cell`, with the [tracker's `certificates`](Certificates::of_tracker).
    pub fn open(cell: &Cell, address: &TrackerAddress, certificates: Certificates) -> Result<Self> {
        let settings = cell.safeguards.tracker.clone().context("the cell has no [tracker]")?;
        let (welcome, (sender, reports)) = (protocol::Reply::welcome(cell, &settings), channel::new());
        let intake = Arc::new(Mutex::new(Intake::new(settings, sender)));
        let serve = move |mut peer: Peer| {
            let intake = intake.clone();
            peer.outbox.say(&welcome);
            tokio::spawn(async move {
                let Err(end) = intake.lock().await.listen(&mut peer).await;
                peer.dismiss(end).await;
            });
        };
        let listener = Listener::start(protocol::PROTOCOL, &address.0, Some(certificates), Box::new(serve))?;
        Ok(Self { listener, reports })
    }
}
