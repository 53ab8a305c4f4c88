//! Trajectories: waypoints with times, checked whole and then played on their own path.
//!
//! Off the control thread, the waypoints become a [`Plan`]: a spline with a control point every 20 ms of the planner's
//! time, each with the fastest pace that the limits and the stop check allow there. The [`Feeder`] hands those points
//! to the core a few seconds ahead. There the player advances along them in each cycle, as fast as those paces, the
//! speed override and the acceleration limits let it, and a moving average limits the jerk.
//!
//! The pace is the planner's seconds for each real second, so 1 is as planned. All of this only proposes.

mod feeder;
mod lookahead;
mod plan;
mod player;
mod port;
mod retiming;
mod waypoints;

use std::fmt;

use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

pub use self::feeder::{Action, Check, Feeder, View};
pub use self::plan::Plan;
pub(crate) use self::player::Dynamics;
pub(crate) use self::port::{Step, TrajectoryPort};
pub use self::waypoints::{MOST_WAYPOINTS, Waypoint};
use crate::{CellSettings, Violation};

/// The planner's seconds between two control points.
const STEP: f64 = 0.02;

/// A control point of a trajectory's quadratic B-spline. It rules the half step before it and the half step after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ControlPoint {
    /// The joints' positions.
    pub q: Joints,
    /// The greatest pace at the start of its stretch, from which all that follows can still be kept.
    pub pace: f64,
    /// The share of the acceleration limits that the efforts allow on it.
    pub acceleration: f64,
}

/// What the core is told of a trajectory before its control points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// It differs from the last one's.
    pub number: u64,
    /// How many control points will come.
    pub points: usize,
    /// The planner's time at the start, in s.
    pub from: f64,
    /// Where it ends.
    pub goal: Joints,
}

/// How far a trajectory has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// It has passed its check, and is being played.
    Playing,
    /// The arm rests on its path, for a pause, an override of zero, a protective stop or a zone that is switched on.
    Paused,
    /// All of it has been sent.
    Done,
    /// The arm rests on its path, and the remainder is discarded.
    Cancelled,
    /// The drives were disabled or shut down, or the kernel lets the arm go no further.
    Aborted,
}

impl Phase {
    /// Whether nothing more will come of it.
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Playing | Self::Paused)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Playing => "playing",
            Self::Paused => "paused",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
            Self::Aborted => "aborted",
        })
    }
}

/// The latest trajectory, as the status shows it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Which it is.
    pub header: Header,
    /// What has come of it.
    pub phase: Phase,
    /// The planner's seconds of it that have been played.
    pub played: f64,
}

impl Progress {
    /// The planner's seconds in all of it.
    pub fn duration(&self) -> f64 {
        player::length(self.header.points)
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} at {:.1} of {:.1} s", self.phase, self.played, self.duration())
    }
}

/// Why a trajectory is not played.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rejection {
    /// Where in it, in the planner's seconds.
    pub t: f64,
    /// What it would break there.
    pub violation: Violation,
}

impl Rejection {
    /// In plain words.
    pub fn describe(&self, cell: &CellSettings) -> String {
        format!("at {:.2} s, {}", self.t, self.violation.describe(cell))
    }
}
