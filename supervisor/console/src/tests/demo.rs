//! The demo, as a newcomer meets it.

use armwarden_config::Cell;
use armwarden_scenarios::Script;

use super::{SMALL, after, assert_shows, svg};
use crate::Demo;

fn demo(scenario: &str) -> Demo {
    Demo::new(&Cell::preset("heavy7").unwrap(), &Script::load(scenario).unwrap(), 0).unwrap()
}

#[test]
fn the_tour_rides_out_three_bursts_and_stops_on_the_fourth() {
    assert_shows(&after(2.0).on(&mut demo("tour"), SMALL), &["RUNNING", "0/5", "A simulated arm", "b burst"]);
    assert_shows(&after(15.0).on(&mut demo("tour"), SMALL), &["RUNNING", "4/5", "× refused", "goes on"]);
    assert_shows(&after(30.0).on(&mut demo("tour"), SMALL), &["LATCHED", "5/5", "within all its limits"]);
}

#[test]
fn each_attack_key_stops_the_arm_for_its_own_reason_and_a_reset_sets_the_job_going() {
    for (key, reason) in [
        ("j", "5 bad setpoints in a row"),
        ("l", "5 bad setpoints in a row"),
        ("m", "The planner fell silent"),
        ("e", "External stop"),
        ("d", "stopped reporting"),
        ("s", "The operator asked"),
    ] {
        let attacked = || after(1.0).keys(key).wait(15.0);
        assert_shows(
            &attacked().on(&mut demo("healthy"), SMALL),
            &["LATCHED", reason, "within all its limits"],
        );
        let resumed = attacked().keys("ary").wait(3.0).on(&mut demo("healthy"), SMALL);
        assert_shows(&resumed, &["RUNNING", "0/5", "no alarms", "Your turn"]);
    }
}

#[test]
fn the_job_outlasts_its_script_and_rides_out_a_burst() {
    let mut script = Script::load("healthy").unwrap();
    script.seconds = 0.1;
    let mut demo = Demo::new(&Cell::preset("heavy7").unwrap(), &script, 0).unwrap();
    assert_shows(&after(12.0).keys("b").wait(4.0).on(&mut demo, SMALL), &["RUNNING", "the job goes on"]);
}

#[test]
fn the_picture_for_the_readme_shows_a_shutdown() {
    let frame = after(19.15).on(&mut demo("tour"), (140, 40));
    assert_shows(&frame, &["STOPPING", "× refused"]);
    if let Some(path) = std::env::var_os("CONSOLE_PICTURE") {
        std::fs::write(path, svg::picture(&frame)).unwrap();
    }
}
