//! What holds for every family of drives, in every mode.

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{DriveMode, Goal};
use armwarden_scenarios::drives::Task;
use armwarden_scenarios::{Guarding, Script, World};
use armwarden_supervisor::{Cause, Mode, Order};

use crate::bench::Bench;
use crate::core::assert_replays_without_allocating;
use crate::{every_mode, heavy7_in, openarm, run, script};

#[test]
fn the_scenarios_meet_their_expectations() {
    for cell in every_mode() {
        for name in ["healthy", "bursts", "limit-run"] {
            let mut script = Script::load(name).unwrap();
            script.seconds = script.seconds.min(20.0);
            run(&cell, &script, 1);
        }
    }
}

#[test]
fn sustained_lies_end_in_a_safe_shutdown() {
    for cell in every_mode() {
        let stock = Script::load("sustained").unwrap();
        if cell.drives.mode != DriveMode::Mit {
            run(&cell, &stock, 1);
            continue;
        }
        // One count is 0.4 mrad here, so the smallest lies pass for legal motion, and the fifth in a row comes later.
        let outcome = World::new(&cell, &stock, Guarding::Full, 1).unwrap().run(&mut ());
        assert_eq!((outcome.shutdown.is_some(), outcome.ruling.breach), (true, None));
        let plain = "at = 1, at-speed = true, do = 'burst', length = [1000, 1000], size = [0.02, 1]";
        assert_eq!(run(&cell, &script(4.0, &[plain]), 1).0.shutdown, Some("violations-in-a-row"));
    }
}

#[test]
fn the_core_never_allocates_and_can_be_saved_at_any_moment() {
    let injections = [
        "at = 0.5, every = 0.4, until = 2, do = 'burst', length = [1, 4], size = [0.02, 1]",
        "at = 2.5, do = 'disable'",
        "at = 4, do = 'stop'",
        "at = 6, do = 'reset'",
    ];
    every_mode().for_each(|cell| assert_replays_without_allocating(&cell, &script(7.0, &injections)));
}

#[test]
fn a_legal_move_arrives_and_a_disable_at_speed_brakes_without_latching() {
    for cell in every_mode() {
        let mut bench = Bench::enabled(&cell, true);
        let goal = bench.pose().map(|q| if q == 0.0 { q } else { q - 0.3 });
        bench.swing(-0.3, 2.0);
        bench.run(2.5);
        assert!(bench.distance_from(goal) < 0.01, "{:#?}", bench.log());
        bench.get_up_to_speed();
        bench.want(Goal::Disabled, 1.5);
        assert_eq!((bench.mode(), bench.violations(), bench.is_still()), (Mode::Idle, 0, true));
        assert_eq!(bench.plant.ruling().breach, None);
    }
}

#[test]
fn restarts_do_not_let_a_planner_creep_past_a_limit() {
    for cell in every_mode() {
        let (mut pose, joint) = (Bench::cold(&cell, false).pose(), &cell.joints[6]);
        pose[6] = joint.hard.upper - 0.6 * joint.drive.following_error;
        let mut bench = Bench::cold_at(&cell, true, pose);
        for _ in 0..15 {
            bench.want(Goal::Enabled, 0.2);
            bench.swing(0.08 * joint.drive.following_error, 0.4);
            bench.run(0.6);
            bench.want(Goal::Disabled, 0.3);
        }
        assert!(
            bench.pose()[6] > pose[6] && bench.plant.ruling().breach.is_none(),
            "{:?}",
            bench.plant.ruling()
        );
    }
}

#[test]
fn nor_out_of_the_jobs_range() {
    for mut cell in every_mode() {
        let (end, error) = (Bench::cold(&cell, false).pose()[6], cell.joints[6].drive.following_error);
        cell.joints[6].job.upper = end;
        let mut bench = Bench::cold(&cell, true);
        for _ in 0..40 {
            bench.want(Goal::Enabled, 0.2);
            bench.swing(0.08 * error, 0.3);
            bench.run(0.35);
            bench.want(Goal::Disabled, 0.3);
        }
        assert!(bench.pose()[6] < end + 2.3 * error, "{} beyond", bench.pose()[6] - end);
    }
}

#[test]
fn a_gentle_move_out_of_the_jobs_range_is_a_violation() {
    for mut cell in every_mode() {
        let end = Bench::cold(&cell, false).pose()[6] + 0.1;
        cell.joints[6].job.upper = end;
        let mut bench = Bench::enabled(&cell, true);
        bench.swing(0.3, 3.0);
        bench.run(3.0);
        assert!(matches!(bench.cause(), Some(Cause::ViolationsInARow { .. })), "{:#?}", bench.log());
        assert!(bench.pose()[6] < end + 0.06, "{} beyond", bench.pose()[6] - end);
    }
}

#[test]
fn a_position_that_lies_after_a_stop_for_another_cause_moves_nothing() {
    let mut cell = heavy7_in(DriveMode::Cst);
    cell.joints[0].drive.brake_time = None;
    let (mut bench, lie) = (Bench::enabled(&cell, true), cell.joints[0].drive.counts(0.1));
    bench.order(Order::Stop);
    bench.run(0.5);
    let pose = bench.pose();
    bench.tamper_with_replies(move |mut frame| {
        if frame.id == 0x181 {
            let position = i32::from_le_bytes(frame.data[2..6].try_into().unwrap());
            frame.data[2..6].copy_from_slice(&(position + lie).to_le_bytes());
        }
        vec![frame]
    });
    bench.run(1.0);
    assert!(bench.distance_from(pose) < 0.002, "it went {}", bench.distance_from(pose));
}

#[test]
fn a_drive_that_falls_silent_or_faults_stops_the_others() {
    for (cell, faults) in every_mode().flat_map(|cell| [(cell.clone(), false), (cell, true)]) {
        let mut bench = Bench::enabled(&cell, true);
        bench.get_up_to_speed();
        if faults {
            bench.plant.emergency_stop(6, &mut drop)
        } else {
            bench.plant.mute(6)
        }
        bench.run(2.5);
        let cause = bench.cause();
        assert!(
            matches!(cause, Some(Cause::ExternalStop { joint: 6, .. } | Cause::FeedbackLost { joint: 6 })),
            "{cause:?}"
        );
        assert!(bench.plant.mechanism().v()[..6].iter().all(|v| v.abs() < 0.02), "{:#?}", bench.log());
        assert!(bench.plant.demands().take(6).all(|demand| demand.brake_closed || demand.task != Task::Off));
    }
}

#[test]
fn drives_that_were_cut_off_do_not_leap_when_the_cable_is_mended_or_after_the_reset() {
    let breaks = every_mode().flat_map(|cell| [(cell.clone(), 1, 0.3), (cell, 7, 1.5)]);
    // A CiA 402 drive has its watchdog for a break that is over before the stop is.
    for (cell, first, seconds) in breaks.chain([(openarm(), 7, 0.15)]) {
        let mut bench = Bench::enabled(&cell, true);
        let move_time = if seconds < 0.2 { 0.9 } else { 2.0 };
        bench.swing(0.4, move_time);
        bench.run(0.5 * move_time);
        let beyond = move |frame: Frame| {
            if (first..=7).contains(&(frame.id & 0xF)) || frame.id >= 0x77F && first == 1 {
                vec![]
            } else {
                vec![frame]
            }
        };
        bench.tamper_at_the_drives(beyond);
        bench.tamper_with_replies(beyond);
        bench.run(seconds);
        bench.tamper_at_the_drives(|frame| vec![frame]);
        bench.tamper_with_replies(|frame| vec![frame]);
        let speeds = *bench.plant.mechanism().v();
        let never_faster = |bench: &mut Bench| {
            let gains =
                bench.plant.mechanism().v().iter().zip(speeds).map(|(now, then)| now.abs() - then.abs());
            assert!(gains.fold(0.0, f64::max) < 0.15, "{first}: {:#?}", bench.log());
        };
        bench.each_cycle(1.5, never_faster);
        assert_eq!(bench.mode(), Mode::Latched);
        bench.order(Order::Reset);
        bench.each_cycle(1.0, never_faster);
    }
}

#[test]
fn an_exit_leaves_the_arm_at_rest_and_held() {
    for cell in every_mode() {
        let mut bench = Bench::enabled(&cell, true);
        bench.get_up_to_speed();
        bench.order(Order::Exit);
        while !bench.supervisor.as_ref().unwrap().may_exit() {
            assert!(bench.time() < 4.0);
            bench.cycle();
        }
        let pose = bench.pose();
        bench.frozen = true;
        bench.run(2.0);
        assert!(bench.distance_from(pose) < 0.005 && bench.plant.ruling().breach.is_none());
    }
}
