//! Binarised states: what can be true or false of one signal.

use serde::{Deserialize, Serialize};

use super::columns::Column;

/// A sensor is at rest within this share of its full scale.
const REST: f32 = 0.03;
/// Above this the paper takes a meter to show flow.
const FLOW: f32 = 0.5;

/// A statement about one signal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// Its place in a row.
    pub signal: usize,
    test: Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Test {
    Is(f32),
    IsNot(f32),
    /// Its size is at most this.
    Within(f32),
    Beyond(f32),
}

impl Condition {
    /// The conditions on a column, each beside its opposite.
    pub fn pairs(signal: usize, column: &Column, as_in_paper: bool) -> Vec<[Self; 2]> {
        let around = |limit| vec![[Test::Within(limit), Test::Beyond(limit)]];
        let tests = match column {
            Column::Counter => Vec::new(),
            Column::State(values) => match values[..] {
                [off, on] => vec![[Test::Is(off), Test::Is(on)]],
                _ => values.iter().map(|&value| [Test::Is(value), Test::IsNot(value)]).collect(),
            },
            Column::Sensor(_) if as_in_paper => around(FLOW),
            Column::Sensor(full_scale) => around(two_digits(REST * full_scale)),
        };
        tests.into_iter().map(|pair| pair.map(|test| Self { signal, test })).collect()
    }

    /// Whether it is true of `row`, with a sensor's limit eased by the factor `leeway`; below 1, tightened.
    pub fn holds(&self, row: &[f32], leeway: f32) -> bool {
        let value = row[self.signal];
        match self.test {
            Test::Is(state) => value == state,
            Test::IsNot(state) => value != state,
            Test::Within(limit) => value.abs() <= limit * leeway,
            Test::Beyond(limit) => value.abs() > limit / leeway,
        }
    }

    /// As people read it.
    pub fn text(&self, signals: &[String]) -> String {
        let name = &signals[self.signal];
        match self.test {
            Test::Is(state) => format!("{name} = {state}"),
            Test::IsNot(state) => format!("{name} != {state}"),
            Test::Within(limit) => format!("|{name}| <= {limit}"),
            Test::Beyond(limit) => format!("|{name}| > {limit}"),
        }
    }
}

fn two_digits(value: f32) -> f32 {
    format!("{value:.1e}").parse().unwrap_or(value)
}
