//! The features that set a connection among those before it.
//!
//! KDD's published definitions are loose, so these follow what NSL-KDD's rows show: the host window is
//! the last 255 connections, a service is a port, and a "different" rate counts distinct values, or is 0
//! where there is only one.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use hashlink::DefaultHashBuilder;

use super::Sample;
use super::table::bits;
use crate::{Flag, Protocol, Traffic};

const TIME_WINDOW: Duration = Duration::from_secs(2);
/// Bounds the time window in a flood, long after its counts have reached their ceiling.
const TIME_WINDOW_CAPACITY: usize = 4096;
const HOST_WINDOW: usize = 255;
/// No count in KDD is higher.
const COUNT_CEILING: i32 = 511;

#[derive(Default)]
pub(super) struct Windows {
    recent: Window,
    latest: Window,
}

impl Windows {
    /// Fill in the window features. A connection counts in its own windows at every look, and stays in
    /// them for others from its first.
    pub fn complete(&mut self, mut sample: Sample) -> Sample {
        let visit = Visit::of(&sample);
        let stale = |oldest: &Visit| oldest.time + TIME_WINDOW < visit.time;
        while self.recent.visits.front().is_some_and(stale)
            || self.recent.visits.len() >= TIME_WINDOW_CAPACITY
        {
            self.recent.drop_oldest();
        }
        if self.latest.visits.len() >= HOST_WINDOW {
            self.latest.drop_oldest();
        }
        let recent = self.recent.measure(visit, sample.first);
        let latest = self.latest.measure(visit, sample.first);
        sample.connection.traffic = Traffic {
            count: recent.host.count(),
            srv_count: recent.service.count(),
            serror_rate: recent.host.syn_error_rate(),
            srv_serror_rate: recent.service.syn_error_rate(),
            rerror_rate: recent.host.reset_rate(),
            srv_rerror_rate: recent.service.reset_rate(),
            same_srv_rate: recent.host.share(recent.same_service),
            diff_srv_rate: recent.host.variety(),
            srv_diff_host_rate: recent.service.variety(),
            dst_host_count: latest.host.count(),
            dst_host_srv_count: latest.service.count(),
            dst_host_same_srv_rate: latest.host.share(latest.same_service),
            dst_host_diff_srv_rate: latest.host.variety(),
            dst_host_same_src_port_rate: latest.host.share(latest.same_source_port),
            dst_host_srv_diff_host_rate: latest.service.variety(),
            dst_host_serror_rate: latest.host.syn_error_rate(),
            dst_host_srv_serror_rate: latest.service.syn_error_rate(),
            dst_host_rerror_rate: latest.host.reset_rate(),
            dst_host_srv_rerror_rate: latest.service.reset_rate(),
            ..sample.connection.traffic
        };
        sample
    }
}

/// What a window remembers of a connection.
#[derive(Clone, Copy)]
struct Visit {
    time: Duration,
    host: u128,
    service: u32,
    source_port: u16,
    flag: Flag,
}

impl Visit {
    fn of(Sample { time, flow, connection, .. }: &Sample) -> Self {
        let named_by = if flow.protocol == Protocol::Icmp { flow.originator } else { flow.responder };
        Self {
            time: *time,
            host: bits(flow.responder.ip()),
            service: (flow.protocol as u32) << 16 | u32::from(named_by.port()),
            source_port: flow.originator.port(),
            flag: connection.flag,
        }
    }
}

/// The connections to one host or one service.
#[derive(Clone, Copy, Default)]
struct Tally {
    connections: i32,
    syn_errors: i32,
    resets: i32,
    /// A host's services, or a service's hosts.
    distinct: i32,
}

impl Tally {
    fn count(self) -> f32 {
        self.connections.min(COUNT_CEILING) as f32
    }

    /// To two decimals, as in KDD.
    fn share(self, part: i32) -> f32 {
        ((200 * part + self.connections) / (2 * self.connections)) as f32 / 100.0
    }

    fn syn_error_rate(self) -> f32 {
        self.share(self.syn_errors)
    }

    fn reset_rate(self) -> f32 {
        self.share(self.resets)
    }

    fn variety(self) -> f32 {
        if self.distinct > 1 { self.share(self.distinct) } else { 0.0 }
    }
}

/// The tallies that one connection is part of.
struct Measure {
    host: Tally,
    service: Tally,
    same_service: i32,
    same_source_port: i32,
}

type Tallies<K> = HashMap<K, Tally, DefaultHashBuilder>;

/// Running tallies, so that a flood costs no more per connection than a quiet network.
#[derive(Default)]
struct Window {
    visits: VecDeque<Visit>,
    hosts: Tallies<u128>,
    services: Tallies<u32>,
    host_services: Tallies<(u128, u32)>,
    host_source_ports: Tallies<(u128, u16)>,
}

impl Window {
    fn measure(&mut self, visit: Visit, stays: bool) -> Measure {
        let measure = self.shift(visit, 1);
        if stays {
            self.visits.push_back(visit);
        } else {
            self.shift(visit, -1);
        }
        measure
    }

    fn drop_oldest(&mut self) {
        if let Some(oldest) = self.visits.pop_front() {
            self.shift(oldest, -1);
        }
    }

    /// Count a visit in (1) or out (-1).
    fn shift(&mut self, Visit { host, service, source_port, flag, .. }: Visit, by: i32) -> Measure {
        use Flag::*;
        let mut change = Tally {
            connections: by,
            syn_errors: by * i32::from(matches!(flag, S0 | S1 | S2 | S3 | Sh)),
            resets: by * i32::from(matches!(flag, Rej | Rsto | Rstos0 | Rstr)),
            distinct: 0,
        };
        let same_source_port = add(&mut self.host_source_ports, (host, source_port), change).connections;
        let same_service = add(&mut self.host_services, (host, service), change).connections;
        change.distinct = i32::from(same_service > 0) - i32::from(same_service - by > 0);
        let (host, service) = (add(&mut self.hosts, host, change), add(&mut self.services, service, change));
        Measure { host, service, same_service, same_source_port }
    }
}

fn add<K: Hash + Eq>(tallies: &mut Tallies<K>, key: K, change: Tally) -> Tally {
    let mut entry = match tallies.entry(key) {
        Entry::Vacant(entry) => return *entry.insert(change),
        Entry::Occupied(entry) => entry,
    };
    let tally = entry.get_mut();
    tally.connections += change.connections;
    tally.syn_errors += change.syn_errors;
    tally.resets += change.resets;
    tally.distinct += change.distinct;
    if tally.connections == 0 { entry.remove() } else { *tally }
}
