//! Which limit would be broken, on which joint, and by how much.

use armwarden_dynamics::geometry::Obstacle;
use armwarden_dynamics::{IndexSet, Interval};
use serde::{Deserialize, Serialize};

/// A limit that the kernel keeps. Those with `Stop` are broken by the stop behind a setpoint, and not by that itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Limit {
    Position,
    Speed,
    Acceleration,
    Jerk,
    Effort,
    Stiffness,
    Damping,
    StopPosition,
    StopSpeed,
    StopEffort,
    Clearance { body: usize, obstacle: Obstacle },
    ToolSpeed,
    ElbowSpeed,
    Separation,
    StopTime,
}

/// A broken limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    /// Which.
    pub limit: Limit,
    /// The joint's index.
    pub joint: usize,
    /// What the arm would do.
    pub value: f64,
    /// What it may do.
    pub bound: f64,
}

impl Violation {
    /// The set of the zone that it is about, if it is about one.
    pub fn zone(&self) -> IndexSet {
        if let Limit::Clearance { obstacle, .. } = self.limit { obstacle.zone() } else { IndexSet::default() }
    }
}

impl Limit {
    /// Passes a `value` of `joint` whose size is no more than `bound`.
    pub(crate) fn at_most(self, joint: usize, value: f64, bound: f64) -> Result<(), Violation> {
        let value = value.abs();
        if value <= bound { Ok(()) } else { Err(Violation { limit: self, joint, value, bound }) }
    }

    /// Passes one that is `allowed`.
    pub(crate) fn within(self, joint: usize, value: f64, allowed: Interval) -> Result<(), Violation> {
        let Interval { lower, upper } = allowed;
        match (value >= lower, value <= upper) {
            (true, true) => Ok(()),
            (false, _) => Err(Violation { limit: self, joint, value, bound: lower }),
            (_, false) => Err(Violation { limit: self, joint, value, bound: upper }),
        }
    }
}
