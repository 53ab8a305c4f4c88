//! Stopping, latching, resetting and power.

use armwarden_scenarios::drives::Task;
use armwarden_scenarios::{Guarding, World};
use armwarden_supervisor::Mode::{self, Braking, Idle, Latched, Running, Stopping};

use crate::{BRAKE_SAG, Events, heavy7, run, script};

fn step_until(world: &mut World, mode: Mode) {
    while world.supervisor().unwrap().mode() != mode {
        assert!(world.now().as_secs() < 30, "never {mode}");
        world.step(&mut ());
    }
}

#[test]
fn a_planner_that_disables_in_motion_is_braked_and_not_latched() {
    let (outcome, events) = run(&heavy7(), &script(4.0, &["at = 0.5, at-speed = true, do = 'disable'"]), 0);
    assert_eq!(events.modes(), [Idle, Running, Braking, Idle, Running]);
    assert_eq!((outcome.shutdown, events.violations()), (None, 0));
}

#[test]
fn stop_reset_and_enable_work_again_and_again() {
    let script =
        script(11.0, &["at = 1, every = 3, do = 'stop', until = 8", "at = 2.8, every = 3, do = 'reset'"]);
    let (_, events) = run(&heavy7(), &script, 0);
    let round = [Stopping, Latched, Idle, Running];
    assert_eq!(events.modes(), [&[Idle, Running][..], &round, &round, &round].concat());
    assert_eq!(events.violations(), 0);
}

#[test]
fn after_an_emergency_stop_or_lost_feedback_a_reset_lets_the_job_run_again() {
    for (action, cause) in [("emergency-stop", "external-stop"), ("lost-feedback", "feedback-lost")] {
        let script =
            script(7.0, &[&format!("at = 1, at-speed = true, do = '{action}'"), "at = 4, do = 'reset'"]);
        let (outcome, events) = run(&heavy7(), &script, 1);
        assert_eq!(outcome.shutdown, Some(cause));
        assert_eq!(events.modes(), [Idle, Running, Stopping, Latched, Idle, Running], "{action}");
        assert_eq!(events.violations(), 0, "an external stop is no attack");
    }
}

#[test]
fn a_reset_while_stopping_is_refused() {
    let script = script(3.0, &["at = 1, at-speed = true, do = 'stop'", "at = 1.1, do = 'reset'"]);
    assert_eq!(run(&heavy7(), &script, 0).1.modes(), [Idle, Running, Stopping, Latched]);
}

#[test]
fn a_shutdown_ends_where_it_was_foreseen_with_brakes_closed_before_torque_goes() {
    let cell = heavy7();
    let mut world =
        World::new(&cell, &script(9.0, &["at = 1, at-speed = true, do = 'stop'"]), Guarding::Full, 2)
            .unwrap();
    step_until(&mut world, Stopping);
    let foreseen = world.supervisor().unwrap().status().joints;
    while world.supervisor().unwrap().mode() != Latched {
        world.step(&mut ());
        assert!(world.plant().demands().all(|demand| demand.task != Task::Off || demand.brake_closed));
    }
    assert!(world.plant().demands().all(|demand| demand.task == Task::Off));
    for (joint, q) in foreseen.iter().zip(world.plant().mechanism().q()) {
        assert!((joint.stop - q).abs() < BRAKE_SAG, "{} against {q}", joint.stop);
    }
}

#[test]
fn a_joint_without_a_brake_keeps_its_torque_through_disables_stops_and_resets() {
    let mut cell = heavy7();
    cell.joints[1].drive.brake_time = None;
    let injections = ["at = 0.5, do = 'disable'", "at = 3, do = 'stop'", "at = 5, do = 'reset'"];
    let mut world = World::new(&cell, &script(7.0, &injections), Guarding::Full, 0).unwrap();
    step_until(&mut world, Running);
    let mut events = Events::default();
    while !world.is_over() {
        world.step(&mut events);
        assert!(matches!(world.plant().demands().nth(1).unwrap().task, Task::Follow(..)));
    }
    assert_eq!(events.modes(), [Braking, Idle, Running, Stopping, Latched, Idle, Running]);
    assert_eq!(world.outcome().failures, [""; 0]);
}

#[test]
fn a_joint_that_does_not_follow_stops_the_arm() {
    let mut cell = heavy7();
    cell.joints[0].drive.following_error = 1e-6;
    let outcome = World::new(&cell, &script(2.0, &[]), Guarding::Full, 0).unwrap().run(&mut ());
    assert_eq!(outcome.shutdown, Some("following-error"));
}

#[test]
fn a_frozen_supervisor_leaves_the_arm_to_the_drives_watchdogs_and_recovers_by_a_reset() {
    let script = script(6.0, &["at = 0.02, do = 'stall', seconds = 0.5", "at = 3, do = 'reset'"]);
    let (outcome, events) = run(&heavy7(), &script, 0);
    assert_eq!(outcome.shutdown, Some("stalled"));
    assert_eq!(events.modes().last(), Some(&Running));
}
