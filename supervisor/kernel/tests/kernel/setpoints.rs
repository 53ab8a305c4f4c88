//! What the kernel does with a setpoint.

use armwarden_dynamics::{Impedances, Motion};
use armwarden_kernel::{ControlMode, ControlMode::*, Fault, Kernel, Limit, Power, Setpoint};

use crate::arms::{WEIGHT, gantry, joints, torques};
use crate::bench::Bench;
use crate::expect::{assert_all_near, assert_edge, assert_near};

fn cruising(mode: ControlMode) -> Bench {
    Bench::moving(gantry(mode), &[[0.1, 1.2, 0.0]])
}

/// The first cycle of the stop from there.
const BRAKED: f64 = 0.112 - 40.0 * 1e-6 / 6.0;

#[test]
fn a_good_position_leaves_unchanged() {
    let mut bench = cruising(Position);
    let command = bench.go_to(joints(&[0.11201, 1e-5]));
    assert_eq!((command.refusal, command.polls), (None, false));
    assert_eq!([command.axes[0].target.q, command.axes[1].target.q], [0.11201, 1e-5]);
    assert_eq!(bench.kernel.history().poses().last().unwrap()[0], 0.11201);
}

#[test]
fn a_refused_position_is_replaced_by_the_verified_stop_and_latches_nothing() {
    for (q, limit) in [(0.2, Limit::Speed), (0.1121, Limit::Jerk), (f64::NAN, Limit::Speed)] {
        let mut bench = cruising(Position);
        let command = bench.go_to(joints(&[q]));
        assert_eq!((command.refusal.map(|it| it.limit), bench.kernel.latch()), (Some(limit), None));
        assert_near(command.axes[0].target.q, BRAKED);
    }
}

#[test]
fn a_position_with_no_stop_behind_it_is_refused() {
    let mut bench = Bench::moving(gantry(Position), &[[1.19, 1.2, 0.0]]);
    assert_eq!(bench.go_on().refusal.map(|it| it.limit), Some(Limit::StopPosition));
    assert_near(bench.kernel.stop_pose()[0], 1.43);
}

#[test]
fn a_feed_forward_value_that_is_no_number_is_a_stop() {
    for values in [[f64::NAN, 0.0], [0.0, f64::INFINITY]] {
        let mut bench = cruising(Position);
        let feed_forward = Some(values.map(|value| joints(&[0.0, value])));
        let command = bench.propose(Some(Setpoint::Position { q: bench.onward(), feed_forward }));
        assert_eq!(command.refusal.map(|it| it.joint), Some(1));
        assert_all_near([command.axes[0].target.q, command.axes[1].target.v], [BRAKED, 0.0]);
    }
}

#[test]
fn a_torque_is_refused_where_the_drives_follow_positions() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    let command = bench.propose(Some(Setpoint::Impedance(torques(&[0.0, WEIGHT]))));
    assert_eq!(command.refusal.map(|it| it.limit), Some(Limit::Effort));
}

#[test]
fn a_good_torque_leaves_unchanged_but_for_joints_that_the_arm_lacks() {
    let command = cruising(Torque).propose(Some(Setpoint::Impedance(torques(&[12.34, WEIGHT, f64::NAN]))));
    assert_eq!((command.refusal, command.axes.map(|axis| axis.target)), (None, torques(&[12.34, WEIGHT])));
}

#[test]
fn no_setpoint_is_examined_while_latched_or_in_maintenance() {
    let changes: [fn(&mut Bench); 2] =
        [|it| it.proposal.shut_down = true, |it| it.inputs.operator.maintenance = true];
    for change in changes {
        let mut bench = cruising(Position);
        change(&mut bench);
        let command = bench.go_on();
        assert_eq!(command.refusal, None);
        assert_near(command.axes[0].target.q, BRAKED);
    }
}

#[test]
fn a_resumed_kernel_is_where_its_poses_have_led() {
    let Bench { kernel, .. } = cruising(Torque);
    let Motion { q, v, a } = kernel.sent()[0];
    assert_all_near([q, v, a, kernel.predicted()[0]], [0.1, 1.2, 0.0, 0.1 - 1.2 * 0.01]);
    assert!(kernel.is_ready() && kernel.is_moving());
    assert_eq!(kernel.power()[..3], [Power::On, Power::On, Power::Off]);
    assert_near(kernel.observer().sent()[1].effort, WEIGHT);
}

#[test]
fn a_kernel_that_is_resumed_from_one_pose_has_always_stood_there() {
    let kernel = Kernel::resume(&gantry(Position), &[joints(&[0.3, 1.6])], Impedances::default());
    assert_eq!((kernel.predicted(), kernel.latch()), (joints(&[0.3, 1.6]), None));
    assert!(kernel.history().poses().all(|pose| *pose == joints(&[0.3, 1.6])));
}

#[test]
fn a_kernel_that_is_resumed_with_no_stop_left_latches() {
    let poses = [1.376, 1.388, 1.4].map(|q| joints(&[q]));
    assert_eq!(
        Kernel::resume(&gantry(Position), &poses, Impedances::default()).latch(),
        Some(Fault::Stalled)
    );
}

#[test]
fn where_positions_become_torques_the_step_in_speed_is_what_is_judged() {
    let mut settings = gantry(Torque);
    settings.joints[0].job.jerk = f64::INFINITY;
    // A position that is d ahead makes the estimated speed 1.5 d / cycle greater. Eight counts are allowed on top.
    let refusal = assert_edge(5.08e-4 / 1.5, 1e-8, |ahead| {
        let mut bench = Bench::moving(settings.clone(), &[[0.0, 0.5, 0.0]]);
        bench.go_to(joints(&[0.005 + ahead])).refusal.map_or(Ok(()), Err)
    });
    assert_eq!(refusal.limit, Limit::Acceleration);
}
