//! Puts signals of any unit on one footing.

use armwarden_learning::{FileError, ModelFile};

/// Standard deviations. Beyond this all values are equally wrong, and sums of their squares stay finite.
const FARTHEST: f64 = 1e4;
/// The deviation of a signal that never changed, as a share of its size.
const FINEST: f64 = 1e-6;

/// The mean and standard deviation of each signal.
pub struct Scale {
    means: Vec<f32>,
    deviations: Vec<f32>,
}

impl Scale {
    /// Of `values`, row after row. There is at least one row.
    pub fn of(values: &[f32], width: usize) -> Self {
        let rows = (values.len() / width) as f64;
        let moments = |signal| {
            let column = || values[signal..].iter().step_by(width).map(|&value| f64::from(value));
            let mean = column().sum::<f64>() / rows;
            let variance = column().map(|value| (value - mean).powi(2)).sum::<f64>() / rows;
            let deviation = variance.sqrt() as f32;
            (mean as f32, if deviation > 0.0 { deviation } else { (FINEST * mean.abs().max(1.0)) as f32 })
        };
        let (means, deviations) = (0..width).map(moments).unzip();
        Self { means, deviations }
    }

    /// Each is above 0.
    pub fn deviations(&self) -> &[f32] {
        &self.deviations
    }

    /// Whole rows, in standard deviations from the mean.
    pub fn apply(&self, values: &[f32]) -> Vec<f32> {
        let moments = self.means.iter().zip(&self.deviations).cycle();
        let standard = |(&value, (&mean, &deviation))| {
            ((f64::from(value) - f64::from(mean)) / f64::from(deviation)).clamp(-FARTHEST, FARTHEST) as f32
        };
        values.iter().zip(moments).map(standard).collect()
    }

    /// The `heading`, and each signal's tolerance in its own unit.
    pub fn describe(&self, heading: String, signals: &[String], tolerances: &[f32]) -> Vec<String> {
        let limits = tolerances.iter().zip(&self.deviations).map(|(tolerance, unit)| tolerance * unit);
        let lines = signals.iter().zip(limits).map(|(signal, limit)| format!("{signal}: within {limit:.2e}"));
        std::iter::once(heading).chain(lines).collect()
    }

    pub fn store(&self, file: &mut ModelFile) {
        file.put_tensor("means", &[self.means.len()], self.means.clone());
        file.put_tensor("deviations", &[self.means.len()], self.deviations.clone());
    }

    pub fn load(width: usize, file: &ModelFile) -> Result<Self, FileError> {
        Ok(Self {
            means: file.tensor("means", &[width])?.into(),
            deviations: file.positive("deviations", &[width])?.into(),
        })
    }
}
