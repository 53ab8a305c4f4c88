//! From a user's device files to a supervised arm, and the operator's part in that.

use std::io::Write;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Desk, LiveCell, assert_has, number};

const CAN_LOG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/can_log.py");

pub fn init(desk: &Desk, name: &str, options: &str) -> String {
    desk.write("limits.yaml", &limits());
    let notes = desk
        .run(&format!("init {name} --urdf cell/heavy7.urdf --limits limits.yaml {options}"))
        .exits(0)
        .stdout;
    notes + &desk.read(&format!("{name}/cell.toml"))
}

fn limits() -> String {
    let joint = |n| format!("  joint_{n}: {{ has_acceleration_limits: true, max_acceleration: 0.8 }}\n");
    format!("joint_limits:\n{}", (1..=7).map(joint).collect::<String>())
}

/// The lines of a file that are no comments.
fn settings(text: &str) -> String {
    text.lines().map(|line| line.split('#').next().unwrap()).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_recorded_boot_gives_nodes_and_pdos_and_never_allows_a_side_door() {
    let desk = Desk::new();
    let boot = |node: u8| {
        let writes = [
            "2F60600009000000",                                                    // csv
            "2F00160000000000 2300160110004060 230016022000FF60 2F00160002000000", // RPDO1
            "2F98600011000000",                                                    // a homing method
            "237C600010270000 2F02460001000000 2B72600001000000 2300200007000000",
        ];
        let exchange = |data: &str| {
            format!(
                "can0 {:03X}#{data}\ncan0 {:03X}#60{}00000000\n",
                0x600 + u16::from(node),
                0x580 + u16::from(node),
                &data[2..8]
            )
        };
        writes.join(" ").split(' ').map(exchange).collect::<String>()
    };
    desk.write("boot.log", &(11..=17).map(boot).collect::<String>());
    let written = init(&desk, "mine", "--device boot.log");
    let cell = settings(&desk.read("mine/cell.toml"));
    for part in ["node = 11", "node = 17", "mode = \"csv\"", "0x60FF_0020", "allow-writes = [\"6098:00\"]"] {
        assert!(cell.contains(part), "{part} is not in {written}");
    }
    assert!(
        ["607C", "4602", "6072", "2000"].iter().all(|door| !cell.contains(door) && written.contains(door))
    );
    desk.run("check mine").exits(0).prints(&["cyclic synchronous velocity"]);
}

#[test]
fn a_recorded_sync_gives_the_cycle_though_it_jitters_or_is_not_round() {
    let desk = Desk::new();
    for (name, seconds, cycle) in [("round", 0.008, "cycle-ms = 8"), ("odd", 1.0 / 300.0, "cycle-ms = 3.333")]
    {
        let sync =
            |n: u32| format!("({:.6}) can0 080#\n", 1.0 + f64::from(n) * seconds + f64::from(n % 3) * 1e-4);
        desk.write("sync.log", &String::from_iter((0..=900).map(sync)));
        let written = init(&desk, name, "--device sync.log");
        assert!(written.contains(cycle), "{written}");
    }
}

#[test]
fn a_bus_yml_gives_scales_and_zeros_and_files_of_one_name_are_kept_apart() {
    let desk = Desk::new();
    let node =
        |n: u8| format!("  joint_{n}: {{ node_id: {n}, offset_pos_to_dev: {n}00, dcf: {n}/drive.eds }}\n");
    desk.write("bus.yml", &format!("nodes:\n{}", (1..=7).map(node).collect::<String>()));
    for n in 1..=7 {
        std::fs::create_dir(desk.path(&n.to_string())).unwrap();
        desk.write(&format!("{n}/drive.eds"), &format!("[1000]\nDataType=7\nDefaultValue={n}\n"));
    }
    let cell = settings(&init(&desk, "mine", "--device bus.yml"));
    for part in ["counts-per-turn = 6283.185", "zero-counts = 300", "device = \"node-7-drive.eds\""] {
        assert!(cell.contains(part), "{part} is not in {cell}");
    }
}

#[test]
fn a_stop_that_a_suspended_supervisor_cannot_take_says_to_use_the_hardware_stop() {
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise();
    supervisor.process.signal(Signal::STOP);
    let mut stop = cell.desk.start("stop --state state");
    stop.logged("USE THE HARDWARE STOP");
    supervisor.process.signal(Signal::CONT);
    stop.end().exits(0).prints(&["latched"]);
}

#[test]
fn a_device_file_with_a_bad_field_is_refused_with_its_line() {
    let desk = Desk::new();
    desk.write("drive.eds", "[1000]\nDataType=7\n\n[1600sub1]\nDataType=7\nDefaultValue=0xGG\n");
    desk.write("limits.yaml", &limits());
    desk.run("init mine --urdf cell/heavy7.urdf --limits limits.yaml --device drive.eds").refuses(&[
        "drive.eds:6",
        "DefaultValue",
        "no whole number",
    ]);
    assert!(!desk.path("mine").exists());
}

#[test]
#[ignore = "needs the shared data"]
fn every_real_device_file_and_log_gives_a_cell_that_loads() {
    let desk = Desk::with_shared_data();
    let files =
        ["data/eds", "data/can-logs"].into_iter().flat_map(|folder| desk.path(folder).read_dir().unwrap());
    let files: Vec<_> =
        files.map(|file| file.unwrap().path()).filter(|path| !path.ends_with("SOURCE.md")).collect();
    assert!(files.len() >= 12);
    // With a cycle of 50 ms, the links' margins leave room only for slow moves.
    desk.write("short.toml", "format = 1\nseconds = 3\npace = 0.5");
    for (number, file) in files.iter().enumerate() {
        let written = init(&desk, &format!("cell{number}"), &format!("--device {}", file.display()));
        // Its simulated drives boot, or `check` says why they will not.
        let checked = desk.run(&format!("check cell{number}")).prints(&["joint_7"]);
        let flown = desk.run(&format!("scenario run short.toml --cell cell{number}"));
        assert!(
            flown.code == Some(0) || checked.stdout.contains("the drive of"),
            "{written}\n{}",
            flown.stdout
        );
        let is = |maker: &str| file.to_string_lossy().contains(maker);
        assert_eq!(
            settings(&written).contains("mode = \"ip\""),
            is("Schunk") || is("prbt") || is("cia402_slave") || is("robot_control"),
            "{written}"
        );
        assert_eq!(written.contains("does not offer"), is("faulhaber"), "{written}");
        let lacks_stop_options = ["Schunk", "prbt", "ZeroErr", "Yiyou", "faulhaber"].into_iter().any(is);
        assert_eq!(checked.stdout.contains("stops-by-itself"), lacks_stop_options, "{}", checked.stdout);
    }
}

#[test]
#[ignore = "needs the shared data, and python3 with tests/requirements.txt"]
fn real_logs_have_the_frames_that_python_can_finds() {
    let desk = Desk::with_shared_data();
    let read = |log: &str| desk.spawn(Command::new("python3").args([CAN_LOG, log])).end().exits(0).stdout;
    for log in ["canopen_startup_pcan2.trc", "format_sample_logfile.asc"] {
        desk.run(&format!("replay data/can-logs/{log} --export {log}.log")).exits(0);
        let theirs = read(&format!("data/can-logs/{log}"));
        assert!(theirs.lines().count() > 10, "{theirs}");
        assert_eq!(read(&format!("{log}.log")), theirs);
    }
    // python-can cannot read what candump shows on a terminal, so those frames are counted.
    let screen = "data/can-logs/ros2_canopen_roboteq.candump.txt";
    desk.run(&format!("replay {screen} --export screen.log")).exits(0);
    assert_eq!(read("screen.log").lines().count(), desk.read(screen).matches('[').count());
}

#[test]
fn maintenance_is_granted_at_rest_and_ends_latched() {
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise();
    cell.operate("maintain --minutes 31").refuses(&["1..=30"]);
    cell.operate("maintain --minutes 2").exits(0).prints(&["maintenance", "NO guard"]);
    assert_has(
        &cell.operate("maintain --end --json").exits(0).json(),
        json!({ "cause": "maintenance-over" }),
    );
    cell.status_in("latched");
    cell.operate("reset").exits(0);
    let _planner = cell.set_in_motion(&supervisor);
    cell.operate("maintain").exits(1).logs(&["not granted", "idle"]);
}

#[test]
fn an_arm_without_brakes_holds_after_a_stop_until_the_operator_lets_go() {
    let cell = LiveCell::on_loopback_with(Desk::new().with_preset("openarm"));
    let supervisor = cell.supervise();
    let _planner = cell.set_in_motion(&supervisor);
    cell.operate("release --supported").exits(1).logs(&["not released"]);
    let is = |status: &serde_json::Value, state: &str| {
        (0..7).all(|j| status["joints"][j]["measured"]["state"] == state)
    };
    assert!(is(&cell.operate("stop --json").exits(0).json(), "operation-enabled"));
    cell.operate("release").refuses(&["--supported"]);
    assert!(is(&cell.operate("release --supported --json").exits(0).json(), "switch-on-disabled"));
}

#[test]
fn commissioning_proves_a_joint_or_says_what_to_set() {
    let cell = LiveCell::on_network("tcp");
    let supervisor = cell.supervise();
    let commission = |joint: &str, before: &str, after: &str| {
        let (answers, mut keyboard) = std::io::pipe().unwrap();
        write!(keyboard, "{before}\n\nyes\n{after}\n\n").unwrap();
        let arguments = format!("commission cell --joints {joint} --planner {}", supervisor.planner_bus);
        cell.desk.start_with_input(&arguments, answers.into()).end()
    };
    commission("joint_5", "0,3", "15°")
        .exits(0)
        .logs(&["joint_5: positive is", "nudge"])
        .prints(&["right", "as the cell says"]);
    commission("joint_7", "0", "-15").exits(1).prints(&[
        "WRONG",
        "`counts-per-turn = -1048576`",
        "NOT proven",
    ]);
    assert_has(&cell.status_in("idle"), json!({ "violations": 0 }));
    // Each time that a brake closes or opens, its joint sinks a little.
    assert!(cell.end_safe().iter().all(|q| q.abs() < 0.015));
}

#[test]
fn an_onlooker_tells_what_it_would_have_done_and_logs_what_learn_takes() {
    let cell = LiveCell::on_loopback();
    let mut onlooker =
        cell.desk.start(&format!("run cell --observe --json --state state --drives {}", cell.drive_bus));
    onlooker.logged("Nothing is sent");
    let plan = |options: &str| cell.desk.run(&format!("sim planner cell --bus {} {options}", cell.drive_bus));
    plan("--seconds 8").exits(0);
    cell.desk.write(
        "jump.toml",
        "format = 1\nseconds = 1\ninject = [{ at = 0.5, do = 'jump', size = [0.05, 0.05] }]",
    );
    plan("--scenario jump.toml");

    let report = onlooker
        .end_with(Signal::INT)
        .exits(1)
        .logs(&["would be: bad setpoint 1/5", "would be: controlled shutdown"])
        .json();
    assert_has(&report, json!({ "violations": 5, "shutdowns": 1, "denied_frames": 0 }));
    assert!(number(&report["setpoints"]) > 400.0, "{report:#}");
    let log = report["logs"][0].as_str().unwrap();
    assert_has(
        &cell.desk.run(&format!("verify cell {log} --json")).exits(0).json(),
        json!({ "violations": 0 }),
    );
    cell.desk.run(&format!("learn cell {log}")).exits(0);
}
