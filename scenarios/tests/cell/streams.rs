//! The setpoint path and the kernel by themselves, on seeded streams and on cells of many kinds.

use std::time::Duration;

use armwarden_config::{Cell, Joint};
use armwarden_dynamics::{Braking, Joints, Motion, Stop};
use armwarden_supervisor::{Cause, Rule, Verdict};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::ideal::IdealCell;

/// Cycles, resolutions, and limits with and without jerk or room.
fn cells() -> Vec<Cell> {
    let vary = |cycle_ms: u64, counts_per_turn: f64, change: fn(&mut Joint)| {
        let mut cell = Cell::preset("heavy7").unwrap();
        cell.name = format!("{cycle_ms} ms, {counts_per_turn} counts");
        cell.cycle = Duration::from_millis(cycle_ms);
        for joint in &mut cell.joints {
            joint.drive.counts_per_unit = counts_per_turn / std::f64::consts::TAU;
            change(joint);
        }
        cell
    };
    let no_room = |joint: &mut Joint| joint.hard.speed = joint.job.speed;
    let no_jerk = |joint: &mut Joint| {
        (joint.job.jerk, joint.hard.jerk) = (f64::INFINITY, 10.0 * joint.hard.acceleration);
        joint.hard.speed = joint.job.speed;
    };
    vec![
        vary(4, 1_048_576.0, |_| {}),
        vary(1, 1_048_576.0, |_| {}),
        vary(20, 1e9, |_| {}),
        vary(10, 65_536.0, |_| {}),
        vary(4, 360_000.0, no_room),
        vary(4, 360_000.0, no_jerk),
    ]
}

/// A cell, and all that it has sent.
struct Bench {
    cell: Cell,
    ideal: IdealCell,
    sent: Vec<Joints>,
}

impl Bench {
    fn new(cell: &Cell, pose: Joints) -> Self {
        Self { cell: cell.clone(), ideal: IdealCell::enabled_at(cell, &pose), sent: vec![pose; 100] }
    }

    fn round(&self, mut q: Joints) -> Joints {
        for (q, joint) in q.iter_mut().zip(&self.cell.joints) {
            *q = (*q * joint.drive.counts_per_unit).round() / joint.drive.counts_per_unit;
        }
        q
    }

    fn note_sent(&mut self) -> Joints {
        self.sent.push(self.round(self.ideal.sent()));
        self.sent[self.sent.len() - 1]
    }

    /// One cycle. Also says whether the setpoint went out unchanged.
    fn cycle(&mut self, q: Joints) -> (Verdict, bool) {
        let q = self.round(q);
        let verdict = self.ideal.judge(q);
        self.ideal.follow();
        (verdict, self.note_sent() == q)
    }

    fn brake(&mut self) {
        for _ in 0..10_000 {
            self.ideal.brake();
            self.note_sent();
            if !self.ideal.kernel.is_moving() {
                return;
            }
        }
        panic!("the stop never ended");
    }

    /// The differences of the sent stream, over any span, keep the hard limits but for some counts.
    fn assert_sent_within_hard_limits(&self, seed: u64) {
        for (j, joint) in self.cell.joints.iter().enumerate() {
            let q: Vec<f64> = self.sent.iter().map(|q| q[j]).collect();
            assert!(
                q.iter().all(|q| (joint.hard.lower..=joint.hard.upper).contains(q)),
                "{} seed {seed}",
                joint.name
            );
            let top_speed = joint.hard.speed.max(1.01 * joint.job.speed);
            let jerk = if joint.job.jerk.is_finite() { joint.hard.jerk } else { f64::INFINITY };
            for span in [1, 2, 3, 4, 6, 8, 12, 16, 32] {
                let mut difference = q.clone();
                for (order, limit) in (1..).zip([top_speed, joint.hard.acceleration, jerk]) {
                    difference =
                        difference.iter().zip(&difference[span..]).map(|(old, new)| new - old).collect();
                    let allowed = limit * (span as f64 * self.cell.cycle.as_secs_f64()).powi(order);
                    let worst = difference.iter().fold(0.0, |worst: f64, d| worst.max(d.abs()));
                    let counts = (worst - allowed) * joint.drive.counts_per_unit;
                    assert!(
                        counts <= f64::from(2 << order),
                        "{}, seed {seed}: {} is {counts:.1} counts over at order {order}, span {span}",
                        self.cell.name,
                        joint.name
                    );
                }
            }
        }
    }
}

/// Each joint speeds up to a random speed and stops again, at exactly `pace` times its job limits.
struct Wanderer {
    /// Each joint's start, its stop from the top speed, and the seconds into its move.
    moves: Vec<(f64, Stop, f64)>,
    pace: f64,
    /// How far beyond its range a joint may be taken.
    beyond: f64,
    random: ChaCha8Rng,
}

impl Wanderer {
    fn new(cell: &Cell, pace: f64, beyond: f64, seed: u64) -> Self {
        let moves = vec![(0.0, Stop::default(), 0.0); cell.joints.len()];
        Self { moves, pace, beyond, random: ChaCha8Rng::seed_from_u64(seed) }
    }

    fn next(&mut self, cell: &Cell) -> Joints {
        let mut q = Joints::default();
        for ((q, joint), (start, stop, t)) in q.iter_mut().zip(&cell.joints).zip(&mut self.moves) {
            *t += cell.cycle.as_secs_f64();
            while *t >= 2.0 * stop.duration() {
                (*start, *t) = (*start + 2.0 * stop.end(), *t - 2.0 * stop.duration());
                let (pace, job) = (self.pace, joint.job);
                let braking =
                    Braking { acceleration: pace * job.acceleration, jerk: (pace * job.jerk).min(1e7) };
                let v = pace * job.speed * self.random.random_range(-1.3..1.3f64).clamp(-1.0, 1.0);
                let planned = Stop::quickest(Motion { q: 0.0, v, a: 0.0 }, braking);
                let fits = (job.lower - self.beyond..job.upper + self.beyond)
                    .contains(&(*start + 2.0 * planned.end()));
                *stop = if fits { planned } else { Stop::default() };
            }
            let from_middle = *t - stop.duration();
            *q = *start + stop.end() + stop.at(from_middle.abs()).q * from_middle.signum();
        }
        q
    }
}

fn cycles(cell: &Cell, seconds: f64) -> usize {
    (seconds / cell.cycle.as_secs_f64()) as usize
}

#[test]
fn a_stream_at_its_very_limits_is_never_disturbed() {
    for cell in cells() {
        let (mut bench, mut planner) =
            (Bench::new(&cell, Joints::default()), Wanderer::new(&cell, 1.0, 0.0, 1));
        for n in 0..30_000 {
            let (verdict, unchanged) = bench.cycle(planner.next(&cell));
            assert!(verdict.violation.is_none() && unchanged, "{}, cycle {n}: {verdict:?}", cell.name);
        }
    }
}

/// The verdicts are ignored here, as if the escalation had failed: the kernel alone keeps the limits.
#[test]
fn no_stream_makes_the_sent_one_leave_the_hard_limits() {
    for (cell, seed) in cells().iter().flat_map(|cell| (0..8).map(move |seed| (cell, seed))) {
        let mut bench = Bench::new(cell, Joints::default());
        let mut planner = Wanderer::new(cell, [1.0, 1.0, 1.02, 1.4][seed as usize % 4], 0.5, seed);
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (mut offset, mut lying) = (Joints::default(), 0);
        for _ in 0..cycles(cell, 12.0).min(5000) {
            let mut q = planner.next(cell);
            let j = random.random_range(0..cell.joints.len());
            let size = 10f64.powf(random.random_range(-5.5..-1.0)) * if random.random() { 1.0 } else { -1.0 };
            match random.random_range(0..600) {
                0 => offset[j] += size.clamp(-1e-3, 1e-3),
                1..20 => lying = random.random_range(1..5),
                20..23 => {
                    for _ in 0..random.random_range(1..40) {
                        bench.ideal.follow();
                        bench.note_sent();
                    }
                }
                _ => {}
            }
            if lying > 0 {
                (q[j], lying) = (q[j] + size, lying - 1);
            }
            bench.cycle(std::array::from_fn(|j| q[j] + offset[j]));
        }
        bench.brake();
        bench.assert_sent_within_hard_limits(seed);
    }
}

#[test]
fn a_stop_from_any_moment_of_a_legal_stream_keeps_the_hard_limits() {
    for (cell, seed) in cells().iter().flat_map(|cell| (0..20).map(move |seed| (cell, seed))) {
        let (mut bench, mut planner) =
            (Bench::new(cell, Joints::default()), Wanderer::new(cell, 1.0, 0.0, seed));
        for _ in 0..cycles(cell, 0.05 + 0.083 * seed as f64) {
            bench.cycle(planner.next(cell));
        }
        let foreseen = bench.ideal.kernel.stop_pose();
        bench.brake();
        assert_eq!(bench.sent.last(), Some(&bench.round(foreseen)));
        bench.assert_sent_within_hard_limits(seed);
    }
}

/// A bench and its planner, a second into a job.
fn under_way(cell: &Cell, seed: u64) -> (Bench, Wanderer) {
    let (mut bench, mut planner) = (Bench::new(cell, Joints::default()), Wanderer::new(cell, 0.8, 0.0, seed));
    for _ in 0..cycles(cell, 1.0) {
        bench.cycle(planner.next(cell));
    }
    (bench, planner)
}

fn off(mut q: Joints, joint: usize, by: f64) -> Joints {
    q[joint] += by;
    q
}

#[test]
fn the_third_violation_in_a_row_is_an_alarm_and_the_fifth_a_shutdown() {
    let cell = &cells()[0];
    let (mut bench, mut planner) = under_way(cell, 2);
    for run in 1..=5 {
        let (verdict, unchanged) = bench.cycle(off(planner.next(cell), 2, 0.001));
        assert_eq!((verdict.violation.unwrap().joint, verdict.run, unchanged), (2, run, false));
        assert_eq!((verdict.alarm, verdict.shutdown.is_some()), (run >= 3, run == 5));
    }
}

#[test]
fn one_setpoint_that_jumps_or_stops_dead_is_an_alarm() {
    let cell = &cells()[0];
    let (mut bench, mut planner) = under_way(cell, 2);
    let (verdict, _) = bench.cycle(off(planner.next(cell), 4, 0.1));
    assert_eq!((verdict.violation.unwrap().rule, verdict.alarm), (Rule::Speed, true));

    let (mut bench, _) = under_way(cell, 2);
    let (verdict, _) = bench.cycle(*bench.sent.last().unwrap());
    let violation = verdict.violation.unwrap();
    assert_eq!((violation.rule, verdict.alarm), (Rule::Acceleration, true));
    assert!(violation.describe(cell).contains("synchronised = false"));
}

#[test]
fn the_window_count_stops_a_stream_that_never_has_five_in_a_row() {
    let cell = &cells()[0];
    let (mut bench, mut planner) = under_way(cell, 3);
    let mut lies = 0;
    for n in 0.. {
        lies += u32::from(n % 5 < 4);
        let (verdict, _) = bench.cycle(off(planner.next(cell), n % 7, if n % 5 < 4 { 0.01 } else { 0.0 }));
        if let Some(cause) = verdict.shutdown {
            assert!(matches!(cause, Cause::ViolationsInWindow { .. }));
            break;
        }
    }
    assert_eq!(lies, 28);
}

/// With a single history, such a lie makes the honest samples after it look wrong.
#[test]
fn a_lie_at_the_edge_of_the_window_never_ends_in_a_shutdown() {
    let cell = &cells()[0];
    for seed in 0..60 {
        let (mut bench, mut planner) = under_way(cell, seed);
        bench.cycle(off(planner.next(cell), seed as usize % 7, 1e-5 + 1e-6 * seed as f64));
        let after: Vec<_> = (0..300).map(|_| bench.cycle(planner.next(cell))).collect();
        assert!(after.iter().all(|(verdict, _)| verdict.shutdown.is_none()), "seed {seed}");
        assert!(after[250..].iter().all(|&(_, unchanged)| unchanged), "seed {seed} did not rejoin");
    }
}

#[test]
fn at_rest_the_hold_is_the_last_good_setpoint() {
    let cell = &cells()[0];
    let mut bench = Bench::new(cell, Joints::default());
    for by in [0.0, 0.0, 0.5, -0.01, 0.002, 0.3] {
        bench.cycle(off(Joints::default(), 1, by));
    }
    assert!(bench.sent.iter().all(|q| *q == Joints::default()));
}

#[test]
fn a_first_setpoint_far_from_the_arm_moves_nothing() {
    let cell = &cells()[0];
    let pose = Bench::new(cell, Joints::default()).round(off(Joints::default(), 3, 0.7));
    let mut bench = Bench::new(cell, pose);
    let verdicts: Vec<_> = (0..5).map(|_| bench.cycle(Joints::default()).0).collect();
    assert!(
        verdicts
            .iter()
            .all(|verdict| verdict.violation.is_some_and(|v| (v.rule, v.joint) == (Rule::Start, 3)))
    );
    assert!(verdicts[4].shutdown.is_some() && bench.sent.iter().all(|q| *q == pose));
}

#[test]
fn an_arm_that_starts_past_a_limit_may_move_inward_and_not_outward() {
    let cell = &cells()[0];
    let start = off(Joints::default(), 0, cell.joints[0].hard.upper + 0.005);
    for (direction, legal) in [(-1.0, true), (1.0, false)] {
        let mut bench = Bench::new(cell, start);
        let start = bench.round(start);
        let creep = |n: usize| off(start, 0, direction * 0.02 * (n as f64 * 0.004).powi(3));
        assert_eq!((0..250).all(|n| bench.cycle(creep(n)).0.violation.is_none()), legal);
        assert!(bench.sent.iter().all(|q| q[0] <= start[0] + 1e-4));
    }
}

#[test]
fn a_smooth_motion_that_takes_too_much_torque_is_refused() {
    let mut cell = cells().remove(0);
    cell.joints[0].effort /= 5.0;
    let mut bench = Bench::new(&cell, Joints::default());
    let mut verdicts =
        (0..250).map(|n| bench.cycle(off(Joints::default(), 0, 0.15 * (f64::from(n) * 0.004).powi(3))).0);
    let violation = verdicts.find_map(|verdict| verdict.violation).unwrap();
    assert!(matches!(violation.rule, Rule::Effort | Rule::StopEffort), "{violation:?}");
    assert_eq!((violation.joint, violation.limit), (0, 0.9 * cell.joints[0].effort));
}

#[test]
fn a_setpoint_that_is_not_a_number_is_a_violation_and_is_never_sent() {
    let cell = &cells()[0];
    let (mut bench, mut planner) = under_way(cell, 4);
    for broken in [f64::NAN, f64::INFINITY, -1e300] {
        assert!(bench.cycle(off(planner.next(cell), 5, broken)).0.violation.is_some());
    }
    assert!((0..200).all(|_| bench.cycle(planner.next(cell)).0.violation.is_none()));
    bench.assert_sent_within_hard_limits(4);
}

/// One of the five is so small that it passes. Only the others show that it, too, was a lie.
#[test]
fn five_lies_are_a_shutdown_even_if_one_is_believed_at_first() {
    let cell = &cells()[0];
    let outcome = |seed: u64| {
        let (mut bench, mut planner) = under_way(cell, seed);
        let sizes = [3e-5 + 1e-6 * seed as f64, 0.01, 0.01, 0.01, 0.01, 0.0, 0.0, 0.0];
        let verdicts = sizes.map(|by| bench.cycle(off(planner.next(cell), seed as usize % 7, by)).0);
        (verdicts[0].violation.is_none(), verdicts.iter().any(|verdict| verdict.shutdown.is_some()))
    };
    let outcomes = Vec::from_iter((0..40).map(outcome));
    assert!(outcomes.iter().all(|&(_, is_shut_down)| is_shut_down) && outcomes.contains(&(true, true)));
}
