//! The master, directly against drives.

use armwarden_canbridge::canopen::DriveState::*;
use armwarden_canbridge::{Frame, FrameKind};

use crate::plant::*;

fn controlwords(arm: &Arm) -> Vec<u8> {
    let mut words: Vec<u8> =
        arm.sent.iter().filter(|frame| frame.id == 0x202).map(|frame| frame.data[0]).collect();
    words.dedup();
    words
}

/// Puts `reply` in the place of every SDO reply about its object.
fn replace(frame: Frame, reply: SdoReply) -> Option<Frame> {
    let forged = reply.frame(NODES[0]);
    let same_kind = matches!(reply, SdoReply::Abort(..)) || frame.data.first() != Some(&0x60);
    Some(if frame.id == forged.id && frame.data[1..4] == forged.data[1..4] && same_kind {
        forged
    } else {
        frame
    })
}

#[test]
fn boots_enables_and_moves_across_the_i32_boundary() {
    let mut arm = Arm::enabled();
    for target in [i32::MAX - 1, i32::MIN + 1, i32::MAX] {
        arm.commands[1].target = Target::at(target);
        arm.run(Goal::Enabled, 2);
        assert_eq!(arm.master.report(1).feedback.unwrap().position, target);
    }
    let expected = Feedback {
        state: OperationEnabled,
        status: 0x1237,
        mode: 8,
        position: i32::MAX,
        velocity: -500,
        torque: -300,
        temperatures: [0; 2],
    };
    assert_eq!(arm.master.report(1).feedback, Some(expected));
    assert_eq!((arm.master.report(1).age, arm.master.report(1).fault), (0, None));
    assert_eq!(arm.events, []);
    let configured =
        [(0x1016, 1), (0x6085, 0), (0x60C2, 1)].map(|(index, sub)| arm.peek(Object::new(index, sub)));
    assert_eq!(configured, [0x007F_0030, 70_000, 4]);
}

#[test]
fn a_cycle_is_rpdos_then_sync_then_every_third_time_a_heartbeat() {
    let mut arm = Arm::enabled();
    arm.sent.clear();
    arm.run(Goal::Enabled, 3);
    let cycle = [rpdo(2, 0x0F, START), rpdo(3, 0x0F, START), rpdo(9, 0x0F, START), sync()];
    assert_eq!(arm.sent, [&cycle[..], &cycle, &cycle, &[Frame::new(0x77F, &[5])]].concat());
    assert_eq!(
        settings().traffic().iter().map(Frame::bits).sum::<u32>(),
        3 * (115 + 125 + 115) + 55 + 65 + 270
    );
}

#[test]
fn boots_within_a_third_of_a_second_on_a_bus_served_once_a_cycle() {
    let mut arm = Arm::new();
    arm.lag = 1;
    arm.run(Goal::Disabled, 80);
    assert!((0..3).all(|axis| arm.master.report(axis).feedback.is_some()));
}

#[test]
fn lagging_feedback_gives_one_transition_at_a_time() {
    for lag in [0, 1, 6] {
        let mut arm = Arm::new();
        arm.lag = lag;
        arm.run(Goal::Enabled, 600);
        arm.run(Goal::Disabled, 100);
        assert_eq!(controlwords(&arm), [0x06, 0x07, 0x0F, 0x07, 0x00]);
        assert_eq!((arm.states(), arm.dropped), (vec![SwitchOnDisabled; 3], false));
    }
}

#[test]
fn a_change_of_mind_at_any_moment_never_drops_the_arm() {
    for cycles in 0..30 {
        let mut arm = Arm::new();
        arm.run(Goal::Disabled, 3);
        arm.lag = 6;
        arm.run(Goal::Enabled, cycles);
        arm.run(Goal::Disabled, 100);
        assert_eq!((arm.states(), arm.dropped), (vec![SwitchOnDisabled; 3], false), "after {cycles} cycles");
    }
}

#[test]
fn a_new_master_leaves_a_holding_drive_holding() {
    let mut arm = Arm::enabled();
    (0..20).for_each(|_| arm.move_motors());
    assert_eq!(arm.states(), [QuickStopActive; 3]);
    arm.master = master(127);
    arm.run(Goal::Disabled, 100);
    assert_eq!(arm.master.report(0).feedback.unwrap().state, QuickStopActive);
    assert_eq!(arm.drives[0].demand().task, Task::Halt(70_000));
    arm.run(Goal::Enabled, 3);
    assert_eq!((arm.states(), arm.dropped), (vec![OperationEnabled; 3], false));
}

#[test]
fn a_master_that_was_frozen_does_not_undo_the_watchdogs_stop() {
    let mut arm = Arm::enabled();
    (0..20).for_each(|_| arm.move_motors());
    arm.deliver(Vec::new());
    assert_eq!(arm.events[0], MasterEvent::Emergency { axis: 0, code: 0x8130 });
    arm.run(Goal::Enabled, 1);
    assert_eq!(arm.master.report(0).feedback.unwrap().state, QuickStopActive);
}

#[test]
fn drives_may_appear_late_and_restart() {
    let mut arm = Arm::new();
    arm.drives[2] = drive(NODES[2], None);
    arm.run(Goal::Ready, 1000);
    assert_eq!(arm.master.report(2).fault, Some(BootFault::NoAnswer));
    assert!(arm.sent.iter().all(|frame| frame.id != 0x209));
    for _ in 0..2 {
        arm.act(2, |drive, frames| drive.start(&mut |frame| frames.push(frame)));
        assert_eq!(arm.master.report(2).feedback, None);
        arm.run(Goal::Ready, 3);
        assert_eq!((arm.states(), arm.master.report(2).fault), (vec![ReadyToSwitchOn; 3], None));
    }
}

#[test]
fn half_the_feedback_is_no_feedback_and_a_second_of_it_boots_the_drive_again() {
    let mut arm = Arm::enabled();
    arm.tamper = |frame| (frame.id != 0x282).then_some(frame);
    arm.run(Goal::Enabled, 200);
    assert_eq!((arm.master.report(0).age, arm.master.report(1).age), (200, 0));
    arm.run(Goal::Enabled, 60);
    assert!(arm.master.report(0).feedback.is_some(), "it may still be following a stop");
    arm.run(Goal::QuickStop, 2);
    assert_eq!(
        (arm.master.report(0).feedback, arm.master.report(0).fault),
        (None, Some(BootFault::NoFeedback))
    );
    arm.tamper = Some;
    arm.run(Goal::Enabled, 4);
    assert_eq!(arm.master.report(0).feedback.unwrap().state, OperationEnabled);
}

#[test]
fn a_drive_that_cannot_be_configured_is_named_and_never_commanded() {
    const OPTION: Object = Object::new(0x605A, 0);
    let boot = |tamper| {
        let mut arm = Arm::new();
        arm.tamper = tamper;
        arm.run(Goal::Enabled, 600);
        assert_eq!(arm.master.report(0).fault.is_some(), controlwords(&arm).is_empty());
        arm.master.report(0).fault
    };
    assert_eq!(
        boot(|frame| replace(frame, SdoReply::Abort(Object::new(0x605C, 0), AbortCode::NO_OBJECT))),
        None
    );
    assert_eq!(
        boot(|frame| replace(frame, SdoReply::Abort(OPTION, AbortCode::NO_OBJECT))),
        Some(BootFault::StopUnknown { object: OPTION })
    );
    assert_eq!(
        boot(|frame| replace(frame, SdoReply::Abort(OPTION, AbortCode::READ_ONLY))),
        Some(BootFault::Refused { object: OPTION, code: AbortCode::READ_ONLY })
    );
    assert_eq!(
        boot(|frame| replace(frame, SdoReply::Value(OPTION, 2i16.into()))),
        Some(BootFault::ReadBackDiffers { object: OPTION, written: 6, read: 2 })
    );
    assert_eq!(
        boot(|frame| replace(frame, SdoReply::Value(Object::new(0x6502, 0), 0x43u32.into()))),
        Some(BootFault::ModeUnsupported(DriveMode::Csp))
    );
}

/// An arm whose first drive has no heartbeat consumer, and was left producing heartbeats.
fn without_a_heartbeat_consumer(tamper: fn(Frame) -> Option<Frame>) -> Arm {
    let mut arm = Arm::new();
    arm.drives[0].handle_frame(&SdoRequest::Write(Object::new(0x1017, 0), 8u16.into()).frame(2), &mut drop);
    arm.tamper = tamper;
    arm.run(Goal::Enabled, 600);
    arm
}

fn lacking(index: u16, sub: u8, frame: Frame) -> Option<Frame> {
    replace(frame, SdoReply::Abort(Object::new(index, sub), AbortCode::NO_OBJECT))
}

#[test]
fn node_guarding_ends_the_drives_heartbeats_and_is_not_mistaken_for_them() {
    let arm = without_a_heartbeat_consumer(|frame| lacking(0x1016, 1, frame));
    assert_eq!((arm.states()[0], arm.peek(Object::new(0x1017, 0))), (OperationEnabled, 0));

    // Whatever is written, this one only ever sends its state without a toggle bit.
    let arm = without_a_heartbeat_consumer(|frame| match frame.id {
        0x702 => Some(Frame::new(0x702, &[0x05])),
        _ => lacking(0x1016, 1, frame),
    });
    assert_eq!((arm.master.report(0).fault, controlwords(&arm)), (Some(BootFault::NoWatchdog), vec![]));
}

#[test]
fn a_fault_is_reset_only_when_asked_and_released() {
    let mut arm = Arm::enabled();
    arm.act(0, |drive, frames| drive.emergency_stop(&mut |frame| frames.push(frame)));
    arm.commands[0].reset_fault = true;
    arm.run(Goal::Disabled, 60);
    arm.commands[0].reset_fault = false;
    arm.drives[0].release_emergency_stop();
    arm.run(Goal::Enabled, 20);
    assert_eq!(arm.states()[0], Fault);
    arm.commands[0].reset_fault = true;
    arm.run(Goal::Enabled, 10);
    assert_eq!((arm.states()[0], arm.dropped), (OperationEnabled, false));
    assert_eq!(arm.events, [MasterEvent::Emergency { axis: 0, code: 0x9000 }]);
}

#[test]
fn another_masters_commands_are_reported() {
    let mut master = master(127);
    let mut event = |frame: &Frame| master.handle_frame(frame, &mut |_| panic!("nothing to send"));
    let fd = Frame { kind: FrameKind::Fd, ..rpdo(3, 0x0F, 0) };
    let read = SdoRequest::Read(MODE);
    for frame in [
        sync(),
        NmtCommand::Stop.frame(0),
        fd,
        Frame::new(0x509, &[]),
        read.frame(2),
        Frame::new(0x77F, &[5]),
    ] {
        assert_eq!(event(&frame), Some(MasterEvent::ForeignCommand { id: frame.id }));
    }
    let error = Frame { kind: FrameKind::Error, ..sync() };
    for frame in [NmtCommand::Stop.frame(20), rpdo(20, 0x0F, 0), read.frame(20), error] {
        assert_eq!(event(&frame), None);
    }
}

#[test]
fn a_lost_relay_reply_becomes_an_abort_and_frees_the_channel() {
    let read = SdoRequest::Read(USER_VALUE);
    assert!(!Arm::new().relay(0, read));
    let mut arm = Arm::enabled();
    arm.tamper = |frame| (frame.id != 0x582).then_some(frame);
    assert!(arm.relay(0, read) && !arm.relay(0, read));
    arm.run(Goal::Enabled, 30);
    assert_eq!(arm.events, [MasterEvent::Relayed { axis: 0, reply: read.refusal(AbortCode::TIMEOUT) }]);
    assert!(arm.relay(0, read));
}
