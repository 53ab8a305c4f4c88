//! The response policy.

use std::net::{IpAddr, Ipv4Addr};

use armwarden_idbn::response::{Action, Block, Input, MOST_BLOCKS, Policy, Uncut};
use armwarden_idbn::{Alarm, Attack, Evidence, Kind};

use crate::seconds;

fn host(text: &str) -> IpAddr {
    text.parse().unwrap()
}

fn attack(kind: Kind, source: &str) -> Attack {
    Attack { kind, source: source.parse().ok(), target: host("10.0.0.10") }
}

fn alarm(attack: Attack) -> Input {
    Input::Alarm(Alarm { time: seconds(0.0), attack, evidence: Evidence::default() })
}

fn policy() -> Policy {
    Policy::new(["10.0.0.1/32", "192.0.2.0/24", "fd00::1/128"].map(|net| net.parse().unwrap()).into(), true)
}

fn tell(policy: &mut Policy, time: f64, input: Input) -> Vec<Action> {
    let mut actions = Vec::new();
    policy.handle(seconds(time), input, &mut |action| actions.push(action));
    actions
}

#[test]
fn an_intruder_is_blocked_for_a_time_that_suits_the_attack_and_again_if_it_goes_on() {
    for (kind, time) in [(Kind::Flood, 120.0), (Kind::Scan, 600.0), (Kind::Guessing, 3600.0)] {
        let (mut policy, attack) = (policy(), attack(kind, "10.0.0.66"));
        let block = |until| Action::Block(Block { host: host("10.0.0.66"), until: seconds(until), kind });
        assert_eq!(tell(&mut policy, 0.0, alarm(attack)), [block(time), Action::Alarm(attack, None)]);
        assert_eq!(tell(&mut policy, time - 1.0, Input::Continues(attack)), []);
        assert_eq!([time - 1.0, time].map(|now| policy.blocked(seconds(now)).count()), [1, 0]);
        assert_eq!(tell(&mut policy, time, Input::LinkDegraded(true)), [], "it can be cut off again");
        assert_eq!(
            tell(&mut policy, time, Input::Continues(attack)),
            [block(2.0 * time), Action::Alarm(attack, None)]
        );
    }
}

#[test]
fn no_forged_address_gets_a_protected_host_blocked() {
    for source in ["10.0.0.1", "::ffff:10.0.0.1", "192.0.2.77", "fd00::1", "127.0.0.1", "::", "224.0.0.1"] {
        for kind in [Kind::Scan, Kind::Flood, Kind::Guessing] {
            let attack = attack(kind, source);
            assert_eq!(
                tell(&mut policy(), 0.0, alarm(attack)),
                [Action::Alarm(attack, Some(Uncut::Protected))]
            );
        }
    }
}

#[test]
fn a_host_that_becomes_protected_is_let_in() {
    let mut policy = policy();
    tell(&mut policy, 0.0, alarm(attack(Kind::Scan, "10.0.0.66")));
    let planner = host("10.0.0.66");
    assert_eq!(tell(&mut policy, 1.0, Input::Protect(vec![planner.into()])), [Action::Unblock(planner)]);
    assert_eq!(policy.blocked(seconds(1.0)).count(), 0);
}

#[test]
fn the_operators_unblocking_holds_while_the_traffic_goes_on() {
    let (mut policy, scan, source) = (policy(), attack(Kind::Scan, "10.0.0.66"), host("10.0.0.66"));
    tell(&mut policy, 0.0, alarm(scan));
    assert_eq!(tell(&mut policy, 1.0, Input::Unblock(source)), [Action::Unblock(source)]);
    assert_eq!(tell(&mut policy, 2.0, Input::Continues(scan)), []);
    assert_eq!(policy.blocked(seconds(2.0)).count(), 0);
}

#[test]
fn forged_scans_fill_neither_memory_nor_the_room_kept_for_proven_addresses() {
    let mut policy = policy();
    let mut raise = |kind, number: u32| {
        let attack = attack(kind, &Ipv4Addr::from_bits(0x6440_0000 + number).to_string());
        tell(&mut policy, 0.0, alarm(attack)).contains(&Action::Alarm(attack, None))
    };
    let scans = (0..5000).filter(|&number| raise(Kind::Scan, number)).count();
    let guesses = (5000..6000).filter(|&number| raise(Kind::Guessing, number)).count();
    assert_eq!((scans, guesses, policy.blocked(seconds(0.0)).count()), (192, 64, MOST_BLOCKS));
}

#[test]
fn a_stop_needs_both_an_attack_that_is_not_cut_off_and_a_degraded_link() {
    let scan = attack(Kind::Scan, "10.0.0.66");
    for (attack, can_block, setback, cut_off) in [
        (scan, true, None, true),
        (scan, false, None, false),
        (scan, true, Some(Input::FirewallWorks(false)), false),
        (scan, true, Some(Input::Unblock(host("10.0.0.66"))), true),
        (attack(Kind::Flood, "10.0.0.66"), true, None, true),
        (attack(Kind::Flood, "10.0.0.1"), true, None, false),
        (attack(Kind::Flood, "forged"), true, None, false),
    ] {
        for degraded in [false, true] {
            let mut policy = Policy::new(vec![host("10.0.0.1").into()], can_block);
            let inputs = [Input::LinkDegraded(degraded), alarm(attack)].into_iter().chain(setback.clone());
            let actions =
                inputs.chain([Input::Continues(attack)]).flat_map(|input| tell(&mut policy, 0.0, input));
            let stops = actions.filter(|action| *action == Action::Stop(attack)).count();
            assert_eq!(stops, usize::from(degraded && !cut_off), "{attack}, degraded: {degraded}");
        }
    }
}

#[test]
fn a_bad_link_stops_the_arm_only_while_the_attack_lasts() {
    let (mut policy, flood) = (policy(), attack(Kind::Flood, "forged"));
    assert_eq!(tell(&mut policy, 0.0, Input::LinkDegraded(true)), []);
    tell(&mut policy, 1.0, Input::LinkDegraded(false));
    assert_eq!(tell(&mut policy, 2.0, alarm(flood)), [Action::Alarm(flood, Some(Uncut::NoSource))]);
    assert_eq!(tell(&mut policy, 3.0, Input::LinkDegraded(true)), [Action::Stop(flood)]);
    tell(&mut policy, 4.0, Input::LinkDegraded(false));
    assert_eq!(tell(&mut policy, 10.0, Input::LinkDegraded(true)), []);
    assert_eq!(tell(&mut policy, 11.0, Input::Continues(flood)), [Action::Stop(flood)]);
}

#[test]
fn a_dismissed_attack_is_let_in_and_stops_nothing_until_it_is_confirmed() {
    let (mut policy, scan, flood) =
        (policy(), attack(Kind::Scan, "10.0.0.66"), attack(Kind::Flood, "forged"));
    tell(&mut policy, 0.0, alarm(scan));
    tell(&mut policy, 0.0, alarm(flood));
    assert_eq!(tell(&mut policy, 1.0, Input::Dismissed(scan, true)), [Action::Unblock(host("10.0.0.66"))]);
    for input in [Input::Dismissed(flood, true), Input::LinkDegraded(true), Input::Continues(flood)] {
        assert_eq!(tell(&mut policy, 700.0, input), []);
    }
    assert_eq!(tell(&mut policy, 700.0, Input::Continues(scan)), []);
    assert_eq!(tell(&mut policy, 701.0, Input::Dismissed(flood, false)), [Action::Stop(flood)]);
}

#[test]
fn a_host_that_is_logged_in_is_not_blocked() {
    let (mut policy, scan) = (policy(), attack(Kind::Scan, "10.0.0.20"));
    tell(&mut policy, 0.0, Input::LoggedIn(host("10.0.0.20")));
    assert_eq!(tell(&mut policy, 1.0, alarm(scan)), [Action::Alarm(scan, Some(Uncut::Protected))]);
}
