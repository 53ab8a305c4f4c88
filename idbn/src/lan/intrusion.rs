//! Attacks on the simulated cell, and how its hosts answer them.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Actor;
use super::healthy::{METRICS_PORT, PLANNER_PORT, greet};
use super::hosts::{FORGED, INTRUDER, SUPERVISOR};
use super::wire::Side::{Client, Server};
use super::wire::{Session, Wire};
use crate::Kind;
use crate::flows::TcpFlags;

const OPEN_PORTS: [u16; 3] = [22, PLANNER_PORT, METRICS_PORT];
/// What a scanner tries before the rest.
const FAVOURITE_PORTS: [u16; 16] =
    [80, 23, 443, 21, 22, 25, 3389, 110, 445, 139, 143, 53, 135, 3306, 8080, 502];

/// What a scanner sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    /// A SYN, and a reset if it is answered.
    Syn,
    /// A whole handshake, as a scanner without privileges must make.
    Connect,
    /// A FIN out of nowhere.
    Fin,
    /// FIN, PSH and URG at once.
    Xmas,
    /// No flag at all.
    Null,
    /// An ACK out of nowhere.
    Ack,
    /// A UDP datagram.
    Udp,
}

impl Probe {
    /// Every one.
    pub const ALL: [Self; 7] =
        [Self::Syn, Self::Connect, Self::Fin, Self::Xmas, Self::Null, Self::Ack, Self::Udp];
}

/// What the attacker does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Probe the supervisor's ports.
    PortScan(Probe),
    /// Probe one port on each host of the cell.
    PortSweep(Probe),
    /// Ping each host of the cell.
    PingSweep,
    /// Send SYNs to one of the supervisor's ports.
    SynFlood,
    /// Send datagrams to the supervisor, as reflected answers do.
    UdpFlood,
    /// Try passwords on the supervisor's SSH, Telnet or FTP.
    PasswordGuessing,
}

impl Method {
    /// Every one, the scans first.
    pub fn all() -> impl Iterator<Item = Self> {
        let scans = Probe::ALL.into_iter().flat_map(|probe| [Self::PortScan(probe), Self::PortSweep(probe)]);
        scans.chain([Self::PingSweep, Self::SynFlood, Self::UdpFlood, Self::PasswordGuessing])
    }

    /// What the detector should take it for.
    pub fn kind(self) -> Kind {
        match self {
            Self::PortScan(_) | Self::PortSweep(_) | Self::PingSweep => Kind::Scan,
            Self::SynFlood | Self::UdpFlood => Kind::Flood,
            Self::PasswordGuessing => Kind::Guessing,
        }
    }
}

/// One attack. The seed settles the rest, such as its ports and whether a firewall hides closed ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intrusion {
    /// What is done.
    pub method: Method,
    /// The source address, true or not. With none, each attempt forges another.
    pub source: Option<Ipv4Addr>,
    /// When it begins.
    pub start: Duration,
    /// For how long new attempts are made.
    pub lasts: Duration,
    /// The mean time between attempts. It is taken as at least 1 µs.
    pub interval: Duration,
}

impl Intrusion {
    /// At the pace of common tools: from the intruder's host, or for a flood from forged addresses.
    pub fn typical(method: Method, start: Duration, lasts: Duration) -> Self {
        let (source, interval) = match method.kind() {
            Kind::Scan => (Some(INTRUDER), Duration::from_millis(5)),
            Kind::Guessing => (Some(INTRUDER), Duration::from_millis(500)),
            Kind::Flood | Kind::Malformed => (None, Duration::from_micros(200)),
        };
        Self { method, source, start, lasts, interval }
    }

    pub(super) fn actor(self) -> Actor {
        let (mut habits, mut attempt) = (None, 0);
        Box::new(move |wire| {
            if wire.now >= self.start + self.lasts {
                return None;
            }
            wire.class = self.method.kind().class();
            let habits = *habits.get_or_insert_with(|| Habits::draw(wire));
            self.attempt(wire, habits, attempt);
            attempt += 1;
            Some(self.interval.max(Duration::from_micros(1)).mul_f64(wire.random.random_range(0.5..1.5)))
        })
    }

    fn attempt(&self, wire: &mut Wire, habits: Habits, attempt: usize) {
        let forge = || Ipv4Addr::from_bits(FORGED.to_bits() | wire.random.random::<u32>() >> 10);
        let source = self.source.unwrap_or_else(forge);
        let from = match habits.source_port {
            Some(port) if self.method != Method::UdpFlood || self.source.is_none() => {
                SocketAddrV4::new(source, port)
            }
            _ => wire.client(source),
        };
        let neighbour = Ipv4Addr::new(10, 20, 0, 1 + (attempt % 254) as u8);
        let present = (attempt % 254).is_multiple_of(habits.addresses_per_host);
        if habits.on_link && matches!(self.method, Method::PortSweep(_) | Method::PingSweep) {
            wire.arp(source, neighbour, present);
            if !present {
                return;
            }
        }
        let answers = present && wire.chance(0.6);
        match self.method {
            Method::PortScan(probe) => {
                let port = match FAVOURITE_PORTS.get(attempt) {
                    Some(&port) if !habits.in_order => port,
                    None if !habits.in_order => wire.size(1.0..65_535.0) as u16,
                    _ => 1 + (attempt % 65_535) as u16,
                };
                send_probe(wire, probe, from, SocketAddrV4::new(SUPERVISOR, port), !habits.filtered);
            }
            Method::PortSweep(probe) => {
                send_probe(wire, probe, from, SocketAddrV4::new(neighbour, habits.port), answers)
            }
            Method::PingSweep => {
                wire.icmp(source, neighbour, (8, 0), habits.ping_bytes);
                wire.wait(1e-4..1e-3);
                if answers {
                    wire.icmp(neighbour, source, (0, 0), habits.ping_bytes);
                }
            }
            Method::SynFlood => {
                let mut session = Session::new(wire, from, SocketAddrV4::new(SUPERVISOR, habits.port));
                session.signal(wire, Client, TcpFlags::SYN);
                match (OPEN_PORTS.contains(&habits.port), habits.filtered) {
                    (_, true) => {}
                    (true, false) => session.signal(wire, Server, TcpFlags::SYN | TcpFlags::ACK),
                    (false, false) => session.signal(wire, Server, TcpFlags::RST | TcpFlags::ACK),
                }
            }
            Method::UdpFlood => {
                let (to, payload) =
                    (SocketAddrV4::new(SUPERVISOR, habits.udp_port), vec![0; wire.size(20.0..1400.0)]);
                if habits.in_order || self.source.is_some() {
                    return wire.udp(from, to, &payload);
                }
                let to = wire.client(SUPERVISOR);
                wire.udp(SocketAddrV4::new(source, 53), to, &payload);
            }
            Method::PasswordGuessing => guess(wire, source, habits),
        }
    }
}

/// What differs from one attack to the next.
#[derive(Clone, Copy)]
struct Habits {
    source_port: Option<u16>,
    port: u16,
    udp_port: u16,
    login_port: u16,
    passwords_per_connection: u32,
    ping_bytes: usize,
    addresses_per_host: usize,
    /// Whether it is on the cell's subnet, where it must find each host with ARP, or behind a router.
    on_link: bool,
    in_order: bool,
    /// Whether a firewall drops what is not wanted, so that it gets no answer.
    filtered: bool,
}

impl Habits {
    fn draw(wire: &mut Wire) -> Self {
        let ports: &[u16] = if wire.chance(0.5) { &OPEN_PORTS } else { &FAVOURITE_PORTS };
        Self {
            source_port: wire.chance(0.5).then(|| wire.random.random_range(1024..u16::MAX)),
            port: wire.pick(ports),
            udp_port: wire.pick(&[53, 53, 80, 123, 161, 443, 5060]),
            login_port: wire.pick(&[22, 22, 22, 23, 21]),
            passwords_per_connection: wire.pick(&[1, 1, 3]),
            ping_bytes: wire.pick(&[0, 8, 32, 56]),
            addresses_per_host: wire.size(3.0..20.0),
            on_link: wire.chance(0.5),
            in_order: wire.chance(0.4),
            filtered: wire.chance(0.5),
        }
    }
}

/// The answers are those of RFC 9293, 3.10.7, from a host that `answers` for its closed ports.
fn send_probe(wire: &mut Wire, probe: Probe, from: SocketAddrV4, to: SocketAddrV4, answers: bool) {
    let flags = match probe {
        Probe::Syn | Probe::Connect => TcpFlags::SYN,
        Probe::Fin => TcpFlags::FIN,
        Probe::Xmas => TcpFlags::FIN | TcpFlags::PSH | TcpFlags::URG,
        Probe::Null => TcpFlags::NONE,
        Probe::Ack => TcpFlags::ACK,
        Probe::Udp => {
            wire.udp(from, to, &[]);
            wire.wait(1e-4..1e-3);
            // Hosts limit the rate of "port unreachable".
            if answers && wire.chance(0.1) {
                wire.icmp(*to.ip(), *from.ip(), (3, 3), 28);
            }
            return;
        }
    };
    let mut session = Session::new(wire, from, to);
    session.signal(wire, Client, flags);
    let open = *to.ip() == SUPERVISOR && OPEN_PORTS.contains(&to.port());
    if open && flags == TcpFlags::SYN {
        session.signal(wire, Server, TcpFlags::SYN | TcpFlags::ACK);
        if probe == Probe::Connect {
            session.signal(wire, Client, TcpFlags::ACK);
        }
        session.signal(wire, Client, TcpFlags::RST);
    } else if answers && (!open || probe == Probe::Ack) {
        session.signal(wire, Server, TcpFlags::RST | TcpFlags::ACK);
    }
}

fn guess(wire: &mut Wire, source: Ipv4Addr, habits: Habits) {
    let (mut session, bytes) = match habits.login_port {
        22 => (greet(wire, source, SUPERVISOR), 50.0..200.0),
        port => (Session::open(wire, source, SUPERVISOR, port), 20.0..120.0),
    };
    for _ in 0..habits.passwords_per_connection {
        session.exchange(wire, bytes.clone(), bytes.clone());
        // The server makes a wrong password wait.
        wire.wait(0.3..3.0);
    }
    session.close(wire);
}
