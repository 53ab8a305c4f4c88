//! The simulated cell's network: seeded Ethernet frames in simulated time, which are never sent anywhere.
//!
//! It lives beside the model because the model is trained on it, also when it is adapted to a site.

mod healthy;
mod intrusion;
mod training_set;
mod wire;

use std::collections::BTreeMap;
use std::time::Duration;

use rand::SeedableRng;

pub use intrusion::{Intrusion, Method, Probe};
pub use training_set::training_set;
pub use wire::Simulated;

use wire::Wire;

/// Who is who. Addresses outside the site come from the ranges set aside for documentation.
pub mod hosts {
    use std::net::{IpAddr, Ipv4Addr};

    /// The router.
    pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 20, 0, 1);
    /// The name and time server.
    pub const DNS: Ipv4Addr = Ipv4Addr::new(10, 20, 0, 2);
    /// The supervisor's host.
    pub const SUPERVISOR: Ipv4Addr = Ipv4Addr::new(10, 20, 0, 10);
    /// The operator's workstation.
    pub const OPERATOR: Ipv4Addr = Ipv4Addr::new(10, 20, 0, 20);
    /// The server that scrapes metrics and takes logs.
    pub const MONITORING: Ipv4Addr = Ipv4Addr::new(10, 20, 0, 30);
    /// The PLC, on Modbus/TCP.
    pub const PLC: Ipv4Addr = Ipv4Addr::new(10, 20, 0, 50);
    /// A host that has no business here.
    pub const INTRUDER: Ipv4Addr = Ipv4Addr::new(10, 20, 0, 66);
    /// The cloud planner.
    pub const PLANNER: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 40);
    /// Those that the response must never block.
    pub const PROTECTED: [Ipv4Addr; 5] = [PLANNER, OPERATOR, GATEWAY, DNS, SUPERVISOR];
    /// The first of 100.64.0.0/10, which is routed nowhere. Forged addresses are drawn from it.
    pub(super) const FORGED: Ipv4Addr = Ipv4Addr::new(100, 64, 0, 0);

    /// Whether this is the intruder's address, or one of those that it makes up.
    pub(crate) fn is_hostile(host: IpAddr) -> bool {
        host == INTRUDER || matches!(host, IpAddr::V4(host) if host.to_bits() >> 22 == FORGED.to_bits() >> 22)
    }
}

type Random = rand_chacha::ChaCha8Rng;

/// Puts its next packets on the wire, and says how long until it acts again, if it does.
type Actor = Box<dyn FnMut(&mut Wire) -> Option<Duration> + Send>;

/// A network that gives its frames in order of time, for as long as it is asked.
pub struct Lan {
    seed: u64,
    /// By when they act next, then by their number. Each draws from a stream of its own, so an attack
    /// leaves the healthy traffic as it was.
    actors: BTreeMap<(Duration, u64), (Actor, Random)>,
    hired: u64,
    pending: wire::Pending,
}

impl Lan {
    /// Nothing but what is added.
    pub fn silent(seed: u64) -> Self {
        Self { seed, actors: BTreeMap::new(), hired: 0, pending: wire::Pending::default() }
    }

    /// A working cell: the planner's TLS stream, the operator's SSH, metrics, DNS, NTP and Modbus.
    pub fn cell(seed: u64) -> Self {
        let mut lan = Self::silent(seed);
        healthy::cell().into_iter().for_each(|actor| lan.hire(Duration::ZERO, actor));
        lan
    }

    /// Add healthy office traffic, with the failures that a real office has.
    pub fn with_office(mut self, desks: u8) -> Self {
        healthy::office(desks).into_iter().for_each(|actor| self.hire(Duration::ZERO, actor));
        self
    }

    /// Add an attack, which must start after the last frame that was taken.
    pub fn launch(&mut self, intrusion: Intrusion) {
        self.hire(intrusion.start, intrusion.actor());
    }

    /// The next frame, if it is sent by `time`.
    pub fn next_by(&mut self, time: Duration) -> Option<Simulated> {
        loop {
            let horizon = self.pending.next_time().map_or(time, |next| next.min(time));
            let Some(due) = self.actors.first_entry().filter(|due| due.key().0 <= horizon) else {
                return self.pending.take_by(time);
            };
            let ((now, number), (mut actor, mut random)) = due.remove_entry();
            if let Some(pause) = actor(&mut Wire::new(now, &mut random, &mut self.pending)) {
                self.actors.insert((now + pause, number), (actor, random));
            }
        }
    }

    /// The frames that are sent by `time`.
    pub fn until(&mut self, time: Duration) -> impl Iterator<Item = Simulated> {
        std::iter::from_fn(move || self.next_by(time))
    }

    fn hire(&mut self, start: Duration, actor: Actor) {
        let mut random = Random::seed_from_u64(self.seed);
        random.set_stream(self.hired);
        self.actors.insert((start, self.hired), (actor, random));
        self.hired += 1;
    }
}
