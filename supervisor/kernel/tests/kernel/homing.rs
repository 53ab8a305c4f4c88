//! Maintenance, in which the drives may home themselves.

use armwarden_kernel::{ControlMode::Position, DriveMode, Fault, PowerCommand, Sighting};
use nalgebra::Vector3;

use crate::arms::{self, gantry};
use crate::bench::{Bench, DOOR, HIGH, LOW, input};
use crate::expect::assert_near;

fn asked_to_home(mut bench: Bench) -> Bench {
    (bench.inputs.operator.maintenance, bench.proposal.homing[0]) = (true, Some(true));
    bench
}

fn homing() -> Bench {
    let mut bench = asked_to_home(Bench::standing(gantry(Position), &[]));
    assert_eq!(bench.step().axes.map(|axis| axis.homing)[..2], [Some(true), None]);
    bench
}

#[test]
fn homing_is_granted_only_in_maintenance_unlatched_and_at_rest() {
    let changes: [fn(&mut Bench); 2] =
        [|it| it.inputs.operator.maintenance = false, |it| it.proposal.shut_down = true];
    for change in changes {
        let mut bench = asked_to_home(Bench::standing(gantry(Position), &[]));
        change(&mut bench);
        assert_eq!(bench.step().axes[0].homing, None);
    }
    let mut bench = asked_to_home(Bench::moving(gantry(Position), &[[0.0, 0.4, 0.0]]));
    bench.count(|it| {
        let is_granted = it.step().axes[0].homing.is_some();
        assert_eq!(is_granted, it.kernel.has_stopped());
        is_granted
    });
}

#[test]
fn a_homing_drive_goes_where_it_likes_and_is_sent_its_own_position() {
    let mut bench = homing();
    bench.report(0).position = 1.7;
    assert_eq!((bench.step().axes[0].target.q, bench.kernel.latch()), (1.7, None));
    assert!(bench.kernel.has_stopped() && !bench.kernel.is_ready());
}

#[test]
fn a_homing_drive_may_go_at_a_quarter_of_the_jobs_speed() {
    let bench = homing();
    let faults = [0.3, -0.3001].map(|speed| bench.fault_after(|it| it.report(0).speed = speed));
    assert_eq!(faults, [Ok(()), Err(Fault::HomingTooFast { joint: 0 })]);
}

#[test]
fn a_drive_leaves_homing_mode_and_loses_its_torque_only_at_rest() {
    let mut bench = homing();
    (bench.report(0).position, bench.proposal.shut_down) = (0.1, true);
    let orders = [(); 6].map(|()| bench.step().axes[0]).map(|axis| (axis.homing, axis.power));
    assert_eq!(orders[..5], [(Some(false), PowerCommand::Enable); 5]);
    assert_eq!(orders[5], (None, PowerCommand::CloseBrake));
}

#[test]
fn a_homing_drive_that_goes_on_after_the_latch_is_left_to_its_own_stop_and_then_to_its_brake() {
    let mut bench = homing();
    bench.report(0).speed = 0.4;
    let mut next = || {
        bench.report(0).position += 0.004;
        bench.powers()[0]
    };
    let mut orders = Vec::from_iter((0..200).map(|_| next()));
    orders.dedup();
    assert_eq!(orders[..3], [PowerCommand::Enable, PowerCommand::QuickStop, PowerCommand::CutTorque]);
}

#[test]
fn no_brake_closes_while_another_joint_is_homing() {
    let mut bench = homing();
    (bench.report(0).position, bench.proposal.enable[1]) = (0.1, false);
    assert_eq!(bench.powers(), [PowerCommand::Enable; 2]);
}

#[test]
fn a_drive_that_is_slow_to_leave_homing_mode_is_no_fault() {
    let mut bench = homing();
    (bench.inputs.operator.maintenance, bench.proposal.homing[0]) = (false, None);
    for _ in 0..3 {
        bench.report(0).mode = DriveMode::Homing;
        bench.step();
        assert_eq!((bench.kernel.latch(), bench.kernel.is_ready()), (None, false));
    }
    bench.run(2);
    assert!(bench.kernel.is_ready());
}

#[test]
fn in_maintenance_the_arm_is_not_ready_and_a_joint_that_is_pushed_starts_no_deadline() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    (bench.inputs.operator.maintenance, bench.report(0).position) = (true, 0.01);
    bench.step();
    assert!(bench.kernel.has_stopped() && !bench.kernel.is_ready());
}

#[test]
fn maintenance_that_comes_and_goes_does_not_cut_a_stop_short() {
    let mut bench = Bench::moving(gantry(Position), &[[0.0, 0.4, 0.0]]);
    bench.inputs.operator.maintenance = true;
    bench.step();
    bench.inputs.operator.maintenance = false;
    bench.run(25);
    assert_near(bench.kernel.sent()[0].q, 0.04);
}

#[test]
fn homing_ends_in_a_protective_stop_and_is_granted_again_after_the_restart() {
    let mut bench = homing().wired(&[(input(DOOR), HIGH)]);
    (bench.report(0).position, bench.inputs.channels[0]) = (0.1, LOW);
    assert_eq!(bench.step().axes[0].homing, Some(false));
    bench.signal(0, &[HIGH; 10]);
    assert_eq!((bench.step().axes[0].homing, bench.kernel.latch()), (None, None));
    bench.inputs.operator.restart = true;
    assert_eq!(bench.step().axes[0].homing, Some(true));
}

#[test]
fn a_homing_drive_that_goes_on_in_a_protective_stop_latches() {
    let mut bench = homing().wired(&[(input(DOOR), HIGH)]);
    for _ in 0..100 {
        bench.report(0).position += 0.002;
        bench.step();
    }
    assert_eq!(bench.kernel.latch(), None);
    bench.count(|it| {
        it.report(0).position += 0.002;
        it.signal(0, &[LOW]).is_some() && it.kernel.latch().is_some()
    });
    assert_eq!(bench.kernel.latch(), Some(Fault::NoStandstill { joint: 0 }));
}

#[test]
fn homing_is_not_granted_with_someone_who_could_be_there_before_it_had_stopped() {
    let mut bench = homing();
    arms::keep_out(&mut bench.settings, &[]);
    arms::track(&mut bench.settings);
    (bench.inputs.sighting, bench.inputs.operator.restart) = (Some(Sighting::default()), true);
    assert_eq!(bench.step().axes[0].homing, Some(true));
    // From 0.3 m/s it runs on and brakes for 0.125 s, so it needs 0.6 m and its own way. This is 0.5 m.
    bench.inputs.sighting = Some(arms::sighting(0.6025 * Vector3::x(), 0.0, 0.0));
    assert_ne!(bench.step().axes[0].homing, Some(true));
}
