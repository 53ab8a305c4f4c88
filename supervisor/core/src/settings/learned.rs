//! The model that `learn` fits to an arm, and the thresholds of the check against it.

use std::collections::BTreeMap;

use armwarden_dynamics::identify::Parameters;
use serde::{Deserialize, Serialize};

/// What healthy runs have shown of an arm. It holds for any motion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LearnedModel {
    /// [`Self::FORMAT`].
    pub format: u32,
    /// A hash of the arm as its URDF and its cell state it.
    pub arm: String,
    /// How much motion it was learned from.
    pub seconds: f64,
    /// The mean time between the logs' samples, in s.
    pub period: f64,
    /// Whether the logs had measured speeds.
    pub speeds: bool,
    /// How far from its stated time a sample may have been taken, in s.
    pub timing: f64,
    /// The user has accepted that it is lighter than the stated arm, and so loosens the effort limits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
    /// In the cell's order.
    pub joints: Vec<LearnedJoint>,
}

/// One joint's part of the [`LearnedModel`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LearnedJoint {
    /// None if no torque was measured.
    pub body: Option<Parameters>,
    /// How long its position trails its command, in s.
    pub lag: f64,
    /// The greatest that were seen. Well beyond them, its bands widen.
    pub top_speed: f64,
    /// As `top_speed`.
    pub top_acceleration: f64,
    /// A residual that has none is not checked.
    pub bands: BTreeMap<Residual, Band>,
}

/// A difference between what a joint reports and what is predicted of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Residual {
    /// Its position, against its own speed, from one reading to the next.
    Jump,
    /// The same over a tenth of a second.
    Slip,
    /// Its position, against its command.
    Position,
    /// Its speed, against its command.
    Speed,
    /// Its effort, against the arm's measured motion.
    Effort,
    /// How that has changed of late.
    EffortStep,
    /// Its effort, against the arm's commanded motion.
    CommandedEffort,
    /// How that has changed of late.
    CommandedEffortStep,
}

/// How large a residual may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Band {
    /// While the joint stands, and just after. Dry friction may then be anything.
    pub resting: f64,
    /// While it moves.
    pub moving: f64,
    /// Between the two it widens at this rate, as the joint goes from moving, 0, to resting, 1.
    pub rise: f64,
}

impl LearnedModel {
    /// The version of the file that this release reads and writes.
    pub const FORMAT: u32 = 1;

    /// Whether any joint has a band for this residual.
    pub fn has_band(&self, residual: Residual) -> bool {
        self.joints.iter().any(|joint| joint.bands.contains_key(&residual))
    }

    /// Whether it has bands, and they hold for samples that are this many seconds apart.
    pub fn checks_every(&self, period: f64) -> bool {
        (0.75..=1.35).contains(&(period / self.period))
            && self.joints.iter().any(|joint| !joint.bands.is_empty())
    }
}
