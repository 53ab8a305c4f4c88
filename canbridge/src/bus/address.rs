//! Where a bus is, as users write it.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

/// The kernel's limit on the name of an interface.
const MAX_NAME_BYTES: usize = 15;

/// Where a bus is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BusAddress {
    /// A SocketCAN interface, such as `can0`.
    Interface(String),
    /// A bus of a socketcand server: `socketcand://HOST:PORT/NAME`.
    Socketcand {
        /// The server's name or IP address, without brackets.
        host: String,
        /// The server's TCP port.
        port: u16,
        /// The interface on the server.
        name: String,
    },
    /// A socketcand server of our own, which answers to any bus name: `socketcand-listen://HOST:PORT`.
    SocketcandListen {
        /// A loopback name or IP address, without brackets.
        host: String,
        /// The TCP port, or 0 for any free one.
        port: u16,
    },
    /// One end of [`memory::pair`](super::memory::pair). It cannot be parsed or opened.
    Memory,
}

impl BusAddress {
    /// The address at which another process joins this bus.
    pub fn for_peer(&self) -> Self {
        match self.clone() {
            Self::SocketcandListen { host, port } => Self::Socketcand { host, port, name: "can0".into() },
            same => same,
        }
    }
}

/// Text that is not a [`BusAddress`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{text:?} is not a bus: {problem}; write an interface such as can0, socketcand://HOST:PORT/NAME \
     or socketcand-listen://HOST:PORT"
)]
pub struct AddressError {
    text: String,
    problem: &'static str,
}

impl FromStr for BusAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parse(text.trim()).map_err(|problem| AddressError { text: text.into(), problem })
    }
}

fn parse(text: &str) -> Result<BusAddress, &'static str> {
    let Some((scheme, rest)) = text.split_once("://") else {
        return interface_name(text).map(BusAddress::Interface);
    };
    let (endpoint, name) = rest.split_once('/').unwrap_or((rest, ""));
    match scheme.to_ascii_lowercase().as_str() {
        "socketcand" => match host_and_port(endpoint)? {
            (_, 0) => Err("port 0 is only for listening"),
            (host, port) => Ok(BusAddress::Socketcand { host, port, name: interface_name(name)? }),
        },
        "socketcand-listen" if name.is_empty() => {
            host_and_port(endpoint).map(|(host, port)| BusAddress::SocketcandListen { host, port })
        }
        "socketcand-listen" => Err("a server takes no bus name"),
        _ => Err("the scheme is unknown"),
    }
}

fn interface_name(name: &str) -> Result<String, &'static str> {
    match name.len() {
        0 => Err("the interface name is missing"),
        1..=MAX_NAME_BYTES if is_plain(name) => Ok(name.into()),
        _ => Err("an interface name has up to 15 letters, digits, dots, hyphens and underscores"),
    }
}

/// Splits `HOST:PORT`, and takes the brackets off an IPv6 address; or says what is wrong with it.
pub fn host_and_port(endpoint: &str) -> Result<(String, u16), &'static str> {
    let (host, port) = endpoint.rsplit_once(':').ok_or("the port is missing")?;
    let port = port.parse().map_err(|_| "the port is not a number up to 65535")?;
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(host) if host.parse::<Ipv6Addr>().is_ok() => Ok((host.into(), port)),
        None if !host.is_empty() && is_plain(host) => Ok((host.into(), port)),
        _ => Err("the host is not a name, an IPv4 address or an IPv6 address in brackets"),
    }
}

fn is_plain(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

/// `HOST:PORT`, with brackets around an IPv6 address.
pub fn endpoint(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

impl fmt::Display for BusAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interface(name) => f.write_str(name),
            Self::Socketcand { host, port, name } => {
                write!(f, "socketcand://{}/{name}", endpoint(host, *port))
            }
            Self::SocketcandListen { host, port } => {
                write!(f, "socketcand-listen://{}", endpoint(host, *port))
            }
            Self::Memory => f.write_str("(in memory)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_print_as_they_are_written() {
        for text in ["can0", "socketcand://localhost:29536/vcan1", "socketcand-listen://[::1]:0"] {
            assert_eq!(text.parse::<BusAddress>().unwrap().to_string(), text);
        }
        let relaxed = " SocketCANd-Listen://127.0.0.1:7/ ".parse();
        assert_eq!(relaxed, Ok(BusAddress::SocketcandListen { host: "127.0.0.1".into(), port: 7 }));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, problem) in [
            ("", "name is missing"),
            ("/dev/ttyUSB0", "an interface name has"),
            ("a-name-of-16-byt", "an interface name has"),
            ("tcp://localhost:1", "scheme is unknown"),
            ("socketcand://localhost/can0", "port is missing"),
            ("socketcand://localhost:70000/can0", "port is not a number"),
            ("socketcand://localhost:0/can0", "only for listening"),
            ("socketcand://localhost:1", "name is missing"),
            ("socketcand://localhost:1/a >< b", "an interface name has"),
            ("socketcand-listen://:1", "the host is not"),
            ("socketcand-listen://::1:1", "the host is not"),
            ("socketcand-listen://localhost:1/can0", "takes no bus name"),
        ] {
            let error = text.parse::<BusAddress>().unwrap_err().to_string();
            assert!(error.contains(problem), "{error}");
        }
    }
}
