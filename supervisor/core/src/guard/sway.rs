//! Follows how a stream of commands sets the elastic links ringing.

use std::f64::consts::TAU;
use std::sync::Arc;

use armwarden_config::Cell;
use armwarden_dynamics::elastic::{Bank, Ringing};
use armwarden_dynamics::{Joints, MAX_JOINTS, Model};
use serde::{Deserialize, Serialize};

use super::rules::JointRules;
use super::{Motions, Rules, parts};
use crate::{Rule, Violation};

/// How much lower than the model's the true first mode may be.
const SOFTER: f64 = 0.85;

/// What the guard needs of an elastic arm.
#[derive(Clone, Debug)]
pub(crate) struct Springs {
    /// With the heaviest load.
    links: Arc<Model>,
    /// In rad/s.
    lowest: f64,
    bank: Bank,
}

impl Springs {
    /// None if the arm is rigid.
    pub fn new(cell: &Cell) -> Option<Self> {
        let lowest = SOFTER * TAU * cell.lowest_mode()?;
        let heaviest = cell.parts.iter().max_by(|one, other| one.load.mass.total_cmp(&other.load.mass));
        let links = heaviest.iter().fold(cell.model.links_alone(), |links, part| links.carrying(&part.load));
        Some(Self {
            links: links.into(),
            lowest,
            bank: Bank::new(lowest, cell.guard.damping, cell.cycle.as_secs_f64()),
        })
    }

    /// How much faster than its commanded path a link may go, in rad/s or m/s: by its `ringing`, and by
    /// what it would ring with once its `acceleration` ends.
    pub fn speed(&self, joint: &JointRules, ringing: f64, acceleration: f64) -> f64 {
        let mode = self.lowest / SOFTER;
        if joint.stiffness.is_finite() {
            ringing / joint.stiffness * mode + acceleration.abs() / mode
        } else {
            0.0
        }
    }

    /// A rigid joint is shaken by the elastic links too, as far as their inertia is its own.
    fn shared(&self, rules: &Rules, motion: &Motions, amplitudes: Joints) -> Joints {
        let (mass, mut shared) = (self.links.mass_matrix(&motion.map(|it| it.q)), amplitudes);
        for (j, _) in rules.joints.iter().enumerate().filter(|(_, joint)| joint.stiffness.is_infinite()) {
            let shares = (0..rules.joints.len()).map(|k| amplitudes[k] * (mass[(j, k)] / mass[(k, k)]).abs());
            shared[j] = shares.fold(0.0, f64::max);
        }
        shared
    }

    /// For setpoints that are `seconds` apart.
    pub fn retimed(self, cell: &Cell, seconds: f64) -> Self {
        Self { bank: Bank::new(self.lowest, cell.guard.damping, seconds), ..self }
    }
}

/// It outlasts a halt, as the ringing does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sway {
    ringing: [Ringing; MAX_JOINTS],
    /// What the links took at the last good setpoint of this stream.
    effort: Option<Joints>,
}

impl Sway {
    pub fn restart(&mut self) {
        self.effort = None;
    }

    /// Go one setpoint on, to `motion` if that is known. Returns the greatest effort that each joint may ring with.
    pub fn step(&mut self, rules: &Rules, motion: Option<&Motions>) -> Joints {
        let mut amplitudes = Joints::default();
        let Some(springs) = &rules.springs else { return amplitudes };
        let effort = motion.map(parts).map(|[q, v, a]| springs.links.inverse(&q, &v, &a));
        for (j, _) in rules.joints.iter().enumerate().filter(|(_, joint)| joint.ringing.is_finite()) {
            let change = effort.zip(self.effort).map_or(0.0, |(now, before)| now[j] - before[j]);
            amplitudes[j] = springs.bank.step(&mut self.ringing[j], change);
        }
        self.effort = effort.or(self.effort);
        motion.map_or(amplitudes, |motion| springs.shared(rules, motion, amplitudes))
    }
}

pub(crate) fn check_ringing(rules: &Rules, amplitudes: &Joints) -> Result<(), Violation> {
    let mut joints = rules.joints.iter().zip(amplitudes).enumerate();
    joints.try_for_each(|(j, (joint, &amplitude))| match amplitude <= joint.ringing {
        true => Ok(()),
        false => Err(Violation::new(Rule::Resonance, j, amplitude, joint.ringing)),
    })
}
