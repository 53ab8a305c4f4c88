//! How well a detector did. A share of nothing is `None`, and never a flattering 0 or 1.

use std::ops::Range;

use serde::Serialize;

/// How often each true class was taken for each class. Class 0 is normal, and the others are attacks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Confusion {
    counts: Vec<Vec<u64>>,
}

/// How well one class is told from all the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// Rows that truly are of the class.
    pub support: u64,
    /// The share of rows taken for it that are.
    pub precision: Option<f64>,
    /// The share of its rows that were taken for it.
    pub recall: Option<f64>,
    /// The harmonic mean of the two.
    pub f1: Option<f64>,
}

/// How well attacks of any class are told from normal rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Detection {
    /// The share of rows on the right side.
    pub binary_accuracy: Option<f64>,
    /// The scores of all attacks, as one class.
    #[serde(flatten)]
    pub attacks: ClassScores,
    /// The share of normal rows that were taken for attacks.
    pub false_positive_rate: Option<f64>,
}

impl Confusion {
    /// An empty table for this many classes.
    pub fn new(classes: usize) -> Self {
        Self { counts: vec![vec![0; classes]; classes] }
    }

    /// Counts one row. Both are below the number of classes.
    pub fn add(&mut self, truth: usize, verdict: usize) {
        self.counts[truth][verdict] += 1;
    }

    /// The verdicts on the rows of one true class.
    pub fn verdicts(&self, truth: usize) -> &[u64] {
        &self.counts[truth]
    }

    /// How many rows were counted.
    pub fn rows(&self) -> u64 {
        self.sum(self.all(), self.all())
    }

    /// The share of rows that were given their own class.
    pub fn accuracy(&self) -> Option<f64> {
        share(self.all().map(|class| self.counts[class][class]).sum(), self.rows())
    }

    /// The scores of one class.
    pub fn class(&self, class: usize) -> ClassScores {
        self.group(class..class + 1)
    }

    /// The scores of attack against normal.
    pub fn detection(&self) -> Detection {
        let (normal, attacks) = (|| 0..1, || 1..self.counts.len());
        Detection {
            binary_accuracy: share(
                self.sum(normal(), normal()) + self.sum(attacks(), attacks()),
                self.rows(),
            ),
            attacks: self.group(attacks()),
            false_positive_rate: share(self.sum(normal(), attacks()), self.sum(normal(), self.all())),
        }
    }

    fn group(&self, classes: Range<usize>) -> ClassScores {
        let hits = self.sum(classes.clone(), classes.clone());
        let (rows, taken) = (self.sum(classes.clone(), self.all()), self.sum(self.all(), classes));
        ClassScores {
            support: rows,
            precision: share(hits, taken),
            recall: share(hits, rows),
            f1: share(2 * hits, rows + taken),
        }
    }

    fn all(&self) -> Range<usize> {
        0..self.counts.len()
    }

    fn sum(&self, truths: Range<usize>, verdicts: Range<usize>) -> u64 {
        self.counts[truths].iter().flat_map(|row| &row[verdicts.clone()]).sum()
    }
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The least of `scores` that at least this `share` of them do not exceed. It reorders them.
pub fn quantile(scores: &mut [f32], share: f64) -> Option<f32> {
    let last = scores.len().checked_sub(1)?;
    let rank = ((share * scores.len() as f64).ceil() as usize).saturating_sub(1).min(last);
    Some(*scores.select_nth_unstable_by(rank, f32::total_cmp).1)
}
