//! What the operator and the planner are owed beyond the promises, one story at a time.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_supervisor::network::{Answer, Message, Refusal, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::{Cause, Event as Logged, Input, Memory, Mode, Order, Output};

use crate::cell::Event::*;
use crate::cell::{CYCLE, TinyCell};

impl TinyCell {
    fn count(&self, is_it: fn(&Logged) -> bool) -> usize {
        self.told.iter().filter(|output| matches!(output, Output::Event(event) if is_it(event))).count()
    }

    fn cause(&self) -> Option<Cause> {
        self.supervisor.status().cause
    }

    fn refusal_of(&mut self, message: Message) -> Option<Refusal> {
        self.told.clear();
        self.give(Input::Network(message));
        self.told.iter().find_map(|output| match output {
            Output::Network(Answer::Refused { refusal, .. }) => Some(*refusal),
            _ => None,
        })
    }
}

#[test]
fn the_disk_knows_whenever_the_arm_may_have_torque_or_a_new_zero() {
    assert_eq!(TinyCell::idle().stored, Memory::Clear);
    assert_eq!(TinyCell::idle().then(Maintain, 1).stored, Memory::Powered);
    let holding = TinyCell::moving().then(Disable, 15);
    assert_eq!((holding.mode(), holding.has_torque(), holding.stored), (Mode::Idle, true, Memory::Powered));
    assert_eq!(holding.then(Release, 10).stored, Memory::Clear);
}

#[test]
fn an_exit_latches_only_if_it_cuts_maintenance_short() {
    assert_eq!(TinyCell::moving().then(Exit, 15).cause(), None);
    assert_eq!(TinyCell::idle().then(Maintain, 0).then(Exit, 15).cause(), Some(Cause::Crash));
}

#[test]
fn an_order_that_does_not_suit_the_mode_does_nothing() {
    let mut idle = TinyCell::idle();
    idle.give(Input::Operator(Order::Maintain(Duration::ZERO)));
    assert_eq!(idle.mode(), Mode::Idle);
    let stopping = TinyCell::moving().then(Maintain, 0).then(Stop, 0).then(Release, 15);
    assert_eq!(stopping.count(|event| matches!(event, Logged::Maintenance(_) | Logged::Released)), 0);
    assert!(stopping.has_torque() && !stopping.then(Release, 10).has_torque());
}

#[test]
fn a_network_planner_gets_the_arm_only_when_it_is_free_and_ready() {
    let enable = || Message::Enable { period: CYCLE };
    let mut taken = TinyCell::moving();
    assert_eq!(taken.refusal_of(enable()), Some(Refusal::Busy));
    assert_eq!(taken.supervisor.status().counters.denied_frames, 1);
    assert_eq!(TinyCell::idle().then(MoveByNetwork, 20).refusal_of(enable()), None);

    let (mut early, q) = (TinyCell::idle(), Default::default());
    let setpoint = Message::Setpoint(Setpoint { seq: 1, t: 0.0, q, claims: Claims::default() });
    let refusals = [enable(), setpoint, Message::Finish].map(|message| early.refusal_of(message));
    assert_eq!(refusals, [None, Some(Refusal::NotRunning), None]);
    assert!(!early.then(Disable, 15).has_torque());
}

#[test]
fn to_finish_in_motion_is_to_fall_silent() {
    let mut moving = TinyCell::idle().then(MoveByNetwork, 20);
    assert_eq!(moving.refusal_of(Message::Finish), None);
    (0..15).for_each(|_| moving.cycle(None));
    assert_eq!(moving.cause(), Some(Cause::PlannerSilent));
}

#[test]
fn late_setpoints_holds_and_shutdowns_are_counted() {
    let counters = TinyCell::moving().then(FallSilent, 15).then(Stop, 0).supervisor.status().counters;
    assert_eq!((counters.late_setpoints, counters.altered, counters.shutdowns), (2, 1, 1));
}

#[test]
fn a_position_is_all_that_is_told_of_a_setpoint_that_is_no_more() {
    assert!(
        TinyCell::moving().told.iter().any(|it| matches!(it, Output::Judged { asked: None, good: true, .. }))
    );
}

#[test]
fn a_master_that_is_stuck_gets_one_hint_and_no_other_does() {
    let hints = |cell: TinyCell| {
        [
            cell.count(|event| *event == Logged::NotFollowing),
            cell.count(|event| *event == Logged::NoSetpoints),
        ]
    };
    let mut just_enabled = TinyCell::idle().then(Move, 0);
    while just_enabled.mode() != Mode::Running {
        just_enabled.cycle(None);
    }
    assert_eq!(hints(just_enabled.then(FallSilent, 50)), [0, 1]);
    assert_eq!(hints(TinyCell::idle().then(Halt, 50)), [1, 0]);
    assert_eq!(hints(TinyCell::idle().then(Move, 50)), [0, 0]);
    assert_eq!(hints(TinyCell::idle().then(SlowDisk, 0).then(Move, 50)), [0, 0]);
}

#[test]
fn a_flood_of_denied_frames_fills_32_lines_of_the_log_and_is_counted_in_full() {
    let mut cell = TinyCell::idle();
    (0..100).for_each(|_| cell.give(Input::Planner(Frame::new(0x7E5, &[4, 1]))));
    let counted = cell.supervisor.status().counters.denied_frames;
    assert_eq!((cell.count(|event| matches!(event, Logged::Denied(_))), counted), (32, 100));
}
