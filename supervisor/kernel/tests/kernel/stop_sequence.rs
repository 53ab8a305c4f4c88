//! The way to rest: our stop, the wait for standstill, and if that does not come, the drives' stop and their brakes.

use armwarden_kernel::PowerCommand::*;
use armwarden_kernel::{ControlMode::Position, DriveState, Fault, Power, PowerCommand};

use crate::arms::{gantry, joints};
use crate::bench::Bench;
use crate::expect::{assert_edge, assert_near};

/// One cycle in which the slide shakes by 4 mm, about where it was sent.
fn shake(bench: &mut Bench, side: &mut f64) -> [PowerCommand; 2] {
    *side = -*side;
    bench.report(0).position = 0.002 * *side;
    bench.powers()
}

#[test]
fn a_shutdown_sends_the_whole_stop_waits_for_standstill_and_closes_the_brakes() {
    let mut bench = Bench::moving(gantry(Position), &[[0.0, 0.82, 0.0]]);
    bench.proposal.shut_down = true;
    // It takes 0.305 s.
    let end = 0.82 * 0.305 / 2.0;
    let cycles = bench.count(|it| {
        assert_near(it.kernel.stop_pose()[0], end);
        assert_eq!(it.powers(), [Enable; 2]);
        !it.kernel.is_moving()
    });
    assert_eq!(
        (cycles, bench.kernel.latch(), bench.kernel.has_stopped()),
        (31, Some(Fault::Requested), false)
    );
    assert_near(bench.kernel.stop_pose()[0], end);
    bench.count(|it| it.powers() == [CloseBrake; 2]);
    assert!(bench.kernel.has_stopped() && (bench.report(0).position - end).abs() < 0.001);
}

#[test]
fn a_joint_stands_once_it_has_stayed_in_its_band_for_fifty_milliseconds() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    let cycles = bench.count(|it| {
        it.report(1).position = 0.002;
        it.step();
        it.kernel.has_stopped()
    });
    assert_eq!(cycles, 1 + 5);
}

/// Whether a standing arm is still taken to stand after a `change`.
fn stands_after(bench: &Bench, change: impl FnOnce(&mut Bench)) -> Result<(), ()> {
    let mut bench = bench.clone();
    change(&mut bench);
    bench.step();
    bench.kernel.has_stopped().then_some(()).ok_or(())
}

#[test]
fn that_band_is_a_twentieth_of_the_following_error_or_four_counts() {
    let mut bench = Bench::standing(gantry(Position), &[0.3]);
    for (count, band) in [(1e-6, 0.001), (0.001, 0.004)] {
        bench.settings.joints[0].resolution.position = count;
        assert_edge(band, 1e-7, |by| stands_after(&bench, |it| it.report(0).position -= by));
        assert_eq!(stands_after(&bench, |it| it.report(1).position = 0.001), Ok(()));
    }
}

#[test]
fn a_joint_whose_position_is_wrong_is_judged_by_its_speed_and_one_with_no_sound_signal_not_at_all() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    bench.inputs.sensor_faults[0].position = true;
    for (resolution, speed) in [(1e-3, 0.02), (0.01, 0.03)] {
        bench.settings.joints[0].resolution.speed = resolution;
        assert_edge(speed, 1e-7, |speed| stands_after(&bench, |it| it.report(0).speed = -speed));
    }
    assert_eq!(stands_after(&bench, |it| it.report(0).speed = it.settings.joints[0].creep_speed()), Ok(()));
    bench.inputs.sensor_faults[0].speed = true;
    assert_eq!(stands_after(&bench, |it| it.report(0).speed = 1.0), Ok(()));
}

#[test]
fn a_joint_that_is_sent_a_motion_does_not_stand_whatever_it_reports() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    assert_eq!(bench.go_to(joints(&[1e-5])).refusal, None);
    bench.count(|it| it.step().refusal.is_none() && !it.kernel.is_moving());
    assert_eq!(bench.count(|it| it.step().refusal.is_none() && it.kernel.has_stopped()), 4);
}

#[test]
fn an_arm_without_power_may_be_moved_by_hand() {
    let (mut bench, mut side) = (Bench::unpowered(gantry(Position), &[]), 1.0);
    bench.proposal.enable = [false; _];
    for _ in 0..3 {
        shake(&mut bench, &mut side);
        assert!(bench.kernel.has_stopped());
    }
}

#[test]
fn a_joint_that_does_not_come_to_rest_is_left_to_its_drive_and_then_to_its_brake() {
    let (mut settings, mut side) = (gantry(Position), 1.0);
    settings.joints[1].lag = 0.07;
    let mut bench = Bench::standing(settings, &[]);
    // It gets a second and four times the longest lag, from the cycle in which it is seen to move.
    assert_eq!(bench.count(|it| shake(it, &mut side) == [QuickStop; 2]), 1 + 128 + 1);
    assert_eq!(bench.kernel.latch(), Some(Fault::NoStandstill { joint: 0 }));
    assert!(!bench.kernel.has_stopped());
    assert_eq!(bench.count(|it| shake(it, &mut side) != [QuickStop; 2]), 50);
    assert_eq!((bench.report(0).state, bench.kernel.power()[0]), (DriveState::Disabled, Power::Off));
    assert_eq!(shake(&mut bench, &mut side), [Off, QuickStop]);
    assert!(bench.kernel.has_stopped());
}

/// The cycles from a failure of the bus until the torque of a slide that keeps moving is cut.
fn deadline(sent: f64, measured: f64) -> u32 {
    let (mut bench, mut side) = (Bench::moving(gantry(Position), &[[0.0, sent, 0.0]]), 1.0);
    // The deadline is set from the last report that came before the failure.
    bench.report(0).speed = measured;
    bench.go_on();
    bench.inputs.bus_down = true;
    bench.count(|it| shake(it, &mut side)[0] == CutTorque)
}

#[test]
fn the_drives_own_stop_gets_its_ramp_from_the_greater_speed_and_half_a_second() {
    assert_eq!([deadline(0.78, 0.2), deadline(-0.2, -0.78), deadline(0.2, 50.0)], [70, 70, 95]);
}

#[test]
fn the_torque_of_a_joint_without_a_brake_is_never_cut() {
    let (mut bench, mut side) = (Bench::standing(gantry(Position), &[]), 1.0);
    (bench.settings.joints[0].brake_time, bench.inputs.bus_down) = (None, true);
    (0..60).for_each(|_| assert_eq!(shake(&mut bench, &mut side), [QuickStop; 2]));
    assert!(bench.kernel.has_stopped());
}

#[test]
fn a_joint_that_settles_into_its_closed_brake_does_not_start_the_sequence_again() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    bench.proposal.enable[0] = false;
    bench.run(15);
    assert_eq!([0, 1].map(|j| stands_after(&bench, |it| it.report(j).position = 0.005)), [Ok(()), Err(())]);
}
