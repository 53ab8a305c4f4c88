//! The connections being followed, and when each is looked at.
//!
//! Each queue is bounded, and a full one has its oldest flow looked at early, or forgets one that was. So no
//! flow goes unseen, and forged packets, which establish nothing, cannot push out an established one.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hashlink::LinkedHashMap;

use super::{Flow, Packet, Sample};
use crate::Protocol;

/// How long the other end has to answer. It is also the delay of an alarm.
const FIRST_LOOK: Duration = Duration::from_millis(500);
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);

/// Two queues of flows that wait for a look: a later one, or their first. Each has one delay, so its order
/// of arrival is also the order in which its flows fall due.
const ACTIVE: usize = 0;
const NEW: usize = 1;
/// Two of flows that have been silent since their last look, and cost no time: the established ones, and
/// those unanswered or over, which are kept so that a late packet does not count as a new flow.
const OPEN: usize = 2;
const SPENT: usize = 3;
const CAPACITY: [usize; 4] = [32_768, 65_536, 65_536, 16_384];

/// The same for both directions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    hosts: (u128, u128),
    ports_and_protocol: u64,
}

impl Key {
    fn of(packet: &Packet) -> Self {
        let end = |address: SocketAddr| (bits(address.ip()), u64::from(address.port()));
        let (source, destination) = (end(packet.source), end(packet.destination));
        let (low, high) = (source.min(destination), source.max(destination));
        Self {
            hosts: (low.0, high.0),
            ports_and_protocol: low.1 << 32 | high.1 << 16 | packet.protocol as u64,
        }
    }
}

/// An address as one number, which is quicker to hash.
pub(super) fn bits(host: IpAddr) -> u128 {
    match host {
        IpAddr::V4(host) => host.to_ipv6_mapped().to_bits(),
        IpAddr::V6(host) => host.to_bits(),
    }
}

struct Entry {
    flow: Flow,
    due: Duration,
    /// Whether it was over at the last look, if there was one.
    was_over: Option<bool>,
}

impl Entry {
    fn look(&mut self, time: Duration) -> Sample {
        let Self { flow, was_over, .. } = *self;
        self.was_over = Some(flow.is_over());
        let (first, ended) = (was_over.is_none(), flow.is_over() && was_over != Some(true));
        Sample { time, flow, connection: flow.connection(), first, ended }
    }

    /// Whether it has been silent for so long that a packet would start a new flow.
    fn has_lapsed(&self, now: Duration) -> bool {
        let patience_s = match self.flow.protocol {
            Protocol::Tcp if self.flow.is_over() || self.flow.failure().is_some() => 5,
            Protocol::Tcp => 300,
            Protocol::Udp | Protocol::Icmp => 60,
        };
        now.saturating_sub(self.flow.last) > Duration::from_secs(patience_s)
    }
}

#[derive(Default)]
pub(super) struct Table {
    queues: [LinkedHashMap<Key, Entry>; 4],
    started: u64,
}

impl Table {
    pub fn absorb(&mut self, now: Duration, packet: &Packet, out: &mut impl FnMut(Sample)) {
        let key = Key::of(packet);
        for queue in &mut self.queues[..=NEW] {
            let Some(entry) = queue.get_mut(&key) else { continue };
            if !entry.flow.is_succeeded_by(packet) {
                return entry.flow.absorb(now, packet);
            }
            out(entry.look(now));
            queue.remove(&key);
        }
        let silent = self.queues[OPEN..].iter_mut().find_map(|queue| queue.remove(&key));
        let (queue, entry) = match silent {
            Some(mut entry) if !entry.has_lapsed(now) && !entry.flow.is_succeeded_by(packet) => {
                entry.flow.absorb(now, packet);
                (ACTIVE, Entry { due: now + BETWEEN_LOOKS, ..entry })
            }
            _ => {
                let flow = Flow::new(self.started, now, packet);
                self.started += 1;
                (NEW, Entry { flow, due: now + FIRST_LOOK, was_over: None })
            }
        };
        if self.queues[queue].len() == CAPACITY[queue] {
            self.review(queue, now, out);
        }
        self.queues[queue].insert(key, entry);
    }

    pub fn advance(&mut self, now: Duration, out: &mut impl FnMut(Sample)) {
        while let Some((due, queue)) = self.next_due().filter(|&(due, _)| due <= now) {
            self.review(queue, due, out);
        }
    }

    pub fn finish(&mut self, out: &mut impl FnMut(Sample)) {
        self.advance(Duration::MAX, out);
        self.queues = Default::default();
    }

    fn next_due(&self) -> Option<(Duration, usize)> {
        [ACTIVE, NEW].into_iter().filter_map(|queue| Some((self.queues[queue].front()?.1.due, queue))).min()
    }

    /// Look at the front of a queue, and put it among the silent.
    fn review(&mut self, queue: usize, now: Duration, out: &mut impl FnMut(Sample)) {
        let Some((key, mut entry)) = self.queues[queue].pop_front() else { return };
        out(entry.look(now));
        let next = if entry.flow.is_established() && !entry.flow.is_over() { OPEN } else { SPENT };
        let silent = &mut self.queues[next];
        if silent.len() == CAPACITY[next] || silent.front().is_some_and(|(_, oldest)| oldest.has_lapsed(now))
        {
            silent.pop_front();
        }
        silent.insert(key, entry);
    }
}
