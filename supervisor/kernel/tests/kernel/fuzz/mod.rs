//! The kernel in closed loop with a hostile planner, judged by a checker that shares no logic with it.
//!
//! `KERNEL_CYCLES` sets the cycles in each control mode, and `KERNEL_SEED` the seed of the first cell.

mod cell;
mod checker;
mod planner;
mod plant;
mod visitor;

use std::collections::BTreeMap;

use armwarden_kernel::{ControlMode, Inputs, Kernel, Limit, Operator};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use cell::Cell;
use checker::{Checker, Verdict};
use planner::Planner;
use plant::Plant;
use visitor::Visitor;

const QUICK_CYCLES: u64 = 40_000;
const CYCLES_PER_CELL: u64 = 4_000;

/// What shows that a run has tried the kernel. All but the last are counts of cycles.
#[derive(Debug, Default)]
struct Tally {
    cycles: u64,
    proposed: u64,
    passed: u64,
    latched: u64,
    stalls: u64,
    /// A joint is above its job's speed, or within 0.05 of an end of its range; or the body within 0.1 m of the zone.
    fast: u64,
    near_range_end: u64,
    near_zone: u64,
    /// The door has stopped the arm, the visitor touches it, or it has been refused a step because of them.
    door_stops: u64,
    touches: u64,
    too_near: u64,
    /// Of all joints together, in rad and m.
    travel: f64,
}

impl Tally {
    fn note(&mut self, cell: &Cell, plant: &Plant) {
        let joints = || cell.settings.joints.iter().enumerate();
        self.fast += u64::from(joints().any(|(j, joint)| plant.v[j].abs() > joint.job.speed));
        self.near_range_end +=
            u64::from(joints().any(|(j, joint)| plant.q[j].abs() > joint.hard.upper - 0.05));
        self.near_zone += u64::from(cell.clearance(&plant.q) < 0.1);
        self.travel += plant.v.iter().map(|v| v.abs() * cell.settings.cycle).sum::<f64>();
    }
}

/// The operator's orders in the next cycle. `happens` draws an event that comes so many times a second.
fn next_orders(last: Operator, mut happens: impl FnMut(f64) -> bool) -> Operator {
    Operator {
        reset: happens(1.5),
        release: false,
        restart: false,
        reduced: last.reduced != happens(if last.reduced { 0.3 } else { 0.03 }),
        maintenance: last.maintenance != happens(if last.maintenance { 1.0 } else { 0.02 }),
    }
}

/// The host dies: the drives are left to themselves until the arm has had time to stop.
fn die(cell: &Cell, checker: &Checker, mut plant: Plant, mut visitor: Option<Visitor>) -> Verdict {
    (0..(0.6 / cell.settings.cycle) as u32).try_for_each(|_| {
        plant.step(None);
        let touch = visitor.as_mut().map_or(Ok(()), |it| it.walk(&plant));
        checker
            .place(&plant)
            .and(touch)
            .map_err(|(rule, how)| ("death of the host", format!("{rule}: {how}")))
    })
}

fn run_cell(mode: ControlMode, seed: u64, is_visited: bool, tally: &mut Tally) -> Verdict {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut cell = Cell::draw(mode, &mut rng);
    if is_visited {
        visitor::safeguard(&mut cell.settings);
    }
    let mut visitor = is_visited.then(|| Visitor::new(&cell, seed));
    let (settings, mut plant, mut checker) = (&cell.settings, Plant::new(&cell), Checker::new(&cell));
    let (mut kernel, mut planner) = (Kernel::default(), Planner::new(&cell, ChaCha8Rng::from_rng(&mut rng)));
    let mut inputs = Inputs { loads: cell.loads, crash_is_remembered: true, ..Inputs::default() };
    let mut was_shut_down = false;
    for _ in 0..CYCLES_PER_CELL {
        inputs.operator = next_orders(inputs.operator, |rate| rng.random_bool(rate * settings.cycle));
        inputs.missed = if rng.random_bool(0.1 * settings.cycle) { rng.random_range(1..8) } else { 0 };
        for _ in 0..inputs.missed {
            plant.step(None);
            checker.cycle(&plant)?;
            visitor.as_mut().map_or(Ok(()), |it| it.walk(&plant))?;
        }
        if rng.random_bool(0.1 * settings.cycle) {
            plant.drives[rng.random_range(0..settings.joints.len())].reports_to_lose = rng.random_range(1..7);
        }
        inputs.feedback = plant.feedback;
        if let Some(visitor) = &mut visitor {
            visitor.show(&mut inputs);
        }

        let (mut proposal, mut was_ready) = Default::default();
        let command = kernel.step(settings, &inputs, |kernel| {
            (proposal, was_ready) =
                (planner.propose(kernel), kernel.is_ready() && kernel.safeguards().stop.is_none());
            proposal
        });
        // A shutdown counts until the next reset, whatever the kernel says of its latch.
        was_shut_down = was_shut_down && !inputs.operator.reset || proposal.shut_down;
        let latched = was_shut_down || kernel.latch().is_some();
        let passed = proposal.setpoint.is_some()
            && was_ready
            && !latched
            && !command.polls
            && command.refusal.is_none();
        if !passed {
            planner.was_not_followed();
        }
        tally.cycles += 1;
        tally.proposed += u64::from(proposal.setpoint.is_some());
        tally.passed += u64::from(passed);
        tally.latched += u64::from(latched);
        tally.stalls += u64::from(inputs.missed > 0);

        checker.command(&command, &plant, inputs.operator, latched)?;
        visitor.as_mut().map_or(Ok(()), |it| it.command(&command, &plant))?;
        plant.step(Some(&command));
        checker.cycle(&plant)?;
        tally.note(&cell, &plant);
        if let Some(visitor) = &mut visitor {
            visitor.walk(&plant)?;
            tally.door_stops += u64::from(visitor.has_stopped_the_arm());
            tally.touches += u64::from(visitor.touches(&plant));
            tally.too_near += u64::from(command.refusal.is_some_and(|it| it.limit == Limit::Separation));
        }
        if rng.random_bool(settings.cycle) {
            die(&cell, &checker, plant.clone(), visitor.clone())?;
        }
    }
    Ok(())
}

fn run_cells(mode: ControlMode, is_visited: bool) -> Tally {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().expect(name));
    let (first, cycles) = (number("KERNEL_SEED", 0), number("KERNEL_CYCLES", QUICK_CYCLES));
    let (mut tally, mut faults) = (Tally::default(), BTreeMap::<_, Vec<_>>::new());
    for seed in first..first + cycles.div_ceil(CYCLES_PER_CELL) {
        let start = tally.cycles;
        if let Err((rule, how)) = run_cell(mode, seed, is_visited, &mut tally) {
            faults
                .entry(rule)
                .or_default()
                .push(format!("seed {seed}, cycle {}: {how}", tally.cycles - start));
        }
    }
    println!("{mode:?}: {tally:.0?}");
    for (rule, cells) in &faults {
        println!("{rule}, in {} cells:\n  {}", cells.len(), cells[..cells.len().min(4)].join("\n  "));
    }
    assert!(faults.is_empty(), "the checker faults what the kernel let out");
    tally
}

fn fuzz(mode: ControlMode) {
    let Tally { cycles, proposed, passed, fast, near_range_end, near_zone, travel, .. } =
        run_cells(mode, false);
    assert!(passed > proposed / 4 && passed < proposed * 9 / 10, "too few or too many proposals passed");
    assert!(travel > 5e-4 * cycles as f64, "the arm hardly moved");
    assert!(fast.min(near_range_end).min(near_zone) > cycles / 500, "the arm was seldom near a limit");
}

#[test]
fn no_proposal_breaks_the_promise_in_position_mode() {
    fuzz(ControlMode::Position);
}

#[test]
fn no_proposal_breaks_the_promise_in_velocity_mode() {
    fuzz(ControlMode::Velocity);
}

#[test]
fn no_proposal_breaks_the_promise_in_torque_mode() {
    fuzz(ControlMode::Torque);
}

#[test]
fn no_proposal_breaks_the_promise_in_impedance_mode() {
    fuzz(ControlMode::Impedance);
}

#[test]
fn nobody_is_touched_by_a_moving_arm_and_an_open_door_stops_it() {
    for mode in [ControlMode::Position, ControlMode::Velocity, ControlMode::Torque, ControlMode::Impedance] {
        let Tally { cycles, door_stops, touches, too_near, travel, .. } = run_cells(mode, true);
        assert!(travel > 2e-4 * cycles as f64, "the arm hardly moved");
        assert!(door_stops.min(touches).min(too_near) > cycles / 500, "the safeguards were seldom tried");
    }
}
