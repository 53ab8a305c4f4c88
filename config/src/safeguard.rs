//! The guard's safeguards, which a test may take out to see that the search notices.

use crate::Cell;

/// A part of the guard that the promise rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safeguard {
    /// The stop behind each setpoint keeps every limit and zone.
    StopCheck,
    /// Zones are kept between the samples of that stop too.
    SampleMargin,
    /// They are kept by as much as the arm may be off its path.
    TrackingMargin,
}

impl Cell {
    /// Always true, but in tests.
    pub fn keeps(&self, safeguard: Safeguard) -> bool {
        self.omitted != Some(safeguard)
    }

    /// The same cell, and unsafe. No installed program has this.
    #[cfg(feature = "sabotage")]
    #[must_use]
    pub fn without(self, safeguard: Safeguard) -> Self {
        Self { omitted: Some(safeguard), ..self }
    }
}
