//! The supervisor's state machine.

use std::fmt;

use serde::{Deserialize, Serialize};

use self::Mode::{Approaching, Braking, Holding, Idle, Latched, Maintenance, Running, Stopping};

/// What the supervisor is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// At rest, and free to be enabled.
    Idle,
    /// On its slow way to the planner's first target.
    Approaching,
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
    /// The planner may home and calibrate the drives.
    Maintenance,
}

/// Something that may change the [`Mode`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trigger {
    /// Every drive is enabled, no stop is being sent, and the planner asks to be followed.
    Start,
    /// Its first target is far from the arm, and the cell lets that be approached.
    FarTarget,
    /// The arm stands on that target.
    Arrived,
    /// A setpoint was bad or late, or could not be sent unchanged.
    Disturbed,
    /// The planner's setpoints are sent unchanged again.
    Rejoined,
    /// The planner has halted or disabled, or the process is ending.
    StreamEnded,
    /// The kernel has seen the arm come to rest.
    Standstill,
    /// There is a cause for a controlled shutdown.
    Shutdown,
    /// The arm rests, and each drive that has a brake is off.
    Parked,
    /// That is no longer so, as when a drive is found enabled.
    Unparked,
    /// The operator clears the latch.
    Reset,
    /// The operator grants maintenance.
    Maintain,
}

/// Every transition: from any of these modes, on this trigger, to that mode. A trigger does nothing in any other.
const TRANSITIONS: [(&[Mode], Trigger, Mode); 12] = [
    (&[Idle, Braking], Trigger::Start, Running),
    (&[Running, Holding], Trigger::FarTarget, Approaching),
    (&[Approaching], Trigger::Arrived, Running),
    (&[Running], Trigger::Disturbed, Holding),
    (&[Holding], Trigger::Rejoined, Running),
    (&[Approaching, Running, Holding, Maintenance], Trigger::StreamEnded, Braking),
    (&[Braking], Trigger::Standstill, Idle),
    (&[Idle, Approaching, Running, Holding, Braking, Maintenance], Trigger::Shutdown, Stopping),
    (&[Stopping], Trigger::Parked, Latched),
    (&[Latched], Trigger::Unparked, Stopping),
    (&[Latched], Trigger::Reset, Idle),
    (&[Idle, Maintenance], Trigger::Maintain, Maintenance),
];

impl Mode {
    /// Take the transition for `trigger`, and tell whether there is one.
    pub(super) fn fire(&mut self, trigger: Trigger) -> bool {
        let transition = TRANSITIONS.iter().find(|(from, on, _)| *on == trigger && from.contains(self));
        transition.map(|&(.., to)| *self = to).is_some()
    }

    /// Whether the planner has a say in where the arm goes.
    pub(crate) fn follows_planner(self) -> bool {
        matches!(self, Approaching | Running | Holding)
    }

    /// Whether the motion is the supervisor's own.
    pub(crate) fn is_steered(self) -> bool {
        matches!(self, Approaching | Holding | Braking | Stopping)
    }

    /// What the mode means for the arm.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Idle => "at rest, waiting for the planner",
            Self::Approaching => "moving slowly to the planner's first target",
            Self::Maintenance => {
                "the planner may home and calibrate the drives, with NO guard but a speed limit"
            }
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
            Self::Approaching => "approaching",
            Self::Maintenance => "maintenance",
            Self::Running => "running",
            Self::Holding => "holding",
            Self::Braking => "braking",
            Self::Stopping => "stopping",
            Self::Latched => "latched",
        })
    }
}
