//! The speeds of the tool and the elbow: everywhere, in reduced mode and in a slow zone.

use armwarden_dynamics::{BodyBox, Braking, Motion, Stop};
use armwarden_kernel::{ControlMode::*, Limit, SlowZone};
use nalgebra::Vector3;

use crate::arms::{self, Arm, gantry, wall};
use crate::bench::{Bench, Verifier};
use crate::expect::{OVERSHOOT, assert_edge, assert_near};

/// With 0.3 m/s, and a servo's overshoot, allowed from x = 1 on.
fn before_a_slow_zone() -> Verifier {
    let mut verifier = Verifier::new(gantry(Position));
    verifier.settings.workspace.slow_zones.push(SlowZone {
        zone: wall(1.0),
        speed: 0.3 * OVERSHOOT,
        switched: None,
    });
    verifier
}

#[test]
fn the_tool_and_the_elbow_each_keep_their_speed() {
    for (point, limit, joint, edge) in [(0, Limit::ToolSpeed, 1, 0.6), (1, Limit::ElbowSpeed, 0, 1.0)] {
        let mut verifier = Verifier::new(gantry(Position));
        verifier.settings.workspace.points[point].speed = OVERSHOOT;
        let refusal = assert_edge(edge, 1e-4, |v| verifier.verify(&[[0.2, v, 0.0], [0.1, 0.8, 0.0]]));
        assert_eq!((refusal.limit, refusal.joint, refusal.bound), (limit, joint, OVERSHOOT));
    }
}

#[test]
fn the_speed_that_is_gained_in_a_stop_counts() {
    let mut verifier = Verifier::new(gantry(Position));
    verifier.settings.workspace.points[0].speed = 1.0;
    assert_edge(1.0 / OVERSHOOT - 0.05, 1e-3, |v| verifier.verify(&[[0.0, v, 2.0]]));
}

#[test]
fn the_speed_that_a_torque_adds_while_the_host_stalls_counts() {
    let mut verifier = Verifier { run_on: 0.05, ..Verifier::new(gantry(Torque)) };
    verifier.settings.workspace.points[0].speed = 1.0;
    // A tenth is kept for the error with which torques track.
    assert_edge(1.0 / 1.1 - 1.5 * 0.05, 1e-3, |v| verifier.verify(&[[0.0, v, 1.5]]));
    // From 3.5 m/s², the worst moment for a stall is when our stop has ramped that down to 2.
    assert_edge(1.0 / 1.1 - 3.5 * 0.05 - 1.5 * 1.5 / 80.0, 1e-3, |v| verifier.verify(&[[0.0, v, 3.5]]));
    // What may be noise is not ramped out, since our stop begins without it.
    verifier.uncertainty = 0.5;
    assert_edge(1.0 / 1.1 - 3.5 * 0.05 - 1.0 / 80.0, 1e-3, |v| verifier.verify(&[[0.0, v, 3.5]]));
}

#[test]
fn speeds_that_cancel_at_the_tool_count_as_they_would_if_the_host_died_in_our_stop() {
    let mut settings = arms::settings(Arm::Telescope.model(0.0, 0.0), Position);
    settings.models.clear();
    // On its drive's own ramp the inner slide soon stops, and leaves the tool with the outer one's speed.
    (settings.joints[1].hard.acceleration, settings.workspace.points[0].speed) = (77.0, OVERSHOOT);
    let verifier = Verifier::new(settings);
    let passes = |(v, a)| verifier.verify(&[[0.0, v, a], [0.0, -0.5, 0.0]]).is_ok();
    // While our stop ramps 4 m/s² out, the outer one gains 0.2 m/s.
    assert_eq!([(0.9, 0.0), (0.9, 4.0), (0.75, 4.0)].map(passes), [true, false, true]);
}

#[test]
fn reduced_mode_allows_a_quarter_of_a_metre_a_second() {
    let verifier = Verifier { reduced: true, ..Verifier::new(gantry(Position)) };
    assert_near(assert_edge(0.25 / OVERSHOOT, 1e-4, |v| verifier.verify(&[[0.0, v, 0.0]])).bound, 0.25);
    let mut bench = Bench::moving(gantry(Position), &[[0.0, 0.3, 0.0]]);
    bench.inputs.operator.reduced = true;
    assert_eq!(bench.go_on().refusal.map(|it| it.limit), Some(Limit::ToolSpeed));
}

#[test]
fn a_slow_zones_speed_holds_inside_it_and_not_far_from_it() {
    let verifier = before_a_slow_zone();
    assert_near(assert_edge(0.3, 1e-4, |v| verifier.verify(&[[1.1, v, 0.0]])).bound, 0.3 * OVERSHOOT);
    assert!(verifier.verify(&[[0.0, 1.2, 0.0]]).is_ok());
}

#[test]
fn the_arm_must_be_able_to_slow_down_before_a_slow_zone_by_its_margin() {
    let mut verifier = before_a_slow_zone();
    // From 1.2 m/s, the last step of the stop that is faster than 0.3 m/s begins 0.2208 m on, and is 0.0077 m long.
    assert_edge(1.0 - 0.2285, 1e-3, |q| verifier.verify(&[[q, 1.2, 0.0]]));
    arms::keep_out(&mut verifier.settings, &[]);
    let tracking = 0.04 + 0.04 * 0.44;
    assert_edge(1.0 - 0.2285 - tracking, 1e-3, |q| verifier.verify(&[[q, 1.2, 0.0]]));
    // The host may stall at any moment of that stop, and the drives then run on.
    verifier.run_on = 0.15;
    assert_edge(1.0 - 0.2285 - 0.18 - tracking, 1e-3, |q| verifier.verify(&[[q, 1.2, 0.0]]));
}

#[test]
fn a_slow_zone_holds_as_soon_as_the_sphere_around_the_tool_may_touch_it() {
    let mut verifier = before_a_slow_zone();
    let tool = &mut verifier.settings.workspace.points[0].extent;
    let (origin, corner) = (tool.link.pose().translation.vector, Vector3::new(0.1, 0.2, 0.2));
    *tool = BodyBox::around(tool.link, [origin - corner, origin + corner]);
    assert_edge(1.0 - 0.2285 - 0.3, 1e-3, |q| verifier.verify(&[[q, 1.2, 0.0]]));
}

#[test]
fn the_rounding_in_a_stop_that_takes_no_time_is_not_taken_for_speed() {
    let verifier = Verifier { reduced: true, ..Verifier::new(gantry(Position)) };
    assert!(verifier.verify(&[[1.0, 0.0, 0.0]]).is_ok());
    assert!(verifier.verify(&[[1.0, 1e-30, 0.0]]).is_ok());
}

#[test]
fn a_step_of_just_one_microsecond_is_not_judged() {
    // The first step is a 900th of the stop. From about 8.1 µm/s, some speed makes that a microsecond to the bit.
    let first_step = |v| {
        let stop = Stop::quickest(Motion { q: 0.0, v, a: 0.0 }, Braking { acceleration: 4.0, jerk: 40.0 });
        stop.duration() * (1.0 / 30.0) * (1.0 / 30.0)
    };
    let mut speeds = (-20..20).map(|bits| f64::from_bits(8.1e-6_f64.to_bits().wrapping_add_signed(bits)));
    let v = speeds.find(|&v| first_step(v) == 1e-6).unwrap();
    // Only that step is faster than this.
    let mut verifier = Verifier::new(gantry(Position));
    verifier.settings.workspace.points[0].speed = OVERSHOOT * (v - 3e-11);
    assert!(verifier.verify(&[[0.0, v, 0.0]]).is_ok());
}
