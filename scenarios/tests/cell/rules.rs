//! Each of the guard's bounds is where the mathematics puts it: just inside passes, and just outside does not.

use std::sync::Arc;
use std::time::Duration;

use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Cell, Joint};
use armwarden_dynamics::{Joints, Motion};
use armwarden_supervisor::plausibility::{Claims, Review};
use armwarden_supervisor::{Rule, Rules, SetpointPath, Violation};

use crate::ideal::IdealCell;

/// The first joint's limits in `heavy7`, and its following error.
const ACCELERATION: f64 = 1.0;
const JERK: f64 = 10.0;
const MARGIN: f64 = 0.01;

const COUNT: f64 = 1e-5;
const DT: f64 = 0.04;
const CRUISE: f64 = 0.2;

fn cell(change: impl Fn(&mut Joint)) -> Cell {
    let mut cell = Cell::preset("heavy7").unwrap();
    cell.cycle = Duration::from_secs_f64(DT);
    cell.joints[0].drive.counts_per_unit = COUNT.recip();
    change(&mut cell.joints[0]);
    cell
}

fn without_jerk(joint: &mut Joint) {
    joint.job.jerk = f64::INFINITY;
}

fn first(value: f64) -> Joints {
    std::array::from_fn(|j| if j == 0 { value } else { 0.0 })
}

/// What is said of a setpoint that comes `gap` seconds after a steady cruise, is `off` that, and states a `gain` in speed.
fn after_a_cruise(cell: &Cell, gap: f64, off: f64, gain: Option<f64>) -> Option<Violation> {
    let cruise = Vec::from_iter((0..20).map(|n| f64::from(n) * DT).map(|t| (t, first(CRUISE * t))));
    let stating = |gain: Option<f64>| Claims { speed: gain.map(|gain| first(CRUISE + gain)), effort: None };
    let (mut review, t) = (Review::new(cell, &cruise), 19.0 * DT + gap);
    cruise
        .iter()
        .for_each(|&(t, q)| assert_eq!(review.examine(t, q, &stating(gain.map(|_| 0.0))).violation, None));
    review.examine(t, first(CRUISE * t + off), &stating(gain)).violation
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-6 * expected.abs(), "{found} is not {expected}");
}

#[track_caller]
fn assert_edge(rule: Rule, edge: f64, judge: impl Fn(f64) -> Option<Violation>) -> Violation {
    assert_eq!(judge(edge - 0.01 * COUNT), None);
    let violation = judge(edge + 0.01 * COUNT).unwrap();
    assert_eq!((violation.rule, violation.joint), (rule, 0));
    violation
}

#[test]
fn a_setpoint_may_be_off_by_the_remainder_of_the_extrapolation_and_by_rounding() {
    // After one cycle the weights of the line are 2 and -1, and those of the parabola 3, -3 and 1. After two, 3 and -2.
    let edge = JERK * DT.powi(3) + 8.0 * COUNT;
    let jerk = assert_edge(Rule::Jerk, edge, |off| after_a_cruise(&cell(|_| {}), DT, off, None));
    assert_close(jerk.value, (edge + 0.01 * COUNT) / DT.powi(3));
    for (gap, edge) in
        [(DT, ACCELERATION * DT * DT + 4.0 * COUNT), (2.0 * DT, 3.0 * ACCELERATION * DT * DT + 6.0 * COUNT)]
    {
        assert_edge(Rule::Acceleration, edge, |off| after_a_cruise(&cell(without_jerk), gap, off, None));
    }
}

#[test]
fn an_unsynchronised_masters_may_be_off_by_half_a_cycle_at_the_speed_that_it_could_have() {
    let mut cell = cell(without_jerk);
    cell.planner.synchronised = false;
    let noise = COUNT + 0.5 * DT * (CRUISE + ACCELERATION * 3.0 * DT);
    assert_edge(Rule::Acceleration, ACCELERATION * DT * DT + 4.0 * noise, |off| {
        after_a_cruise(&cell, DT, off, None)
    });
}

#[test]
fn stated_speeds_must_fit_the_positions_by_the_trapezoid_rule() {
    let (gain, rounding) = (0.01, 2.0 * COUNT + 1e-3 * DT);
    for (cell, remainder) in [
        (cell(|_| {}), JERK * DT.powi(3) / 12.0),
        (cell(|joint| joint.job.acceleration = 0.5), JERK * DT.powi(3) / 12.0),
        (
            cell(|joint| (joint.job.acceleration, joint.job.jerk) = (0.5, 1e3)),
            (0.5 * DT * DT - gain * gain / 0.5) / 4.0,
        ),
    ] {
        let judge = |off| after_a_cruise(&cell, DT, gain * DT / 2.0 + off, Some(gain));
        assert_close(assert_edge(Rule::StatedSpeed, remainder + rounding, judge).limit, remainder + rounding);
    }
}

#[test]
fn a_log_whose_times_are_rounded_is_judged_at_its_true_rate() {
    let cell = cell(|joint| joint.drive.counts_per_unit = 1e9);
    let sample = |n: u32| ((f64::from(n) / 900.0 * 1e6).round() / 1e6, first(f64::from(n) / 900.0));
    // A sample that is missing must not change what is taken for the rate.
    let log = Vec::from_iter((0..300).map(sample));
    let opening = [&log[..100], &log[101..Review::OPENING]].concat();
    let mut review = Review::new(&cell, &opening);
    for (t, q) in log {
        assert_eq!(review.examine(t, q, &Claims::default()).violation, None, "at {t}");
    }
}

#[test]
fn a_learned_job_holds_stated_speeds_to_its_path_far_more_tightly() {
    // A straight move of the job's, ahead of its trapezoid along the path, and then beside it.
    let mut cell = Cell::preset("heavy7-job").unwrap();
    Arc::make_mut(cell.job.as_mut().unwrap()).speed_mismatch = Some(1e-4);
    let path = &cell.job.as_ref().unwrap().centre_lines()[0];
    let [from, to] = [path[path.len() / 8], path[path.len() / 8 + 1]];
    let length = from.iter().zip(to).map(|(from, to)| (to - from).powi(2)).sum::<f64>().sqrt();
    let along = |distance: f64| -> Joints { std::array::from_fn(|j| (to[j] - from[j]) / length * distance) };
    let at = |distance: f64| -> Joints { std::array::from_fn(|j| from[j] + along(distance)[j]) };
    for (gap, ahead, beside, expected) in [
        (0.1, 5e-4, 0.0, None),
        (0.1, 0.0, 2e-4, Some(Rule::StatedSpeed)),
        (0.1, 0.0, 5e-5, None),
        (0.3, 0.0, 2e-4, None),
    ] {
        let log = [-0.4, -0.3, -0.2, -0.1, 0.0].map(|t| (t, at(0.01 * t)));
        let (mut review, claims) =
            (Review::new(&cell, &log), Claims { speed: Some(along(0.01)), effort: None });
        log.iter().for_each(|&(t, q)| assert_eq!(review.examine(t, q, &claims).violation, None));
        let mut q = at(0.01 * gap + ahead);
        q[6] += beside;
        assert_eq!(
            review.examine(gap, q, &claims).violation.map(|it| it.rule),
            expected,
            "{gap} {ahead} {beside}"
        );
    }
}

/// How far setpoints may go on either side, for an arm that was started at each of these distances from that end.
fn assert_reach(cell: &Cell, starts: &[f64], reach: f64) {
    let (rules, end) = (Rules::new(cell), cell.joints[0].hard.upper);
    for side in [1.0, -1.0] {
        let mut path = SetpointPath::default();
        starts.iter().for_each(|start| path.start_at(&rules, &first(side * (end - start))));
        let q = first(side * (end - starts[starts.len() - 1] + 0.99 * MARGIN));
        let refusal = path.judge_positions(&rules, q).violation.unwrap();
        assert_eq!(refusal.rule, Rule::Position);
        assert_close(refusal.limit, side * (end - reach));
    }
}

fn with_the_whole_range(joint: &mut Joint) {
    (joint.job.lower, joint.job.upper) = (joint.hard.lower, joint.hard.upper);
}

/// Setpoints may be a count beyond the job's range, and so just reach the following error of each end.
fn with_all_that_is_sent(Joint { job, hard, .. }: &mut Joint) {
    (job.lower, job.upper) = (hard.lower + MARGIN + COUNT, hard.upper - MARGIN - COUNT);
}

#[test]
fn setpoints_keep_to_the_jobs_range_or_a_little_less_than_the_arm_had() {
    assert_reach(&cell(with_the_whole_range), &[0.5 * MARGIN], -COUNT);
    for (start, reach) in [(1.5, 1.0), (0.8, 0.7), (0.55, 0.5), (0.2, 0.2), (-1.0, -1.0)] {
        assert_reach(&cell(with_all_that_is_sent), &[start * MARGIN], reach * MARGIN);
    }
}

#[test]
fn a_spring_may_aim_a_little_further_but_gains_nothing_by_a_restart() {
    let mut cell = cell(with_all_that_is_sent);
    cell.drives.mode = DriveMode::Cst;
    assert_reach(&cell, &[1.5 * MARGIN], 0.9 * MARGIN);
    assert_reach(&cell, &[1.5 * MARGIN, 0.2 * MARGIN], 0.4 * MARGIN);
}

#[test]
fn a_stop_may_end_a_little_within_the_following_error_of_an_end_whatever_the_jobs_range() {
    for (cell, least) in [(cell(|_| {}), 0.9), (cell(with_the_whole_range), 0.9)] {
        let (rules, end) = (Rules::new(&cell), cell.joints[0].hard.upper);
        let can_rest =
            |side: f64, room: f64| rules.can_stop(&first(side * (end - room * MARGIN)).map(Motion::rest));
        assert!(
            [1.0, -1.0].into_iter().all(|side| can_rest(side, least + 0.01) && !can_rest(side, least - 0.01))
        );
    }
}

#[test]
fn a_frozen_setpoint_is_an_alarm_only_if_the_brakes_could_not_have_done_that() {
    let cell = cell(|joint| joint.drive.counts_per_unit = 1e9);
    for (speed, is_an_alarm) in [(0.04, false), (0.1, true)] {
        let log = Vec::from_iter((0..20).map(|n| f64::from(n) * DT).map(|t| (t, first(speed * t))));
        let mut review = Review::new(&cell, &log);
        log.iter().for_each(|&(t, q)| _ = review.examine(t, q, &Claims::default()));
        let verdict = review.examine(20.0 * DT, log[19].1, &Claims::default());
        assert_eq!((verdict.violation.is_some(), verdict.alarm), (true, is_an_alarm));
    }
}

#[test]
fn a_hold_goes_on_from_the_last_good_setpoint_and_not_from_a_bad_one() {
    let cell = cell(|joint| joint.drive.counts_per_unit = 1e9);
    let at = |n: u32| first(0.5 * (f64::from(n) * DT).powi(3) / 6.0);
    let mut ideal = IdealCell::enabled_at(&cell, &at(0));
    for n in 0..=20 {
        ideal.judge(if n < 20 { at(n) } else { first(1.0) });
        ideal.follow();
    }
    assert!((ideal.sent()[0] - at(20)[0]).abs() < 1e-4, "{:?}", ideal.sent());
}
