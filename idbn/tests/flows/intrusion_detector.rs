//! The detector and the policy together.

use std::net::IpAddr;

use armwarden_idbn::lan::{Intrusion, Lan, Method, Probe, hosts};
use armwarden_idbn::response::Policy;
use armwarden_idbn::{Frame, IntrusionDetector, Link, Model, Response, Review};

use crate::{seconds, tcp};

/// A detector that has seen six seconds of the cell, the last three of them under this attack.
fn besieged(method: Method) -> IntrusionDetector {
    let policy = Policy::new(hosts::PROTECTED.map(|host| IpAddr::from(host).into()).into(), true);
    let (mut detector, mut lan) =
        (IntrusionDetector::new(Model::shipped(), policy, 6).unwrap(), Lan::cell(0));
    let attack = Intrusion::typical(method, seconds(3.0), seconds(3.0));
    // Slow enough for the planner's own flow to be among the evidence.
    lan.launch(Intrusion { interval: seconds(0.005), ..attack });
    lan.until(seconds(6.0)).for_each(|frame| detector.handle(frame.frame()));
    detector
}

fn asks_for_a_stop(detector: &mut IntrusionDetector, waits_s: &[f64], now_s: f64) -> bool {
    waits_s.iter().for_each(|&wait| detector.arm_waited(seconds(wait)));
    detector.advance(seconds(now_s));
    detector.responses().iter().any(|response| matches!(response, Response::Stop(_)))
}

#[test]
fn a_stop_takes_both_an_attack_that_is_not_cut_off_and_a_degraded_link() {
    let mut flooded = besieged(Method::SynFlood);
    assert!(!asks_for_a_stop(&mut flooded, &[0.05, 0.04], 6.1));
    assert!(!asks_for_a_stop(&mut flooded, &[], 8.2), "those waits are forgotten");
    assert!(!asks_for_a_stop(&mut flooded, &[0.09], 8.3));
    assert!(asks_for_a_stop(&mut flooded, &[0.01], 8.4) && flooded.overview().link_degraded);

    let mut scanned = besieged(Method::PortScan(Probe::Syn));
    assert!(!asks_for_a_stop(&mut scanned, &[0.5], 6.1));
    assert_eq!(scanned.blocked()[0].host, hosts::INTRUDER);
}

#[test]
fn a_review_is_of_the_attacks_own_flows() {
    let mut detector = besieged(Method::SynFlood);
    assert_eq!(detector.review(1, Review::Confirmed), None);
    let (_, flows) = detector.review(7, Review::Confirmed).unwrap();
    let is_forged = |source: IpAddr| source.to_string().starts_with("100.");
    assert!(flows.len() > 20 && flows.iter().all(|scored| is_forged(scored.sample.flow.originator.ip())));
    assert_eq!(detector.overview().incidents[0].review, Some(Review::Confirmed));
}

#[test]
fn a_host_is_spared_for_working_over_ssh_only_with_a_server_of_the_cells() {
    let is_blocked = |server: u8| {
        let policy = Policy::new(vec![IpAddr::from([10, 0, 0, 2]).into()], true);
        let mut detector = IntrusionDetector::new(Model::shipped(), policy, 0).unwrap();
        // The session is older than the capture, which first sees the server talk.
        let (server, client) = ((server, 22), (9, 40_000));
        let work =
            (0..40).flat_map(|n| [tcp(server, client, ".", 1000 * n, 1000), tcp(client, server, ".", 1, 0)]);
        let scan = (1..200).flat_map(|port| {
            [tcp((9, 50_000), (2, port), "S", 0, 0), tcp((2, port), (9, 50_000), "R.", 0, 0)]
        });
        let timed = work.zip(0..).map(|(bytes, n)| (0.2 * f64::from(n), bytes));
        for (time, bytes) in timed.chain(scan.zip(0..).map(|(bytes, n)| (17.0 + 0.005 * f64::from(n), bytes)))
        {
            detector.handle(Frame { time: seconds(time), link: Link::RAW, bytes: &bytes });
        }
        detector.advance(seconds(21.0));
        assert!(detector.overview().alarms > 0);
        !detector.blocked().is_empty()
    };
    assert_eq!([2, 7].map(is_blocked), [false, true]);
}
