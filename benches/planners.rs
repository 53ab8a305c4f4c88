//! Times the check of a trajectory and a step of target following. `benches/planners.py` runs it beside its peers.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use armwarden_config::{Cell, Loads};
use armwarden_supervisor::network::{Message, Setpoint};
use armwarden_supervisor::settings::PlannerInput;
use armwarden_supervisor::trajectory::{Plan, Waypoint};
use armwarden_supervisor::{DryRun, Rules};
use armwarden_tables::{JointLog, Sample};

const ROUNDS: usize = 21;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let [kind, cell, file] = &arguments[..] else {
        println!("usage: cargo bench --bench planners -- trajectory|targets CELL FILE.csv");
        return Ok(());
    };
    let cell = Cell::load(cell)?;
    let samples = JointLog::open(file, &cell.joint_names())?.collect::<Result<Vec<_>, _>>()?;
    let waypoint = |it: &Sample| Some(Waypoint { t: it.t, q: it.command?, v: it.speed, a: it.acceleration });
    let waypoints =
        samples.iter().map(waypoint).collect::<Option<Vec<_>>>().context("a row has no command")?;
    let time = if kind == "targets" { target_step } else { trajectory_check };
    let mut seconds = (0..ROUNDS).map(|_| time(&cell, &waypoints)).collect::<Result<Vec<_>>>()?;
    seconds.sort();
    println!("{}", seconds[ROUNDS / 2].as_secs_f64());
    Ok(())
}

fn trajectory_check(cell: &Cell, waypoints: &[Waypoint]) -> Result<Duration> {
    let (rules, start) = (Rules::new(cell), Instant::now());
    black_box(Plan::new(&rules, waypoints, &waypoints[0].q, Loads::default()))
        .map_err(|it| anyhow!(it.describe(cell)))?;
    Ok(start.elapsed())
}

/// The mean of a cycle: judging and taking in any target that has come, and the next position of each joint.
fn target_step(cell: &Cell, targets: &[Waypoint]) -> Result<Duration> {
    let mut cell = cell.clone();
    cell.planner.input = PlannerInput::Targets;
    let mut run = DryRun::new(&cell, &targets[0].q, Some(cell.cycle)).map_err(|it| anyhow!("{it}"))?;
    let (mut cycles, start) = (0, Instant::now());
    for (seq, &Waypoint { t, q, .. }) in (0..).zip(targets) {
        while (cell.cycle * cycles).as_secs_f64() < t {
            black_box(run.propose());
            cycles += 1;
        }
        run.take(&Message::Setpoint(Setpoint { seq, t, q, claims: Default::default() }))
            .map_err(|it| anyhow!("{it}"))?;
    }
    Ok(start.elapsed() / cycles)
}
