//! Targets, as from teleoperation or a learned policy.

use std::f64::consts::TAU;
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_scenarios::{Guarding, Input, Job, Network, Observer, Script, World};
use armwarden_supervisor::network::{Message, Refusal, Setpoint};
use armwarden_supervisor::settings::PlannerInput;
use armwarden_supervisor::trajectory::Header;
use armwarden_supervisor::{DryRun, Event, Mode, Order, Rule, Supervisor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Events, edited, heavy7, openarm, run, script};

/// A leader arm's encoders have this many counts in a turn.
const COUNTS: f64 = 4096.0;

/// Every joint sways about its home by up to `size`, with a leader arm's counts.
fn swaying(cell: &Cell, size: f64, t: f64) -> Joints {
    let mut q = cell.home();
    for (j, q) in q.iter_mut().take(cell.joints.len()).enumerate() {
        let sway = 0.5 * size * (1.0 - (TAU * (0.3 + 0.04 * j as f64) * t).cos());
        *q += (sway * COUNTS / TAU).round() * TAU / COUNTS;
    }
    q
}

/// A planner that sends `pose(t)` so often, over a network or on the bus, where each is repeated until the next.
fn streaming(
    cell: &Cell,
    period: f64,
    on_a_network: bool,
    seconds: f64,
    pose: impl Fn(f64) -> Joints,
) -> Script {
    let step = if on_a_network { period } else { cell.cycle.as_secs_f64() };
    let held = |n: u32| pose((f64::from(n) * step / period + 1e-9).floor() * period);
    let mut script = Script::plain(Job::Setpoints((0..(seconds / step) as u32).map(held).collect()), seconds);
    script.input = Some(Input::Targets);
    script.network = on_a_network.then_some(Network { jitter: 0.3 * period, ..Network::every(period) });
    script
}

/// In each cycle that follows the planner: the first joint's target, and what it was sent.
#[derive(Default)]
struct Followed(Vec<[f64; 2]>);

impl Observer for Followed {
    fn input(&mut self, _: Duration, supervisor: &Supervisor, input: &armwarden_supervisor::Input) {
        if *input == armwarden_supervisor::Input::Tick {
            let joint = supervisor.status().joints[0];
            self.0.extend(joint.commanded.map(|target| [target, joint.sent]));
        }
    }
}

fn followed(cell: &Cell, script: &Script) -> Vec<[f64; 2]> {
    let mut followed = Followed::default();
    let outcome = World::new(cell, script, Guarding::Full, 0).unwrap().run(&mut followed);
    assert_eq!((outcome.failures, outcome.shutdown), (Vec::new(), None));
    followed.0
}

#[test]
fn they_are_followed_closely_at_any_rate_on_a_network_and_on_the_bus() {
    let cell = openarm();
    for (period, on_a_network) in [(0.1, true), (0.033, true), (0.033, false), (0.1, false), (0.001, true)] {
        let followed =
            followed(&cell, &streaming(&cell, period, on_a_network, 8.0, |t| swaying(&cell, 0.6, t)));
        let furthest = followed.iter().map(|[target, sent]| (target - sent).abs()).fold(0.0, f64::max);
        // The target is up to a period old, and the arm is where the hand is now.
        assert!(
            followed.iter().any(|[_, sent]| *sent > 0.55) && furthest < 0.03 + 0.6 * period,
            "{period} s: {furthest}"
        );
    }
}

#[test]
fn those_beyond_the_limits_and_the_ranges_are_no_violation() {
    for cell in [openarm(), heavy7()] {
        let followed = followed(&cell, &streaming(&cell, 0.033, true, 8.0, |t| swaying(&cell, 4.0, t)));
        assert!(followed.iter().all(|[_, sent]| *sent <= cell.joints[0].job.upper + 1e-4));
    }
}

#[test]
fn one_in_a_wall_leaves_the_arm_short_of_it_and_it_follows_again_at_once() {
    let wall = "[[zone]]\nname = 'the wall'\nkeep = 'out'\nbox = [8, 0.2, 8]\nxyz = [0, 2, 0]\n[planner]";
    let cell = edited(heavy7(), "[planner]", wall);
    let pose = |t: f64| {
        let mut q = cell.home();
        q[0] += (0.75 * t).min(1.5).min(1.5 - 0.75 * (t - 12.0)).max(0.0);
        q
    };
    let followed = followed(&cell, &streaming(&cell, 0.033, true, 18.0, pose));
    let pushing: Vec<_> =
        followed.iter().filter(|[target, _]| *target > 1.499).map(|[_, sent]| *sent).collect();
    let waits_at = *pushing.last().unwrap();
    assert!(
        (0.3..1.2).contains(&waits_at) && pushing[500..].iter().all(|q| (q - waits_at).abs() < 1e-3),
        "{waits_at}"
    );
    let freed = followed.iter().rposition(|[target, _]| *target >= waits_at).unwrap();
    assert!(followed[freed + 50][1] < waits_at - 0.005, "{:?}", followed[freed + 50]);
    assert!(followed.last().unwrap()[1].abs() < 0.01, "{:?}", followed.last());
}

#[test]
fn four_corrupted_ones_are_ridden_through_and_five_shut_the_arm_down() {
    for network in [Some(Network::every(0.033)), Some(Network::every(0.1)), None] {
        let outcome = |count| {
            let burst = format!(
                "at = 1, at-speed = true, do = 'burst', length = [{count}, {count}], size = [0.6, 1]"
            );
            let mut script = script(4.0, &[&burst]);
            (script.network, script.input) = (network, Some(Input::Targets));
            let (outcome, events) = run(&heavy7(), &script, 0);
            (outcome.shutdown, events.violations())
        };
        assert_eq!([outcome(4), outcome(5)], [(None, 4), (Some("violations-in-a-row"), 5)], "{network:?}");
    }
}

#[test]
fn reduced_mode_and_the_override_slow_them_and_stop_only_a_timed_stream() {
    for order in [Order::Reduce(true), Order::Override(20)] {
        for (input, network) in [Input::Targets, Input::Setpoints]
            .into_iter()
            .flat_map(|it| [(it, None), (it, Some(Network::every(0.02)))])
        {
            let mut script = script(8.0, &[]);
            (script.network, script.input) = (network, Some(input));
            let (mut world, mut events) =
                (World::new(&heavy7(), &script, Guarding::Full, 0).unwrap(), Events::default());
            world.order(order);
            while !world.is_over() {
                world.step(&mut events);
            }
            let ruling = world.plant().ruling();
            assert_eq!(
                (&ruling.breach, events.violations()),
                (&None, 0),
                "{order:?} {input:?} {network:?}: {:?}",
                events.0
            );
            assert_eq!(
                events.0.contains(&Event::ProtectiveStop),
                input == Input::Setpoints,
                "{order:?} {network:?}"
            );
            assert!(!events.modes().contains(&Mode::Stopping) && ruling.excursion > 0.05);
            assert!(input == Input::Setpoints || ruling.peak_speed < 0.21);
        }
    }
}

/// Chunks of 0.4 s at 10 Hz, each sent when half of the last has been used.
fn send_chunk(run: &mut DryRun, seq: u64, t: f64, pose: impl Fn(f64) -> Joints) -> Option<Rule> {
    for t in [1.0, 2.0, 3.0, 4.0].map(|steps| t + 0.1 * steps) {
        run.take(&Message::FutureTarget { t, q: pose(t) }).unwrap();
    }
    let first = Message::Setpoint(Setpoint { seq, t, q: pose(t), claims: Default::default() });
    run.take(&first).unwrap().unwrap().violation.map(|violation| violation.rule)
}

/// The first joint's offset from its home in each cycle of 10 ms, under `targets`: when each comes, and its offset.
fn response(targets: impl IntoIterator<Item = (f64, f64)>, seconds: u32) -> Vec<f64> {
    let cell = taking_targets();
    let (mut run, home) = (DryRun::new(&cell, &cell.home(), Some(cell.cycle)).unwrap(), cell.home());
    let mut targets = (0..).zip(targets).peekable();
    let cycle = |cycle: u32| {
        while let Some((seq, (t, offset))) = targets.next_if(|(_, it)| it.0 <= 0.01 * f64::from(cycle)) {
            let mut q = home;
            q[0] += offset;
            let target = Message::Setpoint(Setpoint { seq, t, q, claims: Default::default() });
            assert_eq!(run.take(&target).unwrap().unwrap().violation, None);
        }
        run.cycle(true);
        run.view().sent[0] - home[0]
    };
    (0..100 * seconds).map(cycle).collect()
}

fn taking_targets() -> Cell {
    let mut cell = openarm();
    cell.planner.input = PlannerInput::Targets;
    cell
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).fold(0.0, f64::max)
}

#[test]
fn a_step_is_not_overshot_and_noise_is_not_magnified() {
    for rate in [10, 30, 100, 500] {
        let times = || (0..3 * rate).map(|n| f64::from(n) / f64::from(rate));
        let step = largest(response(times().map(|t| (t, if t > 1.0 { 0.05 } else { 0.0 })), 3));
        assert!((0.0499..0.056).contains(&step), "{rate} Hz: {step}");
        let mut random = ChaCha8Rng::seed_from_u64(rate as u64);
        let noise = largest(response(times().map(|t| (t, random.random_range(-0.004..0.004))), 3));
        assert!(noise < 0.008, "{rate} Hz: {noise}");
    }
}

#[test]
fn those_that_come_in_bursts_lead_the_arm_no_further_than_they_go() {
    let bursts = (0..180).map(|n| {
        (0.1 * f64::from(n / 3) + 5e-4 * f64::from(n % 3), 0.3 * (1.0 - (f64::from(n) / 15.0).cos()))
    });
    let furthest = largest(response(bursts, 6));
    assert!((0.55..0.63).contains(&furthest), "{furthest}");
}

#[test]
fn a_chunk_ends_on_its_last_target_unless_it_is_paused_or_cancelled() {
    let cell = taking_targets();
    let pose = |t: f64| cell.home().map(|q| q + 0.2 * t);
    for message in [None, Some(Message::Pause(true)), Some(Message::Cancel)] {
        let mut run = DryRun::new(&cell, &cell.home(), Some(cell.cycle)).unwrap();
        assert_eq!(send_chunk(&mut run, 0, 0.0, pose), None);
        let way = largest((0..200).map(|cycle| {
            if let Some(message) = message.as_ref().filter(|_| cycle == 10) {
                run.take(message).unwrap();
            }
            run.cycle(true);
            run.view().sent[0] - cell.home()[0]
        }));
        assert!(
            if message.is_some() { 0.005..0.06 } else { 0.0799..0.09 }.contains(&way),
            "{message:?}: {way}"
        );
    }
}

#[test]
fn a_refused_trajectory_does_not_lift_a_pause() {
    let cell = taking_targets();
    let mut run = DryRun::new(&cell, &cell.home(), Some(cell.cycle)).unwrap();
    run.take(&Message::Pause(true)).unwrap();
    assert_eq!(send_chunk(&mut run, 0, 0.0, |t| cell.home().map(|q| q + 0.2 * t)), None);
    let header = Header { number: 1, points: 4, from: 0.0, goal: cell.home() };
    assert_eq!(run.take(&Message::Trajectory(header)).err(), Some(Refusal::Kind));
    (0..200).for_each(|_| run.cycle(true));
    assert_eq!(run.view().sent, cell.home());
}

#[test]
fn a_chunk_is_followed_without_lag_and_judged_as_one() {
    let cell = taking_targets();
    let (mut run, mut furthest) = (DryRun::new(&cell, &cell.home(), Some(cell.cycle)).unwrap(), 0.0_f64);
    for cycle in 0..600_u32 {
        let t = 0.01 * f64::from(cycle);
        if cycle % 20 == 0 {
            assert_eq!(send_chunk(&mut run, cycle.into(), t, |t| swaying(&cell, 1.0, t)), None);
        }
        run.cycle(true);
        furthest = furthest.max((run.view().sent[0] - swaying(&cell, 1.0, t + 0.01)[0]).abs());
    }
    assert!(furthest < 0.012, "{furthest}");
    let spoilt = |t: f64| swaying(&cell, 1.0, t).map(|q| if t > 6.25 { q + 0.7 } else { q });
    assert_eq!(send_chunk(&mut run, 600, 6.0, spoilt), Some(Rule::Jump));
}
