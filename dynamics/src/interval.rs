//! Intervals of numbers, and holding a number in one.

use serde::{Deserialize, Serialize};

/// The numbers from `lower` to `upper`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The least.
    pub lower: f64,
    /// The greatest.
    pub upper: f64,
}

impl Interval {
    /// That number alone.
    #[inline]
    pub fn at(value: f64) -> Self {
        Self { lower: value, upper: value }
    }

    /// With `by` more at each end, or less if that is negative.
    #[inline]
    #[must_use]
    pub fn widened(self, by: f64) -> Self {
        Self { lower: self.lower - by, upper: self.upper + by }
    }

    /// The least interval that holds both.
    #[inline]
    #[must_use]
    pub fn hull(self, other: Self) -> Self {
        Self { lower: self.lower.min(other.lower), upper: self.upper.max(other.upper) }
    }

    /// What lies in both.
    #[inline]
    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self { lower: self.lower.max(other.lower), upper: self.upper.min(other.upper) }
    }
}

/// `value`, held between two ends that may come in either order. Unlike `f64::clamp` it cannot panic, and unlike
/// `f64::min` it leaves a NaN as it is, for a later check to find.
#[inline]
pub fn between(value: f64, one: f64, other: f64) -> f64 {
    if value.is_nan() { value } else { value.max(one.min(other)).min(one.max(other)) }
}

/// `value`, held within `limit` of zero.
#[inline]
pub fn bounded(value: f64, limit: f64) -> f64 {
    between(value, -limit, limit)
}
