//! What the supervisor shows of itself.

use std::fmt;
use std::time::Duration;

use armwarden_canbridge::canopen::{BootFault, DriveState};
use armwarden_config::Cell;
use armwarden_dynamics::MAX_JOINTS;
use armwarden_dynamics::geometry::Gap;
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::Cause;

/// What the supervisor is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// At rest, and free to be enabled.
    Idle,
    /// The planner's setpoints reach the drives unchanged.
    Running,
    /// Continuing the last good motion, or rejoining the planner's.
    Holding,
    /// Braking because the planner disabled or halted, or the process is ending.
    Braking,
    /// In a controlled shutdown.
    Stopping,
    /// Shut down until the operator resets.
    Latched,
}

impl Mode {
    /// What the mode means for the arm.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Idle => "at rest, waiting for the planner",
            Self::Running => "the planner's setpoints reach the drives unchanged",
            Self::Holding => "the supervisor steers along the last good motion",
            Self::Braking => "coming to rest along the verified stop",
            Self::Stopping => "shutting down along the verified stop",
            Self::Latched => "stopped until the operator runs `armwarden reset`",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Holding => "holding",
            Self::Braking => "braking",
            Self::Stopping => "stopping",
            Self::Latched => "latched",
        })
    }
}

/// Totals since the supervisor started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Cycles run.
    pub cycles: u64,
    /// Cycles skipped because the host was late.
    pub missed_deadlines: u64,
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
    /// Frames and messages from the planner's side that were refused.
    pub denied_frames: u64,
    /// The planner's writes to watchdogs and stop options, which were acknowledged and not passed on.
    pub overruled_writes: u64,
}

impl Counters {
    /// How long the moving arm has waited for setpoints in all.
    pub fn waited(&self, cycle: Duration) -> Duration {
        cycle.saturating_mul(self.late_setpoints.try_into().unwrap_or(u32::MAX))
    }
}

/// What a drive reports, in SI units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
    /// Violations in a row.
    pub run: u32,
    /// Totals.
    pub counters: Counters,
    /// In the cell's order.
    pub joints: ArrayVec<JointStatus, MAX_JOINTS>,
}

impl Status {
    /// The narrowest gap around the arm as it is measured, if `cell` guards its body and every drive reports.
    pub fn nearest(&self, cell: &Cell) -> Option<Gap> {
        let mut q = [0.0; MAX_JOINTS];
        for (q, joint) in q.iter_mut().zip(&self.joints) {
            *q = joint.measured?.position;
        }
        cell.geometry.as_ref()?.hull.nearest(&q)
    }
}
