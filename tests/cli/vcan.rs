//! Three processes on the kernel's SocketCAN, at the preset's own cycle of 4 ms.
//!
//! Run these under `tools/with-vcan` with `WITH_VCAN_CLOCK=virtual`. On that clock no load on the
//! host can make a frame late, so every setpoint is accounted for.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use armwarden_canbridge::family::Target;
use armwarden_canbridge::log::{Entry, Reader};
use armwarden_canbridge::{bus, mit};
use rustix::mm::{MlockAllFlags, mlockall};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Desk, LiveCell, assert_has, assert_put_down, number};

const SYNC: u32 = 0x80;
const FIRST_RPDO: u32 = 0x201;
const ENABLE_OPERATION: u8 = 0x0F;
const COUNTS_PER_RAD: f64 = 1_048_576.0 / std::f64::consts::TAU;
const CYCLE_S: f64 = 0.004;
/// The highest hard speed of any joint, in rad/s. Each injected error is a far longer step.
const TOP_SPEED: f64 = 2.2;

/// There is one pair of them.
pub fn take_the_interfaces() -> impl Drop {
    static INTERFACES: Mutex<()> = Mutex::new(());
    let alone = INTERFACES.lock().unwrap_or_else(PoisonError::into_inner);
    // The virtual clock leaps while a page comes from the host, and the listeners would lose frames.
    mlockall(MlockAllFlags::CURRENT).unwrap();
    alone
}

/// Each joint's target, in counts.
type Targets = [i32; 7];

struct Run {
    planner_exit: Option<i32>,
    status: Value,
    /// What a listener heard on the planner's bus, and on the drives'.
    planned: Vec<Targets>,
    driven: Vec<Targets>,
}

/// The targets in force at each SYNC for which all drives are told to operate, until `done`.
fn listen(mut bus: Box<dyn bus::Bus>, done: impl Fn() -> bool) -> Vec<Targets> {
    let (mut heard, mut targets, mut enabled) = (Vec::new(), Targets::default(), [false; 7]);
    while bus::wait(&[&*bus], Duration::from_millis(50)) || !done() {
        let Some(frame) = bus.receive().unwrap() else { continue };
        match (frame.id.checked_sub(FIRST_RPDO), frame.data.as_slice()) {
            (Some(joint @ 0..7), &[controlword, _, a, b, c, d]) => {
                enabled[joint as usize] = controlword == ENABLE_OPERATION;
                targets[joint as usize] = i32::from_le_bytes([a, b, c, d]);
            }
            _ if frame.id == SYNC && enabled == [true; 7] => heard.push(targets),
            _ => {}
        }
    }
    heard
}

/// Run the first move of the pick-and-place job, with so many `bad` setpoints in a row at speed.
fn run(bad: u32, last_mode: &str) -> Run {
    let _alone = take_the_interfaces();
    let cell = LiveCell::on_vcan(Desk::in_memory());
    let burst =
        format!("{{ at = 0.5, at-speed = true, do = 'burst', length = [{bad}, {bad}], size = [0.1, 0.5] }}");
    let inject = if bad > 0 { &burst } else { "" };
    cell.desk.write("job.toml", &format!("format = 1\nseconds = 2\npace = 0.8\ninject = [{inject}]"));
    let supervisor = cell.supervise();

    let running = Arc::new(());
    let [planned, driven] = ["vcan0", "vcan1"].map(|name| {
        let (bus, running) = (bus::open(&name.parse().unwrap()).unwrap(), Arc::downgrade(&running));
        thread::spawn(move || listen(bus, || running.strong_count() == 0))
    });
    // The guest has one processor, and a real master does not share it fairly with two listeners and a recorder.
    let planner = cell.desk.start_under("chrt --fifo 20", "sim planner cell --bus vcan0 --scenario job.toml");
    let planner_exit = planner.end().code;
    cell.status_in(last_mode);
    let memory = supervisor.process.peak_memory();
    assert!(memory < 50_000_000, "`run` took {memory} bytes");
    let status = supervisor.process.end_with(Signal::INT).exits(0).json();
    assert_has(&status, json!({ "missed_deadlines": 0, "late_setpoints": 0, "denied_frames": 0 }));
    assert_put_down(&status);
    let replay = cell.desk.run("replay state/recordings --json").exits(0).json();
    let decided = json!({ "setpoints": status["setpoints"], "violations": status["violations"] });
    assert_has(&replay, json!({ "cycles": status["cycles"], "differences": 0, "replayed": decided }));
    cell.end_safe();
    drop(running);

    let run = Run { planner_exit, status, planned: planned.join().unwrap(), driven: driven.join().unwrap() };
    println!("{memory} bytes, {} setpoints planned and {} driven", run.planned.len(), run.driven.len());
    assert!(run.driven.windows(2).all(|pair| !is_leap(&pair[0], &pair[1])), "a bad setpoint reached a drive");
    run
}

fn is_leap(from: &Targets, to: &Targets) -> bool {
    from.iter().zip(to).any(|(from, to)| f64::from(from.abs_diff(*to)) > TOP_SPEED * CYCLE_S * COUNTS_PER_RAD)
}

/// The stream from its first step to its last, without the rest before and after. The sensors'
/// noise shows in the targets until the drives are enabled, so a step is more than a few counts.
fn motion(stream: &[Targets]) -> &[Targets] {
    let is_away = |from: Targets| move |to: &Targets| from.iter().zip(to).any(|(a, b)| a.abs_diff(*b) > 20);
    let start = stream.iter().position(is_away(stream[0])).unwrap();
    let end = stream.iter().rposition(is_away(stream[stream.len() - 1])).unwrap();
    &stream[start..=end]
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_healthy_job_finishes_untouched() {
    let Run { planner_exit, status, planned, driven } = run(0, "idle");
    assert_eq!(planner_exit, Some(0));
    assert_has(&status, json!({ "violations": 0, "altered": 0, "alarms": 0, "shutdowns": 0 }));
    assert!(motion(&planned).len() > 400);
    assert_eq!(motion(&driven), motion(&planned));
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_four_bad_setpoints_are_ridden_out() {
    let Run { planner_exit, status, planned, driven } = run(4, "idle");
    assert_eq!(planner_exit, Some(0));
    assert_has(&status, json!({ "violations": 4, "shutdowns": 0 }));

    let (planned, driven) = (motion(&planned), motion(&driven));
    let burst = 1 + planned.windows(2).position(|pair| is_leap(&pair[0], &pair[1])).unwrap();
    let rejoined = burst + 4 + (0.4 / CYCLE_S) as usize;
    assert_eq!(driven[..burst], planned[..burst]);
    assert_eq!(driven[rejoined..], planned[rejoined..]);
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_the_fifth_bad_setpoint_stops_the_arm() {
    let Run { planner_exit, status, planned, driven } = run(5, "latched");
    assert_eq!(planner_exit, Some(1));
    assert_has(&status, json!({ "violations": 5, "shutdowns": 1, "cause": "violations-in-a-row" }));
    assert!(driven.len() > planned.len() + 25, "the supervisor did not brake by itself");
}

/// From the last frame of each new setpoint until the cycle that sent it on, in a log of both buses.
fn delays(log: &str) -> Vec<Duration> {
    let entries: Vec<_> = Reader::new(log.as_bytes()).map(Result::unwrap).collect();
    let [planned, driven] = ["planner", "drives"].map(|bus| {
        let target = |entry: &Entry| match mit::Order::parse(&entry.frame) {
            Some((7, mit::Order::Follow(target))) if entry.interface == bus => Some((target, entry.time?)),
            _ => None,
        };
        let mut targets: Vec<_> = entries.iter().filter_map(target).collect();
        targets.dedup_by_key(|(target, _)| *target);
        targets
    });
    let delay = |&(target, came): &(Target, Duration)| {
        let later = &driven[driven.partition_point(|&(_, sent)| sent < came)..];
        later.iter().take(8).find(|it| it.0 == target).map(|it| it.1 - came)
    };
    let mut delays: Vec<_> = planned.iter().filter_map(delay).collect();
    assert!(delays.len() > planned.len() * 9 / 10, "{} of {} came through", delays.len(), planned.len());
    delays.sort_unstable();
    delays
}

/// `CYCLES=60000` gives the figures in the docs.
#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_can_fd_cell_keeps_up_with_1_khz() {
    let _alone = take_the_interfaces();
    let cycles: u32 = std::env::var("CYCLES").map_or(1000, |count| count.parse().unwrap());
    let desk = Desk::in_memory().with_preset("openarm");
    let mut settings: toml::Table = desk.read("cell/cell.toml").parse().unwrap();
    settings.insert("cycle-ms".into(), 1.into());
    settings.remove("accessory");
    desk.write("cell/cell.toml", &settings.to_string());
    let cell = LiveCell::on_vcan(desk);
    let supervisor = cell.supervise();
    let planner = cell
        .desk
        .start_under("chrt --fifo 20", &format!("sim planner cell --bus vcan0 --seconds {}", cycles / 1000));
    thread::sleep(Duration::from_millis(cycles.into()));
    let job = planner.end();
    let status = supervisor.process.end_with(Signal::INT).exits(0).json();
    assert_has(
        &status,
        json!({ "missed_deadlines": 0, "late_setpoints": 0, "violations": 0, "shutdowns": 0 }),
    );
    assert!(job.code == Some(0) && number(&status["setpoints"]) >= cycles.into(), "{status:#}");

    cell.desk.run("replay state/recordings --export both.log").exits(0);
    let delays = delays(&cell.desk.read("both.log"));
    let [median, worst] = [delays.len() / 2, delays.len() - 1].map(|rank| delays[rank]);
    println!(
        "{} setpoints; delay: median {median:?}, worst {worst:?}; {}",
        status["setpoints"], status["timing"]
    );
    cell.end_safe();
}
