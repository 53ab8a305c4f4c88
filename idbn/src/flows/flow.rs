//! One connection, and what each of its ends has done.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::services::service;
use super::{Packet, TcpFlags};
use crate::{Connection, Flag, Protocol, Service, Traffic};

/// The start of the ports that Linux gives to clients; other systems start higher.
const FIRST_CLIENT_PORT: u16 = 32_768;
/// Its probes are meant to fail.
const TRACEROUTE_PORTS: std::ops::RangeInclusive<u16> = 33_434..=33_534;

/// A key exchange and a few passwords fit in this many bytes; a session that did any work seldom does.
pub(crate) const LOGIN_BYTES: u64 = 10_000;

/// What one end has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// Packets.
    pub packets: u64,
    /// Payload bytes. For TCP they are counted by sequence number, so a retransmission adds nothing
    /// and a packet that the capture lost still counts.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct End {
    volume: Volume,
    /// Every flag that it has set, except on resets.
    flags: TcpFlags,
    reset: bool,
    /// Whether it has acknowledged anything outside a SYN or a reset.
    talked: bool,
    /// Its first sequence number, and the one after the last byte that it sent.
    sequence: Option<(u32, u32)>,
}

impl End {
    fn absorb_segment(&mut self, packet: &Packet) {
        let syn = packet.flags.has(TcpFlags::SYN);
        self.flags = self.flags | packet.flags;
        self.talked |= packet.flags.has(TcpFlags::ACK) && !syn;
        let start = packet.sequence.wrapping_add(syn.into());
        let (_, next) = self.sequence.get_or_insert((packet.sequence, start));
        let end = start.wrapping_add(packet.payload);
        let fresh = end.wrapping_sub(*next).cast_signed();
        // A FIN takes a sequence number too, which the bare acknowledgement after it shows.
        if fresh > 0 && (packet.payload > 0 || !self.flags.has(TcpFlags::FIN)) {
            self.volume.bytes += fresh as u64;
            *next = end;
        }
    }

    fn opened(&self) -> bool {
        self.flags.has(TcpFlags::SYN)
    }

    fn closed(&self) -> bool {
        self.flags.has(TcpFlags::FIN)
    }
}

/// A TCP connection, or the UDP or ICMP packets between two endpoints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    /// Counts the tracker's flows, from 0.
    pub id: u64,
    /// The transport protocol.
    pub protocol: Protocol,
    /// Who began it. For ICMP the port is the first message's type.
    pub originator: SocketAddr,
    /// Who was addressed. For ICMP the port is the answer's type, or else the code.
    pub responder: SocketAddr,
    /// The time of the first packet.
    pub start: Duration,
    /// The time of the latest packet.
    pub last: Duration,
    ends: [End; 2],
    to_group: bool,
    urgent: u16,
    wrong_fragments: u16,
}

impl Flow {
    pub(super) fn new(id: u64, now: Duration, packet: &Packet) -> Self {
        let answers = packet.flags.has(TcpFlags::SYN) && packet.flags.has(TcpFlags::ACK);
        let (originator, responder) =
            if answers { (packet.destination, packet.source) } else { (packet.source, packet.destination) };
        let mut flow = Self {
            id,
            protocol: packet.protocol,
            originator,
            responder,
            start: now,
            last: now,
            ends: Default::default(),
            to_group: packet.to_group,
            urgent: 0,
            wrong_fragments: 0,
        };
        flow.absorb(now, packet);
        flow
    }

    pub(super) fn absorb(&mut self, now: Duration, packet: &Packet) {
        self.last = now;
        self.urgent = self.urgent.saturating_add(packet.flags.has(TcpFlags::URG).into());
        self.wrong_fragments = self.wrong_fragments.saturating_add(packet.wrong_fragment.into());
        let was_over = self.is_over();
        let end = &mut self.ends[usize::from(packet.source != self.originator)];
        end.volume.packets += 1;
        match self.protocol {
            Protocol::Tcp if packet.flags.has(TcpFlags::RST) => end.reset |= !was_over,
            Protocol::Tcp => end.absorb_segment(packet),
            Protocol::Udp | Protocol::Icmp => end.volume.bytes += u64::from(packet.payload),
        }
    }

    /// Whether `packet` begins another connection between the same two ports.
    pub(super) fn is_succeeded_by(&self, packet: &Packet) -> bool {
        let sender = &self.ends[usize::from(packet.source != self.originator)];
        packet.flags.has(TcpFlags::SYN)
            && !packet.flags.has(TcpFlags::ACK)
            && (self.is_over() || sender.sequence.is_some_and(|(first, _)| first != packet.sequence))
    }

    /// What the originator has sent.
    pub fn sent(&self) -> Volume {
        self.ends[0].volume
    }

    /// What the responder has sent.
    pub fn received(&self) -> Volume {
        self.ends[1].volume
    }

    /// Whether it was reset, or closed by both ends.
    pub fn is_over(&self) -> bool {
        self.ends.iter().any(|end| end.reset) || self.ends.iter().all(End::closed)
    }

    /// Whether both ends have taken part, beyond an offer or a refusal.
    pub fn is_established(&self) -> bool {
        let [originator, responder] = &self.ends;
        match self.protocol {
            Protocol::Tcp => originator.talked && (responder.opened() || responder.talked),
            Protocol::Udp | Protocol::Icmp => responder.volume.packets > 0,
        }
    }

    /// If it asked one host for an answer and came to nothing: who sent it, and to whom.
    pub fn failure(&self) -> Option<(SocketAddr, SocketAddr)> {
        let [originator, responder] = &self.ends;
        let asked = match self.protocol {
            // One end that carries on is a capture that sees one direction only.
            Protocol::Tcp => {
                let carried_on = |end: &End| end.talked && (end.opened() || end.volume.packets > 2);
                self.ends.iter().any(|end| end.sequence.is_some()) && !self.ends.iter().any(carried_on)
            }
            Protocol::Udp => !TRACEROUTE_PORTS.contains(&self.responder.port()),
            Protocol::Icmp => matches!(self.originator.port(), 8 | 13 | 17 | 128),
        };
        let unasked_answer = originator.sequence.is_none() && responder.sequence.is_some();
        let ends = if unasked_answer {
            (self.responder, self.originator)
        } else {
            (self.originator, self.responder)
        };
        (asked && !self.to_group && !self.is_established()).then_some(ends)
    }

    /// The server and its client, if it is SSH and the server has said more than it does to anyone who is not logged
    /// in. A session that is older than the capture may have been seen from either end first.
    pub(crate) fn ssh_login(&self) -> Option<[IpAddr; 2]> {
        let ways = [
            (self.responder, self.originator, self.received()),
            (self.originator, self.responder, self.sent()),
        ];
        let (server, client, _) =
            ways.into_iter().find(|(server, _, said)| server.port() == 22 && said.bytes > LOGIN_BYTES)?;
        (self.protocol == Protocol::Tcp && self.is_established()).then(|| [server.ip(), client.ip()])
    }

    /// Whether it looks like a server's answer to a request that the capture missed.
    pub(crate) fn is_stray_answer(&self) -> bool {
        let [originator, responder] = &self.ends;
        let from_server = self.originator.port() < 1024 && self.responder.port() >= FIRST_CLIENT_PORT;
        !originator.opened() && (from_server || responder.opened())
    }

    /// Its state, as Zeek's `conn_state` has it. KDD lacks two of those: `RSTRH` is `RSTR`, `SHR` is `OTH`.
    pub fn state(&self) -> Flag {
        let [originator, responder] = &self.ends;
        let answered = responder.opened() || responder.closed();
        match self.protocol {
            Protocol::Icmp => Flag::Oth,
            Protocol::Udp if self.is_established() => Flag::Sf,
            Protocol::Udp => Flag::S0,
            Protocol::Tcp if responder.reset && originator.opened() && !answered => Flag::Rej,
            Protocol::Tcp if responder.reset => Flag::Rstr,
            Protocol::Tcp if originator.reset && answered => Flag::Rsto,
            Protocol::Tcp if originator.reset && originator.opened() => Flag::Rstos0,
            Protocol::Tcp => match (originator.closed(), responder.closed()) {
                (true, true) => Flag::Sf,
                (true, false) if answered => Flag::S2,
                (true, false) => Flag::Sh,
                _ if !originator.opened() => Flag::Oth,
                (false, true) => Flag::S3,
                (false, false) if answered => Flag::S1,
                (false, false) => Flag::S0,
            },
        }
    }

    /// The service, by KDD's names.
    pub fn service(&self) -> Service {
        service(self)
    }

    /// The features that need no other connection.
    pub(super) fn connection(&self) -> Connection {
        // KDD saw each connection after its end, so there any that is not closed has gone wrong. Here it
        // may simply be open. KDD also gives all UDP and ICMP as SF, and a half-open handshake as S0.
        let flag = match (self.protocol, self.state()) {
            (Protocol::Udp | Protocol::Icmp, _) => Flag::Sf,
            _ if self.is_established() && !self.is_over() => Flag::Sf,
            (_, Flag::S1) => Flag::S0,
            (_, state) => state,
        };
        let traffic = Traffic {
            duration: (self.last - self.start).as_secs() as f32,
            src_bytes: self.sent().bytes as f32,
            dst_bytes: self.received().bytes as f32,
            land: f32::from(self.originator == self.responder && self.protocol == Protocol::Tcp),
            wrong_fragment: self.wrong_fragments.into(),
            urgent: self.urgent.into(),
            ..Traffic::default()
        };
        Connection { protocol: self.protocol, service: self.service(), flag, traffic, content: None }
    }
}
