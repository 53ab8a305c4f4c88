//! The planner's side of a running supervisor: a bus, or the network port.

use anyhow::{Context, Result};
use armwarden_config::Cell;

use super::server::Server;
use super::{Certificates, InControl, Notices, PlannerAddress, PlannerChannel};
use crate::{Link, Traffic};

/// The planner's bus or port, opened.
pub struct Planner {
    /// With the real port in place of port 0.
    pub address: PlannerAddress,
    pub(crate) side: PlannerSide,
    pub(crate) notices: Option<Notices>,
    pub(crate) in_control: Option<InControl>,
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
                Self { address, side: PlannerSide::Bus(link.into()), notices: None, in_control: None }
            }
            PlannerAddress::Network(endpoint) => {
                let Server { address, channel, notices, in_control } =
                    Server::start(cell, endpoint, certificates)?;
                let address = PlannerAddress::Network(address);
                Self {
                    address,
                    side: PlannerSide::Network(channel.into()),
                    notices: Some(notices),
                    in_control: Some(in_control),
                }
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
