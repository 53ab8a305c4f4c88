//! What the kernel vouches for to the cell's PLC.

use armwarden_kernel::{
    ControlMode::Position, IndexSet, InputFunction, Loads, SafetyOutputs, Settings, Sighting,
};

use crate::arms::{self, ceiling, gantry, wall};
use crate::bench::{Bench, DOOR, HIGH, LOW, SPLIT, STALE, input};
use crate::expect::{assert_edge, between_samples};

const WALL: usize = 0;
const CEILING: usize = 1;
const BOTH: IndexSet = IndexSet(0b11);

/// With a wall and a ceiling that are only watched. The tool would touch each at 1, and a part at 0.97.
fn watched() -> Settings {
    let mut settings = gantry(Position);
    arms::add_part(&mut settings);
    arms::keep_out(&mut settings, &[wall(1.0625), ceiling(1.0625), wall(1.4)]);
    arms::make_switched(&mut settings, IndexSet::ALL);
    settings.safeguards.watched = BOTH;
    settings
}

/// With no part, after it has gone on for long enough that its lag hides nothing.
fn cruising(q: f64, v: f64) -> Bench {
    let mut bench = Bench::moving(watched(), &[[q - 0.3 * v, v, 0.0]]);
    bench.inputs.loads = Loads::only(0);
    (0..30).for_each(|_| assert_eq!(bench.go_on().refusal, None));
    bench
}

fn standing(pose: &[f64]) -> Bench {
    let mut bench = Bench::standing(watched(), pose);
    bench.inputs.operator.reduced = true;
    bench.run(30);
    bench
}

fn is_clear(outputs: SafetyOutputs, zone: usize) -> Result<(), IndexSet> {
    if outputs.clear.has(zone) { Ok(()) } else { Err(outputs.clear) }
}

#[test]
fn a_sound_arm_at_rest_is_vouched_for_with_or_without_power() {
    let (mut bench, all) =
        (standing(&[]), SafetyOutputs { at_rest: true, reduced: true, healthy: true, clear: BOTH });
    assert_eq!(bench.step().outputs, all);
    bench.proposal.enable = [false; _];
    (0..30).for_each(|_| assert_eq!(bench.step().outputs, all));
    assert!(bench.kernel.is_unpowered());
    bench.inputs.operator.reduced = false;
    assert_eq!(bench.step().outputs, SafetyOutputs { reduced: false, ..all });
}

#[test]
fn nothing_is_vouched_for_in_maintenance_or_while_a_joint_is_not_seen_for_certain() {
    let doubts: [fn(&mut Bench); 6] = [
        |it| it.inputs.operator.maintenance = true,
        |it| it.inputs.feedback[1] = None,
        |it| it.report(1).age = 4,
        |it| it.report(1).position = f64::NAN,
        |it| it.inputs.sensor_faults[1].position = true,
        |it| it.inputs.sensor_faults[1].speed = true,
    ];
    for doubt in doubts {
        let mut bench = standing(&[]);
        doubt(&mut bench);
        assert_eq!(bench.step().outputs, SafetyOutputs::default());
    }
}

#[test]
fn nor_is_anything_while_the_drives_are_polled() {
    let mut bench = cruising(0.0, 0.2);
    (bench.settings.watchdog, bench.inputs.missed) = (0.08, 3);
    let command = bench.go_on();
    assert_eq!((command.polls, command.outputs), (true, SafetyOutputs::default()));
}

#[test]
fn the_arm_is_not_at_rest_from_the_first_motion_that_it_is_sent_until_it_is_seen_to_stand() {
    let mut bench = standing(&[]);
    let mut planned = bench.kernel.sent()[0];
    (0..10).for_each(|_| assert!(!bench.accelerate(&mut planned, 1.0).outputs.at_rest));
    bench.count(|it| {
        let at_rest = it.step().outputs.at_rest;
        assert_eq!(at_rest, it.kernel.has_stopped());
        at_rest
    });
}

#[test]
fn an_arm_that_is_pushed_without_power_is_only_healthy() {
    let mut bench = standing(&[]);
    bench.proposal.enable = [false; _];
    bench.run(20);
    bench.report(1).position = 0.002;
    assert_eq!(bench.step().outputs, SafetyOutputs { healthy: true, ..SafetyOutputs::default() });
}

#[test]
fn a_latched_arm_is_vouched_for_only_once_it_stands_and_is_never_healthy() {
    let mut bench = Bench::moving(watched(), &[[0.0, 0.2, 0.0]]);
    bench.inputs.operator.reduced = true;
    bench.count(|it| {
        it.go_on().outputs == SafetyOutputs { at_rest: false, reduced: true, healthy: true, clear: BOTH }
    });
    bench.proposal.shut_down = true;
    bench.count(|it| {
        let outputs = it.step().outputs;
        assert!(outputs.at_rest || outputs == SafetyOutputs::default(), "{outputs:?}");
        outputs.at_rest
    });
    bench.run(30);
    assert_eq!(
        bench.step().outputs,
        SafetyOutputs { at_rest: true, reduced: true, healthy: false, clear: BOTH }
    );
}

#[test]
fn an_open_door_is_healthy_and_a_stale_or_discrepant_input_is_not() {
    let mut bench = standing(&[]).wired(&[(input(InputFunction::ReducedSpeed), HIGH), (input(DOOR), HIGH)]);
    let healthy = [HIGH, LOW, STALE, SPLIT, SPLIT, SPLIT, SPLIT, HIGH, LOW].map(|channels| {
        bench.inputs.channels[1] = channels;
        bench.step().outputs.healthy
    });
    assert_eq!(healthy, [true, true, false, true, true, true, false, false, true]);
}

#[test]
fn a_lost_tracker_is_not_healthy() {
    let mut bench = standing(&[]);
    arms::track(&mut bench.settings);
    assert!(!bench.step().outputs.healthy);
    bench.inputs.sighting = Some(Sighting::default());
    assert!(bench.step().outputs.healthy);
}

#[test]
fn an_arm_at_rest_is_clear_of_a_zone_by_its_margin_with_any_part_that_it_may_carry() {
    for (loads, edge) in [(Loads::only(0), 0.96), (Loads::default(), 0.93)] {
        let outputs = |pose: [f64; 2]| {
            let mut bench = standing(&pose);
            bench.inputs.loads = loads;
            bench.run(30);
            bench.step().outputs
        };
        assert_eq!(assert_edge(edge, 1e-6, |x| is_clear(outputs([x, 0.0]), WALL)), IndexSet::only(CEILING));
        assert_eq!(assert_edge(edge, 1e-6, |z| is_clear(outputs([0.0, z]), CEILING)), IndexSet::only(WALL));
    }
}

#[test]
fn a_moving_arm_is_clear_of_a_zone_only_with_its_whole_stop() {
    let (step, stop, run_on, tracking) = (0.012, 0.24, 0.06, 0.04 + 0.04 * 0.44);
    let edge = 1.0 - step - stop - run_on - tracking - between_samples(0.4);
    let others = assert_edge(edge, 1e-6, |q| is_clear(cruising(q, 1.2).go_on().outputs, WALL));
    assert_eq!(others, IndexSet::only(CEILING));
}

#[test]
fn it_stays_so_all_through_that_stop() {
    let mut bench = cruising(0.0, 1.2);
    (0..100).for_each(|_| assert_eq!(bench.step().outputs.clear, BOTH));
    assert!(bench.kernel.has_stopped());
}

#[test]
fn an_arm_that_leaves_a_zone_is_not_clear_of_it_while_it_trails_inside() {
    let mut bench = Bench::moving(watched(), &[[1.2, -1.2, 0.0]]);
    bench.inputs.loads = Loads::only(0);
    bench.count(|it| {
        // It trails by 0.03 s more than is stated, which is within twice its lag.
        it.report(0).position += 0.036;
        let (at, outputs) = (it.report(0).position, it.go_on().outputs);
        assert_eq!(it.kernel.latch(), None);
        assert!(!outputs.clear.has(WALL) || at - 0.012 < 1.0, "it is at {at}");
        outputs.clear.has(WALL)
    });
}

#[test]
fn reduced_speed_is_vouched_for_only_once_the_arm_itself_has_come_down_to_it() {
    let mut bench = cruising(-0.5, 1.2);
    (bench.inputs.operator.reduced, bench.proposal.slows_on_path) = (true, true);
    let mut planned = bench.kernel.sent()[0];
    bench.count(|it| {
        let (before, acceleration) = (it.report(0).position, if planned.v > 0.36 { -2.5 } else { 0.0 });
        let command = it.accelerate(&mut planned, acceleration);
        let speed = (it.report(0).position - before) / 0.01;
        assert!(command.refusal.is_none() && !(command.outputs.reduced && speed > 0.25), "at {speed} m/s");
        command.outputs.reduced
    });
}

#[test]
fn it_is_not_vouched_for_in_the_stop_of_an_arm_that_was_too_fast() {
    let mut bench = cruising(0.0, 1.2);
    bench.inputs.operator.reduced = true;
    (0..40).for_each(|_| assert!(!bench.go_on().outputs.reduced || bench.kernel.sent()[0].v < 0.1));
    assert!(!cruising(0.0, 0.2).go_on().outputs.reduced);
}

#[test]
fn it_is_vouched_for_four_lags_after_the_first_cycle_that_began_at_it() {
    // The time must be over, and not just up.
    let seventeen_cycles: f64 = [0.01; 17].iter().sum();
    for (four_lags, missed, cycles) in [(0.164, 0, 17), (0.164, 2, 15), (seventeen_cycles, 0, 18)] {
        let mut bench = cruising(0.0, 0.2);
        (bench.settings.joints[1].lag, bench.inputs.operator.reduced) = (four_lags / 4.0, true);
        (0..2).for_each(|_| assert!(!bench.go_on().outputs.reduced));
        bench.inputs.missed = missed;
        assert_eq!(bench.count(|it| it.go_on().outputs.reduced), cycles);
    }
}

#[test]
fn it_stays_vouched_for_when_an_arm_at_rest_sets_off_at_reduced_speed() {
    let mut bench = standing(&[]);
    let mut planned = bench.kernel.sent()[0];
    (0..30).for_each(|_| assert!(bench.accelerate(&mut planned, 0.5).outputs.reduced));
    (0..60).for_each(|_| assert!(bench.step().outputs.reduced));
}
