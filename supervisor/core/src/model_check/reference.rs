//! The numbers that the model check derives from a cell, once.

use std::sync::Arc;

use armwarden_dynamics::{Joints, MAX_JOINTS, Model};
use armwarden_kernel::{ControlMode, DRIFT_DEADBAND, Kernel};

use crate::CellSettings;
use crate::settings::{Band, LearnedModel, Loads, Residual};

/// Every residual, in the order of their numbers.
pub const RESIDUALS: [Residual; 8] = [
    Residual::Jump,
    Residual::Slip,
    Residual::Position,
    Residual::Speed,
    Residual::Effort,
    Residual::EffortStep,
    Residual::CommandedEffort,
    Residual::CommandedEffortStep,
];

/// The seconds in which a servo takes up its load once its brake is open, and the filters settle.
const SETTLING_TIME: f64 = 0.3;

/// An arm's learned model, as the check uses it.
#[derive(Clone, Debug)]
pub struct ReferenceModel {
    pub(super) learned: Arc<LearnedModel>,
    /// One for each load. They leave out dry friction, which has a memory here.
    pub(super) models: Vec<Model>,
    pub(super) dry_friction: Joints,
    /// Infinite where a residual is not checked.
    pub(super) bands: [[Band; MAX_JOINTS]; RESIDUALS.len()],
    /// In s.
    pub(super) cycle: f64,
    pub(super) settling_time: f64,
    pub(super) ring_out_time: f64,
    /// The cycles by which each joint's targets are held back, where its lag was learned without that.
    unlearned_delays: [usize; MAX_JOINTS],
}

impl ReferenceModel {
    /// The pose that the `kernel` has sent, as the logs had it that this was learned from.
    pub(crate) fn sent(&self, kernel: &Kernel) -> Joints {
        let earlier = |cycles: usize| {
            let place = kernel.history().poses().count().checked_sub(cycles + 1)?;
            kernel.history().poses().nth(place)
        };
        std::array::from_fn(|j| {
            let delayed = Some(self.unlearned_delays[j]).filter(|&cycles| cycles > 0).and_then(earlier);
            delayed.map_or(kernel.sent()[j].q, |pose| pose[j])
        })
    }

    /// None if the cell has learned no model.
    pub fn new(cell: &CellSettings) -> Option<Self> {
        let mut learned = cell.learned.clone()?;
        for (learned, joint) in Arc::make_mut(&mut learned).joints.iter_mut().zip(&cell.joints) {
            match (cell.control_mode(), learned.bands.get_mut(&Residual::Position)) {
                // What is sent is the arm's own motion, which the feedback shows a cycle later.
                (ControlMode::Torque, _) => learned.lag = cell.cycle.as_secs_f64(),
                // A drive that follows speeds drifts from their sum, until the kernel trims it.
                (ControlMode::Velocity, Some(band)) => {
                    let drift = DRIFT_DEADBAND * joint.drive.following_error;
                    (band.moving, band.resting) = (band.moving + drift, band.resting + drift);
                }
                _ => {}
            }
        }
        let mut dry_friction = Joints::default();
        let frictionless = |model: &Model| {
            model.adjusted(|body| dry_friction[body.joint] = std::mem::take(&mut body.coulomb_friction))
        };
        let models = cell.laden_models().iter().map(frictionless).collect();
        let band = |residual, j: usize| {
            let band = learned.joints.get(j).and_then(|joint| joint.bands.get(&residual));
            band.copied().unwrap_or(Band { resting: f64::INFINITY, moving: f64::INFINITY, rise: 0.0 })
        };
        let brakes = cell.joints.iter().filter_map(|joint| joint.drive.brake_time).max().unwrap_or_default();
        let lag = learned.joints.iter().map(|joint| joint.lag).fold(0.0, f64::max);
        // Logs from before the supervisor was put in show a drive's own lag, and recordings the matched one.
        let unlearned_delay = |j: usize| {
            let (lag, joint) = (learned.joints.get(j)?.lag, cell.joints.get(j)?);
            (2.0 * lag < (joint.drive.lag + cell.matched_lag(j)).as_secs_f64()).then(|| cell.delay(j))
        };
        Some(Self {
            unlearned_delays: std::array::from_fn(|j| unlearned_delay(j).unwrap_or(0)),
            models,
            dry_friction,
            bands: RESIDUALS.map(|residual| std::array::from_fn(|j| band(residual, j))),
            cycle: cell.cycle.as_secs_f64(),
            settling_time: SETTLING_TIME + brakes.as_secs_f64().max(3.0 * lag),
            ring_out_time: cell.ring_out_time(),
            learned,
        })
    }

    pub(super) fn joint_count(&self) -> usize {
        self.learned.joints.len()
    }

    /// All that there are.
    pub(super) fn loads(&self) -> Loads {
        Loads(!u8::MAX.unbounded_shl(self.models.len() as u32))
    }

    pub(super) fn has_efforts(&self) -> bool {
        self.learned.joints.iter().all(|joint| joint.body.is_some())
    }
}
