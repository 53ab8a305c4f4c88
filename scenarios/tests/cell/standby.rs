//! The supervisor's process is suspended or killed, or a cable breaks. The referee excuses nothing here.

use std::time::Duration;

use armwarden_canbridge::canopen::is_sync;
use armwarden_canbridge::ring::RingState;
use armwarden_config::Cell;
use armwarden_scenarios::drives::Task;
use armwarden_scenarios::{Guarding, Input, Network, Observer, Script, World};
use armwarden_supervisor::{Event, HANDOVER_BYTES, Mode, Output, Severity, Standby};
use rayon::prelude::*;

use crate::bench::Bench;
use crate::commissioning::with_lags;
use crate::{edited, every_mode, heavy7, openarm, room, run, script};

fn suspended_for(cell: &Cell, cycles: u32) -> Script {
    let seconds = f64::from(cycles) * cell.cycle.as_secs_f64();
    let mut script = script(
        3.0,
        &[&format!("at = 0.6, spread = 1, at-speed = true, do = 'suspend', seconds = {seconds}")],
    );
    script.pace = 1.0;
    script
}

fn over_seeds(name: &str, seeds: u64) {
    let script = Script::load(name).unwrap();
    for cell in every_mode() {
        let fails = |seed| {
            let outcome = World::new(&cell, &script, Guarding::Full, seed).unwrap().run(&mut ());
            outcome.failures.first().map(|failure| format!("seed {seed}: {failure}"))
        };
        assert_eq!((0..seeds).into_par_iter().filter_map(fails).collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn a_crash_at_full_speed_breaks_no_limit_in_any_mode() {
    over_seeds("crash", 6);
}

#[test]
fn a_broken_ring_disturbs_no_job_in_any_mode_and_the_alarm_says_where() {
    over_seeds("cable-break", 8);
    let (cell, mut script) = (heavy7(), Script::load("cable-break").unwrap());
    script.expect.untouched = true;
    let alarms =
        (0..8).flat_map(|seed| run(&cell, &script, seed).1.0).filter(|it| it.severity() == Severity::Alarm);
    assert!(alarms.into_iter().all(|alarm| matches!(alarm, Event::Ring(RingState::Broken { .. }))));

    let words = |near, far| Event::Ring(RingState::Broken { near, far }).describe(&cell);
    assert!(words(0b0000111, 0b1111000).contains("between joint_3 and joint_4"));
    assert!(words(0b1111100, 0b0000011).contains("joint_7 and those of joint_1, joint_2"));
    assert!(words(0, 0b1111111).contains("first adapter") && words(0b1111111, 0).contains("second adapter"));
}

#[test]
fn without_a_standby_the_same_crash_leaves_the_drives_to_stop_dead() {
    let peak_effort = |cell: &Cell| {
        let crash = script(3.0, &["at = 0.8, at-speed = true, do = 'crash'"]);
        let (mut world, mut peak) = (World::new(cell, &crash, Guarding::Full, 0).unwrap(), 0.0);
        (0..cell.joints.len()).for_each(|j| world.plant_mut().drive_mut(j).1.runs_on = false);
        while !world.is_over() {
            world.step(&mut ());
            let shares =
                cell.joints.iter().enumerate().map(|(j, it)| world.plant().effort(j).abs() / it.effort);
            peak = shares.fold(peak, f64::max);
        }
        peak
    };
    let [with, without] =
        [heavy7(), edited(heavy7(), "[drives]\n", "[drives]\nstandby = false\n")].map(|it| peak_effort(&it));
    assert!(with < 0.7 && without > 0.99, "{with} and {without} of the effort");
}

#[test]
fn after_a_crash_the_brakes_close_and_an_arm_without_any_is_held_up() {
    for cell in [heavy7(), openarm()] {
        let crash = script(3.0, &["at = 0.8, at-speed = true, do = 'crash'"]);
        let mut world = World::new(&cell, &crash, Guarding::Full, 0).unwrap();
        while !world.is_over() {
            world.step(&mut ());
        }
        (0..500).for_each(|_| world.step(&mut ()));
        for (demand, joint) in world.plant().demands().zip(&cell.joints) {
            let has_brake = joint.drive.brake_time.is_some();
            assert_eq!(
                (demand.brake_closed, matches!(demand.task, Task::Follow(..))),
                (has_brake, !has_brake)
            );
        }
        assert_eq!(world.plant().ruling().breach, None);
    }
}

#[test]
fn after_a_short_lapse_the_job_rejoins_and_a_long_one_latches() {
    for cell in every_mode().chain([room()]) {
        let longest = cell.longest_lapse().div_duration_f64(cell.cycle) as u32;
        for (seed, cycles) in (0..).zip([1, 2, 3, 4, longest, longest + 2, 100]) {
            let (outcome, events) = run(&cell, &suspended_for(&cell, cycles), seed);
            assert_eq!(outcome.shutdown, (cycles > longest).then_some("stalled"), "{cycles} cycles");
            assert!(events.0.iter().any(|event| matches!(event, Event::Lapse(_))));
        }
    }
}

/// The targets that the supervisor itself sends to the first drive, and how many it had sent before each gap.
#[derive(Default)]
struct FirstTargets {
    counts: Vec<i32>,
    gaps: Vec<usize>,
    last: Duration,
}

impl Observer for FirstTargets {
    fn output(&mut self, now: Duration, output: &Output) {
        if let Output::Drives(frame) = output
            && let (0x201, &[0x0F, _, a, b, c, d]) = (frame.id, frame.data.as_slice())
        {
            if now - std::mem::replace(&mut self.last, now) > Duration::from_millis(10) {
                self.gaps.push(self.counts.len());
            }
            self.counts.push(i32::from_le_bytes([a, b, c, d]));
        }
    }
}

#[test]
fn a_drive_whose_targets_are_delayed_gets_no_stale_one_after_a_lapse_or_a_stall() {
    let cell = edited(with_lags([20.0, 40.0]), "[drives]\n", "[drives]\nwatchdog-ms = 60\n");
    for (action, seed) in ["suspend", "stall"].into_iter().flat_map(|it| (0..3).map(move |seed| (it, seed))) {
        let inject = format!("at = 0.6, spread = 1, at-speed = true, do = '{action}', seconds = 0.024");
        let mut sent = FirstTargets::default();
        World::new(&cell, &script(4.0, &[&inject]), Guarding::Full, seed).unwrap().run(&mut sent);
        // A stale target would be followed by a leap to the fresh ones, of several steps.
        let after = &sent.counts[sent.gaps[1] + 1..][..2 * cell.delay(0)];
        let greatest = after.array_windows().map(|&[a, b, c]| (c - 2 * b + a).abs()).max().unwrap();
        assert!(10 * greatest < (after[1] - after[0]).abs(), "{action}, seed {seed}: {after:?}");
    }
}

#[test]
fn a_lapse_is_ridden_out_whatever_a_network_planner_sends() {
    for input in [Input::Setpoints, Input::Targets, Input::Trajectories] {
        for (seed, cycles) in (0..).zip([1, 4, 12]) {
            let mut script = suspended_for(&heavy7(), cycles);
            script.seconds = 5.0;
            (script.input, script.network) =
                (Some(input), Some(Network { lead: 0.1, ..Network::every(0.02) }));
            assert_eq!(run(&heavy7(), &script, seed).0.shutdown, None, "{input:?}");
        }
    }
}

#[test]
fn handing_over_standing_by_and_taking_back_allocate_nothing() {
    for cell in every_mode().chain([room()]) {
        let mut bench = Bench::cold_at(&cell, true, cell.home());
        bench.enable();
        let (mut standby, mut packed) = (Standby::new(&cell), vec![0; HANDOVER_BYTES]);
        let (supervisor, mut sent) = (bench.supervisor.as_mut().unwrap(), 0);
        let allocations = allocation_counter::measure(|| {
            let length = supervisor.hand_over(&mut packed);
            assert!((1..HANDOVER_BYTES / 2).contains(&length), "{length}");
            standby.take_over(&packed[..length]);
            standby.cycle(0, false, &mut |frame| sent += usize::from(!is_sync(&frame)));
            let length = standby.hand_back(&mut packed);
            packed.truncate(length);
            let input = armwarden_supervisor::Input::HandBack(std::mem::take(&mut packed));
            supervisor.handle(cell.cycle * 1000, &input, &mut drop);
        });
        assert_eq!((allocations.count_total, supervisor.status().counters.standby_cycles), (0, 1));
        assert!(sent >= cell.joints.len());
    }
}

#[test]
fn a_hand_back_that_cannot_be_read_stops_the_arm() {
    let mut bench = Bench::enabled(&heavy7(), true);
    let input = armwarden_supervisor::Input::HandBack(vec![1, 2, 3]);
    bench.supervisor.as_mut().unwrap().handle(heavy7().cycle * 1000, &input, &mut drop);
    bench.run(1.0);
    assert_eq!(bench.mode(), Mode::Latched);
}
