//! The figures that are derived from a cell's settings.

use armwarden_dynamics::Braking;
use armwarden_kernel::{ControlMode::*, Loads};

use crate::arms::gantry;
use crate::expect::{assert_all_near, assert_near};

#[test]
fn only_torque_and_impedance_mode_are_compliant() {
    assert_eq!(
        [Position, Velocity, Torque, Impedance].map(|it| it.is_compliant()),
        [false, false, true, true]
    );
}

#[test]
fn a_time_is_rounded_up_to_whole_cycles_but_not_for_its_last_bit() {
    let settings = gantry(Position);
    assert_eq!([0.0, 0.0001, 0.03, 0.0301, 0.07].map(|seconds| settings.cycles(seconds)), [0, 1, 3, 4, 7]);
}

#[test]
fn a_joint_keeps_margins_of_effort_and_speed() {
    let settings = gantry(Position);
    let joint = settings.joints[0];
    assert_all_near(
        [settings.usable_effort(&joint), joint.top_speed(), joint.creep_speed()],
        [180.0, 1.5, 0.012],
    );
}

#[test]
fn braking_builds_up_no_slower_than_a_job_whose_jerk_is_judged() {
    let mut joint = gantry(Position).joints[0];
    for (job, braking, top) in [(30.0, 40.0, 50.0), (45.0, 45.0, 50.0), (f64::INFINITY, 40.0, f64::INFINITY)]
    {
        joint.job.jerk = job;
        assert_eq!((joint.braking(), joint.top_jerk()), (Braking { acceleration: 4.0, jerk: braking }, top));
    }
}

#[test]
fn an_elastic_joint_may_sag_under_its_full_effort() {
    let mut joint = gantry(Position).joints[0];
    assert_near(joint.resting_error(), 0.02);
    joint.stiffness = 40_000.0;
    assert_near(joint.resting_error(), 0.025);
}

#[test]
fn an_uncertain_position_widens_the_margins_and_narrows_the_range() {
    let mut joint = gantry(Position).joints[0];
    joint.position_uncertainty = 0.003;
    assert_near(joint.resting_error(), 0.023);
    let range = armwarden_kernel::Range::hard(&joint);
    assert_all_near(
        [joint.hard.upper - range.nominal.upper, range.restart.lower - joint.hard.lower],
        [0.023, 0.013],
    );
}

#[test]
fn the_tracking_error_grows_with_speed_and_with_the_lag_behind_the_quickest_joint() {
    let mut settings = gantry(Position);
    settings.joints[0].lag = 0.07;
    assert_near(settings.least_lag(), 0.04);
    // In its lag, two cycles and half of its 0.1 s ramp, it can gain 4 × 0.14 = 0.56 m/s.
    let errors = [0.0, 0.3, 1.5].map(|speed| settings.tracking_error(&settings.joints[0], speed));
    assert_all_near(errors, [0.02, 0.02 + 0.3 * 0.03 + 0.07 * 0.3, 0.02 + 1.5 * 0.03 + 0.07 * 0.56]);
}

#[test]
fn a_set_of_loads_picks_its_own() {
    let picked = |loads: Loads| loads.pick("abc".chars()).collect::<String>();
    let sets = [Loads::default(), Loads::only(1), Loads(0b101), Loads::only(8)];
    assert_eq!(sets.map(picked), ["abc", "b", "ac", ""]);
}
