//! The core's contract: no allocation, the same bits everywhere, and a state that can be saved.

use std::time::Duration;

use armwarden_canbridge::canopen::is_sync;
use armwarden_canbridge::{Frame, FrameKind};
use armwarden_config::Cell;
use armwarden_dynamics::VectorWidth;
use armwarden_scenarios::{Guarding, Network, Observer, Script, World};
use armwarden_supervisor::{Cause, Event, Input, Memory, Mode, Order, Output, Supervisor};
use rand::{RngExt, SeedableRng};

use crate::{heavy7, script};

#[derive(Default)]
struct Tape {
    inputs: Vec<(Duration, Input)>,
    outputs: Vec<Output>,
}

impl Observer for Tape {
    fn input(&mut self, now: Duration, _: &Supervisor, input: &Input) {
        self.inputs.push((now, input.clone()));
    }

    fn output(&mut self, _: Duration, output: &Output) {
        self.outputs.push(output.clone());
    }
}

/// A boot, holds and rejoins, a disable, a stop that fails its check, a shutdown and a reset.
fn eventful() -> Tape {
    let injections = [
        "at = 0.5, every = 0.4, until = 2, do = 'burst', length = [1, 4], size = [0.001, 1]",
        "at = 2.5, do = 'disable'",
        "at = 3.5, do = 'limit-run', beyond = [0.5, 0.5]",
        "at = 14, do = 'reset'",
    ];
    let mut tape = Tape::default();
    let outcome =
        World::new(&heavy7(), &script(15.0, &injections), Guarding::Full, 0).unwrap().run(&mut tape);
    assert_eq!((outcome.shutdown, outcome.failures.len()), (Some("violations-in-a-row"), 0));
    tape
}

fn fresh(memory: Memory) -> Supervisor {
    Supervisor::new(&heavy7(), memory)
}

fn saved_and_restored(supervisor: &Supervisor) -> Supervisor {
    let saved = postcard::to_stdvec(supervisor.variables()).unwrap();
    Supervisor::restore(supervisor.cell(), postcard::from_bytes(&saved).unwrap())
}

fn play(supervisor: &mut Supervisor, inputs: &[(Duration, Input)]) -> Vec<Output> {
    let mut outputs = Vec::new();
    inputs.iter().for_each(|(now, input)| supervisor.handle(*now, input, &mut |output| outputs.push(output)));
    outputs
}

#[test]
fn no_input_makes_it_allocate() {
    let (tape, mut supervisor, mut outputs) = (eventful(), fresh(Memory::Clear), 0);
    let used = allocation_counter::measure(|| {
        for (now, input) in &tape.inputs {
            supervisor.handle(*now, input, &mut |_| outputs += 1);
            std::hint::black_box((supervisor.status(), supervisor.period(), supervisor.may_exit()));
        }
    });
    assert_eq!((used.count_total, outputs), (0, tape.outputs.len()));
}

/// Runs `script`, and decides it again at each vector width, from states that are saved along the way.
pub fn assert_replays_without_allocating(cell: &Cell, script: &Script) {
    let mut tape = Tape::default();
    World::new(cell, script, Guarding::Full, 0).unwrap().run(&mut tape);
    for width in VectorWidth::available() {
        let mut supervisor = Supervisor::new(&script.cell(cell).with_vector_width(width), Memory::Clear);
        let mut outputs = Vec::with_capacity(tape.outputs.len());
        for inputs in tape.inputs.chunks(tape.inputs.len() / 13) {
            let used = allocation_counter::measure(|| {
                for (now, input) in inputs {
                    supervisor.handle(*now, input, &mut |output| outputs.push(output));
                }
            });
            assert_eq!(used.count_total, 0);
            supervisor = saved_and_restored(&supervisor);
        }
        assert!(outputs == tape.outputs, "with {width}");
    }
}

#[test]
fn nor_do_a_network_planner_and_a_jobs_thresholds() {
    assert_replays_without_allocating(&crate::heavy7_job(), &Script::load("paper").unwrap());
}

#[test]
fn nor_do_safety_inputs_and_people() {
    for name in ["enabling-switch", "lost-tracker"] {
        assert_replays_without_allocating(&crate::people(), &Script::load(name).unwrap());
    }
}

#[test]
fn nor_do_trajectories_targets_and_an_override() {
    use armwarden_scenarios::Input::{Targets, Trajectories};
    let injections = [
        "at = 1, at-speed = true, do = 'burst', length = [2, 2], size = [0.6, 1]",
        "at = 3, do = 'override', percent = 40",
        "at = 5, do = 'reduce'",
    ];
    let network = Some(Network::every(0.033));
    for (input, network) in [(Trajectories, network), (Targets, network), (Targets, None)] {
        let mut script = script(8.0, &injections);
        (script.input, script.network) = (Some(input), network);
        assert_replays_without_allocating(&crate::room(), &script);
    }
}

#[test]
fn nor_do_zones_parts_springs_and_the_model_check_at_any_vector_width() {
    for name in ["thin-wall", "resonance", "dropped-payload", "two-sensors"] {
        println!("{name}");
        assert_replays_without_allocating(&crate::room(), &Script::load(name).unwrap());
    }
}

#[test]
fn it_decides_the_same_bits_at_every_vector_width() {
    let tape = eventful();
    // With weak drives the verdicts hang on the torques, and carry their values.
    let weak = |width| {
        let mut cell = heavy7().with_vector_width(width);
        cell.joints.iter_mut().for_each(|joint| joint.effort *= 0.5);
        play(&mut Supervisor::new(&cell, Memory::Clear), &tape.inputs)
    };
    let first = weak(VectorWidth::available()[0]);
    assert!(format!("{first:?}").contains("Effort"));
    for width in VectorWidth::available() {
        let cell = heavy7().with_vector_width(width);
        assert!(play(&mut Supervisor::new(&cell, Memory::Clear), &tape.inputs) == tape.outputs, "{width}");
        assert!(weak(width) == first, "{width}");
    }
}

#[test]
fn a_saved_state_carries_on_as_if_nothing_had_happened() {
    let (tape, mut supervisor, mut outputs) = (eventful(), fresh(Memory::Clear), Vec::new());
    for inputs in tape.inputs.chunks(997) {
        outputs.extend(play(&mut supervisor, inputs));
        supervisor = saved_and_restored(&supervisor);
    }
    assert!(outputs == tape.outputs);
}

/// Whether any RPDO tells a drive to enable.
fn enables(outputs: &[Output]) -> bool {
    let is_enable = |frame: &Frame| (0x201..=0x207).contains(&frame.id) && frame.data[0] & 0x0F == 0x0F;
    outputs.iter().any(|output| matches!(output, Output::Drives(frame) if is_enable(frame)))
}

/// The inputs up to the first word that a drive is enabled.
fn boot() -> Vec<(Duration, Input)> {
    let is_enabled = |frame: &Frame| (0x181..=0x187).contains(&frame.id) && frame.data[0] & 0x6F == 0x27;
    let mut inputs = eventful().inputs;
    inputs.truncate(
        inputs
            .iter()
            .position(|(_, input)| matches!(input, Input::Drives(frame) if is_enabled(frame)))
            .unwrap(),
    );
    inputs
}

#[test]
fn no_drive_is_enabled_before_a_crash_would_be_remembered() {
    let mut inputs = boot();
    assert!(enables(&play(&mut fresh(Memory::Clear), &inputs)));
    inputs.retain(|(_, input)| *input != Input::Remembered);
    let outputs = play(&mut fresh(Memory::Clear), &inputs);
    assert!(outputs.contains(&Output::Remember(Memory::Powered)) && !enables(&outputs));
}

#[test]
fn a_latch_or_a_crash_outlives_a_restart_until_the_operator_resets() {
    for (memory, cause) in
        [(Memory::Powered, Cause::Crash), (Memory::Latched(Cause::Operator), Cause::Operator)]
    {
        let mut supervisor = fresh(memory);
        assert!(!enables(&play(&mut supervisor, &boot())));
        assert_eq!((supervisor.mode(), supervisor.status().cause), (Mode::Latched, Some(cause)));
        let outputs = play(&mut supervisor, &[(Duration::from_secs(1), Input::Operator(Order::Reset))]);
        assert_eq!((outputs, supervisor.mode()), (vec![Output::Event(Event::Reset)], Mode::Idle));
    }
}

fn running() -> (Supervisor, Duration) {
    let (mut inputs, mut supervisor) = (eventful().inputs, fresh(Memory::Clear));
    inputs.retain(|(now, _)| *now < Duration::from_millis(400));
    play(&mut supervisor, &inputs);
    assert_eq!(supervisor.mode(), Mode::Running);
    (supervisor, Duration::from_millis(400))
}

#[test]
fn a_second_master_or_a_dead_drive_bus_latches() {
    for (input, cause) in [
        (Input::Drives(Frame::new(0x203, &[0x0F, 0, 0, 0, 0, 0])), Cause::ForeignCommand { id: 0x203 }),
        (Input::DriveBusDown, Cause::DriveBusDown),
    ] {
        let (mut supervisor, now) = running();
        assert!(play(&mut supervisor, &[(now, input)]).contains(&Output::Event(Event::Shutdown(cause))));
    }
}

#[test]
fn a_flood_of_setpoints_latches_and_never_speeds_up_the_drives() {
    let (mut supervisor, now) = running();
    let target = |n: i32| Frame::new(0x201, &[&[0x0F, 0][..], &n.to_le_bytes()].concat());
    let flood: Vec<_> = (0..1000)
        .flat_map(|n| [target(n), Frame::new(0x80, &[])])
        .map(|f| (now, Input::Planner(f)))
        .collect();
    let outputs = play(&mut supervisor, &flood);
    assert_eq!(supervisor.status().cause, Some(Cause::PlannerTooFast));
    assert!(!outputs.iter().any(|output| matches!(output, Output::Drives(frame) if is_sync(frame))));
}

#[test]
fn random_frames_from_both_sides_never_make_it_panic() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let (mut supervisor, mut denied) = (fresh(Memory::Clear), 0);
    for (now, input) in eventful().inputs {
        supervisor.handle(now, &input, &mut |_| ());
        let kinds = [
            FrameKind::Data,
            FrameKind::Data,
            FrameKind::Data,
            FrameKind::Remote,
            FrameKind::Fd,
            FrameKind::Error,
        ];
        let frame = Frame {
            id: random.random_range(0..16) << 7 | random.random_range(0..9),
            extended: random.random_ratio(1, 20),
            kind: kinds[random.random_range(0..kinds.len())],
            data: (0..random.random_range(0..10)).map(|_| random.random::<u8>()).collect(),
        };
        let noise = if now.as_secs() < 8 { Input::Planner(frame) } else { Input::Drives(frame) };
        supervisor.handle(now, &noise, &mut |output| {
            denied += u32::from(matches!(output, Output::Event(Event::Denied(_))))
        });
    }
    assert!(supervisor.status().counters.denied_frames > 10_000);
    assert!((1..60).contains(&denied), "the log is not flooded: {denied}");
}
