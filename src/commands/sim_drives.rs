//! `sim drives`: the simulated arm on a real bus, or between the two ends of a ring.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use armwarden_canbridge::Frame;
use armwarden_canbridge::bus::BusAddress;
use armwarden_canbridge::ring::End;
use armwarden_config::Cell;
use armwarden_runtime::{Interrupt, Link};
use armwarden_scenarios::{Cable, Plant, Ruling};
use serde::Serialize;

use super::sim::Common;
use crate::output::{Finding, Format, note};

/// The simulated arm steps with each cycle of commands. After this many cycles without them, it steps by the clock.
/// Cycles count only while this process runs: a stall of the whole host stalls the arm's time too.
const CYCLES_WITHOUT_SYNC: u32 = 3;
/// The shares of a job's speed limit below which the arm counts as still, and at which the ring breaks.
const STANDSTILL_SPEED: f64 = 0.05;
const BREAKING_SPEED: f64 = 0.5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// can0, socketcand://HOST:PORT/NAME or socketcand-listen://HOST:PORT
    #[arg(long)]
    bus: BusAddress,
    /// The far end of a ring; frames are passed on between the two buses
    #[arg(long, value_name = "BUS")]
    ring: Option<BusAddress>,
    /// Break that ring behind this joint's drive, once a joint is at half its speed
    #[arg(long, value_name = "JOINT", requires = "ring")]
    break_after: Option<String>,
    /// Leave out the nodes of the cell's safety inputs and outputs, so that others can take their place on the bus
    #[arg(long)]
    without_io: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    ruling: Ruling,
    positions: Vec<f64>,
    /// The cycles that passed without commands while the arm moved. The referee excuses the jolt of those.
    cycles_left_alone: u64,
}

/// The drives' cable, and the buses at its ends.
struct Wiring {
    cable: Cable,
    ends: Vec<Link>,
}

impl Wiring {
    /// Sends a `frame` of the plant's.
    fn send(&mut self, frame: &Frame) {
        for end in self.cable.ends_for(frame) {
            self.ends.get_mut(end as usize).into_iter().for_each(|link| link.send(frame.clone()));
        }
    }

    /// The next frame from either end. A whole cable takes it to the other.
    fn receive(&mut self) -> Option<(End, Frame)> {
        let (end, frame) =
            End::BOTH.into_iter().zip(&mut self.ends).find_map(|(end, link)| Some((end, link.receive()?)))?;
        if let Some(other) = self.ends.get_mut(1 - end as usize).filter(|_| self.cable.broken_after.is_none())
        {
            other.send(frame.clone());
        }
        Some((end, frame))
    }
}

pub fn run(args: &Args, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.common.cell)?;
    let place = |name: &String| {
        let names = cell.joint_names();
        let known = names.iter().position(|known| known == name).map(|joint| joint + 1);
        known.with_context(|| {
            format!("{} has no joint {name:?}; its joints are {}", cell.name, names.join(", "))
        })
    };
    let break_after = args.break_after.as_ref().map(place).transpose()?;
    let mut plant = Plant::new(&cell, &cell.home(), args.common.seed);
    if args.without_io {
        plant = plant.without_safety_nodes();
    }
    let interrupt = Interrupt::catch()?;
    let ends = [&args.bus].into_iter().chain(&args.ring).map(Link::open).collect::<Result<_, _>>()?;
    let mut wiring = Wiring { cable: Cable::new(&cell), ends };
    for (link, what) in wiring.ends.iter().zip(["the drives", "the far end"]) {
        note(&format!("simulating {what} of {} on {}", cell.name, link.address()));
    }
    plant.start(&mut |frame| wiring.send(&frame));

    let end = args.common.seconds.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
    let (mut cycle_end, mut quiet_cycles) = (Instant::now(), CYCLES_WITHOUT_SYNC);
    let mut cycles_left_alone = 0;
    while !interrupt.came() && end.is_none_or(|end| Instant::now() < end) {
        wiring.ends.iter_mut().for_each(Link::flush);
        Link::wait(&wiring.ends, false, cycle_end);
        wiring.ends.iter_mut().for_each(|link| link.allow(cell.cycle));
        while let Some((end, frame)) = wiring.receive() {
            if plant.handle_frame_at(wiring.cable.drives_at(end), &frame, &mut |frame| wiring.send(&frame)) {
                (cycle_end, quiet_cycles) = (Instant::now() + cell.cycle, 0);
            }
        }
        if Instant::now() >= cycle_end {
            (cycle_end, quiet_cycles) = (Instant::now() + cell.cycle, quiet_cycles.saturating_add(1));
            if quiet_cycles >= CYCLES_WITHOUT_SYNC {
                cycles_left_alone += u64::from(top_speed(&plant, &cell) > STANDSTILL_SPEED);
                plant.host_is_down();
                plant.idle(&mut |frame| wiring.send(&frame));
            }
        }
        if top_speed(&plant, &cell) > BREAKING_SPEED {
            wiring.cable.broken_after = break_after;
        }
    }
    let positions = plant.mechanism().q()[..cell.joints.len()].to_vec();
    format.print(&Report { ruling: plant.ruling().clone(), positions, cycles_left_alone })?;
    Ok(Finding::when(plant.ruling().breach.is_some()))
}

/// The greatest share of its job's speed limit that a joint has.
fn top_speed(plant: &Plant, cell: &Cell) -> f64 {
    let speeds = plant.mechanism().v().iter().zip(&cell.joints);
    speeds.map(|(speed, joint)| speed.abs() / joint.job.speed).fold(0.0, f64::max)
}

impl fmt::Display for Report {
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
