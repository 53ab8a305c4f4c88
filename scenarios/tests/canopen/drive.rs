//! The simulated drive: its brake, its stops, and its trust in any master.

use std::time::Duration;

use armwarden_canbridge::canopen::DriveState::*;

use crate::plant::*;

/// At its own quick stop deceleration.
const HALT: Task = Task::Halt(1_000_000);

fn command(drive: &mut Drive, controlwords: &[u16]) {
    for &controlword in controlwords {
        drive.handle_frame(&SdoRequest::Write(CONTROLWORD, controlword.into()).frame(1), &mut |_| {});
    }
}

fn wait(drive: &mut Drive, cycles: usize, velocity: i32) -> (DriveState, Task, bool) {
    for _ in 0..cycles {
        drive.advance(CYCLE, Measurement { position: START, velocity, torque: 0 }, &mut |_| {});
    }
    (drive.state(), drive.demand().task, drive.demand().brake_closed)
}

fn enabled(brake_time: Option<Duration>) -> Drive {
    let mut drive = drive(1, brake_time);
    drive.start(&mut |_| {});
    drive.handle_frame(&SdoRequest::Write(MODE, 8i8.into()).frame(1), &mut |_| {});
    drive.handle_frame(&NmtCommand::Start.frame(0), &mut |_| {});
    command(&mut drive, &[0x06, 0x07, 0x0F]);
    drive
}

#[test]
fn follows_a_stale_target_and_latches_a_new_one_at_sync() {
    let mut drive = enabled(Some(BRAKE_TIME));
    drive.handle_frame(&rpdo(1, 0x0F, 77), &mut |_| {});
    assert_eq!(
        wait(&mut drive, 1, 0),
        (OperationEnabled, Task::Follow(DriveMode::Csp, Target::at(0)), false)
    );
    drive.handle_frame(&sync(), &mut |_| {});
    assert_eq!(drive.demand().task, Task::Follow(DriveMode::Csp, Target::at(77)));
}

#[test]
fn shutdown_cuts_the_torque_before_the_brake_has_closed() {
    for (controlword, state) in [(0x06, ReadyToSwitchOn), (0x00, SwitchOnDisabled)] {
        let mut drive = enabled(Some(BRAKE_TIME));
        command(&mut drive, &[controlword]);
        assert_eq!(wait(&mut drive, 29, 0), (state, Task::Off, false));
        assert_eq!(wait(&mut drive, 1, 0), (state, Task::Off, true));
    }
}

#[test]
fn disable_operation_waits_for_rest_and_then_for_the_brake() {
    let mut drive = enabled(Some(BRAKE_TIME));
    command(&mut drive, &[0x07]);
    assert_eq!(wait(&mut drive, 100, 50_000), (OperationEnabled, HALT, false));
    assert_eq!(wait(&mut drive, 30, 0), (OperationEnabled, HALT, false));
    assert_eq!(wait(&mut drive, 1, 0), (SwitchedOn, Task::Off, true));

    let mut brakeless = enabled(None);
    command(&mut brakeless, &[0x07]);
    assert_eq!(wait(&mut brakeless, 0, 0), (SwitchedOn, Task::Off, false));
}

#[test]
fn a_quick_stop_follows_its_option_code() {
    for (option, end) in [(6i16, (QuickStopActive, HALT, false)), (2, (SwitchOnDisabled, Task::Off, true))] {
        let mut drive = enabled(Some(BRAKE_TIME));
        drive.handle_frame(&SdoRequest::Write(Object::new(0x605A, 0), option.into()).frame(1), &mut |_| {});
        command(&mut drive, &[0x02]);
        assert_eq!(wait(&mut drive, 10, 50_000), (QuickStopActive, HALT, false));
        assert_eq!(wait(&mut drive, 40, 0), end);
    }
}

#[test]
fn an_emergency_stop_never_lets_go_of_the_load() {
    for (brake_time, servo) in [(Some(BRAKE_TIME), Task::Off), (None, HALT)] {
        let mut drive = enabled(brake_time);
        drive.emergency_stop(&mut |_| {});
        assert_eq!(wait(&mut drive, 100, -50_000), (FaultReaction, HALT, false));
        assert_eq!(wait(&mut drive, 31, 0), (Fault, servo, brake_time.is_some()));
        drive.release_emergency_stop();
        command(&mut drive, &[0x80]);
        assert_eq!(wait(&mut drive, 1, 0), (SwitchOnDisabled, servo, brake_time.is_some()));
    }
}
