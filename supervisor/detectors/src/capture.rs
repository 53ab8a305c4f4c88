//! Live frames from Linux packet sockets. Nothing is ever sent, and no interface is made promiscuous.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use armwarden_config::NetworkSettings;
use armwarden_idbn::Link;
use nix::libc;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType, sockopt};
use serde::{Deserialize, Serialize};

use super::neighbours::{Interface, interfaces};
use armwarden_runtime::planner::PlannerAddress;

/// Room for an ordinary Ethernet frame, whose Modbus the monitors read. The rest never leaves the kernel.
const FRAME_BYTES: usize = 1536;
/// Some thousand frames, for the moments in which the firewall or the disk is being written to.
const QUEUE_BYTES: usize = 8 << 20;
/// Frames that are taken from one interface in one go, so that a flood starves nothing else.
const BATCH: usize = 4096;

/// Which interfaces are watched.
#[derive(Clone, Serialize, Deserialize)]
pub enum Scope {
    /// Those with these names.
    Named(Vec<String>),
    /// Those on which a server at this address can be reached.
    Reaching(IpAddr),
}

impl Scope {
    /// None if no interface is named, and no other host can reach the planner's port.
    pub fn of(settings: &NetworkSettings, planner: &PlannerAddress) -> Option<Self> {
        if !settings.interfaces.is_empty() {
            return Some(Self::Named(settings.interfaces.clone()));
        }
        let PlannerAddress::Network(endpoint) = planner else { return None };
        let address = (endpoint.host.as_str(), endpoint.port).to_socket_addrs().ok()?.next()?.ip();
        (!address.is_loopback()).then_some(Self::Reaching(address))
    }

    /// Those that are there now.
    pub(super) fn interfaces(&self) -> io::Result<Vec<Interface>> {
        let includes = |interface: &Interface| match self {
            Self::Named(names) => names.contains(&interface.name),
            Self::Reaching(server) => (interface.addresses.iter())
                .any(|address| address == server || server.is_unspecified() && is_routable(address)),
        };
        Ok(interfaces()?.into_iter().filter(includes).collect())
    }
}

/// A bridge's ports have only link-local addresses, and their frames are seen on the bridge.
fn is_routable(address: &IpAddr) -> bool {
    !address.is_loopback() && !matches!(address, IpAddr::V6(address) if address.is_unicast_link_local())
}

/// One socket for each interface, by its index. A single one for all would also be handed every CAN frame.
#[derive(Default)]
pub struct Taps(BTreeMap<u32, (Interface, OwnedFd)>);

impl Taps {
    /// Follow the interfaces that have come and gone.
    pub fn refresh(&mut self, scope: &Scope) -> io::Result<()> {
        let mut old = std::mem::take(&mut self.0);
        for interface in scope.interfaces()? {
            let socket =
                old.remove(&interface.index).map_or_else(|| tap(interface.index), |old| Ok(old.1))?;
            self.0.insert(interface.index, (interface, socket));
        }
        Ok(())
    }

    pub fn names(&self) -> Vec<String> {
        self.0.values().map(|(interface, _)| interface.name.clone()).collect()
    }

    /// Wait up to `timeout` for frames, and hand over those that have come.
    pub fn read(&self, timeout: Duration, mut each: impl FnMut(Link, &[u8])) {
        let mut sockets: Vec<_> =
            self.0.values().map(|(_, socket)| PollFd::new(socket, PollFlags::IN)).collect();
        _ = poll(&mut sockets, timeout.try_into().ok().as_ref());
        let mut buffer = [0; FRAME_BYTES];
        for (interface, socket) in self.0.values() {
            let link = if interface.is_ethernet { Link::ETHERNET } else { Link::RAW };
            // An interface that goes down gives one error, and its socket carries on when it comes back.
            for _ in 0..BATCH {
                let Ok((length, _)) = net::recv(socket, &mut buffer, RecvFlags::DONTWAIT) else { break };
                each(link, &buffer[..length]);
            }
        }
    }
}

/// A packet socket that is given nothing yet. Opening it is what takes the right to capture.
pub fn open_socket() -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::PACKET, SocketType::RAW, SocketFlags::CLOEXEC, None)?)
}

#[expect(unsafe_code, reason = "neither rustix nor nix can make the address of a packet socket")]
fn tap(index: u32) -> io::Result<OwnedFd> {
    let socket = open_socket()?;
    sockopt::set_socket_recv_buffer_size_force(&socket, QUEUE_BYTES)
        .or_else(|_| sockopt::set_socket_recv_buffer_size(&socket, QUEUE_BYTES))?;
    let address = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: (libc::ETH_P_ALL as u16).to_be(),
        sll_ifindex: index.cast_signed(),
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    let length = size_of_val(&address) as libc::socklen_t;
    // SAFETY: the socket is open, and the pointer is to `length` bytes that outlive the call.
    let result = unsafe { libc::bind(socket.as_raw_fd(), (&raw const address).cast(), length) };
    if result == 0 { Ok(socket) } else { Err(io::Error::last_os_error()) }
}
