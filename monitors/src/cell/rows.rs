//! The rows that each kind of monitor is given in a cell.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::sampler::{Setup, Snapshot};
use crate::{CYCLE, Kind};

/// What a snapshot has of each joint.
const PARTS: [&str; 4] = ["position", "speed", "effort", "power"];
const UNUSUAL_REQUESTS: &str = "unusual requests";
/// The arm rests below this speed, and is at its station within this distance. It has left beyond five times that.
const RESTING: f32 = 0.02;
const NEAR: f32 = 0.02;

/// What a cell does that is no signal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Habits {
    /// The cell that they are of.
    setup: Setup,
    /// The pose at which the arm rests longest. A work cycle ends there.
    station: Vec<f32>,
    /// Who asks whom for what on Modbus.
    requests: BTreeSet<String>,
}

impl Habits {
    /// Whether they are of a cell with this `setup`.
    pub fn fit(&self, setup: &Setup) -> bool {
        (&self.setup.joints, self.setup.cycle, &self.setup.names)
            == (&setup.joints, setup.cycle, &setup.names)
    }

    pub(super) fn of<'a>(setup: &Setup, snapshots: impl Iterator<Item = &'a Snapshot> + Clone) -> Self {
        let mut rests = Vec::<(Vec<f32>, usize)>::new();
        for snapshot in snapshots.clone().filter(|snapshot| snapshot.rests()) {
            match rests.iter_mut().find(|(pose, _)| snapshot.distance(pose) < NEAR) {
                Some((_, count)) => *count += 1,
                None => rests.push((snapshot.joints.iter().map(|joint| joint[0]).collect(), 1)),
            }
        }
        Self {
            setup: setup.clone(),
            station: rests.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default().0,
            requests: snapshots.flat_map(|snapshot| snapshot.requests.iter().cloned()).collect(),
        }
    }
}

impl Snapshot {
    fn rests(&self) -> bool {
        self.joints.iter().all(|joint| joint[1].abs() < RESTING)
    }

    fn distance(&self, pose: &[f32]) -> f32 {
        self.joints.iter().zip(pose).map(|(joint, q)| (joint[0] - q).abs()).fold(0.0, f32::max)
    }
}

/// The signals of `kind` in a cell with these `registers`. None if it has nothing to look at, or looks at frames.
pub(super) fn signals(kind: Kind, setup: &Setup, registers: &[String]) -> Vec<String> {
    let of_joints = |parts: &[&str]| {
        setup
            .joints
            .iter()
            .flat_map(|joint| parts.iter().map(move |part| format!("{joint} {part}")))
            .collect::<Vec<_>>()
    };
    match kind {
        Kind::Motion => of_joints(&PARTS[..3]),
        Kind::Wear => [vec![CYCLE.into()], of_joints(&PARTS[3..])].concat(),
        Kind::Registers if !registers.is_empty() => [registers, &[UNUSUAL_REQUESTS.into()]].concat(),
        Kind::Invariants => [&of_joints(&PARTS[..3]), registers].concat(),
        Kind::Registers | Kind::Bus => Vec::new(),
    }
}

enum Source {
    Joint(usize, usize),
    Register(String),
    Requests,
    Cycle,
}

/// Makes the rows of one run.
pub(super) struct Rows {
    sources: Vec<Source>,
    habits: Habits,
    /// How often the arm has come to its station, and whether it is still there.
    arrivals: u32,
    is_there: bool,
}

impl Rows {
    pub fn new(signals: &[String], setup: &Setup, habits: &Habits) -> Self {
        let source = |signal: &String| {
            let of_joint = signal.rsplit_once(' ').and_then(|(joint, part)| {
                Some(Source::Joint(
                    setup.joints.iter().position(|it| it == joint)?,
                    PARTS.iter().position(|&it| it == part)?,
                ))
            });
            of_joint.unwrap_or_else(|| match signal.as_str() {
                CYCLE => Source::Cycle,
                UNUSUAL_REQUESTS => Source::Requests,
                _ => Source::Register(signal.clone()),
            })
        };
        Self {
            sources: signals.iter().map(source).collect(),
            habits: habits.clone(),
            arrivals: 0,
            is_there: false,
        }
    }

    /// None while a register has not been seen. A work cycle has rows only while the arm moves, so that waiting
    /// changes no curve, and only from the first arrival on.
    pub fn row(&mut self, snapshot: &Snapshot) -> Option<Vec<f32>> {
        let distance = snapshot.distance(&self.habits.station);
        let arrives = !self.is_there && snapshot.rests() && distance < NEAR;
        self.arrivals += u32::from(arrives);
        self.is_there = arrives || self.is_there && distance < 5.0 * NEAR;
        let value = |source: &Source| match source {
            &Source::Joint(joint, part) => Some(snapshot.joints[joint][part]),
            Source::Register(name) => snapshot.registers.get(name),
            Source::Requests => Some(snapshot.requests.difference(&self.habits.requests).count() as f32),
            Source::Cycle => (self.arrivals > 0 && !snapshot.rests()).then_some(self.arrivals as f32),
        };
        self.sources.iter().map(value).collect()
    }
}
