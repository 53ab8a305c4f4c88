//! What goes to position and speed drives beside their path: feed-forward values, and the trim.

use armwarden_dynamics::Impedance;
use armwarden_kernel::{ControlMode::*, Fault, Limit, PowerCommand, Setpoint};

use crate::arms::{WEIGHT, gantry, joints};
use crate::bench::Bench;
use crate::expect::{assert_all_near, assert_near, assert_violation};

/// The lift's target, in one cycle of going on with this speed and effort fed forward.
fn feed(bench: &mut Bench, speed: f64, effort: f64) -> Impedance {
    let feed_forward = Some([speed, effort].map(|value| joints(&[0.0, value])));
    let command = bench.propose(Some(Setpoint::Position { q: bench.onward(), feed_forward }));
    assert_eq!(command.refusal, None);
    command.axes[1].target
}

/// The same after so many cycles.
fn feed_for(cycles: u32, bench: &mut Bench, speed: f64, effort: f64) -> Impedance {
    (0..cycles).map(|_| feed(bench, speed, effort)).last().unwrap()
}

fn lifting(v: f64, a: f64) -> Bench {
    Bench::moving(gantry(Position), &[[0.0; 3], [0.0, v, a]])
}

#[test]
fn nothing_is_fed_forward_unless_it_is_asked_for() {
    let target = lifting(0.5, 1.0).go_on().axes[1].target;
    assert_eq!(target, Impedance { q: target.q, ..Impedance::default() });
}

#[test]
fn a_speed_builds_up_at_the_acceleration_limit_to_a_little_beyond_the_motions() {
    let mut bench = lifting(0.1, 0.0);
    assert_all_near([(); 5].map(|()| feed(&mut bench, 9.0, 0.0).v), [0.041, 0.082, 0.123, 0.16, 0.16]);
    assert_all_near(
        [(); 6].map(|()| feed(&mut bench, -9.0, 0.0).v),
        [0.119, 0.078, 0.037, -0.004, -0.045, -0.06],
    );
}

#[test]
fn an_effort_may_be_the_weight_the_inertia_both_or_neither() {
    for (a, low, high) in [(2.0, 0.0, WEIGHT + 8.0), (-2.0, -8.0, WEIGHT)] {
        assert_near(feed_for(12, &mut lifting(0.0, a), 0.0, 500.0).effort, high + 10.0);
        assert_near(feed_for(12, &mut lifting(0.0, a), 0.0, -500.0).effort, low - 10.0);
    }
}

#[test]
fn an_effort_changes_little_faster_than_the_motion_needs() {
    let mut bench = lifting(0.0, 0.0);
    // The drive's own loop already holds the weight, so that is no exception.
    assert_all_near([(); 4].map(|()| feed(&mut bench, 0.0, WEIGHT).effort), [5.0, 10.0, 15.0, 20.0]);
    assert_all_near([40.0, 40.0, 0.0].map(|effort| feed(&mut bench, 0.0, effort).effort), [25.0, 30.0, 25.0]);
    // This is 0.3 m/s², which needs 1.2 N more.
    let feed_forward = Some([joints(&[]), joints(&[0.0, 40.0])]);
    let command = bench.propose(Some(Setpoint::Position { q: joints(&[0.0, 3e-5]), feed_forward }));
    assert_near(command.axes[1].target.effort, 25.0 + 5.0 + 2.4);
}

#[test]
fn what_the_motion_needed_before_a_gap_in_the_feeding_does_not_count() {
    let mut bench = lifting(0.0, 2.0);
    feed(&mut bench, 0.0, 0.0);
    bench.run(30);
    assert_near(feed(&mut bench, 0.0, WEIGHT).effort, 5.0);
}

#[test]
fn without_a_model_no_effort_is_fed_forward() {
    let mut bench = lifting(0.0, 0.0);
    bench.settings.models.clear();
    assert_near(feed(&mut bench, 0.0, 5.0).effort, 0.0);
}

#[test]
fn in_a_stop_the_speed_fades_and_the_effort_stays() {
    for effort in [0.0, WEIGHT] {
        let mut bench = lifting(0.5, 0.0);
        feed_for(8, &mut bench, 0.0, effort);
        feed_for(2, &mut bench, 0.5, effort);
        let [one, two] = [(); 2].map(|()| bench.step().axes[1].target);
        assert_all_near([one.v, two.v, two.effort], [0.041, 0.0, effort]);
    }
}

#[test]
fn what_the_motion_needs_counts_from_the_second_cycle_of_feeding() {
    let mut bench = lifting(0.0, 0.0);
    bench.go_on();
    let feed_forward = Some([joints(&[]), joints(&[0.0, WEIGHT])]);
    let command = bench.propose(Some(Setpoint::Position { q: joints(&[0.0, 3e-5]), feed_forward }));
    assert_near(command.axes[1].target.effort, 5.0);
}

#[test]
fn an_effort_that_stays_is_still_held_to_what_the_motion_needs() {
    let mut bench = lifting(0.0, 2.0);
    feed_for(12, &mut bench, 0.0, 500.0);
    bench.run(30);
    assert_near(bench.step().axes[1].target.effort, WEIGHT + 10.0);
}

/// The speeds that the slide is sent while it cruises at `v`, and is `error` from where it should be.
fn trimmed<const N: usize>(v: f64, error: f64) -> [f64; N] {
    let mut bench = Bench::moving(gantry(Velocity), &[[0.0, v, 0.0]]);
    [(); N].map(|()| {
        bench.report(0).position += error;
        let command = bench.go_on();
        assert_eq!((command.refusal, bench.kernel.latch()), (None, None));
        command.axes[0].target.v
    })
}

#[test]
fn a_speed_drive_is_sent_the_paths_speed_while_it_is_within_the_deadband() {
    // A quarter of the following error, and the travel in the lag.
    assert_all_near(trimmed(0.2, 0.0129), [0.2; 2]);
    assert_all_near(trimmed(-0.2, -0.0129), [-0.2; 2]);
}

#[test]
fn a_speed_drive_that_drifts_is_brought_back_gently() {
    assert_all_near(trimmed(0.2, 0.015), [0.196, 0.192, 0.19, 0.19]);
    assert_all_near(trimmed(0.0, -0.007), [0.004, 0.008, 0.01, 0.01]);
    assert_near(trimmed::<17>(0.0, 0.019)[16], -0.06);
}

#[test]
fn the_trim_never_takes_a_joint_past_its_jobs_speed() {
    assert_all_near(trimmed(1.194, -0.07), [1.198, 1.2, 1.2]);
    assert_all_near(trimmed(-1.194, 0.07), [-1.198, -1.2, -1.2]);
    assert_all_near(trimmed(1.4, -0.07), [1.4; 2]);
}

#[test]
fn the_deadband_of_a_joint_that_accelerates_is_wider_by_the_curve_in_its_lag() {
    let mut bench = Bench::moving(gantry(Velocity), &[[0.0, 0.62, 3.0]]);
    bench.report(0).position += 0.005 + 0.04 * (0.5 + 3.0 * 0.04) + 0.0005;
    assert_near(bench.go_on().axes[0].target.v, 0.635 - 5.0 * 0.0005);
}

#[test]
fn a_speed_beyond_the_hard_limit_is_caught_as_it_leaves() {
    let mut bench = Bench::moving(gantry(Velocity), &[[0.0, 1.2, 0.0]]);
    // No cell has such limits: they stand for a fault in the kernel.
    (bench.settings.joints[0].hard.speed, bench.settings.joints[0].job.speed) = (1.1, 2.0);
    let command = bench.step();
    let Some(Fault::Output(violation)) = bench.kernel.latch() else { panic!("it has left") };
    assert_violation(violation, Limit::Speed, 0, [1.2 - 40.0 * 1e-4 / 6.0, 1.1002]);
    assert!(
        command.axes[..2].iter().all(|axis| axis.power == PowerCommand::QuickStop && axis.target.v == 0.0)
    );
}
