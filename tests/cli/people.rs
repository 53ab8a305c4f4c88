//! Safety inputs and outputs on an independent I/O node, the operator's restart, and the set-up of the tracker's port.
//!
//! The tracker's protocol and the scanner's bridge are tested in `python/tests`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Desk, LiveCell, assert_has, number, shell, wait_for};

const IO_NODE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/io_node.py");
const PYTHON_PACKAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python");
/// Turns the first joint to 0.5 rad in 3 s, and fails unless that trajectory is played to its end.
const PLANNER: &str = "
import sys, armwarden
with armwarden.connect(sys.argv[1]) as arm:
    arm.execute([3.0], [[0.5, *arm.enable().q[1:]]])
    arm.finish()
";

/// The bits of the inputs of `heavy7-people`, and of its outputs.
const DOOR_CLOSED: u8 = 0b11;
const SHUTTER_CLOSED: u8 = 0b11 << 4;
const AT_REST: u8 = 1;
const REDUCED: u8 = 1 << 1;
const HEALTHY: u8 = 1 << 2;
const STATION_CLEAR: u8 = 0b11 << 4;

#[test]
#[ignore = "needs python3 with tests/requirements.txt"]
fn an_outside_io_node_works_the_door_and_is_told_of_the_arm() {
    let desk = Desk::new().with_preset("heavy7-people");
    let mut settings: toml::Table = desk.read("cell/cell.toml").parse().unwrap();
    settings.remove("tracker").unwrap();
    desk.write("cell/cell.toml", &settings.to_string());
    let cell = LiveCell::without_io(desk);
    let set_inputs = |bits: u8| cell.desk.write("inputs", &bits.to_string());
    let node_with_outputs = |bits: u8| -> Value {
        let state = || serde_json::from_slice(&fs::read(cell.desk.path("node.json")).ok()?).ok();
        wait_for(&format!("the outputs {bits:#b}"), || state().filter(|it: &Value| it["outputs"] == bits))
    };
    let first_joint = |status: &Value, field: &str| number(&status["joints"][0]["measured"][field]);

    set_inputs(DOOR_CLOSED | SHUTTER_CLOSED);
    let arguments = ["-B", IO_NODE, &cell.drive_bus, "32", "inputs", "node.json"];
    let _node = cell.desk.spawn(Command::new("python3").args(arguments));
    let supervisor = cell.supervise();
    let node = node_with_outputs(AT_REST | HEALTHY | STATION_CLEAR);
    let used = AT_REST | REDUCED | HEALTHY | STATION_CLEAR;
    assert_has(&node, json!({ "nmt": "OPERATIONAL", "error_mode": used, "error_value": 0 }));
    // The supervisor's node id, and the cell's watchdog in ms.
    assert_has(&node, json!({ "heartbeat_consumer": 127 << 16 | 2000 }));

    cell.operate("restart").exits(0);
    let mut planner = Command::new("python3");
    planner.env("PYTHONPATH", PYTHON_PACKAGE).args(["-B", "-c", PLANNER, &supervisor.planner_bus]);
    let planner = cell.desk.spawn(&mut planner);
    cell.status_once("the arm to move", |status| first_joint(status, "speed") > 0.05);
    node_with_outputs(HEALTHY | STATION_CLEAR);

    set_inputs(SHUTTER_CLOSED);
    node_with_outputs(AT_REST | HEALTHY | STATION_CLEAR);
    let held_at = first_joint(&cell.status_in("running"), "position");
    assert!(held_at < 0.45, "it went on to {held_at} rad");
    cell.operate("restart").exits(1).logs(&["the door is low"]);
    cell.operate("reset").exits(0);

    set_inputs(DOOR_CLOSED | SHUTTER_CLOSED);
    let status = cell.status_once("the door", |it| it["safeguards"]["protective_stop"] == "awaiting-restart");
    assert!((first_joint(&status, "position") - held_at).abs() < 1e-3, "it moved before the restart");
    cell.operate("restart").exits(0);
    planner.end().exits(0);
    assert_has(&cell.status_in("idle"), json!({ "violations": 0, "shutdowns": 0 }));
    assert!((cell.end_safe()[0] - 0.5).abs() < 2e-3);
}

#[test]
fn a_cell_without_safeguards_has_no_restart_and_no_tracker() {
    let cell = LiveCell::on_loopback();
    cell.desk.run("run cell --tracker tls://127.0.0.1:0").refuses(&["has no [tracker]"]);
    let _supervisor = cell.supervise();
    cell.operate("restart").exits(1).logs(&["no safety input and no tracker", "armwarden reset"]);
}

#[test]
fn the_tracker_needs_a_port_and_an_authority_of_its_own() {
    let desk = Desk::new().with_preset("heavy7-people");
    let run = |options: &str| desk.run(&format!("run cell {options}"));
    run("--tracker tcp://127.0.0.1:0").refuses(&["needs a certificate even on loopback"]);
    run("--planner tls://0.0.0.0:7403").refuses(&["both on port 7403"]);

    let own_ports = "--planner tcp://127.0.0.1:0 --tracker tls://127.0.0.1:0";
    let [planners, trackers] = ["cell/tls", "cell/tls-tracker"].map(|name| desk.path(name));
    shell(&format!("rm -rf {1} && cp -a {0} {1}", planners.display(), trackers.display()));
    run(own_ports).refuses(&["a planner could pose as the tracker", "remove cell/tls-tracker"]);
    fs::remove_dir_all(trackers).unwrap();
    run(own_ports).refuses(&["ca.pem is missing", "run `armwarden certify cell --tracker`"]);

    desk.run("check cell").exits(1).prints(&["armwarden certify cell --tracker"]);
    desk.run("certify cell --tracker floor --server 192.0.2.7").exits(0).prints(&[
        "tls-tracker/ca.pem",
        "tls-tracker/floor.pem",
        "tls-tracker/server.pem",
    ]);
    desk.run("certify cell --tracker").refuses(&["has its certificates"]);
    desk.run("certify cell --tracker ca --replace").refuses(&["cannot name a tracker"]);
    // Only the drives' bus is still missing.
    run(own_ports).refuses(&["absent1"]);
}
