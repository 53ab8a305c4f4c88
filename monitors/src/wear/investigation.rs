//! The paper's rules for a cycle that is not as forecast.

/// A change is along the way of ageing if the cosine between the two is at least this.
const ALONG: f32 = 0.6;
/// From this score on, a change is no minor one, even if it should pass.
const SEVERE: f32 = 10.0;

/// What a flagged cycle is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    ConcealedWear,
    FakedWear,
    MinorAnomaly,
    SuddenFailure,
}

impl Finding {
    /// From each signal's score, the rise of its level over the forecast, and the way in which that level
    /// ages.
    pub fn of(scores: &[f32], rises: &[f32], ageing: &[f32], has_lasted: bool) -> Self {
        let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f32>();
        // The scores stand for the change's size, so that a change of shape alone does not pass for ageing.
        match dot(rises, ageing) / dot(scores, scores).sqrt() / dot(ageing, ageing).sqrt() {
            cosine if cosine <= -ALONG => Self::ConcealedWear,
            cosine if cosine >= ALONG => Self::FakedWear,
            _ if has_lasted || scores.iter().any(|&score| score >= SEVERE) => Self::SuddenFailure,
            _ => Self::MinorAnomaly,
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::ConcealedWear => "concealed wear: the cycle looks younger than those before it",
            Self::FakedWear => "faked wear: the cycle looks older, and nothing led up to it",
            Self::MinorAnomaly => "minor anomaly: one odd cycle so far, and not like ageing",
            Self::SuddenFailure => "sudden failure: a large or lasting change that is not like ageing",
        }
    }
}
