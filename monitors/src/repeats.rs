//! Which samples a model has been trained on. A score on those says nothing.

use std::collections::BTreeSet;

use armwarden_learning::{FileError, ModelFile};

use crate::{Sample, Stream};

/// Of more distinct samples than this, those with the lowest hashes are kept, which is a fair draw.
const KEPT: usize = 1 << 15;
/// An `f32` holds this many bits exactly, and a hash is two of them.
const HALF: u32 = 24;

pub(crate) struct Seen(BTreeSet<u64>);

impl Seen {
    pub fn of(streams: &[Stream]) -> Self {
        let mut hashes = BTreeSet::new();
        for hash in streams.iter().flat_map(Stream::samples).map(|(_, sample)| hash(sample)) {
            if (hashes.len() < KEPT || hashes.last() > Some(&hash))
                && hashes.insert(hash)
                && hashes.len() > KEPT
            {
                hashes.pop_last();
            }
        }
        Self(hashes)
    }

    /// None if the sample is not in the draw.
    pub fn has(&self, sample: Sample) -> Option<bool> {
        let hash = hash(sample);
        (self.0.len() < KEPT || self.0.last() >= Some(&hash)).then(|| self.0.contains(&hash))
    }

    pub fn store(&self, file: &mut ModelFile) {
        let halves =
            self.0.iter().flat_map(|hash| [hash >> HALF, hash % (1 << HALF)].map(|half| half as f32));
        file.put("seen", &self.0.len());
        file.put_tensor("seen", &[self.0.len(), 2], halves.collect());
    }

    pub fn load(file: &ModelFile) -> Result<Self, FileError> {
        let halves = file.tensor("seen", &[file.get("seen")?, 2])?.as_chunks().0;
        Ok(Self(halves.iter().map(|&[high, low]| (high as u64) << HALF | low as u64).collect()))
    }
}

/// It is stored, so it cannot be the standard library's, which may change.
fn hash(sample: Sample) -> u64 {
    let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let hash = match sample {
        Sample::Row(values) => values.iter().map(|value| value.to_bits().into()).fold(1, mix),
        Sample::Frame(frame) => [frame.id.into(), u64::from_le_bytes(frame.data)].into_iter().fold(1, mix),
    };
    mix(hash, hash >> 32) >> (64 - 2 * HALF)
}
