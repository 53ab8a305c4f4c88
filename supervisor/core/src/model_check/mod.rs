//! The check of what the drives report against the learned model, and the naming of what is wrong.
//!
//! Observers compare the sensors with each other, and a model of each sensor compares it with the commands alone.
//! A finding starts the fault isolation, which joins the two to say which signal is wrong.

mod balance;

mod diagnosis;
mod filter;
mod isolation;
mod reference;
mod residuals;

use armwarden_dynamics::{Joints, MAX_JOINTS};
use serde::{Deserialize, Serialize};

pub use diagnosis::{Diagnosis, JointSet, Likely};
pub use filter::DahlFriction;
use isolation::FaultIsolation;
pub(crate) use isolation::force_at;
pub use reference::{RESIDUALS, ReferenceModel};
pub use residuals::{Errors, Residuals, differentiate};

use crate::settings::{Loads, Residual};
use crate::{CellSettings, Rule, Violation};

/// The share of its band above which an effort's residual adds up, and the sum, in s, that is a finding.
const BIAS_FROM: f64 = 0.6;
const BIAS_SUM: f64 = 0.3;
/// How long a load must fail to explain the torques before it is ruled out, in s.
const RULE_OUT_TIME: f64 = 0.1;

/// For this many seconds after the tool has come within reach of a station, a change of load is still a fault.
/// Otherwise a part that fell just before would pass for one that was put down.
const ARRIVAL_TIME: f64 = 0.1;

/// The residuals that make a finding by themselves. The others only help to name its cause.
const RULES: [(Residual, Rule); 5] = [
    (Residual::Jump, Rule::ModelSlip),
    (Residual::Slip, Rule::ModelSlip),
    (Residual::Position, Rule::ModelPosition),
    (Residual::EffortStep, Rule::ModelEffortStep),
    (Residual::Effort, Rule::ModelEffort),
];

/// What the powered drives report at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// In s.
    pub t: f64,
    /// The setpoint that they were sent.
    pub command: Option<Joints>,
    /// As measured.
    pub position: Joints,
    /// As measured.
    pub speed: Option<Joints>,
    /// As measured.
    pub effort: Option<Joints>,
    /// Some drive's report was late, or came along with a late one.
    pub uneven: bool,
    /// The supervisor is holding, braking or slowing the arm.
    pub steered: bool,
}

/// Whether readings are missing between two that are `dt` apart, where the step before was `usual`.
pub fn is_gap(dt: f64, usual: f64) -> bool {
    dt > (5.0 * usual).max(0.05)
}

/// What the check has to say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    /// The arm does not do what its model does.
    Mismatch(Violation),
    /// It follows each mismatch, once the evidence is in.
    Diagnosis(Violation, Diagnosis),
    /// The torques have shown what the tool carries.
    Load(Loads),
}

/// Give it each [`Reading`] in turn. It is causal, and never allocates or panics.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelCheck {
    /// None until the first reading.
    residuals: Option<Residuals>,
    loads: Loads,
    /// Those that the efforts must fit, and the seconds for which they have been fewer.
    expected: Loads,
    arriving: f64,
    /// For how long each load has failed to explain the torques.
    misfit_time: [f64; u8::BITS as usize],
    /// Page's cumulative sums of each effort's residual, upward and downward.
    bias: [Joints; 2],
    isolation: Option<FaultIsolation>,
    unexplained: Option<Joints>,
    jolted: bool,
}

impl ModelCheck {
    /// Take in the next reading.
    pub fn step(
        &mut self,
        cell: &CellSettings,
        reference: &ReferenceModel,
        reading: &Reading,
    ) -> Option<Finding> {
        if self.residuals.as_ref().is_some_and(|residuals| residuals.is_gap_until(reading.t)) {
            return self.interrupt(cell, reference);
        }
        let at_hand = cell.loads_at(&reading.command.unwrap_or(reading.position));
        self.loads = Loads((self.loads.0 | at_hand.0) & reference.loads().0);
        self.expected =
            if self.arriving < ARRIVAL_TIME { Loads(self.expected.0 & self.loads.0) } else { self.loads };
        let residuals = self.residuals.get_or_insert_with(|| Residuals::new(reference, reading));
        // The stop that a mismatch has caused must not hide the rest of the evidence.
        let steered = reading.steered && self.isolation.is_none();
        if std::mem::take(&mut self.jolted) {
            residuals.roughen();
        }
        let errors = residuals.step(reference, &Reading { steered, ..*reading }, self.expected);
        self.arriving = if self.expected == self.loads { 0.0 } else { self.arriving + errors.dt };
        self.unexplained = errors.of(Residual::Effort).map(|effort| effort.value);

        if let Some(isolation) = &mut self.isolation {
            return isolation.hear(reference, &errors).then(|| self.interrupt(cell, reference)).flatten();
        }
        if let Some(violation) = worst(reference, &errors).or_else(|| self.add_up(reference, &errors)) {
            self.isolation = Some(FaultIsolation::new(reference, &errors, violation, reading));
            return Some(Finding::Mismatch(violation));
        }
        self.rule_out_loads(reference, &errors, at_hand).then_some(Finding::Load(self.loads))
    }

    /// Readings are missing, or the drives have lost power. A fault isolation ends with what it has.
    pub fn interrupt(&mut self, cell: &CellSettings, reference: &ReferenceModel) -> Option<Finding> {
        self.residuals.as_ref()?;
        std::mem::take(self)
            .isolation
            .map(|isolation| Finding::Diagnosis(isolation.mismatch, isolation.conclude(cell, reference)))
    }

    /// The drives have missed a cycle or more, which may have jolted the arm. The tool still has its load.
    pub fn after_stall(&mut self, cell: &CellSettings, reference: &ReferenceModel) -> Option<Finding> {
        let (loads, finding) = (self.loads, self.interrupt(cell, reference));
        (self.loads, self.expected, self.jolted) = (loads, loads, true);
        finding
    }

    /// Whether a mismatch waits for its diagnosis.
    pub fn is_diagnosing(&self) -> bool {
        self.isolation.is_some()
    }

    /// What the tool may be carrying.
    pub fn loads(&self) -> Loads {
        self.loads
    }

    /// Measured less predicted efforts, filtered at 5 Hz.
    pub fn unexplained(&self) -> Option<Joints> {
        self.unexplained
    }

    fn add_up(&mut self, reference: &ReferenceModel, errors: &Errors) -> Option<Violation> {
        let (effort, mut found) = (errors.of(Residual::Effort)?, None);
        for j in 0..reference.joint_count() {
            let from = BIAS_FROM * errors.band(reference, Residual::Effort, j) + effort.slack[j];
            for (sums, sign) in self.bias.iter_mut().zip([1.0, -1.0]) {
                // A joint that is not checked has an infinite band, and adds up to nothing.
                sums[j] = (sums[j] + errors.dt * BIAS_FROM * (sign * effort.value[j] / from - 1.0)).max(0.0);
                found = found.or((sums[j] > BIAS_SUM)
                    .then(|| Violation::new(Rule::ModelBias, j, effort.value[j].abs(), from)));
            }
        }
        found
    }

    /// True if that leaves just one. Near a station none is ruled out, since it may change hands at any time.
    fn rule_out_loads(&mut self, reference: &ReferenceModel, errors: &Errors, at_hand: Loads) -> bool {
        if self.loads.0.count_ones() == 1 || errors.of(Residual::Effort).is_none() {
            return false;
        }
        let mut left = self.loads;
        for (load, (misfit_time, misfit)) in self.misfit_time.iter_mut().zip(&errors.by_load).enumerate() {
            let misfits = (0..reference.joint_count())
                .any(|j| misfit[j].abs() > errors.band(reference, Residual::Effort, j));
            *misfit_time = if misfits && !at_hand.has(load) { *misfit_time + errors.dt } else { 0.0 };
            left.0 &= if *misfit_time >= RULE_OUT_TIME { !Loads::only(load).0 } else { u8::MAX };
        }
        self.loads = if left.0 == 0 { self.loads } else { left };
        self.loads.0.count_ones() == 1
    }
}

/// The residual that is furthest outside its band, if any is outside.
fn worst(reference: &ReferenceModel, errors: &Errors) -> Option<Violation> {
    let mut worst: Option<Violation> = None;
    for (residual, rule) in RULES {
        let Some(error) = errors.of(residual) else { continue };
        for j in 0..reference.joint_count().min(MAX_JOINTS) {
            let late = if residual == Residual::Position { errors.lateness[j] } else { 0.0 };
            let (value, limit) = (error.value[j].abs(), errors.limit(reference, residual, j) + late);
            if value > limit && worst.is_none_or(|worst| value / limit > worst.value / worst.limit) {
                worst = Some(Violation::new(rule, j, value, limit));
            }
        }
    }
    worst
}
