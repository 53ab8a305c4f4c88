//! What the supervisor shows of itself.

use std::time::Duration;

use armwarden_canbridge::family::{BootFault, DriveState};
use armwarden_dynamics::geometry::Clearance;
use armwarden_dynamics::{Joints, MAX_JOINTS};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::model_check::{Reading, force_at};
use crate::settings::{Loads, Residual};
use crate::trajectory::Progress;
use crate::{Cause, CellSettings, Mode, SafeguardStatus, Verdict};

/// Totals since the supervisor started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Cycles run.
    pub cycles: u64,
    /// Cycles skipped because the host was late.
    pub missed_deadlines: u64,
    /// Cycles that the standby sent, because the control thread was late.
    #[serde(default)]
    pub standby_cycles: u64,
    /// Setpoints judged.
    pub setpoints: u64,
    /// Setpoints found bad.
    pub violations: u64,
    /// Cycles in motion for which the planner's setpoint had not come.
    pub late_setpoints: u64,
    /// Cycles in which the supervisor steered while following the planner.
    pub altered: u64,
    /// Alarms raised.
    pub alarms: u64,
    /// Controlled shutdowns.
    pub shutdowns: u64,
    /// Protective stops that a safety input or the tracker demanded.
    #[serde(default)]
    pub protective_stops: u64,
    /// Frames and messages from the planner's side that were refused.
    pub denied_frames: u64,
    /// The planner's writes to watchdogs and stop options, which were acknowledged and not passed on.
    pub overruled_writes: u64,
}

impl Counters {
    pub(crate) fn count(&mut self, verdict: &Verdict) {
        self.setpoints += 1;
        self.violations += u64::from(verdict.violation.is_some());
        self.alarms += u64::from(verdict.alarm);
    }

    /// How long the moving arm has waited for setpoints in all.
    pub fn waited(&self, cycle: Duration) -> Duration {
        cycle.saturating_mul(self.late_setpoints.try_into().unwrap_or(u32::MAX))
    }
}

/// What a drive reports, in SI units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// Its CiA 402 state.
    pub state: DriveState,
    /// Position.
    pub position: f64,
    /// Speed.
    pub speed: f64,
    /// Torque or force.
    pub effort: f64,
}

/// One joint at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JointStatus {
    /// The planner's latest setpoint, while it is being followed.
    pub commanded: Option<f64>,
    /// The setpoint sent to the drive.
    pub sent: f64,
    /// Where the drive's model says that the joint is.
    pub predicted: f64,
    /// Where the joint would come to rest if the arm braked now.
    pub stop: f64,
    /// None while the drive is not reporting.
    pub measured: Option<Measured>,
    /// Why the drive cannot be set up.
    pub fault: Option<BootFault>,
}

impl JointStatus {
    /// Whether its drive says that it has torque.
    pub fn is_powered(&self) -> bool {
        self.measured.is_some_and(|measured| measured.state.is_powered())
    }
}

/// The supervisor at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// What it is doing.
    pub mode: Mode,
    /// Why it is stopping or latched.
    pub cause: Option<Cause>,
    /// The operator has set reduced mode.
    #[serde(default)]
    pub reduced: bool,
    /// The operator's speed override, in percent.
    #[serde(default = "full")]
    pub operator_override: u8,
    /// The share of its speed at which the arm is to go: the lowest of that, the planner's own override, and what
    /// people nearby leave it. In a protective stop it is 0.
    #[serde(default = "whole")]
    pub speed_scale: f64,
    /// The latest trajectory, even once it is over.
    #[serde(default)]
    pub trajectory: Option<Progress>,
    /// What the tool may be carrying.
    #[serde(default)]
    pub loads: Loads,
    /// Measured less predicted efforts, while the model check runs on them.
    #[serde(default)]
    pub unexplained: Option<Joints>,
    /// Some drive's last report was late, or came along with a late one.
    #[serde(default)]
    pub uneven: bool,
    /// The safety inputs and outputs, and the people around.
    #[serde(default)]
    pub safeguards: SafeguardStatus,
    /// Violations in a row.
    pub run: u32,
    /// Totals.
    pub counters: Counters,
    /// In the cell's order.
    pub joints: ArrayVec<JointStatus, MAX_JOINTS>,
}

pub(crate) fn full() -> u8 {
    100
}

fn whole() -> f64 {
    1.0
}

impl Status {
    /// The pose that the drives were sent.
    pub fn sent(&self) -> Joints {
        std::array::from_fn(|j| self.joints.get(j).map_or(0.0, |joint| joint.sent))
    }

    /// The least clearance around the arm as it is measured, if `cell` guards its body and every drive reports.
    pub fn nearest(&self, cell: &CellSettings) -> Option<Clearance> {
        cell.geometry.as_ref()?.nearest(self.loads, &self.measured(|it| it.position)?)
    }

    /// The force on the tool that would account for the unexplained efforts: in N, along the world's axes.
    pub fn tool_force(&self, cell: &CellSettings) -> Option<[f64; 3]> {
        let joints = &cell.learned.as_ref()?.joints;
        let band = |j: usize| Some(joints.get(j)?.bands.get(&Residual::Effort)?.moving);
        let bands = std::array::from_fn(|j| band(j).unwrap_or(f64::MAX));
        Some(
            force_at(cell, cell.tool, &self.measured(|it| it.position)?, &self.unexplained?, &bands).0.into(),
        )
    }

    /// What the tool carries and the force on it, as far as the cell can tell.
    pub fn describe_tool(&self, cell: &CellSettings) -> Option<String> {
        let load = (!cell.parts.is_empty()).then(|| format!("carries {}", cell.describe_loads(self.loads)));
        let size = |force: [f64; 3]| force.iter().map(|part| part * part).sum::<f64>().sqrt();
        let force = self.tool_force(cell).map(|force| format!("force {:.0} N", size(force)));
        [load, force].into_iter().flatten().reduce(|load, force| format!("{load}, {force}"))
    }

    /// What the model check takes in at time `t`, if every drive is in operation.
    pub fn reading(&self, cell: &CellSettings, t: f64) -> Option<Reading> {
        let steered = self.mode.is_steered() || self.safeguards.is_restraining();
        reading(cell, t, self.sent(), self.joints.iter().map(|joint| joint.measured), self.uneven, steered)
    }

    fn measured(&self, part: fn(Measured) -> f64) -> Option<Joints> {
        each(self.joints.iter().map(|joint| joint.measured), part)
    }
}

pub(crate) fn reading(
    cell: &CellSettings,
    t: f64,
    command: Joints,
    joints: impl Iterator<Item = Option<Measured>> + Clone,
    uneven: bool,
    steered: bool,
) -> Option<Reading> {
    let joints = joints.map(|joint| joint.filter(|it| it.state == DriveState::OperationEnabled));
    Some(Reading {
        t,
        command: Some(command),
        position: each(joints.clone(), |it| it.position)?,
        speed: each(joints.clone(), |it| it.speed),
        effort: each(joints, |it| it.effort).filter(|_| cell.drives.torque),
        uneven,
        steered,
    })
}

/// None unless every joint is measured.
fn each(joints: impl Iterator<Item = Option<Measured>>, part: fn(Measured) -> f64) -> Option<Joints> {
    let mut values = Joints::default();
    for (value, joint) in values.iter_mut().zip(joints) {
        *value = part(joint?);
    }
    Some(values)
}
