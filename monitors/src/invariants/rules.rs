//! Association rules that healthy runs never break.

use serde::{Deserialize, Serialize};

use super::condition::Condition;

/// The most conditions that a premise has.
pub const MOST_ANTECEDENTS: usize = 7;
/// The most rules that a model has.
pub const MOST_RULES: usize = 2000;

/// While all of the premise is true, so is the consequent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub premise: Vec<Condition>,
    pub consequent: Condition,
}

impl Rule {
    /// Whether `row` breaks it, with each sensor beyond its limit by the factor `leeway`.
    pub fn is_broken_by(&self, row: &[f32], leeway: f32) -> bool {
        !self.consequent.holds(row, leeway) && self.premise.iter().all(|it| it.holds(row, leeway.recip()))
    }

    /// The signals that it is about, the consequent's first.
    pub fn signals(&self) -> impl Iterator<Item = usize> {
        [&self.consequent].into_iter().chain(&self.premise).map(|it| it.signal)
    }

    /// As people read it.
    pub fn text(&self, signals: &[String]) -> String {
        let premise: Vec<_> = self.premise.iter().map(|it| it.text(signals)).collect();
        match self.consequent.text(signals) {
            consequent if premise.is_empty() => format!("always {consequent}"),
            consequent => format!("if {} then {consequent}", premise.join(" and ")),
        }
    }
}
