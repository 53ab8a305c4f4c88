//! Each view and each key, on a made-up incident that no change to the simulator can move.

use std::time::Duration;

use armwarden_canbridge::family::DriveState;
use armwarden_config::{Cell, MonitorKind};
use armwarden_detectors::{Coverage, DetectorReport, NetworkReport, Update};
use armwarden_idbn::response::Uncut;
use armwarden_idbn::{Attack, Blocked, Class, Flag, FlowSummary, Kind, Overview, Protocol};
use armwarden_monitors::cell;
use armwarden_runtime::{Entry, NetworkOrder, Request, Review, Snapshot, Spread};
use armwarden_supervisor::{
    Cause, Counters, Event, JointStatus, Measured, Mode, Rule, Severity, Status, Violation,
};
use ratatui::crossterm::event::KeyCode;

use super::{LARGE, SMALL, Session, after, assert_shows, text};
use crate::controls::View;
use crate::{Model, Source};

const PERIOD: Duration = Duration::from_millis(20);
/// In periods: the first of five bad setpoints, the last, and when the arm is at rest.
const ATTACK: u32 = 250;
const SHUTDOWN: u32 = ATTACK + 4;
const LATCH: u32 = SHUTDOWN + 40;
const VIOLATION: Violation = Violation {
    rule: Rule::Speed,
    joint: 1,
    value: 75.0,
    limit: 1.0,
    like_a_slip: false,
    obstacle: None,
    body: None,
};
const CAUSE: Cause = Cause::ViolationsInARow { last: VIOLATION };

/// An arm that swings for five seconds, is attacked, and stops.
pub struct Incident {
    cell: Cell,
    periods: u32,
    /// After this many periods it falls silent.
    end: u32,
    orders: Vec<Request>,
}

impl Incident {
    pub fn new() -> Self {
        Self { cell: Cell::preset("heavy7").unwrap(), periods: 0, end: u32::MAX, orders: Vec::new() }
    }

    fn joint(&self, j: usize, run: u32) -> JointStatus {
        let (t, limits) = (PERIOD.as_secs_f64() * f64::from(self.periods.min(LATCH)), &self.cell.joints[j]);
        let (sin, cos) = (0.9 * t + 2.0 * j as f64).sin_cos();
        let (position, speed) = (0.6 * sin, if self.periods < LATCH { 0.54 * cos } else { 0.0 });
        let state = if self.periods < LATCH { DriveState::OperationEnabled } else { DriveState::SwitchedOn };
        let (sent, tampering) = (position + 0.01 * speed, if run > 0 && j == 1 { 0.3 } else { 0.0 });
        JointStatus {
            commanded: (self.periods < SHUTDOWN).then_some(sent + tampering),
            sent,
            predicted: position + 0.0005 * sin,
            stop: position + 0.8 * speed * speed.abs(),
            measured: Some(Measured { state, position, speed, effort: 0.7 * sin * limits.effort }),
            fault: None,
        }
    }

    pub fn snapshot(&self, run: u32) -> Snapshot {
        let mode = match self.periods {
            ..ATTACK => Mode::Running,
            ATTACK..SHUTDOWN => Mode::Holding,
            SHUTDOWN..LATCH => Mode::Stopping,
            LATCH.. => Mode::Latched,
        };
        let cycles = 5 * u64::from(self.periods);
        let counters = Counters {
            cycles,
            setpoints: cycles,
            violations: run.into(),
            denied_frames: 2,
            ..Counters::default()
        };
        let joints = (0..7).map(|j| self.joint(j, run)).collect();
        let status = Status {
            operator_override: 100,
            speed_scale: 1.0,
            trajectory: None,
            mode,
            cause: (self.periods >= SHUTDOWN).then_some(CAUSE),
            reduced: false,
            loads: Default::default(),
            unexplained: None,
            uneven: false,
            run,
            counters,
            joints,
            safeguards: Default::default(),
        };
        let mut snapshot = Snapshot::of(PERIOD * self.periods, status);
        snapshot.timing.cost = Spread { p50_ns: 12_000, p99_ns: 31_000, p999_ns: 58_000, max_ns: 140_000 };
        (snapshot.planner_bus.bits_per_s, snapshot.drive_bus.bits_per_s) = (480e3, 510e3);
        snapshot
    }
}

/// A scanner that is cut off, and then a flood that cannot be.
fn network() -> NetworkReport {
    let (scanner, target) = ([10, 20, 0, 66].into(), [10, 20, 0, 10].into());
    let incident = |number, kind, source, uncut, review| armwarden_idbn::Incident {
        number,
        attack: Attack { kind, source, target },
        uncut,
        review,
    };
    let entry = |from: &str, port, state, bytes, verdict, corroborated| FlowSummary {
        protocol: Protocol::Tcp,
        originator: from.parse().unwrap(),
        responder: (target, port).into(),
        state,
        bytes,
        verdict,
        corroborated,
    };
    let overview = Overview {
        packets: 48_211,
        flows: 1730,
        alarms: 2,
        link_degraded: false,
        incidents: vec![
            incident(2, Kind::Flood, None, Some(Uncut::NoSource), None),
            incident(1, Kind::Scan, Some(scanner), None, Some(armwarden_idbn::Review::Confirmed)),
        ],
        blocked: vec![Blocked { host: scanner, kind: Kind::Scan, seconds_left: 583 }],
        latest: vec![
            entry("100.101.7.212:51873", 7402, Flag::S0, 0, Class::Dos, true),
            entry("203.0.113.40:40112", 7402, Flag::S1, 1_250_400, Class::Normal, false),
            entry("10.20.0.30:38004", 9100, Flag::Rej, 0, Class::Probe, false),
        ],
    };
    NetworkReport { coverage: Coverage { interfaces: vec!["eth0".into()], ..Coverage::default() }, overview }
}

fn monitors() -> Vec<cell::MonitorStatus> {
    let alarm = |kind| cell::Alarm {
        kind,
        reason: "the arm moves while door closed = 0".into(),
        blame: vec!["door closed".into()],
    };
    let entry = |(kind, score): (MonitorKind, f32)| cell::MonitorStatus {
        kind,
        verdicts: u64::from(score > 0.0),
        score,
        alarms: u64::from(score > 2.0),
        latest: (score > 2.0).then(|| (alarm(kind), true)),
    };
    MonitorKind::ALL.into_iter().zip([0.4, 0.0, 1.2, 3.0, 0.1]).map(entry).collect()
}

impl Source for Incident {
    fn update(&mut self, model: &mut Model) {
        while PERIOD * self.periods <= model.now && self.periods < self.end {
            let run = (self.periods + 1).saturating_sub(ATTACK).min(5);
            let violation = Event::Violation { violation: VIOLATION, run, alarm: run >= 3 };
            let events = match self.periods {
                0 => {
                    model.apply(Update::Cell(self.cell.source.clone()));
                    model.apply(Update::Detectors(
                        DetectorReport { network: network(), monitors: monitors() }.into(),
                    ));
                    vec![Event::Mode(Mode::Running)]
                }
                ATTACK..SHUTDOWN => vec![violation],
                SHUTDOWN => vec![violation, Event::Shutdown(CAUSE)],
                LATCH => vec![Event::Mode(Mode::Latched)],
                _ => vec![],
            };
            for event in events {
                model.apply(Update::Entry(Entry::of(PERIOD * self.periods, &event, &self.cell)));
            }
            model.apply(Update::Snapshot(Box::new(self.snapshot(run))));
            self.periods += 1;
        }
    }

    fn order(&mut self, request: Request) {
        self.orders.push(request);
    }
}

fn orders(session: Session, mut incident: Incident) -> Vec<Request> {
    session.on(&mut incident, SMALL);
    incident.orders
}

#[test]
fn each_view_at_both_sizes() {
    for (name, seconds, keys) in [
        ("overview", 4.0, ""),
        ("arm", 5.07, "2"),
        ("joints", 5.5, "3"),
        ("health", 7.0, "4"),
        ("log", 7.0, "5"),
        ("network", 1.0, "6"),
        ("help", 1.0, "?"),
        ("reset", 7.0, "r"),
    ] {
        for size @ (width, height) in [SMALL, LARGE] {
            let frame = after(seconds).keys(keys).on(&mut Incident::new(), size);
            insta::assert_snapshot!(format!("{name}_{width}x{height}"), text(&frame));
        }
    }
}

#[test]
fn old_data_is_marked_and_cannot_be_acted_on_except_to_stop() {
    let silent = || Incident { end: 350, ..Incident::new() };
    for size @ (width, height) in [SMALL, LARGE] {
        insta::assert_snapshot!(
            format!("stale_{width}x{height}"),
            text(&after(10.0).on(&mut silent(), size))
        );
    }
    assert_eq!(orders(after(10.0).keys("arys"), silent()), [Request::Stop]);
    assert_eq!(orders(after(7.0).keys("r").wait(3.0).keys("y"), silent()), []);
}

#[test]
fn one_key_stops_from_every_view_and_dialog_even_with_caps_lock() {
    for keys in ["s", "2s", "3s", "4s", "5fs", "?s", "rs", "S"] {
        assert_eq!(orders(after(7.0).keys(keys), Incident::new()), [Request::Stop], "{keys}");
    }
}

#[test]
fn a_reset_needs_a_latch_and_a_yes_and_an_acknowledgement_needs_an_alarm() {
    assert_eq!(orders(after(1.0).keys("ary"), Incident::new()), []);
    assert_eq!(orders(after(7.0).keys("yrnyrr"), Incident::new()), []);
    assert_eq!(orders(after(7.0).keys("ary"), Incident::new()), [Request::Acknowledge, Request::Reset]);
}

#[test]
fn the_log_is_filtered_and_stays_where_it_was_scrolled_to() {
    let log = |session: Session| text(&session.on(&mut Incident::new(), LARGE));
    let entries = |filter| log(after(7.0).keys("5").keys(filter)).matches("│ 0:00:").count();
    assert_eq!(["", "f", "ff", "fff", "ffff"].map(entries), [8, 6, 4, 6, 8]);

    let scrolled = || after(5.5).keys("5").press(KeyCode::Up).press(KeyCode::Up).wait(2.0);
    assert!(log(scrolled()).contains("3 newer") && !log(scrolled()).contains("bad setpoint 5/5"));
    assert!(log(scrolled().press(KeyCode::End)).contains("latched: stopped"));
}

#[test]
fn the_plots_go_to_the_attacked_joint_unless_the_operator_has_picked_one() {
    assert_shows(&after(7.0).keys("3").on(&mut Incident::new(), SMALL), &["joint_2 position"]);
    let picked = after(1.0).keys("3").press(KeyCode::Left).wait(6.0);
    assert_shows(&picked.on(&mut Incident::new(), SMALL), &["joint_7 position"]);
}

#[test]
fn no_size_is_too_small_or_too_odd() {
    for size in [(0, 0), (1, 1), (7, 9), (20, 4), (40, 12), (300, 8), (12, 90), (140, 36)] {
        for keys in ["1", "2", "3", "4", "5", "?", "r"] {
            let frame = Session::default().keys("1").wait(0.1).keys(keys).on(&mut Incident::new(), size);
            if size.0 >= 20 {
                assert_shows(&frame, &["STOP"]);
            }
        }
    }
}

#[test]
fn text_from_the_wire_cannot_steer_the_terminal() {
    const HOSTILE: &str = "evil\x1b[2J\x1b]0;x\x07\u{9b}31m\r\n";
    struct Hostile(Incident);
    impl Source for Hostile {
        fn update(&mut self, model: &mut Model) {
            self.0.update(model);
            model.apply(Update::Entry(Entry::new(Duration::ZERO, Severity::Alarm, HOSTILE)));
            model.notify(HOSTILE);
        }

        fn order(&mut self, _: Request) {}
    }
    for view in 1..=View::ALL.len() {
        let frame = after(0.1).keys(&view.to_string()).on(&mut Hostile(Incident::new()), LARGE);
        assert_shows(&frame, &["evil"]);
        assert!(frame.content.iter().all(|cell| !cell.symbol().contains(char::is_control)));
    }
}

#[test]
fn the_network_keys_act_on_the_chosen_alarm_and_only_in_their_view() {
    let sent = |session| orders(session, Incident::new());
    let order = |order| Request::Network { order };
    assert_eq!(sent(after(1.0).keys("ucx")), []);
    assert_eq!(sent(after(1.0).keys("6ux")), [order(NetworkOrder::Review(2, Review::Dismissed))]);
    assert_eq!(
        sent(after(1.0).keys("6").press(KeyCode::Down).keys("uc")),
        [NetworkOrder::Unblock([10, 20, 0, 66].into()), NetworkOrder::Review(1, Review::Confirmed)]
            .map(order)
    );
}
