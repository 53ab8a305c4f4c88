//! What sort of thing each column of a table is.

use crate::Stream;

/// A column of whole numbers with no more values than this is a state.
const MOST_VALUES: usize = 8;
/// A counter may wrap round or be reset, but rises this many times as often.
const RISES_PER_FALL: usize = 20;

/// How a column is used.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// It only grows, so its training values never come again. It is not watched.
    Counter,
    /// It has one of these values.
    State(Vec<f32>),
    /// A measurement, and its greatest size.
    Sensor(f32),
}

impl Column {
    /// What the column `signal` of these runs is.
    pub fn of(runs: &[Stream], signal: usize) -> Self {
        let (mut values, mut rises, mut falls) = (Vec::new(), 0, 0);
        for run in runs {
            let readings: Vec<_> = run.rows().map(|row| row[signal]).collect();
            rises += readings.windows(2).filter(|pair| pair[1] > pair[0]).count();
            falls += readings.windows(2).filter(|pair| pair[1] < pair[0]).count();
            values.extend(readings);
        }
        values.sort_by(f32::total_cmp);
        values.dedup();
        let is_whole = values.iter().all(|value| value.fract() == 0.0);
        if values.len() > 2 && rises > RISES_PER_FALL * falls && (is_whole || falls == 0) {
            Self::Counter
        } else if is_whole && values.len() <= MOST_VALUES {
            Self::State(values)
        } else {
            Self::Sensor(peak(&values))
        }
    }

    /// Its greatest size in training; 0 for a counter.
    pub fn full_scale(&self) -> f32 {
        match self {
            Self::Counter => 0.0,
            Self::State(values) => peak(values),
            Self::Sensor(peak) => *peak,
        }
    }

    /// Whether it is a measurement.
    pub fn is_sensor(&self) -> bool {
        matches!(self, Self::Sensor(_))
    }
}

fn peak(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |peak, value| value.abs().max(peak))
}
