//! A connection as the network's inputs: its three names coded, and then its numbers scaled.

use armwarden_learning::{FileError, ModelFile};
use serde::{Deserialize, Serialize};

use crate::connection::{Connection, Content, Traffic};
use crate::nominal::{Flag, Protocol, Service};

/// How many values the three nominal features have between them.
const NAMES: usize = Protocol::ALL.len() + Service::ALL.len() + Flag::ALL.len();
const NUMBERS: usize = Traffic::COUNT + Content::COUNT;

/// Room for the inputs of any encoding.
pub(crate) type Buffer = [f32; NAMES + NUMBERS];
pub(crate) const EMPTY: Buffer = [0.0; _];

/// No scaled number goes further, so that the sums in a network stay finite.
const MAX_INPUT: f32 = 1e6;

/// How protocol, service and flag become numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coding {
    /// One input each: the share of training rows with the same value. The paper's equation 2.
    Pmf,
    /// An input for each value, of which one is 1.
    OneHot,
}

/// How the numbers are brought to one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scaling {
    /// The distance from the mean, in standard deviations and without its sign. The paper's equation 4.
    /// It stops at 1: the paper says that the result lies from 0 to 1, and binary units need that.
    Deviation,
    /// 0 at the least value in training, and 1 at the greatest.
    Range,
    /// The standard score of `ln(1 + x)`, which tells 10 bytes from 1,000 though others run to a gigabyte.
    Logarithm,
}

impl Scaling {
    /// What is centred and scaled. A negative number or a NaN counts as 0.
    fn prepare(self, number: f32) -> f32 {
        let number = number.max(0.0);
        if self == Self::Logarithm { (1.0 + number).ln() } else { number }
    }

    /// The centre and the spread of one feature. A constant one has a spread of 1.
    fn fit(self, values: &[f32]) -> [f32; 2] {
        let values = || values.iter().map(|&value| f64::from(self.prepare(value)));
        let count = values().len() as f64;
        let (centre, spread) = if self == Self::Range {
            let least = values().fold(f64::INFINITY, f64::min);
            (least, values().fold(least, f64::max) - least)
        } else {
            let mean = values().sum::<f64>() / count;
            (mean, (values().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
        };
        [centre as f32, if spread > 1e-6 { spread as f32 } else { 1.0 }]
    }
}

/// What was learned from the training rows to encode any other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Encoding {
    coding: Coding,
    scaling: Scaling,
    /// The share of rows with each protocol, each service and each flag.
    frequencies: Vec<f32>,
    /// The centre and the spread of each number of [`Traffic`], and then of [`Content`] if that is used.
    scales: Vec<[f32; 2]>,
}

impl Encoding {
    pub fn fit(connections: &[&Connection], coding: Coding, scaling: Scaling, content: bool) -> Self {
        let mut counts = [0u32; NAMES];
        let mut columns = vec![Vec::new(); if content { NUMBERS } else { Traffic::COUNT }];
        for connection in connections {
            names(connection).into_iter().for_each(|name| counts[name] += 1);
            columns.iter_mut().zip(numbers(connection)).for_each(|(column, number)| column.push(number));
        }
        let frequencies = counts.iter().map(|&count| count as f32 / connections.len() as f32).collect();
        Self {
            coding,
            scaling,
            frequencies,
            scales: columns.iter().map(|column| scaling.fit(column)).collect(),
        }
    }

    pub fn uses_content(&self) -> bool {
        self.scales.len() == NUMBERS
    }

    /// How many inputs a connection makes.
    pub fn width(&self) -> usize {
        self.scales.len() + if self.coding == Coding::Pmf { 3 } else { NAMES }
    }

    pub fn encode<'a>(&self, connection: &Connection, buffer: &'a mut Buffer) -> &'a [f32] {
        let inputs = &mut buffer[..self.width()];
        let (codes, scaled) = inputs.split_at_mut(self.width() - self.scales.len());
        match self.coding {
            Coding::Pmf => codes.copy_from_slice(&names(connection).map(|name| self.frequencies[name])),
            Coding::OneHot => {
                codes.fill(0.0);
                names(connection).into_iter().for_each(|name| codes[name] = 1.0);
            }
        }
        for ((input, number), [centre, spread]) in
            scaled.iter_mut().zip(numbers(connection)).zip(&self.scales)
        {
            let score = ((self.scaling.prepare(number) - centre) / spread).clamp(-MAX_INPUT, MAX_INPUT);
            *input = if self.scaling == Scaling::Deviation { score.abs().min(1.0) } else { score };
        }
        inputs
    }

    /// The inputs of all `connections`, row after row.
    pub fn encode_all<'a>(&self, connections: impl IntoIterator<Item = &'a Connection>) -> Vec<f32> {
        let (mut rows, mut buffer) = (Vec::new(), EMPTY);
        connections.into_iter().for_each(|connection| rows.extend(self.encode(connection, &mut buffer)));
        rows
    }

    pub fn store(&self, file: &mut ModelFile) {
        file.put("encoding", self);
    }

    pub fn load(file: &ModelFile) -> Result<Self, FileError> {
        let encoding: Self = file.get("encoding")?;
        let sound = encoding.frequencies.len() == NAMES
            && encoding.frequencies.iter().all(|share| (0.0..=1.0).contains(share))
            && [Traffic::COUNT, NUMBERS].contains(&encoding.scales.len())
            && encoding.scales.iter().all(|[centre, spread]| centre.is_finite() && spread.is_normal());
        if sound { Ok(encoding) } else { Err(file.damaged("its encoding does not fit the features")) }
    }
}

/// The places of a connection's three names among all of them.
fn names(connection: &Connection) -> [usize; 3] {
    let (services, flags) = (Protocol::ALL.len(), Protocol::ALL.len() + Service::ALL.len());
    [connection.protocol as usize, services + connection.service as usize, flags + connection.flag as usize]
}

fn numbers(connection: &Connection) -> [f32; NUMBERS] {
    let mut numbers = [0.0; NUMBERS];
    numbers[..Traffic::COUNT].copy_from_slice(&connection.traffic.values());
    numbers[Traffic::COUNT..].copy_from_slice(&connection.content.unwrap_or_default().values());
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The inputs of the first of four connections: a UDP one of 0 s, and TCP ones of 2, 2 and 4 s.
    /// Only the last sends anything.
    fn first(coding: Coding, scaling: Scaling) -> Vec<f32> {
        let connections = [0.0, 2.0, 2.0, 4.0].map(|duration| Connection {
            protocol: if duration == 0.0 { Protocol::Udp } else { Protocol::Tcp },
            traffic: Traffic {
                duration,
                src_bytes: if duration > 2.0 { 4.0 } else { 0.0 },
                ..Traffic::default()
            },
            ..Connection::default()
        });
        Encoding::fit(&connections.each_ref(), coding, scaling, true).encode_all(&connections[..1])
    }

    #[test]
    fn the_papers_encoding_gives_frequencies_and_unsigned_deviations() {
        let inputs = first(Coding::Pmf, Scaling::Deviation);
        assert_eq!((inputs.len(), &inputs[..5]), (41, &[0.25, 1.0, 1.0, 1.0, 1.0 / 3f32.sqrt()][..]));
    }

    #[test]
    fn a_one_hot_code_marks_three_inputs() {
        let inputs = first(Coding::OneHot, Scaling::Range);
        assert_eq!((inputs.len(), &inputs[..3], inputs.iter().sum()), (122, &[0.0, 1.0, 0.0][..], 3.0));
    }

    #[test]
    fn logarithms_keep_their_sign() {
        // The mean and the deviation of ln 1, ln 3, ln 3 and ln 5.
        assert!((first(Coding::Pmf, Scaling::Logarithm)[3] + 0.95167 / 0.58769).abs() < 1e-3);
    }
}
