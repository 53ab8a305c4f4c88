//! No drive is enabled on guessed counts, zeros or brakes, except to commission it.

use std::io::Write;

use serde_json::json;

use crate::harness::{Desk, LiveCell, assert_has};
use crate::verify::{even_times, log, verify};

/// What `run` says when it has taken a cell, and finds none of its buses.
const ADMITTED: &str = "the planner's bus";

/// A desk whose `cell` is no preset's arm, and is as `init` leaves it.
fn fresh() -> Desk {
    let desk = Desk::new();
    desk.write("arm.urdf", &desk.read("cell/heavy7.urdf").replace("\"heavy7\"", "\"mine\""));
    let limits =
        (1..=7).map(|n| format!("  joint_{n}: {{has_acceleration_limits: true, max_acceleration: 0.8}}\n"));
    desk.write("limits.yaml", &format!("joint_limits:\n{}", limits.collect::<String>()));
    std::fs::remove_dir_all(desk.path("cell")).unwrap();
    desk.run("init cell --urdf arm.urdf --limits limits.yaml").exits(0);
    desk.edit("cell/cell.toml", "\"can0\"", "\"absent0\"");
    desk
}

#[test]
fn each_guess_is_named_and_keeps_run_from_starting_until_it_is_set_or_confirmed() {
    let desk = fresh();
    let as_written = desk.read("cell/cell.toml");
    let settings = [
        ("counts-per-turn", "counts-per-turn = 360000", "counts-per-turn = 1048576"),
        ("zero-counts", "zero-counts = 0", "zero-counts = 4711"),
        ("brake-time-ms", "# drive.brake-time-ms", "drive.brake-time-ms"),
    ];
    for (key, default, set) in settings {
        let all_set = settings.iter().fold(as_written.clone(), |text, (_, old, new)| text.replace(old, new));
        desk.write("cell/cell.toml", &all_set.replacen(set, default, 1));
        let guesses = desk.run("check cell --json").exits(0).json()["guesses"].take();
        assert_eq!(guesses.as_array().unwrap().len(), 1, "{guesses}");
        assert!(guesses[0].as_str().unwrap().ends_with(": joint_1"), "{guesses}");
        desk.run("run cell").refuses(&["no drive is enabled on a guess", "--commission", key]);
        desk.edit("cell/cell.toml", "drive.node = 1", "drive.node = 1\ndrive.confirmed = true");
        desk.run("run cell").refuses(&[ADMITTED]);
        desk.write("cell/cell.toml", &all_set);
        desk.run("run cell").refuses(&[ADMITTED]);
    }
}

#[test]
fn verify_and_scenarios_take_guesses_and_say_so() {
    let desk = fresh();
    desk.run("check cell").exits(0).prints(&["GUESSED: the counts", "GUESSED: the zero", "no brake"]);
    verify(&desk, &log(&["q"], even_times()), "").exits(0).logs(&["rests on a guess", "joint_7"]);
    desk.write("job.toml", "format = 1\nseconds = 3\njob = 'random'");
    desk.run("scenario run job.toml --cell cell").exits(0).logs(&["rests on a guess"]);
}

#[test]
fn the_presets_guess_nothing_as_any_release_wrote_them() {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/0.1.0");
    let cells = ["room", "mit"].map(|name| format!("{stored}/{name}"));
    for cell in cells.iter().map(String::as_str).chain(armwarden_config::PRESETS.iter().copied()) {
        assert_eq!(armwarden_config::Cell::load(cell).unwrap().guesses(), [""; 0], "{cell}");
    }
}

#[test]
fn a_guessed_drive_can_be_commissioned_but_only_from_this_host_and_slowly() {
    let desk = Desk::new();
    desk.edit("cell/cell.toml", "node = 5, counts-per-turn = 1_048_576", "node = 5");
    let cell = LiveCell::on_loopback_with(desk);
    let run = format!("run cell --commission --state state --drives {}", cell.drive_bus);
    cell.desk.run(&format!("{run} --planner absent0")).refuses(&["no planner from outside this host"]);

    let mut supervisor = cell.desk.start(&format!("{run} --planner tcp://127.0.0.1:0"));
    let address = supervisor.logged("planner on ");
    supervisor.logged("the control thread has");
    cell.operate("speed full").exits(1).prints(&["reduced mode", "GUESSED: the counts"]);
    let (answers, mut keyboard) = std::io::pipe().unwrap();
    write!(keyboard, "0\n\nyes\n15\n\n").unwrap();
    let commission = format!("commission cell --joints joint_5 --planner {address}");
    cell.desk.start_with_input(&commission, answers.into()).end().exits(0);
    assert_has(&cell.status_in("idle"), json!({ "violations": 0, "reduced": true }));
}
