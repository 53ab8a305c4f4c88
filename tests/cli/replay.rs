//! Recordings: made by `run` and `scenario run`, and read by `replay` and `verify`.

use std::fs;
use std::process::Command;

use armwarden_scenarios::Script;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Desk, Ended, LiveCell, assert_has, number, wait_for};

/// Record a scenario as `run.mcap`, and give its replay.
fn record(desk: &Desk, scenario: &str) -> Value {
    desk.run(&format!("scenario run {scenario} --record run.mcap")).exits(0);
    desk.run("replay run.mcap --json").exits(0).json()
}

/// A short job with three bad setpoints in a row, and later five.
fn record_attack(desk: &Desk) -> Value {
    let burst = |at, n| format!("{{ at = {at}, do = 'burst', length = [{n}, {n}], size = [0.1, 0.5] }}");
    let script =
        format!("format = 1\nseconds = 3\npace = 0.8\ninject = [{}, {}]", burst(0.5, 3), burst(1.5, 5));
    desk.write("attack.toml", &script);
    record(desk, "attack.toml")
}

fn python(desk: &Desk, arguments: &str) -> Ended {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recording.py");
    desk.spawn(Command::new("python3").arg(script).args(arguments.split(' '))).end().exits(0)
}

#[test]
fn every_shipped_scenario_replays_to_the_same_decisions_and_frames() {
    let desk = Desk::new();
    // A line's monitors take long to learn, and decide nothing in the core.
    for name in Script::shipped().filter(|name| !Script::load(name).unwrap().line) {
        let replay = record(&desk, name);
        assert_has(&replay, json!({ "differences": 0, "undecided_cycles": 0, "cut_short": false }));
        // A whole trajectory counts as one setpoint.
        assert!(
            number(&replay["replayed"]["setpoints"]) > 10.0 || number(&replay["cycles"]) > 1000.0,
            "{replay:#}"
        );
        // Not the timeline, which also has the network's alarms.
        for key in ["setpoints", "violations", "alarms", "shutdowns", "first_violation", "first_shutdown"] {
            assert_eq!(replay["replayed"][key], replay["recorded"][key]);
        }
    }
}

#[test]
fn a_changed_cell_shows_what_would_differ() {
    let desk = Desk::new();
    let replay = record_attack(&desk);
    assert_has(
        &replay["recorded"],
        json!({ "violations": 8, "first_shutdown": { "cause": "violations-in-a-row" } }),
    );
    desk.run("replay run.mcap --cell cell").exits(0).prints(&["With the changed cell, every decision"]);

    desk.edit("cell/cell.toml", "stop-after = 5", "stop-after = 3");
    let changed = desk.run("replay run.mcap --cell cell --json").exits(1).json();
    let shutdown = |tally: &str| number(&changed[tally]["first_shutdown"]["t"]);
    assert!((shutdown("recorded") - shutdown("replayed") - 1.008).abs() < 0.01, "{changed:#}");
    assert!((0.0..0.02).contains(&(number(&changed["diverged_t"]) - shutdown("replayed"))));
    desk.run("replay run.mcap --cell cell").prints(&["3 bad setpoints in a row", "would be sent elsewhere"]);

    desk.edit("cell/cell.toml", "cycle-ms = 4", "cycle-ms = 5");
    desk.run("replay run.mcap --cell cell").refuses(&["cycle-ms"]);
}

#[test]
fn the_report_of_a_recording_names_the_cause() {
    let desk = Desk::new();
    record_attack(&desk);
    desk.run("replay run.mcap --report run.html").exits(0);
    let page = desk.read("run.html");
    assert!(page.contains("5 bad setpoints in a row") && page.contains("every decision and frame"));
}

#[test]
fn verify_finds_in_a_recording_what_the_supervisor_found() {
    let desk = Desk::new();
    for (scenario, cell) in
        [("healthy", "heavy7-room"), ("bursts", "cell"), ("network-jitter", "cell"), ("paper", "heavy7-job")]
    {
        let live = record(&desk, scenario)["recorded"].clone();
        let verified = desk
            .run(&format!("verify {cell} run.mcap --json"))
            .exits(i32::from(live["violations"] != 0))
            .json();
        assert_has(&verified, json!({ "samples": live["setpoints"], "violations": live["violations"] }));
    }
}

#[test]
fn a_job_is_learned_from_healthy_recordings_only() {
    let desk = Desk::new();
    record_attack(&desk);
    desk.run("learn cell run.mcap --job").refuses(&["run.mcap", "judged the setpoint at", "healthy runs"]);

    desk.write("job.toml", "format = 1\nseconds = 60\njob = 'random'");
    let setpoints = number(&record(&desk, "job.toml")["recorded"]["setpoints"]) as u64;
    let learned = desk.run("learn cell run.mcap run.mcap --job --json").exits(0).json();
    assert_has(&learned, json!({ "samples": 2 * setpoints, "speed_mismatch": null }));
    desk.run("replay run.mcap --cell cell").exits(0).prints(&["With the changed cell, every decision"]);
}

#[test]
fn an_exported_log_meets_the_same_verdicts_with_or_without_its_times() {
    let desk = Desk::new();
    record_attack(&desk);
    desk.run("replay run.mcap --export run.log").exits(0);
    let log = desk.read("run.log");
    let untimed = log.lines().filter_map(|line| Some(format!("can0 {}\n", line.split_once(") planner ")?.1)));
    desk.write("untimed.log", &untimed.collect::<String>());
    for name in ["run.log", "untimed.log"] {
        let played = desk.run(&format!("replay {name} --cell cell --json")).exits(1).json();
        assert_has(&played, json!({ "differences": 8, "replayed": { "shutdowns": 1 } }));
    }
    desk.run("replay run.log").refuses(&["run.log", "--cell"]);
    desk.run("replay run.log --cell cell --interface can7").refuses(&["drives", "planner", "--interface"]);
}

#[test]
fn what_is_not_a_sound_recording_is_refused_or_said_to_be_incomplete() {
    let desk = Desk::new();
    let whole = record_attack(&desk);
    let mut bytes = fs::read(desk.path("run.mcap")).unwrap();
    let middle = bytes.len() / 2;
    fs::write(desk.path("half.mcap"), &bytes[..middle]).unwrap();
    fs::write(desk.path("stub.mcap"), &bytes[..3000]).unwrap();
    bytes[middle..middle + 5000].fill(0x55);
    fs::write(desk.path("bad.mcap"), bytes).unwrap();

    let half = desk.run("replay half.mcap --json").exits(0).json();
    assert!(half["cut_short"] == true && (1.0..number(&whole["cycles"])).contains(&number(&half["cycles"])));
    desk.run("verify cell half.mcap").logs(&["half.mcap", "ends abruptly"]);
    desk.run("replay stub.mcap").refuses(&["stub.mcap", "ends before"]);
    desk.run("replay bad.mcap").refuses(&["bad.mcap", "damaged", "head -c"]);
    desk.run("verify cell bad.mcap").refuses(&["bad.mcap", "damaged"]);
    desk.run("replay cell/cell.toml").refuses(&["neither a recording nor"]);
    desk.run("replay cell").refuses(&["holds no recording"]);
    desk.run("replay absent.mcap").refuses(&["absent.mcap"]);
    desk.run("replay run.mcap half.mcap").refuses(&["not parts of one run"]);
    for command in ["replay run.mcap --export", "replay run.mcap --report", "scenario run jump --record"] {
        desk.run(&format!("{command} cell/cell.toml")).refuses(&["overwritten"]);
    }
    desk.run("scenario run jump --guard off --record off.mcap").refuses(&["--guard off"]);
}

#[test]
fn a_killed_supervisor_leaves_a_recording_that_is_kept_as_an_incident() {
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise();
    let _planner = cell.set_in_motion(&supervisor);
    let cycles = number(&cell.operate("status --json").json()["cycles"]);
    let replay = || cell.desk.run("replay state/recordings --json").exits(0).json();
    wait_for("the motion to be on the disk", || (number(&replay()["cycles"]) >= cycles).then_some(()));
    supervisor.process.end_with(Signal::KILL);

    let killed = replay();
    assert_has(&killed, json!({ "differences": 0, "cut_short": true, "missing_cycles": 0 }));
    assert!(number(&killed["replayed"]["setpoints"]) > 5.0);
    let verified = cell.desk.run("verify cell state/recordings --json").exits(0).json();
    assert_eq!(verified["samples"], killed["recorded"]["setpoints"]);

    cell.supervise().process.end_with(Signal::INT).exits(0);
    assert_has(&replay(), json!({ "differences": 0, "cut_short": false, "replayed": { "setpoints": 0 } }));
    let kept = killed["files"][0].as_str().unwrap().replace(".mcap", "-incident.mcap");
    cell.desk.run("replay state/recordings").logs(&["the latest incident is in", &kept]);

    let newest = cell.desk.path(replay()["files"][0].as_str().unwrap());
    let mut bytes = fs::read(&newest).unwrap();
    bytes[6000..6008].fill(0x55);
    fs::write(newest, bytes).unwrap();
    cell.desk.run("replay state/recordings").refuses(&["damaged"]);
}

#[test]
fn a_live_run_with_a_network_planner_replays_to_the_same_decisions() {
    let cell = LiveCell::on_network("tcp");
    let supervisor = cell.supervise();
    let _planner = cell.set_in_motion(&supervisor);
    let status = supervisor.process.end_with(Signal::INT).exits(0).json();
    let replay = cell.desk.run("replay state/recordings --json").exits(0).json();
    assert_has(&replay, json!({ "differences": 0, "replayed": { "setpoints": status["setpoints"] } }));
}

#[test]
#[ignore = "needs python3 with tests/requirements.txt"]
fn the_public_packages_decode_a_recording_and_its_export() {
    let desk = Desk::new();
    let cycles = &record_attack(&desk)["cycles"];
    desk.run("replay run.mcap --export run.log").exits(0);
    let seen = python(&desk, "read run.mcap run.log").json();
    assert_has(&seen, json!({ "cell": "heavy7", "follows_at_first": false, "last_mode": "latched" }));
    assert_has(&seen, json!({ "cycles": cycles, "samples": cycles, "export_agrees": true }));
    assert!((1e-3..0.1).contains(&number(&seen["greatest_lag"])) && number(&seen["frames"]) > 1e4, "{seen}");
    assert!(seen["last_alarm"].as_str().unwrap().starts_with("controlled shutdown"));
}

#[test]
#[ignore = "needs python3 with tests/requirements.txt"]
fn a_state_that_no_longer_fits_is_said_so_and_a_forged_one_is_refused() {
    let desk = Desk::new();
    let whole = record_attack(&desk);
    python(&desk, "forge run.mcap old.mcap unfit");
    let old = desk.run("replay old.mcap --json --export old.log --report old.html").exits(1).json();
    assert_has(&old, json!({ "recorded": whole["recorded"], "undecided_cycles": whole["cycles"] }));
    assert!(
        desk.read("old.html").contains("does not fit this release") && desk.read("old.log").len() > 100_000
    );

    python(&desk, "forge run.mcap forged.mcap impossible");
    desk.run("replay forged.mcap").refuses(&["forged.mcap", "no supervisor can have"]);
}

#[test]
#[ignore = "needs the shared data"]
fn a_real_dump_without_a_boot_is_played_and_explained() {
    let desk = Desk::with_shared_data();
    let played = desk.run("replay data/can-logs/ros2_canopen_roboteq.candump.txt --cell cell");
    played.exits(1).prints(&["frames on can0", "would be denied", "before the master boots"]);
}

#[test]
fn a_recording_is_exported_as_a_bag_that_verify_reads_and_is_never_overwritten_by_one() {
    let desk = Desk::new();
    record_attack(&desk);
    desk.run("replay run.mcap --rosbag run.mcap").refuses(&["never overwritten"]);
    for _ in 0..2 {
        desk.run("replay run.mcap --rosbag bag.mcap").exits(0);
    }
    assert!(number(&desk.run("verify cell bag.mcap --json").exits(0).json()["samples"]) > 500.0);
}

#[test]
#[ignore = "needs python3 with tests/requirements.txt"]
fn rosbags_reads_the_joint_states_and_the_links_poses_of_a_recording() {
    let desk = Desk::new();
    record_attack(&desk);
    desk.run("replay run.mcap --rosbag bag.mcap").exits(0);
    let found = python(&desk, "bag run.mcap bag.mcap").json();
    let cell = armwarden_config::Cell::preset("heavy7").unwrap();
    assert_has(
        &found,
        json!({ "names": cell.joint_names(), "positions_agree": true, "urdf": cell.source.urdf }),
    );
    assert!(number(&found["states"]) > 500.0 && number(&found["states"]) > 4.0 * number(&found["poses"]));

    let q: Vec<f64> = serde_json::from_value(found["last_pose"]["q"].clone()).unwrap();
    assert!(q.iter().any(|q| q.abs() > 0.1), "{q:?}");
    for name in cell.model.link_names() {
        let pose = cell
            .model
            .link_pose(cell.model.link(name).unwrap(), &armwarden_dynamics::per_joint(q.iter().copied()));
        let (at, turn) = (pose.translation, pose.rotation);
        let expected = [at.x, at.y, at.z, turn.w, turn.i, turn.j, turn.k];
        assert!(
            (0..7).all(|n| (number(&found["last_pose"]["links"][name][n]) - expected[n]).abs() < 1e-9),
            "{name}"
        );
    }
}
