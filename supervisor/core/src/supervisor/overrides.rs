//! The speed overrides of the operator and the planner, of which the lower rules.

use serde::{Deserialize, Serialize};

use crate::Rules;

/// A timed stream has this many of the arm's longest stops to follow a lower override.
const STOPS_OF_GRACE: f64 = 2.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Overrides {
    /// In percent.
    pub operator: u8,
    /// As a share.
    planner: f64,
    /// The seconds that a timed stream has left to slow down.
    grace: f64,
}

impl Default for Overrides {
    fn default() -> Self {
        Self { operator: 100, planner: 1.0, grace: 0.0 }
    }
}

impl Overrides {
    pub fn share(&self) -> f64 {
        self.planner.min(f64::from(self.operator) / 100.0)
    }

    pub fn set_operator(&mut self, rules: &Rules, percent: u8) {
        if percent < self.operator {
            self.grace = STOPS_OF_GRACE * rules.trajectories.longest_stop();
        }
        self.operator = percent.min(100);
    }

    pub fn set_planner(&mut self, share: f64) {
        self.planner = share;
    }

    /// Let a cycle of so many `seconds` pass, and tell whether a timed stream must have slowed by now.
    pub fn is_overdue(&mut self, seconds: f64) -> bool {
        self.grace = (self.grace - seconds).max(0.0);
        self.grace == 0.0 && self.operator < 100
    }
}
