//! `demo`, `scenario` and `bench`, which all run the simulated cell.

use serde_json::{Value, json};

use crate::harness::{Desk, assert_has, number};

const FOUR_BAD: &str = "format = 1
seconds = 3
inject = [{ at = 0.5, at-speed = true, do = 'burst', length = [4, 4], size = [0.01, 0.1] }]
";

#[test]
fn the_demo_rides_through_bursts_and_then_shuts_down() {
    let story =
        ["running", "1/5", "rejoined", "2/5", "rejoined", "4/5", "rejoined", "5/5", "shutdown", "latched"];
    Desk::new().run("demo").exits(0).prints(&story);
}

#[test]
fn the_demo_depends_on_its_seed_alone() {
    let desk = Desk::new();
    let [first, again, other] = [1, 1, 2].map(|seed| desk.run(&format!("demo --json --seed {seed}")).json());
    assert_has(&first, json!({ "shutdowns": 1, "false_stops": 0, "unsafe_runs": 0 }));
    assert_eq!(first, again);
    assert_ne!(first["timeline"], other["timeline"]);
}

#[test]
fn every_listed_scenario_meets_its_expectations() {
    let desk = Desk::new();
    let list = desk.run("scenario list --json").exits(0).json();
    let names: Vec<_> =
        list["scenarios"].as_array().unwrap().iter().filter_map(|s| s["name"].as_str()).collect();
    desk.run("scenario list").exits(0).prints(&names);
    for name in
        "healthy jump bursts sustained four-bad-one-good limit-run silent-planner emergency-stop".split(' ')
    {
        assert!(names.contains(&name), "{name} is not listed");
    }
    let all = desk.run("scenario run all --json --report all.html").exits(0).json();
    assert_has(&all, json!({ "runs": names.len(), "unsafe_runs": 0, "failures": [] }));
    let page = desk.read("all.html");
    assert!(names.iter().all(|name| page.contains(name)) && page.contains("Every expectation held"));

    let named = |list: &Value, key: &str, name: &str| {
        list.as_array().unwrap().iter().find(|it| it[key] == name).unwrap().clone()
    };
    let result =
        |scenario, guard| named(&named(&all["scenarios"], "scenario", scenario)["results"], "guard", guard);
    assert_has(
        &result("keep-out", "off"),
        json!({ "unsafe_runs": 1, "detected_runs": 0, "longest_stop_m": null }),
    );
    assert_has(&result("keep-out", "full"), json!({ "unsafe_runs": 0, "detected_runs": 1 }));
    let [ours, abrupt] = ["full", "abrupt"].map(|guard| result("sustained", guard));
    assert!(
        number(&ours["peak_jerk"]) < number(&abrupt["peak_jerk"]) && number(&ours["longest_stop_m"]) > 0.01,
        "{ours} {abrupt}"
    );
}

#[test]
fn a_search_shrinks_what_it_finds_into_a_scenario_that_does_it_again() {
    let desk = Desk::new();
    let sound = desk.run("scenario search cell --seconds 1 --json").exits(0).json();
    assert!(number(&sound["runs"]) >= 32.0 && sound["unsafe_runs"] == 0, "{sound}");

    // A cell that leaves nothing for the errors of its model, on a weak joint.
    desk.edit("cell/cell.toml", "effort-margin = 0.1", "effort-margin = 0");
    desk.edit("cell/cell.toml", "name = \"joint_1\"", "name = \"joint_1\"\neffort = 6000");
    desk.write("find-1.toml", "mine");
    desk.run("scenario search cell --out find-1.toml").refuses(&["exists already"]);
    desk.run("scenario search cell").exits(1).prints(&["UNSAFE", "effort limit", "find-2.toml"]);
    desk.run("scenario run find-2.toml --cell cell").exits(1).prints(&["unsafe: ", "effort limit"]);
    assert_eq!(desk.read("find-1.toml"), "mine");

    desk.edit("cell/cell.toml", "effort-margin = 0", "effort-margin = 0.9");
    desk.edit("cell/cell.toml", "effort = 6000", "effort = 3000");
    desk.run("scenario search cell --seconds 1").refuses(&["never let the arm move"]);
}

#[test]
fn the_manual_and_the_completions_know_the_commands() {
    let desk = Desk::new();
    desk.run("completions bash").exits(0).prints(&["scenario", "--guard"]);
    desk.run("man").exits(0).prints(&[".TH armwarden 1", "Exit codes"]);
    desk.run("man --out pages").exits(0);
    assert!(desk.read("pages/armwarden-scenario-search.1").contains("How long to search"));
}

#[test]
fn a_script_in_a_file_is_scored() {
    let desk = Desk::new();
    desk.write("mine.toml", FOUR_BAD);
    let report = desk.run("scenario run mine.toml --runs 3 --seed 7 --json").exits(0).json();
    assert_has(&report, json!({ "runs": 3, "accuracy": 1.0, "true_positive_rate": 1.0 }));
    assert_has(
        &report,
        json!({ "false_violations": 0, "false_stops": 0, "missed_stops": 0, "unsafe_runs": 0 }),
    );
    assert!(number(&report["simulated_s"]) >= 9.0);
}

#[test]
fn a_failed_expectation_is_a_finding() {
    let desk = Desk::new();
    desk.write("mine.toml", &format!("{FOUR_BAD}expect.shutdown = 'violations-in-a-row'"));
    for command in ["scenario run", "demo"] {
        desk.run(&format!("{command} mine.toml --seed 3")).exits(1).prints(&["FAILED seed 3", "saw none"]);
    }
}

#[test]
fn without_the_guard_the_referee_finds_the_attacks_unsafe() {
    let desk = Desk::new();
    for name in ["jump", "limit-run"] {
        let report = desk.run(&format!("scenario run {name} --guard off --runs 2 --json")).exits(1).json();
        assert_has(&report, json!({ "unsafe_runs": 2 }));
    }
}

#[test]
fn bench_reports_the_cost_of_a_cycle_and_exits_by_its_verdict() {
    let bench = Desk::new().run("bench heavy7 --rounds 1 --json");
    let report = bench.json();
    assert!(number(&report["cycles"]) > 10_000.0);
    assert!((1.0..=number(&report["tick_p999_ns"])).contains(&number(&report["tick_p50_ns"])), "{report}");
    bench.exits(if report["keeps_up"].as_bool().unwrap() { 0 } else { 1 });
}

#[test]
fn bench_times_a_cell_with_a_tracker_while_someone_slows_the_arm() {
    let report = Desk::new().run("bench heavy7-people --rounds 1 --json").json();
    let people = &report["people"];
    assert_has(people, json!({ "capsules": 16, "scan_points": 1000 }));
    assert!(number(&people["slowed"]) > 0.2 && number(&people["cover_p50_ns"]) > 0.0, "{report}");
}
