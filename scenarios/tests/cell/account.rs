//! The supervisor's account of what happened is right: its mode, its cause and its log.

use armwarden_canbridge::family::{Command, Goal, Target};
use armwarden_scenarios::{Guarding, World};
use armwarden_supervisor::{Cause, Event, Mode, Order};

use crate::bench::Bench;
use crate::{heavy7, openarm, room, run, script};

fn count(bench: &Bench, is_it: fn(&Event) -> bool) -> usize {
    bench.events.iter().filter(|event| is_it(event)).count()
}

#[test]
fn a_bad_setpoint_at_rest_is_a_hold_though_nothing_has_to_be_steered() {
    let (mut bench, mut modes, mut is_first) = (Bench::enabled(&heavy7(), true), Vec::new(), true);
    bench.rewrite(0x201, move |frame| frame.data[4] ^= u8::from(std::mem::take(&mut is_first)));
    bench.each_cycle(0.1, |bench| modes.push(bench.mode()));
    modes.dedup();
    assert_eq!(modes, [Mode::Running, Mode::Holding, Mode::Running]);
}

#[test]
fn an_arm_without_brakes_is_called_latched_only_once_it_is_seen_to_stand() {
    let mut cell = heavy7();
    cell.joints.iter_mut().for_each(|joint| joint.drive.brake_time = None);
    let mut bench = Bench::enabled(&cell, true);
    bench.get_up_to_speed();
    bench.order(Order::Stop);
    while bench.mode() != Mode::Latched {
        bench.cycle();
    }
    assert!(bench.plant.mechanism().v().iter().all(|v| v.abs() < 2e-3), "{:?}", bench.plant.mechanism().v());
}

#[test]
fn overruled_writes_are_all_counted_and_the_first_is_logged() {
    let mut bench = Bench::enabled(&heavy7(), true);
    let counted = |bench: &Bench| bench.supervisor.as_ref().unwrap().status().counters.overruled_writes;
    let before = counted(&bench);
    (0..3).for_each(|_| bench.write(1, 0x6085, 0, 1u32).unwrap());
    assert_eq!((counted(&bench) - before, count(&bench, |event| *event == Event::Overruled)), (3, 1));
}

#[test]
fn a_drive_that_cannot_be_set_up_is_logged_once() {
    let mut bench = Bench::cold(&heavy7(), true);
    bench.tamper_with_replies(|mut frame| {
        (frame.id == 0x581).then(|| frame.data[0] = 0x80);
        vec![frame]
    });
    bench.run(0.5);
    assert_eq!(count(&bench, |event| matches!(event, Event::DriveUnusable { joint: 0, .. })), 1);
}

#[test]
fn a_homing_that_was_not_granted_fails_once_it_is_started() {
    let mut bench = Bench::enabled(&heavy7(), true);
    for (started, progress) in [(false, 0x0400), (true, 0x2400)] {
        bench.command = Some(Command { goal: Goal::Enabled, homing: Some(started), ..Command::default() });
        bench.run(0.3);
        assert_eq!(bench.read(1, 0x6041, 0) & 0x3400, progress);
    }
}

/// An arm whose planner aims its third joint so far off from the start.
fn approaching(angle: f64) -> Bench {
    let mut bench = Bench::cold(&openarm(), true);
    let position = bench.counts(3, angle);
    bench.retarget(3, move |target| Target { position, ..target });
    bench.want(Goal::Enabled, 0.6);
    bench
}

#[test]
fn an_approach_to_where_the_arm_may_not_be_escalates_as_any_violation_does() {
    let bench = approaching(3.0);
    let runs = bench.events.iter().filter_map(|event| match event {
        Event::Violation { run, alarm, .. } => Some((*run, *alarm)),
        _ => None,
    });
    assert_eq!(Vec::from_iter(runs), [(1, false), (2, false), (3, true), (4, true), (5, true)]);
    assert!(matches!(bench.cause(), Some(Cause::ViolationsInARow { .. })));
}

#[test]
fn so_does_one_with_a_good_target_after_every_four_bad_ones() {
    let (mut bench, sent) = (approaching(0.8), std::cell::Cell::new(0));
    let [good, bad] = [0.8, 3.0].map(|angle| bench.counts(3, angle));
    bench.retarget(3, move |target| Target {
        position: if sent.replace(sent.get() + 1) % 5 == 0 { good } else { bad },
        ..target
    });
    bench.run(0.6);
    assert!(matches!(bench.cause(), Some(Cause::ViolationsInWindow { .. })), "{:#?}", bench.log());
}

#[test]
fn an_approach_waits_for_a_silent_planner() {
    let mut bench = approaching(0.8);
    bench.command = None;
    bench.run(1.0);
    assert!(bench.mode() == Mode::Approaching && bench.is_still(), "{:#?}", bench.log());
    assert_eq!(count(&bench, |event| *event == Event::Mode(Mode::Approaching)), 1);
}

#[test]
fn a_host_that_stalls_is_not_taken_for_a_sensor_that_lies() {
    let mut stalls = script(5.0, &["at = 1, every = 0.7, do = 'stall', seconds = 0.008"]);
    stalls.pace = 0.5;
    let (_, events) = run(&room(), &crate::checked(stalls), 0);
    assert!(!events.0.iter().any(|event| matches!(event, Event::Diagnosis(_))));
}

#[test]
fn a_diagnosis_completes_its_own_latch_and_takes_anothers_place_only_if_a_sensor_lies() {
    let (stop, contact) = (
        "at = 5, at-speed = true, do = 'stop'",
        "at = 5, at-speed = true, do = 'contact', force = [3000, 3000]",
    );
    for (injections, is_diagnosed) in [
        (&[contact][..], true),
        (&[stop, contact], false),
        (&[stop, "at = 5, at-speed = true, do = 'bias', position = [0.004, 0.004]"], true),
        (&[stop, "at = 5, at-speed = true, do = 'freeze'"], true),
    ] {
        let mut world =
            World::new(&room(), &crate::checked(script(8.0, injections)), Guarding::Full, 0).unwrap();
        while !world.is_over() {
            world.step(&mut ());
        }
        let cause = world.supervisor().unwrap().status().cause.unwrap();
        assert_eq!(
            matches!(cause, Cause::Mismatch { diagnosis: Some(_), .. }),
            is_diagnosed,
            "{injections:?}: {cause:?}"
        );
    }
}

#[test]
fn a_feed_forward_that_stays_cut_down_is_logged_once() {
    let mut bench = Bench::enabled(&crate::edited(heavy7(), "mode = \"csp\"", "feed-forward = true"), true);
    bench.lose(|frame| frame.id == 0x302);
    bench.write(2, 0x60B2, 0, 400i16).unwrap();
    bench.run(0.2);
    assert_eq!(count(&bench, |event| *event == Event::Trimmed(1)), 1, "{:#?}", bench.log());
}

#[test]
fn a_held_torque_or_spring_is_followed_on_with_a_stop_from_where_it_leads() {
    for cell in [crate::heavy7_in(armwarden_canbridge::family::DriveMode::Cst), openarm()] {
        let (mut bench, mut stops) = (Bench::enabled(&cell, true), Vec::new());
        bench.get_up_to_speed();
        bench.command = None;
        bench.each_cycle(5.0 * cell.cycle.as_secs_f64(), |bench| {
            stops.push(bench.supervisor.as_ref().unwrap().status().joints[0].sent)
        });
        assert!(
            bench.mode() == Mode::Holding && stops.is_sorted_by(|before, after| before < after),
            "{stops:?}"
        );
    }
}

#[test]
fn a_planner_that_disables_for_a_moment_and_moves_off_at_once_is_not_blamed() {
    let script = armwarden_scenarios::Script::plain(armwarden_scenarios::Job::Random, 7.5);
    assert_eq!(run(&openarm(), &script, 40_045).1.violations(), 0);
}
