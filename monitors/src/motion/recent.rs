//! The last few rows of a run.

/// Holds up to a fixed number of rows.
pub struct Recent {
    values: Vec<f32>,
    rows: usize,
    width: usize,
}

impl Recent {
    pub fn new(rows: usize, width: usize) -> Self {
        Self { values: Vec::new(), rows, width }
    }

    /// Takes in a row, in place of the oldest once it is full.
    pub fn push(&mut self, row: &[f32]) {
        if self.full().is_some() {
            self.values.drain(..self.width);
        }
        self.values.extend(row);
    }

    /// Its rows, oldest first, if it has them all.
    pub fn full(&self) -> Option<&[f32]> {
        (self.values.len() == self.rows * self.width).then_some(&self.values)
    }

    /// Of each signal. Rows from before the run count as 0, so that a few noisy ones prove nothing.
    pub fn means(&self) -> Vec<f32> {
        (0..self.width).map(|signal| self.column(signal).sum::<f32>() / self.rows as f32).collect()
    }

    /// Of each signal, over the rows that it has.
    pub fn medians(&self) -> Vec<f32> {
        let median = |signal| armwarden_learning::quantile(&mut Vec::from_iter(self.column(signal)), 0.5);
        (0..self.width).filter_map(median).collect()
    }

    fn column(&self, signal: usize) -> impl Iterator<Item = f32> {
        self.values.iter().skip(signal).step_by(self.width).copied()
    }
}

/// What a `summary` of the last `rows` rows gives at each row of a run.
pub fn filtered(run: &[f32], rows: usize, width: usize, summary: fn(&Recent) -> Vec<f32>) -> Vec<f32> {
    let mut recent = Recent::new(rows, width);
    let step = |row| {
        recent.push(row);
        summary(&recent)
    };
    run.chunks_exact(width).flat_map(step).collect()
}
