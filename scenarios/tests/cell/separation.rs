//! Speed and separation monitoring, with simulated people and their tracker.

use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Cell, Source};
use armwarden_dynamics::geometry::{Capsule, People};
use armwarden_scenarios::{Guarding, Input, Script, Sensor, campaign};
use armwarden_supervisor::Event;
use armwarden_supervisor::tracker::{MOST_POINTS, ReportError, ReportFilter, Seen};
use nalgebra::Vector2;
use rand::{RngExt, SeedableRng};

use crate::safeguards::with_input;
use crate::{edited, openarm, people, run, script};

#[test]
fn nobody_is_touched_by_a_guarded_arm_and_without_the_guard_they_are() {
    let mut walk_in = Script::load("walk-in").unwrap();
    for tracker in [Sensor::Scanner, Sensor::Cameras] {
        walk_in.tracker = Some(tracker);
        let guarded = campaign(&people(), &walk_in, Guarding::Full, 10..14, || ()).unwrap();
        assert_eq!(guarded.failures, [""; 0]);
        assert!(guarded.least_separation_m < Some(1.5), "they must come near: {guarded:?}");
    }
    let unguarded = campaign(&people(), &walk_in, Guarding::Off, 10..14, || ()).unwrap();
    assert!(unguarded.failures.iter().any(|failure| failure.contains("contact")), "{:?}", unguarded.failures);
}

#[test]
fn a_guard_that_counts_on_slower_people_is_found_out() {
    let (cell, mut script) = (people(), Script::load("walk-in").unwrap());
    script.tracker = Some(Sensor::Scanner);
    let mut trusting = cell.clone();
    trusting.safeguards.tracker.iter_mut().for_each(|tracker| (tracker.speed, tracker.reach) = (0.1, 0.0));
    let touched = (0..6).filter(|&seed| {
        let mut world = armwarden_scenarios::World::new(&cell, &script, Guarding::Full, seed).unwrap();
        world.restart_with(&trusting, Default::default());
        world.run(&mut ()).ruling.breach.is_some_and(|breach| breach.what == "contact")
    });
    assert!(touched.count() > 0);
}

#[test]
fn every_kind_of_planner_is_kept_from_people_in_every_mode_and_goes_on_when_they_have_left() {
    let modes = DriveMode::CIA_402
        .map(|mode| edited(people(), "mode = \"csp\"", &format!("mode = {:?}", mode.name())));
    let small = edited(openarm(), "[planner]", "[tracker]\n\n[planner]");
    let inputs = [Input::Setpoints, Input::Targets, Input::Trajectories];
    for (seed, (cell, input)) in (20..).zip(itertools::iproduct!(modes.iter().chain([&small]), inputs)) {
        println!("{input:?} in {}", cell.drives.mode);
        let mut script = script(
            15.0,
            &[
                "at = 0, do = 'walk', speed = 1, reach = 1",
                "at = 6.5, do = 'walk', speed = 1, bearing = 3.14",
            ],
        );
        script.expect.resumes = true;
        run(cell, &with_input(input, script), seed);
    }
}

#[test]
fn a_trajectory_slows_on_its_path_without_the_kernels_help() {
    let mut script = script(14.0, &["at = 0, do = 'walk', speed = 1, reach = 1, from = 0.5"]);
    (script.tracker, script.expect.joint_deviation) = (Some(Sensor::Scanner), Some(0.01));
    let script = with_input(Input::Trajectories, script);
    let mut world = armwarden_scenarios::World::new(&people(), &script, Guarding::Full, 30).unwrap();
    let (mut scales, mut events) = (Vec::new(), crate::Events::default());
    while !world.is_over() {
        world.step(&mut events);
        scales.push(world.supervisor().unwrap().status().speed_scale);
    }
    assert_eq!(world.outcome().failures, [""; 0]);
    assert!(scales.iter().filter(|scale| (0.05..0.95).contains(*scale)).count() > 100);
    assert!(!events.0.iter().any(|event| matches!(event, Event::Steering { .. })), "{:?}", events.0);
    assert_eq!(world.supervisor().unwrap().status().counters.altered, 0);
}

#[test]
fn a_host_that_dies_or_stalls_as_someone_runs_at_the_arm_still_stops_it_in_time() {
    for (seed, failure) in (40..46)
        .zip(["do = 'crash'", "do = 'stall', seconds = 3", "do = 'stall', seconds = 0.012"].iter().cycle())
    {
        let failure = format!("at = 2.5, spread = 1, {failure}");
        let script = script(8.0, &["at = 0, do = 'walk', speed = 1, reach = 1, from = -1", &failure]);
        run(&people(), &with_input(Input::Targets, script), seed);
    }
}

#[test]
fn the_model_check_does_not_blame_an_arm_that_is_slowed_and_stopped() {
    let guards = people().source.toml.split_once("\n[tracker]").unwrap().1.to_owned();
    let room = crate::room().source;
    let cell =
        Cell::from_source(Source { toml: format!("{}\n[tracker]{guards}", room.toml), ..room }).unwrap();
    let visits = [
        "at = 0, do = 'wander', seconds = 30",
        "at = 2, spread = 9, do = 'open', seconds = [1, 2]",
        "at = 0, every = 2, do = 'restart'",
    ];
    let script = crate::checked(with_input(Input::Trajectories, script(25.0, &visits)));
    assert_eq!(campaign(&cell, &script, Guarding::Full, 0..4, || ()).unwrap().failures, [""; 0]);
}

/// The cell that stops has a light curtain round the floor, and restarts by itself.
#[test]
fn it_does_twice_the_work_of_a_cell_that_stops_for_anyone_on_the_floor() {
    let mut fenced = edited(people(), "\"protective-stop\"", "\"protective-stop\"\nrestart = \"automatic\"");
    fenced.safeguards.tracker = None;
    let shared = Script::load("shared-floor").unwrap();
    let mut curtained = shared.clone();
    curtained.curtain = Some("the door".into());
    let [ours, theirs] = [(people(), shared), (fenced, curtained)]
        .map(|(cell, script)| campaign(&cell, &script, Guarding::Full, 0..2, || ()).unwrap());
    println!(
        "{:?} against {:?}, occupied for {:?} and {:?}",
        ours.job_s, theirs.job_s, ours.occupied_s, theirs.occupied_s
    );
    assert_eq!((&ours.failures, &theirs.failures), (&vec![], &vec![]));
    assert!((0.72..0.78).contains(&(ours.occupied_s.unwrap() / 240.0)));
    assert!(ours.job_s.unwrap() > 2.0 * theirs.job_s.unwrap());
}

fn capsule(x: f32) -> Capsule {
    Capsule { ends: [[x, 0.0, 0.0], [x, 0.0, 1.8]], radius: 0.3 }
}

#[test]
fn a_report_that_is_no_news_or_makes_no_sense_is_refused() {
    let (mut filter, one) = (ReportFilter::default(), Seen::Capsules(vec![capsule(3.0)]));
    assert!(filter.take(1.0, &one).is_ok());
    for (t, seen, error) in [
        (1.0, Seen::Capsules(vec![]), ReportError::NotLater),
        (2.0, one.clone(), ReportError::Frozen),
        (f64::NAN, Seen::Capsules(vec![]), ReportError::Invalid),
        (2.0, Seen::Capsules(vec![capsule(f32::NAN)]), ReportError::Invalid),
        (2.0, Seen::Capsules(vec![Capsule { radius: -0.1, ..capsule(1.0) }]), ReportError::Invalid),
        (2.0, Seen::Capsules(vec![capsule(1.0); 17]), ReportError::TooMany),
        (2.0, Seen::Scan(vec![[3000.0, 0.0]]), ReportError::Invalid),
        (2.0, Seen::Scan(vec![[f32::NAN, 0.0]]), ReportError::Invalid),
        (2.0, Seen::Scan(vec![[1.0; 2]; MOST_POINTS + 1]), ReportError::TooMany),
    ] {
        assert_eq!(filter.take(t, &seen), Err(error));
    }
    assert_eq!(filter.take(2.0, &Seen::Blind), Ok(None));
    assert_eq!(filter.take(3.0, &one), Err(ReportError::Frozen));
    for t in [4.0, 5.0] {
        assert_eq!(
            filter.take(t, &Seen::Scan(vec![])),
            Ok(Some(People { is_planar: true, ..People::default() }))
        );
    }
    // Someone who is far away is only a point or two.
    let far = Seen::Scan(vec![[9.0, 0.0]]);
    assert!(filter.take(6.0, &far).is_ok());
    assert_eq!(filter.take(7.0, &far), Err(ReportError::Frozen));
}

/// How far `point` is outside the nearest capsule.
fn outside(people: &People, point: Vector2<f64>) -> f64 {
    let distance = |Capsule { ends, radius }: &Capsule| {
        let [a, b] = ends.map(|[x, y, _]| Vector2::new(x, y).cast::<f64>());
        let share =
            if a == b { 0.0 } else { ((point - a).dot(&(b - a)) / (b - a).norm_squared()).clamp(0.0, 1.0) };
        (point - a.lerp(&b, share)).norm() - f64::from(*radius)
    };
    people.capsules.iter().map(distance).fold(f64::INFINITY, f64::min)
}

#[test]
fn the_capsules_of_a_scan_hold_every_point_and_little_else() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for case in 0..300 {
        let (clusters, spread) = (random.random_range(1..40), [0.0, 0.07, 2.0][case % 3]);
        let far = if case % 10 == 9 { 900.0 } else { 6.0 };
        let centres: Vec<_> =
            (0..clusters).map(|_| Vector2::from_fn(|_, _| random.random_range(-far..far))).collect();
        let mut near =
            |centre: &Vector2<f32>| centre.map(|it| it + spread * random.random_range(-1.0..=1.0)).into();
        let points: Vec<[f32; 2]> = centres.iter().cycle().take(1 + 13 * case).map(&mut near).collect();
        let people = ReportFilter::default().take(0.0, &Seen::Scan(points.clone())).unwrap().unwrap();
        assert!(
            points.iter().all(|&point| outside(&people, Vector2::from(point).cast()) <= 0.0),
            "case {case}"
        );

        // A few people's legs are each held by themselves, so the floor between them stays free.
        for probe in (0..50).map(|_| Vector2::from_fn(|_, _| random.random_range(-6.0..6.0))) {
            let nearest =
                points.iter().map(|&it| (Vector2::from(it).cast() - probe).norm()).fold(f64::MAX, f64::min);
            assert!(clusters > 8 || spread > 0.1 || outside(&people, probe) > nearest - 0.25, "case {case}");
        }
    }
}
