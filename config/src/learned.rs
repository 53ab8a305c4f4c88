//! The file of an arm's learned model.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::fingerprint::arm_fingerprint;
use crate::{Cell, CellError, LearnedJoint, LearnedModel};

/// What the file is called, beside `cell.toml`.
pub const MODEL_FILE: &str = "model.json";

/// What is learned, and stored beside a cell.
pub trait ToText {
    /// The text of its file, which is JSON.
    fn to_text(&self) -> String;
}

impl ToText for LearnedModel {
    /// It has a line for each joint.
    fn to_text(&self) -> String {
        let json = serde_json::to_string(self).expect("numbers and strings can be written");
        json.replace("{\"body\"", "\n{\"body\"") + "\n"
    }
}

fn parse(text: &str, cell: &Cell) -> Result<LearnedModel, String> {
    let model: LearnedModel = parse_versioned(text, LearnedModel::FORMAT)?;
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
        let learned = text.as_deref().map(|text| parse(text, &self)).transpose().map_err(remedy)?;
        let fitted = |joint: usize| learned.as_ref()?.joints[joint].body;
        self.model =
            self.stated_model.adjusted(|body| fitted(body.joint).iter().for_each(|it| it.apply(body)));
        (self.settings.learned, self.source.model) = (learned.map(Arc::new), text);
        self.keep_effort_limits();
        Ok(self.fingerprinted())
    }

    /// This cell with its learned masses and friction, and without the check.
    pub fn without_model_check(mut self) -> Self {
        if let Some(model) = &mut self.settings.learned {
            Arc::make_mut(model).joints.iter_mut().for_each(|joint| joint.bands.clear());
            self.source.model = Some(model.to_text());
        }
        self.fingerprinted()
    }
}
