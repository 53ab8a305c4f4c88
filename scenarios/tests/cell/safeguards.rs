//! Safety inputs and outputs, and switched zones, on the simulated cell.

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{NmtCommand, Object, SdoRequest};
use armwarden_canbridge::family::DriveMode;
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_scenarios::{Action, Fate, Guarding, Input, Job, Network, Script, World};
use armwarden_supervisor::trajectory::{Phase, Waypoint};
use armwarden_supervisor::{
    Cause, Event, Level, Memory, Mode, Order, Output, ProtectiveStop, Status, Supervisor, stopping,
};

use crate::bench::Bench;
use crate::{Events, edited, heavy7, people, run, script};

const DOOR: usize = 0;
const SHUTTER: usize = 2;
const AT_REST: usize = 0;
const REDUCED: usize = 1;
const HEALTHY: usize = 2;
const CLEAR: usize = 3;

pub fn with_input(input: Input, mut script: Script) -> Script {
    (script.input, script.network) =
        (Some(input), (input == Input::Trajectories).then(|| Network::every(0.02)));
    script
}

fn status(world: &World) -> Status {
    world.supervisor().unwrap().status()
}

fn speed(world: &World) -> f64 {
    world.plant().mechanism().v().iter().fold(0.0, |most, v| v.abs().max(most))
}

fn pass(world: &mut World, seconds: f64) {
    let end = world.now().as_secs_f64() + seconds;
    until(world, |world| world.now().as_secs_f64() >= end);
}

fn until(world: &mut World, is_so: impl Fn(&World) -> bool) {
    let start = world.now();
    while !is_so(world) {
        assert!((world.now() - start).as_secs() < 30, "it never came: {:?}", status(world));
        world.step(&mut ());
    }
}

/// Doing its job with this kind of `input`, and well under way.
fn at_speed(cell: &Cell, input: Input, seed: u64) -> World {
    let mut world = World::new(cell, &with_input(input, script(600.0, &[])), Guarding::Full, seed).unwrap();
    until(&mut world, |world| speed(world) > 0.4);
    world
}

fn assert_safe(world: &World) {
    assert_eq!((&world.plant().ruling().breach, status(world).cause), (&None, None));
    assert_eq!(status(world).counters.violations, 0);
}

#[test]
fn an_input_reaches_the_drives_as_braking_within_two_cycles() {
    let reducing =
        edited(people(), "zones-while-low = [\"the hand-over station\"]", "function = \"reduced-speed\"");
    let reducing = edited(reducing, "keep = \"out\"\n", "");
    for input in [Input::Setpoints, Input::Targets, Input::Trajectories] {
        for (cell, number) in [(people(), DOOR), (reducing.clone(), SHUTTER)] {
            let [mut free, mut stopped] = [(); 2].map(|()| at_speed(&cell, input, 1));
            // It changes just after a SYNC has sampled it.
            stopped.plant_mut().set_input(number, [false; 2]);
            let mut gaps = (0..12).map(|_| {
                free.step(&mut ());
                stopped.step(&mut ());
                let [free, stopped] = [&free, &stopped].map(|world| status(world).sent());
                free.iter().zip(stopped).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
            });
            assert_eq!(gaps.next(), Some(0.0));
            assert!(gaps.next() > Some(0.0), "{input:?}, input {number}");
            assert!(gaps.last() > Some(1e-4) && speed(&stopped) < speed(&free), "{input:?}, input {number}");
        }
    }
}

#[test]
fn a_door_stops_every_kind_of_planner_in_every_mode_with_no_latch_and_the_torque_on() {
    let modes = DriveMode::CIA_402
        .map(|mode| edited(people(), "mode = \"csp\"", &format!("mode = {:?}", mode.name())));
    for (cell, input) in itertools::iproduct!(&modes, [Input::Setpoints, Input::Targets, Input::Trajectories])
    {
        println!("{input:?} in {}", cell.drives.mode);
        let mut world = at_speed(cell, input, 2);
        world.act(&Action::Open { input: None, seconds: [3.0; 2], stuck: false });
        pass(&mut world, 2.0);
        world.act(&Action::Restart {});
        pass(&mut world, 0.5);
        assert_eq!(status(&world).safeguards.stop, Some(ProtectiveStop::Input(DOOR)));
        pass(&mut world, 1.5);
        let held = status(&world);
        assert_eq!((held.safeguards.stop, held.speed_scale), (Some(ProtectiveStop::AwaitingRestart), 0.0));
        assert!(held.joints.iter().all(|joint| joint.is_powered()) && speed(&world) < 0.005);
        world.act(&Action::Restart {});
        until(&mut world, |world| speed(world) > 0.2);
        assert_safe(&world);
    }
}

#[test]
fn nothing_is_enabled_at_power_on_until_the_operator_restarts() {
    let mut world = at_speed(&people(), Input::Trajectories, 3);
    world.order(Order::Exit);
    until(&mut world, |world| world.supervisor().unwrap().may_exit());
    world.restart(Memory::Clear);
    pass(&mut world, 3.0);
    assert_eq!(status(&world).safeguards.stop, Some(ProtectiveStop::AwaitingRestart));
    assert!(status(&world).joints.iter().all(|joint| !joint.is_powered()));
    world.act(&Action::Restart {});
    until(&mut world, |world| speed(world) > 0.2);
}

#[test]
fn a_door_that_restarts_itself_needs_no_operator() {
    let cell = edited(people(), "\"protective-stop\"", "\"protective-stop\"\nrestart = \"automatic\"");
    let mut script = script(6.0, &["at = 1, at-speed = true, do = 'open', seconds = [2, 2]"]);
    script.expect.resumes = true;
    run(&cell, &with_input(Input::Trajectories, script), 4);
}

#[test]
fn a_stuck_contact_holds_the_arm_until_both_channels_have_been_low() {
    let mut world = at_speed(&people(), Input::Trajectories, 5);
    world.act(&Action::Open { input: None, seconds: [1.0; 2], stuck: true });
    pass(&mut world, 2.0);
    world.act(&Action::Restart {});
    pass(&mut world, 1.0);
    assert_eq!(status(&world).safeguards.inputs[DOOR], Level::Discrepant);
    assert!(speed(&world) < 0.005 && !world.plant().output(HEALTHY));
    world.act(&Action::Open { input: None, seconds: [0.1; 2], stuck: false });
    pass(&mut world, 0.2);
    world.act(&Action::Restart {});
    until(&mut world, |world| speed(world) > 0.2 && world.plant().output(HEALTHY));
    assert_safe(&world);
}

#[test]
fn an_antivalent_door_is_closed_while_its_contacts_differ() {
    let cell = edited(people(), "bits = [0, 1]", "bits = [0, 17]\nantivalent = true");
    run(&cell, &Script::load("door").unwrap(), 6);
}

#[test]
fn a_node_that_drops_off_the_bus_stops_the_arm_and_is_set_up_again() {
    let cell =
        edited(people(), "zones-while-low = [\"the hand-over station\"]", "function = \"reduced-speed\"");
    let mut world = at_speed(&edited(cell, "keep = \"out\"\n", ""), Input::Trajectories, 7);
    world.act(&Action::CutIo { seconds: 3.0 });
    pass(&mut world, 2.5);
    let safeguards = status(&world).safeguards;
    assert!(safeguards.inputs.iter().all(|&level| level == Level::Stale) && safeguards.reduced);
    assert!(safeguards.node_fault.is_some() && (0..4).all(|output| !world.plant().output(output)));
    until(&mut world, |world| status(world).safeguards.stop == Some(ProtectiveStop::AwaitingRestart));
    world.act(&Action::Restart {});
    until(&mut world, |world| speed(world) > 0.2 && world.plant().output(HEALTHY));
    assert_safe(&world);
}

#[test]
fn the_enabling_switch_moves_the_arm_only_while_it_is_held_and_at_reduced_speed() {
    let mut world = at_speed(&people(), Input::Trajectories, 8);
    world.act(&Action::Open { input: None, seconds: [60.0; 2], stuck: false });
    pass(&mut world, 2.0);
    let before = status(&world).sent();
    world.act(&Action::Press { input: None, seconds: [3.0; 2], stuck: false });
    pass(&mut world, 2.9);
    assert!(speed(&world) > 0.02 && world.plant().output(REDUCED) && status(&world).sent() != before);
    pass(&mut world, 0.6);
    assert!(speed(&world) < 0.005 && world.plant().output(AT_REST));
    assert!((0.3..=1.0).contains(&world.plant().ruling().peak_tool_speed), "{:?}", world.plant().ruling());
    assert_safe(&world);
}

/// A trajectory whose first two joints go half round a circle.
fn arc(from: Joints) -> Vec<Waypoint> {
    let waypoint = |n: u32| {
        let (share, mut q) = (f64::from(n) / 300.0, from);
        let angle = std::f64::consts::PI * share * share * (3.0 - 2.0 * share);
        (q[0], q[1]) = (q[0] + 0.5 * (1.0 - angle.cos()), q[1] + 0.5 * angle.sin());
        Waypoint { t: 4.0 * share, q, v: None, a: None }
    };
    (0..=300).map(waypoint).collect()
}

#[test]
fn after_a_restart_the_arm_goes_back_to_a_curved_path_and_follows_the_rest_of_it() {
    for opens_at in [1.0, 1.7, 2.4] {
        let script = with_input(Input::Trajectories, Script::plain(Job::Stand, 600.0));
        let mut world = World::new(&people(), &script, Guarding::Full, 9).unwrap();
        until(&mut world, |world| status(world).mode == Mode::Running);
        pass(&mut world, 2.0);
        let from = status(&world).sent();
        let off_path = |world: &World| {
            let q = status(world).sent();
            ((q[0] - from[0] - 0.5).hypot(q[1] - from[1]) - 0.5).abs()
        };
        world.uploader().unwrap().submit(&arc(from));
        pass(&mut world, opens_at);
        world.act(&Action::Open { input: None, seconds: [0.1; 2], stuck: false });
        pass(&mut world, 2.0);
        assert_eq!(status(&world).trajectory.unwrap().phase, Phase::Paused);
        let left_by = off_path(&world);
        assert!(left_by > 0.005, "the stop is straight, and this is to test the way back");

        world.act(&Action::Restart {});
        let paused_at = status(&world).trajectory.unwrap().played;
        while !world.uploader().unwrap().is_idle() {
            world.step(&mut ());
            let is_back = status(&world).trajectory.unwrap().played > paused_at;
            assert!(off_path(&world) < if is_back { 0.002 } else { left_by + 1e-4 }, "{}", off_path(&world));
        }
        assert_eq!(world.uploader().unwrap().fates.last().unwrap().1, Fate::Ended(Phase::Done));
        assert_safe(&world);
    }
}

fn open_the_shutter(world: &mut World, seconds: f64) {
    world.act(&Action::Open {
        input: Some("the station's shutter".into()),
        seconds: [seconds; 2],
        stuck: false,
    });
}

#[test]
fn the_arm_waits_short_of_a_zone_that_is_switched_on_and_goes_on_when_it_is_off() {
    for input in [Input::Setpoints, Input::Targets, Input::Trajectories] {
        println!("{input:?}");
        let mut world = at_speed(&people(), input, 10);
        until(&mut world, |world| !world.plant().output(CLEAR));
        until(&mut world, |world| world.plant().output(CLEAR));
        pass(&mut world, 0.5);
        open_the_shutter(&mut world, 14.0);
        let end = world.now().as_secs_f64() + 13.9;
        while world.now().as_secs_f64() < end {
            world.step(&mut ());
            // A stream is stopped at the very margin, and then sinks into its brakes.
            assert!(world.plant().output(CLEAR) || input == Input::Setpoints, "{:?}", status(&world));
        }
        if input == Input::Trajectories {
            let why = status(&world).restraint(&people());
            assert_eq!(why.as_deref(), Some("waiting for the hand-over station to be switched off"));
        }
        assert!(world.plant().ruling().least_clearance_m.is_some_and(|metres| metres > 0.0));
        until(&mut world, |world| !world.plant().output(CLEAR));
        assert_safe(&world);
    }
}

#[test]
fn a_zone_that_is_switched_on_around_the_arm_shuts_it_down_and_it_backs_out_slowly_after_the_reset() {
    let mut world = at_speed(&people(), Input::Trajectories, 11);
    until(&mut world, |world| !world.plant().output(CLEAR));
    until(&mut world, |world| speed(world) < 0.01);
    open_the_shutter(&mut world, 100.0);
    pass(&mut world, 0.01);
    assert!(matches!(status(&world).cause, Some(Cause::OutsideLimits { .. })), "{:?}", status(&world).cause);
    until(&mut world, |world| status(world).mode == Mode::Latched);
    pass(&mut world, 0.5);
    assert!(world.plant().output(AT_REST) && !world.plant().output(CLEAR) && !world.plant().output(HEALTHY));

    let mut script = with_input(Input::Trajectories, Script::plain(Job::Stand, 600.0));
    script.start = Some(status(&world).sent()[..7].to_vec());
    let flat = edited(
        people(),
        "[0.8, 0.8, 2.4]\nxyz = [1.6, -2.0, -0.3]",
        "[1.6, 1.6, 2.0]\nxyz = [1.6, -2.0, -0.1]",
    );
    let mut world = World::new(&flat, &script, Guarding::Full, 11).unwrap();
    until(&mut world, |world| status(world).mode == Mode::Running);
    open_the_shutter(&mut world, 100.0);
    until(&mut world, |world| status(world).mode == Mode::Latched);
    world.order(Order::Reset);
    until(&mut world, |world| status(world).mode == Mode::Running);
    pass(&mut world, 2.0);
    let lift = |world: &mut World, angle| {
        let [from, mut to] = [status(world).sent(); 2];
        to[1] += angle;
        let way = [(0.0, from), (8.0, to)].map(|(t, q)| Waypoint { t, q, v: None, a: None });
        world.uploader().unwrap().submit(&way);
    };
    lift(&mut world, -0.5);
    until(&mut world, |world| status(world).trajectory.is_some_and(|it| it.phase == Phase::Aborted));
    lift(&mut world, 0.5);
    until(&mut world, |world| world.plant().output(CLEAR));
    assert_eq!(status(&world).cause, None);
}

#[test]
fn a_slow_zone_holds_only_while_it_is_switched_on() {
    let zone = "[[zone]]\nname = \"the aisle\"\nspeed = 0.3\nradius = 9.0\n\n[[input]]";
    let cell = edited(
        edited(people(), "[[input]]", zone),
        "while-low = [\"the hand-over station\"]",
        "while-low = [\"the aisle\"]",
    );
    let mut world = at_speed(&edited(cell, "keep = \"out\"\n", ""), Input::Trajectories, 12);
    open_the_shutter(&mut world, 8.0);
    pass(&mut world, 7.9);
    assert!((0.3..=1.0).contains(&world.plant().ruling().peak_tool_speed), "{:?}", world.plant().ruling());
    until(&mut world, |world| speed(world) > 0.4);
    assert_safe(&world);
}

#[test]
fn no_output_vouches_for_what_is_not_so() {
    let (cell, mut seen) = (people(), [[false; 2]; 2]);
    let (mut world, station) =
        (at_speed(&cell, Input::Trajectories, 13), &cell.geometry.as_ref().unwrap().zones[0].zone);
    for cycle in 0..4000 {
        if cycle == 3000 {
            world.act(&Action::Open { input: None, seconds: [9.0; 2], stuck: false });
        }
        world.step(&mut ());
        let [at_rest, clear] = [AT_REST, CLEAR].map(|output| world.plant().output(output));
        assert!(!at_rest || speed(&world) < 0.005);
        let ends = [
            *world.plant().mechanism().q(),
            std::array::from_fn(|j| status(&world).joints.get(j).map_or(0.0, |it| it.stop)),
        ];
        assert!(!clear || ends.iter().all(|q| station.distance(cell.tool_at(q)) > 0.0));
        assert!(world.plant().output(HEALTHY) && !world.plant().output(REDUCED));
        (seen[0][usize::from(at_rest)], seen[1][usize::from(clear)]) = (true, true);
    }
    assert_eq!(seen, [[true; 2]; 2]);
}

#[test]
fn the_outputs_fall_when_the_host_or_the_supervisor_dies() {
    let mut world = at_speed(&people(), Input::Trajectories, 14);
    assert!(world.plant().output(HEALTHY));
    world.act(&Action::Stall { seconds: 1.0 });
    pass(&mut world, people().drives.watchdog.as_secs_f64() + 0.01);
    assert!((0..4).all(|output| !world.plant().output(output)));

    let mut world = at_speed(&people(), Input::Trajectories, 14);
    world.act(&Action::Crash {});
    pass(&mut world, 0.02);
    assert!(!world.plant().output(HEALTHY) && !world.plant().output(CLEAR));
    until(&mut world, World::is_over);
    pass(&mut world, 0.2);
    assert!((0..4).all(|output| !world.plant().output(output)));
}

#[test]
fn a_door_that_opens_while_the_standby_has_the_arm_is_not_forgotten() {
    let mut world = at_speed(&people(), Input::Trajectories, 15);
    world.act(&Action::Suspend { seconds: 0.012 });
    pass(&mut world, 1.0);
    assert_eq!(status(&world).safeguards.stop, None);

    world.act(&Action::Suspend { seconds: 0.04 });
    pass(&mut world, 0.012);
    world.act(&Action::Open { input: None, seconds: [0.008; 2], stuck: false });
    pass(&mut world, 2.0);
    assert_eq!(status(&world).safeguards.stop, Some(ProtectiveStop::AwaitingRestart));
    assert_safe(&world);
}

#[test]
fn no_frame_of_the_planner_reaches_a_safety_node_and_another_masters_stops_the_arm() {
    use armwarden_supervisor::Input::{Drives, Planner};
    let frames = [
        Frame::new(0x220, &[0xFF; 8]),
        SdoRequest::Write(Object::new(0x6002, 1), 0xFF_u8.into()).frame(32),
        SdoRequest::Write(Object::new(0x1016, 1), 0_u32.into()).frame(32),
        SdoRequest::Write(Object::new(0x1017, 0), 0_u16.into()).frame(32),
        NmtCommand::ResetNode.frame(32),
        NmtCommand::Stop.frame(0),
    ];
    for frame in frames {
        let (mut supervisor, mut events) = (Supervisor::new(&people(), Memory::Clear), Vec::new());
        supervisor.handle(Default::default(), &Planner(frame.clone()), &mut |output| {
            assert!(!matches!(output, Output::Drives(_)), "{frame:?}");
        });
        supervisor.handle(Default::default(), &Drives(frame.clone()), &mut |output| events.push(output));
        assert!(events.contains(&Output::Event(Event::Shutdown(Cause::ForeignCommand { id: frame.id }))));
    }
}

#[test]
fn a_node_with_only_outputs_is_started_again_after_a_stall_and_missed_when_it_is_gone() {
    let cell = edited(people(), "node = 32\nbits = [0]\n", "node = 33\nbits = [0]\n");
    let mut world = at_speed(&cell, Input::Trajectories, 17);
    world.act(&Action::Stall { seconds: 0.1 });
    until(&mut world, |world| world.plant().output(AT_REST));

    let mut supervisor = world.supervisor().unwrap().clone();
    let events = (0..600).flat_map(|_| {
        let mut outputs = Vec::new();
        supervisor
            .handle(world.now(), &armwarden_supervisor::Input::Tick, &mut |output| outputs.push(output));
        outputs
    });
    assert!(events.collect::<Vec<_>>().contains(&Output::Drives(NmtCommand::Stop.frame(33))));
}

#[test]
fn reduced_speed_in_an_approach_is_no_violation() {
    let mut bench = Bench::cold(&edited(heavy7(), "[planner]\n", "[planner]\napproach-speed = 0.5\n"), true);
    let counts = bench.counts(1, 2.0).to_le_bytes();
    bench.rewrite(0x201, move |frame| frame.data[2..6].copy_from_slice(&counts));
    bench.enable();
    bench.run(1.0);
    assert_eq!(bench.mode(), Mode::Approaching);
    bench.order(Order::Reduce(true));
    bench.run(2.0);
    assert_eq!((bench.violations(), bench.cause()), (0, None), "{:#?}", bench.log());
    let tool = |bench: &Bench| bench.cell.model.link_pose(bench.cell.tool, &bench.pose()).translation.vector;
    let before = tool(&bench);
    bench.run(1.0);
    let metres = (tool(&bench) - before).norm();
    assert!((0.1..0.25).contains(&metres), "the tool went {metres} m in a second");
}

#[test]
fn the_log_tells_of_the_door_and_of_the_restart() {
    let script = script(5.0, &["at = 1, do = 'open', seconds = [1, 1]", "at = 3, do = 'restart'"]);
    let (outcome, Events(events)) = run(&people(), &with_input(Input::Trajectories, script), 16);
    let lines: Vec<_> = events.iter().map(|event| event.describe(&people())).collect();
    let expected = [
        "the door is low",
        "protective stop: the door is not high",
        "the door is high",
        "protective stop: see that nobody is in the cell, and run `armwarden restart`",
        "the operator asked for a restart",
        "the protective stop has ended",
    ];
    assert!(lines.ends_with(&expected.map(String::from)), "{lines:#?}");
    assert!(outcome.ruling.longest_protective_stop_s.unwrap() < stopping::protective_stop_time(&people()));
}
