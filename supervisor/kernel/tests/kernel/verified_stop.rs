//! The stops behind a setpoint, against the ranges, speeds and efforts.
//!
//! From 1.2 m/s the gantry's quickest stop takes 0.4 s and 0.24 m. Its drives' own ramp takes 0.18 m.

use armwarden_dynamics::Motion;
use armwarden_kernel::{ControlMode, ControlMode::*, Gains, Limit, Loads, Settings, StopStart};

use crate::arms::{self, Arm, WEIGHT, gantry, motions};
use crate::bench::Verifier;
use crate::expect::{assert_all_near, assert_edge, assert_near, assert_violation};

/// The range, less the following error, and a tenth of that again.
const END: f64 = 1.482;

/// One whose joint `j` may use this effort.
fn with_usable_effort(mode: ControlMode, j: usize, usable: f64) -> Verifier {
    let mut verifier = Verifier::new(gantry(mode));
    verifier.settings.joints[j].effort = usable / 0.9;
    verifier
}

#[test]
fn a_stop_from_cruise_has_the_textbook_time_and_distance() {
    let stop = Verifier::new(gantry(Position)).verify(&[[0.1, 1.2, 0.0]]).unwrap();
    let Motion { q, v, a } = stop.at(0.05)[0];
    assert_all_near([q, v, a], [0.16 - 40.0 * 0.05_f64.powi(3) / 6.0, 1.15, -2.0]);
    assert_near(stop.end()[0], 0.34);
    assert_eq!([0.3999, 0.4001].map(|seconds| stop.is_over(seconds)), [false, true]);
    assert_eq!(stop.at(0.4001)[0], Motion::rest(stop.end()[0]));
}

#[test]
fn the_joints_finish_together_unless_one_would_leave_its_range() {
    let verifier = Verifier::new(gantry(Position));
    let travel = |from: f64| verifier.verify(&[[0.0, 1.2, 0.0], [from, 0.6, 0.0]]).unwrap().end()[1] - from;
    assert_all_near([travel(0.0), travel(1.37)], [0.6 * 0.4 / 2.0, 0.6 * 0.25 / 2.0]);
}

#[test]
fn our_stop_ends_within_the_range_at_both_ends() {
    let verifier = Verifier::new(gantry(Position));
    for sign in [1.0, -1.0] {
        let refusal =
            assert_edge(END - 0.24, 1e-6, |q| verifier.verify(&[[0.0; 3], [sign * q, sign * 1.2, 0.0]]));
        assert_violation(refusal, Limit::StopPosition, 1, [sign * (END + 1e-6), sign * END]);
    }
}

#[test]
fn the_host_may_die_at_the_worst_moment_of_our_stop() {
    let verifier = Verifier { run_on: 0.05, ..Verifier::new(gantry(Position)) };
    // The most of q + 0.05 v + v² / 8 along the stop is 0.28995 m, after 84 ms.
    for sign in [1.0, -1.0] {
        let refusal = assert_edge(END - 0.28995, 3e-4, |q| verifier.verify(&[[sign * q, sign * 1.2, 0.0]]));
        assert_eq!(refusal.limit, Limit::StopPosition);
    }
}

#[test]
fn a_joint_that_is_still_accelerating_must_not_pass_its_top_speed_in_the_stop() {
    let mut verifier = Verifier::new(gantry(Position));
    // It is allowed the error of its estimate, up to 0.5 %. Ramping 2 m/s² out at 40 m/s³ adds 0.05 m/s.
    for (error, most) in [(0.002, 1.502), (0.1, 1.5075)] {
        verifier.settings.joints[0].estimation.speed_uncertainty = error;
        let refusal = assert_edge(most - 0.05, 1e-6, |v| verifier.verify(&[[0.0, v, 2.0]]));
        assert_violation(refusal, Limit::StopSpeed, 0, [most + 1e-6, most]);
    }
}

#[test]
fn a_motion_that_is_no_number_has_no_stop() {
    let verifier = Verifier::new(gantry(Position));
    for motion in
        [[f64::NAN, 0.0, 0.0], [0.0, f64::NAN, 0.0], [0.0, 0.0, f64::NAN], [0.0, f64::INFINITY, 0.0]]
    {
        assert!(verifier.verify(&[motion]).is_err(), "{motion:?}");
    }
    assert!(Verifier { run_on: f64::NAN, ..verifier }.verify(&[[0.0, 1.0, 0.0]]).is_err());
}

#[test]
fn a_setpoints_own_effort_is_judged_with_each_load_that_it_may_carry() {
    let mut verifier = with_usable_effort(Position, 1, 54.0);
    arms::add_part(&mut verifier.settings);
    for (loads, mass) in [(Loads::only(0), 4.0), (Loads::only(1), 4.5), (Loads::default(), 4.5)] {
        verifier.loads = loads;
        let refusal = assert_edge(54.0 / mass - 9.81, 1e-6, |a| verifier.verify(&[[0.0; 3], [0.0, 0.5, a]]));
        assert_violation(refusal, Limit::Effort, 1, [54.0 + mass * 1e-6, 54.0]);
    }
}

#[test]
fn a_weak_joint_brakes_as_hard_as_it_has_the_effort_for() {
    for (usable, deceleration) in [(40.1, 4.0), (39.9, 8.0 / 3.0), (26.6, 4.0 / 3.0)] {
        let stop = with_usable_effort(Position, 0, usable).verify(&[[0.0, 1.2, 0.0]]).unwrap();
        assert_near(stop.at(0.2)[0].a, -deceleration);
    }
    let refusal = with_usable_effort(Position, 0, 13.3).verify(&[[0.0, 1.2, 0.0]]).unwrap_err();
    assert_eq!((refusal.limit, refusal.joint), (Limit::StopEffort, 0));
}

#[test]
fn a_gentle_stop_too_lets_each_joint_finish_by_itself_if_it_must() {
    let verifier = with_usable_effort(Position, 0, 30.0);
    let stop = verifier.verify(&[[0.0, 1.2, 0.0], [1.38, 0.6, 0.0]]).unwrap();
    assert_near(stop.end()[1], 1.38 + 0.3 * (0.6 / (8.0 / 3.0) + (8.0 / 3.0) / 40.0));
}

#[test]
fn a_drive_without_the_effort_for_its_ramp_needs_more_room_if_the_host_dies() {
    // Going down, the lift has 12 N beyond its weight: 3 m/s².
    let verifier = Verifier { run_on: 0.3, ..with_usable_effort(Position, 1, WEIGHT + 12.0) };
    // Along our stop's first ramp, q + 0.3 v + v² / 6 is 0.62529 m at most, after 42 ms.
    let refusal = assert_edge(END - 0.62529, 5e-4, |depth| verifier.verify(&[[0.0; 3], [-depth, -1.2, 0.0]]));
    assert_eq!(refusal.limit, Limit::StopPosition);
}

#[test]
fn in_torque_mode_each_drive_must_have_the_effort_for_its_own_ramp() {
    let refusal =
        assert_edge(40.0, -1e-6, |usable| with_usable_effort(Torque, 0, usable).verify(&[[0.0, 1.2, 0.0]]));
    assert_violation(refusal, Limit::StopEffort, 0, [40.0, 40.0 - 1e-6]);
}

#[test]
fn a_torque_that_stays_on_must_not_take_its_joint_past_the_hard_speed() {
    let verifier =
        |mode| Verifier { run_on: 0.25, ..Verifier::new(Settings { watchdog: 0.24, ..gantry(mode) }) };
    for sign in [1.0, -1.0] {
        let refusal = assert_edge(1.05, 1e-6, |v| verifier(Torque).verify(&[[0.0, sign * v, sign * 3.0]]));
        assert_violation(refusal, Limit::StopSpeed, 0, [1.800001, 1.8]);
    }
    assert!(verifier(Position).verify(&[[0.0, 1.2, 3.0]]).is_ok());
}

#[test]
fn a_torque_counts_as_speeding_its_joint_up_unless_it_brakes() {
    let verifier = Verifier { run_on: 0.7, ..Verifier::new(Settings { watchdog: 0.69, ..gantry(Torque) }) };
    assert_eq!([0.2, 0.0].map(|v| verifier.verify(&[[0.0, v, -3.0]]).is_ok()), [true, false]);
}

#[test]
fn a_spring_needs_no_ramp_after_its_run_on() {
    let verifier = Verifier { run_on: 0.5, ..Verifier::new(gantry(Impedance)) };
    // Along the stop, q + 0.5 v = 0.6 + 1.2 t - 10 t² - 20 t³ / 3. That is 0.63468 m at most, after 57 ms.
    // The creep speed is taken for noise.
    assert_edge(END - 0.63468 + 0.5 * 0.012, 3e-4, |q| verifier.verify(&[[q, 1.2, 0.0]]));
}

#[test]
fn a_springs_ripple_within_a_cycle_takes_its_share_of_the_effort() {
    // Half a cycle of 4000 N/m at 0.6 m/s, and of 200 N s/m at 4 m/s².
    let verifier = with_usable_effort(Impedance, 0, 50.0);
    let refusal = assert_edge((50.0 - 12.0 - 4.0) / 10.0, 1e-6, |a| verifier.verify(&[[0.0, 0.6, -a]]));
    assert_eq!(refusal.limit, Limit::Effort);
}

#[test]
fn a_drive_runs_on_for_its_watchdog_and_a_cycle_and_a_spring_for_its_swing() {
    let start = |settings| StopStart::of_positions(&settings, motions(&[]));
    let servo = start(gantry(Velocity));
    assert_all_near([servo.run_on[1], servo.uncertainty[1]], [0.05, 0.04 + 0.3]);
    let mut settings = gantry(Impedance);
    settings.joints[0].gains = Gains { kp: 6250.0, kd: 187.5 };
    // It shifts by 0.03 s of its speed, and swings by √(0.03² + 10 / 6250) more.
    assert_near(start(settings).run_on[0], 0.03 + 0.05);
}

#[test]
fn an_uncertain_acceleration_is_taken_as_near_to_the_jobs_braking_as_it_may_be() {
    let eased = |v, a, error| {
        let start = StopStart { motion: motions(&[[0.3, v, a]]), uncertainty: [error; _], run_on: [0.0; _] };
        let motion = start.nearest_to_braking(&gantry(Position))[0];
        assert_eq!((motion.q, motion.v), (0.3, v));
        motion.a
    };
    assert_all_near([eased(1.0, 0.5, 2.0), eased(-1.0, 0.5, 2.0)], [-1.5, 2.5]);
    assert_all_near([eased(1.0, 0.0, 9.0), eased(-1.0, 0.0, 9.0), eased(1.0, 9.0, 1.0)], [-3.0, 3.0, 5.0]);
    // At 0.05 m/s, more than 2 m/s² could not be ramped out before the joint turns round.
    assert_near(eased(0.05, 0.0, 9.0), -2.0);
}

#[test]
fn a_servos_stop_is_eased_only_if_it_fits_no_other_way() {
    let first = |mode, q| {
        let verifier = Verifier { uncertainty: 1.5, ..Verifier::new(gantry(mode)) };
        verifier.verify(&[[q, 1.2, 0.0]]).unwrap().at(0.0)[0].a
    };
    assert_all_near(
        [first(Position, 0.0), first(Position, END - 0.23), first(Torque, 0.0)],
        [0.0, -1.5, -1.5],
    );
}

#[test]
fn easing_a_stop_does_not_excuse_the_effort_of_the_setpoint() {
    let verifier = Verifier { uncertainty: 6.0, ..with_usable_effort(Position, 0, 35.0) };
    assert_violation(verifier.verify(&[[0.0, 0.5, 3.6]]).unwrap_err(), Limit::Effort, 0, [36.0, 35.0]);
}

#[test]
fn a_spring_does_not_keep_up_an_acceleration_that_may_be_noise_but_a_torque_does() {
    for (mode, kept) in [(Impedance, 2.5), (Torque, 3.5)] {
        let settings = Settings { watchdog: 0.24, ..gantry(mode) };
        let verifier = Verifier { run_on: 0.25, uncertainty: 1.0, ..Verifier::new(settings) };
        assert_edge(1.8 - kept * 0.25, 1e-6, |v| verifier.verify(&[[0.0, v, 3.5]]));
    }
}

#[test]
fn a_drive_that_is_loaded_by_anothers_ramp_needs_far_more_room_than_our_stop() {
    let mut settings = arms::settings(Arm::Telescope.model(0.0, 0.0), Position);
    for joint in &mut settings.joints {
        (joint.hard.lower, joint.hard.upper, joint.hard.speed, joint.hard.acceleration) =
            (-200.0, 200.0, 9.0, 0.1);
        joint.job.acceleration = 0.1;
    }
    // Both ramps together ask 0.8 N of the inner slide, which has 0.45. Ours brakes the outer one gently, in 80 m.
    settings.joints[1].effort = 0.5;
    let (verifier, room) = (Verifier::new(settings), 80.0 * 0.8 / 0.45);
    for sign in [1.0, -1.0] {
        let attempt = |q: f64| verifier.verify(&[[0.0, sign * 0.4, 0.0], [sign * q, sign * 4.0, 0.0]]);
        assert_eq!(assert_edge(199.982 - room, 0.05, attempt).limit, Limit::StopPosition);
    }
}

#[test]
fn a_spring_may_stand_at_the_very_end_of_its_range_with_a_speed_that_is_only_noise() {
    let mut settings = gantry(Impedance);
    (settings.joints[0].hard.upper, settings.joints[0].following_error) = (0.0, 0.0);
    let verifier = Verifier { run_on: 0.5, ..Verifier::new(settings) };
    // This speed is so low that its stop covers no distance at all.
    assert!(verifier.verify(&[[0.0, 1e-300, 0.0]]).is_ok());
}

#[test]
fn a_spring_that_is_left_alone_keeps_up_no_acceleration_that_may_be_noise() {
    let passes = [2.0, 0.0].map(|uncertainty| {
        let verifier = Verifier { uncertainty, run_on: 0.5, ..Verifier::new(gantry(Impedance)) };
        verifier.verify(&[[END - 0.08, 0.1, 2.5]]).is_ok()
    });
    assert_eq!(passes, [true, false]);
}

#[test]
fn no_stop_may_last_longer_than_the_cell_states_however_gentle_it_has_to_be() {
    let mut verifier = Verifier::new(gantry(Position));
    verifier.settings.safeguards.longest_stop = Some(0.3);
    let refusal = assert_edge(4.0 * (0.3 - 0.1), 1e-6, |v| verifier.verify(&[[0.0, -v, 0.0]]));
    assert_violation(refusal, Limit::StopTime, 0, [0.3 + 0.25e-6, 0.3]);
    // The slide has 2.8 of its 4 m/s², so our stop is at 8/3 m/s².
    verifier.settings.joints[0].effort = 28.0 / 0.9;
    assert_edge(8.0 / 3.0 * (0.3 - 1.0 / 15.0), 1e-6, |v| verifier.verify(&[[0.0, v, 0.0]]));
}
