//! Reading `cell.toml`: the values that come out, and what a user is told about a bad file.

use std::collections::BTreeSet;
use std::f64::consts::TAU;
use std::fs;

use armwarden_config::{Cell, CellError, Limits, MAX_SETTINGS_BYTES, Source};

const TOML: &str = include_str!("data/cell.toml");
const URDF: &str = include_str!("data/picker.urdf");
const INF: f64 = f64::INFINITY;

fn cell(toml: &str, urdf: &str) -> Result<Cell, CellError> {
    Cell::from_source(Source { toml: toml.into(), urdf: urdf.into(), ..Source::default() })
}

fn picker() -> Cell {
    cell(TOML, URDF).unwrap()
}

/// The sample with `lines` added after the line `anchor`.
fn after(anchor: &str, lines: &str) -> String {
    assert!(TOML.contains(anchor));
    TOML.replacen(anchor, &format!("{anchor}\n{lines}"), 1)
}

fn at_top(lines: &str) -> String {
    after("format = 1", lines)
}

fn in_robot(lines: &str) -> String {
    after("[robot]", lines)
}

fn in_joint(name: &str, lines: &str) -> String {
    after(&format!("name = \"{name}\""), lines)
}

#[track_caller]
fn assert_refused(toml: &str, line: usize, words: &str) {
    let error = cell(toml, URDF).map(|cell| cell.name).unwrap_err();
    assert!(error.to_string().starts_with(&format!("cell.toml:{line}:")), "{error}");
    assert!(error.message.contains(words), "{error}");
}

#[test]
fn each_limit_comes_from_the_file_that_gives_it() {
    let limits = |[lower, upper, speed, acceleration, jerk]: [f64; 5]| Limits {
        lower,
        upper,
        speed,
        acceleration,
        jerk,
    };
    let expected = [
        ([0.5, 2.5, 1.0, 2.0, 20.0], [0.5, 2.5, 1.0, 2.0, INF], 900.0),
        ([-1.57, 1.2, 2.0, 6.0, 40.0], [-1.0, 1.2, 1.5, 4.0, 40.0], 300.0),
        ([-2.0, 2.0, 2.5, 5.0, 50.0], [-2.0, 2.0, 2.5, 5.0, INF], 100.0),
        ([-INF, INF, 3.0, 9.0, 90.0], [-INF, INF, 3.0, 9.0, INF], 20.0),
    ];
    let found: Vec<_> = picker().joints.iter().map(|joint| (joint.hard, joint.job, joint.effort)).collect();
    assert_eq!(found, expected.map(|(hard, job, effort)| (limits(hard), limits(job), effort)));
}

#[test]
fn drives_and_friction_have_their_defaults() {
    let cell = picker();
    let summary = |index: usize| {
        let (unit, drive) = (cell.joints[index].unit(), cell.joints[index].drive);
        (unit, drive.node, drive.counts_per_unit, drive.following_error, drive.rated_effort, drive.brake_time)
    };
    assert_eq!(summary(0), ("m", 1, 1e6, 0.002, 450.0, None));
    assert_eq!(summary(1), ("rad", 2, 360_000.0 / TAU, 0.01, 150.0, None));
    let shoulder = &cell.model.bodies()[1];
    assert_eq!((shoulder.coulomb_friction, shoulder.viscous_friction), (4.0, 3.0));
    assert_eq!((cell.tip.as_str(), &cell.home()[..4]), ("hand", &[0.7, 0.0, 0.0, 0.0][..]));
}

#[test]
fn the_base_pose_and_the_payload_reach_the_model() {
    let holding = |toml: &str| cell(toml, URDF).unwrap().model.gravity(&Default::default())[1];
    let upside_down = in_robot("base-rpy = [3.141592653589793, 0, 0]");
    assert!((holding(&upside_down) + holding(TOML)).abs() < 1e-9);
    let loaded = at_top("payload = { mass = 10, centre = [0.1, 0, 0] }");
    assert!((holding(&loaded) - holding(TOML) + 98.1).abs() < 1e-9);
}

#[test]
fn allowed_writes_are_hexadecimal() {
    let toml = at_top(r#"planner.allow-writes = ["6098:0", "0x20C2:0x10", "6098:00"]"#);
    let allowed = cell(&toml, URDF).unwrap().settings.planner.access.allow_writes;
    assert_eq!(allowed.iter().map(|it| (it.index, it.sub)).collect::<Vec<_>>(), [(0x20C2, 16), (0x6098, 0)]);
}

#[test]
fn an_unknown_key_gets_its_place_and_the_nearest_valid_one() {
    let error = cell(&at_top("planner = { synchronized = false }"), URDF).unwrap_err().to_string();
    assert!(
        error.starts_with("cell.toml:2:13: unknown key `synchronized`; did you mean `synchronised`?"),
        "{error}"
    );
    assert_refused(&at_top("Cycle_MS = 4"), 2, "did you mean `cycle-ms`?");
    assert_refused(&in_joint("rail", "job.sped = 1"), 12, "did you mean `speed`?");
}

#[test]
fn another_format_is_refused_before_its_keys() {
    assert_refused(&TOML.replace("format = 1", "format = 2\nzones = []"), 1, "format 2 is newer");
    assert!(cell("", URDF).unwrap_err().message.contains("`format = 1`"));
}

#[test]
fn bad_settings_are_refused_at_their_line() {
    let too_many = format!("planner.allow-writes = {:?}", ["6081:0"; 33]);
    for (line, words) in [
        ("cycle-ms = nan", "`cycle-ms` is NaN"),
        ("cycle-ms = 0.004", "from 0.5 to 100"),
        ("cycle-ms = \"4\"", "expected a number"),
        ("guard.stop-after = 17", "from 1 to 16"),
        ("guard.stop-after = 2", "later than `stop-after`"),
        ("guard.window = 20", "fit in the `window`"),
        ("guard.effort-margin = -0.1", "from 0.0"),
        ("planner.buffer-ms = inf", "is inf"),
        ("planner.silence-ms = 8", "outlast the buffer"),
        ("planner.bus = \"can1\"", "share a bus"),
        ("planner.allow-writes = [\"6081\"]", "not an object"),
        ("planner.allow-writes = [\"6081:100\"]", "not an object"),
        (&too_many, "the most is 32"),
        ("drives.watchdog-ms = 4", "three cycles"),
        ("payload = { mass = -1, centre = [0, 0, 0] }", "`mass` is -1"),
        ("payload = { mass = 1, centre = [0, 0, 0, 0] }", "takes 3 numbers, not 4"),
        ("payload = { mass = 1, centre = [0, 0, 0], link = \"claw\" }", "no link \"claw\""),
        ("payload = { mass = 1, centre = [0, 0, 0], inertia = [-1, 0, 0, 1, 0, 1] }", "inertia"),
    ] {
        assert_refused(&at_top(line), 2, words);
    }
    assert_refused(&in_robot("base-xyz = [0, nan, 0]"), 5, "`base-xyz` is NaN");
    assert_refused(&in_robot("tip = \"claw\""), 5, "no link \"claw\"");
}

#[test]
fn bad_joints_are_refused_at_their_line() {
    for (line, words) in [
        ("hard.speed = 1.1", "rail: `speed` is 1.1, beyond the URDF's 1"),
        ("hard.lower = 0.4", "beyond the URDF's 0.5"),
        ("effort = 901", "beyond the URDF's 900"),
        ("job.upper = 2.6", "beyond the hard limit of 2.5"),
        ("job.jerk = inf", "is inf"),
        ("job.speed = 0", "`speed` is 0"),
        ("rotor-inertia = -1", "`rotor-inertia` is -1"),
        ("drive.node = 127", "belongs to the supervisor"),
        ("drive.node = 128", "from 1 to 127"),
        ("drive.counts-per-turn = 4096", "`drive.counts-per-metre`"),
        ("drive.counts-per-metre = -1e9", "32 bits"),
        ("drive.zero-counts = 2147000000", "32 bits"),
        ("drive.following-error = 1", "no range"),
    ] {
        assert_refused(&in_joint("rail", line), 12, words);
    }
    assert_refused(&in_joint("rail", "job.lower = 2\njob.upper = 1"), 10, "is empty");
    assert_refused(&in_joint("wrist", "drive.node = 1"), 26, "belongs to rail");
    assert_refused(&in_joint("wrist", "job.lower = 0"), 24, "wrist: `hard.lower` and `hard.upper`");
    for (name, words) in [("rail", "twice"), ("Wrist", "did you mean `wrist`?"), ("thumb", "mimics")] {
        assert_refused(&TOML.replace("wrist", name), 25, words);
    }
    assert_refused(&after("[locked]", "rail = 1"), 8, "both locked");
    assert_refused(&TOML.replace("finger = 0.02", ""), 7, "`finger` is 0.0, but must be from 0.01");
}

#[test]
fn every_missing_limit_is_named() {
    let toml =
        TOML.replace("job.acceleration = 2", "").replace("speed = 2.5,", "").replace("effort = 100", "");
    assert_refused(&toml, 10, "\n  rail: `job.acceleration`\n  elbow: `job.speed`, `effort`");
}

#[test]
fn control_characters_are_refused() {
    for (old, new) in
        [("\"picker\"", r#""a\u001b[2J""#), ("\"rail\"", r#""a\nb""#), ("effort", r#""\u001b""#)]
    {
        assert!(cell(&TOML.replace(old, new), URDF).is_err(), "{new}");
    }
}

#[test]
fn useless_inertias_need_a_kinematic_cell() {
    let with_masses = |masses: [&str; 4]| {
        let replace =
            |urdf: String, (old, new)| urdf.replace(&format!("value=\"{old}\""), &format!("value=\"{new}\""));
        ["20", "8", "4", "1"].into_iter().zip(masses).fold(URDF.to_owned(), replace)
    };
    for (masses, words) in [(["20", "0", "4", "1"], "move: shoulder"), (["0.01"; 4], "placeholders")] {
        let urdf = with_masses(masses);
        let error = cell(TOML, &urdf).unwrap_err().message;
        assert!(error.contains(words) && error.contains("`kinematic-only = true`"), "{error}");
        let kinematic = cell(&in_robot("kinematic-only = true").replace("effort = 100", ""), &urdf).unwrap();
        assert_eq!(kinematic.joints[2].effort, INF);
        assert!(kinematic.waived()[0].contains("kinematic only"));
    }
}

#[test]
fn notes_name_the_joints_that_they_concern() {
    let notes = cell(&TOML.replace("effort = 100", "effort = 9"), URDF).unwrap().notes();
    let starts = [
        "elbow: gravity alone takes up to 8.9 N m",
        "rail, elbow, wrist: no room between the job's speed",
        "rail, elbow, wrist: no room between the job's acceleration",
        "shoulder: no room between the job's jerk",
        "rail, shoulder, elbow: the job's range ends within",
        "rail, elbow, wrist: there is no job jerk",
        "Every joint: there is no brake",
    ];
    assert_eq!(notes.len(), starts.len(), "{notes:#?}");
    assert!(notes.iter().zip(starts).all(|(note, start)| note.starts_with(start)), "{notes:#?}");
}

#[test]
fn the_fingerprint_ignores_how_a_cell_is_written() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let same = [
        cell(&windows(TOML), &windows(URDF)),
        cell(&at_top("# A remark.\ncycle-ms = 4.0"), URDF),
        cell(&in_joint("rail", "job.speed = 1\nrotor-inertia = -0.0"), URDF),
    ];
    // Recordings hold fingerprints, so this one must not change unnoticed.
    let pinned = "2e0c43a26922e88b8ab3e9cef79b7b253e18caf7fa970f8780e8e9b09077ba38";
    assert_eq!(cell(&at_top("drives.watchdog-ms = 200"), URDF).unwrap().fingerprint(), pinned);
    assert!(same.into_iter().all(|cell| cell.unwrap().fingerprint() == picker().fingerprint()));
}

#[test]
fn the_fingerprint_changes_with_any_value() {
    let top = ["cycle-ms = 5", "guard.window = 51", "planner.synchronised = false", "drives.bus = \"can2\""];
    let robot =
        ["tip = \"forearm\"", "base-rpy = [0, 0, 1]", "base-xyz = [0, 0, 1]", "kinematic-only = true"];
    let joint = ["rotor-inertia = 1", "job.speed = 0.9", "drive.brake-time-ms = 80", "drive.zero-counts = 1"];
    let other =
        [TOML.into(), TOML.replace("0.02", "0.03"), at_top("payload = { mass = 1, centre = [0, 0, 0] }")];
    let tomls = [top.map(at_top), robot.map(in_robot), joint.map(|line| in_joint("rail", line))].concat();
    let cells = tomls.iter().chain(&other).map(|toml| cell(toml, URDF));
    let cells = cells.chain([cell(TOML, &URDF.replace("0.4 0 0", "0.41 0 0"))]);
    assert_eq!(cells.map(|cell| cell.unwrap().fingerprint()).collect::<BTreeSet<_>>().len(), 16);
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let error = || Cell::load(dir.path().to_str().unwrap()).unwrap_err().to_string();
    assert!(error().contains(
        "cell.toml: no such cell; name a preset (heavy7, heavy7-job, heavy7-people, heavy7-room, openarm)"
    ));
    for (name, bytes, words) in [
        ("cell.toml", vec![b'#'; MAX_SETTINGS_BYTES + 1], "limit of 1 MiB"),
        ("cell.toml", vec![0xff, 0xfe], "save it as UTF-8"),
        ("cell.toml", [&b"format = "[..], &[b'['; 100_000]].concat(), "cell.toml:1:"),
        ("cell.toml", TOML.into(), "picker.urdf: cannot be read"),
        ("picker.urdf", URDF[..400].into(), "picker.urdf: "),
    ] {
        fs::write(dir.path().join(name), bytes).unwrap();
        assert!(error().contains(words), "{}", error());
    }
}
