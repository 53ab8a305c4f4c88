//! Processes and buses that fail while the arm moves. These run like the other tests on SocketCAN, on its virtual clock.

use std::thread;
use std::time::{Duration, Instant};

use armwarden_canbridge::bus::{self, Bus};
use armwarden_canbridge::canopen::{Object, SdoReply, SdoRequest};
use armwarden_canbridge::{Frame, FrameKind};
use nix::sys::ptrace;
use nix::sys::wait::{WaitPidFlag, waitpid};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Desk, LiveCell, assert_has, assert_put_down, number, shell};
use crate::vcan::take_the_interfaces;

/// What the docs state for heavy7: the watchdog's time, and the longest stop.
const STOPS_WITHIN: Duration = Duration::from_millis(1300);
const HEARTBEAT: u32 = 0x77F;
const PRE_OPERATIONAL: u8 = 0x80;
const BUS_OFF: u32 = 0x40;
const RESTARTED: u32 = 0x100;

/// In this mode, a drive that is left alone runs on.
fn desk() -> Desk {
    let desk = Desk::in_memory();
    desk.edit("cell/cell.toml", "mode = \"csp\"", "mode = \"csv\"");
    desk
}

fn cell() -> LiveCell {
    LiveCell::on_vcan(desk())
}

/// Only the drives themselves can stop this one's arm when its supervisor fails.
fn cell_without_a_standby() -> LiveCell {
    let desk = desk();
    desk.edit("cell/cell.toml", "[drives]\n", "[drives]\nstandby = false\n");
    LiveCell::on_vcan(desk)
}

fn open(name: &str) -> Box<dyn Bus> {
    bus::open(&name.parse().unwrap()).unwrap()
}

/// The clock leaps while a program comes from the host, so each is loaded before the arm moves.
fn load_tools() {
    shell("ip link show vcan0 >/dev/null && tc qdisc show dev vcan0 >/dev/null");
}

fn listen(bus: &mut dyn Bus, time: Duration) -> Vec<Frame> {
    let (end, mut frames) = (Instant::now() + time, Vec::new());
    while Instant::now() < end {
        bus::wait(&[bus], end.saturating_duration_since(Instant::now()));
        frames.extend(bus.receive().unwrap());
    }
    frames
}

/// Asks the drives themselves.
fn is_at_rest(bus: &mut dyn Bus) -> bool {
    (1..=7).for_each(|node| bus.send(&SdoRequest::Read(Object::new(0x606C, 0)).frame(node)).unwrap());
    let speed = |frame: Frame| match SdoReply::parse(frame.data.as_slice().try_into().ok()?)? {
        SdoReply::Value(_, value) => Some(value.signed()),
        _ => None,
    };
    let speeds: Vec<_> = listen(bus, Duration::from_millis(10)).into_iter().filter_map(speed).collect();
    speeds.len() == 7 && speeds.iter().all(|counts_per_s| counts_per_s.abs() < 1000)
}

fn error_frame(class: u32) -> Frame {
    Frame { id: class, kind: FrameKind::Error, ..Frame::new(0, &[0; 8]) }
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_the_arm_stops_in_time_when_the_master_or_the_supervisor_is_killed_or_frozen() {
    let _alone = take_the_interfaces();
    for (signal, to_the_master) in
        [Signal::KILL, Signal::STOP].into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        let cell = cell_without_a_standby();
        let supervisor = cell.supervise();
        let planner = cell.set_in_motion(&supervisor);
        if to_the_master { &planner } else { &supervisor.process }.signal(signal);
        let mut drives = open("vcan1");
        let heartbeats =
            listen(&mut *drives, STOPS_WITHIN).iter().filter(|frame| frame.id == HEARTBEAT).count();
        assert!(is_at_rest(&mut *drives), "{signal:?}");
        assert_eq!(heartbeats > 1, to_the_master);
        cell.end_safe();
    }
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_the_heartbeat_ends_with_the_control_thread() {
    let _alone = take_the_interfaces();
    let cell = cell_without_a_standby();
    let supervisor = cell.supervise();
    let _planner = cell.set_in_motion(&supervisor);
    let control = nix::unistd::Pid::from_raw(supervisor.process.thread("control"));
    ptrace::seize(control, ptrace::Options::empty()).and_then(|()| ptrace::interrupt(control)).unwrap();
    waitpid(control, Some(WaitPidFlag::__WALL)).unwrap();
    let mut drives = open("vcan1");
    let (heard, rests) = (listen(&mut *drives, STOPS_WITHIN), is_at_rest(&mut *drives));
    ptrace::detach(control, None).unwrap();
    assert!(rests && heard.iter().all(|frame| frame.id != HEARTBEAT));
    assert_has(&cell.status_in("latched"), json!({ "cause": "stalled" }));
    cell.end_safe();
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_planners_bus_that_is_unplugged_or_takes_no_frames_leaves_the_drive_side_running() {
    let _alone = take_the_interfaces();
    load_tools();
    for (fault, repair) in [
        ("ip link set vcan0 down", "ip link set vcan0 up"),
        ("tc qdisc add dev vcan0 root tbf rate 8bit burst 80 limit 160", "tc qdisc delete dev vcan0 root"),
    ] {
        let cell = cell();
        let supervisor = cell.supervise();
        let _planner = cell.set_in_motion(&supervisor);
        shell(fault);
        let status = cell.status_in("latched");
        shell(repair);
        assert_has(
            &status,
            json!({ "cause": "planner-silent", "missed_deadlines": 0, "drive_bus": { "unsent": 0 } }),
        );
        assert_put_down(&status);
        cell.end_safe();
    }
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_cycle_of_22_frames_gets_through_a_queue_of_10_and_a_blocked_one_builds_no_backlog() {
    let _alone = take_the_interfaces();
    load_tools();
    let cell = cell();
    let supervisor = cell.supervise();
    // A frame counts as 16 bytes here, which is about what it takes on a wire.
    shell("tc qdisc add dev vcan1 root tbf rate 1mbit burst 16 limit 160");
    let job = cell.plan(&supervisor, "--seconds 1").end();
    let passed = cell.status_in("idle");
    shell("tc qdisc replace dev vcan1 root tbf rate 8bit burst 16 limit 160");
    thread::sleep(Duration::from_millis(300));
    let mut drives = open("vcan1");
    shell("tc qdisc delete dev vcan1 root");
    let syncs =
        listen(&mut *drives, Duration::from_millis(40)).iter().filter(|frame| frame.id == 0x80).count();

    job.exits(0);
    assert_has(&passed, json!({ "violations": 0, "shutdowns": 0, "missed_deadlines": 0 }));
    assert!((9..25).contains(&syncs), "{syncs} SYNCs, after 75 were held up");
    assert!(number(&cell.operate("status --json").json()["drive_bus"]["unsent"]) > 500.0);
    cell.end_safe();
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_no_drive_acts_on_what_a_pulled_cable_has_held_up() {
    let _alone = take_the_interfaces();
    load_tools();
    for seconds in [0.3, 3.0] {
        let cell = LiveCell::behind_an_adapter(desk());
        let supervisor = cell.supervise();
        let _planner = cell.set_in_motion(&supervisor);
        shell("tc qdisc add dev near root tbf rate 8bit burst 16 limit 100000");
        thread::sleep(Duration::from_secs_f64(seconds));
        let mut drives = open("near-cable");
        // A frame of our own wakes the queue.
        shell("tc qdisc change dev near root tbf rate 1mbit burst 1600 limit 100000 && cansend near 7E0#");
        let heard = listen(&mut *drives, STOPS_WITHIN);

        let mut is_enabled = [false; 7];
        for frame in &heard {
            match (frame.id, frame.data.as_slice()) {
                (id @ 0x201..=0x207, [controlword, ..]) => {
                    is_enabled[id as usize - 0x201] = controlword & 0xF == 0xF
                }
                (0, &[PRE_OPERATIONAL, node @ 1..=7]) => is_enabled[usize::from(node) - 1] = false,
                (0x80, _) => assert_eq!(is_enabled, [false; 7], "after {seconds} s"),
                _ => {}
            }
        }
        let stale =
            heard.iter().take_while(|frame| frame.id != 0x7E0).filter(|frame| frame.id >> 7 == 4).count();
        assert!((1..=14).contains(&stale) && heard.iter().any(|frame| frame.id == 0x80), "{stale}");
        assert_put_down(&cell.status_in("latched"));
        cell.end_safe();
    }
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_drive_bus_that_fails_latches_and_comes_back_with_no_motion() {
    let _alone = take_the_interfaces();
    load_tools();
    let failures: [fn(); 3] = [
        || shell("ip link set vcan1 down && sleep 0.3 && ip link set vcan1 up"),
        || shell("ip link delete vcan1 && sleep 0.3 && ip link add vcan1 mtu 72 up type vcan"),
        || {
            let mut controller = open("vcan1");
            controller.send(&error_frame(BUS_OFF)).unwrap();
            thread::sleep(Duration::from_millis(300));
            controller.send(&error_frame(RESTARTED)).unwrap();
        },
    ];
    let cell = cell();
    let mut supervisor = cell.supervise();
    for fail in failures {
        let planner = cell.set_in_motion(&supervisor);
        fail();
        supervisor.process.logged("the drives' bus went down");
        let is_back = |status: &serde_json::Value| (0..7).all(|j| !status["joints"][j]["measured"].is_null());
        cell.status_once("the drives to report", |status| is_back(status) && status["mode"] == "latched");
        thread::sleep(STOPS_WITHIN);
        let status = cell.status_in("latched");
        assert_has(&status, json!({ "cause": "drive-bus-down", "drive_bus": { "down": false } }));
        assert_put_down(&status);
        drop(planner);
        cell.operate("reset").exits(0);
    }
    cell.end_safe();
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_frames_of_every_kind_and_length_on_both_buses_disturb_no_job() {
    let _alone = take_the_interfaces();
    let cell = cell();
    let supervisor = cell.supervise();
    let planner = cell.plan(&supervisor, "--seconds 1");
    cell.status_in("running");
    let mut buses = ["vcan0", "vcan1"].map(open);
    for (length, extended) in (0..=64).flat_map(|length| [(length, false), (length, true)]) {
        for kind in [FrameKind::Data, FrameKind::Remote, FrameKind::Fd, FrameKind::Error] {
            let length = if kind == FrameKind::Fd { length } else { length % 9 };
            let frame = Frame { id: 0x28, extended, kind, data: (0..length).collect() };
            buses.iter_mut().for_each(|bus| bus.send(&frame).unwrap());
        }
        thread::sleep(Duration::from_millis(4));
    }
    planner.end().exits(0);
    let expected =
        json!({ "violations": 0, "shutdowns": 0, "missed_deadlines": 0, "denied_frames": 3 * 130 });
    assert_has(&cell.status_in("idle"), expected);
    cell.end_safe();
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_alone_on_its_buses_it_hears_no_echo_and_waits_for_none() {
    let _alone = take_the_interfaces();
    let desk = Desk::in_memory();
    let mut supervisor = desk.start("run cell --json --state state --planner vcan0 --drives vcan1");
    supervisor.logged("the drive does not answer");
    let status = supervisor.end_with(Signal::INT).exits(0).json();
    assert_has(&status, json!({ "mode": "idle", "missed_deadlines": 0, "drive_bus": { "received": 0 } }));
    assert!(number(&status["drive_bus"]["sent"]) > 25.0);
}
