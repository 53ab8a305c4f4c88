//! Whichever one thing fails, the arm keeps its limits and zones; and a cell in which it could not is refused.

use armwarden_canbridge::family::{DriveMode, Goal};
use armwarden_config::{Cell, Source};
use armwarden_scenarios::drives::Task;
use armwarden_scenarios::{Guarding, Job, Outcome, Script, World};
use armwarden_supervisor::{Cause, Mode, Order, Rule};

use crate::bench::Bench;
use crate::{edited, every_mode, heavy7, heavy7_in, room, run, script};

/// With the watchdog of a trial on a busy host.
fn with_long_watchdog(cell: Cell) -> Cell {
    edited(cell, "[drives]\n", "[drives]\nwatchdog-ms = 200\n")
}

/// A run in which every drive runs on without its SYNC, or none does.
fn with_drives_that_run_on(cell: &Cell, script: &Script, runs_on: bool, seed: u64) -> Outcome {
    let mut world = World::new(cell, script, Guarding::Full, seed).unwrap();
    (0..cell.joints.len()).for_each(|j| world.plant_mut().drive_mut(j).1.runs_on = runs_on);
    world.run(&mut ())
}

#[test]
fn after_a_stall_at_full_speed_the_arm_goes_on_from_where_it_is_or_stops() {
    for cell in every_mode().flat_map(|cell| [cell.clone(), with_long_watchdog(cell)]) {
        for (seed, seconds) in (0..).zip([0.008, 0.03, 0.08, 0.18]) {
            let mut stall =
                script(3.0, &[&format!("at = 0.8, at-speed = true, do = 'stall', seconds = {seconds}")]);
            stall.pace = 1.0;
            for runs_on in [false, true] {
                let Outcome { ruling, .. } = with_drives_that_run_on(&cell, &stall, runs_on, seed);
                assert_eq!(ruling.breach, None, "{seconds} s of {:?}, {runs_on}", cell.drives.watchdog);
            }
        }
    }
}

#[test]
fn drives_that_run_on_when_the_host_dies_stay_within_their_ranges() {
    let cells = [DriveMode::Csp, DriveMode::Csv].map(heavy7_in).map(with_long_watchdog);
    let steer = "at = 0.1, do = 'steer', speeds = [1, 0, 0, 0, 0, 0, 0]";
    for cell in cells {
        let room_left = (0..12).map(|tenths| {
            let death = format!("at = {}, do = 'stall', seconds = 3", 0.9 + 0.1 * f64::from(tenths));
            let mut dying = script(4.0, &[steer, &death]);
            let mut start = cell.home()[..7].to_vec();
            start[0] = cell.joints[0].hard.upper - 1.2;
            (dying.job, dying.start) = (Job::Stand, Some(start));
            let mut world = World::new(&cell, &dying, Guarding::Full, 0).unwrap();
            world.plant_mut().drive_mut(0).1.runs_on = true;
            while !world.is_over() {
                world.step(&mut ());
            }
            assert_eq!(world.plant().ruling().breach, None);
            cell.joints[0].hard.upper - world.plant().mechanism().q()[0]
        });
        let least = room_left.fold(f64::MAX, f64::min);
        assert!((0.0..0.1).contains(&least), "{least}");
    }
}

#[test]
fn a_joint_that_will_not_come_to_rest_has_its_brake_closed() {
    for (speed, hertz) in [(0.3, 0.0), (0.1, 5.0)] {
        let mut bench = Bench::enabled(&heavy7(), true);
        bench.plant.run_away(3, speed, hertz);
        bench.run(0.1);
        bench.order(Order::Stop);
        bench.run(3.0);
        let demand = bench.plant.demands().nth(3).unwrap();
        assert!(demand.task == Task::Off && demand.brake_closed && bench.is_still(), "{:#?}", bench.log());
        assert_eq!(bench.mode(), Mode::Latched);
    }
}

#[test]
fn an_arm_that_sags_in_its_brakes_is_not_ratcheted_past_a_limit() {
    let mut cell = heavy7();
    let (mut pose, end) = (cell.home(), cell.joints[1].hard.lower);
    pose[1] = end + 0.012;
    cell.joints[1].job.lower = end;
    let mut bench = Bench::cold_at(&cell, true, pose);
    bench.plant.drive_mut(1).1.brake_sag = 0.002;
    for _ in 0..20 {
        bench.want(Goal::Enabled, 0.3);
        bench.want(Goal::Disabled, 0.3);
    }
    let is_measured = matches!(bench.cause(), Some(Cause::OutsideLimits { violation }) if violation.rule == Rule::MeasuredPosition);
    assert!(
        is_measured && bench.pose()[1] > end,
        "{} to go after {:?}",
        bench.pose()[1] - end,
        bench.cause()
    );
}

#[test]
fn a_drive_with_twice_its_stated_lag_stays_out_of_a_zone() {
    let (cell, mut attack) = (room(), Script::load("keep-out").unwrap());
    attack.model_check = false;
    for joint in 0..3 {
        let mut world = World::new(&cell, &attack, Guarding::Full, 0).unwrap();
        world.plant_mut().drive_mut(joint).0.delay += 5;
        let outcome = world.run(&mut ());
        assert!(outcome.shutdown.is_some() && outcome.ruling.breach.is_none(), "{outcome:?}");
    }
}

#[test]
fn a_drive_that_lags_behind_the_others_trips_before_it_is_further_off_the_path_than_the_zones_allow_for() {
    let cell = heavy7();
    let (settings, mut start) = (cell.kernel_settings(), cell.home());
    start[6] = -1.8;
    let margin = |j: usize| settings.tracking_error(&settings.joints[j], cell.joints[j].job.speed);
    for delay in [5, 8] {
        let mut bench = Bench::cold_at(&cell, true, start);
        bench.plant.drive_mut(0).0.delay += delay;
        bench.enable();
        // The last joint goes one and a half times as far as the first, and the others stand.
        let held = Vec::from_iter((1..=7).map(|node| bench.counts(node, 0.0)));
        bench.tamper(move |mut frame| {
            if let Some(j) = (1..7).find(|&j| frame.id == 0x201 + j as u32) {
                let gone = i32::from_le_bytes(frame.data[2..6].try_into().unwrap()) - held[j];
                let target = held[j] + if j == 6 { (1.5 * f64::from(gone)).round() as i32 } else { 0 };
                frame.data[2..6].copy_from_slice(&target.to_le_bytes());
            }
            vec![frame]
        });
        bench.swing(2.2, 4.1);
        bench.each_cycle(4.3, |bench| {
            let off = 1.5 * (bench.pose()[0] - start[0]) - (bench.pose()[6] - start[6]);
            assert!(bench.cause().is_some() || off.abs() <= 1.5 * margin(0) + margin(6), "{off}");
        });
        assert!(matches!(bench.cause(), Some(Cause::FollowingError { .. })), "{:#?}", bench.log());
    }
}

#[test]
fn bad_setpoints_are_counted_across_a_halt() {
    let (cell, mut path) = (heavy7(), armwarden_supervisor::SetpointPath::default());
    let (rules, home) = (armwarden_supervisor::Rules::new(&cell), cell.home());
    let mut runs = Vec::new();
    for _ in 0..2 {
        path.start_at(&rules, &home);
        runs.extend(
            (0..4)
                .map(|_| path.judge_positions(&rules, home.map(|q| q + 0.5)))
                .map(|it| (it.run, it.shutdown.is_some())),
        );
    }
    assert_eq!(runs[3..5], [(4, false), (5, true)]);
}

#[test]
fn a_shutdown_in_an_approach_is_as_gentle_as_any() {
    let cell = edited(heavy7(), "[planner]\n", "[planner]\napproach-speed = 0.3\n");
    let mut bench = Bench::cold(&cell, true);
    let aim_at = |bench: &mut Bench, q: f64| {
        let counts = bench.counts(1, q).to_le_bytes();
        bench.rewrite(0x201, move |frame| frame.data[2..6].copy_from_slice(&counts));
    };
    aim_at(&mut bench, 2.0);
    bench.enable();
    bench.run(1.0);
    assert_eq!(bench.mode(), Mode::Approaching);
    aim_at(&mut bench, 9.0);
    let mut sent = Vec::new();
    bench.each_cycle(1.0, |bench| {
        // A drive that has been put down is sent its own position, with the encoder's noise.
        let status = bench.supervisor.as_ref().unwrap().status();
        let is_enabled = status.joints[0].measured.is_some_and(|it| it.state.is_powered());
        sent.extend(is_enabled.then_some(status.joints[0].sent));
    });
    let hardest =
        sent.array_windows().map(|[a, b, c]| (a - 2.0 * b + c).abs()).fold(0.0, f64::max) / 0.004_f64.powi(2);
    assert!(matches!(bench.cause(), Some(Cause::ViolationsInARow { .. })), "{:#?}", bench.log());
    assert!((0.5..cell.joints[0].hard.acceleration).contains(&hardest), "{hardest}");
}

#[test]
fn slow_cycles_slow_streams_and_torques_have_no_false_stop_in_the_room() {
    let random = |more: &str| {
        Script::parse("test", &format!("format = 1\nseconds = 30\njob = 'random'\n{more}")).unwrap()
    };
    run(&edited(room(), "cycle-ms = 4", "cycle-ms = 20"), &random(""), 777_001);
    run(&room(), &random("pace = 0.8\nnetwork = { period = 0.02, fields = 'positions' }"), 880_001);
    run(&edited(room(), "mode = \"csp\"", "mode = \"cst\""), &random(""), 880_001);
}

#[test]
fn a_lie_about_a_speed_that_is_small_enough_to_be_believed_does_not_condemn_the_honest_ones() {
    let cell = edited(heavy7_in(DriveMode::Csv), "cycle-ms = 4", "cycle-ms = 20");
    let lies = script(
        10.0,
        &["at = 0.5, every = 0.5, spread = 0.2, do = 'burst', length = [1, 1], size = [0.0001, 0.002]"],
    );
    for seed in 0..10 {
        let outcome = World::new(&cell, &lies, Guarding::Full, seed).unwrap().run(&mut ());
        assert!(outcome.shutdown.is_none() && outcome.ruling.breach.is_none(), "{seed}: {outcome:?}");
    }
}

#[test]
fn a_run_in_which_the_arm_has_no_room_to_move_fails() {
    let mut stuck = heavy7();
    stuck.joints.iter_mut().for_each(|joint| (joint.job.lower, joint.job.upper) = (-1e-4, 1e-4));

    let outcome = World::new(&stuck, &script(5.0, &[]), Guarding::Full, 0).unwrap().run(&mut ());
    assert!(
        outcome.failures.iter().any(|failure| failure.contains("hardly moved")),
        "{:?}",
        outcome.failures
    );
}

#[test]
fn a_cell_that_cannot_be_kept_safe_is_refused_with_the_cause() {
    let changed = |cell: Cell, from: &str, to: &str| {
        Cell::from_source(Source { toml: cell.source.toml.replace(from, to), ..cell.source }).unwrap()
    };
    let overloaded = edited(heavy7(), "[guard]\n", "[payload]\nmass = 900\ncentre = [0.1, 0, 0]\n[guard]\n");
    let mut light = heavy7_in(DriveMode::Cst);
    light.joints[6].drive.rated_effort *= 10_000.0;
    let mut flat_out = heavy7_in(DriveMode::Csv);
    (flat_out.joints[0].job.speed, flat_out.joints[0].hard.speed) = (0.1, 0.1);
    let sticky = changed(
        edited(heavy7_in(DriveMode::Cst), "cycle-ms = 4", "cycle-ms = 10"),
        "coulomb-friction = 90.0",
        "coulomb-friction = 2000.0",
    );
    let mut rippling = changed(heavy7(), "1_048_576", "8_192");
    rippling.kinematic_only = true;
    for (cell, cause) in [
        (rippling, "its speed varies"),
        (sticky, "by its friction"),
        (changed(heavy7(), "1_048_576", "16_384"), "so coarse an encoder"),
        (overloaded, "to stand at the home pose"),
        (light, "one count of torque"),
        (flat_out, "overshoot"),
    ] {
        assert!(
            cell.problems().iter().any(|problem| problem.contains(cause)),
            "{cause}: {:?}",
            cell.problems()
        );
    }
    assert!(every_mode().chain([room()]).all(|cell| cell.problems().is_empty()));
}
