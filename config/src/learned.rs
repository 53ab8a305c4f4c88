//! The model that `learn` fits to an arm, and the thresholds of the check against it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use armwarden_dynamics::identify::Parameters;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::fingerprint::arm_fingerprint;
use crate::{Cell, CellError};

/// What the file is called, beside `cell.toml`.
pub const MODEL_FILE: &str = "model.json";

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

    /// The text of the file: JSON, with a line for each joint.
    pub fn to_text(&self) -> String {
        let json = serde_json::to_string(self).expect("numbers and strings can be written");
        json.replace("{\"body\"", "\n{\"body\"") + "\n"
    }

    /// Whether any joint has a band for this residual.
    pub fn has_band(&self, residual: Residual) -> bool {
        self.joints.iter().any(|joint| joint.bands.contains_key(&residual))
    }

    /// Whether it has bands, and they hold for samples that are this many seconds apart.
    pub fn checks_every(&self, period: f64) -> bool {
        (0.75..=1.35).contains(&(period / self.period))
            && self.joints.iter().any(|joint| !joint.bands.is_empty())
    }

    fn parse(text: &str, cell: &Cell) -> Result<Self, String> {
        let model: Self = parse_versioned(text, Self::FORMAT)?;
        let is_sound = |joint: &LearnedJoint| {
            let bands =
                joint.bands.values().flat_map(|band| [band.resting, band.moving, band.moving + band.rise]);
            joint.body.is_none_or(|body| body.is_possible())
                && (0.0..=10.0).contains(&joint.lag)
                && bands
                    .chain([joint.top_speed, joint.top_acceleration, model.timing, model.period])
                    .all(|size| size > 0.0)
        };
        if model.arm != cell.stated_arm() || model.joints.len() != cell.joints.len() {
            Err(ANOTHER_ARM.into())
        } else if let Some(joint) = model.joints.iter().position(|joint| !is_sound(joint)) {
            Err(format!("{} has a value that is negative, zero or out of all range", cell.joints[joint].name))
        } else {
            Ok(model)
        }
    }
}

pub(crate) const ANOTHER_ARM: &str =
    "it was learned for another arm: the joints, links, base or payload differ";

/// Reads the format first, because a newer one may have other keys.
pub(crate) fn parse_versioned<T: DeserializeOwned>(text: &str, known: u32) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let text = text.trim_start_matches('\u{feff}');
    let Header { format } = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if format != known {
        return Err(format!("it has format {format}, and this Armwarden reads format {known}"));
    }
    serde_json::from_str(text).map_err(|error| error.to_string())
}

impl Cell {
    /// As [`arm_fingerprint`](Self::arm_fingerprint), before anything was learned.
    pub fn stated_arm(&self) -> String {
        arm_fingerprint(self, &self.stated_model)
    }

    /// This cell with the learned model in `text`, or with none. Errors name the text as `file`.
    pub fn with_model(mut self, text: Option<String>, file: &Path) -> Result<Self, CellError> {
        let remedy = |problem| {
            CellError::new(file, format!("{problem}; run `armwarden learn` again, or remove the file"))
        };
        let learned =
            text.as_deref().map(|text| LearnedModel::parse(text, &self)).transpose().map_err(remedy)?;
        let fitted = |joint: usize| learned.as_ref()?.joints[joint].body;
        self.model =
            self.stated_model.adjusted(|body| fitted(body.joint).iter().for_each(|it| it.apply(body)));
        (self.learned, self.source.model) = (learned.map(Arc::new), text);
        Ok(self.fingerprinted())
    }

    /// Whether its feedback is checked against a learned model.
    pub fn checks_model(&self) -> bool {
        self.learned.as_ref().is_some_and(|model| model.checks_every(self.cycle.as_secs_f64()))
    }

    /// This cell with its learned masses and friction, and without the check.
    pub fn without_model_check(mut self) -> Self {
        if let Some(model) = &mut self.learned {
            Arc::make_mut(model).joints.iter_mut().for_each(|joint| joint.bands.clear());
            self.source.model = Some(model.to_text());
        }
        self.fingerprinted()
    }
}
