//! Labelled flows from the simulated network, for training.

use std::collections::HashSet;
use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::{Intrusion, Lan, Method, Probe, Random, hosts};
use crate::flows::Packet;
use crate::{Class, Connection, Dataset, Example, Kind, Label, Sample, Tracker};

/// Each is a healthy network of this many desks, watched for so many seconds.
const HEALTHY: [(u8, u64); 6] = [(0, 900), (1, 900), (1, 900), (3, 600), (10, 400), (60, 120)];
const ROWS_PER_HEALTHY_RUN: usize = 2000;
const RUNS_PER_METHOD: usize = 14;
/// Of an attack's flows. Half are its first ones, since those must raise the alarm.
const ROWS_PER_ATTACK: usize = 48;
/// Of the healthy flows beside an attack, whose windows it distorts.
const ROWS_BESIDE_ATTACK: usize = 8;

/// Healthy networks of several sizes, and each attack at many paces, as the tracker sees them.
pub fn training_set(seed: u64) -> Dataset {
    let random = &mut Random::seed_from_u64(seed);
    let mut rows = Vec::new();
    for (desks, seconds) in HEALTHY {
        let (healthy, _) = watch(network(random, desks), Duration::from_secs(seconds));
        rows.extend(some(random, healthy, ROWS_PER_HEALTHY_RUN).map(|row| (row, Class::Normal)));
    }
    let scans = Probe::ALL.into_iter().flat_map(|probe| [Method::PortScan(probe), Method::PortSweep(probe)]);
    // Scans come in many forms, so the others are repeated to weigh about as much.
    let others = [Method::PingSweep, Method::SynFlood, Method::UdpFlood, Method::PasswordGuessing].repeat(3);
    for method in scans.chain(others).flat_map(|method| [method; RUNS_PER_METHOD]) {
        let intrusion = vary(random, method);
        let desks = [0, 0, 2, 20][random.random_range(0..4)];
        let mut lan = network(random, desks);
        lan.launch(intrusion);
        let (healthy, mut early) = watch(lan, intrusion.start + intrusion.lasts + Duration::from_secs(3));
        let late = early.split_off(early.len().min(ROWS_PER_ATTACK / 2));
        let attack = early.into_iter().chain(some(random, late, ROWS_PER_ATTACK / 2));
        rows.extend(attack.map(|row| (row, method.kind().class())));
        rows.extend(some(random, healthy, ROWS_BESIDE_ATTACK).map(|row| (row, Class::Normal)));
    }
    let examples =
        rows.into_iter().map(|(connection, class)| Example { connection, label: Label::Class(class) });
    Dataset::new(&format!("the simulated network, seed {seed}"), examples.collect())
}

fn network(random: &mut Random, desks: u8) -> Lan {
    let lan = Lan::cell(random.random());
    if desks > 0 { lan.with_office(desks) } else { lan }
}

/// The attack at some pace from stealthy to hasty.
fn vary(random: &mut Random, method: Method) -> Intrusion {
    let (attempts, fastest_s, slowest_s): (_, f64, f64) = match method.kind() {
        Kind::Scan => (254.0, 1e-4, 0.3),
        Kind::Guessing => (40.0, 0.1, 4.0),
        Kind::Flood | Kind::Malformed => (1000.0, 2e-5, 8e-3),
    };
    let interval = Duration::from_secs_f64(random.random_range(fastest_s.ln()..slowest_s.ln()).exp());
    Intrusion {
        method,
        source: (method.kind() != Kind::Flood || random.random_bool(0.3)).then_some(hosts::INTRUDER),
        start: Duration::from_secs(random.random_range(0..30)),
        lasts: interval.mul_f64(attempts),
        interval,
    }
}

/// Every look at the healthy flows, and at the attacker's.
fn watch(mut lan: Lan, duration: Duration) -> (Vec<Connection>, Vec<Connection>) {
    let (mut tracker, mut samples, mut hostile) = (Tracker::default(), Vec::new(), HashSet::new());
    let mut keep = |sample: Sample| samples.push(sample);
    for simulated in lan.until(duration) {
        tracker.handle(simulated.frame(), &mut keep);
        let packet = simulated.class.is_attack().then(|| Packet::decode(simulated.frame())).flatten();
        hostile.extend(packet.map(|packet| (packet.source, packet.destination)));
    }
    tracker.finish(&mut keep);
    let (mut healthy, mut attack) = (Vec::new(), Vec::new());
    for Sample { flow, connection, .. } in samples {
        let rows =
            if hostile.contains(&(flow.originator, flow.responder)) { &mut attack } else { &mut healthy };
        rows.push(connection);
    }
    (healthy, attack)
}

fn some(
    random: &mut Random,
    mut rows: Vec<Connection>,
    most: usize,
) -> impl Iterator<Item = Connection> + use<> {
    rows.shuffle(random);
    rows.into_iter().take(most)
}
