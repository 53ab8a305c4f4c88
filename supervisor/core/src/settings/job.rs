//! The thresholds that `learn --job` finds for a cell which repeats known jobs.

use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

/// The lowest and the highest value seen.
pub type Range = [f64; 2];

/// What healthy runs of a cell's jobs stay within. It can only tighten the cell's limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct JobThresholds {
    /// [`Self::FORMAT`].
    pub format: u32,
    /// A hash of the arm that they hold for.
    pub arm: String,
    /// How many runs they were learned from.
    pub runs: usize,
    /// The share of healthy runs that is expected to raise a violation; None if none was held out.
    pub false_alarms_per_run: Option<f64>,
    /// How far speeds and accelerations, as a planner states them, may disagree with its positions
    /// across its path, over a tenth of a second. In rad or m; None if the logs had none.
    pub speed_mismatch: Option<f64>,
    /// The same, for the accelerations that its torques imply.
    pub effort_mismatch: Option<f64>,
    /// In the cell's order.
    pub joints: Vec<JointThresholds>,
    /// The centre lines of the motions: each is a list of poses, joined by straight lines.
    pub paths: Vec<Vec<Vec<f64>>>,
}

/// One joint's part of the [`JobThresholds`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JointThresholds {
    /// How far it may be from a centre line.
    pub radius: f64,
    /// Its angle, or travel.
    pub angle: Range,
    /// Its speed.
    pub speed: Range,
    /// Its torque or force; None in a kinematic cell.
    pub effort: Option<Range>,
    /// The x, y and z of its link's far end, in m.
    pub place: [Range; 3],
}

impl JobThresholds {
    /// The version of the file that this release reads and writes.
    pub const FORMAT: u32 = 1;
    /// The most poses in all paths together.
    pub const MAX_POSES: usize = 50_000;
    /// The largest file.
    pub const MAX_BYTES: usize = 32 << 20;

    /// The paths, with each pose as the guard holds one.
    pub fn centre_lines(&self) -> Vec<Vec<Joints>> {
        let pose = |values: &Vec<f64>| std::array::from_fn(|j| values.get(j).copied().unwrap_or_default());
        self.paths.iter().map(|path| path.iter().map(pose).collect()).collect()
    }
}
