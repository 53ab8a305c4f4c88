//! `verify` on logs as people have them. It never passes one by checking less than they would think.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Desk, Sheet, assert_has};
use crate::verify::{changed, even_times, log, verify};

fn with_times(mut log: Sheet, time: impl Fn(f64) -> f64) -> Sheet {
    log.rows.iter_mut().for_each(|row| row[0] = time(row[0]));
    log
}

/// A measurement in which one joint is at `q(t)`, and the others are at zero.
fn measured(joint: &str, q: impl Fn(f64) -> f64) -> Sheet {
    let mut log = log(&["q", "tau"], even_times().take(110));
    let column = log.column(joint);
    for row in &mut log.rows {
        row[1..].fill(0.0);
        row[column] = q(row[0]);
    }
    log
}

#[track_caller]
fn assert_breaks(desk: &Desk, log: &Sheet, rule: &str) -> Value {
    let report = verify(desk, log, "--json").exits(1).json();
    assert_has(&report, json!({ "first": { "rule": rule } }));
    report["first"].clone()
}

#[test]
fn times_in_milliseconds_and_a_log_of_three_rows_are_refused() {
    let (desk, plan) = (Desk::new(), log(&["q"], even_times()));
    let mut slow = with_times(plan, |t| 1e3 * t);
    verify(&desk, &slow, "").refuses(&["log.csv", "4 apart", "milliseconds"]);
    slow.columns[0] = "t [s]".into();
    verify(&desk, &slow, "").exits(0);
    verify(&desk, &log(&["q"], even_times().take(3)), "").refuses(&["log.csv", "has 3 samples"]);
}

#[test]
fn a_measurement_is_held_to_every_hard_limit() {
    let desk = Desk::new();
    verify(&desk, &measured("q1", |t| 0.7 * t * t + 0.6 * t), "")
        .exits(0)
        .prints(&["NO commands", "NO reported speeds"]);
    assert_has(
        &assert_breaks(&desk, &measured("q1", |t| 1.3 * t), "measured-speed"),
        json!({ "joint": "joint_1" }),
    );
    assert_breaks(&desk, &measured("q1", |t| 1.3 * t * t - 0.5 * t), "measured-acceleration");
    assert_breaks(&desk, &changed(&measured("q1", |_| 0.0), 50, "tau1", 30_001.0), "measured-effort");
    assert_breaks(&desk, &changed(&log(&["q", "v", "tau"], even_times()), 50, "v1", 2.0), "measured-speed");
}

#[test]
fn a_measurement_is_held_to_the_zones_and_the_tools_speed() {
    let desk = Desk::new();
    let (toml, leaning) = (desk.read("cell/cell.toml"), measured("q2", |t| 0.5 * t));
    desk.write("cell/cell.toml", &format!("{toml}[geometry]\ntool-speed = 0.25"));
    assert_breaks(&desk, &leaning, "measured-point-speed");
    desk.write("cell/cell.toml", &format!("{toml}[[zone]]\nname = 'the lid'\nkeep = 'in'\nradius = 2"));
    assert!(
        assert_breaks(&desk, &leaning, "measured-clearance")["message"]
            .to_string()
            .contains("mm outside the lid")
    );
    // Nor does a plan get its first samples for free.
    assert_has(
        &assert_breaks(&desk, &log(&["q"], even_times().skip(500)), "clearance"),
        json!({ "line": 2 }),
    );
}

#[test]
fn time_stamps_that_jitter_are_no_violation_and_hide_none() {
    let (desk, jitter) = (Desk::new(), |t: f64| t + 1e-4 * (1e5 * t).sin());
    let plan = with_times(log(&["q"], even_times()), jitter);
    verify(&desk, &plan, "").exits(0).prints(&["4 ms apart, since their time stamps jitter"]);
    assert_has(
        &assert_breaks(&desk, &changed(&plan, 300, "q3", 0.001), "acceleration"),
        json!({ "line": 302 }),
    );
}

#[test]
fn a_change_of_pace_is_not_taken_for_jitter() {
    let hurried = with_times(log(&["q"], even_times()), |t| if t < 2.0 { 0.6 * t } else { 1.4 * t - 1.6 });
    verify(&Desk::new(), &hurried, "").exits(1);
}

#[test]
fn a_short_measurement_and_efforts_without_positions_are_checked_too() {
    let (desk, mut jumping) = (Desk::new(), measured("q1", |t| f64::from(t > 0.01)));
    jumping.rows.truncate(6);
    assert_breaks(&desk, &jumping, "measured-speed");
    assert_breaks(&desk, &changed(&log(&["qref", "tau"], even_times()), 50, "tau1", 1e6), "measured-effort");
}

#[test]
fn rounding_is_named_as_the_cause_and_hides_no_jump() {
    let (desk, mut plan) = (Desk::new(), log(&["q"], even_times()));
    plan.rows.iter_mut().flatten().for_each(|value| *value = (*value * 1e4).round() / 1e4);
    verify(&desk, &plan, "").refuses(&["log.csv", "rounded to 0.0001"]);
    let jumping = verify(&desk, &changed(&plan, 300, "q3", 0.01), "");
    jumping.exits(1).prints(&["1 violations", "only to the log's rounding of 0.0001", "line 302"]);
}

#[test]
fn a_measured_run_of_the_simulator_is_clean() {
    let desk = Desk::new();
    desk.run("sim logs cell logs --measured --runs 1").exits(0);
    desk.run("verify cell logs/run-00000.csv").exits(0);
}

/// Writes a bag with `rosbags`: a gripper's messages and the arm's, whose joints are backwards and whose first turns
/// at the given speed. The other arguments are the compression and the arm's topics.
const WRITE_BAG: &str = "
import sys, numpy
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
store, kind = get_typestore(Stores.ROS2_JAZZY), 'sensor_msgs/msg/JointState'
path, speed, compression, *topics = sys.argv[1:]
writer = Writer(path, version=9, storage_plugin=StoragePlugin.MCAP)
writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
with writer:
    gripper, *arm = [writer.add_connection(topic, kind, typestore=store) for topic in ['/gripper', *topics]]
    for n in range(100):
        stamp = store.types['builtin_interfaces/msg/Time'](1_700_000_000, 4_000_000 * n)
        joints = {f'joint_{j}': 0.004 * n * float(speed) * (j == 1) for j in range(7, 0, -1)}
        for connection, joints in [(gripper, {'finger': 9.0})] + [(topic, joints) for topic in arm]:
            values = numpy.array(list(joints.values())), numpy.array([]), numpy.full(len(joints), numpy.nan)
            state = store.types[kind](store.types['std_msgs/msg/Header'](stamp, ''), list(joints), *values)
            writer.write(connection, 10**18 + n, store.serialize_cdr(state, kind))
";

#[test]
#[ignore = "needs the Python packages"]
fn a_rosbag_that_rosbags_wrote_is_read_by_its_folder_or_its_file() {
    let desk = Desk::new();
    for arguments in
        ["slow 0.5 NONE /js", "fast 1.5 STORAGE /js", "twice 0.5 NONE /js /commands", "other 0 NONE"]
    {
        desk.spawn(Command::new("python3").args(["-c", WRITE_BAG]).args(arguments.split(' '))).end().exits(0);
    }
    for path in ["slow", "slow/slow.mcap"] {
        desk.run(&format!("verify cell {path}"))
            .exits(0)
            .prints(&["100 samples, 0 violations", "NO efforts"]);
    }
    let first = json!({ "first": { "joint": "joint_1", "rule": "measured-speed" } });
    assert_has(&desk.run("verify cell fast --json").exits(1).json(), first);
    desk.run("verify cell twice").refuses(&["both \"/js\" and \"/commands\""]);
    desk.run("verify cell other").refuses(&["no JointState", "finger"]);
    let whole = std::fs::read(desk.path("slow/slow.mcap")).unwrap();
    std::fs::write(desk.path("cut.mcap"), &whole[..whole.len() / 2]).unwrap();
    desk.run("verify cell cut.mcap").refuses(&["cut.mcap", "ends abruptly"]);
    desk.write("slow/slow_1.mcap", "");
    desk.run("verify cell slow").refuses(&["slow_1.mcap", "repair or remove"]);
}

#[test]
#[ignore = "needs the shared data"]
fn the_logs_that_an_earlier_release_passed_wrongly_or_refused_get_their_verdicts() {
    let desk = Desk::with_shared_data();
    let verify = |name: &str| desk.run(&format!("verify cell faults/logs/{name}"));
    for name in ["plotjuggler", "ros2_echo", "ok_iso", "ok_timestamp", "zero_based"] {
        verify(&format!("{name}.csv")).exits(0).prints(&[" samples, 0 violations"]);
    }
    for name in ["rosbag2.mcap", "ok_jitter100us.csv"] {
        verify(name).exits(0);
    }
    for name in ["fast_s.csv", "fast_with_tau.csv", "attack_q_ref.csv"] {
        verify(name).exits(1);
    }
    verify("fast_ms.csv").refuses(&["milliseconds"]);
    verify("ok_4dec.csv").refuses(&["rounded"]);

    let arm = "data/urdf/kr300_ultra_150kg";
    desk.run(&format!("init six --urdf {arm}.urdf --limits {arm}_joint_limits.yaml")).exits(0);
    assert_has(&desk.run("verify six faults/logs/rtde.csv --json").json(), json!({ "samples": 5 }));
}

#[test]
fn milliseconds_are_refused_at_rates_where_they_could_be_seconds() {
    let desk = Desk::new();
    let mut at_8_khz = with_times(log(&["q"], (0..8000).map(|n| 1.0 + f64::from(n) / 8000.0)), |t| 1e3 * t);
    verify(&desk, &at_8_khz, "").refuses(&["log.csv", "milliseconds", "`t [s]`"]);
    at_8_khz.columns[0] = "t [s]".into();
    verify(&desk, &at_8_khz, "").exits(0);
    verify(&desk, &log(&["q"], (0..=32).map(|n| f64::from(n) / 8.0)), "").exits(0);
}

#[test]
fn a_plan_is_held_to_the_speeds_that_it_states() {
    let (desk, mut plan) = (Desk::new(), log(&["q", "v"], even_times()));
    for row in &mut plan.rows {
        let speed = 0.125 * (1.0 - (std::f64::consts::TAU * row[0] / 4.0).cos());
        row[8..].fill(speed);
    }
    verify(&desk, &plan, "").exits(0).prints(&["commands, with their speeds"]);
    assert_has(
        &assert_breaks(&desk, &changed(&plan, 500, "v3", 2.0), "speed"),
        json!({ "joint": "joint_3" }),
    );
    plan.rows.iter_mut().for_each(|row| row[8] *= 0.5);
    assert_breaks(&desk, &plan, "stated-speed");
}

#[test]
fn jittering_time_stamps_are_seen_through_even_if_a_row_is_missing() {
    let desk = Desk::new();
    let mut plan = with_times(log(&["q"], even_times()), |t| t + 3e-4 * (1e6 * t).sin());
    plan.rows.remove(400);
    verify(&desk, &plan, "").exits(0).prints(&["4 ms apart, since their time stamps jitter"]);
    verify(&desk, &changed(&plan, 400, "q2", 0.01), "").exits(1);
}

#[test]
fn paths_are_read_in_any_letter_case() {
    let (desk, mut log) = (Desk::new(), measured("q1", |t| 1.3 * t));
    let path = |field| (1..=7).map(move |joint| format!("/Joint_States/JOINT_{joint}/{field}"));
    log.columns = ["/joint_states/Header/Stamp".into()]
        .into_iter()
        .chain(path("Position"))
        .chain(path("Effort"))
        .collect();
    assert_has(&assert_breaks(&desk, &log, "measured-speed"), json!({ "joint": "joint_1" }));
}

#[test]
fn a_signal_under_another_name_is_refused_and_not_passed_over() {
    let desk = Desk::new();
    for (kinds, what) in [
        (["qref", "q", "effort"], "efforts"),
        (["q", "v", "Torque_"], "efforts"),
        (["qref", "tau", "q_meas"], "measured positions"),
        (["q", "tau", "joint_velocity"], "speeds"),
        (["q", "tau", "/controller_state/reference/positions."], "commands"),
    ] {
        verify(&desk, &log(&kinds, even_times()), "").refuses(&[&format!("look like {what}")]);
    }
    verify(&desk, &log(&["q", "current", "temperature"], even_times()), "").exits(0);
    verify(&desk, &log(&["joint_"], even_times()), "").exits(0).prints(&["checked: commands"]);
}

#[test]
fn efforts_that_begin_after_the_first_row_are_not_passed_over() {
    let mut log = measured("q1", |_| 0.0);
    log.rows[0][8..].fill(f64::NAN);
    verify(&Desk::new(), &log, "").refuses(&["line 3", "`tau1`", "none in the first row"]);
}

#[test]
fn a_measured_position_must_follow_the_commands() {
    let (desk, mut run) = (Desk::new(), log(&["qref", "q"], even_times()));
    let commands = run.rows.clone();
    // Its drives lag by 20 ms.
    run.rows
        .iter_mut()
        .skip(5)
        .zip(commands)
        .for_each(|(row, earlier)| row[8..].copy_from_slice(&earlier[1..8]));
    verify(&desk, &run, "").exits(0);
    run.rows.iter_mut().for_each(|row| row[9] += 0.01 * row[0]);
    verify(&desk, &run, "").exits(0).prints(&["NOT the following error"]).logs(&["joint_2", "would stop"]);
    desk.edit("cell/cell.toml", "node = 2,", "node = 2, following-error = 0.005,");
    assert_has(&assert_breaks(&desk, &run, "measured-following-error"), json!({ "joint": "joint_2" }));
}

#[test]
fn an_echo_of_joint_states_may_have_a_grippers_messages_and_notices_of_lost_ones() {
    let (desk, names) = (Desk::new(), Vec::from_iter((1..=7).map(|n| format!("joint_{n}"))).join(","));
    let pair =
        |n| format!("5,{n}0000000,,finger,9.0,,\n5,{n}0000000,,{names},0.0,0.0,0.0,0.0,0.0,0.0,0.0,,\n");
    let (before, after): (String, String) = ((1..4).map(pair).collect(), (5..8).map(pair).collect());
    desk.write("echo.csv", &format!("{before}A message was lost!!!\n\ttotal count change:1\n---\n{after}"));
    desk.run("verify cell echo.csv").exits(0).prints(&["6 samples"]);
}
