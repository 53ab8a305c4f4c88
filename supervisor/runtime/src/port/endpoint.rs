//! The address of a network port.

use std::fmt;

use anyhow::{Result, anyhow};
use armwarden_canbridge::bus;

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

impl Endpoint {
    /// None if `text` has neither scheme.
    pub(crate) fn parse(text: &str) -> Result<Option<Self>> {
        let (tls, rest) = match text.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("tls") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("tcp") => (false, rest),
            _ => return Ok(None),
        };
        let (mut host, port) = bus::host_and_port(rest.trim_end_matches('/'))
            .map_err(|problem| anyhow!("{text:?} is not an address: {problem}; write tls://HOST:PORT"))?;
        if !tls && host.eq_ignore_ascii_case("localhost") {
            host = "127.0.0.1".into();
        }
        Ok(Some(Self { tls, host, port }))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "tls" } else { "tcp" }, bus::endpoint(&self.host, self.port))
    }
}
