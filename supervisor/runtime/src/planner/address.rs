//! Where the planner is, as users write it.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, ensure};
use armwarden_canbridge::bus::{self, BusAddress};
use armwarden_config::Cell;

/// Where the planner is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlannerAddress {
    /// On a CAN bus.
    Bus(BusAddress),
    /// On the network, from where it connects to this port.
    Network(Endpoint),
}

/// `tls://HOST:PORT`, or `tcp://HOST:PORT` with a host that is on loopback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// Both sides show a certificate, and the stream is encrypted.
    pub tls: bool,
    /// A name or an IP address.
    pub host: String,
    /// To a server, 0 is any that is free.
    pub port: u16,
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
        let (tls, rest) = match text.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("tls") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("tcp") => (false, rest),
            _ => {
                let explain = |error| anyhow!("{error}, or tls://HOST:PORT for a network planner");
                return text.parse().map(Self::Bus).map_err(explain);
            }
        };
        let (mut host, port) = bus::host_and_port(rest.trim_end_matches('/'))
            .map_err(|problem| anyhow!("{text:?} is not an address: {problem}; write tls://HOST:PORT"))?;
        if !tls && host.eq_ignore_ascii_case("localhost") {
            host = "127.0.0.1".into();
        }
        ensure!(
            tls || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
            "tcp:// is for loopback only: it has no encryption or authentication, so anyone on the network \
             could move the arm; write tls://{rest}, or tcp://127.0.0.1:{port}"
        );
        Ok(Self::Network(Endpoint { tls, host, port }))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "tls" } else { "tcp" }, bus::endpoint(&self.host, self.port))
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
