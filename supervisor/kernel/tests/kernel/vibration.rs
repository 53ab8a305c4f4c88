//! The ringing of elastic links, and its share of the effort and of the tool's speed.

use armwarden_kernel::{ControlMode, ControlMode::Position, Elasticity, Limit, Settings, Vibration};

use crate::arms::{self, Arm, WEIGHT, gantry, joints, motions};
use crate::bench::{Bench, Verifier};
use crate::expect::{OVERSHOOT, assert_all_near, assert_edge, assert_near};

/// The lift is a spring of 1600 N/m, which rings at 20 rad/s.
fn elastic() -> Settings {
    let mut settings = gantry(Position);
    arms::make_elastic(&mut settings, 1, 1600.0, 20.0);
    settings
}

fn step(vibration: &mut Vibration, settings: &Settings, motion: Option<&[[f64; 3]]>) {
    vibration.step(settings, &settings.elasticity.as_ref().unwrap().bank, motion.map(motions).as_ref());
}

/// What a step in effort within one cycle leaves of itself, at the lowest frequency: 0.85 × 20 rad/s.
fn share_of_a_step() -> f64 {
    (0.085_f64.sin() / 0.085).powi(2)
}

/// After a step of 2.5 m/s² on both joints, which is 10 N on the lift.
fn ringing() -> Verifier {
    let mut it = Verifier::new(elastic());
    step(&mut it.vibration, &it.settings, Some(&[]));
    step(&mut it.vibration, &it.settings, Some(&[[0.0, 0.0, 2.5]; 2]));
    it
}

#[test]
fn a_step_in_effort_sets_an_elastic_joint_ringing_by_as_much() {
    let amplitudes = *ringing().vibration.amplitudes();
    assert_all_near([amplitudes[0], amplitudes[1]], [0.0, 10.0 * share_of_a_step()]);
}

#[test]
fn ringing_dies_away_with_the_damping_while_the_arm_is_halted() {
    let Verifier { mut vibration, settings, .. } = ringing();
    (0..10).for_each(|_| step(&mut vibration, &settings, None));
    step(&mut vibration, &settings, Some(&[[0.0, 0.0, 2.5]; 2]));
    assert_near(vibration.amplitudes()[1], 10.0 * share_of_a_step() / (1.0 + 0.02 * 0.17_f64).powi(11));
}

#[test]
fn the_first_pose_of_a_new_stream_is_no_blow() {
    let (settings, mut vibration) = (elastic(), Vibration::default());
    step(&mut vibration, &settings, Some(&[]));
    vibration.restart();
    step(&mut vibration, &settings, Some(&[[0.0, 0.0, 2.5]; 2]));
    assert_near(vibration.amplitudes()[1], 0.0);
}

#[test]
fn a_rigid_joint_is_shaken_by_an_elastic_one() {
    let (mut settings, mut vibration) =
        (arms::settings(Arm::Planar.model(0.0, 0.0), Position), Vibration::default());
    arms::make_elastic(&mut settings, 0, 5000.0, 20.0);
    step(&mut vibration, &settings, Some(&[]));
    step(&mut vibration, &settings, Some(&[[0.0, 0.0, 1.0]]));
    // Stretched out, the shoulder has 5 × 0.6² + 4 × 1.1² kg m², and shares 4 × 0.5 × 1.1 with the elbow.
    let [shoulder, elbow, ..] = *vibration.amplitudes();
    assert_all_near([shoulder, elbow], [6.64 * share_of_a_step(), 1.54 * 2.2 * share_of_a_step()]);
}

#[test]
fn ringing_takes_its_share_of_the_effort() {
    let attempt = |mode, usable: f64, motion| {
        let mut verifier = ringing();
        (verifier.settings.mode, verifier.settings.joints[1].effort) = (mode, usable / 0.9);
        verifier.verify(&[[0.0; 3], motion])
    };
    let holding = WEIGHT + 10.0 * share_of_a_step();
    assert_eq!(
        assert_edge(holding, -1e-6, |usable| attempt(Position, usable, [0.0; 3])).limit,
        Limit::Effort
    );
    let torque = ControlMode::Torque;
    let refusal = assert_edge(holding + 16.0, -1e-6, |usable| attempt(torque, usable, [0.0, -1.0, 0.0]));
    assert_eq!(refusal.limit, Limit::StopEffort);
}

#[test]
fn ringing_and_the_end_of_an_acceleration_add_to_the_tools_speed() {
    let mut verifier = ringing();
    verifier.settings.workspace.points[0].speed = 1.0;
    // The mode may lie between two of the bank's frequencies.
    let added = 1.54 * 10.0 * share_of_a_step() / 1600.0 * 20.0 + 1.5 / 20.0;
    assert_edge((1.0 - added) / OVERSHOOT, 1e-3, |v| verifier.verify(&[[0.0; 3], [0.0, v, -1.5]]));
    // The slide is rigid, so its acceleration adds nothing.
    assert_edge((1.0 - added + 1.5 / 20.0) / OVERSHOOT, 1e-3, |v| verifier.verify(&[[0.0, v, -1.5]]));
}

#[test]
fn the_speed_of_ringing_is_that_of_the_pose_and_not_of_the_lowest_mode() {
    let mut verifier = ringing();
    verifier.settings.elasticity.as_mut().unwrap().first_mode = 5.0;
    verifier.settings.workspace.points[0].speed = 1.0;
    let added = 1.54 * 10.0 * share_of_a_step() / 1600.0 * 20.0;
    assert_edge((1.0 - added) / OVERSHOOT, 1e-3, |v| verifier.verify(&[[0.0, v, 0.0]]));
}

#[test]
fn the_speed_of_ringing_grows_with_the_lever() {
    let mut verifier = Verifier::new(arms::settings(Arm::Planar.model(0.0, 0.0), Position));
    arms::make_elastic(&mut verifier.settings, 1, 5000.0, 20.0);
    verifier.settings.workspace.points[0].speed = 0.5;
    assert_edge((1.0 - 3.0 / 20.0) / OVERSHOOT, 2e-3, |v| verifier.verify(&[[0.0; 3], [0.0, v, -3.0]]));
}

#[test]
fn the_kernel_keeps_the_ringing_of_what_it_sends() {
    let refusal = |elasticity: Option<Elasticity>| {
        let mut settings = Settings { elasticity, ..elastic() };
        (settings.joints[1].job.jerk, settings.joints[1].effort) = (f64::INFINITY, (WEIGHT + 15.0) / 0.9);
        let mut bench = Bench::standing(settings, &[]);
        assert_eq!(bench.go_to(joints(&[0.0, 2.5e-4])).refusal, None);
        bench.go_to(joints(&[0.0, 7.5e-4])).refusal.map(|it| it.limit)
    };
    assert_eq!([refusal(None), refusal(elastic().elasticity)], [None, Some(Limit::Effort)]);
}

#[test]
fn ringing_does_not_keep_an_arm_from_standing_still() {
    let mut verifier = ringing();
    verifier.settings.workspace.points[0].speed = 0.1;
    // The first of these stops is over in ten microseconds.
    assert_eq!([1e-9, 1e-3].map(|v| verifier.verify(&[[0.0, v, 0.0]]).is_ok()), [true, false]);
}
