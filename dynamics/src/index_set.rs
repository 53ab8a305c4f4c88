//! Small sets of things that are known by their numbers, such as zones and inputs.

use std::ops::{BitAnd, BitOr};

use serde::{Deserialize, Serialize};

/// A set of the numbers from 0 to 63. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexSet(pub u64);

impl IndexSet {
    /// Every number.
    pub const ALL: Self = Self(u64::MAX);

    /// That one alone.
    pub fn only(index: usize) -> Self {
        Self(1_u64.unbounded_shl(index as u32))
    }

    /// Whether this one is in it.
    pub fn has(self, index: usize) -> bool {
        !(self & Self::only(index)).is_empty()
    }

    /// Whether none is.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Those that are not among the `others`.
    #[must_use]
    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// Put one in, or take it out.
    pub fn set(&mut self, index: usize, is_in: bool) {
        *self = if is_in { *self | Self::only(index) } else { self.without(Self::only(index)) };
    }

    /// Its numbers, lowest first.
    pub fn iter(self) -> impl Iterator<Item = usize> + Clone {
        (0..(u64::BITS - self.0.leading_zeros()) as usize).filter(move |&index| self.has(index))
    }
}

impl FromIterator<usize> for IndexSet {
    fn from_iter<I: IntoIterator<Item = usize>>(indices: I) -> Self {
        indices.into_iter().map(Self::only).fold(Self::default(), BitOr::bitor)
    }
}

impl BitOr for IndexSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for IndexSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
