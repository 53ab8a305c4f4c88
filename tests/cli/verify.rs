//! `verify`, on generated logs and on those of a real KUKA KR300.

use std::f64::consts::TAU;

use serde_json::{Value, json};

use crate::harness::{Desk, Ended, Sheet, assert_has, number};

/// Four seconds at 250 Hz.
pub fn even_times() -> impl Iterator<Item = f64> {
    (0..=1000).map(|step| f64::from(step) * 0.004)
}

/// A log in which all joints move smoothly by 0.5 rad in four seconds, with these kinds of column.
pub fn log(kinds: &[&str], times: impl Iterator<Item = f64>) -> Sheet {
    let numbered = kinds.iter().flat_map(|kind| (1..=7).map(move |joint| format!("{kind}{joint}")));
    let columns: Vec<_> = ["t".into()].into_iter().chain(numbered).collect();
    let row = |t: f64| {
        let mut row = vec![0.5 * (t / 4.0 - (TAU * t / 4.0).sin() / TAU); columns.len()];
        row[0] = t;
        row
    };
    Sheet { rows: times.map(row).collect(), columns }
}

pub fn changed(log: &Sheet, row: usize, column: &str, by: f64) -> Sheet {
    let mut changed = log.clone();
    changed.rows[row][log.column(column)] += by;
    changed
}

pub fn verify(desk: &Desk, log: &Sheet, options: &str) -> Ended {
    desk.write("log.csv", &log.to_csv());
    desk.run(&format!("verify cell log.csv {options}"))
}

#[track_caller]
fn assert_clean(desk: &Desk, log: &Sheet) {
    let report = verify(desk, log, "--json").exits(0).json();
    assert_has(&report, json!({ "samples": log.rows.len(), "violations": 0, "first": null }));
}

/// Assert that a change to one sample is found, at its time and joint.
#[track_caller]
fn assert_found(desk: &Desk, log: &Sheet, row: usize, (kind, joint): (&str, usize), by: f64) -> Value {
    let report = verify(desk, &changed(log, row, &format!("{kind}{joint}"), by), "--json").exits(1).json();
    assert_has(&report, json!({ "first": { "t": log.rows[row][0], "joint": format!("joint_{joint}") } }));
    report
}

#[test]
fn a_plan_is_judged_by_its_positions() {
    let (desk, plan) = (Desk::new(), log(&["q"], even_times()));
    assert_clean(&desk, &plan);
    let report = assert_found(&desk, &plan, 300, ("q", 3), 0.001);
    assert_has(&report, json!({ "violations": 1, "shutdown_t": null }));
    let first = &report["first"];
    assert_has(first, json!({ "rule": "acceleration", "limit": 1.2, "line": 302 }));
    assert!(number(&first["value"]) > 1.2);
    desk.run("verify cell log.csv").exits(1).prints(&["1 violations", "t = 1.2 s, line 302: joint_3"]);
}

#[test]
fn five_bad_samples_in_a_row_give_the_time_of_the_shutdown() {
    let plan = (500..505).fold(log(&["q"], even_times()), |plan, row| changed(&plan, row, "q1", 0.1));
    let report = verify(&Desk::new(), &plan, "--json").exits(1).json();
    assert_has(&report, json!({ "first": { "t": 2.0 }, "shutdown_t": plan.rows[504][0] }));
}

#[test]
fn a_commanded_log_is_judged_by_its_commands_and_by_where_the_arm_was() {
    let (desk, log) = (Desk::new(), log(&["q", "qref", "tau"], even_times()));
    assert_clean(&desk, &changed(&log, 300, "q2", 0.001));
    assert_found(&desk, &log, 300, ("qref", 2), 0.001);
    assert_has(
        &assert_found(&desk, &log, 300, ("q", 2), 2.0),
        json!({ "first": { "rule": "measured-position" } }),
    );
}

#[test]
fn a_measurement_may_be_noisy_but_not_out_of_range_and_cannot_be_flown() {
    let (desk, log) = (Desk::new(), log(&["q", "tau"], even_times()));
    assert_clean(&desk, &changed(&log, 300, "q5", 0.01));
    assert_found(&desk, &log, 300, ("q", 5), 2.0);
    verify(&desk, &log, "--simulate").refuses(&["log.csv", "no commands to simulate"]);
}

#[test]
fn a_log_may_have_uneven_times_or_a_rate_of_its_own_or_start_in_motion() {
    let desk = Desk::new();
    for plan in [
        log(&["q"], even_times().map(|t| t + 0.0015 * (1e4 * t).sin())),
        log(&["q"], even_times().step_by(3)),
        log(&["q"], even_times().skip(400)),
    ] {
        assert_clean(&desk, &plan);
        assert_found(&desk, &plan, 200, ("q", 4), -0.002);
    }
}

#[test]
fn a_log_saved_by_a_spreadsheet_gives_the_same_report() {
    let (desk, plan) = (Desk::new(), changed(&log(&["q"], even_times()), 300, "q3", 0.001));
    let clean = verify(&desk, &plan, "--json").exits(1).json();
    let named = plan.to_csv().replace('q', "Q:joint_");
    desk.write(
        "saved.csv",
        &format!("\u{feff}{}", named.replace(',', ";").replace('.', ",").replace('\n', "\r\n")),
    );
    assert_eq!(desk.run("verify cell saved.csv --json").exits(1).json(), clean);
}

#[test]
fn simulate_flies_the_plan_through_the_supervisor() {
    let (desk, plan) = (Desk::new(), log(&["q"], even_times()));
    let flight = &verify(&desk, &plan, "--simulate --json").exits(0).json()["simulation"];
    assert_has(flight, json!({ "altered_setpoints": 0, "shutdowns": 0, "unsafe_runs": 0 }));
    // The plan peaks at 0.25 rad/s, and the slowest joint may do 1.1.
    assert!((number(&flight["peak_speed"]) - 0.25 / 1.1).abs() < 0.01, "{flight}");

    let jumping = (500..=1000).fold(plan, |plan, row| changed(&plan, row, "q1", 0.3));
    verify(&desk, &jumping, "--simulate").exits(1).prints(&["a shutdown", "stayed within its hard limits"]);
}

#[test]
#[ignore = "needs the shared data"]
fn the_real_kr300_logs_are_clean_and_a_milliradian_in_one_sample_is_found() {
    let desk = Desk::with_shared_data();
    std::fs::remove_dir_all(desk.path("cell")).unwrap();
    let arm = "data/urdf/kr300_ultra_150kg";
    desk.run(&format!("init cell --urdf {arm}.urdf --limits {arm}_joint_limits.yaml")).exits(0);
    desk.run("verify cell data/arm-logs/kr300_a.csv").exits(0);
    // A lie that can be followed within the tolerance is no violation.
    desk.edit("cell/cell.toml", "tolerance = 0.01", "tolerance = 0");

    for name in ["data/arm-logs/kr300_a.csv", "data/arm-logs/kr300_b.csv"] {
        let report = desk.run(&format!("verify cell {name} --simulate --json")).exits(0).json();
        assert_has(&report, json!({ "samples": 2501, "violations": 0 }));

        let exact = Sheet::parse(&desk.read(name));
        let mut rounded = exact.clone();
        for column in (1..=6).map(|joint| exact.column(&format!("qref{joint}"))) {
            for row in &mut rounded.rows {
                row[column] = ((row[column].to_degrees() * 1e3).round() / 1e3).to_radians();
            }
        }
        for log in [exact, rounded] {
            assert_clean(&desk, &log);
            for (row, by) in [(10, 1e-3), (617, -1e-3), (1250, 1e-3), (1903, -1e-3), (2500, 1e-3)] {
                for joint in 1..=6 {
                    assert_has(
                        &assert_found(&desk, &log, row, ("qref", joint), by),
                        json!({ "violations": 1 }),
                    );
                }
            }
        }
    }
}

#[test]
fn a_log_that_ends_in_motion_is_flown_and_then_braked() {
    let half = log(&["q"], even_times().take(500));
    let report = verify(&Desk::new(), &half, "--simulate --json").exits(0).json();
    assert_has(&report, json!({ "simulation": { "false_violations": 0, "shutdowns": 0, "unsafe_runs": 0 } }));
}

#[test]
fn degrees_are_refused_by_name_and_a_jump_as_far_is_a_violation() {
    let desk = Desk::new();
    let log = |q: fn(f64) -> f64| {
        let rows = (0..500).map(|n| f64::from(n) / 250.0).map(|t| format!("{t},{},0,0,0,0,0,0\n", q(t)));
        format!("t,q1,q2,q3,q4,q5,q6,q7\n{}", String::from_iter(rows))
    };
    desk.write("degrees.csv", &log(|t| 2.0 * t.powi(3)));
    desk.run("verify cell degrees.csv").refuses(&["degrees.csv, line 419", "joint_1", "as degrees"]);
    desk.write("jump.csv", &log(|t| if t < 1.0 { 0.0 } else { 16.0 }));
    desk.run("verify cell jump.csv").exits(1);
}
