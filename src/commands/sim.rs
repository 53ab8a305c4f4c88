//! `sim`: the simulated arm or planner as a process of its own, on a real bus and the real clock.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use armwarden_canbridge::bus::BusAddress;
use armwarden_config::Cell;
use armwarden_scenarios::{Job, Planner, Rig, Ruling, Script};
use serde::Serialize;

use crate::live::{Deadline, Interrupt, Link};
use crate::output::{Finding, Format, note};

/// The simulated arm steps with each SYNC. After this many cycles without one, it steps by the clock.
/// Cycles count only while this process runs: a stall of the whole host stalls the arm's time too.
const CYCLES_WITHOUT_SYNC: u32 = 3;
/// How long the planner waits for drives to answer and enable.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Subcommand)]
pub enum Command {
    /// CiA 402 drives on the simulated arm, until interrupted; then the referee reports
    Drives(Args),
    /// A CANopen master that runs a job; it ends with the job, or at a shutdown
    Planner {
        #[command(flatten)]
        args: Args,
        /// A scenario whose job and injections to follow [default: pick and place, with no attack]
        #[arg(long, value_name = "NAME-OR-FILE")]
        scenario: Option<String>,
    },
    /// Write the plans of healthy runs of a scenario's job as logs, to learn from
    Logs(super::sim_logs::Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// can0, socketcand://HOST:PORT/NAME or socketcand-listen://HOST:PORT
    #[arg(long)]
    bus: BusAddress,
    /// The seed of the arm's masses and noise, or of the job and the attack
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// End after this long; the planner finishes its move first
    #[arg(long, value_parser = seconds)]
    seconds: Option<f64>,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.0..=1e9).contains(seconds))
        .ok_or("it must be a number from 0 to 1e9")
}

#[derive(Serialize)]
struct DrivesReport {
    #[serde(flatten)]
    ruling: Ruling,
    positions: Vec<f64>,
}

#[derive(Serialize)]
struct PlannerReport {
    job_s: f64,
    /// The drives, or the supervisor in their place, reported a fault, or the bus went down.
    stopped: bool,
}

pub fn run(command: Command, format: Format) -> Result<Finding> {
    match command {
        Command::Logs(args) => super::sim_logs::run(&args, format),
        Command::Drives(args) => drives(&args, format),
        Command::Planner { args, scenario } => planner(&args, scenario.as_deref(), format),
    }
}

fn drives(args: &Args, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.cell)?;
    let mut rig = Rig::new(&cell, &cell.home(), args.seed);
    let interrupt = Interrupt::catch()?;
    let mut link = Link::open(&args.bus)?;
    note(&format!("simulating the drives of {} on {}", cell.name, link.address()));
    rig.start(&mut |frame| link.send(frame));

    let end = args.seconds.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
    let (mut cycle_end, mut quiet_cycles) = (Instant::now(), CYCLES_WITHOUT_SYNC);
    while !interrupt.came() && end.is_none_or(|end| Instant::now() < end) {
        Link::wait([&mut link], cycle_end);
        link.allow(cell.cycle);
        while let Some(frame) = link.receive() {
            if rig.handle_frame(&frame, &mut |frame| link.send(frame)) {
                (cycle_end, quiet_cycles) = (Instant::now() + cell.cycle, 0);
            }
        }
        if Instant::now() >= cycle_end {
            (cycle_end, quiet_cycles) = (Instant::now() + cell.cycle, quiet_cycles.saturating_add(1));
            if quiet_cycles >= CYCLES_WITHOUT_SYNC {
                rig.idle(&mut |frame| link.send(frame));
            }
        }
    }
    let positions = rig.mechanism().q()[..cell.joints.len()].to_vec();
    format.print(&DrivesReport { ruling: rig.ruling().clone(), positions })?;
    Ok(Finding::when(rig.ruling().breach.is_some()))
}

fn planner(args: &Args, scenario: Option<&str>, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.cell)?;
    let script = scenario.map_or(Ok(Script::plain(Job::PickAndPlace, f64::INFINITY)), Script::load)?;
    if let Some(injection) = script.inject.iter().find(|injection| !injection.action.is_the_planners()) {
        bail!("a planner by itself cannot see to it that {}; use `armwarden scenario run`", injection.action);
    }
    let seconds = args.seconds.unwrap_or(script.seconds);
    let mut planner = Planner::new(&cell, &script, args.seed);
    let interrupt = Interrupt::catch()?;
    let mut link = Link::open(&args.bus)?;
    note(&format!("simulating the planner of {} on {}", cell.name, link.address()));

    let started = Instant::now();
    let mut deadline = Deadline::now();
    let mut stopped = false;
    while !planner.routine.has_finished() && !stopped {
        Link::wait([&mut link], deadline.instant());
        while let Some(frame) = link.receive() {
            planner.handle_frame(&frame, &mut |frame| link.send(frame));
        }
        if deadline.missed(cell.cycle).is_none() {
            continue;
        }
        deadline.advance(cell.cycle);
        link.allow(cell.cycle);
        if let Some(action) = planner.cycle(&mut |frame| link.send(frame)).began {
            note(&format!("{:8.3} s  {action}", planner.routine.job_time()));
        }
        if interrupt.came() || planner.routine.job_time() >= seconds {
            planner.routine.finish();
        }
        let waiting = planner.routine.job_time() == 0.0;
        let out_of_patience = waiting && started.elapsed() > PATIENCE;
        stopped = (planner.sees_fault() || link.traffic().down) && (!waiting || out_of_patience);
        ensure!(
            stopped || !out_of_patience,
            "the drives on {} did not enable in {PATIENCE:?}; start `armwarden run` and the drives first",
            args.bus
        );
    }
    format.print(&PlannerReport { job_s: planner.routine.job_time(), stopped })?;
    Ok(Finding::when(stopped))
}

impl fmt::Display for DrivesReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Ruling { breach, peak_speed, peak_effort } = &self.ruling;
        let (speed, effort) = (100.0 * peak_speed, 100.0 * peak_effort);
        writeln!(f, "The arm reached {speed:.0} % of a speed limit and {effort:.0} % of an effort limit.")?;
        breach.iter().try_for_each(|breach| writeln!(f, "UNSAFE: {breach}"))
    }
}

impl fmt::Display for PlannerReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let end = if self.stopped { "was stopped by a fault (see `armwarden status`)" } else { "finished" };
        write!(f, "The job {end} after {:.1} s.", self.job_s)
    }
}
