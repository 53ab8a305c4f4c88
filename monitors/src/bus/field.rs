//! The numbers in a payload, found without a description of the bus.

use serde::{Deserialize, Serialize};

use super::spread;

pub type Data = [u8; 8];

/// The most bytes in a field.
const WIDEST: usize = 4;
/// The pairs of consecutive payloads that are enough to find the fields.
const PAIRS: usize = 2000;

/// Some bytes that hold one number.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Field {
    start: usize,
    end: usize,
    is_big_endian: bool,
}

impl Field {
    /// The cut into fields that takes the fewest bits to say how each payload differs from the one before.
    pub fn find(runs: &[Vec<Data>]) -> Vec<Self> {
        let pairs = Vec::from_iter(runs.iter().flat_map(|run| run.windows(2)));
        let pairs = Vec::from_iter(spread(&pairs, pairs.len().min(PAIRS)));
        let bits = |field: Self| {
            let steps = pairs.iter().map(|pair| field.step(&pair[0], &pair[1]).unsigned_abs());
            // A step's sign and size take about 4 bits.
            steps.filter_map(u64::checked_ilog2).map(|digits| digits + 4).sum::<u32>()
        };
        let mut best = vec![(0, Vec::new())];
        for end in 1..=8usize {
            let starts = (end.saturating_sub(WIDEST)..end).rev();
            let fields = starts
                .flat_map(|start| [false, true].map(|is_big_endian| Self { start, end, is_big_endian }));
            let cuts =
                fields.map(|it| (best[it.start].0 + bits(it), [&best[it.start].1[..], &[it]].concat()));
            best.extend(cuts.min_by_key(|(bits, _)| *bits));
        }
        best.swap_remove(8).1
    }

    pub fn is_sound(&self) -> bool {
        self.start < self.end && self.end <= 8 && self.end - self.start <= WIDEST
    }

    /// Its change from one payload to another, the short way round, so that signs and overflows do not matter.
    pub fn step(&self, from: &Data, to: &Data) -> i64 {
        // With the number in the highest bits.
        let raised = |data: &Data| match self.is_big_endian {
            true => i64::from_be_bytes(*data) << (8 * self.start),
            false => i64::from_le_bytes(*data) << (64 - 8 * self.end),
        };
        let spare = 64 - 8 * (self.end - self.start);
        (raised(to) >> spare).wrapping_sub(raised(from) >> spare) << spare >> spare
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.end - self.start {
            1 => write!(f, "byte {}", self.start),
            _ => write!(f, "bytes {}-{}", self.start, self.end - 1),
        }
    }
}
