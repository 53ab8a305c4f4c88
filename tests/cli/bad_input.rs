//! Bad input ends with exit code 2, and a message with the place, the cause and the remedy.

use crate::harness::Desk;

/// Every command that loads a cell.
const READERS: [&str; 8] = [
    "check cell",
    "verify cell log.csv",
    "run cell",
    "bench cell",
    "demo --cell cell",
    "scenario run jump --cell cell",
    "sim drives cell --bus absent1",
    "sim planner cell --bus absent0",
];

#[track_caller]
fn assert_refused_by_all(file: &str, edits: &[(&str, &str)], phrases: &[&str]) {
    let desk = Desk::new();
    edits.iter().for_each(|(old, new)| desk.edit(&format!("cell/{file}"), old, new));
    READERS.iter().for_each(|command| desk.run(&format!("{command} --json")).refuses(phrases));
}

#[test]
fn a_broken_cell() {
    let refused = |old, new, phrases: &[&str]| assert_refused_by_all("cell.toml", &[(old, new)], phrases);
    refused("\"heavy7\"", "\"heavy7", &["cell/cell.toml:5:", "expected `\"`"]);
    refused("[robot]\n", "[robot]\nbase-rpy = [180, 0, 0]\n", &["cell/cell.toml:", "`base-rpy`", "degrees"]);
    refused("format = 1", "format = 2", &["cell/cell.toml:4:", "format 2 is newer", "upgrade"]);
    refused("stop-after", "stop-afetr", &["cell/cell.toml:", "unknown key", "did you mean `stop-after`"]);
    refused(
        "speed = 1.1",
        "speed = nan",
        &["cell/cell.toml:19:", "joint_1", "`speed` is NaN", "must be from"],
    );
    refused("\"joint_3\"", "\"joint_33\"", &["no moving joint", "did you mean `joint_3`"]);
}

#[test]
fn a_broken_urdf() {
    let refused = |old, new, phrases: &[&str]| assert_refused_by_all("heavy7.urdf", &[(old, new)], phrases);
    refused("</robot>", "", &["cell/heavy7.urdf", "not well-formed", "export it again"]);
    refused("\"30000\"", "\"NaN\"", &["cell/heavy7.urdf: line", "joint_1", "NaN", "write a finite number"]);
    refused("<child link=\"link_3\"", "<child link=\"link_33\"", &["link_33", "not defined", "add the link"]);
}

#[test]
fn a_required_limit_that_neither_file_gives() {
    let accelerations = [("acceleration = 1.0, ", ""), ("acceleration = 1.5, ", "")];
    assert_refused_by_all("cell.toml", &accelerations, &["add them", "joint_1: `job.acceleration`"]);
    assert_refused_by_all(
        "heavy7.urdf",
        &[("\"30000\"", "\"0\"")],
        &["0 means unknown", "joint_1: `effort`"],
    );

    let desk = Desk::new();
    desk.run("init mine --urdf cell/heavy7.urdf").refuses(&[
        "none is guessed",
        "--limits",
        "max_acceleration",
    ]);
    assert!(!desk.path("mine").exists());
}

#[test]
fn a_write_that_would_void_the_guard() {
    let desk = Desk::new();
    desk.edit("cell/cell.toml", "allow-writes = []", "allow-writes = ['607C:0']");
    let port = "socketcand-listen://127.0.0.1:0";
    for command in ["check cell".into(), format!("run cell --planner {port} --drives {port}")] {
        desk.run(&command).refuses(&["`allow-writes` lists 607C:0", "remove it"]);
    }
}

#[test]
fn a_bus_that_is_missing_or_makes_no_sense() {
    let desk = Desk::new();
    // The remedy is `sudo modprobe` or `sudo ip link add`, by what the kernel lacks.
    desk.run("run cell").refuses(&["the planner's bus", "absent0", "`sudo "]);
    desk.run("run cell --planner socketcand-listen://127.0.0.1:0").refuses(&["the drives' bus", "absent1"]);
    desk.run("sim drives cell --bus absent1").refuses(&["absent1", "`sudo "]);
    desk.run("run cell --drives absent0").refuses(&["both on absent0", "its own bus"]);
    desk.run("run cell --drives tcp://localhost").refuses(&["not a bus", "socketcand://HOST:PORT/NAME"]);
}

#[test]
fn a_name_that_leads_nowhere() {
    let desk = Desk::new();
    desk.run("check nowhere").refuses(&["nowhere: no such cell", "armwarden init"]);
    desk.run("init mine --preset heavy8").refuses(&["no such preset", "did you mean `heavy7`"]);
    desk.run("scenario run nothing").refuses(&["nothing", "one of healthy"]);
    desk.run("verify cell none.csv").refuses(&["none.csv", "give the path"]);
    for command in ["status", "stop", "reset"] {
        desk.run(command).refuses(&["no supervisor answers", "start `armwarden run`"]);
    }
}

#[test]
fn a_broken_log() {
    let desk = Desk::new();
    let start = "t,q1,q2,q3,q4,q5,q6,q7\n0,0,0,0,0,0,0,0\n";
    for (text, phrases) in [
        (
            format!("{start}1,0,NaN,0,0,0,0,0"),
            ["log.csv, line 3, column 3", "not a finite number", "correct it"],
        ),
        (format!("{start}0,0,0,0,0,0,0,0"), ["log.csv, line 3, column 1", "is not after", "in order"]),
        ("t,q1,q2\n0,0,0".into(), ["log.csv, line 1", "only 2 of the arm's 7", "add `q3`"]),
        ("t,q1,q2,q3,q4,q5,q6,q7".into(), ["log.csv", "no rows", "whole table"]),
    ] {
        desk.write("log.csv", &text);
        desk.run("verify cell log.csv").refuses(&phrases);
    }
}

#[test]
fn a_broken_table_of_states_or_a_wrong_tip() {
    let desk = Desk::new();
    desk.write("states.csv", "q:joint_1,v:joint_1,a:joint_1\n0,inf,0\n");
    let command = "dynamics cell/heavy7.urdf states.csv";
    desk.run(command).exits(2).logs(&["states.csv, line 2", "`v:joint_1`", "not a finite number"]);
    desk.run(&format!("{command} --tip hand")).refuses(&["no link named `hand`", "give --tip"]);
}

#[test]
fn a_broken_script() {
    let desk = Desk::new();
    for (text, phrases) in [
        ("seconds = nan", ["`seconds` is NaN", "must be from"]),
        ("seconds = 3\npase = 1", ["unknown field `pase`", "`pace`"]),
        ("seconds = 3\ninject = [{ at = 1, do = 'explode' }]", ["`explode`", "`burst`"]),
    ] {
        desk.write("mine.toml", &format!("format = 1\n{text}"));
        desk.run("scenario run mine.toml").logs(&["mine.toml"]).refuses(&phrases);
    }
    desk.run("sim planner cell --bus absent0 --scenario emergency-stop")
        .refuses(&["use `armwarden scenario run`"]);
}

#[test]
fn text_from_a_file_cannot_steer_the_terminal() {
    let desk = Desk::new();
    desk.write("log.csv", "t,q1,q2,q3,q4,q5,q6,q7\n0,\u{1b}[2J,0,0,0,0,0,0\n");
    let refusal = desk.run("verify cell log.csv").exits(2).logs(&["[2J"]);
    assert!(!refusal.stderr.contains('\u{1b}'));
    desk.edit("cell/cell.toml", "stop-after", r#""\u001b[2J""#);
    assert!(!desk.run("check cell").exits(2).logs(&["[2J"]).stderr.contains('\u{1b}'));
}
