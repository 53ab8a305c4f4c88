//! The body's distance from a zone, along the stops and as it is measured.
//!
//! Each of the gantry's joints adds its uncertainty to the tool's margin, metre for metre.

use armwarden_dynamics::geometry::Obstacle;
use armwarden_kernel::{ControlMode::Position, Fault, Limit, Loads, Settings};

use crate::arms::{self, ceiling, gantry, wall};
use crate::bench::{Bench, Verifier};
use crate::expect::{assert_edge, assert_violation, between_samples};

const FIRST_ZONE: Limit = Limit::Clearance { body: 1, obstacle: Obstacle::Zone(0) };

/// The tool would touch the wall at x = 1, and a part at 0.97.
fn before_a_wall() -> Settings {
    let mut settings = gantry(Position);
    arms::add_part(&mut settings);
    arms::keep_out(&mut settings, &[wall(1.0625)]);
    settings
}

fn unladen() -> Verifier {
    Verifier { loads: Loads::only(0), ..Verifier::new(before_a_wall()) }
}

#[test]
fn at_rest_the_body_and_any_part_that_it_may_carry_keep_the_following_errors_clear() {
    for (loads, edge) in [(Loads::only(0), 0.96), (Loads::only(1), 0.93), (Loads::default(), 0.93)] {
        let verifier = Verifier { loads, ..unladen() };
        let refusal = assert_edge(edge, 1e-6, |q| verifier.verify(&[[q, 0.0, 0.0]]));
        assert_violation(refusal, FIRST_ZONE, 1, [0.04 - 1e-6, 0.04]);
    }
}

#[test]
fn the_arms_own_body_counts_whatever_it_carries() {
    let mut verifier = Verifier { loads: Loads::only(1), ..unladen() };
    verifier.settings.workspace.collision[1] = None;
    assert_edge(0.96, 1e-6, |q| verifier.verify(&[[q, 0.0, 0.0]]));
}

#[test]
fn the_worst_of_several_clearances_is_reported() {
    let mut verifier = unladen();
    arms::keep_out(&mut verifier.settings, &[wall(1.0625), ceiling(1.0625)]);
    let refusal = |x, z| verifier.verify(&[[x, 0.0, 0.0], [z, 0.0, 0.0]]).unwrap_err();
    assert_violation(refusal(0.975, 0.97), FIRST_ZONE, 1, [0.025, 0.04]);
    assert_violation(
        refusal(0.97, 0.975),
        Limit::Clearance { body: 1, obstacle: Obstacle::Zone(1) },
        1,
        [0.025, 0.04],
    );
}

#[test]
fn a_stop_toward_a_wall_keeps_its_run_on_and_tracking_error_clear() {
    let verifier = Verifier { run_on: 0.05, ..unladen() };
    let (stop, run_on, tracking) = (0.24, 0.06, 0.04 + 0.04 * 0.44);
    let edge = 1.0 - stop - run_on - tracking - between_samples(0.4);
    assert_eq!(assert_edge(edge, 1e-6, |q| verifier.verify(&[[q, 1.2, 0.0]])).limit, FIRST_ZONE);
}

#[test]
fn an_arm_that_leaves_a_wall_answers_for_the_step_from_its_last_setpoint() {
    let verifier = Verifier { run_on: 0.05, ..unladen() };
    let (tracking, half_a_cycle) = (0.04 + 0.04 * 0.44, 0.006);
    assert_edge(1.0 - tracking - half_a_cycle, 1e-6, |q| verifier.verify(&[[q, -1.2, 0.0]]));
}

#[test]
fn a_drive_without_the_effort_for_its_ramp_keeps_the_longer_way_clear() {
    let mut verifier = unladen();
    // The slide has 2.8 of its 4 m/s², so its ramp is 0.077 m longer. With our stop at 8/3 m/s², that binds only
    // at the start of a motion away from the wall, since a margin counts in both directions.
    verifier.settings.joints[0].effort = 28.0 / 0.9;
    let (longer, tracking, half_a_cycle) = (0.18 * (4.0 / 2.8 - 1.0), 0.04 + 0.04 * 0.44, 0.006);
    assert_edge(1.0 - longer - tracking - half_a_cycle, 1e-6, |q| verifier.verify(&[[q, -1.2, 0.0]]));
}

#[test]
fn a_body_that_is_measured_in_a_zone_latches() {
    let mut settings = before_a_wall();
    settings.joints[0].lag = 0.2;
    let mut bench = Bench::moving(settings, &[[0.0, 0.5, 0.0]]);
    bench.inputs.loads = Loads::only(0);
    // The wall is moved onto the arm, which is on its path, 0.1 m behind what was sent.
    let at = bench.report(0).position;
    let fault = assert_edge(at + arms::BODY_RADIUS, -1e-6, |x| {
        bench.fault_after(|it| arms::keep_out(&mut it.settings, &[wall(x)]))
    });
    assert!(
        matches!(fault, Fault::OutsideLimits(it) if it.limit == Limit::Clearance { body: 0, obstacle: Obstacle::Zone(0) } && it.bound == 0.0),
        "{fault:?}"
    );
}
