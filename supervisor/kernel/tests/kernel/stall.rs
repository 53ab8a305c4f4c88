//! The host leaves the drives without commands for some cycles.

use armwarden_dynamics::Motion;
use armwarden_kernel::{ControlMode, ControlMode::*, Fault, PowerCommand, Setpoint, Settings};

use crate::arms::{WEIGHT, gantry, joints, torques};
use crate::bench::Bench;
use crate::expect::{assert_all_near, assert_edge, assert_near};
use crate::following_error::assert_trips_at;

/// With the slide at 0.3 m and this speed, and a watchdog of eight cycles.
fn cruising(mode: ControlMode, v: f64) -> Bench {
    Bench::moving(Settings { watchdog: 0.08, ..gantry(mode) }, &[[0.3, v, 0.0]])
}

fn polls_after(bench: &mut Bench, missed: u32) -> bool {
    bench.inputs.missed = missed;
    let polls = bench.go_on().polls;
    assert_eq!(polls, bench.kernel.is_polling());
    polls
}

/// Where the slide is taken over, after three missed cycles and one of polling, if it then reports this.
fn taken_over(mode: ControlMode, position: f64, speed: f64) -> ([f64; 3], Bench) {
    let mut bench = cruising(mode, 0.5);
    assert!(polls_after(&mut bench, 3) && bench.kernel.is_moving());
    (bench.report(0).position, bench.report(0).speed) = (position, speed);
    let mut seen = None;
    bench.kernel.clone().step(&bench.settings, &bench.inputs, |kernel| {
        seen = Some(kernel.clone());
        bench.proposal
    });
    let kernel = seen.unwrap();
    assert_eq!((kernel.latch(), kernel.is_polling()), (None, false));
    let Motion { q, v, a } = kernel.sent()[0];
    assert_near(kernel.predicted()[0], q - v * bench.settings.joints[0].lag);
    assert_near(kernel.history().poses().next().unwrap()[0], q - v * 0.95);
    ([q, v, a], bench)
}

#[test]
fn a_position_drive_rides_out_stalls_of_up_to_half_its_lag_in_all() {
    assert!(!polls_after(&mut cruising(Position, 0.5), 2));
    assert!(polls_after(&mut cruising(Position, 0.5), 3));
    assert!(polls_after(&mut cruising(Velocity, 0.5), 1));
    let mut bench = cruising(Position, 0.5);
    assert_eq!([1, 1, 1].map(|missed| polls_after(&mut bench, missed)), [false, false, true]);
}

#[test]
fn a_stall_in_which_no_joint_would_have_moved_a_count_needs_no_poll() {
    assert_eq!([3.2e-5, -3.4e-5].map(|v| polls_after(&mut cruising(Velocity, v), 3)), [false, true]);
    assert!(!polls_after(&mut Bench::standing(gantry(Velocity), &[]), 2));
}

#[test]
fn a_stall_that_the_watchdogs_have_noticed_latches_unless_the_arm_has_no_power() {
    let bench = Bench::standing(cruising(Position, 0.0).settings, &[]);
    let faults = [6, 7, u32::MAX].map(|missed| bench.fault_after(|it| it.inputs.missed = missed));
    assert_eq!(faults, [Ok(()), Err(Fault::Stalled), Err(Fault::Stalled)]);
    assert_eq!(Bench::unpowered(gantry(Position), &[]).fault_after(|it| it.inputs.missed = 100), Ok(()));
}

#[test]
fn polling_ends_in_the_drives_own_stop_before_their_watchdogs_would_act() {
    let doubts: [fn(&mut Bench); 2] =
        [|it| it.report(1).age = 1, |it| it.inputs.sensor_faults[1].speed = true];
    for doubt in doubts {
        let mut bench = cruising(Position, 0.5);
        doubt(&mut bench);
        assert_eq!([3, 0, 0, 0].map(|missed| polls_after(&mut bench, missed)), [true, true, true, false]);
        assert_eq!(
            (bench.kernel.latch(), bench.powers()),
            (Some(Fault::Stalled), [PowerCommand::QuickStop; 2])
        );
    }
}

#[test]
fn a_stall_while_polling_adds_to_the_first() {
    let mut bench = cruising(Velocity, 0.5);
    assert_eq!([1, 1, 0].map(|missed| polls_after(&mut bench, missed)), [true, true, false]);
    // It has run on for two missed cycles and two of polling, and is then sent one more.
    assert_near(bench.kernel.sent()[0].q, 0.325 - 40.0 * 1e-6 / 6.0);
    let mut bench = cruising(Velocity, 0.5);
    assert_eq!([3, 3].map(|missed| polls_after(&mut bench, missed)), [true, false]);
    assert_eq!(bench.kernel.latch(), Some(Fault::Stalled));
}

#[test]
fn a_position_drive_is_taken_over_between_its_last_target_and_where_it_would_have_run_on_to() {
    // It is taken to trail by a cycle and 0.4 of the rest of its lag: 22 ms.
    assert_all_near(taken_over(Position, 0.3, 0.25).0, [0.3055, 0.25, 0.0]);
    assert_all_near(taken_over(Position, 0.29, -0.1).0, [0.3, 0.0, 0.0]);
    assert_all_near(taken_over(Position, 0.315, 0.7).0, [0.32, 0.5, 0.0]);
}

#[test]
fn a_speed_drive_has_run_on_and_a_torque_drive_is_where_it_reports() {
    assert_all_near(taken_over(Velocity, 0.3, 0.25).0, [0.32, 0.5, 0.0]);
    let mut bench = cruising(Torque, 0.5);
    bench.propose(Some(Setpoint::Impedance(torques(&[20.0, WEIGHT]))));
    assert!(polls_after(&mut bench, 2));
    (bench.report(0).position, bench.report(0).speed) = (0.33, 0.6);
    bench.kernel.step(&bench.settings, &bench.inputs, |kernel| {
        let Motion { q, v, a } = kernel.sent()[0];
        assert_all_near([q, v, a], [0.3361, 0.62, 0.0]);
        bench.proposal
    });
}

#[test]
fn an_arm_that_has_run_on_too_far_for_our_stop_is_left_to_its_drives() {
    let mut bench = Bench::moving(Settings { watchdog: 0.08, ..gantry(Velocity) }, &[[1.13, 1.2, 0.0]]);
    assert_eq!([3, 0].map(|missed| polls_after(&mut bench, missed)), [true, false]);
    assert_eq!((bench.kernel.latch(), bench.powers()), (Some(Fault::Stalled), [PowerCommand::QuickStop; 2]));
}

#[test]
fn after_a_stall_a_joint_may_be_off_by_its_travel_in_that_time_which_dies_away() {
    let mut bench = cruising(Position, 0.5);
    bench.inputs.missed = 2;
    assert_trips_at(&bench, 0.04 + 0.5 * 0.02);
    (0..3).for_each(|_| _ = bench.go_on());
    assert_trips_at(&bench, 0.04 + 0.5 * 0.02 * (16.0_f64 / 17.0).powi(3));
}

#[test]
fn the_cycles_of_polling_count_in_that_time() {
    let (_, mut bench) = taken_over(Velocity, 0.3, 0.5);
    assert_eq!(bench.go_to(joints(&[0.325])).refusal, None);
    assert_trips_at(&bench, 0.04 + 0.5 * 0.04 * 16.0 / 17.0);
}

#[test]
fn a_watchdog_of_one_cycle_latches_nothing_while_no_cycle_is_missed() {
    let bench = Bench::standing(Settings { watchdog: 0.01, ..gantry(Position) }, &[]);
    assert_eq!(
        [0, 1].map(|missed| bench.fault_after(|it| it.inputs.missed = missed)),
        [Ok(()), Err(Fault::Stalled)]
    );
}

#[test]
fn the_last_microsecond_of_a_stall_is_forgotten() {
    let mut settings = Settings { cycle: 1e-6, ..gantry(Position) };
    settings.joints.iter_mut().for_each(|joint| joint.lag = 4e-6);
    let mut bench = Bench::moving(settings, &[[0.0, 0.5, 0.0]]);
    assert!(!polls_after(&mut bench, 1));
    assert_edge(0.02 + 0.5 * 4e-6, 1e-8, |error| bench.fault_after(|it| it.report(0).position += error));
}
