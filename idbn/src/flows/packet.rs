//! The headers of one frame.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use etherparse::{IpNumber, Ipv6ExtensionSlice, LaxIpSlice};

use crate::Protocol;

/// How a frame begins: a `LINKTYPE_` number of pcap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link(pub u16);

impl Link {
    /// BSD and macOS loopback.
    pub const NULL: Self = Self(0);
    /// Ethernet, which Linux loopback imitates.
    pub const ETHERNET: Self = Self(1);
    /// IPv4 or IPv6 with nothing before it, as on a tunnel.
    pub const RAW: Self = Self(101);
    /// OpenBSD loopback.
    pub const LOOP: Self = Self(108);
    /// Linux cooked capture, as from `tcpdump -i any`.
    pub const COOKED: Self = Self(113);
    /// IPv4 with nothing before it.
    pub const IPV4: Self = Self(228);
    /// IPv6 with nothing before it.
    pub const IPV6: Self = Self(229);
    /// Linux cooked capture, version 2.
    pub const COOKED2: Self = Self(276);

    /// Whether frames of this type can be decoded.
    pub fn is_known(self) -> bool {
        self.layout().is_some()
    }

    /// The header's length, and where in it the EtherType stands, if it has one.
    fn layout(self) -> Option<(usize, Option<usize>)> {
        Some(match self {
            Self::ETHERNET => (14, Some(12)),
            Self::COOKED => (16, Some(14)),
            Self::COOKED2 => (20, Some(0)),
            Self::NULL | Self::LOOP => (4, None),
            Self::RAW | Self::IPV4 | Self::IPV6 => (0, None),
            _ => return None,
        })
    }
}

/// A captured frame. It may be cut short after its headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// When it was captured, from any origin.
    pub time: Duration,
    /// How it begins.
    pub link: Link,
    /// What was captured.
    pub bytes: &'a [u8],
}

/// A piece of a TCP connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Segment<'a> {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub sequence: u32,
    /// It is a SYN.
    pub opens: bool,
    pub payload: &'a [u8],
}

enum Carried<'a> {
    Ip(&'a [u8]),
    Arp(&'a [u8]),
}

impl<'a> Frame<'a> {
    /// What lies under any number of VLAN tags and MPLS labels.
    fn carried(self) -> Option<Carried<'a>> {
        let (length, place) = self.link.layout()?;
        let mut rest = self.bytes.get(length..)?;
        let Some(place) = place else { return Some(Carried::Ip(rest)) };
        let mut ether_type = u16_at(self.bytes, place)?;
        loop {
            match ether_type {
                0x0800 | 0x86dd => return Some(Carried::Ip(rest)),
                0x0806 => return Some(Carried::Arp(rest)),
                0x8100 | 0x88a8 | 0x9100 => ether_type = u16_at(rest, 2)?,
                // MPLS does not say what follows the label that is marked as the last.
                0x8847 | 0x8848 if u16_at(rest, 1)? & 1 == 1 => return rest.get(4..).map(Carried::Ip),
                0x8847 | 0x8848 => {}
                _ => return None,
            }
            rest = rest.get(4..)?;
        }
    }

    /// What it carries over TCP, as far as that was captured.
    pub fn segment(self) -> Option<Segment<'a>> {
        let Packet { protocol, source, destination, sequence, payload, flags, .. } = Packet::decode(self)?;
        let captured = self.bytes.get(self.header_bytes()..).filter(|_| protocol == Protocol::Tcp)?;
        let payload = &captured[..captured.len().min(payload as usize)];
        Some(Segment { source, destination, sequence, opens: flags.has(TcpFlags::SYN), payload })
    }

    /// How many of its bytes come before what TCP, UDP or ICMP carries.
    pub(crate) fn header_bytes(self) -> usize {
        let Some(Carried::Ip(bytes)) = self.carried() else { return self.bytes.len() };
        let Ok((ip, _)) = LaxIpSlice::from_slice(bytes) else { return 0 };
        let segment = ip.payload().payload;
        let transport = match ip.payload_ip_number() {
            _ if fragment(&ip).0 > 0 => 0,
            IpNumber::TCP => segment.get(12).map_or(0, |words| 4 * usize::from(words >> 4)),
            _ => 8,
        };
        segment.as_ptr().addr() - self.bytes.as_ptr().addr() + transport
    }

    /// Whether the link layer sent it to several hosts, which shows a subnet's broadcasts for what they are.
    fn is_to_group(self) -> bool {
        match self.link {
            Link::ETHERNET => self.bytes.first().is_some_and(|byte| byte & 1 == 1),
            Link::COOKED => matches!(self.bytes.get(1), Some(1 | 2)),
            Link::COOKED2 => matches!(self.bytes.get(10), Some(1 | 2)),
            _ => false,
        }
    }
}

/// A broadcast question for an IPv4 host's Ethernet address, or an answer to one (RFC 826).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arp {
    pub asker: IpAddr,
    pub sought: IpAddr,
    pub is_answer: bool,
}

impl Arp {
    pub fn decode(frame: Frame) -> Option<Self> {
        let Carried::Arp(bytes) = frame.carried()? else { return None };
        let address = |place: usize| Some(IpAddr::from(*bytes.get(place..)?.first_chunk::<4>()?));
        let (sender, target) = (address(14)?, address(24)?);
        match bytes[2..8] {
            [8, 0, 6, 4, 0, 1] if frame.link != Link::ETHERNET || frame.is_to_group() => {
                Some(Self { asker: sender, sought: target, is_answer: false })
            }
            [8, 0, 6, 4, 0, 2] => Some(Self { asker: target, sought: sender, is_answer: true }),
            _ => None,
        }
    }
}

/// The flags of a TCP header (RFC 9293, 3.1).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TcpFlags(pub u8);

impl TcpFlags {
    pub const NONE: Self = Self(0);
    pub const FIN: Self = Self(0x01);
    pub const SYN: Self = Self(0x02);
    pub const RST: Self = Self(0x04);
    pub const PSH: Self = Self(0x08);
    pub const ACK: Self = Self(0x10);
    pub const URG: Self = Self(0x20);

    /// Whether any of `flags` is set.
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }
}

impl std::ops::BitOr for TcpFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What the tracker needs of a packet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Packet {
    pub protocol: Protocol,
    /// For ICMP the port is the message's type.
    pub source: SocketAddr,
    /// For ICMP the port is the type that answers it or that it answers, else its code.
    pub destination: SocketAddr,
    pub to_group: bool,
    pub wrong_fragment: bool,
    pub flags: TcpFlags,
    pub sequence: u32,
    /// Bytes after the transport header, as sent and not as captured.
    pub payload: u32,
}

impl Packet {
    /// Checksums are not checked, since a network card fills them in after the capture. A sound
    /// fragment other than the first is passed over: the first stands for its datagram.
    pub fn decode(frame: Frame) -> Option<Self> {
        let Carried::Ip(bytes) = frame.carried()? else { return None };
        let (ip, _) = LaxIpSlice::from_slice(bytes).ok()?;
        let segment = ip.payload().payload;
        let length = sent_length(&ip, bytes);
        let protocol = match ip.payload_ip_number() {
            IpNumber::TCP => Protocol::Tcp,
            IpNumber::UDP => Protocol::Udp,
            IpNumber::ICMP | IpNumber::IPV6_ICMP => Protocol::Icmp,
            _ => return None,
        };
        let (from, to) = (ip.source_addr(), ip.destination_addr());
        let (offset, more) = fragment(&ip);
        // A first fragment that ends before TCP's flags serves only to get past filters (RFC 1858).
        let tiny = protocol == Protocol::Tcp && offset == 0 && length < 16;
        let mut packet = Self {
            protocol,
            source: SocketAddr::new(from, 0),
            destination: SocketAddr::new(to, 0),
            to_group: frame.is_to_group() || to.is_multicast() || to == Ipv4Addr::BROADCAST,
            wrong_fragment: more && (!length.is_multiple_of(8) || tiny)
                || offset > 0 && offset + length > 0xffff,
            flags: TcpFlags::NONE,
            sequence: 0,
            payload: 0,
        };
        if offset > 0 {
            return packet.wrong_fragment.then_some(packet);
        }

        let mut ports = (u16_at(segment, 0)?, u16_at(segment, 2)?);
        match protocol {
            Protocol::Tcp if more && tiny => {}
            Protocol::Tcp => {
                let [words, flags] = u16_at(segment, 12)?.to_be_bytes();
                packet.flags = TcpFlags(flags);
                packet.sequence = u32::from_be_bytes(*segment.get(4..)?.first_chunk()?);
                packet.payload = length.saturating_sub(4 * u32::from(words >> 4));
            }
            Protocol::Udp => packet.payload = u16_at(segment, 4)?.saturating_sub(8).into(),
            Protocol::Icmp => {
                let [kind, code] = ports.0.to_be_bytes();
                ports = (kind.into(), icmp_counterpart(from, kind).unwrap_or(code).into());
                packet.payload = length.saturating_sub(8);
            }
        }
        packet.source.set_port(ports.0);
        packet.destination.set_port(ports.1);
        Some(packet)
    }
}

/// The length of the IP payload before the capture cut it short.
fn sent_length(ip: &LaxIpSlice, captured: &[u8]) -> u32 {
    let stated = match ip {
        LaxIpSlice::Ipv4(ip) => usize::from(ip.header().total_len()),
        LaxIpSlice::Ipv6(ip) => 40 + usize::from(ip.header().payload_length()),
    };
    (ip.payload().payload.len() + stated.saturating_sub(captured.len())) as u32
}

/// Where in its datagram the payload starts, and whether more of it follows.
fn fragment(ip: &LaxIpSlice) -> (u32, bool) {
    let place = match ip {
        _ if !ip.is_fragmenting_payload() => None,
        LaxIpSlice::Ipv4(ip) => Some((ip.header().fragments_offset(), ip.header().more_fragments())),
        LaxIpSlice::Ipv6(ip) => ip.extensions().clone().into_iter().find_map(|extension| match extension {
            Ipv6ExtensionSlice::Fragment(header) => Some((header.fragment_offset(), header.more_fragments())),
            _ => None,
        }),
    };
    place.map_or((0, false), |(offset, more)| (8 * u32::from(offset.value()), more))
}

/// The other type of a request and its reply: echo, timestamp and address mask, or in ICMPv6 echo and
/// neighbour discovery.
fn icmp_counterpart(source: IpAddr, kind: u8) -> Option<u8> {
    let pairs: &[_] =
        if source.is_ipv4() { &[(8, 0), (13, 14), (17, 18)] } else { &[(128, 129), (135, 136)] };
    pairs.iter().find_map(|&(a, b)| (kind == a).then_some(b).or((kind == b).then_some(a)))
}

fn u16_at(bytes: &[u8], place: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(place..)?.first_chunk()?))
}
