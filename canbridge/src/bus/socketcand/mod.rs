//! CAN over TCP in socketcand's raw mode, as a client or as a server.

mod caller;
mod client;
pub mod codec;
mod connection;
mod handshake;
mod server;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::AsFd;

use rustix::net::sockopt;

pub(super) use client::Client;
pub(super) use server::listen;

use super::OpenError;
use super::address::endpoint;

/// Small, so that a peer that has stopped reading is found out before much has piled up for it.
const SEND_BUFFER_BYTES: usize = 64 * 1024;

/// Sets a connection up for frames that must not wait.
fn tune(stream: impl AsFd) -> io::Result<()> {
    sockopt::set_tcp_nodelay(&stream, true)?;
    Ok(sockopt::set_socket_send_buffer_size(&stream, SEND_BUFFER_BYTES)?)
}

/// The addresses of a host, IPv4 first because python-can speaks nothing else.
fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, OpenError> {
    let found = (host, port).to_socket_addrs();
    let mut addresses =
        Vec::from_iter(found.map_err(|cause| OpenError::UnknownHost(endpoint(host, port), cause))?);
    addresses.sort_by_key(SocketAddr::is_ipv6);
    Ok(addresses)
}
