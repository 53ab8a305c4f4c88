//! Where the planner is, as users write it.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, ensure};
use armwarden_canbridge::bus::BusAddress;
use armwarden_config::Cell;

use crate::port::Endpoint;

/// Where the planner is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlannerAddress {
    /// On a CAN bus.
    Bus(BusAddress),
    /// On the network, from where it connects to this port.
    Network(Endpoint),
}

impl PlannerAddress {
    /// The one that a cell names.
    pub fn of(cell: &Cell) -> Result<Self> {
        cell.planner.bus.parse().context("`bus` under [planner] in the cell")
    }
}

impl FromStr for PlannerAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some(endpoint) = Endpoint::parse(text)? else {
            let explain = |error| anyhow!("{error}, or tls://HOST:PORT for a network planner");
            return text.parse().map(Self::Bus).map_err(explain);
        };
        let port = endpoint.port;
        ensure!(
            endpoint.tls || endpoint.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
            "tcp:// is for loopback only: it has no encryption or authentication, so anyone on the network \
             could move the arm; write {}, or tcp://127.0.0.1:{port}",
            Endpoint { tls: true, ..endpoint }
        );
        Ok(Self::Network(endpoint))
    }
}

impl fmt::Display for PlannerAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bus(bus) => bus.fmt(f),
            Self::Network(endpoint) => endpoint.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> String {
        text.parse::<PlannerAddress>().map_or_else(|error| error.to_string(), |address| address.to_string())
    }

    #[test]
    fn addresses_print_as_they_are_written() {
        for text in ["can0", "tls://0.0.0.0:7402", "tls://gateway.example:0", "tcp://[::1]:1"] {
            assert_eq!(parsed(text), text);
        }
        assert_eq!(parsed(" TCP://LocalHost:7/ "), "tcp://127.0.0.1:7");
    }

    #[test]
    fn mistakes_are_named() {
        for (text, problem) in [
            ("tcp://0.0.0.0:7402", "loopback only"),
            ("tcp://[::]:7402", "loopback only"),
            ("tcp://localhost.example:7402", "loopback only"),
            ("tls://localhost", "port is missing"),
            ("ssl://localhost:1", "or tls://HOST:PORT"),
        ] {
            assert!(parsed(text).contains(problem), "{}", parsed(text));
        }
    }
}
