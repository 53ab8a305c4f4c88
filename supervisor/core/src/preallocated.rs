//! A list that is too large for a stack, and never has to grow.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

/// However it was made, it has room for `CAPACITY` items.
#[derive(Debug, Serialize, Deserialize)]
#[serde(from = "Vec<T>")]
pub(crate) struct Preallocated<T, const CAPACITY: usize>(Vec<T>);

impl<T, const CAPACITY: usize> Preallocated<T, CAPACITY> {
    /// False if there is no room.
    pub fn push(&mut self, item: T) -> bool {
        let fits = self.len() < CAPACITY;
        self.0.extend(fits.then_some(item));
        fits
    }

    /// Drop up to so many of the oldest.
    pub fn drop_first(&mut self, count: usize) {
        self.0.drain(..count.min(self.0.len()));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<T, const CAPACITY: usize> From<Vec<T>> for Preallocated<T, CAPACITY> {
    fn from(mut items: Vec<T>) -> Self {
        items.reserve_exact(CAPACITY.saturating_sub(items.len()));
        Self(items)
    }
}

impl<T, const CAPACITY: usize> Default for Preallocated<T, CAPACITY> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: Clone, const CAPACITY: usize> Clone for Preallocated<T, CAPACITY> {
    fn clone(&self) -> Self {
        self.0.clone().into()
    }
}

impl<T, const CAPACITY: usize> Deref for Preallocated<T, CAPACITY> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T, const CAPACITY: usize> DerefMut for Preallocated<T, CAPACITY> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}
