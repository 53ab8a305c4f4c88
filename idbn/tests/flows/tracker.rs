//! Connections and their features.

use armwarden_idbn::lan::{Intrusion, Lan, Method, Probe, hosts};
use armwarden_idbn::{Flag, Link, Protocol, Sample, Service};

use crate::{final_flows, seconds, tcp, track};

const CLIENT: (u8, u16) = (1, 40_000);
const SERVER: (u8, u16) = (2, 80);

/// Each word is a segment: `>` from the client or `<` from the server, then its flags.
fn conversation(words: &str) -> Vec<Sample> {
    let segment = |word: &str| {
        let (from, to) = if word.starts_with('>') { (CLIENT, SERVER) } else { (SERVER, CLIENT) };
        (0.0, tcp(from, to, word, u32::from(!word.contains('S')), 0))
    };
    track(Link::RAW, words.split(' ').map(segment))
}

#[test]
fn each_way_that_a_connection_can_go_has_its_state_and_its_flag() {
    use Flag::*;
    for (words, state, flag, failed) in [
        (">S >S >S", S0, S0, true),
        (">S <R.", Rej, Rej, true),
        (">S <S.", S1, S0, true),
        (">S <S. >R", Rsto, Rsto, true),
        (">S >R", Rstos0, Rstos0, true),
        (">F", Sh, Sh, true),
        (">. <R", Rstr, Rstr, true),
        ("<S.", Oth, Oth, true),
        (">R", Oth, Oth, false),
        (">S >. >F.", Sh, Sh, false),
        (">. <.", Oth, Sf, false),
        (">S <S. >.", S1, Sf, false),
        (">S <S. >. >F.", S2, Sf, false),
        (">S <S. >. <F.", S3, Sf, false),
        (">S <S. >. >R", Rsto, Rsto, false),
        (">S <S. >. <R", Rstr, Rstr, false),
        (">S <S. >. >F. <F. >. <R", Sf, Sf, false),
    ] {
        let [Sample { flow, connection, .. }] = conversation(words)[..] else {
            panic!("{words}: not one flow")
        };
        assert_eq!(
            (flow.state(), connection.flag, flow.failure().is_some()),
            (state, flag, failed),
            "{words}"
        );
        assert_eq!(connection.service, Service::Http, "{words}");
    }
}

#[test]
fn a_port_used_again_starts_another_flow() {
    let states: Vec<_> = conversation(">S <R. >S <S. >.").iter().map(|sample| sample.flow.state()).collect();
    assert_eq!(states, [Flag::Rej, Flag::S1]);
}

#[test]
fn bytes_are_counted_once_across_retransmission_loss_and_wrap_around() {
    let data = |offset: u32| (0.0, tcp(CLIENT, SERVER, ".", (u32::MAX - 150).wrapping_add(offset), 100));
    let samples = track(Link::RAW, [data(0), data(100), data(100), data(0), data(300)]);
    assert_eq!(samples[0].connection.traffic.src_bytes, 400.0);
}

#[test]
fn a_clock_that_is_set_back_does_not_freeze_the_windows() {
    let knock = |port: u16, time: f64| (time, tcp((1, port), SERVER, "S", 0, 0));
    let samples = track(Link::RAW, [knock(1, 4e9), knock(2, 100.0), knock(3, 110.0), knock(4, 120.0)]);
    let counts: Vec<_> = samples.iter().map(|sample| sample.connection.traffic.count).collect();
    assert_eq!(counts, [1.0, 2.0, 1.0, 1.0]);
}

fn simulate(mut lan: Lan, duration: f64) -> Vec<Sample> {
    track(Link::ETHERNET, lan.until(seconds(duration)).map(|frame| (frame.time.as_secs_f64(), frame.bytes)))
}

#[test]
fn the_planners_connection_is_scored_while_open_even_when_a_flood_fills_the_table() {
    let mut lan = Lan::cell(1);
    let flood = Intrusion::typical(Method::SynFlood, seconds(3.0), seconds(0.6));
    lan.launch(Intrusion { interval: seconds(4e-6), ..flood });
    let samples = simulate(lan, 11.0);
    let attempts = final_flows(&samples).iter().filter(|flow| flow.failure().is_some()).count();
    assert!((149_000..151_000).contains(&attempts), "{attempts}");

    let planner: Vec<_> =
        samples.iter().filter(|sample| sample.flow.originator.ip() == hosts::PLANNER).collect();
    assert!(planner.len() >= 6);
    for pair in planner.windows(2) {
        assert_eq!(
            (pair[1].flow.id, pair[1].first, pair[1].connection.flag),
            (pair[0].flow.id, false, Flag::Sf)
        );
        assert!(pair[1].connection.traffic.src_bytes > pair[0].connection.traffic.src_bytes);
    }
}

#[test]
fn the_running_tallies_equal_the_definitions() {
    let mut lan = Lan::cell(2).with_office(20);
    lan.launch(Intrusion::typical(Method::PortScan(Probe::Syn), seconds(5.0), seconds(2.0)));
    lan.launch(Intrusion::typical(Method::PortSweep(Probe::Syn), seconds(6.0), seconds(2.0)));
    let host = |sample: &Sample| sample.flow.responder.ip();
    let service = |Sample { flow, .. }: &Sample| {
        (flow.protocol, if flow.protocol == Protocol::Icmp { flow.originator } else { flow.responder }.port())
    };
    let flagged = |flags: &'static str| {
        move |other: &Sample| flags.split(' ').any(|f| f == other.connection.flag.name())
    };
    let (syn_error, reset) = (flagged("S0 S1 S2 S3 SH"), flagged("REJ RSTO RSTOS0 RSTR"));

    let mut earlier: Vec<Sample> = Vec::new();
    for sample in simulate(lan, 12.0) {
        earlier.push(sample);
        let recent = &earlier[earlier.partition_point(|other| other.time + seconds(2.0) < sample.time)..];
        let latest = &earlier[earlier.len().saturating_sub(255)..];
        let [[h, s], [dh, ds]]: [[Vec<&Sample>; 2]; 2] = [recent, latest].map(|window| {
            let to_host = window.iter().filter(|other| host(other) == host(&sample)).collect();
            [to_host, window.iter().filter(|other| service(other) == service(&sample)).collect()]
        });
        let same_service = |other: &Sample| service(other) == service(&sample);
        let same_port = |other: &Sample| other.flow.originator.port() == sample.flow.originator.port();
        #[rustfmt::skip]
        let expected = [
            h.len().min(511) as f32, s.len().min(511) as f32,
            share(&h, syn_error), share(&s, syn_error), share(&h, reset), share(&s, reset),
            share(&h, same_service), variety(&h, service), variety(&s, host),
            dh.len() as f32, ds.len() as f32,
            share(&dh, same_service), variety(&dh, service), share(&dh, same_port), variety(&ds, host),
            share(&dh, syn_error), share(&ds, syn_error), share(&dh, reset), share(&ds, reset),
        ];
        let found = &sample.connection.traffic.values()[6..];
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.0051), "{found:?}\n{expected:?}");
        if !sample.first {
            earlier.pop();
        }
    }
    assert!(earlier.len() > 800);
}

fn share(window: &[&Sample], counts: impl Fn(&Sample) -> bool) -> f32 {
    window.iter().filter(|sample| counts(sample)).count() as f32 / window.len() as f32
}

fn variety<T: Ord>(window: &[&Sample], of: impl Fn(&Sample) -> T) -> f32 {
    let distinct = window.iter().map(|sample| of(sample)).collect::<std::collections::BTreeSet<_>>().len();
    if distinct > 1 { distinct as f32 / window.len() as f32 } else { 0.0 }
}
