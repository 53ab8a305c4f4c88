//! The interface between a live supervisor and its learned detectors.
//!
//! All that they can do to the arm is in [`Supervision`]: say something, and ask for a stop.

use std::net::IpAddr;
use std::time::Duration;

use armwarden_config::MonitorKind;
use armwarden_supervisor::{Input, Severity, Supervisor};
use serde::{Deserialize, Serialize};

/// The intrusion detector and the monitors. They share a thread with the operator's stop, so nothing here may block.
pub trait Detectors: 'static {
    /// What the operator is shown of them.
    type Status: DetectorStatus;

    /// Lines for the log, when the supervisor starts.
    fn opening_notes(&self) -> Vec<(Severity, String)>;
    /// Their part in the control thread, if they have one. It is asked for once, before that starts.
    fn probe(&mut self) -> Option<Box<dyn Probe>>;
    /// How they stand now.
    fn status(&self) -> Self::Status;
    /// Never block this host from now on: an operator is logged in from it, or the tracker is on it.
    fn trust(&self, host: IpAddr);
    /// Pass `order` on, and wait until the status shows what came of it.
    fn carry_out(&self, order: NetworkOrder) -> impl Future<Output = ()>;
    /// Keep them running, until this is dropped.
    fn run(&self, supervisor: &impl Supervision<Self::Status>) -> impl Future<Output = ()>;
}

/// Copies from the control thread what the detectors need. It must never allocate, block or panic.
pub trait Probe: Send {
    /// `supervisor` has just handled `input`, at `now` since its start.
    fn after(&mut self, now: Duration, input: &Input, supervisor: &Supervisor);
}

/// The running supervisor, as detectors with a status `S` see it.
pub trait Supervision<S> {
    /// Tell the log and the consoles.
    fn post(&self, severity: Severity, text: String);
    /// Send the consoles a new status.
    fn show(&self, status: S);
    /// Ask for a controlled shutdown, for a monitor or else for an attack on the network.
    fn stop(&self, monitor: Option<MonitorKind>) -> impl Future<Output = ()>;
    /// The address of the network planner that is in control.
    fn planner(&self) -> Option<IpAddr>;
    /// How long the moving arm has waited for setpoints in all.
    fn waited(&self) -> Duration;
}

/// The detectors' part of a [`Report`](crate::Report), whose fields it adds to the report's own.
pub trait DetectorStatus: Clone + Default + Serialize + 'static {
    /// The figures that are served as metrics.
    fn network_totals(&self) -> NetworkTotals;
}

/// The intrusion detector's figures.
pub struct NetworkTotals {
    /// Packets are being captured.
    pub watched: bool,
    /// Hosts that are cut off now.
    pub blocked_hosts: usize,
    /// Flows scored so far.
    pub flows: u64,
    /// Attacks found so far.
    pub alarms: u64,
}

/// An operator's order to the intrusion detector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkOrder {
    /// Let this host in again.
    Unblock(IpAddr),
    /// Label the alarm with this number.
    Review(u64, Review),
}

/// What the operator says that a network alarm was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Review {
    /// An attack.
    Confirmed,
    /// Healthy traffic.
    Dismissed,
}
