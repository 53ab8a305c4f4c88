//! Forecasts the next cycle from those before it.

use armwarden_learning::candle::{Device, Result, Tensor, Var};
use armwarden_learning::{Activation, Dense, Descent, Lstm, Random, Schedule, minimise, values};

use super::curve::{Cycle, POINTS, combined};

/// How many cycles a forecast looks back on.
pub const WINDOW: usize = 50;
/// Training shows the network about this many windows, however many there are.
const SHOWINGS: usize = 2_000;

/// A mean in which each cycle counts as much as all before it. There is at least one.
pub fn smoothed(past: &[Cycle]) -> Cycle {
    let window = &past[past.len().saturating_sub(WINDOW)..];
    window[1..].iter().fold(window[0].clone(), |mean, cycle| combined(&mean, cycle, f32::midpoint))
}

/// The paper's one layer of LSTM. It sees and forecasts differences from the latest cycle, so that it still
/// works at an age that it was never shown.
pub struct Recurrent<const UNITS: usize = 16> {
    lstm: Lstm,
    output: Dense,
    /// For each signal, the difference that counts as 1.
    pub scales: Vec<f32>,
}

impl<const UNITS: usize> Recurrent<UNITS> {
    /// Until it is trained, it forecasts no change.
    pub fn new(scales: Vec<f32>, random: &mut Random) -> Result<Self> {
        let width = scales.len() * POINTS;
        let output = Dense::new(UNITS, width, Activation::Linear, random)?;
        output.weights.set(&output.weights.zeros_like()?)?;
        Ok(Self { lstm: Lstm::new(width, UNITS, random)?, output, scales })
    }

    /// Learns to forecast the last cycle of each example from the others.
    pub fn fit(&self, examples: &[&[Cycle]], random: &mut Random) -> Result<()> {
        let epochs = SHOWINGS.div_ceil(examples.len());
        let schedule = Schedule { descent: Descent::Adam, rate: 0.003, epochs, batch: 16 };
        minimise(&self.variables(), examples.len(), &schedule, random, &mut || (), |batch| {
            self.loss(&Vec::from_iter(batch.to_vec1::<u32>()?.into_iter().map(|it| examples[it as usize])))
        })
    }

    /// The cycle after `past`, which has at least one.
    pub fn forecast(&self, past: &[Cycle]) -> Result<Cycle> {
        let mut cycle = past[past.len() - 1].clone();
        let changes = values(&self.changes(&[past])?)?;
        for (place, (value, change)) in cycle.as_flattened_mut().iter_mut().zip(changes).enumerate() {
            *value += change * self.scales[place / POINTS];
        }
        Ok(cycle)
    }

    pub fn variables(&self) -> Vec<Var> {
        [self.lstm.variables(), self.output.variables()].concat()
    }

    fn loss(&self, examples: &[&[Cycle]]) -> Result<Tensor> {
        let pasts = Vec::from_iter(examples.iter().map(|example| &example[..example.len() - 1]));
        (self.changes(&pasts)? + self.differences(examples, 1)?)?.sqr()?.mean_all()
    }

    fn changes(&self, pasts: &[&[Cycle]]) -> Result<Tensor> {
        let steps = (0..WINDOW).rev().map(|ago| self.differences(pasts, ago)).collect::<Result<Vec<_>>>()?;
        self.output.forward(&self.lstm.run(&steps)?[WINDOW - 1].hidden)
    }

    /// A row for each run: the cycle so many before its latest, or else its first, less the latest.
    fn differences(&self, runs: &[&[Cycle]], ago: usize) -> Result<Tensor> {
        let mut rows = Vec::new();
        for run in runs {
            let latest = run.len() - 1;
            let difference = combined(&run[latest.saturating_sub(ago)], &run[latest], |then, now| then - now);
            rows.extend(
                difference.iter().zip(&self.scales).flat_map(|(curve, scale)| curve.map(|it| it / scale)),
            );
        }
        Tensor::from_vec(rows, (runs.len(), self.scales.len() * POINTS), &Device::Cpu)
    }
}

#[cfg(test)]
mod tests {
    use armwarden_learning::{gradient_error, seeded, uniform};

    use super::*;

    fn level(value: f32) -> Cycle {
        vec![[value; POINTS]]
    }

    #[test]
    fn the_gradient_is_right_through_the_whole_window() -> Result<()> {
        let mut random = seeded(1);
        let network = Recurrent::<2>::new(vec![1.0], &mut random)?;
        network.output.weights.set(&uniform((2, POINTS), 0.0..1.0, &mut random)?)?;
        let run = Vec::from_iter((0..=WINDOW).map(|number| level(0.1 * (number as f32).sin())));
        assert!(gradient_error(&network.variables(), || network.loss(&[&run]))? < 0.02);
        Ok(())
    }

    #[test]
    fn the_network_learns_a_rhythm_and_forecasts_it_at_another_level() -> Result<()> {
        let run = |base: f32| Vec::from_iter((0..60).map(|number| level(base + (number % 2) as f32)));
        let (mut random, trained_on) = (seeded(1), run(0.0));
        let network = Recurrent::<16>::new(vec![1.0], &mut random)?;
        network.fit(&Vec::from_iter((2..60).map(|end| &trained_on[..end])), &mut random)?;
        assert!((network.forecast(&run(7.0))?[0][0] - 7.0).abs() < 0.2);
        assert!((network.forecast(&run(7.0)[..59])?[0][0] - 8.0).abs() < 0.2);
        Ok(())
    }
}
