//! `commission --measure` through the binary, with drives that count in another way than their cell says.

use std::f64::consts::TAU;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use armwarden_canbridge::bus;
use armwarden_config::Cell;

use crate::harness::{Desk, LiveCell, number};

/// The drive's own.
const COUNTS_PER_TURN: f64 = 1_048_576.0;

#[test]
fn what_cannot_be_measured_or_written_is_refused_at_once() {
    let desk = Desk::new();
    desk.run("commission heavy7 --measure").refuses(&["a preset cannot be changed", "init"]);
    desk.run("commission cell --measure --joints elbow").refuses(&["no joint \"elbow\""]);
    desk.run(
        "commission cell --measure --drives socketcand-listen://127.0.0.1:0 --planner tcp://127.0.0.1:0",
    )
    .refuses(&["cannot be used with"]);
    let desk = desk.with_preset("openarm");
    desk.run("commission cell --measure --drives socketcand-listen://127.0.0.1:0")
        .refuses(&["without --measure"]);

    let desk = Desk::new();
    desk.write("latch.json", r#"{"format":1,"memory":"powered"}"#);
    desk.run("commission cell --measure --state .").refuses(&["The arm is latched", "run out"]);

    let cell = LiveCell::on_loopback();
    let _supervisor = cell.supervise();
    cell.operate(&format!("commission cell --measure --drives {}", cell.drive_bus))
        .refuses(&["another supervisor"]);
}

#[test]
#[ignore = "takes two minutes on the real clock"]
fn a_joint_with_a_wrong_scale_sign_and_zero_is_measured_and_its_cell_mended() {
    let cell = LiveCell::on_loopback();
    let mut file: toml::Table = cell.desk.read("cell/cell.toml").parse().unwrap();
    let wrong = [("counts-per-turn".into(), (-360_000).into()), ("zero-counts".into(), 50_000.into())];
    file["joint"][6]["drive"].as_table_mut().unwrap().extend(wrong);
    cell.desk.write("cell/cell.toml", &file.to_string());
    cell.desk.run("check cell").prints(&["every joint: only stated"]);

    let (counts, mut drives) =
        (Arc::new(AtomicI32::new(0)), bus::open(&cell.drive_bus.parse().unwrap()).unwrap());
    let seen = Arc::downgrade(&counts);
    thread::spawn(move || {
        while let Some(counts) = seen.upgrade() {
            bus::wait(&[&*drives], Duration::from_millis(20));
            for frame in std::iter::from_fn(|| drives.receive().ok()?).filter(|frame| frame.id == 0x187) {
                counts.store(i32::from_le_bytes(frame.data[2..6].try_into().unwrap()), Relaxed);
            }
        }
    });
    let arguments = format!(
        "commission cell --measure --json --joints joint_7 --state state --drives {}",
        cell.drive_bus
    );
    let mut command = cell.desk.command("", &arguments);
    let pipes = command
        .current_dir(cell.desk.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = pipes.spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
        let degrees = f64::from(counts.load(Relaxed)) * 360.0 / COUNTS_PER_TURN;
        println!("{line}");
        match line {
            _ if line.starts_with("Where is") => {
                writeln!(keyboard, "{}°", format!("{degrees:.1}").replace('.', ","))
            }
            _ if line.starts_with("Type yes") => writeln!(keyboard, "Yes"),
            _ if line.contains("ress Enter") => writeln!(keyboard),
            _ => Ok(()),
        }
        .unwrap();
    }
    let ended = child.wait_with_output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&ended.stdout).unwrap();
    assert!(
        ended.status.success() && number(&report["joints"][0]["settings"]["lag-ms"]) > 40.0,
        "{report:#}"
    );

    let drive = Cell::load(cell.desk.path("cell").to_str().unwrap()).unwrap().joints[6].drive;
    let error = drive.position(0, 0.0);
    assert!(
        (drive.counts_per_unit * TAU / COUNTS_PER_TURN - 1.0).abs() < 2e-3 && error.abs() < 2e-3,
        "{drive:?}"
    );
    cell.desk.run("check cell").prints(&["joint_6: only stated", "joint_7: scale, zero"]);
    cell.end_safe();
}
