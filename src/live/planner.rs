//! The planner's side of a running supervisor: a bus, or the network port.

use anyhow::{Context, Result};
use armwarden_config::Cell;

use super::link::{Link, Traffic};
use crate::network::{Certificates, Hatch, InControl, Notices, PlannerAddress, Server};

pub struct Planner {
    /// With the real port in place of port 0.
    pub(super) address: PlannerAddress,
    pub(super) side: PlannerSide,
    pub(super) notices: Option<Notices>,
    pub(super) in_control: Option<InControl>,
}

/// What the control thread holds of it.
pub enum PlannerSide {
    Bus(Box<Link>),
    Network(Box<Hatch>),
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
                let Server { address, hatch, notices, in_control } =
                    Server::start(cell, endpoint, certificates)?;
                let address = PlannerAddress::Network(address);
                Self {
                    address,
                    side: PlannerSide::Network(hatch.into()),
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

    pub fn hatch(&mut self) -> Option<&mut Hatch> {
        if let Self::Network(hatch) = self { Some(hatch) } else { None }
    }

    /// On the network, each message and each answer counts as a frame.
    pub fn traffic(&self) -> Traffic {
        match self {
            Self::Bus(link) => link.traffic(),
            Self::Network(hatch) => {
                Traffic { received: hatch.received, sent: hatch.sent, ..Traffic::default() }
            }
        }
    }
}
