//! An independent master, written with the Python package `canopen`.

use std::process::Command;

use serde_json::json;

use crate::drives::init;
use crate::harness::{Desk, LiveCell, assert_has, assert_put_down, number};

const MASTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/canopen_master.py");
const DEVICE_MASTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/device_master.py");
const PROFILE_MASTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/profile_master.py");
/// Where the master is to take the arm, in rad.
const GOAL: [f64; 7] = [0.3, 0.2, -0.25, 0.4, -0.35, 0.45, -0.5];

#[test]
#[ignore = "needs python3 with tests/requirements.txt"]
fn a_stock_master_moves_all_seven_axes_and_is_stopped_when_it_turns_hostile() {
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise();
    let mut master = Command::new("python3");
    master.args([MASTER, &supervisor.planner_bus]).args(GOAL.map(|angle| angle.to_string()));
    let seen = cell.desk.spawn(&mut master).end().exits(0).json();

    for (joint, goal) in GOAL.into_iter().enumerate() {
        assert!((number(&seen["reached"][joint]) - goal).abs() < 1e-3, "{seen:#}");
    }
    let faults = ["FAULT"; 7];
    assert_has(&seen, json!({ "rezeroed": false, "after_the_jump": faults, "after_a_fault_reset": faults }));

    // Five violations and one denial in all: the honest part had none.
    let status = cell.status_in("latched");
    assert_has(&status, json!({ "cause": "violations-in-a-row", "violations": 5, "denied_frames": 1 }));
    assert_put_down(&status);
    for (position, goal) in cell.end_safe().into_iter().zip(GOAL) {
        assert!((0.1..0.9).contains(&(position / goal)), "{position} rad is not on the way back from {goal}");
    }
}

#[test]
#[ignore = "needs python3 with tests/requirements.txt"]
fn a_stock_master_moves_the_arm_in_profile_position() {
    let desk = Desk::new();
    desk.edit("cell/cell.toml", "input = \"setpoints\"", "input = \"targets\"");
    let cell = LiveCell::on_loopback_with(desk);
    let supervisor = cell.supervise();
    let mut master = Command::new("python3");
    master.args(["-B", PROFILE_MASTER, &supervisor.planner_bus]).args(GOAL.map(|angle| angle.to_string()));
    let seen = cell.desk.spawn(&mut master).end().exits(0).json();
    assert!((0..7).all(|j| (number(&seen["reached"][j]) - GOAL[j]).abs() < 1e-3), "{seen}");
    assert_has(&cell.status_in("running"), json!({ "violations": 0, "denied_frames": 0 }));
    cell.end_safe();
}

#[test]
#[ignore = "needs the shared data, and python3 with tests/requirements.txt"]
fn the_schunk_dcf_gives_a_cell_whose_drives_a_stock_master_runs_in_interpolated_mode() {
    let (desk, file) = (Desk::with_shared_data(), "data/eds/Schunk_0_63.dcf");
    init(&desk, "lwa4d", &format!("--device {file} --nodes 3-9"));
    std::fs::rename(desk.path("cell"), desk.path("heavy7")).unwrap();
    std::fs::rename(desk.path("lwa4d"), desk.path("cell")).unwrap();
    let set = |key: &str| {
        let toml =
            desk.read("cell/cell.toml").replace("\ndrive.node", &format!("\ndrive.{key} = true\ndrive.node"));
        desk.write("cell/cell.toml", &toml);
    };
    set("confirmed");
    desk.run("run cell").refuses(&["no drive is enabled on a guess", "stops-by-itself"]);
    set("stops-by-itself");
    // With the watchdog of 2 s that a busy host needs, the shoulder could run on into the base.
    desk.edit("cell/cell.toml", "\n[geometry]", "\n# [geometry]");
    let cell = LiveCell::on_loopback_with(desk);
    let supervisor = cell.supervise();
    let counts = GOAL.map(|angle| (angle / std::f64::consts::TAU * 360_000.0).round());
    let mut master = Command::new("python3");
    master
        .args(["-B", DEVICE_MASTER, &supervisor.planner_bus, file, "3"])
        .args(counts.map(|it| it.to_string()));
    let seen = cell.desk.spawn(&mut master).end().exits(0).json();

    assert!((0..7).all(|j| (number(&seen["moved"][j]) - counts[j]).abs() < 100.0), "{seen}");
    assert_has(&cell.status_in("idle"), json!({ "violations": 0, "denied_frames": 0, "shutdowns": 0 }));
    assert!(cell.end_safe().into_iter().zip(GOAL).all(|(position, goal)| (position - goal).abs() < 1e-3));
}
