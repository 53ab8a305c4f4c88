//! What the detector can find.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Class;

/// The pattern that bore out the model's verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// One host fails on many ports or hosts.
    Scan,
    /// One host gets hundreds of connections that come to nothing.
    Flood,
    /// One host makes many short connections to a login service.
    Guessing,
    /// Packets that no network stack sends: broken fragments, or a connection to itself.
    Malformed,
}

impl Kind {
    /// Its family in NSL-KDD.
    pub fn class(self) -> Class {
        match self {
            Self::Scan => Class::Probe,
            Self::Flood | Self::Malformed => Class::Dos,
            Self::Guessing => Class::R2l,
        }
    }

    /// How soon its alarm is due, at the pace of common tools.
    pub fn time_to_alarm(self) -> Duration {
        Duration::from_secs(if self == Self::Guessing { 20 } else { 2 })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Scan => "scan",
            Self::Flood => "flood",
            Self::Guessing => "guessing",
            Self::Malformed => "malformed",
        })
    }
}

/// An attack under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attack {
    /// What it is.
    pub kind: Kind,
    /// Where most of it claims to come from, if from one host. Only guessing proves its address.
    pub source: Option<IpAddr>,
    /// Whom it was last aimed at.
    pub target: IpAddr,
}

impl Attack {
    /// What stays the same while it lasts: a scanner moves between targets, a flood between sources.
    pub(crate) fn identity(&self) -> (Kind, IpAddr) {
        match (self.kind, self.source) {
            (Kind::Scan | Kind::Guessing, Some(source)) => (self.kind, source),
            _ => (self.kind, self.target),
        }
    }

    /// Whether traffic between these hosts may be part of it.
    pub(super) fn involves(&self, hosts: [IpAddr; 2]) -> bool {
        hosts.contains(&self.source.unwrap_or(self.target))
    }
}

impl fmt::Display for Attack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.kind {
            Kind::Scan => "scan of",
            Kind::Flood => "flood against",
            Kind::Guessing => "password guessing against",
            Kind::Malformed => "malformed packets to",
        };
        match self.source {
            Some(source) => write!(f, "{what} {} from {source}", self.target),
            None => write!(f, "{what} {} from many or forged addresses", self.target),
        }
    }
}
