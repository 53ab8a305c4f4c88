//! The file of a job's learned thresholds.

use std::path::Path;
use std::sync::Arc;

use crate::fingerprint::arm_fingerprint;
use crate::learned::{ANOTHER_ARM, parse_versioned};
use crate::{Cell, CellError, JobThresholds, JointThresholds, ToText};

/// What the file is called, beside `cell.toml`.
pub const JOB_FILE: &str = "job.json";

impl ToText for JobThresholds {
    /// It has a line for each joint and each path.
    fn to_text(&self) -> String {
        let json = serde_json::to_string(self).expect("numbers and strings can be written");
        json.replace("{\"radius\"", "\n{\"radius\"")
            .replace("]],[[", "]],\n[[")
            .replace("\"paths\":[", "\n\"paths\":[\n")
            + "\n"
    }
}

fn parse(text: &str, cell: &Cell) -> Result<JobThresholds, String> {
    let job: JobThresholds = parse_versioned(text, JobThresholds::FORMAT)?;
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
    } else if !(1..=JobThresholds::MAX_POSES).contains(&poses.count())
        || job.paths.iter().any(|path| path.len() < 2)
    {
        Err(format!("it needs paths of two poses or more, and at most {} in all", JobThresholds::MAX_POSES))
    } else if !job.joints.iter().all(is_sound) {
        Err("a radius is not positive, or a range ends below its start".into())
    } else {
        Ok(job)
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
        self.job = text.as_deref().map(|text| parse(text, &self)).transpose().map_err(remedy)?.map(Arc::new);
        self.source.job = text;
        Ok(self.fingerprinted())
    }

    /// This cell without a job's thresholds.
    pub fn without_job(mut self) -> Self {
        (self.job, self.source.job) = (None, None);
        self.fingerprinted()
    }
}
