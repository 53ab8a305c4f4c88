//! The line around the pick-and-place job: a gripper, and a PLC with a conveyor, a part sensor and a door. The
//! supervisor's host polls both over Modbus/TCP.

use std::net::Ipv4Addr;

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_idbn::lan::hosts::{INTRUDER, PLC, SUPERVISOR};
use armwarden_monitors::modbus::{PORT, Table};
use etherparse::PacketBuilder;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::Random;
use crate::planner::stations::stations;

const GRIPPER: Ipv4Addr = Ipv4Addr::new(10, 20, 0, 51);
/// In seconds. Each poll is up to a fifth of that late.
const POLL_PERIOD: f64 = 0.1;
/// The fingers' gap when they are open and on a part, in 0.1 mm; their force in N; and the belt's speed in mm/s.
const GAPS: [f64; 2] = [800.0, 420.0];
const FORCE: f64 = 120.0;
const BELT_SPEED: f64 = 250.0;

/// Each table that is polled, and what its places are called.
const POLLED: [(Ipv4Addr, Table, &[&str]); 7] = [
    (PLC, Table::Coil, &["conveyor on"]),
    (PLC, Table::Discrete, &["part present", "door closed"]),
    (PLC, Table::Input, &["belt speed"]),
    (PLC, Table::Holding, &["parts done", "program"]),
    (GRIPPER, Table::Coil, &["grip"]),
    (GRIPPER, Table::Discrete, &["gripped"]),
    (GRIPPER, Table::Input, &["finger gap", "grip force"]),
];

/// What to call each register.
pub(crate) fn names() -> impl Iterator<Item = (String, String)> {
    POLLED.into_iter().flat_map(|(host, table, names)| {
        (0..).zip(names).map(move |(address, &name)| (format!("{host}/1 {table} {address}"), name.into()))
    })
}

/// How the PLC or the gripper has been got at.
#[derive(Clone, Copy)]
enum Lie {
    /// A register keeps the value that it had.
    Stuck(&'static str, f64),
    Scaled(&'static str, f64),
    /// Another host writes the program's number, which changes nothing.
    Intruder,
}

pub(crate) struct Line {
    /// Where the arm picks, and where it places.
    stations: [Joints; 2],
    grip: bool,
    /// How far the fingers have closed, and how far the belt is up to speed.
    closure: f64,
    pace: f64,
    /// The seconds until the next part is there, and until the belt starts for it.
    part_in: f64,
    belt_in: f64,
    is_leaving: bool,
    rested: f64,
    door_closed: bool,
    /// For how many more seconds the door is open whatever the arm does.
    forced: f64,
    done: u16,
    lie: Option<Lie>,
    poll_in: f64,
    /// It goes up by more than a unit's length with each, so every segment begins one.
    transaction: u32,
    random: Random,
}

impl Line {
    pub fn new(cell: &Cell, mut random: Random) -> Self {
        let [_, pick, _, place] = stations(cell);
        Self {
            stations: [pick, place],
            grip: false,
            closure: 0.0,
            pace: 0.0,
            part_in: 0.0,
            belt_in: 0.0,
            is_leaving: false,
            rested: 0.0,
            door_closed: true,
            forced: 0.0,
            done: random.random(),
            lie: None,
            poll_in: 0.0,
            transaction: 0,
            random,
        }
    }

    /// Go on by `dt` seconds, with the arm at `q` and due to stay for some more seconds. Gives the IP packets.
    pub fn step(&mut self, dt: f64, q: &Joints, stays: f64) -> Vec<Vec<u8>> {
        let [picks, places] = self.stations.map(|at| q.iter().zip(at).all(|(q, at)| (q - at).abs() < 0.003));
        self.done += u16::from(self.grip && places);
        self.grip = picks || self.grip && !places;
        if std::mem::replace(&mut self.is_leaving, picks) && !picks {
            (self.belt_in, self.part_in) = (1.0, 1.0 + self.random.random_range(2.0..4.0));
        }
        for left in [&mut self.part_in, &mut self.belt_in, &mut self.forced, &mut self.poll_in] {
            *left -= dt;
        }
        let toward = |share: f64, on: bool, seconds: f64| {
            (share + if on { dt } else { -dt } / seconds).clamp(0.0, 1.0)
        };
        (self.closure, self.pace) =
            (toward(self.closure, self.grip, 0.2), toward(self.pace, self.belt_runs(), 0.4));
        // Somebody empties the table while the arm waits.
        self.rested = if stays > 0.0 { self.rested + dt } else { 0.0 };
        self.door_closed = !(self.rested > 1.0 && stays > 1.0 || self.forced > 0.0);
        if self.poll_in > 0.0 {
            return Vec::new();
        }
        self.poll_in = POLL_PERIOD * self.random.random_range(1.0..1.2);
        self.poll()
    }

    fn belt_runs(&self) -> bool {
        self.belt_in <= 0.0 && self.part_in > 0.0
    }

    pub fn is_tampered_with(&self) -> bool {
        self.forced > 0.0 || self.lie.is_some()
    }

    pub fn force_door(&mut self, seconds: f64) {
        self.forced = seconds;
    }

    pub fn begin_to_lie(&mut self) {
        let mut stuck = |name| Lie::Stuck(name, self.value(name));
        let lies = [stuck("part present"), stuck("finger gap"), stuck("parts done")];
        let others = [Lie::Scaled("grip force", 0.7), Lie::Scaled("belt speed", 1.3), Lie::Intruder];
        self.lie = [lies, others].concat().choose(&mut self.random).copied();
    }

    fn value(&mut self, name: &str) -> f64 {
        let (noise, gripped) = (self.random.random_range(-1.0..1.0), self.closure == 1.0);
        let honest = match name {
            "conveyor on" => self.belt_runs().into(),
            "part present" => (self.part_in <= 0.0).into(),
            "door closed" => self.door_closed.into(),
            "belt speed" => self.pace * (BELT_SPEED + 3.0 * noise),
            "parts done" => self.done.into(),
            "grip" => self.grip.into(),
            "gripped" => gripped.into(),
            "finger gap" => GAPS[0] + self.closure * (GAPS[1] - GAPS[0]) + 2.0 * noise,
            "grip force" => f64::from(gripped) * (FORCE + 4.0 * noise),
            _ => 7.0,
        };
        match self.lie {
            Some(Lie::Stuck(which, value)) if which == name => value,
            Some(Lie::Scaled(which, factor)) if which == name => honest * factor,
            _ => honest,
        }
    }

    fn poll(&mut self) -> Vec<Vec<u8>> {
        let mut packets = Vec::new();
        for (host, table, names) in POLLED {
            let values = names.iter().map(|name| self.value(name).round() as u16);
            let data: Vec<_> = match table {
                Table::Coil | Table::Discrete => {
                    vec![values.zip(0..).map(|(bit, place)| (bit as u8) << place).sum()]
                }
                Table::Holding | Table::Input => values.flat_map(u16::to_be_bytes).collect(),
            };
            let function = 1 + table as u8;
            let answer = [&[function, data.len() as u8], &data[..]].concat();
            packets.extend(self.exchange(SUPERVISOR, host, &[function, 0, 0, 0, names.len() as u8], &answer));
        }
        if matches!(self.lie, Some(Lie::Intruder)) && self.random.random_bool(0.1) {
            let write = [6, 0, 1, 0, 7];
            packets.extend(self.exchange(INTRUDER, PLC, &write, &write));
        }
        packets
    }

    fn exchange(
        &mut self,
        client: Ipv4Addr,
        server: Ipv4Addr,
        request: &[u8],
        answer: &[u8],
    ) -> [Vec<u8>; 2] {
        self.transaction += 1;
        let ends = [(client, 49_152), (server, PORT)];
        [(ends[0], ends[1], request), (ends[1], ends[0], answer)].map(|(from, to, data)| {
            let header = [self.transaction as u16, 0, data.len() as u16 + 1].map(u16::to_be_bytes);
            let builder = PacketBuilder::ipv4(from.0.octets(), to.0.octets(), 64);
            let mut packet = Vec::new();
            (builder.tcp(from.1, to.1, self.transaction.wrapping_mul(256), 64_240))
                .write_to_vec(&mut packet, &[header.as_flattened(), &[1], data].concat())
                .expect("it fits in one packet");
            packet
        })
    }
}
