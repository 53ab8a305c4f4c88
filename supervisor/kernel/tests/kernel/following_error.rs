//! The arm must stay on the path that it was sent along, whatever lag its joints share.

use armwarden_kernel::{ControlMode::*, Fault, PowerCommand};

use crate::arms::gantry;
use crate::bench::Bench;
use crate::expect::{assert_edge, assert_near};

/// The fault for a slide that is further than `edge` from where its stated lag would have it.
#[track_caller]
pub fn assert_trips_at(bench: &Bench, edge: f64) -> Fault {
    assert_edge(edge, 1e-6_f64.copysign(edge), |error| bench.fault_after(|it| it.report(0).position += error))
}

#[test]
fn a_joint_is_expected_its_lag_behind_what_is_sent() {
    let mut bench = Bench::moving(gantry(Position), &[[0.3, 0.5, 0.0]]);
    bench.go_on();
    assert_near(bench.kernel.predicted()[0], 0.305 - 0.5 * 0.04);
}

#[test]
fn at_rest_a_joint_may_be_off_by_its_following_error() {
    let bench = Bench::standing(gantry(Position), &[0.3]);
    for edge in [0.02, -0.02] {
        let Fault::FollowingError { joint: 0, error } = assert_trips_at(&bench, edge) else { panic!() };
        assert_near(error, edge * 1.00005);
    }
}

#[test]
fn a_joint_may_have_no_lag_or_twice_the_stated_one_and_a_late_report() {
    for sign in [1.0, -1.0] {
        let bench = Bench::moving(gantry(Position), &[[0.3, sign * 0.5, 0.0]]);
        assert_trips_at(&bench, sign * (0.02 + 0.5 * 0.04));
        assert_trips_at(&bench, -sign * (0.02 + 0.5 * 0.05));
    }
}

#[test]
fn a_lag_that_the_other_joints_do_not_share_bends_the_path() {
    // The lift is on time. Its own following error is worth 20 ms at its speed.
    assert_trips_at(&Bench::moving(gantry(Position), &[[0.0, 0.5, 0.0], [0.0, 1.0, 0.0]]), 0.02 + 0.5 * 0.02);
}

#[test]
fn an_accelerating_joint_is_allowed_the_curve_that_a_shift_misses() {
    let bench = Bench::moving(gantry(Position), &[[0.0, 0.62, 3.0]]);
    assert_trips_at(&bench, 0.02 + 3.0 * 0.04 * 0.04 + 0.5 * 0.04);
}

#[test]
fn a_late_report_is_held_against_where_the_joint_was_then() {
    let mut bench = Bench::moving(gantry(Position), &[[0.3, 0.5, 0.0]]);
    bench.report(0).age = 3;
    assert_trips_at(&bench, 0.04 - 0.5 * 0.03);
}

#[test]
fn the_joint_that_is_furthest_beyond_its_own_limit_is_blamed() {
    let mut settings = gantry(Position);
    settings.joints[1].following_error = 0.01;
    let bench = Bench::standing(settings, &[]);
    for (errors, blamed) in [([0.05, -0.03], 1), ([-0.07, 0.03], 0), ([0.06, 0.03], 0)] {
        let fault = bench.fault_after(|it| (0..2).for_each(|j| it.report(j).position = errors[j]));
        assert_eq!(fault, Err(Fault::FollowingError { joint: blamed, error: errors[blamed] }));
    }
}

#[test]
fn a_position_that_is_known_to_be_wrong_is_not_held_against_the_path() {
    let fault = Bench::standing(gantry(Position), &[]).fault_after(|it| {
        (it.report(0).position, it.inputs.sensor_faults[0].position) = (2.0, true);
    });
    assert_eq!(fault, Ok(()));
}

#[test]
fn off_its_path_a_servo_gets_our_stop_and_a_torque_drive_makes_its_own() {
    for (mode, power) in [(Position, PowerCommand::Enable), (Torque, PowerCommand::QuickStop)] {
        let mut bench = Bench::moving(gantry(mode), &[[0.0, 0.5, 0.0]]);
        bench.report(1).position = 0.021;
        assert_eq!(bench.powers(), [power; 2]);
        assert!(matches!(bench.kernel.latch(), Some(Fault::FollowingError { joint: 1, .. })));
    }
}
