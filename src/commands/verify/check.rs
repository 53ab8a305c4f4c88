//! The model check on a log's measurements.

use armwarden_config::{Cell, Loads, Residual};
use armwarden_supervisor::model_check::{Diagnosis, Finding, ModelCheck, Reading, ReferenceModel};
use serde::Serialize;

use super::median_step;

pub struct Check {
    twin: ReferenceModel,
    check: ModelCheck,
    /// The time of the latest reading.
    pub t: f64,
    /// The sums of the squares of each joint's unexplained effort, and how many each has.
    squares: Vec<f64>,
    count: u64,
}

impl Check {
    /// The check for a log that opens with these readings, if it can have one; and a clause that says what it covers.
    pub fn of(cell: &Cell, opening: &[Reading]) -> (Option<Self>, String) {
        let period = median_step(opening, |reading| reading.t);
        let (Some(model), Some(twin), Some(period), [first, ..]) =
            (&cell.learned, ReferenceModel::new(cell), period, opening)
        else {
            return (None, String::new());
        };
        if !model.checks_every(period) {
            let [ours, learned] = [period, model.period].map(|seconds| 1e3 * seconds);
            return (
                None,
                format!(
                    "; NOT against the learned model, which is for samples {learned:.1} ms apart, and these are {ours:.1}"
                ),
            );
        }
        let left_out = match first {
            Reading { speed: None, .. } if model.speeds => ", but NOT its speeds or efforts, for want of `v`",
            Reading { effort: None, .. } if model.has_band(Residual::Effort) => {
                ", but NOT its efforts, for want of `tau`"
            }
            _ => "",
        };
        let check = Self {
            twin,
            check: ModelCheck::default(),
            t: 0.0,
            squares: vec![0.0; cell.joints.len()],
            count: 0,
        };
        (Some(check), format!("; and against the learned model{left_out}"))
    }

    /// Take in the next reading, or a gap.
    pub fn step(&mut self, cell: &Cell, reading: Option<Reading>) -> Option<Finding> {
        let Some(reading) = reading else { return self.check.interrupt(cell, &self.twin) };
        let finding = self.check.step(cell, &self.twin, &reading);
        if let Some(unexplained) = self.check.unexplained() {
            self.squares.iter_mut().zip(unexplained).for_each(|(sum, effort)| *sum += effort * effort);
            self.count += 1;
        }
        self.t = reading.t;
        finding
    }

    pub fn loads(&self) -> Loads {
        self.check.loads()
    }

    pub fn residual_rms(&self) -> Option<Vec<f64>> {
        (self.count > 0).then(|| self.squares.iter().map(|sum| (sum / self.count as f64).sqrt()).collect())
    }
}

/// A diagnosis, with its joints by name.
#[derive(Clone, Serialize)]
pub struct Named {
    likely: &'static str,
    signals: Vec<Signal>,
}

#[derive(Clone, Serialize)]
struct Signal {
    joint: String,
    signal: &'static str,
}

impl Named {
    pub fn of(cell: &Cell, diagnosis: &Diagnosis) -> Self {
        let named = |(joint, signal): (usize, _)| Signal { joint: cell.joints[joint].name.clone(), signal };
        Self { likely: diagnosis.likely.name(), signals: diagnosis.signals().map(named).collect() }
    }
}
