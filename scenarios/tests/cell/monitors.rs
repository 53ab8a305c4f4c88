//! The monitors on the simulated line.

use std::sync::LazyLock;

use armwarden_monitors::Kind;
use armwarden_scenarios::{Guarding, Learned, Script, learn_monitors};
use armwarden_supervisor::Mode;

use crate::{edited, heavy7, run};

/// `name`, with all five monitors on watch.
fn watched(name: &str) -> Script {
    static LEARNED: LazyLock<Learned> =
        LazyLock::new(|| Learned(learn_monitors(&heavy7(), &Script::load("healthy-line").unwrap()).unwrap()));
    let mut script = Script::load(name).unwrap();
    script.monitors = LEARNED.clone();
    script
}

#[test]
fn each_attack_gets_past_the_guard_and_is_caught_by_its_monitor() {
    for name in [
        "takeover",
        "spoofed-signal",
        "typical-spoof",
        "lying-plc",
        "open-door",
        "forged-frames",
        "masquerade",
        "swapped-drive",
    ] {
        println!("{name}");
        let (outcome, events) = run(&heavy7(), &watched(name), 1);
        assert_eq!((outcome.monitors.unwrap().caught, outcome.shutdown, events.violations()), (1, None, 0));
    }
}

#[test]
fn a_healthy_line_raises_no_alarm() {
    let mut script = watched("healthy-line");
    script.seconds = 90.0;
    assert_eq!(run(&heavy7(), &script, 1).0.monitors.unwrap().false_alarms, 0);
}

#[test]
fn a_cell_may_let_a_monitor_stop_the_arm() {
    let cell = edited(heavy7(), "[guard]", "[monitors]\nstop = ['Invariants']\n[guard]");
    assert_eq!(cell.monitors.stop, [Kind::Invariants]);
    assert_eq!(run(&cell, &watched("open-door"), 2).0.shutdown, Some("monitor"));
}

#[test]
fn an_attack_that_outlasts_a_reset_stops_the_arm_again() {
    let cell = edited(heavy7(), "[guard]", "[monitors]\nstop = ['invariants']\n[guard]");
    let text = "format = 1\nseconds = 25\npace = 0.8\nline = true\n\
        inject = [{ at = 5, at-speed = true, do = 'open-door', seconds = 60 }, { at = 11, do = 'reset' }]";
    let mut script = Script::parse("test", text).unwrap();
    script.monitors = watched("open-door").monitors;
    let (_, events) = run(&cell, &script, 2);
    assert_eq!(events.modes().iter().filter(|&&mode| mode == Mode::Latched).count(), 2);
}

#[test]
fn a_thousand_cycles_of_ageing_raise_no_alarm_and_tampering_after_them_does() {
    let mut script = Script::load("wear").unwrap();
    script.monitors.0 = learn_monitors(&heavy7(), &script).unwrap();
    let outcome = armwarden_scenarios::run(&heavy7(), &script, Guarding::Full, 1, &mut ()).unwrap();
    assert_eq!((outcome.failures, outcome.monitors.unwrap().caught), (vec![], 1));
}
