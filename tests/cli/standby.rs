//! The supervisor is killed, suspended or held at a system call while the arm moves, and its ring is broken.
//!
//! Each test runs on socketcand, and on SocketCAN with the cell's own cycle of 4 ms.

use std::fs;
use std::sync::mpsc::{self, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use armwarden_canbridge::canopen::is_sync;
use armwarden_canbridge::{Frame, bus};
use armwarden_config::Cell;
use nix::libc::SYS_sendmmsg;
use nix::sys::ptrace::{self, Options};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use rustix::process::{Signal, kill_process, test_kill_process};
use serde_json::json;

use crate::harness::{Desk, LiveCell, Supervisor, assert_has, assert_put_down, number, shell, wait_for};
use crate::vcan::take_the_interfaces;

/// Another node on the drives' bus, which only listens.
struct Listener {
    stop: mpsc::Sender<()>,
    frames: JoinHandle<Vec<Frame>>,
}

impl Listener {
    fn on(cell: &LiveCell) -> Self {
        let (mut bus, (stop, stopped)) =
            (bus::open(&cell.drive_bus.parse().unwrap()).unwrap(), mpsc::channel());
        let frames = thread::spawn(move || {
            let mut frames = Vec::new();
            while stopped.try_recv() == Err(TryRecvError::Empty) {
                bus::wait(&[&*bus], Duration::from_millis(20));
                frames.extend(std::iter::from_fn(|| bus.receive().unwrap()));
            }
            frames
        });
        Self { stop, frames }
    }

    /// Each SYNC has come after one target for each drive, and the targets have kept the limits on acceleration. A stale,
    /// repeated or lost one would not.
    #[track_caller]
    fn assert_smooth(self, cell: &Cell) {
        drop(self.stop);
        let frames = self.frames.join().unwrap();
        let cycles: Vec<_> = frames.split(is_sync).collect();
        for joint in &cell.joints {
            let target = |(number, cycle): (usize, &&[Frame])| {
                let targets: Vec<_> =
                    cycle.iter().filter(|it| it.id == 0x200 + u32::from(joint.drive.node)).collect();
                assert_eq!(targets.len(), 1, "cycle {number}: {cycle:?}");
                let &[control, _, a, b, c, d] = targets[0].data.as_slice() else { panic!("{targets:?}") };
                (control & 0xF == 0xF).then_some(f64::from(i32::from_le_bytes([a, b, c, d])))
            };
            let targets: Vec<_> = cycles[1..cycles.len() - 1].iter().enumerate().map(target).collect();
            let limit =
                joint.hard.acceleration * cell.cycle.as_secs_f64().powi(2) * joint.drive.counts_per_unit
                    + 4.0;
            let is_moving = |[a, b, _]: [f64; 3]| (b - a).abs() > limit;
            let enabled = targets.array_windows().filter_map(|&[a, b, c]| Some([a?, b?, c?]));
            for [a, b, c] in enabled.filter(|&three| is_moving(three)) {
                assert!((c - 2.0 * b + a).abs() <= limit, "{}: {a}, {b}, {c}", joint.name);
            }
        }
        assert!(cycles.len() > 20);
    }
}

fn settings(cell: &LiveCell) -> Cell {
    Cell::load(cell.desk.path("cell").to_str().unwrap()).unwrap()
}

fn on_vcan() -> LiveCell {
    LiveCell::on_vcan(Desk::in_memory())
}

/// End it all. The referee has found nothing, and has not had to excuse drives that were left alone.
#[track_caller]
fn assert_safe_and_replayed(cell: LiveCell, supervisor: Supervisor) {
    supervisor.process.end_with(Signal::INT).exits(0);
    for recording in fs::read_dir(cell.desk.path("state/recordings")).unwrap() {
        let path = recording.unwrap().path();
        if path.extension().is_some_and(|it| it == "mcap") {
            cell.desk.run(&format!("replay {}", path.display())).exits(0);
        }
    }
    assert_has(&cell.end(), json!({ "breach": null, "cycles_left_alone": 0 }));
}

fn a_kill_is_survived(cell: LiveCell) {
    let killed = cell.supervise();
    let (standby, planner) = (killed.process.child("standby"), cell.set_in_motion(&killed));
    let listener = Listener::on(&cell);
    thread::sleep(20 * settings(&cell).cycle);
    killed.process.end_with(Signal::KILL);
    drop(planner);
    // It ends by itself, once the brakes are closed.
    wait_for("the standby to end", || {
        fs::read(format!("/proc/{}/cmdline", standby.as_raw_nonzero()))
            .map_or(Some(()), |it| it.is_empty().then_some(()))
    });
    listener.assert_smooth(&settings(&cell));

    let supervisor = cell.supervise();
    let status = cell.status_in("latched");
    assert_has(&status, json!({ "cause": "crash", "standby": "ready" }));
    assert_put_down(&status);
    assert_safe_and_replayed(cell, supervisor);
}

fn suspensions_are_survived(cell: LiveCell, lengths: &[u32]) {
    let (supervisor, settings) = (cell.supervise(), settings(&cell));
    let _planner = cell.set_in_motion(&supervisor);
    let listener = Listener::on(&cell);
    for &cycles in lengths {
        cell.wait_for_speed();
        supervisor.process.signal(Signal::STOP);
        thread::sleep(cycles * settings.cycle);
        supervisor.process.signal(Signal::CONT);
        thread::sleep(10 * settings.cycle);
        let status = cell.operate("status --json").json();
        let is_long = cycles * settings.cycle > settings.longest_lapse();
        assert_has(&status, json!({ "violations": 0, "cause": is_long.then_some("stalled") }));
    }
    let status = cell.status_in("latched");
    assert!(number(&status["standby_cycles"]) >= 100.0, "{status:#}");
    assert_put_down(&status);
    listener.assert_smooth(&settings);
    assert_safe_and_replayed(cell, supervisor);
}

/// Lets the `thread` run up to its `nth` entry to `sendmmsg` or exit from it, and holds it there for some `time`.
fn hold_at_a_send(thread: Pid, nth: usize, time: Duration) {
    let wait = || waitpid(thread, Some(WaitPidFlag::__WALL)).unwrap();
    ptrace::seize(thread, Options::PTRACE_O_TRACESYSGOOD).and_then(|()| ptrace::interrupt(thread)).unwrap();
    wait();
    let next_call = || {
        ptrace::syscall(thread, None).unwrap();
        wait();
        fs::read_to_string(format!("/proc/{thread}/syscall")).unwrap()
    };
    std::iter::repeat_with(next_call).filter(|call| call.starts_with(&format!("{SYS_sendmmsg} "))).nth(nth);
    thread::sleep(time);
    ptrace::detach(thread, None).unwrap();
}

fn a_stop_at_any_send_lets_nothing_stale_out(cell: LiveCell) {
    let (supervisor, settings) = (cell.supervise(), settings(&cell));
    let _planner = cell.set_in_motion(&supervisor);
    let listener = Listener::on(&cell);
    for nth in 0..8 {
        cell.wait_for_speed();
        hold_at_a_send(Pid::from_raw(supervisor.process.thread("control")), nth, 4 * settings.cycle);
    }
    let status = cell.operate("status --json").json();
    assert_has(&status, json!({ "violations": 0, "shutdowns": 0 }));
    assert!(number(&status["standby_cycles"]) >= 16.0, "{status:#}");
    listener.assert_smooth(&settings);
    assert_safe_and_replayed(cell, supervisor);
}

fn ctrl_z_suspends_neither_process(cell: LiveCell) {
    let mut supervisor = cell.supervise();
    let _planner = cell.set_in_motion(&supervisor);
    let standby = supervisor.process.child("standby");
    // The terminal signals a whole group.
    assert_ne!(
        rustix::process::getpgid(Some(standby)),
        rustix::process::getpgid(Some(supervisor.process.pid()))
    );
    supervisor.process.signal(Signal::TSTP);
    supervisor.process.logged("is not suspended");
    assert_has(&cell.operate("status --json").exits(0).json(), json!({ "shutdowns": 0 }));
    assert_safe_and_replayed(cell, supervisor);
}

#[test]
fn a_kill_at_speed_is_survived() {
    a_kill_is_survived(LiveCell::on_loopback());
}

#[test]
fn a_suspended_supervisor_rejoins_or_latches() {
    suspensions_are_survived(LiveCell::on_loopback(), &[1, 2, 5, 120]);
}

#[test]
fn a_stop_at_a_send_lets_nothing_stale_out() {
    a_stop_at_any_send_lets_nothing_stale_out(LiveCell::on_loopback());
}

#[test]
fn ctrl_z_suspends_no_supervisor() {
    ctrl_z_suspends_neither_process(LiveCell::on_loopback());
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_kill_at_speed_is_survived() {
    let _alone = take_the_interfaces();
    a_kill_is_survived(on_vcan());
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_suspended_supervisor_rejoins_or_latches() {
    let _alone = take_the_interfaces();
    suspensions_are_survived(on_vcan(), &[1, 2, 3, 5, 8, 100]);
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_stop_at_a_send_lets_nothing_stale_out() {
    let _alone = take_the_interfaces();
    a_stop_at_any_send_lets_nothing_stale_out(on_vcan());
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_ctrl_z_suspends_no_supervisor() {
    let _alone = take_the_interfaces();
    ctrl_z_suspends_neither_process(on_vcan());
}

#[test]
fn a_standby_that_dies_or_freezes_is_an_alarm_and_is_started_again() {
    let cell = LiveCell::on_loopback();
    let mut supervisor = cell.supervise();
    let _planner = cell.set_in_motion(&supervisor);
    for (signal, words) in [(Signal::KILL, "the standby has ended"), (Signal::STOP, "the standby is frozen")]
    {
        let standby = supervisor.process.child("standby");
        kill_process(standby, signal).unwrap();
        supervisor.process.logged(words);
        cell.status_once("a new standby", |status| status["standby"] == "ready");
        assert!(test_kill_process(standby).is_err());
    }
    let status = cell.operate("status --json").json();
    assert_has(&status, json!({ "shutdowns": 0, "unacknowledged": { "count": 2 } }));

    cell.wait_for_speed();
    supervisor.process.end_with(Signal::KILL);
    let supervisor = cell.supervise();
    assert_safe_and_replayed(cell, supervisor);
}

#[test]
fn an_arm_without_brakes_is_held_up_until_the_next_supervisor_has_it() {
    let cell = LiveCell::on_loopback_with(Desk::new().with_preset("openarm"));
    let killed = cell.supervise();
    let (standby, _planner) = (killed.process.child("standby"), cell.set_in_motion(&killed));
    killed.process.end_with(Signal::KILL);
    let listener = Listener::on(&cell);
    thread::sleep(Duration::from_secs(3));
    assert!(!fs::read(format!("/proc/{}/cmdline", standby.as_raw_nonzero())).unwrap().is_empty());
    drop(listener.stop);
    assert!(listener.frames.join().unwrap().len() > 14 * 100);

    let supervisor = cell.supervise();
    assert_has(&cell.status_in("latched"), json!({ "cause": "crash", "shutdowns": 0 }));
    assert_safe_and_replayed(cell, supervisor);
}

fn a_broken_ring_is_survived(cell: LiveCell) {
    let mut supervisor = cell.supervise();
    cell.plan(&supervisor, "--seconds 2").end().exits(0);
    supervisor.process.logged("ring is broken between joint_3 and joint_4");
    assert_has(&cell.status_in("idle"), json!({ "violations": 0, "shutdowns": 0 }));
    cell.operate("status").prints(&["BROKEN between joint_3 and joint_4"]);

    // A new supervisor sets the drives up from both ends.
    supervisor.process.end_with(Signal::INT).exits(0);
    let supervisor = cell.supervise();
    cell.plan(&supervisor, "--seconds 1").end().exits(0);
    assert_safe_and_replayed(cell, supervisor);
}

#[test]
fn a_job_goes_on_when_its_ring_breaks() {
    a_broken_ring_is_survived(LiveCell::on_a_loopback_ring("--break-after joint_3"));
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_job_goes_on_when_its_ring_breaks() {
    let _alone = take_the_interfaces();
    a_broken_ring_is_survived(LiveCell::on_a_vcan_ring("--break-after joint_3"));
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_job_goes_on_when_either_adapter_of_its_ring_dies() {
    let _alone = take_the_interfaces();
    for (adapter, words) in [("near", "first adapter"), ("far", "second adapter")] {
        let cell = LiveCell::on_a_vcan_ring("");
        let mut supervisor = cell.supervise();
        let _planner = cell.set_in_motion(&supervisor);
        shell(&format!("ip link set {adapter} down"));
        supervisor.process.logged(words);
        cell.wait_for_speed();
        assert_has(&cell.operate("status --json").json(), json!({ "violations": 0, "shutdowns": 0 }));
        assert_safe_and_replayed(cell, supervisor);
    }
}
