//! How much of the watch on the network this host allows.

use std::fmt;

use armwarden_config::NetworkSettings;
use armwarden_supervisor::Severity;
use serde::{Deserialize, Serialize};

use super::Scope;
use super::capture::open_socket;
use super::firewall::Firewall;

/// Where packets are captured, and whether hosts can be blocked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// Those that are watched.
    pub interfaces: Vec<String>,
    /// Why there is no capture.
    pub no_capture: Option<String>,
    /// Why no host can be blocked.
    pub no_blocking: Option<String>,
    /// One of those is the host's doing, and not the cell's choice.
    pub hampered: bool,
}

impl Coverage {
    /// Try the rights to capture and to block, without using either.
    pub fn probe(settings: &NetworkSettings, scope: Option<&Scope>) -> Self {
        let blind = |why: &str, hampered| Self { no_capture: Some(why.into()), hampered, ..Self::default() };
        let scope = match scope {
            _ if !settings.watch => return blind("`watch = false` under [network]", false),
            None => {
                let why = "no other host can reach the planner's port; name `interfaces` under [network]";
                return blind(why, false);
            }
            Some(scope) => scope,
        };
        let interfaces = match open_socket().and_then(|_| scope.interfaces()) {
            Ok(interfaces) => interfaces.into_iter().map(|interface| interface.name).collect(),
            Err(error) => return blind(&format!("no right to capture ({error}); grant CAP_NET_RAW"), true),
        };
        let no_blocking = match settings.block {
            true => Firewall::probe().err().map(|error| format!("{error:#}")),
            false => Some("`block = false` under [network]".into()),
        };
        Self { interfaces, no_capture: None, hampered: settings.block && no_blocking.is_some(), no_blocking }
    }

    /// Whether packets are captured on some interface.
    pub fn is_watching(&self) -> bool {
        self.no_capture.is_none() && !self.interfaces.is_empty()
    }

    /// Whether an intruder can be cut off.
    pub fn can_block(&self) -> bool {
        self.no_capture.is_none() && self.no_blocking.is_none()
    }

    /// A warning if it is less than the cell asks for.
    pub fn severity(&self) -> Severity {
        let lacks_interfaces = self.no_capture.is_none() && self.interfaces.is_empty();
        if self.hampered || lacks_interfaces { Severity::Warning } else { Severity::Info }
    }

    /// As a line of the log.
    pub(crate) fn note(&self) -> (Severity, String) {
        (self.severity(), format!("the network is {self}"))
    }
}

/// What the network is, as the end of a sentence.
impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let interfaces = self.interfaces.join(", ");
        match (&self.no_capture, &self.no_blocking) {
            (Some(why), _) => write!(f, "NOT watched: {why}"),
            _ if interfaces.is_empty() => {
                write!(f, "NOT watched: its interface is missing; see `interfaces` under [network]")
            }
            (None, Some(why)) => write!(f, "watched on {interfaces}, but NO host can be blocked: {why}"),
            (None, None) => write!(f, "watched on {interfaces}, and intruders are cut off"),
        }
    }
}
