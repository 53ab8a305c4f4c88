//! What to do about an attack: a state machine that returns actions and performs none.
//!
//! An attacker chooses its source address and can make any alarm it likes, so the response must be
//! harmless in its hands: protected hosts are never blocked, and an alarm alone never stops the arm.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use hashlink::LruCache;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{Alarm, Attack, Evidence, Kind};

/// The longest that the block list gets.
pub const MOST_BLOCKS: usize = 256;
/// The rest of the list is kept for guessing, whose address is proven, so forged scans cannot fill it.
const MOST_UNPROVEN_BLOCKS: usize = 192;
/// An attack that has not been heard of for this long explains no bad link.
const UNDER_WAY_FOR: Duration = Duration::from_secs(5);
const ATTACKS: usize = 1024;
const OPERATORS: usize = 256;
/// Evidence is kept for a burst of this many alarms, and then for one in each interval, to spare the disk.
const EVIDENCE_BURST: u32 = 16;
const EVIDENCE_INTERVAL: Duration = Duration::from_secs(10);

/// How long the source of each kind of attack is blocked. The easier an address is to forge, the shorter.
fn block_time(kind: Kind) -> Option<Duration> {
    match kind {
        Kind::Guessing => Some(Duration::from_mins(60)),
        Kind::Scan => Some(Duration::from_mins(10)),
        Kind::Flood => Some(Duration::from_mins(2)),
        Kind::Malformed => None,
    }
}

/// What the policy is told.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// The detector's [`Event::Alarm`](crate::Event::Alarm).
    Alarm(Alarm),
    /// The detector's [`Event::Continues`](crate::Event::Continues).
    Continues(Attack),
    /// Whether the planner's link is measurably degraded. It holds until the next report.
    LinkDegraded(bool),
    /// Whether the firewall takes our rules. While it does not, no attack counts as cut off.
    FirewallWorks(bool),
    /// The operator says that this is healthy traffic, or after all that it is not. That holds while it lasts.
    Dismissed(Attack, bool),
    /// This host is at work over SSH, so it is an operator's.
    LoggedIn(IpAddr),
    /// The operator lets this host in, until its block would have expired.
    Unblock(IpAddr),
    /// These are now the protected hosts, as when the planner connects from a new address.
    Protect(Vec<IpNet>),
}

/// What the caller must do.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Tell the operator of the attack, and of why it is not cut off if it is not.
    Alarm(Attack, Option<Uncut>),
    /// Save these flows and packets.
    KeepEvidence(Attack, Evidence),
    /// Drop this host's packets with a rule that expires by itself.
    Block(Block),
    /// Remove this host's rule early.
    Unblock(IpAddr),
    /// Ask the supervisor for a controlled shutdown, because of this attack.
    Stop(Attack),
}

/// A blocked host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// Who.
    pub host: IpAddr,
    /// Until when, on the policy's clock.
    pub until: Duration,
    /// For what.
    pub kind: Kind,
}

/// Why an attack is not cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Uncut {
    #[error("it has no one source to block")]
    NoSource,
    #[error("its source address is a protected host's, and may be forged")]
    Protected,
    #[error("blocking is off, or the firewall refused the rule")]
    NoFirewall,
    #[error("the block list is full")]
    ListFull,
    #[error("the operator has unblocked its source")]
    Unblocked,
}

struct Listed {
    block: Block,
    /// The operator has let the host in.
    lifted: bool,
}

struct Heard {
    attack: Attack,
    last: Duration,
    dismissed: bool,
}

/// The response policy. Times never run backwards.
pub struct Policy {
    protected: Vec<IpNet>,
    logged_in: LruCache<IpAddr, ()>,
    can_block: bool,
    firewall_works: bool,
    list: BTreeMap<IpAddr, Listed>,
    attacks: LruCache<(Kind, IpAddr), Heard>,
    link_degraded: bool,
    /// A stop is asked for once for each spell of a bad link.
    stop_asked: bool,
    /// When the evidence kept so far will have been paid for, at one in each interval.
    evidence_paid: Duration,
}

impl Policy {
    /// `protected` must hold the planner, the operator, the gateway, the DNS servers, this host and the
    /// hosts that the cell lists. `can_block` is whether there is a firewall to use.
    pub fn new(protected: Vec<IpNet>, can_block: bool) -> Self {
        Self {
            protected,
            logged_in: LruCache::new(OPERATORS),
            can_block,
            firewall_works: true,
            list: BTreeMap::new(),
            attacks: LruCache::new(ATTACKS),
            link_degraded: false,
            stop_asked: false,
            evidence_paid: Duration::ZERO,
        }
    }

    /// The hosts that are blocked now.
    pub fn blocked(&self, now: Duration) -> impl Iterator<Item = Block> {
        let in_force = self.list.values().filter(|listed| !listed.lifted);
        in_force.map(|listed| listed.block).filter(move |block| now < block.until)
    }

    /// Decide.
    pub fn handle(&mut self, now: Duration, input: Input, out: &mut impl FnMut(Action)) {
        // An expired entry stays a little, since an attack that goes on is only blocked anew at its next report.
        self.list.retain(|_, listed| now < listed.block.until + UNDER_WAY_FOR);
        match input {
            Input::Alarm(Alarm { attack, evidence, .. }) => {
                self.attacks.insert(attack.identity(), Heard { attack, last: now, dismissed: false });
                let uncut = self.cut_off(now, attack, out).err();
                out(Action::Alarm(attack, uncut));
                let in_budget = self.evidence_paid < now + EVIDENCE_BURST * EVIDENCE_INTERVAL;
                if in_budget && !evidence.flows.is_empty() {
                    self.evidence_paid = self.evidence_paid.max(now) + EVIDENCE_INTERVAL;
                    out(Action::KeepEvidence(attack, evidence));
                }
            }
            Input::Continues(attack) => {
                let dismissed = self.attacks.peek(&attack.identity()).is_some_and(|heard| heard.dismissed);
                self.attacks.insert(attack.identity(), Heard { attack, last: now, dismissed });
                // No host is blocked without an alarm, be it a flood's next source or one whose block ran out.
                let mut blocks = Vec::new();
                let uncut = (!dismissed).then(|| self.cut_off(now, attack, &mut |block| blocks.push(block)));
                let alarm = blocks.first().map(|_| Action::Alarm(attack, uncut.and_then(Result::err)));
                blocks.into_iter().chain(alarm).for_each(&mut *out);
            }
            Input::LinkDegraded(degraded) => {
                self.link_degraded = degraded;
                self.stop_asked &= degraded;
            }
            Input::FirewallWorks(works) => self.firewall_works = works,
            Input::Unblock(host) => self.lift(host, out),
            Input::Dismissed(attack, dismissed) => {
                if let Some(it) = self.attacks.peek_mut(&attack.identity()) {
                    it.dismissed = dismissed;
                }
                attack.source.into_iter().filter(|_| dismissed).for_each(|host| self.lift(host, out));
            }
            Input::LoggedIn(host) => {
                self.logged_in.insert(host, ());
                self.free_protected(out);
            }
            Input::Protect(protected) => {
                self.protected = protected;
                self.free_protected(out);
            }
        }
        if self.link_degraded
            && !self.stop_asked
            && let Some(attack) = self.uncut_attack(now)
        {
            self.stop_asked = true;
            out(Action::Stop(attack));
        }
    }

    fn cut_off(&mut self, now: Duration, attack: Attack, out: &mut impl FnMut(Action)) -> Result<(), Uncut> {
        let (host, time) = attack.source.zip(block_time(attack.kind)).ok_or(Uncut::NoSource)?;
        if self.protects(host) {
            return Err(Uncut::Protected);
        }
        if !self.can_block {
            return Err(Uncut::NoFirewall);
        }
        let room = if attack.kind == Kind::Guessing { MOST_BLOCKS } else { MOST_UNPROVEN_BLOCKS };
        match self.list.get(&host) {
            Some(listed) if now < listed.block.until && listed.lifted => return Err(Uncut::Unblocked),
            Some(listed) if now < listed.block.until => {}
            None if self.list.len() >= room => return Err(Uncut::ListFull),
            _ => {
                let block = Block { host, until: now + time, kind: attack.kind };
                self.list.insert(host, Listed { block, lifted: false });
                out(Action::Block(block));
            }
        }
        if self.firewall_works { Ok(()) } else { Err(Uncut::NoFirewall) }
    }

    fn protects(&self, host: IpAddr) -> bool {
        self.logged_in.contains_key(&host) || self.is_the_cells(host)
    }

    /// Whether `host` is one of the cell's own.
    pub(crate) fn is_the_cells(&self, host: IpAddr) -> bool {
        is_protected(&self.protected, host)
    }

    fn free_protected(&mut self, out: &mut impl FnMut(Action)) {
        let freed: Vec<_> = self.list.keys().copied().filter(|&host| self.protects(host)).collect();
        for host in freed {
            self.lift(host, out);
            self.list.remove(&host);
        }
    }

    fn lift(&mut self, host: IpAddr, out: &mut impl FnMut(Action)) {
        if self.list.get_mut(&host).is_some_and(|listed| !std::mem::replace(&mut listed.lifted, true)) {
            out(Action::Unblock(host));
        }
    }

    /// An attack under way that no rule holds off, unless the operator has dismissed it or let its source in.
    fn uncut_attack(&self, now: Duration) -> Option<Attack> {
        let latest = self.attacks.iter().rev().map(|(_, heard)| heard);
        let under_way = latest.take_while(|heard| now <= heard.last + UNDER_WAY_FOR);
        under_way.filter(|heard| !heard.dismissed).map(|heard| heard.attack).find(|attack| {
            let listed = attack.source.and_then(|host| self.list.get(&host));
            listed.is_none_or(|listed| !listed.lifted && !self.firewall_works)
        })
    }
}

/// Addresses that are no one host's, or this host's own, are protected too.
fn is_protected(protected: &[IpNet], host: IpAddr) -> bool {
    let plain = host.to_canonical();
    let mapped = match plain {
        IpAddr::V4(host) => host.to_ipv6_mapped().into(),
        IpAddr::V6(_) => plain,
    };
    plain.is_loopback()
        || plain.is_unspecified()
        || plain.is_multicast()
        || plain == Ipv4Addr::BROADCAST
        || protected.iter().any(|net| net.contains(&plain) || net.contains(&mapped))
}
