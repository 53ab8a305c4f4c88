//! Why a script cannot be run on a cell.

use armwarden_config::{Cell, CellZone, Joint};
use armwarden_monitors::Kind;

use crate::floor::input_named;
use crate::{Action, Bias, Script};

/// A run cannot be set up.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WorldError {
    /// The script or the guard needs thresholds.
    #[error("this run needs a cell with job thresholds; find them with `armwarden learn --job`")]
    NoThresholds,
    /// The script runs the arm into something that the cell does not have.
    #[error("this run needs a cell with a [geometry] table, and with the zone that the script names")]
    NoZone,
    /// The script gives a pose or speeds that are another arm's.
    #[error(
        "the script's `start` and `speeds` need a number for each of the cell's {0} joints, and `start` within their ranges"
    )]
    OtherArm(usize),
    /// No thresholds could be learned from the script's job.
    #[error("the paper's method cannot learn this job: {0}")]
    NoJob(String),
    /// The script pumps an arm that is rigid.
    #[error("this run needs a cell with an `elastic` joint")]
    Rigid,
    /// The script drops a part, or makes one heavier.
    #[error("this run needs a cell with a [[part]]")]
    NoPart,
    /// The script forges or changes an effort, which a kinematic cell does not have.
    #[error("this run needs a cell that is not `kinematic-only`")]
    Kinematic,
    /// No model could be learned from the simulated arm.
    #[error(
        "the simulated arm does not move enough to learn from; see whether `scenario run bursts` works on this cell"
    )]
    NoMotion,
    /// The simulated drives could not be enabled.
    #[error("nothing can be searched on this cell: {0}")]
    NeverEnabled(String),
    /// A monitor could not be learned from it.
    #[error("the {0} monitor cannot learn this cell's job: {1}")]
    Unlearned(Kind, String),
    /// The script works an input that the cell does not have.
    #[error(
        "this run needs a cell with the [[input]] that the script opens or presses, as heavy7-people has"
    )]
    NoInput,
    /// It has people, or loses a tracker.
    #[error("this run needs a cell with a [tracker], as heavy7-people has")]
    NoTracker,
    /// The script has no plant to show.
    #[error("an ageing arm is only computed; use `armwarden scenario run`, with no recording or report")]
    NoPlant,
}

impl WorldError {
    pub(crate) fn check(cell: &Cell, script: &Script) -> Result<(), Self> {
        if let Some(error) = script.inject.iter().find_map(|it| Self::of(&it.action, cell)) {
            return Err(error);
        }
        let is_in_range =
            |(q, joint): (&f64, &Joint)| (joint.hard.lower.max(-1e3)..=joint.hard.upper.min(1e3)).contains(q);
        let fits = |pose: &Vec<f64>| {
            pose.len() == cell.joints.len() && pose.iter().zip(&cell.joints).all(is_in_range)
        };
        if !script.start.iter().all(fits) {
            return Err(Self::OtherArm(cell.joints.len()));
        }
        if script.curtain.as_ref().is_some_and(|name| input_named(cell, name).is_none()) {
            return Err(Self::NoInput);
        }
        if script.ageing.is_some() {
            return Err(Self::NoPlant);
        }
        Ok(())
    }

    /// What `cell` lacks for `action`.
    pub(crate) fn of(action: &Action, cell: &Cell) -> Option<Self> {
        let zones = cell.geometry.as_ref().map(|geometry| &geometry.zones);
        match action {
            Action::Collide { with } => {
                let has = |zones: &Vec<CellZone>| {
                    with.iter().all(|name| zones.iter().any(|zone| zone.name == *name))
                };
                (!zones.is_some_and(has)).then_some(Self::NoZone)
            }
            Action::Steer(steering) => {
                (steering.speeds.len() != cell.joints.len()).then_some(Self::OtherArm(cell.joints.len()))
            }
            Action::Open { .. } | Action::Press { .. } => {
                action.input(cell).is_none().then_some(Self::NoInput)
            }
            Action::CutIo { .. } => cell.safeguards.inputs.is_empty().then_some(Self::NoInput),
            Action::LoseTracker { .. } => cell.safeguards.tracker.is_none().then_some(Self::NoTracker),
            Action::WalkIn { .. } | Action::Wander { .. } | Action::Walk(_) => {
                zones.is_none().then_some(Self::NoTracker)
            }
            Action::Pump {} => cell.lowest_mode().is_none().then_some(Self::Rigid),
            Action::Overload { .. } | Action::Drop {} if cell.parts.is_empty() => Some(Self::NoPart),
            Action::Bias(Bias { effort: None, .. })
            | Action::Freeze {}
            | Action::Replay { .. }
            | Action::Swap {} => None,
            _ => (action.is_fault() && cell.kinematic_only).then_some(Self::Kinematic),
        }
    }
}
