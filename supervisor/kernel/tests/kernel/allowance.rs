//! An arm that starts outside its range, or too near a zone, may only move toward safety.

use armwarden_dynamics::geometry::Obstacle;
use armwarden_kernel::{ControlMode::Position, Envelope, Fault, Limit, Range, RecoveryAllowance, Violation};

use crate::arms::{self, ceiling, gantry, joints, wall};
use crate::bench::{Bench, Verifier};
use crate::expect::{assert_all_near, assert_edge, assert_near, assert_violation};

/// The operator has left the slide at `x`. With a wall, the tool would touch that at 1, and has a margin of 0.04 m.
fn started_at(x: f64, has_wall: bool) -> Verifier {
    let mut verifier =
        Verifier { allowance: RecoveryAllowance::default(), ..Verifier::new(gantry(Position)) };
    if has_wall {
        arms::keep_out(&mut verifier.settings, &[wall(1.0625)]);
    }
    start(&mut verifier, x).unwrap();
    verifier
}

fn start(it: &mut Verifier, x: f64) -> Result<(), Violation> {
    it.allowance.start_at(&it.settings, (it.loads, it.zones), &joints(&[x]))
}

fn close_in(it: &mut Verifier, x: f64) {
    it.allowance.close_in(&it.settings, (it.loads, it.zones), &joints(&[x]));
}

#[track_caller]
fn assert_may_stand_up_to(verifier: &Verifier, edge: f64) {
    assert_edge(edge, 1e-6_f64.copysign(edge), |x| verifier.verify(&[[x, 0.0, 0.0]]));
}

fn is_slowed(verifier: &Verifier) -> bool {
    verifier.verify(&[[0.0, 0.3, 0.0]]).is_err()
}

#[test]
fn a_range_keeps_the_following_error_free_and_half_of_it_at_a_restart() {
    let Range { nominal, restart, slack } = Range::hard(&gantry(Position).joints[0]);
    assert_all_near(
        [nominal.lower, nominal.upper, restart.lower, restart.upper, slack],
        [-1.48, 1.48, -1.49, 1.49, 0.002],
    );
}

#[test]
fn the_envelope_closes_in_behind_a_joint_and_never_opens_again() {
    let ranges = || [Range::hard(&gantry(Position).joints[0])].into_iter();
    let mut envelope = Envelope::around(ranges(), &joints(&[1.6]));
    for (x, upper) in
        [(1.7, 1.6), (1.55, 1.55), (1.6, 1.55), (1.489, 1.49), (1.483, 1.485), (1.0, 1.48), (1.6, 1.48)]
    {
        envelope.close_in(ranges(), &joints(&[x]));
        assert_all_near([envelope.0[0].lower, envelope.0[0].upper], [-1.48, upper]);
    }
}

#[test]
fn a_joint_that_starts_outside_its_range_may_go_no_further() {
    for sign in [1.0, -1.0] {
        let mut verifier = started_at(sign * 1.6, false);
        assert_may_stand_up_to(&verifier, sign * 1.602);
        close_in(&mut verifier, sign * 1.55);
        assert_may_stand_up_to(&verifier, sign * 1.552);
    }
}

#[test]
fn the_arm_is_slow_until_it_is_back_within_a_count_of_its_hard_range() {
    for sign in [1.0, -1.0] {
        let slowed = [1.5 + 2.0 / 1024.0, 1.5 + 1.0 / 1024.0, 0.0].map(|x| {
            let mut verifier = started_at(sign * x, false);
            verifier.settings.joints[0].resolution.position = 1.0 / 1024.0;
            is_slowed(&verifier)
        });
        assert_eq!(slowed, [true, false, false]);
    }
}

#[test]
fn a_restart_may_be_half_the_following_error_outside_and_no_more() {
    let refusal = assert_edge(1.491, 1e-6, |x| start(&mut started_at(0.0, false), x));
    assert_violation(refusal, Limit::Position, 0, [1.491001, 1.491]);
    let mut verifier = Verifier::new(gantry(Position));
    assert!(start(&mut verifier, 1.6).is_err(), "an arm with no allowance has had its first start");
    let mut verifier = started_at(0.0, false);
    start(&mut verifier, 1.484).unwrap();
    assert_may_stand_up_to(&verifier, 1.488);
}

#[test]
fn a_body_that_starts_too_near_may_come_half_its_clearance_nearer_within_bounds() {
    for (x, slack) in [(0.97, 0.012), (0.996, 0.002), (0.9993, 0.0005), (1.02, 0.012)] {
        assert_may_stand_up_to(&started_at(x, true), x + slack);
    }
}

#[test]
fn the_allowance_at_a_zone_closes_in_and_is_given_up_once_the_arm_is_clear() {
    let mut verifier = started_at(0.99, true);
    for (x, edge) in [(0.992, 0.995), (0.97, 0.982), (0.99, 0.982), (0.9, 0.96), (0.99, 0.96)] {
        close_in(&mut verifier, x);
        assert_may_stand_up_to(&verifier, edge);
    }
}

#[test]
fn the_allowance_at_one_zone_is_none_at_another() {
    let mut verifier = started_at(0.99, true);
    arms::keep_out(&mut verifier.settings, &[wall(1.0625), ceiling(1.0625)]);
    let refusal = assert_edge(0.96, 1e-6, |z| verifier.verify(&[[0.99, 0.0, 0.0], [z, 0.0, 0.0]]));
    assert_eq!(refusal.limit, Limit::Clearance { body: 1, obstacle: Obstacle::Zone(1) });
    assert_violation(
        verifier.verify(&[[0.997, 0.0, 0.0]]).unwrap_err(),
        Limit::Clearance { body: 1, obstacle: Obstacle::Zone(0) },
        1,
        [0.003, 0.005],
    );
}

#[test]
fn the_arm_is_slow_if_it_starts_more_than_half_way_into_its_margin() {
    assert_eq!([0.9799, 0.9801].map(|x| is_slowed(&started_at(x, true))), [false, true]);
}

#[test]
fn a_restart_at_a_zone_gets_half_the_margin_or_what_it_had() {
    // It must be left a quarter of its slack, which is half its clearance: 20 mm is seven eighths of that clearance.
    let edge = 1.0 - 0.02 / 0.875;
    let refusal = assert_edge(edge, 1e-9, |x| start(&mut started_at(0.0, true), x));
    assert_violation(refusal, Limit::Clearance { body: 1, obstacle: Obstacle::Zone(0) }, 1, [1.0 - edge; 2]);
    assert_edge(1.0 - 0.005 / 0.875, 1e-6, |x| start(&mut started_at(0.99, true), x));
    let mut verifier = started_at(0.0, true);
    start(&mut verifier, 0.977).unwrap();
    assert_may_stand_up_to(&verifier, 0.98);
}

#[test]
fn an_arm_that_is_moved_out_while_disabled_latches_and_starts_there_after_the_reset() {
    let mut bench = Bench::standing(gantry(Position), &[]);
    bench.proposal.enable = [false; _];
    bench.run(15);
    (bench.report(0).position, bench.proposal.enable) = (1.6, [true; _]);
    bench.run(3);
    assert!(matches!(bench.kernel.latch(), Some(Fault::OutsideLimits(it)) if it.limit == Limit::Position));
    bench.run(20);
    bench.inputs.operator.reset = true;
    bench.run(3);
    assert!(bench.kernel.is_ready());
}

/// Stop, find the slide at `x` once it is disabled, reset, and enable again. Gives whether the arm is then ready.
fn is_ready_after_a_reset_at(bench: &mut Bench, x: f64) -> bool {
    bench.proposal.shut_down = true;
    bench.run(20);
    (bench.report(0).position, bench.proposal.shut_down) = (x, false);
    bench.run(10);
    bench.inputs.operator.reset = true;
    bench.run(3);
    bench.kernel.is_ready()
}

#[test]
fn a_reset_gives_more_room_only_once_the_latch_has_said_that_the_arm_is_too_far_out() {
    let mut bench = Bench::standing(gantry(Position), &[1.48]);
    assert!(!is_ready_after_a_reset_at(&mut bench, 1.495));
    assert!(matches!(bench.kernel.latch(), Some(Fault::OutsideLimits(_))));
    assert!(is_ready_after_a_reset_at(&mut bench, 1.495));
}

#[test]
fn a_reset_gives_room_at_once_to_an_arm_that_was_moved_by_more_than_its_following_error() {
    let mut settings = gantry(Position);
    settings.joints[0].following_error = 1.0 / 64.0;
    let bench = Bench::standing(settings, &[1.484375]);
    assert_eq!([1.5, 1.5001].map(|x| is_ready_after_a_reset_at(&mut bench.clone(), x)), [false, true]);
}

#[test]
fn one_drive_that_is_left_disabled_does_not_let_another_be_ratcheted_outward() {
    let mut bench = Bench::unpowered(gantry(Position), &[1.47]);
    bench.count(|it| {
        it.proposal.enable = [false; _];
        it.run(20);
        (it.report(0).position, it.proposal.enable[0]) = (it.report(0).position + 0.004, true);
        it.run(3);
        assert!(!it.kernel.is_ready());
        it.kernel.latch().is_some()
    });
    assert_near(bench.report(0).position, 1.494);
}

#[test]
fn a_restart_lets_no_joint_be_measured_beyond_its_hard_range_unless_it_began_further_out() {
    for (x, edge) in [(1.485, 1.5), (1.495, 1.515)] {
        let bench = Bench::standing(gantry(Position), &[x]);
        assert_edge(edge, 1e-6, |x| bench.fault_after(|it| it.report(0).position = x));
    }
}

#[test]
fn a_restart_lets_no_body_be_measured_in_a_zone_unless_it_began_further_in() {
    let mut settings = gantry(Position);
    settings.joints[1].following_error = 0.002;
    arms::keep_out(&mut settings, &[wall(1.0625)]);
    for (x, edge) in [(0.985, 1.0), (0.9992, 1.0192)] {
        let bench = Bench::standing(settings.clone(), &[x]);
        assert_edge(edge, 1e-4, |x| bench.fault_after(|it| it.report(0).position = x));
    }
}

#[test]
fn the_kernel_closes_the_allowance_in_as_the_arm_moves() {
    let mut settings = gantry(Position);
    // With counts this coarse, a few millimetres are no jump.
    (settings.joints[0].resolution.position, settings.joints[0].estimation.spacing) = (0.002, 32);
    settings.joints[0].hard.speed = 0.0;
    settings.joints[0].job.speed = 0.0;
    let mut bench = Bench::standing(settings, &[1.6]);
    assert_eq!(bench.go_to(joints(&[1.597])).refusal, None);
    assert_eq!(bench.go_to(joints(&[1.6])).refusal.map(|it| it.limit), Some(Limit::StopPosition));
}

#[test]
fn a_joint_that_is_measured_beyond_its_hard_range_latches() {
    // It leaves the end of its range, and a lag that is longer than stated could have it still further out.
    let mut settings = gantry(Position);
    settings.joints.iter_mut().for_each(|joint| joint.lag = 0.1);
    let bench = Bench::moving(settings, &[[1.4, -0.5, 0.0]]);
    let fault = assert_edge(1.5, 1e-6, |x| bench.fault_after(|it| it.report(0).position = x));
    assert!(matches!(fault, Fault::OutsideLimits(it) if it.limit == Limit::Position), "{fault:?}");
}

/// Before a wall and under a ceiling that the tool would touch at 1, with a margin of 1/32 m. Its sums are exact.
fn in_a_corner(x: f64) -> Verifier {
    let mut verifier =
        Verifier { allowance: RecoveryAllowance::default(), ..Verifier::new(gantry(Position)) };
    verifier.settings.joints.iter_mut().for_each(|joint| joint.following_error = 1.0 / 64.0);
    arms::keep_out(&mut verifier.settings, &[wall(1.0625), ceiling(1.0625)]);
    start(&mut verifier, x).unwrap();
    verifier
}

#[test]
fn a_body_that_starts_just_touching_gets_the_whole_slack() {
    assert_may_stand_up_to(&in_a_corner(1.0), 1.012);
}

#[test]
fn a_body_at_the_very_end_of_its_allowance_is_not_slowed_and_hides_no_other_zone() {
    let (mut verifier, half_way) = (in_a_corner(0.0), 1.0 - 1.0 / 64.0);
    assert!(!is_slowed(&in_a_corner(half_way)));
    start(&mut verifier, half_way - 0.005).unwrap();
    assert_edge(1.0 - 1.0 / 32.0, 1e-6, |z| verifier.verify(&[[half_way, 0.0, 0.0], [z, 0.0, 0.0]]));
}

#[test]
fn a_part_has_no_share_in_the_allowance_of_the_arm() {
    let mut verifier = started_at(0.99, true);
    let body = verifier.settings.workspace.collision[0].clone();
    verifier.settings.workspace.collision.push(body);
    // Where both are too near by as much, it is the arm that is reported.
    let bounds = [0.99, 0.997].map(|x| verifier.verify(&[[x, 0.0, 0.0]]).unwrap_err().bound);
    assert_all_near(bounds, [0.04, 0.005]);
}

#[test]
fn no_number_of_resets_lets_a_body_that_is_clear_into_a_zone() {
    assert_may_stand_up_to(&started_at(0.9999, true), 0.99999);
}
