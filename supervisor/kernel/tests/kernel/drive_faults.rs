//! Drives that fail, fall silent or cannot be believed, and the reset.

use armwarden_kernel::PowerCommand::*;
use armwarden_kernel::{
    ControlMode, ControlMode::*, DriveMode, DriveState, Fault, Kernel, Power, SensorFaults,
};

use crate::arms::gantry;
use crate::bench::Bench;
use crate::expect::assert_near;

fn cruising(mode: ControlMode) -> Bench {
    Bench::moving(gantry(mode), &[[0.0, 0.4, 0.0]])
}

#[test]
fn a_powered_drives_report_must_be_recent_and_a_number() {
    let (bench, lost) = (Bench::standing(gantry(Position), &[]), Err(Fault::FeedbackLost { joint: 1 }));
    assert_eq!(bench.fault_after(|it| it.report(1).age = 3), Ok(()));
    assert_eq!(bench.fault_after(|it| it.report(1).age = 4), lost);
    assert_eq!(bench.fault_after(|it| it.report(1).position = f64::NAN), lost);
    assert_eq!(bench.fault_after(|it| it.report(1).speed = f64::INFINITY), lost);
    assert_eq!(Bench::unpowered(gantry(Position), &[]).fault_after(|it| it.report(1).age = 4), Ok(()));
}

#[test]
fn a_drive_that_leaves_operation_or_our_mode_latches() {
    let (bench, stopped) = (cruising(Position), Err(Fault::DriveStopped { joint: 1 }));
    for state in [DriveState::Disabled, DriveState::QuickStop, DriveState::FaultReaction, DriveState::Fault] {
        assert_eq!(bench.fault_after(|it| it.report(1).state = state), stopped);
    }
    for mode in [DriveMode::Homing, DriveMode::Other] {
        assert_eq!(bench.fault_after(|it| it.report(1).mode = mode), stopped);
    }
}

#[test]
fn the_other_joints_get_our_stop_while_a_faulty_drive_makes_its_own() {
    let mut bench = cruising(Position);
    (bench.report(1).state, bench.report(1).position) = (DriveState::FaultReaction, 0.3);
    let axes = bench.step().axes;
    assert_eq!((axes[0].power, axes[1].power, axes[1].target.q), (Enable, QuickStop, 0.3));
    bench.report(1).state = DriveState::Fault;
    assert_eq!(bench.powers(), [Enable, Off]);
}

#[test]
fn the_first_fault_is_kept() {
    let mut bench = cruising(Position);
    (bench.report(1).age, bench.proposal.shut_down) = (9, true);
    bench.step();
    bench.inputs.bus_down = true;
    bench.step();
    assert_eq!(bench.kernel.latch(), Some(Fault::FeedbackLost { joint: 1 }));
}

#[test]
fn one_silent_drive_is_sent_the_rest_of_our_stop_and_then_left_to_hold() {
    let mut bench = cruising(Position);
    bench.report(0).age = 9;
    let mut end = 0.0;
    let cycles = bench.count(|it| {
        let axes = it.step().axes;
        assert_eq!(axes[1].power, Enable);
        end = axes[0].target.q;
        axes[0].power != Enable
    });
    assert!((20..=21).contains(&cycles), "{cycles}");
    assert_near(end, 0.04);
    bench.run(20);
    assert_eq!(bench.powers(), [QuickStop, Off]);
    assert!(bench.kernel.is_parked(&bench.settings) && !bench.kernel.is_unpowered());
}

#[test]
fn two_silent_drives_or_a_failed_bus_leave_every_drive_to_its_own_stop() {
    let mut bench = cruising(Position);
    (bench.report(0).age, bench.report(1).age) = (9, 9);
    assert_eq!(bench.powers(), [QuickStop; 2]);
    let mut bench = cruising(Position);
    bench.inputs.bus_down = true;
    assert_eq!((bench.powers(), bench.kernel.latch()), ([QuickStop; 2], Some(Fault::BusDown)));
}

#[test]
fn a_failed_bus_latches_nothing_while_the_arm_has_no_power() {
    assert_eq!(Bench::unpowered(gantry(Position), &[]).fault_after(|it| it.inputs.bus_down = true), Ok(()));
}

#[test]
fn a_drive_in_its_own_stop_is_not_told_to_close_its_brake_when_it_falls_silent() {
    let mut bench = cruising(Position);
    bench.inputs.bus_down = true;
    bench.run(2);
    bench.report(0).age = 9;
    assert_eq!(bench.powers(), [QuickStop; 2]);
}

#[test]
fn a_drive_that_is_left_to_stop_is_sent_its_own_position_even_if_it_stays_enabled() {
    let mut bench = cruising(Position);
    bench.inputs.bus_down = true;
    bench.step();
    (bench.report(0).state, bench.report(0).position) = (DriveState::Enabled, 0.3);
    let axis = bench.step().axes[0];
    assert_eq!((axis.power, axis.target.q, bench.kernel.predicted()[0]), (QuickStop, 0.3, 0.3));
}

#[test]
fn only_in_torque_mode_does_doubt_about_the_feedback_leave_the_drives_to_stop() {
    let doubts: [fn(&mut Bench); 4] = [
        |it| it.inputs.diagnosing = true,
        |it| it.inputs.sensor_faults[1].speed = true,
        |it| it.inputs.sensor_faults[1].position = true,
        |it| it.report(1).age = 9,
    ];
    // A silent drive keeps its last spring, while the others follow our stop.
    for (doubt, with_springs) in doubts.into_iter().zip([Enable, Enable, Enable, QuickStop]) {
        for (mode, powers) in [(Impedance, [Enable, with_springs]), (Torque, [QuickStop; 2])] {
            let mut bench = cruising(mode);
            doubt(&mut bench);
            assert_eq!(bench.powers(), powers);
        }
    }
    assert_eq!(Bench::unpowered(gantry(Torque), &[]).fault_after(|it| it.report(1).age = 9), Ok(()));
}

#[test]
fn no_setpoint_passes_while_a_signal_is_known_to_be_wrong() {
    for faults in
        [SensorFaults { position: true, speed: false }, SensorFaults { position: false, speed: true }]
    {
        let mut bench = cruising(Position);
        bench.inputs.sensor_faults[1] = faults;
        bench.step();
        assert!(!bench.kernel.is_ready());
    }
}

#[test]
fn a_drive_that_is_being_set_up_again_is_found_afresh() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    bench.inputs.feedback[1] = None;
    bench.step();
    assert_eq!(
        (bench.kernel.latch(), bench.kernel.power()[1]),
        (Some(Fault::FeedbackLost { joint: 1 }), Power::Off)
    );
}

#[test]
fn a_kernel_that_starts_latched_enables_nothing_until_the_reset() {
    let mut bench = Bench { kernel: Kernel::latched(), ..Bench::unpowered(gantry(Position), &[]) };
    assert_eq!((bench.powers(), bench.kernel.latch()), ([Off; 2], Some(Fault::Requested)));
    bench.inputs.operator.reset = true;
    assert_eq!((bench.powers(), bench.kernel.latch()), ([Enable; 2], None));
}

#[test]
fn the_reset_is_ignored_until_the_arm_is_parked() {
    let mut bench = cruising(Position);
    bench.proposal.shut_down = true;
    bench.step();
    bench.proposal.shut_down = false;
    bench.count(|it| {
        let was_parked = it.kernel.is_parked(&it.settings);
        assert_eq!(was_parked, it.kernel.is_unpowered());
        it.inputs.operator.reset = true;
        it.step();
        assert_eq!(it.kernel.latch().is_none(), was_parked);
        was_parked
    });
}

#[test]
fn a_drives_fault_is_reset_for_a_second_and_latches_again_if_it_stays() {
    let mut bench = Bench::unpowered(gantry(Position), &[]);
    (bench.report(1).state, bench.proposal.enable) = (DriveState::Fault, [false; _]);
    assert!(!bench.step().axes[1].reset_fault);
    assert_eq!(bench.kernel.latch(), Some(Fault::DriveStopped { joint: 1 }));
    bench.inputs.operator.reset = true;
    let cycles = bench.count(|it| {
        let resets = it.step().axes[1].reset_fault;
        assert_eq!(resets, it.kernel.latch().is_none());
        !resets
    });
    assert_eq!(cycles, 101);
}

#[test]
fn after_the_reset_a_drive_that_was_left_holding_is_taken_in_hand_and_put_down() {
    let mut bench = cruising(Position);
    bench.inputs.bus_down = true;
    bench.run(10);
    (bench.inputs.bus_down, bench.proposal.enable) = (false, [false; _]);
    assert_eq!(bench.powers(), [QuickStop; 2]);
    bench.inputs.operator.reset = true;
    assert_eq!([(); 3].map(|()| bench.powers()[0]), [Enable, Enable, CloseBrake]);
}

#[test]
fn a_signal_that_is_believed_again_during_a_stop_does_not_take_the_arm_off_its_path() {
    let mut bench = Bench::moving(gantry(Position), &[[0.3, 0.4, 0.0]]);
    bench.inputs.sensor_faults[1].speed = true;
    bench.step();
    bench.inputs.sensor_faults[1].speed = false;
    assert!((0.303..0.308).contains(&bench.step().axes[0].target.q));
}
