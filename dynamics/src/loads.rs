//! Sets of the loads that an arm's tool may carry.

use serde::{Deserialize, Serialize};

/// A set of things that the tool may be carrying: load 0 is nothing, and load `n` the `n`th part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loads(pub u8);

/// Anything.
impl Default for Loads {
    fn default() -> Self {
        Self(u8::MAX)
    }
}

impl Loads {
    /// That one alone.
    pub fn only(load: usize) -> Self {
        Self(1_u8.unbounded_shl(load as u32))
    }

    /// Whether it may be this one.
    pub fn has(self, load: usize) -> bool {
        self.0 & Self::only(load).0 != 0
    }

    /// The items of those that it may be, from one for each load.
    pub fn pick<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().enumerate().filter(move |&(load, _)| self.has(load)).map(|(_, item)| item)
    }
}
