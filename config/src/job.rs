//! The thresholds that `learn --job` finds for a cell which repeats known jobs.

use std::path::Path;
use std::sync::Arc;

use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

use crate::fingerprint::arm_fingerprint;
use crate::learned::{ANOTHER_ARM, parse_versioned};
use crate::{Cell, CellError};

/// What the file is called, beside `cell.toml`.
pub const JOB_FILE: &str = "job.json";

/// The lowest and the highest value seen.
pub type Range = [f64; 2];

/// What healthy runs of a cell's jobs stay within. It can only tighten the cell's limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct JobThresholds {
    /// [`Self::FORMAT`].
    pub format: u32,
    /// The [`Cell::arm_fingerprint`] that they hold for.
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

    /// The text of the file: JSON, with a line for each joint and each path.
    pub fn to_text(&self) -> String {
        let json = serde_json::to_string(self).expect("numbers and strings can be written");
        json.replace("{\"radius\"", "\n{\"radius\"")
            .replace("]],[[", "]],\n[[")
            .replace("\"paths\":[", "\n\"paths\":[\n")
            + "\n"
    }

    fn parse(text: &str, cell: &Cell) -> Result<Self, String> {
        let job: Self = parse_versioned(text, Self::FORMAT)?;
        if job.arm != cell.arm_fingerprint() {
            return Err(format!("{ANOTHER_ARM}, or the learned model does"));
        }
        let joints = cell.joints.len();
        let poses = job.paths.iter().flatten();
        let is_sound = |joint: &JointThresholds| {
            let mut ranges = [joint.angle, joint.speed].into_iter().chain(joint.effort).chain(joint.place);
            joint.radius > 0.0 && ranges.all(|[low, high]| low <= high)
        };
        if job.joints.len() != joints || poses.clone().any(|pose| pose.len() != joints) {
            Err(format!("the cell has {joints} joints, and not every list in it has"))
        } else if !(1..=Self::MAX_POSES).contains(&poses.count())
            || job.paths.iter().any(|path| path.len() < 2)
        {
            Err(format!("it needs paths of two poses or more, and at most {} in all", Self::MAX_POSES))
        } else if !job.joints.iter().all(is_sound) {
            Err("a radius is not positive, or a range ends below its start".into())
        } else {
            Ok(job)
        }
    }
}

impl Cell {
    /// SHA-256 of what learned thresholds depend on: the joints, the links' places and masses, and
    /// the tool. Limits, drives and settings are not part of it.
    pub fn arm_fingerprint(&self) -> String {
        arm_fingerprint(self, &self.model)
    }

    /// This cell with the thresholds in `text`, or with none. Errors name the text as `file`.
    pub fn with_job(mut self, text: Option<String>, file: &Path) -> Result<Self, CellError> {
        let remedy = |problem| {
            CellError::new(file, format!("{problem}; run `armwarden learn --job` again, or remove the file"))
        };
        self.job = text
            .as_deref()
            .map(|text| JobThresholds::parse(text, &self))
            .transpose()
            .map_err(remedy)?
            .map(Arc::new);
        self.source.job = text;
        Ok(self.fingerprinted())
    }

    /// This cell without a job's thresholds.
    pub fn without_job(mut self) -> Self {
        (self.job, self.source.job) = (None, None);
        self.fingerprinted()
    }
}
