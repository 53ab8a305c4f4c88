//! Whole trajectories, played on the simulated arm.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_scenarios::{Action, Fate, Guarding, Input, Job, Network, Script, Uploader, World};
use armwarden_supervisor::job::from_segment;
use armwarden_supervisor::network::Message;
use armwarden_supervisor::trajectory::{Phase, Waypoint};
use armwarden_supervisor::{Event, Mode, Order, Rule, Status};

use crate::{Events, edited, every_mode, heavy7, heavy7_job, room};

fn uploading(mut script: Script) -> Script {
    (script.network, script.input) = (Some(Network::every(0.05)), Some(Input::Trajectories));
    script
}

/// An enabled arm whose planner sends only what a test does.
struct Bench {
    world: World,
    events: Events,
    /// What the drives have been sent in each cycle since then.
    sent: Vec<Joints>,
}

impl Bench {
    fn new(cell: &Cell) -> Self {
        let world = World::new(cell, &uploading(Script::plain(Job::Stand, 1e4)), Guarding::Full, 0).unwrap();
        let mut bench = Self { world, events: Events::default(), sent: Vec::new() };
        bench.run_until(|bench| bench.status().mode == Mode::Running);
        // Its own job first takes the arm to the very pose at which it stands.
        bench.wait(2.0);
        bench.run_until(|bench| bench.planner().is_idle());
        bench.sent.clear();
        bench
    }

    fn status(&self) -> Status {
        self.world.supervisor().unwrap().status()
    }

    fn planner(&mut self) -> &mut Uploader {
        self.world.uploader().unwrap()
    }

    /// Gives the seconds that it took.
    #[track_caller]
    fn run_until(&mut self, mut is_over: impl FnMut(&mut Self) -> bool) -> f64 {
        let start = self.world.now();
        while !is_over(self) {
            self.world.step(&mut self.events);
            self.sent.push(self.status().sent());
            assert_eq!(self.world.plant().ruling().breach, None);
            assert!((self.world.now() - start).as_secs() < 200, "{:?}", self.status().trajectory);
        }
        (self.world.now() - start).as_secs_f64()
    }

    fn wait(&mut self, seconds: f64) {
        let end = self.world.now().as_secs_f64() + seconds;
        self.run_until(|bench| bench.world.now().as_secs_f64() >= end);
    }

    /// Gives the seconds until every trajectory is over, and what became of the last.
    fn finish(&mut self) -> (f64, Fate) {
        (self.run_until(|bench| bench.planner().is_idle()), self.planner().fates.last().unwrap().1)
    }

    /// A curve of four seconds from where the arm is, in the first three joints, with a waypoint every `step` seconds.
    fn curve(&self, size: f64, step: f64) -> Vec<Waypoint> {
        let (start, count) = (self.status().sent(), (4.0 / step).round() as u32);
        let waypoint = |n: u32| {
            let (x, mut q) = (f64::from(n) / f64::from(count), start);
            let s = x * x * (3.0 - 2.0 * x);
            (q[0], q[1], q[2]) =
                (q[0] + size * s, q[1] + 0.3 * size * s * s, q[2] - 0.2 * size * (3.0 * s).sin());
            Waypoint { t: 4.0 * x, q, v: None, a: None }
        };
        (0..=count).map(waypoint).collect()
    }

    /// The furthest that the arm was sent from the path of `waypoints`.
    fn off_path(&self, waypoints: &[Waypoint]) -> f64 {
        let distance = |q: &Joints| {
            let each = waypoints.array_windows().map(|[a, b]| from_segment(q, &[a.q, b.q]).0);
            each.map(|offset| offset.iter().map(|x| x * x).sum::<f64>().sqrt()).fold(f64::INFINITY, f64::min)
        };
        self.sent.iter().step_by(5).map(distance).fold(0.0, f64::max)
    }

    #[track_caller]
    fn assert_ends_at(&mut self, waypoints: &[Waypoint]) -> f64 {
        let (seconds, fate) = self.finish();
        assert_eq!(fate, Fate::Ended(Phase::Done), "{:?}", self.events.0);
        assert!(
            self.status().sent().iter().zip(waypoints.last().unwrap().q).all(|(a, b)| (a - b).abs() < 1e-9)
        );
        seconds
    }

    /// It has played these on their path, with no help from the kernel, and within the hard jerk.
    #[track_caller]
    fn assert_stayed_on(&self, waypoints: &[Waypoint]) {
        let (cell, counters) = (self.world.supervisor().unwrap().cell(), self.status().counters);
        assert!(self.off_path(waypoints) < 2e-3, "{} {:?}", self.off_path(waypoints), self.events.0);
        assert_eq!((counters.violations, counters.altered), (0, 0), "{:?}", self.events.0);
        for (j, joint) in cell.joints.iter().enumerate() {
            let third = self.sent.array_windows().map(|[a, b, c, d]| d[j] - 3.0 * (c[j] - b[j]) - a[j]);
            let jerk = third.map(f64::abs).fold(0.0, f64::max) / cell.cycle.as_secs_f64().powi(3);
            assert!(jerk <= joint.hard.jerk, "{}: {jerk}", joint.name);
        }
    }
}

/// With a tenth of the jerk, as an arm from `init` has.
fn without_a_job_jerk() -> Cell {
    edited(
        heavy7(),
        ", jerk = 10.0 }\nhard = { acceleration = 1.5, jerk = 30.0 }",
        " }\nhard = { acceleration = 1.5 }",
    )
}

#[test]
fn a_trajectory_is_played_on_its_path_and_in_its_time_in_every_mode() {
    for cell in every_mode().chain([without_a_job_jerk()]) {
        let mut bench = Bench::new(&cell);
        let curve = bench.curve(1.0, 0.05);
        bench.planner().submit(&curve);
        assert!((4.0..4.4).contains(&bench.assert_ends_at(&curve)));
        bench.assert_stayed_on(&curve);
    }
}

#[test]
fn one_that_is_too_fast_is_slowed_and_one_that_is_absurd_moves_nothing() {
    let mut bench = Bench::new(&without_a_job_jerk());
    let curve = bench.curve(2.0, 0.05);
    let hurried = |factor: f64| Vec::from_iter(curve.iter().map(|it| Waypoint { t: it.t / factor, ..*it }));
    let (mut spiked, mut elsewhere, mut beyond) = (curve.clone(), curve.clone(), curve.clone());
    spiked[40].q[3] += 0.1;
    elsewhere.iter_mut().for_each(|it| it.q[4] += 0.02);
    beyond.iter_mut().for_each(|it| it.q[1] *= 3.0);
    for (waypoints, rule, joint) in [
        (hurried(10.0), Rule::Speed, 0),
        (spiked, Rule::Acceleration, 3),
        (elsewhere, Rule::Start, 4),
        (beyond, Rule::Position, 1),
    ] {
        // More than five in a row are no shutdown, since the arm rests.
        (0..2).for_each(|_| _ = bench.planner().submit(&waypoints));
        let (_, Fate::Rejected(rejection)) = bench.finish() else { panic!("{rule:?}") };
        assert_eq!((rejection.violation.rule, rejection.violation.joint), (rule, joint));
    }
    assert!(bench.sent.iter().all(|q| *q == curve[0].q));
    bench.planner().submit(&hurried(2.5));
    assert!(bench.assert_ends_at(&curve) > 2.5);
    bench.assert_stayed_on(&curve);
}

#[test]
fn corners_without_speeds_are_joined_by_straight_moves_that_reach_each() {
    let mut bench = Bench::new(&without_a_job_jerk());
    let start = bench.status().sent();
    let corner = |(t, x, y): (f64, f64, f64)| {
        let mut q = start;
        (q[0], q[6]) = (q[0] + x, q[6] + y);
        Waypoint { t, q, v: None, a: None }
    };
    let corners = [(0.0, 0.0, 0.0), (1.5, 0.5, 0.0), (2.5, 0.5, 0.6), (3.5, 0.5, 0.0)].map(corner);
    bench.planner().submit(&corners[1..]);
    bench.assert_ends_at(&corners);
    bench.assert_stayed_on(&corners);
    assert!(bench.sent.iter().any(|q| q[6] - start[6] > 0.598));
}

#[test]
fn a_pause_an_override_and_reduced_mode_slow_it_along_its_path() {
    for cell in [heavy7(), without_a_job_jerk()] {
        let mut bench = Bench::new(&cell);
        let curve = bench.curve(2.2, 0.02);
        bench.planner().submit(&curve);
        bench.wait(0.8);
        bench.planner().say(Message::Pause(true));
        assert!(bench.run_until(|bench| bench.status().trajectory.unwrap().phase == Phase::Paused) < 0.8);
        let paused_at = bench.status().sent();
        bench.wait(1.0);
        assert_eq!(bench.status().sent(), paused_at);

        // The lower of the two rules.
        bench.planner().say(Message::Pause(false));
        bench.planner().say(Message::Override(0.8));
        bench.world.order(Order::Override(25));
        bench.wait(0.5);
        let played = bench.status().trajectory.unwrap().played;
        bench.wait(1.0);
        assert!((bench.status().trajectory.unwrap().played - played - 0.25).abs() < 0.01);

        bench.world.order(Order::Override(100));
        bench.wait(1.0);
        assert_eq!(bench.status().speed_scale, 0.8);
        bench.world.order(Order::Reduce(true));
        assert!(bench.assert_ends_at(&curve) > 8.0);
        bench.assert_stayed_on(&curve);
    }
}

#[test]
fn a_cancel_or_a_lost_planner_leaves_the_arm_at_rest_on_its_path() {
    for (message, is_disabled) in [(Message::Cancel, false), (Message::Finish, true)] {
        let mut bench = Bench::new(&heavy7());
        let curve = bench.curve(2.2, 0.02);
        bench.planner().submit(&curve);
        bench.wait(1.5);
        bench.planner().say(message);
        let (seconds, fate) = bench.finish();
        assert!(seconds < 1.0 && fate == Fate::Ended(Phase::Cancelled), "{seconds}");
        bench.assert_stayed_on(&curve);
        bench.wait(2.0);
        assert_eq!(bench.events.modes().contains(&Mode::Braking), is_disabled);
    }
}

#[test]
fn a_new_one_replaces_it_in_motion_and_a_bad_one_does_not() {
    let mut bench = Bench::new(&heavy7());
    let first = bench.curve(2.0, 0.05);
    bench.planner().submit(&first);
    bench.wait(1.0);
    let mut bad = bench.curve(-0.5, 0.05);
    bad[30].q[0] += 0.5;
    (0..4).for_each(|_| _ = bench.planner().submit(&bad));
    bench.wait(0.5);
    assert_eq!((bench.status().run, bench.status().trajectory.unwrap().phase), (4, Phase::Playing));

    let second = bench.curve(-0.5, 0.05);
    bench.planner().submit(&second);
    bench.assert_ends_at(&second);
    assert!(bench.planner().fates.contains(&(1, Fate::Ended(Phase::Cancelled))));
    assert_eq!((bench.status().run, bench.status().mode), (0, Mode::Running));
}

#[test]
fn a_replacement_keeps_its_own_time_and_a_pause() {
    let mut bench = Bench::new(&heavy7());
    let (first, mut goal) = (bench.curve(2.0, 0.05), bench.status().sent());
    bench.planner().submit(&first);
    bench.wait(1.0);
    goal[0] -= 1.0;
    let slow = [Waypoint { t: 15.0, q: goal, v: None, a: None }];
    bench.planner().submit(&slow);
    bench.planner().say(Message::Pause(true));
    bench.wait(3.0);
    let progress = bench.status().trajectory.unwrap();
    assert_eq!((progress.header.goal[0], progress.phase, progress.played), (goal[0], Phase::Paused, 0.0));
    bench.planner().say(Message::Pause(false));
    assert!(bench.assert_ends_at(&slow) > 15.0);
}

#[test]
fn a_replacement_leaves_out_only_what_the_arm_has_gone_by() {
    let mut bench = Bench::new(&heavy7());
    let first = bench.curve(2.0, 0.05);
    bench.planner().submit(&first);
    bench.wait(1.5);
    // The rest of the same curve is joined where the arm stops, with no way back.
    let rest = Vec::from_iter(first[29..].iter().map(|it| Waypoint { t: it.t - first[29].t, ..*it }));
    bench.planner().submit(&rest);
    bench.assert_ends_at(&rest);
    assert!(
        bench
            .sent
            .iter()
            .scan(0.0, |most, q| {
                *most = q[0].max(*most);
                Some(*most - q[0])
            })
            .all(|back| back < 0.03)
    );

    // A move out and back ends nearer to the stopped arm than it starts.
    let slow = bench.curve(-0.3, 0.05);
    bench.planner().submit(&slow);
    bench.wait(1.0);
    let (here, mut out) = (bench.status().sent(), bench.status().sent());
    out[6] += 0.3;
    let back = [(0.0, here), (0.8, out), (1.6, slow[24].q)].map(|(t, q)| Waypoint { t, q, v: None, a: None });
    bench.planner().submit(&back);
    bench.assert_ends_at(&back);
    assert!(bench.sent.iter().any(|q| q[6] > out[6] - 2e-3));
}

#[test]
fn five_bad_ones_in_a_row_shut_a_moving_arm_down() {
    let mut bench = Bench::new(&heavy7());
    let mut curve = bench.curve(2.0, 0.05);
    bench.planner().submit(&curve);
    bench.wait(1.0);
    curve[30].q[0] += 0.5;
    (0..5).for_each(|_| _ = bench.planner().submit(&curve));
    bench.run_until(|bench| bench.status().mode == Mode::Latched);
    assert_eq!(bench.status().cause.unwrap().name(), "violations-in-a-row");
    assert_eq!(bench.finish().1, Fate::Ended(Phase::Aborted));
}

#[test]
fn one_through_a_zone_is_refused_with_its_time_and_one_that_ends_near_it_is_played() {
    let wall = "[[zone]]\nname = 'the wall'\nkeep = 'out'\nbox = [8, 0.2, 8]\nxyz = [0, 2, 0]\n[planner]";
    let mut bench = Bench::new(&edited(heavy7(), "[planner]", wall));
    let mut curve = bench.curve(1.5, 0.02);
    bench.planner().submit(&curve);
    let (_, Fate::Rejected(rejection)) = bench.finish() else { panic!() };
    assert!(rejection.describe(bench.world.supervisor().unwrap().cell()).contains("the wall"));
    assert!(bench.sent.iter().all(|q| *q == curve[0].q));

    // It ends at full speed, a few centimetres short of what is refused.
    curve.retain(|waypoint| waypoint.t < rejection.t - 0.06);
    bench.planner().submit(&curve);
    bench.assert_ends_at(&curve);
    bench.assert_stayed_on(&curve);
    assert!(bench.world.plant().ruling().least_clearance_m.unwrap() < 0.2);
}

#[test]
fn after_a_stall_of_the_host_it_goes_on_to_its_end() {
    let mut bench = Bench::new(&heavy7());
    let curve = bench.curve(2.0, 0.05);
    bench.planner().submit(&curve);
    bench.wait(1.5);
    bench.world.act(&Action::Stall { seconds: 0.008 });
    bench.assert_ends_at(&curve);
    assert!(bench.events.0.contains(&Event::Missed(2)));
}

#[test]
fn a_hundred_thousand_waypoints_are_taken() {
    let mut bench = Bench::new(&heavy7());
    let curve = bench.curve(1.0, 4.0 / 99_999.0);
    let slow = Vec::from_iter(curve.iter().map(|it| Waypoint { t: 6.0 * it.t, ..*it }));
    bench.planner().submit(&slow);
    assert!((24.0..24.3).contains(&bench.assert_ends_at(&slow)));
}

#[test]
fn legal_jobs_are_never_refused_among_zones_or_under_learned_thresholds() {
    for (cell, job, job_thresholds) in [(room(), Job::Random, false), (heavy7_job(), Job::PickAndPlace, true)]
    {
        let mut script = uploading(Script::plain(job, 40.0));
        (script.job_thresholds, script.pace) = (job_thresholds, if job_thresholds { 0.8 } else { 1.0 });
        let mut world = World::new(&cell, &script, Guarding::Full, 3).unwrap();
        while !world.is_over() {
            world.step(&mut ());
        }
        let fates = &world.uploader().unwrap().fates;
        assert!(fates.len() > 10, "{fates:?}");
        assert!(
            fates.iter().all(|(_, it)| matches!(it, Fate::Accepted(_) | Fate::Ended(Phase::Done))),
            "{fates:?}"
        );
        assert_eq!(world.outcome().failures, [""; 0]);
    }
}
