//! An independent master, written with the Python package `canopen`.

use std::process::Command;

use serde_json::json;

use crate::harness::{LiveCell, assert_has, assert_put_down, number};

const MASTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/canopen_master.py");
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
