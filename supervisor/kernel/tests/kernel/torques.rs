//! The torques and springs with which the kernel makes a motion itself.

use armwarden_dynamics::{Impedance, Motion};
use armwarden_kernel::{ControlMode, DriveMode, Fault, Kernel, Limit, PowerCommand, Settings};

use crate::arms::{self, Arm, WEIGHT, gantry};
use crate::bench::Bench;
use crate::expect::{assert_all_near, assert_edge, assert_near};

fn fine(mode: ControlMode) -> Settings {
    let mut settings = gantry(mode);
    settings.joints.iter_mut().for_each(|joint| joint.resolution.effort = 1e-9);
    settings
}

#[test]
fn a_spring_is_set_to_the_middle_of_the_cycle_with_the_models_torque() {
    let mut bench = Bench::moving(gantry(ControlMode::Impedance), &[[0.0; 3], [0.2, 0.5, 1.5]]);
    let Impedance { q, v, kp, kd, effort } = bench.go_on().axes[1].target;
    assert_all_near([q, v, kp, kd, effort], [0.2025375, 0.5075, 4000.0, 200.0, WEIGHT + 6.0]);
}

#[test]
fn in_torque_mode_a_critically_damped_loop_brings_the_arm_back_to_its_path() {
    for (cycle, bandwidth) in [(0.01, 24.0), (0.002, 40.0)] {
        let mut bench = Bench::moving(Settings { cycle, ..fine(ControlMode::Torque) }, &[[0.2, 0.5, 0.0]]);
        bench.report(0).position -= 0.002;
        bench.report(0).speed -= 0.03;
        let behind = 0.002 + 0.03 * cycle;
        let expected = 10.0 * (bandwidth * bandwidth * behind + 2.0 * bandwidth * 0.03);
        assert_near(bench.go_on().axes[0].target.effort, expected);
    }
}

#[test]
fn coarse_torques_are_right_on_average() {
    // Friction holds the lift still meanwhile.
    let mut settings = arms::settings(Arm::Gantry.model(0.0, 20.0), ControlMode::Torque);
    settings.joints[1].resolution.effort = 5.0;
    let mut bench = Bench::moving(settings, &[]);
    assert_all_near([(); 5].map(|()| bench.step().axes[1].target.effort), [40.0, 40.0, 40.0, 35.0, 40.0]);
}

#[test]
fn a_torque_stays_a_count_within_the_limit() {
    let mut bench = Bench::moving(gantry(ControlMode::Torque), &[]);
    bench.report(0).speed = 0.9;
    assert_near(bench.step().axes[0].target.effort, -199.95);
}

#[test]
fn a_joint_whose_torque_was_clipped_by_more_than_a_count_is_given_no_new_position() {
    // The loop asks 537.6 N of the slide for each m/s that it is too fast by.
    let refusal = assert_edge(200.0 / 537.6, 1e-3, |speed| {
        let mut bench = Bench::moving(gantry(ControlMode::Torque), &[]);
        bench.report(0).speed = speed;
        bench.go_on();
        bench.go_on().refusal.map_or(Ok(()), Err)
    });
    assert_eq!((refusal.limit, refusal.bound), (Limit::Effort, 200.05));
    assert!(refusal.value > refusal.bound);
}

#[test]
fn a_spring_and_its_torque_together_stay_within_the_limit_throughout_the_cycle() {
    for v in [1.2, -1.2] {
        for (position_error, at) in [(0.015, 0.01), (-0.015, 0.0)] {
            let mut bench = Bench::moving(gantry(ControlMode::Impedance), &[[0.0, v, 0.0]]);
            bench.settings.joints[0].effort = 70.0;
            bench.report(0).position += position_error * v.signum();
            let target = bench.step().axes[0].target;
            // The stop begins with the 0.34 m/s² that the estimate may be off by, and its first cycle adds 0.4.
            let then = Motion { a: -0.74 * v.signum(), ..bench.kernel.observer().now()[0] }.after(at, 0.0);
            assert_near(target.at(&then), -69.95 * (position_error * v).signum());
        }
    }
}

#[test]
fn a_spring_that_no_torque_could_hold_within_the_limit_is_shortened() {
    let mut bench = Bench::moving(gantry(ControlMode::Impedance), &[]);
    (bench.settings.joints[0].effort, bench.report(0).position) = (5.0, 0.019);
    let target = bench.step().axes[0].target;
    assert_eq!((target.effort, bench.kernel.latch()), (5.0, None));
    assert!((-4.951..-4.0).contains(&target.at(&bench.kernel.observer().now()[0])), "{target:?}");
}

/// The force on a slide that stays at rest though it is pushed, after a `change` and two cycles.
fn force_against_an_obstacle(mode: ControlMode, change: fn(&mut Bench)) -> f64 {
    let mut bench = Bench::moving(fine(mode), &[]);
    let mut push = arms::torques(&[7.0, WEIGHT]);
    for (push, joint) in push.iter_mut().zip(&bench.settings.joints) {
        (push.kp, push.kd) = (joint.gains.kp, joint.gains.kd);
    }
    bench.kernel = Kernel::resume(&bench.settings, &[arms::joints(&[])], push);
    bench.step();
    change(&mut bench);
    let (target, now) = (bench.step().axes[0].target, bench.kernel.observer().now()[0]);
    // Less what the loop adds.
    target.effort + if mode == ControlMode::Torque { 10.0 * (576.0 * now.q + 48.0 * now.v) } else { 0.0 }
}

#[test]
fn what_the_observer_has_learned_is_added_to_the_models_torque() {
    for mode in [ControlMode::Torque, ControlMode::Impedance] {
        assert_near(force_against_an_obstacle(mode, |_| ()), 1.0);
    }
}

#[test]
fn nothing_is_learned_from_a_late_report_or_across_a_stall() {
    assert_near(force_against_an_obstacle(ControlMode::Impedance, |it| it.report(1).age = 1), 0.0);
    assert_near(force_against_an_obstacle(ControlMode::Impedance, |it| it.inputs.missed = 1), 0.0);
    assert_near(
        force_against_an_obstacle(ControlMode::Impedance, |it| it.inputs.sensor_faults[1].speed = true),
        0.0,
    );
}

#[test]
fn once_latched_a_spring_learns_no_more_but_a_torque_loop_does() {
    let latch = |it: &mut Bench| it.report(1).mode = DriveMode::Other;
    assert_near(force_against_an_obstacle(ControlMode::Impedance, latch), 0.0);
    assert_near(force_against_an_obstacle(ControlMode::Torque, latch), 1.0);
}

#[test]
fn a_torque_that_is_no_number_is_caught_as_it_leaves() {
    let mut bench = Bench::moving(gantry(ControlMode::Torque), &[]);
    bench.settings.models.clear();
    let (last, axis) = (bench.kernel.observer().sent()[1], bench.step().axes[1]);
    assert_eq!((axis.power, axis.target), (PowerCommand::QuickStop, last));
    assert!(matches!(bench.kernel.latch(), Some(Fault::Output(it)) if it.limit == Limit::Effort));
}

#[test]
fn a_last_check_that_keeps_failing_does_not_keep_the_brakes_open() {
    let mut bench = Bench::moving(gantry(ControlMode::Torque), &[]);
    bench.settings.models.clear();
    bench.count(|it| {
        it.report(1).position += 0.002;
        it.powers()[1] == PowerCommand::CutTorque
    });
}

#[test]
fn learning_resumes_once_less_than_a_cycle_is_left_of_a_stall() {
    let learns = |missed| {
        // With this lag, what is left of a stall halves in each cycle.
        let mut settings = Settings { cycle: 1.0 / 64.0, watchdog: 1.0, ..gantry(ControlMode::Impedance) };
        settings.joints.iter_mut().for_each(|joint| joint.lag = 1.0 / 256.0);
        let mut bench = Bench::moving(settings, &[]);
        bench.inputs.missed = missed;
        bench.run(2);
        bench.report(0).speed = 0.01;
        bench.step().axes[0].target.effort.abs() > 0.1
    };
    assert_eq!([3, 4].map(learns), [true, false]);
}

#[test]
fn an_arm_whose_drives_are_off_is_not_taken_to_fall() {
    let mut bench = Bench::unpowered(gantry(ControlMode::Torque), &[0.0, 0.3]);
    bench.step();
    assert_eq!(bench.kernel.observer().now()[1], Motion::rest(0.3));
}
