//! What the supervisor and the detectors say to each other, as a line of JSON each.

use std::net::IpAddr;
use std::time::Duration;

use armwarden_idbn::Overview;
use armwarden_monitors::Kind;
use armwarden_monitors::cell::{self, MonitorStatus, Observation};
use armwarden_runtime::NetworkOrder;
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
pub enum ToChild {
    Situation(Situation),
    /// The moving arm has waited this long for the planner's setpoints.
    Waited(Duration),
    /// What the control thread has shown the monitors since.
    Observations(Vec<Observation>),
    /// With its number, which [`FromChild::Overview`] repeats once it is done.
    Order(u64, NetworkOrder),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Situation {
    /// The hosts that planners and operators have come from.
    pub trusted: Vec<IpAddr>,
    pub planner_in_control: bool,
}

/// The detectors' lines.
#[derive(Serialize, Deserialize)]
pub enum FromChild {
    Say(Severity, String),
    /// This monitor has raised an alarm; or an attack that cannot be cut off degrades the planner's link.
    Stop(Option<Kind>),
    /// It comes twice a second, and so is also their sign of life.
    Overview {
        overview: Overview,
        interfaces: Vec<String>,
        /// Why the firewall does not take our rules just now.
        refusal: Option<String>,
        orders: u64,
        monitors: Vec<MonitorStatus>,
    },
}
