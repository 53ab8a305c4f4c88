//! Speed and separation monitoring: the distance that a step needs, and the tracker's sightings.

use armwarden_dynamics::geometry::Capsule;
use armwarden_kernel::ProtectiveStop::{AwaitingRestart, Person, TrackerLost};
use armwarden_kernel::{ControlMode::Position, Limit, PowerCommand, Settings, Sighting};
use nalgebra::Vector3;

use crate::arms::{self, BODY_RADIUS, PART_RADIUS, gantry};
use crate::bench::{Bench, Verifier};
use crate::expect::{assert_edge, assert_near, assert_violation, between_samples, turning};

/// The margins of the tool, at rest and from 0.44 m/s on.
const RESTING: f64 = 0.04;
const TRACKING: f64 = 0.04 + 0.04 * 0.44;

/// How far someone gets in so many `seconds`, two cycles and four lags, from 0.1 m nearer than they were seen.
fn reached(seconds: f64) -> f64 {
    0.1 + 1.6 * (seconds + 0.02 + 0.16)
}

fn tracked() -> Settings {
    let mut settings = gantry(Position);
    arms::keep_out(&mut settings, &[]);
    arms::track(&mut settings);
    settings
}

/// Someone whom the tool would touch at this `x`.
fn someone_at(x: f64, age: f64) -> Sighting {
    arms::sighting((x + BODY_RADIUS + 0.25) * Vector3::x(), 0.25, age)
}

fn seeing(sighting: Sighting) -> Verifier {
    Verifier { sighting: Some(sighting), ..Verifier::new(tracked()) }
}

/// The `bench` with a tracker that sees nobody, after the operator's restart.
fn watching(mut bench: Bench) -> Bench {
    (bench.settings, bench.inputs.sighting) = (tracked(), Some(Sighting::default()));
    let bench = bench.wired(&[]);
    assert_eq!(bench.protective_stop(), None);
    bench
}

fn standing() -> Bench {
    watching(Bench::standing(gantry(Position), &[]))
}

#[test]
fn an_arm_at_rest_keeps_what_someone_covers_in_the_age_of_the_sighting_and_our_reaction() {
    for (age, run_on) in [(0.0, 0.0), (0.125, 0.0), (0.2, 0.05)] {
        let (verifier, needed) = (Verifier { run_on, ..seeing(someone_at(1.0, age)) }, reached(age + run_on));
        let refusal = assert_edge(1.0 - RESTING - needed, 1e-6, |q| verifier.verify(&[[q, 0.0, 0.0]]));
        assert_violation(refusal, Limit::Separation, 0, [needed - 1e-6, needed]);
    }
}

#[test]
fn the_slowest_drive_sets_the_reaction_time() {
    let mut settings = tracked();
    settings.joints[1].lag = 0.1;
    let separation = settings.safeguards.separation.as_ref().unwrap();
    assert_near(
        separation.distance(&settings, &someone_at(1.0, 0.1), 0.7),
        0.1 + 1.6 * (0.1 + 0.02 + 0.4 + 0.7),
    );
}

#[test]
fn a_stop_toward_someone_must_end_before_they_could_be_there() {
    let verifier = Verifier { run_on: 0.05, ..seeing(someone_at(2.0, 0.1)) };
    let (stop, run_on, needed) = (0.24, 0.06, reached(0.1 + 0.05 + 0.4));
    let edge = 2.0 - stop - run_on - TRACKING - between_samples(0.4) - needed;
    let refusal = assert_edge(edge, 1e-6, |q| verifier.verify(&[[q, 1.2, 0.0]]));
    assert_violation(refusal, Limit::Separation, 0, [needed - 1e-6, needed]);
}

#[test]
fn an_arm_that_flees_must_rest_before_it_is_caught_up_with() {
    let verifier = Verifier { run_on: 0.05, ..seeing(someone_at(1.0, 0.0)) };
    // The last sample but one binds: it is nearer than the last, and the arm may be there until the end.
    let [before, left] = [28.0, 29.0].map(|n: f64| 0.4 * (1.0 - (n / 30.0).powi(2)));
    let to_go = |seconds: f64| 40.0 * seconds.powi(3) / 6.0;
    let steps = to_go(before) - to_go(left) + turning(before - left) + turning(left);
    let edge = 1.0 + 0.24 - to_go(left) - 0.5 * steps - TRACKING - reached(0.05 + 0.4);
    assert_edge(edge, 1e-6, |q| verifier.verify(&[[q, -1.2, 0.0]]));
}

#[test]
fn each_pose_of_a_stop_needs_only_the_distance_of_its_own_time() {
    // At 0.5 m/s nobody catches the arm up before it slows, so it may start nearer than the end of its stop must be.
    let mut verifier = seeing(someone_at(1.0, 0.0));
    verifier.settings.safeguards.separation.as_mut().unwrap().speed = 0.5;
    let (at_once, half_a_cycle) = (0.1 + 0.5 * 0.18, 0.006);
    let refusal =
        assert_edge(1.0 - TRACKING - half_a_cycle - at_once, 1e-6, |q| verifier.verify(&[[q, -1.2, 0.0]]));
    assert_near(refusal.bound, at_once);
}

#[test]
fn a_drive_without_the_effort_for_its_ramp_is_given_the_longer_time() {
    let mut verifier = Verifier { run_on: 0.05, ..seeing(someone_at(2.0, 0.0)) };
    // The slide has 2.8 of its 4 m/s², so our stop is at 8/3 m/s².
    verifier.settings.joints[0].effort = 28.0 / 0.9;
    let duration = 1.2 / (8.0 / 3.0) + (8.0 / 3.0) / 40.0;
    let ends_at = 0.6 * duration + 0.06 + TRACKING + between_samples(duration);
    assert_edge(2.0 - ends_at - reached(0.05 + duration / 0.7), 1e-6, |q| verifier.verify(&[[q, 1.2, 0.0]]));
}

#[test]
fn a_scan_stands_for_every_height_and_for_arms_that_it_cannot_see() {
    let mut legs = arms::sighting(Vector3::new(2.0 + BODY_RADIUS, 0.0, -3.0), 0.0, 0.0);
    assert!(seeing(legs.clone()).verify(&[[1.4, 0.0, 0.0]]).is_ok());
    legs.people.is_planar = true;
    let verifier = seeing(legs);
    assert_edge(2.0 - RESTING - reached(0.0) - 0.85, 1e-6, |q| {
        verifier.verify(&[[q, 0.0, 0.0], [1.0, 0.0, 0.0]])
    });
}

#[test]
fn the_nearest_of_sixteen_people_counts() {
    for nearest in 0..16 {
        let mut crowd = Sighting::default();
        let place = |n| someone_at(if n == nearest { 1.0 } else { 1.125 }, 0.0).people.capsules;
        crowd.people.capsules.extend((0..16).flat_map(place));
        let verifier = seeing(crowd);
        assert_edge(1.0 - RESTING - reached(0.0), 1e-6, |q| verifier.verify(&[[q, 0.0, 0.0]]));
    }
}

#[test]
fn a_part_that_the_arm_may_carry_counts() {
    let mut verifier = seeing(someone_at(1.0, 0.0));
    arms::add_part(&mut verifier.settings);
    arms::keep_out(&mut verifier.settings, &[]);
    arms::track(&mut verifier.settings);
    let edge = 1.0 - (PART_RADIUS - BODY_RADIUS) - RESTING - reached(0.0);
    assert_edge(edge, 1e-6, |q| verifier.verify(&[[q, 0.0, 0.0]]));
}

#[test]
fn a_step_is_refused_for_someone_who_is_seen_and_latches_nothing() {
    let mut bench = watching(Bench::moving(gantry(Position), &[[0.0, 1.2, 0.0]]));
    bench.settings.joints[0].estimation.acceleration_uncertainty = 0.0;
    let edge = 0.024 + 0.24 + 0.06 + TRACKING + between_samples(0.4) + reached(0.1 + 0.05 + 0.4);
    let refusal = assert_edge(edge, -1e-5, |x| {
        let mut bench = bench.clone();
        bench.inputs.sighting = Some(someone_at(x, 0.1));
        let refusal = bench.go_on().refusal;
        assert_eq!((bench.kernel.latch(), bench.protective_stop()), (None, None));
        refusal.map_or(Ok(()), Err)
    });
    assert_eq!(refusal.limit, Limit::Separation);
}

#[test]
fn the_arm_is_in_a_protective_stop_while_someone_is_too_near_for_any_move() {
    let mut bench = watching(Bench::standing(gantry(Position), &[0.5]));
    assert_eq!(bench.kernel.safeguards().distance, None);
    let stop = assert_edge(0.5 + RESTING + reached(0.1 + 0.05), -1e-5, |x| {
        let mut bench = bench.clone();
        bench.inputs.sighting = Some(someone_at(x, 0.1));
        bench.step();
        bench.protective_stop().map_or(Ok(()), Err)
    });
    assert_eq!(stop, Person);

    bench.inputs.sighting = Some(someone_at(0.75, 0.0));
    assert_eq!(bench.restart(), Some(Person));
    assert_near(bench.kernel.safeguards().distance.unwrap(), 0.25 - RESTING);
    let timeout = bench.settings.safeguards.separation.as_ref().unwrap().timeout;
    assert_edge(0.5 + RESTING + reached(0.05 + timeout), -1e-5, |x| {
        let mut bench = bench.clone();
        bench.inputs.sighting = Some(someone_at(x, 0.0));
        bench.step();
        bench.protective_stop().map_or(Ok(()), Err)
    });
    bench.inputs.sighting = Some(someone_at(2.0, 0.0));
    assert_eq!((bench.go_on().refusal, bench.protective_stop()), (None, None));
}

#[test]
fn no_drive_is_enabled_beside_someone() {
    let mut bench = standing();
    bench.proposal.enable = [false; _];
    bench.run(20);
    (bench.proposal.enable, bench.inputs.sighting) = ([true; _], Some(someone_at(0.25, 0.0)));
    assert_eq!(bench.powers(), [PowerCommand::Off; 2]);
    bench.inputs.sighting = Some(someone_at(2.0, 0.0));
    assert_eq!(bench.powers(), [PowerCommand::Enable; 2]);
}

#[test]
fn a_sighting_ages_by_each_cycle_and_by_those_that_are_missed() {
    let mut bench = standing();
    bench.inputs.sighting = Some(someone_at(2.0, 0.05));
    for (missed, age) in [(2, 0.05), (0, 0.06), (2, 0.09), (1, 0.11)] {
        bench.inputs.missed = missed;
        bench.step();
        bench.inputs.sighting = None;
        assert_near(bench.kernel.safeguards().sighting.as_ref().unwrap().age, age);
    }
}

#[test]
fn a_tracker_that_falls_silent_is_lost_at_its_timeout_and_the_arm_brakes() {
    let mut bench = watching(Bench::moving(gantry(Position), &[[0.0, 0.5, 0.0]]));
    bench.inputs.sighting = None;
    assert_eq!(bench.count(|it| it.go_on().refusal.is_none() && it.protective_stop().is_some()), 21);
    assert_eq!((bench.protective_stop(), bench.kernel.latch()), (Some(TrackerLost), None));
    assert_near(bench.kernel.sent()[0].a, -0.4);
}

#[test]
fn a_sighting_that_is_too_old_from_the_future_or_invalid_loses_the_tracker_at_once() {
    let stop = |sighting| {
        let mut bench = standing();
        bench.inputs.sighting = Some(sighting);
        bench.step();
        bench.protective_stop()
    };
    assert_eq!([0.0, 0.205].map(|age| stop(someone_at(5.0, age))), [None; 2]);
    for age in [0.205_f64.next_up(), -1e-9, f64::NAN, f64::INFINITY] {
        assert_eq!(
            [someone_at(5.0, age), Sighting { age, ..Sighting::default() }].map(stop),
            [Some(TrackerLost); 2]
        );
    }
    for (x, radius) in [(f32::NAN, 0.25), (f32::INFINITY, 0.25), (1001.0, 0.25), (5.0, -0.1), (5.0, f32::NAN)]
    {
        let mut sighting = someone_at(5.0, 0.0);
        sighting.people.capsules.push(Capsule { ends: [[5.0; 3], [x; 3]], radius });
        assert_eq!(stop(sighting), Some(TrackerLost), "{x}, {radius}");
    }
}

#[test]
fn a_tracker_that_is_found_needs_a_restart_unless_it_restarts_itself() {
    for (restarts_itself, stop) in [(false, Some(AwaitingRestart)), (true, None)] {
        let mut bench = Bench::standing(gantry(Position), &[]);
        bench.settings = tracked();
        bench.settings.safeguards.separation.as_mut().unwrap().restarts_itself = restarts_itself;
        assert_eq!(bench.restart(), Some(TrackerLost));
        bench.inputs.sighting = Some(Sighting::default());
        bench.step();
        assert_eq!([bench.protective_stop(), bench.restart()], [stop, None]);
    }
}
