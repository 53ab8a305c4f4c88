//! The arm's reports and the Modbus traffic, as ten snapshots a second.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use armwarden_config::Cell;
use armwarden_dynamics::MAX_JOINTS;
use armwarden_idbn::Frame;
use armwarden_supervisor::{Input, Mode, Status};
use serde::{Deserialize, Serialize};

use crate::Message;
use crate::modbus::{Block, Decoder, Unit};

/// The seconds that a snapshot covers.
pub(super) const PERIOD: f64 = 0.1;
/// Further registers, and further kinds of request in one snapshot, are passed over.
const MOST_REGISTERS: usize = 512;
const MOST_REQUESTS: usize = 64;

/// What the monitors need to know of a cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The joints' names.
    pub joints: Vec<String>,
    /// The supervisor's cycle, in seconds.
    pub cycle: f64,
    /// Where Modbus servers listen.
    pub ports: Vec<u16>,
    /// What to call a register instead of by its place, which is written as `10.20.0.50/1 coil 0`.
    pub names: BTreeMap<String, String>,
}

impl Setup {
    /// That of `cell`.
    pub fn of(cell: &Cell) -> Self {
        Self {
            joints: cell.joints.iter().map(|joint| joint.name.clone()).collect(),
            cycle: cell.cycle.as_secs_f64(),
            ports: cell.monitors.modbus_ports.clone(),
            names: cell.monitors.names.clone(),
        }
    }
}

/// A frame or a cycle's measurements, which the supervisor shows the monitors. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Observation {
    /// A frame that it received.
    Frame(f64, Message),
    /// Each joint's measured position, speed and effort, in a cycle in which the arm is at work.
    Arm(f64, [[f32; 3]; MAX_JOINTS]),
    /// The arm is not at work, or some observations were lost.
    Pause,
}

impl Observation {
    /// That of an input of the supervisor's, if it is a frame.
    pub fn of_input(t: f64, input: &Input) -> Option<Self> {
        match input {
            Input::Planner(frame) => Some(Self::Frame(t, Message::of(0, frame)?)),
            Input::Drives(frame) => Some(Self::Frame(t, Message::of(1, frame)?)),
            _ => None,
        }
    }

    /// That of the supervisor's status after a cycle.
    pub fn of_status(t: f64, status: &Status) -> Self {
        // In reduced mode the arm is taught or jogged, which is no part of its job.
        let is_at_work = matches!(status.mode, Mode::Running | Mode::Holding) && !status.reduced;
        let mut joints = [[0.0; 3]; MAX_JOINTS];
        for (values, joint) in joints.iter_mut().zip(&status.joints) {
            let Some(it) = joint.measured.filter(|_| is_at_work) else {
                return Self::Pause;
            };
            *values = [it.position, it.speed, it.effort].map(|value| value as f32);
        }
        Self::Arm(t, joints)
    }
}

pub(super) struct Snapshot {
    pub t: f64,
    /// The means of each joint's position, speed, effort and power.
    pub joints: Vec<[f32; 4]>,
    pub registers: Registers,
    /// Who has asked whom for what since the last snapshot.
    pub requests: BTreeSet<String>,
}

impl Snapshot {
    /// How many values it holds.
    pub fn size(&self) -> usize {
        1 + 4 * self.joints.len() + self.registers.values.len() + self.requests.len()
    }
}

/// The latest value of each register. Snapshots share the names.
#[derive(Clone, Default)]
pub(super) struct Registers {
    places: Arc<BTreeMap<String, usize>>,
    values: Vec<f32>,
}

impl Registers {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.places.keys().map(String::as_str)
    }

    pub fn get(&self, name: &str) -> Option<f32> {
        self.places.get(name).map(|&place| self.values[place])
    }

    fn set(&mut self, name: &str, value: f32) {
        if let Some(&place) = self.places.get(name) {
            self.values[place] = value;
        } else if self.values.len() < MOST_REGISTERS {
            Arc::make_mut(&mut self.places).insert(name.into(), self.values.len());
            self.values.push(value);
        }
    }
}

/// Averages the cycles of each `PERIOD`, and keeps the latest value of each register.
pub(super) struct Sampler {
    pub setup: Setup,
    decoder: Decoder,
    sums: Vec<[f32; 4]>,
    cycles: u32,
    registers: Registers,
    requests: BTreeSet<String>,
}

impl Sampler {
    pub fn new(setup: Setup) -> Self {
        let (decoder, sums) = (Decoder::new(&setup.ports), vec![[0.0; 4]; setup.joints.len()]);
        Self { setup, decoder, sums, cycles: 0, registers: Registers::default(), requests: BTreeSet::new() }
    }

    pub fn packet(&mut self, frame: Frame) {
        let Self { setup, decoder, registers, requests, .. } = self;
        decoder.handle(frame, &mut |Unit { client, server, is_request, unit, function, block, .. }| {
            let device = format!("{}/{unit}", server.ip());
            if *is_request && requests.len() < MOST_REQUESTS {
                let place =
                    block.as_ref().map(|it| format!(" at {} for {}", it.address.unwrap_or(0), it.count));
                requests.insert(format!(
                    "{} to {device}: {function}{}",
                    client.ip(),
                    place.unwrap_or_default()
                ));
            }
            // A write counts once it is acknowledged.
            let (false, Some(Block { table, address: Some(first), values, .. })) = (is_request, block) else {
                return;
            };
            for (address, &value) in (u32::from(*first)..).zip(values) {
                let place = format!("{device} {table} {address}");
                let name = setup.names.get(&place).unwrap_or(&place).as_str();
                // Most registers hold signed numbers, and an unsigned one seldom reaches the upper half.
                registers.set(name, f32::from(value as i16));
            }
        });
    }

    /// Gives a snapshot once enough cycles have come.
    pub fn cycle(&mut self, t: f64, joints: &[[f32; 3]]) -> Option<Snapshot> {
        for (sums, &[q, v, effort]) in self.sums.iter_mut().zip(joints) {
            sums.iter_mut().zip([q, v, effort, v * effort]).for_each(|(sum, value)| *sum += value);
        }
        self.cycles += 1;
        (f64::from(self.cycles) >= (PERIOD / self.setup.cycle).round()).then(|| {
            let joints = self.sums.iter().map(|sums| sums.map(|sum| sum / self.cycles as f32)).collect();
            let requests = std::mem::take(&mut self.requests);
            self.pause();
            Snapshot { t, joints, registers: self.registers.clone(), requests }
        })
    }

    pub fn pause(&mut self) {
        self.sums.fill([0.0; 4]);
        (self.cycles, self.requests) = (0, BTreeSet::new());
    }
}
