//! Three processes on the real clock, joined by socketcand on loopback.
//!
//! A busy host may make a setpoint late at any time, so nothing here counts late or altered ones.

use rustix::process::{Signal, geteuid};
use serde_json::json;

use crate::harness::{LiveCell, assert_has, assert_put_down, number};

#[test]
fn the_operator_stops_the_arm_and_resets_it_and_the_job_runs_again() {
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise();
    cell.operate("status").exits(0).prints(&["heavy7 is idle", "joint_1", "joint_7"]);

    let planner = cell.set_in_motion(&supervisor);
    let stopped = cell.operate("stop --json").exits(0).json();
    assert_has(&stopped, json!({ "mode": "latched", "cause": "operator" }));
    assert_put_down(&stopped);
    assert_has(&planner.end().exits(1).json(), json!({ "stopped": true }));
    cell.operate("status").exits(1).prints(&["latched", "armwarden reset", "the operator asked"]);

    let reset = cell.operate("reset --json").exits(0).json();
    assert_has(&reset, json!({ "mode": "idle", "cause": null }));
    assert_put_down(&reset);

    cell.plan(&supervisor, "--seconds 1").end().exits(0);
    let finished = cell.status_in("idle");
    assert_has(&finished, json!({ "violations": 0, "shutdowns": 1, "denied_frames": 0 }));
    assert!(number(&finished["setpoints"]) > number(&reset["setpoints"]) + 40.0, "{finished:#}");
    cell.end_safe();
}

#[test]
fn under_nohup_a_job_outlasts_its_terminal() {
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise_under("nohup");
    supervisor.process.signal(Signal::HUP);
    cell.plan(&supervisor, "--seconds 1").end().exits(0);
    supervisor.process.end_with(Signal::TERM).exits(0);
}

#[test]
fn the_latch_and_its_cause_survive_a_restart_and_so_does_the_reset() {
    let cell = LiveCell::on_loopback();
    let first = cell.supervise();
    let jump = "{ at = 0.5, do = 'jump', size = [0.5, 1.0] }";
    cell.desk.write("jump.toml", &format!("format = 1\nseconds = 20\ninject = [{jump}]"));
    cell.plan(&first, "--scenario jump.toml").end().exits(1);
    let reason = cell.status_in("latched")["reason"].clone();
    first.process.end_with(Signal::TERM).exits(0).logs(&["bad setpoint 5/5", "controlled shutdown"]);

    let mut second = cell.supervise();
    second.process.logged("still latched: 5 bad setpoints in a row");
    let planner = cell.plan(&second, "");
    let status =
        cell.status_once("the planner to knock", |now| number(&now["planner_bus"]["received"]) > 1000.0);
    assert_has(&status, json!({ "mode": "latched", "reason": reason, "setpoints": 0 }));
    assert_put_down(&status);
    drop(planner);
    cell.operate("reset").exits(0);
    second.process.end_with(Signal::TERM).exits(0);

    let _third = cell.supervise();
    cell.operate("status").exits(0).prints(&["idle"]);
    cell.end_safe();
}

#[test]
fn a_kill_while_enabled_latches_the_next_start() {
    let cell = LiveCell::on_loopback();
    let killed = cell.supervise();
    let planner = cell.set_in_motion(&killed);
    assert_eq!(killed.process.end_with(Signal::KILL).code, None);
    planner.end().exits(1);

    let supervisor = cell.supervise();
    let status = cell.status_in("latched");
    assert_has(&status, json!({ "cause": "crash" }));
    assert_put_down(&status);
    cell.operate("reset").exits(0);
    cell.set_in_motion(&supervisor);
}

#[test]
fn a_kill_while_unpowered_does_not() {
    let cell = LiveCell::on_loopback();
    cell.supervise().process.end_with(Signal::KILL);
    let _supervisor = cell.supervise();
    cell.operate("status").exits(0).prints(&["idle"]);
}

#[test]
fn a_latch_file_that_cannot_be_read_counts_as_latched() {
    let cell = LiveCell::on_loopback();
    cell.supervise().process.end_with(Signal::INT).exits(0);
    cell.desk.write("state/latch.json", "{\"form");
    let mut supervisor = cell.supervise();
    assert!(supervisor.process.logged("cannot read state/latch.json").ends_with("starting latched"));
    cell.operate("status").exits(1);
}

fn stops_in_good_order_without_latching(signal: Signal) {
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise();
    let planner = cell.set_in_motion(&supervisor);
    let last = supervisor.process.end_with(signal).exits(0).logs(&["running", "braking"]).json();
    assert_has(&last, json!({ "mode": "idle", "cause": null, "violations": 0 }));
    assert_put_down(&last);
    planner.end().exits(1);
    cell.operate("status").refuses(&["no supervisor answers"]);

    let _next = cell.supervise();
    cell.operate("status").exits(0).prints(&["idle"]);
    cell.end_safe();
}

#[test]
fn sigint_in_motion_stops_in_good_order_without_latching() {
    stops_in_good_order_without_latching(Signal::INT);
}

#[test]
fn sigterm_in_motion_stops_in_good_order_without_latching() {
    stops_in_good_order_without_latching(Signal::TERM);
}

pub fn stops_when_its_planner_is_killed(cell: LiveCell) {
    let supervisor = cell.supervise();
    cell.set_in_motion(&supervisor).end_with(Signal::KILL);
    let status = cell.status_in("latched");
    assert_has(&status, json!({ "cause": "planner-silent", "violations": 0 }));
    assert_put_down(&status);
    cell.end_safe();
}

#[test]
fn a_planner_that_is_killed_in_motion_stops_the_arm() {
    stops_when_its_planner_is_killed(LiveCell::on_loopback());
}

#[test]
fn a_second_supervisor_on_one_state_folder_is_refused_and_leaves_the_first_alone() {
    let cell = LiveCell::on_loopback();
    let first = cell.supervise();
    // The first holds the port too, but the folder is the cause to name.
    let port = first.planner_bus.replace("socketcand:", "socketcand-listen:").replace("/can0", "");
    cell.operate(&format!("run cell --planner {port} --drives socketcand-listen://127.0.0.1:0"))
        .refuses(&["another supervisor is using state", "a --state folder of its own"]);
    cell.operate("status").exits(0).prints(&["idle"]);
}

#[test]
fn without_real_time_rights_it_runs_and_says_what_is_missing() {
    let limits = "prlimit --rtprio=0 --memlock=0";
    let capabilities = "setpriv --bounding-set=-sys_nice,-ipc_lock --inh-caps=-sys_nice,-ipc_lock";
    let launcher = if geteuid().is_root() { format!("{limits} {capabilities}") } else { limits.into() };

    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise_under(&launcher);
    let missing = ["NO real-time priority", "CAP_SYS_NICE", "NO locked memory", "CAP_IPC_LOCK"];
    cell.operate("status").exits(0).prints(&missing);
    let last = supervisor.process.end_with(Signal::INT).exits(0).logs(&missing).json();
    assert_has(&last, json!({ "host": { "priority": false, "locked_memory": false } }));
    cell.desk.start_under(&launcher, "check cell").end().exits(0).prints(&missing);
}
