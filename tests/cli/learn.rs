//! `learn`, and the commands that use what it finds.

use serde_json::json;

use crate::harness::{Desk, Sheet, assert_has, number};
use crate::verify::{even_times, log, verify};

const JOB: &str = "format = 1\nseconds = 16\npace = 0.8\nvariation = { speed = 0.02, waypoints = 0.001 }\n";

/// Write thirteen runs, and learn from all but the last.
fn learned() -> Desk {
    let desk = Desk::new();
    desk.write("job.toml", JOB);
    desk.run("sim logs cell runs --scenario job.toml --runs 13").exits(0);
    let logs: Vec<_> = (0..12).map(|run| format!("runs/run-{run:05}.csv")).collect();
    let report = desk.run(&format!("learn cell --job --json {}", logs.join(" "))).exits(0).json();
    assert_has(&report, json!({ "runs": 12, "samples": 48000, "held_out": 9, "novel": 1 }));
    assert!(number(&report["false_alarms_per_run"]) < 0.01);
    desk
}

#[test]
fn the_cell_then_passes_its_job_and_refuses_a_drift_or_another_motion() {
    let desk = learned();
    desk.run("check cell").exits(0).prints(&["12 runs"]);
    desk.run("verify cell runs/run-00012.csv").exits(0);

    let mut drifting = Sheet::parse(&desk.read("runs/run-00012.csv"));
    let column = drifting.column("qref5");
    drifting.rows.iter_mut().for_each(|row| row[column] += 0.001 * row[0]);
    let report = verify(&desk, &drifting, "--json").exits(1).json();
    assert_has(&report, json!({ "first": { "joint": "joint_5", "rule": "learned-path" } }));

    verify(&desk, &log(&["q"], even_times()), "").exits(1).prints(&["learned"]);
    desk.run("verify heavy7 log.csv").exits(0);
}

#[test]
fn commissioning_is_refused_before_it_can_trip_over_the_job() {
    learned().run("commission cell --planner tcp://127.0.0.1:0").refuses(&["move its job.json aside"]);
}

#[test]
fn thresholds_of_another_arm_are_refused_until_they_are_learned_again() {
    let desk = learned();
    desk.write(
        "cell/cell.toml",
        &(desk.read("cell/cell.toml") + "[payload]\nmass = 40\ncentre = [0, 0, 0]\n"),
    );
    desk.run("check cell").refuses(&["job.json", "another arm", "learn --job"]);
    desk.run("learn cell --job runs/run-00000.csv runs/run-00001.csv").exits(0).prints(&["false alarm"]);
    desk.run("check cell").exits(0);
}

#[test]
fn a_bad_log_is_named_and_the_old_thresholds_stay() {
    let desk = learned();
    let before = desk.read("cell/job.json");
    let mut in_degrees = log(&["q"], even_times());
    in_degrees.rows.iter_mut().for_each(|row| row[1..].iter_mut().for_each(|q| *q = q.to_degrees()));
    desk.write("degrees.csv", &in_degrees.to_csv());
    desk.run("learn cell --job runs/run-00000.csv degrees.csv").refuses(&["degrees.csv:", "rad"]);
    assert_eq!(desk.read("cell/job.json"), before);

    desk.write("cell/job.json", &before.replace("\"format\":1", "\"format\":2"));
    desk.run("check cell").refuses(&["job.json", "format 2"]);
}

#[test]
fn a_cell_without_thresholds_says_so_and_a_preset_is_not_changed() {
    let desk = Desk::new();
    desk.run("check cell").exits(0).prints(&["no job thresholds"]);
    desk.run("scenario run paper --cell cell").refuses(&["learn --job"]);
    desk.run("learn heavy7 --job some.csv").refuses(&["--out", "init"]);
    desk.run("init copy --preset heavy7-job").exits(0);
    desk.run("check copy").exits(0).prints(&["100 runs"]);
}

#[test]
#[ignore = "writes 600 MB"]
fn the_shipped_thresholds_are_what_the_documented_commands_make() {
    let desk = Desk::new();
    desk.run("sim logs heavy7 runs").exits(0);
    let logs: Vec<_> = (0..100).map(|run| format!("runs/run-{run:05}.csv")).collect();
    desk.run(&format!("learn heavy7 --job --out job.json {}", logs.join(" "))).exits(0);
    assert_eq!(desk.read("job.json"), include_str!("../../config/presets/heavy7/job.json"));
}

#[test]
fn detection_is_drawn_against_size() {
    let desk = Desk::new();
    let report = desk.run("scenario detection --runs 1 --plot plot.svg --json").exits(0).json();
    let smallest = |curve: usize| number(&report["curves"][curve]["caught"][0]);
    assert!(smallest(0) > smallest(2) && smallest(0) > smallest(4));
    assert!(desk.read("plot.svg").contains("with the envelope"));
}
