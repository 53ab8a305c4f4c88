//! The detector and the policy together.

use std::net::IpAddr;

use armwarden_idbn::lan::{Intrusion, Lan, Method, Probe, hosts};
use armwarden_idbn::response::Policy;
use armwarden_idbn::{Duty, Model, Review, Sentry};

use crate::seconds;

/// A sentry that has seen six seconds of the cell, the last three of them under this attack.
fn besieged(method: Method) -> Sentry {
    let policy = Policy::new(hosts::PROTECTED.map(|host| IpAddr::from(host).into()).into(), true);
    let (mut sentry, mut lan) = (Sentry::new(Model::shipped(), policy, 6).unwrap(), Lan::cell(0));
    let attack = Intrusion::typical(method, seconds(3.0), seconds(3.0));
    // Slow enough for the planner's own flow to be among the evidence.
    lan.launch(Intrusion { interval: seconds(0.005), ..attack });
    lan.until(seconds(6.0)).for_each(|frame| sentry.handle(frame.frame()));
    sentry
}

fn asks_for_a_stop(sentry: &mut Sentry, waits_s: &[f64], now_s: f64) -> bool {
    waits_s.iter().for_each(|&wait| sentry.arm_waited(seconds(wait)));
    sentry.advance(seconds(now_s));
    sentry.duties().iter().any(|duty| matches!(duty, Duty::Stop(_)))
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
    let mut sentry = besieged(Method::SynFlood);
    assert_eq!(sentry.review(1, Review::Confirmed), None);
    let (_, flows) = sentry.review(7, Review::Confirmed).unwrap();
    let is_forged = |source: IpAddr| source.to_string().starts_with("100.");
    assert!(flows.len() > 20 && flows.iter().all(|scored| is_forged(scored.sample.flow.originator.ip())));
    assert_eq!(sentry.overview().incidents[0].review, Some(Review::Confirmed));
}
