//! `init` and `check`.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Desk, assert_has, number};

fn check(desk: &Desk, cell: &str) -> Value {
    desk.run(&format!("check {cell} --json")).exits(0).json()
}

#[test]
fn init_never_overwrites() {
    let desk = Desk::new();
    let edited = desk.read("cell/cell.toml");
    desk.run("init cell --preset heavy7").refuses(&["cell/cell.toml", "never overwritten", "another folder"]);
    assert_eq!(desk.read("cell/cell.toml"), edited);

    fs::remove_file(desk.path("cell/cell.toml")).unwrap();
    desk.write("cell/heavy7.urdf", "another arm");
    desk.run("init cell --preset heavy7").refuses(&["cell/heavy7.urdf", "never overwritten"]);
    assert_eq!(desk.read("cell/heavy7.urdf"), "another arm");
    assert!(!desk.path("cell/cell.toml").exists());
}

#[test]
fn init_makes_a_self_contained_cell_from_a_urdf_and_its_limits() {
    let desk = Desk::new();
    let limits: String = (1..=7).map(|j| format!("  joint_{j}: {{ max_acceleration: 0.5 }}\n")).collect();
    desk.write("limits.yaml", &format!("joint_limits:\n{limits}"));
    let report = desk.run("init mine --urdf cell/heavy7.urdf --limits limits.yaml --json").exits(0).json();
    assert_has(&report, json!({ "cell": "mine/cell.toml" }));

    fs::remove_dir_all(desk.path("cell")).unwrap();
    fs::remove_file(desk.path("limits.yaml")).unwrap();
    fs::rename(desk.path("mine"), desk.path("moved")).unwrap();
    desk.run("scenario run jump --cell moved").exits(0);
}

#[test]
fn check_prints_the_fingerprint_the_bus_load_the_stops_and_the_setting_for_a_loose_master() {
    let phrases =
        ["fingerprint", "bus load", "`synchronised = false`", "host", "joint_1", "joint_7", "absent0"];
    Desk::new().run("check cell").exits(0).prints(&phrases);
}

#[test]
fn check_gives_the_stop_that_the_braking_limits_allow() {
    let report = check(&Desk::new(), "cell");
    assert_has(&report, json!({ "name": "heavy7", "cycle_s": 0.004, "problems": [] }));
    // It brakes half way between the job's acceleration and the hard one.
    let (speed, acceleration, jerk) = (1.1, 1.25, 30.0);
    let quickest = speed / acceleration + acceleration / jerk;
    let stop = &report["stops"][0];
    assert!((1.0..1.05).contains(&(number(&stop["time_s"]) / quickest)), "{stop}");
    assert!((1.0..1.05).contains(&(number(&stop["distance"]) / (speed * quickest / 2.0))), "{stop}");
}

#[test]
fn the_fingerprint_follows_values_and_ignores_how_the_file_was_saved() {
    let desk = Desk::new();
    let original = check(&desk, "cell")["fingerprint"].clone();
    let resaved = format!("\u{feff}# Line 3\n{}", desk.read("cell/cell.toml")).replace('\n', "\r\n");
    desk.write("cell/cell.toml", &resaved);
    assert_eq!(check(&desk, "cell/cell.toml")["fingerprint"], original);
    desk.edit("cell/cell.toml", "stop-after = 5", "stop-after = 6");
    assert_ne!(check(&desk, "cell")["fingerprint"], original);
}

#[test]
fn an_overfull_bus_is_a_finding_whose_remedy_works() {
    let desk = Desk::new();
    desk.edit("cell/cell.toml", "1_000_000 ", "500_000 ");
    desk.run("check cell").exits(1).prints(&["PROBLEM", "set `cycle-ms` to 8 or more"]);
    desk.edit("cell/cell.toml", "cycle-ms = 4", "cycle-ms = 8");
    desk.run("check cell").exits(0);
}
