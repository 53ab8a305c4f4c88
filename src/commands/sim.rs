//! `sim`: the simulated arm or planner as a process of its own, on a real bus and the real clock.

use std::fmt;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use armwarden_canbridge::bus::BusAddress;
use armwarden_config::Cell;
use armwarden_runtime::{Interrupt, Link};
use armwarden_scenarios::{Plant, Ruling, commission};
use serde::Serialize;

use crate::output::{Finding, Format, note};

/// The simulated arm steps with each cycle of commands. After this many cycles without them, it steps by the clock.
/// Cycles count only while this process runs: a stall of the whole host stalls the arm's time too.
const CYCLES_WITHOUT_SYNC: u32 = 3;

pub const COMMISSIONING_RUNS: u64 = 16;

#[derive(clap::Subcommand)]
pub enum Command {
    /// The cell's drives on the simulated arm, until interrupted; then the referee reports
    Drives {
        #[command(flatten)]
        args: Common,
        /// can0, socketcand://HOST:PORT/NAME or socketcand-listen://HOST:PORT
        #[arg(long)]
        bus: BusAddress,
    },
    /// A master on a CAN bus or a network planner that runs a job; it ends with the job, or at a shutdown
    Planner(super::sim_planner::Args),
    /// Write healthy runs of a scenario's job as logs, to learn from
    Logs(super::sim_logs::Args),
    /// Write what the monitors are shown in a scenario, as labelled tables
    Streams(super::sim_streams::Args),
    /// Print a model.json whose check fits the simulated arm, whatever its seed
    Model {
        /// A cell.toml, its folder, or a preset's name
        cell: String,
        /// How many runs of half a minute to learn from
        #[arg(long, default_value_t = COMMISSIONING_RUNS, value_parser = clap::value_parser!(u64).range(1..=1000))]
        runs: u64,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// A cell.toml, its folder, or a preset's name
    pub cell: String,
    /// The seed of the arm's masses and noise, or of the job and the attack
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// End after this long; the planner finishes its move first
    #[arg(long, value_parser = seconds)]
    pub seconds: Option<f64>,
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

pub fn run(command: Command, format: Format) -> Result<Finding> {
    match command {
        Command::Model { cell, runs } => {
            let cell = commission(&Cell::load(&cell)?, runs)?;
            std::io::stdout().write_all(cell.source.model.unwrap_or_default().as_bytes())?;
            Ok(Finding::None)
        }
        Command::Logs(args) => super::sim_logs::run(&args, format),
        Command::Streams(args) => super::sim_streams::run(&args, format),
        Command::Drives { args, bus } => drives(&args, &bus, format),
        Command::Planner(args) => super::sim_planner::run(&args, format),
    }
}

fn drives(args: &Common, bus: &BusAddress, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.cell)?;
    let mut plant = Plant::new(&cell, &cell.home(), args.seed);
    let interrupt = Interrupt::catch()?;
    let mut link = Link::open(bus)?;
    note(&format!("simulating the drives of {} on {}", cell.name, link.address()));
    plant.start(&mut |frame| link.send(frame));

    let end = args.seconds.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
    let (mut cycle_end, mut quiet_cycles) = (Instant::now(), CYCLES_WITHOUT_SYNC);
    while !interrupt.came() && end.is_none_or(|end| Instant::now() < end) {
        Link::wait([&mut link], cycle_end);
        link.allow(cell.cycle);
        while let Some(frame) = link.receive() {
            if plant.handle_frame(&frame, &mut |frame| link.send(frame)) {
                (cycle_end, quiet_cycles) = (Instant::now() + cell.cycle, 0);
            }
        }
        if Instant::now() >= cycle_end {
            (cycle_end, quiet_cycles) = (Instant::now() + cell.cycle, quiet_cycles.saturating_add(1));
            if quiet_cycles >= CYCLES_WITHOUT_SYNC {
                plant.host_is_down();
                plant.idle(&mut |frame| link.send(frame));
            }
        }
    }
    let positions = plant.mechanism().q()[..cell.joints.len()].to_vec();
    format.print(&DrivesReport { ruling: plant.ruling().clone(), positions })?;
    Ok(Finding::when(plant.ruling().breach.is_some()))
}

impl fmt::Display for DrivesReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Ruling { breach, peak_speed, peak_effort, .. } = &self.ruling;
        let (speed, effort) = (100.0 * peak_speed, 100.0 * peak_effort);
        writeln!(f, "The arm reached {speed:.0} % of a speed limit and {effort:.0} % of an effort limit.")?;
        if let Some(breach) = &breach {
            writeln!(f, "UNSAFE: {breach}")?;
        }
        Ok(())
    }
}
