//! Where torques take the arm, and the check of a command that sets them.

use armwarden_dynamics::{Impedance, Impedances, Motion, per_joint};
use armwarden_kernel::{ControlMode, Limit, Loads, Observer, Settings, check_gains};

use crate::arms::{self, Arm, WEIGHT, gantry, motions, torques};
use crate::expect::{assert_all_near, assert_edge, assert_near, assert_violation};

fn with_friction(friction: f64) -> Settings {
    arms::settings(Arm::Gantry.model(0.0, friction), ControlMode::Torque)
}

/// A `force` on the slide, while the lift holds its weight.
fn push(force: f64) -> Impedances {
    torques(&[force, WEIGHT])
}

fn slide(q: f64, v: f64) -> [Option<Motion>; 12] {
    per_joint([Some(Motion { q, v, a: 0.0 }), Some(Motion::default())])
}

/// It has sent each force, and then been told of the speed that the slide had when that began.
fn after(settings: &Settings, learns: bool, cycles: &[(f64, f64)]) -> Observer {
    let mut observer = Observer::default();
    for &(force, v) in cycles {
        observer.commit(push(force));
        observer.sense(settings, slide(0.0, v), true, learns);
    }
    observer
}

fn figures(motion: Motion) -> [f64; 3] {
    [motion.q, motion.v, motion.a]
}

#[test]
fn feedback_is_carried_on_by_the_torque_that_was_sent_since() {
    let observer = after(&with_friction(0.0), true, &[(30.0, 0.5)]);
    assert_all_near(figures(observer.now()[0]), [0.00515, 0.53, 3.0]);
    assert_eq!(*observer.sent(), push(30.0));
}

#[test]
fn a_late_report_is_replaced_by_what_was_expected_and_teaches_nothing() {
    let settings = with_friction(0.0);
    let mut observer = after(&settings, true, &[(30.0, 0.5)]);
    observer.commit(push(0.0));
    observer.sense(&settings, per_joint([None, Some(Motion { q: 0.0, v: 0.1, a: 0.0 })]), true, true);
    assert_all_near(figures(observer.now()[0]), [0.01045, 0.53, 0.0]);
    assert_all_near(figures(observer.now()[1]), [0.001, 0.1, 0.0]);
}

#[test]
fn an_arm_that_is_not_driven_is_taken_to_coast() {
    let settings = with_friction(0.0);
    let mut observer = after(&settings, true, &[(30.0, 0.5)]);
    observer.commit(push(0.0));
    observer.sense(&settings, slide(0.2, 0.1), false, true);
    assert_all_near(figures(observer.now()[0]), [0.201, 0.1, 0.0]);
    observer.sense(&settings, slide(0.2, 0.3), true, true);
    assert_near(observer.now()[0].a, 0.0);

    // Nor does one that has not reported keep the acceleration that it last had.
    let mut observer = after(&settings, true, &[(30.0, 0.5)]);
    observer.sense(&settings, [None; 12], false, true);
    assert_all_near(figures(observer.now()[0]), [0.01045, 0.53, 0.0]);
}

#[test]
fn a_torque_that_the_model_lacks_is_learned_a_seventh_at_a_time() {
    // 34 N gain the slide 2 m/s², so 14 N go elsewhere.
    let (settings, cycles) = (with_friction(0.0), [(34.0, 0.5), (34.0, 0.52), (34.0, 0.54)]);
    let acceleration = |learns, cycles| after(&settings, learns, cycles).now()[0].a;
    assert_near(acceleration(true, &cycles[..2]), 3.2);
    assert_near(acceleration(true, &cycles), (34.0 - 2.0 - 12.0 / 7.0) / 10.0);
    assert_near(acceleration(false, &cycles), 3.4);
}

#[test]
fn no_more_is_learned_than_the_usable_effort() {
    assert_near(after(&with_friction(0.0), true, &[(0.0, 3.0), (0.0, 0.0)]).now()[0].a, -18.0);
}

#[test]
fn dry_friction_opposes_a_joint_that_moves_and_holds_one_that_creeps() {
    let settings = with_friction(7.0);
    // What is learned shows against a last force of 20 N, of which friction takes 7.
    let learned = |force, v| 13.0 - 10.0 * after(&settings, true, &[(force, v), (20.0, v)]).now()[0].a;
    assert_all_near([learned(7.0, 0.5), learned(0.0, 0.0121)], [0.0, -1.0]);
    assert_all_near(
        [learned(0.0, settings.joints[0].creep_speed()), learned(5.0, 0.0), learned(14.0, 0.0)],
        [0.0, 0.0, 1.0],
    );
}

#[test]
fn a_command_is_carried_on_to_the_end_of_the_cycle_with_the_models_uncertainty() {
    let mut settings = with_friction(6.0);
    arms::add_part(&mut settings);
    let observer = after(&settings, true, &[(6.0, 0.5)]);
    let start = observer.predict(&settings, Loads::default(), &push(26.0)).unwrap();
    assert_all_near(figures(start.motion[0]), [0.0101, 0.52, 2.0]);
    // 2 % of the effort limit, half the friction, and for the lift the part's weight.
    assert_all_near([start.uncertainty[0], start.uncertainty[1]], [0.7, (7.0 + 4.905) / 4.0]);
    let spans = [Loads::default(), Loads::only(1), Loads(0)]
        .map(|loads| observer.load_uncertainty(&settings, loads)[1]);
    assert_all_near(spans, [4.905, 0.0, 0.0]);
}

#[test]
fn a_torque_may_exceed_the_usable_effort_by_one_count() {
    let mut settings = with_friction(0.0);
    settings.joints[0].hard.acceleration = 100.0;
    let observer = after(&settings, true, &[(0.0, 0.0)]);
    let refusal =
        assert_edge(180.05, 1e-6, |force| observer.predict(&settings, Loads::default(), &push(-force)));
    assert_violation(refusal, Limit::Effort, 0, [180.050001, 180.05]);
}

#[test]
fn a_torque_beyond_the_limit_is_refused_though_a_spring_is_wound_against_it() {
    let settings = gantry(ControlMode::Impedance);
    let observer = after(&settings, true, &[(0.0, 0.0)]);
    let refusal = assert_edge(200.0, 1e-6, |force| {
        let mut command = push(force);
        for (command, joint) in command.iter_mut().zip(&settings.joints) {
            (command.kp, command.kd) = (joint.gains.kp, joint.gains.kd);
        }
        command[0].q = -force / command[0].kp;
        observer.predict(&settings, Loads::default(), &command)
    });
    assert_eq!(refusal.limit, Limit::Effort);
}

#[test]
fn the_speed_that_is_gained_adds_up_while_no_report_comes() {
    let settings = with_friction(0.0);
    let mut observer = after(&settings, true, &[(0.0, 0.0)]);
    // Each cycle gains 0.01 m/s more than the top acceleration gives, and the slack is 0.022.
    let passed = (0..10).take_while(|_| {
        let passes = observer.predict(&settings, Loads::default(), &push(50.0)).is_ok();
        observer.commit(push(50.0));
        observer.sense(&settings, [None; 12], true, true);
        passes
    });
    assert_eq!(passed.count(), 2);
}

#[test]
fn one_cycles_acceleration_may_exceed_its_limit_by_the_uncertainty() {
    let settings = with_friction(0.0);
    let observer = after(&settings, true, &[(0.0, 0.0)]);
    let refusal =
        assert_edge(54.0, 1e-5, |force| observer.predict(&settings, Loads::default(), &push(force)));
    assert_violation(refusal, Limit::Acceleration, 0, [5.400001, 5.4]);
}

#[test]
fn over_several_cycles_a_joint_gains_no_more_speed_than_its_top_acceleration_and_a_slack() {
    let mut settings = with_friction(6.0);
    arms::add_part(&mut settings);
    // The creep speed; and of three steps of speed, what is more than a cycle's 0.04 m/s.
    for (sign, step, reports) in [(1.0, 0.001, 0.012), (-1.0, 0.001, 0.012), (1.0, 0.02, 0.05 + 0.02)] {
        settings.joints[1].resolution.speed = step;
        // Beside that, 2 ms of the limit, and a cycle of a count, the friction and the part.
        let slack = reports + 0.01 + 0.01 * (0.05 + 6.0 + 4.905) / 4.0;
        let refusal = assert_edge(0.5 + 0.08 + slack, 1e-6, |v| {
            let (mut observer, cruise) = (Observer::default(), torques(&[0.0, WEIGHT + sign * 6.0]));
            for v in [0.5, v] {
                observer.commit(cruise);
                observer.sense(&settings, motions(&[[0.0; 3], [0.0, sign * v, 0.0]]).map(Some), true, false);
            }
            observer.predict(&settings, Loads::default(), &cruise)
        });
        assert_violation(refusal, Limit::Acceleration, 1, [5.0001, 5.0]);
    }
}

#[test]
fn without_a_model_no_torque_passes() {
    let mut settings = with_friction(0.0);
    settings.models.clear();
    let refusal = Observer::default().predict(&settings, Loads::default(), &push(0.0)).unwrap_err();
    assert_eq!(refusal.limit, Limit::Acceleration);
}

fn spring(kp: f64, kd: f64) -> Impedances {
    let ours = Impedance { kp: 4000.0, kd: 200.0, effort: WEIGHT, ..Impedance::default() };
    per_joint([Impedance { kp, kd, ..Impedance::default() }, ours])
}

#[test]
fn gains_may_be_a_twentieth_outside_their_range() {
    let settings = gantry(ControlMode::Impedance);
    for (share, step) in [(0.475, -1e-6), (2.1, 1e-6)] {
        let stiffness = assert_edge(share * 4000.0, step, |kp| check_gains(&settings, &spring(kp, 200.0)));
        let damping = assert_edge(share * 200.0, step, |kd| check_gains(&settings, &spring(4000.0, kd)));
        assert_eq!([stiffness.limit, damping.limit], [Limit::Stiffness, Limit::Damping]);
    }
    let refusal =
        Observer::default().predict(&settings, Loads::default(), &spring(f64::NAN, 200.0)).unwrap_err();
    assert_eq!(refusal.limit, Limit::Stiffness);
}

#[test]
fn a_springs_run_on_is_that_of_the_commands_gains_or_of_ours_if_it_is_slack() {
    let mut settings = Settings { gain_range: [0.0, 2.0], ..gantry(ControlMode::Impedance) };
    settings.joints[0].gains.kd = 300.0;
    let observer = after(&settings, true, &[(0.0, 0.0)]);
    let run_on = |kp, kd| observer.predict(&settings, Loads::default(), &spring(kp, kd)).unwrap().run_on[0];
    assert_near(run_on(6250.0, 187.5), 0.03 + 0.05);
    assert_near(run_on(0.0, 0.0), 0.075 + (0.075_f64.powi(2) + 10.0 / 4000.0).sqrt());
}
