//! Corroboration: patterns across connections, kept per host, that no single flow shows.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hashlink::LruCache;

use super::{Attack, Kind};
use crate::flows::Arp;
use crate::{Protocol, Sample};

/// A scan is this many more failures on new, neighbouring targets than successes...
const SCAN_LEAD: u8 = 8;
/// ...with no pause as long as this...
const SCAN_MEMORY: Duration = Duration::from_secs(300);
/// ...or so many failed targets anywhere, or unanswered ARP questions, whatever else succeeds.
const SWEEP: Rate = Rate { events: 64, within: Duration::from_secs(60) };
const FLOOD: Rate = Rate { events: 200, within: Duration::from_secs(2) };
const GUESSING: Rate = Rate { events: 10, within: Duration::from_secs(60) };

/// FTP, SSH, Telnet, POP3, IMAP, rexec, rlogin, RDP and VNC.
const LOGIN_PORTS: [u16; 9] = [21, 22, 23, 110, 143, 512, 513, 3389, 5900];
/// A key exchange and a few passwords fit in this; a session that did any work seldom does.
const LOGIN_BYTES: u64 = 10_000;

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
    fn fail(&mut self, now: Duration, target: SocketAddr) {
        while self.targets.0.pop_front_if(|(time, _)| *time + SCAN_MEMORY < now).is_some() {}
        let earlier = || self.targets.0.iter().map(|&(_, earlier)| earlier);
        if earlier().any(|earlier| earlier == target) {
            return;
        }
        if self.targets.0.is_empty() {
            self.lead = 0;
        } else if earlier().any(|earlier| are_neighbours(earlier.ip(), target.ip())) {
            self.lead = (self.lead + 1).min(2 * SCAN_LEAD);
        }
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
    last_port: u16,
    /// Boyer and Moore's majority vote: the likeliest source, and its lead over all others together.
    favourite: Option<IpAddr>,
    lead: usize,
}

impl Victim {
    fn fail(&mut self, now: Duration, source: IpAddr, port: u16) {
        self.failures.push(FLOOD, now, ());
        self.last_port = port;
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
pub(super) struct Signs {
    newcomers: LruCache<IpAddr, (Duration, SocketAddr)>,
    probers: LruCache<IpAddr, Prober>,
    askers: LruCache<IpAddr, Asker>,
    victims: LruCache<IpAddr, Victim>,
    logins: LruCache<(IpAddr, SocketAddr), Recent<()>>,
}

impl Default for Signs {
    fn default() -> Self {
        Self {
            newcomers: LruCache::new(NEWCOMERS),
            probers: LruCache::new(HOSTS),
            askers: LruCache::new(HOSTS),
            victims: LruCache::new(HOSTS),
            logins: LruCache::new(HOSTS),
        }
    }
}

impl Signs {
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
        pattern.or(malformed.then(|| Attack {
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
        let now = sample.time;
        let victim = self.victims.entry(target.ip()).or_insert_with(Victim::default);
        let joins_flood = victim.failures.reaches(FLOOD, now) && victim.last_port == target.port();
        if !joins_flood && !sample.flow.is_stray_answer() {
            let scan = Attack { kind: Kind::Scan, source: Some(source), target: target.ip() };
            if self.askers.peek(&source).is_some_and(|asker| Some(now) <= asker.sweeping_until) {
                return Some(scan);
            }
            if let Some(prober) = self.probers.get_mut(&source) {
                prober.fail(now, target);
                if prober.is_scanning(now) {
                    return Some(scan);
                }
            } else if let Some((then, first)) = self.newcomers.insert(source, (now, target))
                && first != target
            {
                let mut prober = Prober::default();
                prober.fail(then, first);
                prober.fail(now, target);
                self.probers.insert(source, prober);
            }
        }
        victim.fail(now, source, target.port());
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
        && flow.sent().bytes > 0
        && flow.sent().bytes + flow.received().bytes < LOGIN_BYTES
}
