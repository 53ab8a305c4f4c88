//! A cell with safeguards: on made-up states, and in the demo.

use armwarden_config::{Cell, IndexSet};
use armwarden_detectors::Update;
use armwarden_dynamics::geometry::{Capsule, People};
use armwarden_runtime::{Request, Snapshot};
use armwarden_scenarios::Script;
use armwarden_supervisor::{Level, ProtectiveStop, SafeguardStatus};

use super::screens::Incident;
use super::{LARGE, SMALL, Session, after, assert_shows, text};
use crate::{Demo, Model, Source};

/// An arm in `heavy7-people` whose safeguards stay in one state.
struct Guarded {
    safeguards: SafeguardStatus,
    orders: Vec<Request>,
}

impl Guarded {
    /// Someone stands by the open station.
    fn slowed() -> Self {
        let legs = [-4.0, -4.2].map(|y| Capsule { ends: [[4.0, y, 0.0]; 2], radius: 0.1 });
        let safeguards = SafeguardStatus {
            inputs: [Level::High, Level::Low, Level::Low].into_iter().collect(),
            outputs: IndexSet::from_iter([2, 3]),
            zones: IndexSet::only(0),
            people: Some(People { capsules: legs.into_iter().collect(), is_planar: true }),
            distance: Some(3.4),
            separation_scale: Some(0.4),
            ..SafeguardStatus::default()
        };
        Self { safeguards, orders: Vec::new() }
    }

    fn stopped(stop: ProtectiveStop, door: Level) -> Self {
        let mut it = Self::slowed();
        (it.safeguards.stop, it.safeguards.inputs[0]) = (Some(stop), door);
        it
    }
}

impl Source for Guarded {
    fn update(&mut self, model: &mut Model) {
        if model.scene().is_none() {
            model.apply(Update::Cell(Cell::preset("heavy7-people").unwrap().source));
        }
        let mut status = Incident::new().snapshot(0).status;
        status.speed_scale = if self.safeguards.stop.is_some() { 0.0 } else { 0.4 };
        status.safeguards = self.safeguards.clone();
        model.apply(Update::Snapshot(Box::new(Snapshot::of(model.now, status))));
    }

    fn order(&mut self, request: Request) {
        self.orders.push(request);
    }
}

fn tour() -> Demo {
    Demo::new(&Cell::preset("heavy7").unwrap(), &Script::load("tour").unwrap(), 0).unwrap()
}

#[test]
fn a_slowed_arm_and_the_question_before_a_restart_at_both_sizes() {
    let slowed = |keys, size| text(&after(0.1).keys(keys).on(&mut Guarded::slowed(), size));
    insta::assert_snapshot!("slowed_80x24", slowed("2", SMALL));
    insta::assert_snapshot!("slowed_200x50", slowed("1", LARGE));
    let mut waiting = Guarded::stopped(ProtectiveStop::AwaitingRestart, Level::High);
    insta::assert_snapshot!("restart_80x24", text(&after(0.1).keys("g").on(&mut waiting, SMALL)));
    for size in [(1, 1), (7, 9), (40, 12), (300, 8)] {
        assert_eq!(slowed("2", size).contains("STOP"), size.0 >= 20);
    }
}

#[test]
fn each_protective_stop_has_its_reason_and_its_advice() {
    for (stop, door, reason, advice) in [
        (ProtectiveStop::Input(0), Level::Low, "the door is low", "close that guard"),
        (ProtectiveStop::Input(0), Level::Stale, "the door is stale", "its I/O node. Press 2"),
        (ProtectiveStop::TrackerLost, Level::High, "silent, frozen or blind", "Check the tracker"),
        (ProtectiveStop::Person, Level::High, "someone is too near", "Step back"),
    ] {
        let frame = after(0.1).on(&mut Guarded::stopped(stop, door), SMALL);
        assert_shows(&frame, &["PROTECTIVE STOP", reason, advice]);
    }
}

#[test]
fn a_restart_needs_a_stop_that_waits_for_it_and_a_yes() {
    let orders = |stop, keys| {
        let mut cell = Guarded::stopped(stop, Level::High);
        after(0.1).keys(keys).on(&mut cell, SMALL);
        cell.orders
    };
    assert_eq!(orders(ProtectiveStop::TrackerLost, "gy"), []);
    assert_eq!(orders(ProtectiveStop::AwaitingRestart, "ygnygg"), []);
    assert_eq!(orders(ProtectiveStop::AwaitingRestart, "gsgy"), [Request::Stop, Request::Restart]);
}

#[test]
fn one_key_of_the_tour_sends_a_person_in_and_an_attack_goes_back_to_its_cell() {
    let walked = |seconds| after(1.0).keys("w").wait(seconds);
    assert_shows(&walked(3.25).on(&mut tour(), LARGE), &["someone walks in", "since someone is", "@ people"]);
    assert_shows(&walked(25.0).on(&mut tour(), LARGE), &["RUNNING", "100 %", "nobody", "no alarms"]);
    let attacked = walked(1.0).keys("j").wait(8.0).on(&mut tour(), SMALL);
    assert_shows(&attacked, &["LATCHED", "5 bad setpoints in a row"]);
}

#[test]
fn the_demos_door_stops_the_arm_until_the_restart() {
    let opened = |seconds| after(0.1).keys("o").wait(seconds);
    let shows = |session: Session, phrases: &[&str]| assert_shows(&session.on(&mut tour(), SMALL), phrases);
    shows(opened(3.0), &["PROTECTIVE STOP", "the door is low"]);
    shows(opened(6.0), &["PROTECTIVE STOP", "press g"]);
    shows(opened(6.0).keys("gy").wait(1.0), &["RUNNING", "The job goes on"]);
    shows(opened(6.0).keys("gys").wait(4.0).keys("ary").wait(3.0), &["RUNNING", "Your turn"]);
}
