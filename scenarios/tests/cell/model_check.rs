//! The check of the drives' reports, and what a shutdown then relies on.

use armwarden_config::{Cell, Source};
use armwarden_scenarios::drives::Task;
use armwarden_scenarios::{FaultScore, Guarding, Script, World, commission};
use armwarden_supervisor::{Cause, Event, Memory, Mode, Rule};

use crate::{heavy7, room, run};

fn script(seconds: f64, injections: &[&str]) -> Script {
    crate::checked(crate::script(seconds, injections))
}

#[track_caller]
fn assert_named(cell: &Cell, injection: &str) {
    for seed in 0..3 {
        let FaultScore { detected, named, explained, .. } =
            run(cell, &script(8.0, &[injection]), seed).0.mishaps;
        assert_eq!([detected, named, explained], [1; 3], "{injection}, seed {seed}");
    }
}

#[test]
fn a_lie_in_each_signal_is_named_and_so_is_a_replay_of_the_whole_arm() {
    for lie in
        ["'bias', speed = [0.05, 0.1]", "'bias', effort = [0.3, 0.4]", "'replay', age = [1, 2], all = true"]
    {
        assert_named(&room(), &format!("at = 5, at-speed = true, do = {lie}"));
    }
}

#[test]
fn a_position_that_creeps_is_named() {
    assert_named(&room(), "at = 1, do = 'bias', position = [0.02, 0.02], ramp = 5");
}

#[test]
fn an_effort_that_creeps_is_found_by_the_cumulative_test() {
    let (_, events) =
        run(&room(), &script(60.0, &["at = 1, do = 'bias', effort = [0.4, 0.4], ramp = 55"]), 0);
    let is_bias = |event: &Event| matches!(event, Event::Shutdown(Cause::Mismatch { violation, .. }) if violation.rule == Rule::ModelBias);
    assert!(events.0.iter().any(is_bias), "{:?}", events.0.last_chunk::<5>());
}

#[test]
fn holds_and_a_halt_at_speed_are_no_mismatch() {
    let rough = [
        "at = 1, every = 0.7, until = 8, at-speed = true, do = 'burst', length = [1, 4], size = [0.001, 1]",
        "at = 9, at-speed = true, do = 'disable'",
    ];
    for seed in 0..3 {
        assert_eq!(run(&room(), &script(14.0, &rough), seed).0.shutdown, None);
    }
}

#[test]
fn it_works_on_drives_that_report_no_torque() {
    let source = heavy7().source;
    let cell =
        Cell::from_source(Source { toml: source.toml.replace("torque = true", "torque = false"), ..source });
    let cell = commission(&cell.unwrap(), 2).unwrap();
    assert!(cell.model_note().contains("WITHOUT torques"));
    assert_named(&cell, "at = 1, do = 'bias', position = [0.002, 0.004]");
    assert_eq!(run(&cell, &script(8.0, &[]), 0).0.shutdown, None);
}

/// Run to the latch, and say which drives still have torque then.
fn holding_once_latched(injection: &str) -> Vec<bool> {
    let mut world = World::new(&room(), &script(8.0, &[injection]), Guarding::Full, 0).unwrap();
    let mut fastest_when_released = 0.0_f64;
    while world.supervisor().unwrap().mode() != Mode::Latched {
        assert!(!world.is_over());
        world.step(&mut ());
        if world.supervisor().unwrap().mode() != Mode::Stopping {
            continue;
        }
        let released = world
            .plant()
            .demands()
            .zip(world.plant().mechanism().v())
            .filter(|(demand, _)| demand.task == Task::Off);
        fastest_when_released = released.map(|(_, v)| v.abs()).fold(fastest_when_released, f64::max);
    }
    assert!(fastest_when_released < 0.01, "{fastest_when_released}");
    assert_eq!(world.outcome().failures, [""; 0]);
    world.plant().demands().map(|demand| demand.task != Task::Off).collect()
}

#[test]
fn a_joint_is_put_down_on_its_honest_signal_and_keeps_its_torque_if_it_has_none() {
    let holding = |injection| holding_once_latched(injection).into_iter().filter(|&holds| holds).count();
    assert_eq!(holding("at = 5, at-speed = true, do = 'bias', position = [0.5, 0.5], ramp = 8"), 0);
    assert_eq!(holding("at = 5, at-speed = true, do = 'bias', speed = [0.3, 0.3]"), 0);
    assert_eq!(holding("at = 5, at-speed = true, do = 'freeze'"), 1);
}

#[test]
fn a_second_lie_after_the_diagnosis_cannot_keep_it_stopping_for_ever() {
    let lies = [
        "at = 2, do = 'bias', position = [0.01, 0.01]",
        "at = 2.25, do = 'bias', speed = [0.02, 0.02], sensors = 7",
    ];
    let (outcome, events) = run(&room(), &script(8.0, &lies), 0);
    assert!(events.modes().ends_with(&[Mode::Latched]) && outcome.simulated_s < 6.0);
}

#[test]
fn after_a_restart_a_drive_that_still_holds_gets_no_target_if_its_position_lies() {
    let (cell, frozen) = (room(), script(8.0, &["at = 5, at-speed = true, do = 'freeze'"]));
    let mut world = World::new(&cell, &frozen, Guarding::Full, 0).unwrap();
    while !world.is_over() {
        world.step(&mut ());
    }
    let (cause, pose) = (world.supervisor().unwrap().status().cause.unwrap(), *world.plant().mechanism().q());
    world.restart(Memory::Latched(cause));
    (0..500).for_each(|_| world.step(&mut ()));
    assert_eq!(world.supervisor().unwrap().mode(), Mode::Latched);
    assert!(world.plant().mechanism().q().iter().zip(pose).all(|(q, before)| (q - before).abs() < 1e-3));
}

#[test]
fn after_a_repair_and_a_reset_the_job_runs_again() {
    let (_, events) =
        run(&room(), &script(12.0, &["at = 5, at-speed = true, do = 'freeze'", "at = 8, do = 'reset'"]), 0);
    assert_eq!(events.modes().last(), Some(&Mode::Running));
}

#[test]
fn the_force_on_the_tool_is_estimated() {
    let (cell, push) = (room(), "at = 5, at-speed = true, do = 'contact', force = [3000, 3000]");
    let (mut world, mut greatest) =
        (World::new(&cell, &script(8.0, &[push]), Guarding::Full, 0).unwrap(), 0.0_f64);
    while !world.is_over() {
        world.step(&mut ());
        let force = world.supervisor().unwrap().status().tool_force(&cell).unwrap_or_default();
        greatest = greatest.max(force.iter().map(|part| part * part).sum::<f64>().sqrt());
    }
    assert!((2400.0..3600.0).contains(&greatest), "{greatest}");
}
