//! How simulated hosts put packets on the wire.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::Range;
use std::time::Duration;

use etherparse::{IpHeaders, PacketBuilder, PacketBuilderStep, TcpHeader};
use rand::RngExt;

use super::Random;
use crate::flows::TcpFlags;
use crate::{Class, Frame, Link};

/// The most that one TCP segment carries.
const SEGMENT_BYTES: usize = 1448;
const FITS: &str = "a simulated payload fits in one packet";

/// A frame of the simulated network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Simulated {
    /// When it is sent.
    pub time: Duration,
    /// The whole frame, with correct checksums.
    pub bytes: Vec<u8>,
    /// What it truly is. An answer to an attack is part of it.
    pub class: Class,
}

impl Simulated {
    /// As a capture would give it.
    pub fn frame(&self) -> Frame<'_> {
        Frame { time: self.time, link: Link::ETHERNET, bytes: &self.bytes }
    }
}

/// Frames whose time has not come, by time and then in the order in which they were made.
#[derive(Default)]
pub(super) struct Pending {
    frames: BTreeMap<(Duration, u64), Simulated>,
    made: u64,
}

impl Pending {
    pub fn next_time(&self) -> Option<Duration> {
        self.frames.first_key_value().map(|(_, frame)| frame.time)
    }

    pub fn take_by(&mut self, time: Duration) -> Option<Simulated> {
        self.frames.first_entry().filter(|first| first.get().time <= time).map(|first| first.remove())
    }
}

/// An actor's pen: it writes packets at `now`, and moves `now` on as a conversation goes.
pub(super) struct Wire<'a> {
    pub now: Duration,
    pub class: Class,
    pub random: &'a mut Random,
    pending: &'a mut Pending,
}

impl<'a> Wire<'a> {
    pub fn new(now: Duration, random: &'a mut Random, pending: &'a mut Pending) -> Self {
        Self { now, class: Class::Normal, random, pending }
    }

    /// A number whose logarithm is uniform, as sizes and pauses roughly are.
    pub fn spread(&mut self, range: Range<f64>) -> f64 {
        self.random.random_range(range.start.ln()..range.end.ln()).exp()
    }

    pub fn size(&mut self, bytes: Range<f64>) -> usize {
        self.spread(bytes) as usize
    }

    pub fn seconds(&mut self, range: Range<f64>) -> Duration {
        Duration::from_secs_f64(self.spread(range))
    }

    pub fn wait(&mut self, seconds: Range<f64>) {
        let pause = self.seconds(seconds);
        self.now += pause;
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    /// `host`, with a port such as a client gets.
    pub fn client(&mut self, host: Ipv4Addr) -> SocketAddrV4 {
        SocketAddrV4::new(host, self.random.random_range(32_768..61_000))
    }

    pub fn udp(&mut self, from: SocketAddrV4, to: SocketAddrV4, payload: &[u8]) {
        let builder = ip(*from.ip(), *to.ip()).udp(from.port(), to.port());
        self.put(|bytes| builder.write_to_vec(bytes, payload).expect(FITS));
    }

    pub fn icmp(&mut self, from: Ipv4Addr, to: Ipv4Addr, (kind, code): (u8, u8), bytes: usize) {
        let builder = ip(from, to).icmpv4_raw(kind, code, [0; 4]);
        self.put(|frame| builder.write_to_vec(frame, &vec![0; bytes]).expect(FITS));
    }

    /// `asker` looks for `sought`, which answers if it is there.
    pub fn arp(&mut self, asker: Ipv4Addr, sought: Ipv4Addr, answered: bool) {
        let mut send = |operation: u8, from: Ipv4Addr, to: Ipv4Addr, to_mac: [u8; 6]| {
            let header = [8, 6, 0, 1, 8, 0, 6, 4, 0, operation];
            let parts = [&to_mac[..], &mac(from), &header, &mac(from), &from.octets(), &to_mac, &to.octets()];
            self.put(|bytes| *bytes = parts.concat());
        };
        send(1, asker, sought, [0xff; 6]);
        if answered {
            send(2, sought, asker, mac(asker));
        }
    }

    fn put(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = Vec::new();
        write(&mut bytes);
        let frame = Simulated { time: self.now, bytes, class: self.class };
        self.pending.frames.insert((self.now, self.pending.made), frame);
        self.pending.made += 1;
    }
}

fn mac(host: Ipv4Addr) -> [u8; 6] {
    match host.octets() {
        [10, _, _, 255] => [0xff; 6],
        [_, b, c, d] if host.is_multicast() => [0x01, 0x00, 0x5e, b & 0x7f, c, d],
        [a, b, c, d] => [0x02, 0x00, a, b, c, d],
    }
}

fn ip(from: Ipv4Addr, to: Ipv4Addr) -> PacketBuilderStep<IpHeaders> {
    PacketBuilder::ethernet2(mac(from), mac(to)).ipv4(from.octets(), to.octets(), 64)
}

/// An end of a [`Session`].
#[derive(Clone, Copy)]
pub(super) enum Side {
    Client,
    Server,
}

impl Side {
    fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

/// A TCP connection.
pub(super) struct Session {
    ends: [SocketAddrV4; 2],
    next: [u32; 2],
    one_way: Duration,
}

impl Session {
    /// Before its first packet.
    pub fn new(wire: &mut Wire, client: SocketAddrV4, server: SocketAddrV4) -> Self {
        let on_site = client.ip().is_private() && server.ip().is_private();
        let one_way = wire.seconds(if on_site { 5e-5..1e-3 } else { 4e-3..0.1 });
        Self { ends: [client, server], next: wire.random.random(), one_way }
    }

    /// After its handshake.
    pub fn open(wire: &mut Wire, client: Ipv4Addr, server: Ipv4Addr, port: u16) -> Self {
        let client = wire.client(client);
        let mut session = Self::new(wire, client, SocketAddrV4::new(server, port));
        session.signal(wire, Side::Client, TcpFlags::SYN);
        session.signal(wire, Side::Server, TcpFlags::SYN | TcpFlags::ACK);
        session.signal(wire, Side::Client, TcpFlags::ACK);
        session
    }

    /// Send a segment with no payload, and wait for it to arrive.
    pub fn signal(&mut self, wire: &mut Wire, from: Side, flags: TcpFlags) {
        self.segment(wire, from, flags, &[]);
        wire.now += self.one_way;
    }

    /// Send a SYN that nobody answers, as often as a patient client does.
    pub fn knock(mut self, wire: &mut Wire, times: u32) {
        for attempt in 0..times {
            self.segment(wire, Side::Client, TcpFlags::SYN, &[]);
            self.next[0] = self.next[0].wrapping_sub(1);
            wire.now += Duration::from_secs(1 << attempt);
        }
    }

    /// Send a message, which is acknowledged.
    pub fn say(&mut self, wire: &mut Wire, from: Side, message: &[u8]) {
        for part in message.chunks(SEGMENT_BYTES) {
            self.segment(wire, from, TcpFlags::PSH | TcpFlags::ACK, part);
        }
        wire.now += self.one_way;
        self.segment(wire, from.other(), TcpFlags::ACK, &[]);
    }

    /// A request and its answer, of which only the sizes matter.
    pub fn exchange(&mut self, wire: &mut Wire, request: Range<f64>, answer: Range<f64>) {
        for (side, bytes) in [(Side::Client, request), (Side::Server, answer)] {
            let message = vec![0; wire.size(bytes)];
            self.say(wire, side, &message);
        }
    }

    /// End it, mostly in good order and sometimes with a reset, as real programs do.
    pub fn close(mut self, wire: &mut Wire) {
        let first = wire.pick(&[Side::Client, Side::Client, Side::Server]);
        if wire.chance(0.1) {
            return self.signal(wire, first, TcpFlags::RST | TcpFlags::ACK);
        }
        self.signal(wire, first, TcpFlags::FIN | TcpFlags::ACK);
        self.signal(wire, first.other(), TcpFlags::FIN | TcpFlags::ACK);
        self.signal(wire, first, TcpFlags::ACK);
    }

    fn segment(&mut self, wire: &mut Wire, from: Side, flags: TcpFlags, payload: &[u8]) {
        let (sender, receiver) = (from as usize, from.other() as usize);
        let (source, destination) = (self.ends[sender], self.ends[receiver]);
        let header = TcpHeader {
            fin: flags.has(TcpFlags::FIN),
            syn: flags.has(TcpFlags::SYN),
            rst: flags.has(TcpFlags::RST),
            psh: flags.has(TcpFlags::PSH),
            ack: flags.has(TcpFlags::ACK),
            urg: flags.has(TcpFlags::URG),
            acknowledgment_number: if flags.has(TcpFlags::ACK) { self.next[receiver] } else { 0 },
            ..TcpHeader::new(source.port(), destination.port(), self.next[sender], 64_240)
        };
        let taken = payload.len() as u32 + u32::from(flags.has(TcpFlags::SYN | TcpFlags::FIN));
        self.next[sender] = self.next[sender].wrapping_add(taken);
        let builder = ip(*source.ip(), *destination.ip()).tcp_header(header);
        wire.put(|bytes| builder.write_to_vec(bytes, payload).expect(FITS));
    }
}
