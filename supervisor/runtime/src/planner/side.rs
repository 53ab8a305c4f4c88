//! The planner's side of a running supervisor: a bus, or the network port.

use anyhow::{Context, Result};
use armwarden_config::Cell;

use super::{PlannerAddress, PlannerChannel, session};
use crate::port::{Certificates, Listener};
use crate::{Link, Traffic};

/// The planner's bus or port, opened.
pub struct Planner {
    /// With the real port in place of port 0.
    pub address: PlannerAddress,
    pub(crate) side: PlannerSide,
    /// None on a bus.
    pub(crate) listener: Option<Listener>,
}

/// What the control thread holds of it.
pub enum PlannerSide {
    Bus(Box<Link>),
    Network(Box<PlannerChannel>),
}

impl Planner {
    /// `certificates` is called only if the address has TLS.
    pub fn open(
        cell: &Cell,
        address: &PlannerAddress,
        certificates: impl FnOnce() -> Result<Certificates>,
    ) -> Result<Self> {
        Ok(match address {
            PlannerAddress::Bus(bus) => {
                let link = Link::open(bus).context("the planner's bus")?;
                let address = PlannerAddress::Bus(link.address());
                Self { address, side: PlannerSide::Bus(link.into()), listener: None }
            }
            PlannerAddress::Network(endpoint) => {
                let certificates = endpoint.tls.then(certificates).transpose()?;
                let (channel, session_end) = PlannerChannel::new(cell.cycle);
                let listener = session::serve(cell, endpoint, certificates, session_end)?;
                let address = PlannerAddress::Network(listener.address.clone());
                Self { address, side: PlannerSide::Network(channel.into()), listener: Some(listener) }
            }
        })
    }
}

impl PlannerSide {
    pub fn link(&mut self) -> Option<&mut Link> {
        if let Self::Bus(link) = self { Some(link) } else { None }
    }

    pub fn channel(&mut self) -> Option<&mut PlannerChannel> {
        if let Self::Network(channel) = self { Some(channel) } else { None }
    }

    /// On the network, each message and each answer counts as a frame.
    pub fn traffic(&self) -> Traffic {
        match self {
            Self::Bus(link) => link.traffic(),
            Self::Network(channel) => {
                Traffic { received: channel.received, sent: channel.sent, ..Traffic::default() }
            }
        }
    }
}
