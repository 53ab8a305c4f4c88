//! Corroboration: patterns across connections, kept per host, that no single flow shows.

use std::collections::VecDeque;
use std::mem;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hashlink::LruCache;

use super::{Attack, Kind};
use crate::flows::{Arp, LOGIN_BYTES};
use crate::{Protocol, Sample};

/// A scan is this many more failures on new, neighbouring targets than successes...
const SCAN_LEAD: u8 = 8;
/// ...within this time...
const SCAN_MEMORY: Duration = Duration::from_secs(300);
/// ...or so many failed targets anywhere, whatever else succeeds; or unanswered ARP questions...
const SWEEP: Rate = Rate { events: 64, within: Duration::from_secs(60) };
/// ...and then this many failed targets. On a switched network, every answer to another host goes unseen.
const AFTER_ARP: usize = 3;
/// Much healthy UDP is never answered, as that of ROS 2 and of metrics. So it makes a scan only as a sweep,
/// and this many of its flows count as one in a flood.
const DATAGRAMS_PER_FAILURE: u8 = 10;
const FLOOD: Rate = Rate { events: 200, within: Duration::from_secs(2) };
const GUESSING: Rate = Rate { events: 10, within: Duration::from_secs(60) };

/// FTP, SSH, Telnet, POP3, IMAP, rexec, rlogin, RDP and VNC.
const LOGIN_PORTS: [u16; 9] = [21, 22, 23, 110, 143, 512, 513, 3389, 5900];

/// Hosts remembered after a single failure, and hosts in each of the other tables.
const NEWCOMERS: usize = 131_072;
const HOSTS: usize = 4096;

#[derive(Clone, Copy)]
struct Rate {
    events: usize,
    within: Duration,
}

/// The latest events, as many as a rate needs.
struct Recent<T>(VecDeque<(Duration, T)>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Recent<T> {
    fn push(&mut self, rate: Rate, now: Duration, event: T) {
        if self.0.len() == rate.events {
            self.0.pop_front();
        }
        self.0.push_back((now, event));
    }

    fn reaches(&self, rate: Rate, now: Duration) -> bool {
        self.0.len() == rate.events && self.0.front().is_some_and(|&(time, _)| now <= time + rate.within)
    }
}

/// A host that has failed on more than one target. Its lead is the threshold random walk of scan
/// detection, except that scattered hosts do not count: all of those fail when an uplink is down.
#[derive(Default)]
struct Prober {
    targets: Recent<SocketAddr>,
    lead: u8,
}

impl Prober {
    fn fail(&mut self, now: Duration, target: SocketAddr, protocol: Protocol) {
        while self.targets.0.pop_front_if(|(time, _)| *time + SCAN_MEMORY < now).is_some() {}
        let known = self.targets.0.len();
        self.targets.0.retain(|&(_, earlier)| earlier != target);
        let is_new = self.targets.0.len() == known && protocol != Protocol::Udp;
        let is_next =
            is_new && self.targets.0.iter().any(|(_, earlier)| are_neighbours(earlier.ip(), target.ip()));
        self.lead = (self.lead + u8::from(is_next)).min(2 * SCAN_LEAD).min(self.targets.0.len() as u8);
        self.targets.push(SWEEP, now, target);
    }

    fn is_scanning(&self, now: Duration) -> bool {
        self.lead >= SCAN_LEAD || self.targets.reaches(SWEEP, now)
    }
}

/// A host that looks for others. On its own subnet a sweep is mostly this: an address that nobody has
/// never gets an IP packet, so it leaves no flow.
#[derive(Default)]
struct Asker {
    unanswered: Recent<IpAddr>,
    sweeping_until: Option<Duration>,
}

/// In one /24, or one /64.
fn are_neighbours(a: IpAddr, b: IpAddr) -> bool {
    match (a, b) {
        (IpAddr::V4(a), IpAddr::V4(b)) => a.octets()[..3] == b.octets()[..3],
        (IpAddr::V6(a), IpAddr::V6(b)) => a.octets()[..8] == b.octets()[..8],
        _ => false,
    }
}

/// A host on which connections fail.
#[derive(Default)]
struct Victim {
    failures: Recent<()>,
    datagrams: u8,
    last_port: u16,
    /// Boyer and Moore's majority vote: the likeliest source, and its lead over all others together.
    favourite: Option<IpAddr>,
    lead: usize,
}

impl Victim {
    fn fail(&mut self, now: Duration, source: IpAddr, protocol: Protocol) {
        self.datagrams = (self.datagrams + u8::from(protocol == Protocol::Udp)) % DATAGRAMS_PER_FAILURE;
        if protocol != Protocol::Udp || self.datagrams == 0 {
            self.failures.push(FLOOD, now, ());
        }
        if self.lead == 0 {
            self.favourite = Some(source);
        }
        self.lead =
            if self.favourite == Some(source) { (self.lead + 1).min(FLOOD.events) } else { self.lead - 1 };
    }

    fn main_source(&self) -> Option<IpAddr> {
        self.favourite.filter(|_| 2 * self.lead >= FLOOD.events)
    }
}

/// Forged sources cannot push a scanner out: a host gets a place among the probers only with its second
/// target, and those that join a flood on one port are not remembered at all.
pub(super) struct Patterns {
    /// Hosts whose healthy work looks like an attack of this kind.
    familiar: Vec<(Kind, IpAddr)>,
    newcomers: LruCache<IpAddr, (Duration, SocketAddr)>,
    probers: LruCache<IpAddr, Prober>,
    askers: LruCache<IpAddr, Asker>,
    victims: LruCache<IpAddr, Victim>,
    logins: LruCache<(IpAddr, SocketAddr), Recent<()>>,
}

impl Patterns {
    pub fn new(familiar: Vec<(Kind, IpAddr)>) -> Self {
        Self {
            familiar,
            newcomers: LruCache::new(NEWCOMERS),
            probers: LruCache::new(HOSTS),
            askers: LruCache::new(HOSTS),
            victims: LruCache::new(HOSTS),
            logins: LruCache::new(HOSTS),
        }
    }

    /// Take note of a flow, and name the attack whose pattern it completes or continues.
    pub fn observe(&mut self, sample: &Sample) -> Option<Attack> {
        let Sample { time: now, flow, connection, .. } = sample;
        let pattern = match flow.failure() {
            Some((source, target)) if sample.first => self.failure(sample, source.ip(), target),
            None if flow.is_established() => {
                // A scanner that finds a port open hangs up without a word, which is no success.
                if sample.first
                    && flow.sent().bytes + flow.received().bytes > 0
                    && let Some(prober) = self.probers.peek_mut(&flow.originator.ip())
                {
                    prober.lead = prober.lead.saturating_sub(1);
                }
                is_short_login(sample)
                    .then(|| self.login(*now, flow.originator.ip(), flow.responder))
                    .flatten()
            }
            _ => None,
        };
        let malformed = connection.traffic.land + connection.traffic.wrong_fragment > 0.0;
        let is_strange = |it: &Attack| it.source.is_none_or(|host| !self.familiar.contains(&(it.kind, host)));
        pattern.filter(is_strange).or(malformed.then(|| Attack {
            kind: Kind::Malformed,
            source: None,
            target: flow.responder.ip(),
        }))
    }

    pub fn overhear(&mut self, now: Duration, Arp { asker, sought, is_answer }: Arp) {
        let asker = self.askers.entry(asker).or_insert_with(Asker::default);
        asker.unanswered.0.retain(|&(_, earlier)| earlier != sought);
        if !is_answer {
            asker.unanswered.push(SWEEP, now, sought);
        }
        if asker.unanswered.reaches(SWEEP, now) {
            asker.sweeping_until = Some(now + SWEEP.within);
        }
    }

    fn failure(&mut self, sample: &Sample, source: IpAddr, target: SocketAddr) -> Option<Attack> {
        let (now, protocol) = (sample.time, sample.flow.protocol);
        let victim = self.victims.entry(target.ip()).or_insert_with(Victim::default);
        let is_same_port = mem::replace(&mut victim.last_port, target.port()) == target.port();
        let joins_flood = victim.failures.reaches(FLOOD, now) && is_same_port;
        if self.familiar.contains(&(Kind::Scan, source)) {
            // A quick scan fails as often as a flood, but moves on from port to port.
            if !is_same_port {
                return None;
            }
        } else if !joins_flood && !sample.flow.is_stray_answer() {
            let scan = Attack { kind: Kind::Scan, source: Some(source), target: target.ip() };
            let sweeps = self.askers.peek(&source).is_some_and(|asker| Some(now) <= asker.sweeping_until);
            if let Some(prober) = self.probers.get_mut(&source) {
                prober.fail(now, target, protocol);
                if prober.is_scanning(now) || sweeps && prober.targets.0.len() >= AFTER_ARP {
                    return Some(scan);
                }
            } else if let Some((then, first)) = self.newcomers.insert(source, (now, target))
                && first != target
            {
                let mut prober = Prober::default();
                prober.fail(then, first, protocol);
                prober.fail(now, target, protocol);
                self.probers.insert(source, prober);
            }
        }
        victim.fail(now, source, protocol);
        let flood = Attack { kind: Kind::Flood, source: victim.main_source(), target: target.ip() };
        victim.failures.reaches(FLOOD, now).then_some(flood)
    }

    fn login(&mut self, now: Duration, source: IpAddr, service: SocketAddr) -> Option<Attack> {
        let logins = self.logins.entry((source, service)).or_insert_with(Recent::default);
        logins.push(GUESSING, now, ());
        let guessing = Attack { kind: Kind::Guessing, source: Some(source), target: service.ip() };
        logins.reaches(GUESSING, now).then_some(guessing)
    }
}

pub(super) fn is_short_login(Sample { flow, ended, .. }: &Sample) -> bool {
    *ended
        && flow.protocol == Protocol::Tcp
        && LOGIN_PORTS.contains(&flow.responder.port())
        // A server speaks only once the handshake is whole, which a forger cannot make it.
        && flow.sent().bytes.min(flow.received().bytes) > 0
        && flow.sent().bytes + flow.received().bytes < LOGIN_BYTES
}
