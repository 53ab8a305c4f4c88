//! When a drive may be given torque, and when it may lose it.

use armwarden_kernel::PowerCommand::*;
use armwarden_kernel::{ControlMode::Position, DriveState, Power, SensorFaults};

use crate::arms::gantry;
use crate::bench::Bench;

fn unpowered() -> Bench {
    Bench::unpowered(gantry(Position), &[0.3, -0.2])
}

/// Standing, with no brake on its lift, and asked to disable.
fn unbraked() -> Bench {
    let mut settings = gantry(Position);
    settings.joints[1].brake_time = None;
    let mut bench = Bench::standing(settings, &[]);
    bench.proposal.enable = [false; _];
    bench
}

#[test]
fn a_drive_is_enabled_where_it_stands_and_setpoints_pass_once_all_follow() {
    let mut bench = unpowered();
    assert!(bench.kernel.is_unpowered());
    bench.proposal.enable[1] = false;
    let axes = bench.step().axes;
    assert_eq!([0, 1].map(|j| (axes[j].power, axes[j].target.q)), [(Enable, 0.3), (Off, -0.2)]);
    assert_eq!(bench.kernel.power()[..2], [Power::Enabling, Power::Off]);
    assert!(!bench.kernel.is_unpowered());
    bench.run(5);
    assert!(!bench.kernel.is_ready());
    bench.proposal.enable[1] = true;
    assert_eq!(bench.count(|it| it.go_on().refusal.is_none() && it.kernel.is_ready()), 3);
}

#[test]
fn nothing_is_enabled_unless_a_crash_would_be_remembered_and_every_drive_is_believed() {
    let obstacles: [fn(&mut Bench); 5] = [
        |it| it.inputs.crash_is_remembered = false,
        |it| it.proposal.shut_down = true,
        |it| it.report(1).age = 9,
        |it| it.inputs.sensor_faults[1].speed = true,
        |it| it.inputs.sensor_faults[1].position = true,
    ];
    for obstacle in obstacles {
        let mut bench = unpowered();
        obstacle(&mut bench);
        assert_eq!(bench.powers()[0], Off);
    }
}

#[test]
fn a_drive_that_is_found_enabled_is_held_where_it_stands_unless_its_position_is_wrong() {
    for (is_wrong, power) in [(false, Enable), (true, QuickStop)] {
        let mut bench = unpowered();
        (bench.report(0).state, bench.inputs.sensor_faults[0].position) = (DriveState::Enabled, is_wrong);
        let axis = bench.step().axes[0];
        assert_eq!((axis.power, axis.target.q), (power, 0.3));
        assert!(!bench.kernel.is_unpowered());
    }
}

#[test]
fn a_drive_that_is_found_in_a_quick_stop_is_taken_in_hand_once_the_arm_stands() {
    let mut bench = unpowered();
    (bench.report(0).state, bench.proposal.enable) = (DriveState::QuickStop, [false; _]);
    assert_eq!(
        [(); 6].map(|()| bench.powers()[0]),
        [QuickStop, QuickStop, QuickStop, QuickStop, QuickStop, Enable]
    );
    // If that is called off, it goes on holding.
    (bench.report(0).state, bench.proposal.shut_down) = (DriveState::QuickStop, true);
    assert_eq!((bench.powers()[0], bench.kernel.power()[0]), (QuickStop, Power::Off));
}

#[test]
fn a_brake_gets_its_time_and_the_drives_lag_to_close() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    bench.proposal.enable[0] = false;
    assert_eq!(bench.count(|it| it.powers() != [CloseBrake, Enable]), 12);
    assert_eq!(bench.powers(), [Off, Enable]);
    assert_eq!((bench.kernel.latch(), bench.kernel.is_ready()), (None, false));
}

#[test]
fn a_drive_is_closing_for_as_long_as_it_says_that_it_is_enabled() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    bench.proposal.enable[0] = false;
    for _ in 0..15 {
        bench.report(0).state = DriveState::Enabled;
        assert_eq!(bench.powers()[0], CloseBrake);
        bench.proposal.enable[0] = true;
    }
    assert_eq!(bench.powers()[0], Enable);
}

#[test]
fn no_brake_closes_while_any_joint_moves_or_a_mismatch_is_being_diagnosed() {
    let mut bench = Bench::moving(gantry(Position), &[[0.0, 0.4, 0.0]]);
    bench.proposal.enable = [false; _];
    (0..10).for_each(|_| assert_eq!(bench.go_on().axes[1].power, Enable));
    let mut bench = Bench::standing(gantry(Position), &[]);
    (bench.proposal.enable, bench.inputs.diagnosing) = ([false; _], true);
    assert_eq!(bench.powers(), [Enable; 2]);
}

#[test]
fn an_enabling_that_is_called_off_closes_the_brake_if_there_is_one() {
    let mut bench = Bench::unpowered(unbraked().settings, &[]);
    bench.step();
    (bench.report(0).state, bench.report(1).state) = (DriveState::Disabled, DriveState::Disabled);
    let mut silent = bench.clone();
    bench.proposal.enable = [false; _];
    assert_eq!(bench.powers(), [CloseBrake, Off]);
    (silent.report(0).age, silent.report(1).age) = (9, 9);
    assert_eq!((silent.powers(), silent.kernel.power()[0]), ([CloseBrake, Off], Power::Closing(0)));
}

#[test]
fn a_silent_drive_that_was_never_enabled_is_left_as_it_is() {
    let mut bench = unpowered();
    bench.report(0).age = 9;
    assert_eq!((bench.powers()[0], bench.kernel.power()[0]), (Off, Power::Off));
}

#[test]
fn a_joint_without_a_brake_keeps_its_torque_and_counts_as_parked() {
    let mut bench = unbraked();
    assert!(!bench.kernel.is_parked(&bench.settings));
    bench.run(15);
    assert_eq!(bench.powers(), [Off, Enable]);
    assert!(bench.kernel.is_parked(&bench.settings) && !bench.kernel.is_unpowered());
}

#[test]
fn the_operators_release_takes_its_torque_off_once() {
    let mut bench = unbraked();
    bench.inputs.operator.release = true;
    assert_eq!(bench.powers(), [CloseBrake; 2]);
    assert!(!bench.kernel.is_parked(&bench.settings));
    // It is still told so if it falls silent meanwhile.
    bench.report(1).age = 9;
    assert_eq!(bench.powers(), [CloseBrake; 2]);
    bench.report(1).age = 0;
    bench.run(15);
    bench.report(1).state = DriveState::Enabled;
    bench.inputs.operator.release = false;
    assert_eq!([(); 3].map(|()| bench.powers()[1]), [Enable; 3]);
}

#[test]
fn a_release_is_forgotten_if_the_arm_moves_or_a_drive_is_wanted() {
    let changes: [fn(&mut Bench); 2] =
        [|it| it.report(0).position = 0.002, |it| it.proposal.enable[0] = true];
    for change in changes {
        let mut bench = unbraked();
        change(&mut bench);
        bench.inputs.operator.release = true;
        bench.step();
        bench.proposal.enable[0] = false;
        bench.run(10);
        assert_eq!(bench.powers()[1], Enable);
    }
}

#[test]
fn a_drive_that_cannot_be_seen_keeps_its_torque() {
    let both = SensorFaults { position: true, speed: true };
    for (faults, power) in [
        (both, Enable),
        (SensorFaults { speed: false, ..both }, CloseBrake),
        (SensorFaults { position: false, ..both }, CloseBrake),
    ] {
        let mut bench = Bench::standing(gantry(Position), &[]);
        (bench.inputs.sensor_faults[0], bench.proposal.shut_down) = (faults, true);
        assert_eq!(bench.powers(), [power, CloseBrake]);
    }
}
