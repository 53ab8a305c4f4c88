//! The check of what the drives report against the learned model, and the naming of what is wrong.
//!
//! Observers compare the sensors with each other, and a model of each sensor compares it with the commands alone.
//! A finding opens an inquiry, which joins the two to say which signal lies.

mod balance;
mod calibration;
mod diagnosis;
mod filter;
mod fitting;
mod inquiry;
mod residuals;
mod survey;
mod twin;

use armwarden_config::{Cell, Loads, Residual};
use armwarden_dynamics::{Joints, MAX_JOINTS};
use serde::{Deserialize, Serialize};

pub use calibration::Seen;
pub use diagnosis::{Diagnosis, JointSet, Likely};
use inquiry::Inquiry;
pub(crate) use inquiry::force_at;
use residuals::{Errors, Residuals};
pub use survey::{Draft, Survey, SurveyError};
pub use twin::Twin;

use crate::{Rule, Violation};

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
    /// The supervisor is holding or braking.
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
    doubted: [f64; u8::BITS as usize],
    /// Page's cumulative sums of each effort's residual, upward and downward.
    bias: [Joints; 2],
    inquiry: Option<Inquiry>,
    unexplained: Option<Joints>,
    jolted: bool,
}

impl ModelCheck {
    /// Take in the next reading.
    pub fn step(&mut self, cell: &Cell, twin: &Twin, reading: &Reading) -> Option<Finding> {
        if self.residuals.as_ref().is_some_and(|residuals| residuals.is_gap_until(reading.t)) {
            return self.interrupt(cell, twin);
        }
        let at_hand = cell.loads_at(&reading.command.unwrap_or(reading.position));
        self.loads = Loads((self.loads.0 | at_hand.0) & twin.loads().0);
        self.expected =
            if self.arriving < ARRIVAL_TIME { Loads(self.expected.0 & self.loads.0) } else { self.loads };
        let residuals = self.residuals.get_or_insert_with(|| Residuals::new(twin, reading));
        // The stop that a mismatch has caused must not hide the rest of the evidence.
        let steered = reading.steered && self.inquiry.is_none();
        if std::mem::take(&mut self.jolted) {
            residuals.roughen();
        }
        let errors = residuals.step(twin, &Reading { steered, ..*reading }, self.expected);
        self.arriving = if self.expected == self.loads { 0.0 } else { self.arriving + errors.dt };
        self.unexplained = errors.of(Residual::Effort).map(|effort| effort.value);

        if let Some(inquiry) = &mut self.inquiry {
            return inquiry.hear(twin, &errors).then(|| self.interrupt(cell, twin)).flatten();
        }
        if let Some(violation) = worst(twin, &errors).or_else(|| self.add_up(twin, &errors)) {
            self.inquiry = Some(Inquiry::new(twin, &errors, violation, reading));
            return Some(Finding::Mismatch(violation));
        }
        self.rule_out_loads(twin, &errors, at_hand).then_some(Finding::Load(self.loads))
    }

    /// Readings are missing, or the drives have lost power. An open inquiry ends with what it has.
    pub fn interrupt(&mut self, cell: &Cell, twin: &Twin) -> Option<Finding> {
        self.residuals.as_ref()?;
        std::mem::take(self)
            .inquiry
            .map(|inquiry| Finding::Diagnosis(inquiry.mismatch, inquiry.conclude(cell, twin)))
    }

    /// The drives have missed a cycle or more, which may have jolted the arm. The tool still has its load.
    pub fn stumble(&mut self, cell: &Cell, twin: &Twin) -> Option<Finding> {
        let (loads, finding) = (self.loads, self.interrupt(cell, twin));
        (self.loads, self.expected, self.jolted) = (loads, loads, true);
        finding
    }

    /// Whether a mismatch waits for its diagnosis.
    pub fn is_inquiring(&self) -> bool {
        self.inquiry.is_some()
    }

    /// What the tool may be carrying.
    pub fn loads(&self) -> Loads {
        self.loads
    }

    /// Measured less predicted efforts, filtered at 5 Hz.
    pub fn unexplained(&self) -> Option<Joints> {
        self.unexplained
    }

    fn add_up(&mut self, twin: &Twin, errors: &Errors) -> Option<Violation> {
        let (effort, mut found) = (errors.of(Residual::Effort)?, None);
        for j in 0..twin.joint_count() {
            let from = BIAS_FROM * errors.band(twin, Residual::Effort, j) + effort.slack[j];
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
    fn rule_out_loads(&mut self, twin: &Twin, errors: &Errors, at_hand: Loads) -> bool {
        if self.loads.0.count_ones() == 1 || errors.of(Residual::Effort).is_none() {
            return false;
        }
        let mut left = self.loads;
        for (load, (doubted, misfit)) in self.doubted.iter_mut().zip(&errors.by_load).enumerate() {
            let misfits =
                (0..twin.joint_count()).any(|j| misfit[j].abs() > errors.band(twin, Residual::Effort, j));
            *doubted = if misfits && !at_hand.has(load) { *doubted + errors.dt } else { 0.0 };
            left.0 &= if *doubted >= RULE_OUT_TIME { !Loads::only(load).0 } else { u8::MAX };
        }
        self.loads = if left.0 == 0 { self.loads } else { left };
        self.loads.0.count_ones() == 1
    }
}

/// The residual that is furthest outside its band, if any is outside.
fn worst(twin: &Twin, errors: &Errors) -> Option<Violation> {
    let mut worst: Option<Violation> = None;
    for (residual, rule) in RULES {
        let Some(error) = errors.of(residual) else { continue };
        for j in 0..twin.joint_count().min(MAX_JOINTS) {
            let late = if residual == Residual::Position { errors.lateness[j] } else { 0.0 };
            let (value, limit) = (error.value[j].abs(), errors.limit(twin, residual, j) + late);
            if value > limit && worst.is_none_or(|worst| value / limit > worst.value / worst.limit) {
                worst = Some(Violation::new(rule, j, value, limit));
            }
        }
    }
    worst
}
