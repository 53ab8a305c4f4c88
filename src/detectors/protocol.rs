//! What the supervisor and the detectors say to each other, as a line of JSON each.

use std::net::IpAddr;
use std::time::Duration;

use armwarden_idbn::{Overview, Review};
use armwarden_monitors::Kind;
use armwarden_monitors::cell::{self, Glance, Sign};
use armwarden_supervisor::Severity;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::Scope;

/// The supervisor's first line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    /// None if the network is not watched.
    pub scope: Option<Scope>,
    /// The name of our nftables table, if hosts may be blocked.
    pub table: Option<String>,
    /// The port at which a network planner connects.
    pub planner_port: Option<u16>,
    pub protect: Vec<IpNet>,
    /// The file as it was when the supervisor started, so that a restart changes nothing.
    pub model: Vec<u8>,
    pub earlier_alarms: u64,
    /// The monitors' files likewise, what they know of the cell, and those that may ask for a stop.
    pub monitors: Vec<(Kind, Vec<u8>)>,
    pub cell: cell::Setup,
    pub stop: Vec<Kind>,
}

/// Each of its later lines.
#[derive(Serialize, Deserialize)]
pub enum Word {
    Situation(Situation),
    /// The moving arm has waited this long for the planner's setpoints.
    Waited(Duration),
    /// What the control thread has shown the monitors since.
    Signs(Vec<Sign>),
    /// With its number, which [`News::Overview`] repeats once it is done.
    Errand(u64, Errand),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Situation {
    /// The hosts that planners and operators have come from.
    pub trusted: Vec<IpAddr>,
    pub planner_in_control: bool,
}

/// What the operator can ask of the detectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Errand {
    Unblock(IpAddr),
    /// Of the alarm with this number.
    Review(u64, Review),
}

/// The detectors' lines.
#[derive(Serialize, Deserialize)]
pub enum News {
    Say(Severity, String),
    /// This monitor has raised an alarm; or an attack that cannot be cut off degrades the planner's link.
    Stop(Option<Kind>),
    /// It comes twice a second, and so is also their sign of life.
    Overview {
        overview: Overview,
        interfaces: Vec<String>,
        /// Why the firewall does not take our rules just now.
        refusal: Option<String>,
        errands: u64,
        monitors: Vec<Glance>,
    },
}
