//! The time that an arm is given to slow along its path, once reduced speed is set.

use armwarden_dynamics::{Braking, Stop};
use armwarden_kernel::{ControlMode::Position, IndexSet, InputFunction, Limit, SlowZone};

use crate::arms::{gantry, wall};
use crate::bench::{Bench, DOOR, HIGH, LOW, input};

/// At this speed, with setpoints that are said to slow it.
fn cruising(v: f64) -> Bench {
    let mut bench = Bench::moving(gantry(Position), &[[-1.0, v, 0.0]]);
    bench.proposal.slows_on_path = true;
    assert_eq!(bench.go_on().refusal, None);
    bench
}

/// How many setpoints that do not slow it pass, once reduced speed is set.
fn cycles_at_full_speed(mut bench: Bench) -> u32 {
    bench.inputs.operator.reduced = true;
    bench.count(|it| it.go_on().refusal.inspect(|it| assert_eq!(it.limit, Limit::ToolSpeed)).is_some()) - 1
}

#[test]
fn the_arm_must_be_able_to_rest_within_twice_the_time_of_the_stop_that_it_had() {
    // Those stops take 0.2275 and 0.3975 s.
    assert_eq!([0.51, 1.19].map(|v| cycles_at_full_speed(cruising(v))), [22, 39]);
}

#[test]
fn cycles_that_the_host_misses_count() {
    for (missed, cycles) in [(1, 38), (2, 37)] {
        let mut bench = cruising(1.19);
        bench.inputs.missed = missed;
        assert_eq!(cycles_at_full_speed(bench), cycles);
    }
}

#[test]
fn a_setpoint_that_is_not_said_to_slow_the_arm_is_given_no_time() {
    let mut bench = cruising(1.19);
    bench.proposal.slows_on_path = false;
    assert_eq!(cycles_at_full_speed(bench), 0);
}

#[test]
fn what_has_been_sent_of_a_stop_does_not_count() {
    let mut bench = cruising(1.2);
    bench.run(6);
    bench.inputs.operator.reduced = true;
    let (mut planned, mut at_rest_by) = (bench.kernel.sent()[0], 0.0);
    for cycle in 1..100 {
        if bench.accelerate(&mut planned, 0.0).refusal.is_some() {
            break;
        }
        let stop = Stop::quickest(bench.kernel.sent()[0], Braking { acceleration: 4.0, jerk: 40.0 });
        at_rest_by = 0.01 * f64::from(cycle) + stop.duration();
    }
    // The time is taken at the start of the last cycle before, with 0.05 s of a stop of 0.4 s sent.
    assert!((0.69..=0.7).contains(&at_rest_by), "{at_rest_by}");
}

#[test]
fn an_arm_that_slows_as_its_job_may_is_never_refused() {
    let mut bench = cruising(1.2);
    bench.inputs.operator.reduced = true;
    let mut planned = bench.kernel.sent()[0];
    for _ in 0..150 {
        let acceleration = if planned.v > 0.36 { -2.5 } else { 0.0 };
        assert_eq!(bench.accelerate(&mut planned, acceleration).refusal, None);
    }
    assert!((0.15..0.23).contains(&planned.v), "{planned:?}");
}

#[test]
fn no_other_limit_waits_meanwhile() {
    let mut bench = cruising(1.2);
    bench.inputs.operator.reduced = true;
    assert_eq!(bench.go_on().refusal, None);
    bench.settings.workspace.slow_zones.push(SlowZone { zone: wall(-2.0), speed: 1.0, switched: None });
    assert_eq!(bench.go_on().refusal.map(|it| it.limit), Some(Limit::ToolSpeed));
}

#[test]
fn an_arm_that_is_down_to_reduced_speed_may_not_spend_the_rest_of_its_time_on_speeding_up() {
    let mut bench = cruising(0.23);
    bench.inputs.operator.reduced = true;
    assert_eq!(bench.go_on().refusal, None);
    let mut planned = bench.kernel.sent()[0];
    while bench.accelerate(&mut planned, 0.5).refusal.is_none() {
        assert!(planned.v < 0.25 / 1.05, "{planned:?}");
    }
}

#[test]
fn to_grip_the_enabling_switch_does_not_draw_out_the_stop_for_a_door() {
    let switch = input(InputFunction::EnablingSwitch { overrides: IndexSet::only(0) });
    let mut bench = cruising(1.2).wired(&[(input(DOOR), HIGH), (switch, LOW)]);
    bench.signal(0, &[LOW]);
    bench.inputs.channels[1] = HIGH;
    let mut planned = bench.kernel.sent()[0];
    bench.accelerate(&mut planned, 0.0);
    assert!(bench.kernel.sent()[0].a < -0.79, "{:?}", bench.kernel.sent()[0]);
}
