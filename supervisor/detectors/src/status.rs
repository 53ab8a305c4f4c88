//! What the operator is shown of the detectors.

use armwarden_idbn::Overview;
use armwarden_monitors::cell::MonitorStatus;
use armwarden_runtime::{DetectorStatus, NetworkTotals, Review};
use serde::{Deserialize, Serialize};

use super::Coverage;

/// The status of a supervisor that has these detectors.
pub type Report = armwarden_runtime::Report<DetectorReport>;
/// One line of its feed.
pub type Update = armwarden_runtime::Update<DetectorReport>;

/// How the detectors stand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DetectorReport {
    /// The intrusion detector.
    pub network: NetworkReport,
    /// Each monitor that is running.
    pub monitors: Vec<MonitorStatus>,
}

/// How the intrusion detector stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NetworkReport {
    /// What it can see and do on this host.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// What it has found.
    #[serde(flatten)]
    pub overview: Overview,
}

impl DetectorStatus for DetectorReport {
    fn network_totals(&self) -> NetworkTotals {
        let NetworkReport { coverage, overview: Overview { blocked, flows, alarms, .. } } = &self.network;
        NetworkTotals {
            watched: coverage.is_watching(),
            blocked_hosts: blocked.len(),
            flows: *flows,
            alarms: *alarms,
        }
    }
}

/// An operator's review, as the intrusion detector labels an alarm with it.
pub fn label_of(review: Review) -> armwarden_idbn::Review {
    match review {
        Review::Confirmed => armwarden_idbn::Review::Confirmed,
        Review::Dismissed => armwarden_idbn::Review::Dismissed,
    }
}
