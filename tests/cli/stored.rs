//! Every kind of file that release 0.1.0 stores still opens, with all that is in it.
//!
//! Defaults and decisions may change between releases, so nothing here compares fingerprints or verdicts.

use std::fs;
use std::path::PathBuf;

use armwarden_config::{Cell, ZoneRule};
use armwarden_scenarios::{Action, Fields, Job, Script};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Desk, LiveCell, assert_has, number};

fn stored(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/stored/0.1.0").join(name)
}

/// With the release's files as `old`.
fn desk() -> Desk {
    let desk = Desk::new();
    std::os::unix::fs::symlink(stored(""), desk.path("old")).unwrap();
    desk
}

fn cell(name: &str) -> Cell {
    Cell::load(stored(name).to_str().unwrap()).unwrap()
}

fn script(name: &str) -> Script {
    Script::load(stored(name).to_str().unwrap()).unwrap()
}

/// Assert that every value in a stored JSON file is in what was `read` from it. That may have further keys.
#[track_caller]
fn assert_keeps(read: &Value, name: &str) {
    fn keeps(new: &Value, old: &Value) -> bool {
        match (new, old) {
            (_, Value::Object(old)) => old.iter().all(|(key, old)| keeps(&new[key], old)),
            (Value::Array(new), Value::Array(old)) => {
                new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
            }
            _ => new == old,
        }
    }
    let mut old: Value = serde_json::from_slice(&fs::read(stored(name)).unwrap()).unwrap();
    // What is read may be written again in a newer format.
    old.as_object_mut().unwrap().remove("format");
    assert!(keeps(read, &old), "some of {name} is not in {read}");
}

#[test]
fn a_cell_keeps_its_zones_its_part_and_its_elastic_joints() {
    let report = desk().run("check old/room --json").exits(0).json();
    assert_has(&report, json!({ "name": "heavy7", "cycle_s": 0.004, "problems": [] }));
    assert!((7.5..8.0).contains(&number(&report["first_mode_hz"])), "{report:#}");

    let room = cell("room");
    let zones: Vec<_> = room.geometry.as_ref().unwrap().zones.iter().map(|it| (&*it.name, it.rule)).collect();
    let kept_out = ["the conveyor", "the table", "the pillar", "the camera", "the screen"];
    assert_eq!(zones.len(), 7);
    assert_eq!(zones[0], ("the fence", ZoneRule::KeepIn));
    assert_eq!(zones[1..6], kept_out.map(|name| (name, ZoneRule::KeepOut)));
    assert_eq!(zones[6], ("the hatch", ZoneRule::Slow(0.5)));

    let [part] = &room.parts[..] else { panic!("{:?}", room.parts) };
    assert_eq!((&*part.name, part.load.mass), ("a casting", 100.0));
    assert_eq!([part.pick[0].y, part.place[0].y], [-1.89, 1.93]);

    let elastic: Vec<_> = room.joints.iter().map(|joint| joint.stiffness.is_finite()).collect();
    assert_eq!(elastic, [true, true, true, false, false, false, false]);
    let joint = &room.joints[1];
    assert_eq!([joint.job.lower, joint.job.upper, joint.job.speed, joint.job.jerk], [-0.65, 1.55, 1.0, 8.0]);
    assert_eq!([joint.hard.acceleration, joint.hard.jerk, joint.effort], [1.2, 24.0, 72_000.0]);
    assert_eq!((joint.drive.node, joint.drive.following_error), (2, 0.002));
    assert_keeps(&json!(room.learned.as_deref()), "room/model.json");
}

#[test]
fn a_cell_of_mit_drives_keeps_its_springs_and_its_gripper() {
    let report = desk().run("check old/mit --json").exits(0).json();
    assert_has(&report, json!({ "name": "openarm", "cycle_s": 0.01, "problems": [] }));

    let mit = cell("mit");
    let spring = mit.joints[1].drive.spring.unwrap();
    assert_eq!((mit.joints.len(), spring.kp, spring.kd), (7, 70.0, 2.5));
    assert_eq!((mit.planner.approach_speed, mit.planner.gains), (Some(0.3), [0.25, 4.0]));
    assert_eq!((mit.drives.fd, mit.drives.times_out), (true, false));
    assert_eq!(Vec::from_iter(mit.accessories.iter().map(|it| &it.name)), ["gripper"]);
}

#[test]
fn a_learned_cell_keeps_every_band_and_threshold() {
    desk().run("check old/learned").exits(0).prints(&["12 runs", "96 s of logs"]);
    let learned = cell("learned");
    assert_keeps(&json!(learned.learned.as_deref()), "learned/model.json");
    assert_keeps(&json!(learned.job.as_deref()), "learned/job.json");
}

#[test]
fn each_monitor_keeps_what_it_learned() {
    let desk = desk();
    for (kind, signals, rows, facts, last) in [
        ("motion", 21, 3000, 22, ["joint_7 effort", "2.19e1"]),
        ("wear", 8, 2555, 8, ["joint_7 power", "4.904"]),
        ("registers", 11, 2000, 24, ["gripped", "0 to 2 changes of part present"]),
        ("invariants", 21, 3000, 21, ["joint_7 effort", "4.1e0"]),
        ("bus", 0, 1_656_287, 23, ["287 on bus 1", "4.0 ms"]),
    ] {
        // That one was trained on a table, and belongs to no cell.
        let file = if kind == "registers" { kind.into() } else { format!("learned/monitor-{kind}") };
        let command = format!("monitor show {kind} old/{file}.safetensors --json");
        let shown = desk.run(&command).exits(0).json();
        assert_has(&shown, json!({ "kind": kind, "recipe": "default", "version": "0.1.0" }));
        assert_has(&shown["sources"][0], json!({ "rows": rows }));
        let count = |key: &str| shown[key].as_array().unwrap().len();
        assert_eq!([count("signals"), count("learned")], [signals, facts], "{kind}");
        let fact = shown["learned"][facts - 1].as_str().unwrap();
        assert!(last.iter().all(|part| fact.contains(part)), "{fact}");
    }
}

#[test]
fn a_network_model_still_classifies_a_flow_table() {
    let report = desk().run("idbn eval old/learned/network.safetensors old/flows.csv --json").exits(0).json();
    let model = json!({ "shape": [109, 64, 32, 5], "headers_only": true, "version": "0.1.0" });
    assert_has(&report, json!({ "model": model, "rows": 204, "accuracy": 1.0 }));
    assert_eq!([0, 1, 2, 3].map(|class| &report["confusion"][class][class]), [98, 27, 67, 12]);
}

#[test]
fn a_written_script_keeps_its_keys() {
    let script = script("scripts/written.toml");
    assert_eq!((&*script.preset, script.seed, script.seconds, script.pace), ("heavy7", 7, 14.0, 0.7));
    assert_eq!((script.job, script.office.unwrap().desks), (Job::PickAndPlace, 2));
    assert_eq!([script.variation.speed, script.variation.waypoints], [0.02, 0.001]);
    let network = script.network.unwrap();
    assert_eq!((network.period, network.fields, network.lead), (0.02, Fields::Speeds, 0.1));
    assert_eq!([network.jitter, network.loss, network.clock_error], [0.01, 0.01, 0.0001]);

    let [burst, scan, _, _, jump] = &script.inject[..] else { panic!("{:?}", script.inject) };
    assert_eq!((burst.at, burst.every, burst.until, burst.at_speed), (1.0, Some(1.0), Some(2.5), true));
    assert_eq!(burst.action, Action::Burst { length: [1, 2], size: [0.2, 0.5] });
    assert_eq!((scan.spread, &jump.action), (0.5, &Action::Jump { size: [0.5, 1.0] }));
    assert_eq!(script.expect.shutdown.as_deref(), Some("operator"));
    assert_eq!([script.expect.joint_deviation, script.expect.tool_deviation], [Some(0.5), Some(1.0)]);

    let report = desk().run("scenario run old/scripts/written.toml --json").json();
    assert_has(&report, json!({ "runs": 1, "unsafe_runs": 0, "network": { "caught": 1 } }));
}

#[test]
fn a_script_that_the_search_found_keeps_its_keys() {
    let script = script("scripts/found.toml");
    assert_eq!((script.seed, script.seconds, script.job), (3_639_846_032, 0.688, Job::Stand));
    assert_eq!(script.start.unwrap(), [-2.82, -0.2, 0.48, 0.51, -0.81, 0.15, -4.29]);
    let [pattern, steer] = &script.inject[..] else { panic!("{:?}", script.inject) };
    assert_eq!(pattern.action, Action::Pattern { bad: 3, good: 1, size: [0.003796; 2] });
    let Action::Steer(steering) = &steer.action else { panic!("{steer:?}") };
    assert_eq!(steering.speeds[..7], [0.0, 0.101, 0.101, 0.0, 0.0, -0.026, 0.0]);

    let report = desk().run("scenario run old/scripts/found.toml --json").json();
    assert!(number(&report["setpoints"]) > 0.0, "{report:#}");
}

#[test]
fn every_cycle_of_a_recording_is_read_and_decided_again() {
    let desk = desk();
    let report = desk.run("replay old/run.mcap --export frames.log --json").json();
    assert_has(
        &report,
        json!({ "version": "0.1.0", "cycles": 232, "missing_cycles": 0, "cut_short": false }),
    );
    assert_has(&report, json!({ "unknown_steps": 0, "undecided_cycles": 0, "undecided": null }));
    let shutdown = json!({ "t": 3.046514421, "cause": "violations-in-a-row" });
    assert_has(&report["recorded"], json!({ "setpoints": 31, "violations": 5, "first_shutdown": shutdown }));
    assert!(number(&report["replayed"]["setpoints"]) > 0.0, "{report:#}");
    assert_eq!(desk.read("frames.log").lines().count(), 8243);
}

/// The status of a supervisor that finds these stored files in its folder, and the latch file that it leaves.
fn start_from(files: &[(&str, &str)]) -> (Value, Value) {
    let cell = LiveCell::on_loopback();
    fs::create_dir(cell.desk.path("state")).unwrap();
    for (old, name) in files {
        fs::copy(stored(old), cell.desk.path("state").join(name)).unwrap();
    }
    let status = cell.supervise().process.end_with(Signal::TERM).exits(0).json();
    (status, serde_json::from_str(&cell.desk.read("state/latch.json")).unwrap())
}

#[test]
fn a_latch_keeps_its_cause_with_its_violation_and_its_diagnosis() {
    for (cause, told) in [
        ("operator", "the operator asked"),
        ("planner-silent", "silent"),
        ("violations-in-a-row", "joint_1 would move at 8.436 rad/s (limit 1.1)"),
        ("mismatch", "+199.1 kg"),
    ] {
        let file = format!("state/{cause}.json");
        let (status, left) = start_from(&[(&file, "latch.json")]);
        assert_has(&status, json!({ "mode": "latched", "cause": cause }));
        assert!(status["reason"].as_str().unwrap().contains(told), "{status:#}");
        assert_keeps(&left, &file);
    }
}

#[test]
fn a_latch_that_was_left_powered_is_a_crash() {
    let (status, _) = start_from(&[("state/powered.json", "latch.json")]);
    assert_has(&status, json!({ "mode": "latched", "cause": "crash", "reduced": false }));
}

#[test]
fn a_clear_latch_starts_idle_and_the_marker_keeps_reduced_mode() {
    let (status, _) = start_from(&[("state/clear.json", "latch.json"), ("state/reduced", "reduced")]);
    assert_has(&status, json!({ "mode": "idle", "cause": null, "reduced": true }));
}
