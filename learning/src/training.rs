//! Gradient descent that a seed repeats. candle's generator cannot be seeded, so all chance comes from here.

use std::ops::Range;

use candle_core::backprop::GradStore;
use candle_core::{Device, Result, Shape, Tensor, Var, bail};
use candle_nn::{Optimizer, SGD};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::operations::values;

/// The source of all chance in training.
pub type Random = rand_chacha::ChaCha8Rng;

/// The generator for this seed.
pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

/// A tensor of numbers drawn evenly from `range`.
pub fn uniform(shape: impl Into<Shape>, range: Range<f32>, random: &mut Random) -> Result<Tensor> {
    let shape = shape.into();
    let draws = (0..shape.elem_count()).map(|_| random.random_range(range.clone()));
    Tensor::from_vec(draws.collect(), shape, &Device::Cpu)
}

/// `inputs` with this `share` of them hidden at random, and the rest scaled to make up for it.
pub fn drop_out(inputs: &Tensor, share: f64, random: Option<&mut Random>) -> Result<Tensor> {
    let Some(random) = random else { return Ok(inputs.clone()) };
    let kept = uniform(inputs.shape(), 0.0..1.0, random)?.ge(share)?.to_dtype(inputs.dtype())?;
    inputs * (kept / (1.0 - share))?
}

/// The row numbers `0..rows`, shuffled and cut into batches for `index_select`.
pub fn batches(rows: usize, batch: usize, random: &mut Random) -> Result<Vec<Tensor>> {
    let mut order: Vec<_> = (0..u32::try_from(rows)?).collect();
    order.shuffle(random);
    order.chunks(batch.max(1)).map(|rows| Tensor::new(rows, &Device::Cpu)).collect()
}

/// How gradients become steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Descent {
    /// The gradient times a constant rate.
    Plain,
    /// Adam, at a rate that falls evenly to zero.
    Adam,
}

/// How long and how fast to train.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The rule for a step.
    pub descent: Descent,
    /// The learning rate at the start.
    pub rate: f64,
    /// Passes over the rows.
    pub epochs: usize,
    /// Rows for each step.
    pub batch: usize,
}

/// Changes `variables` to lower `loss`, which is given the numbers of a batch of the `rows`.
pub fn minimise(
    variables: &[Var],
    rows: usize,
    schedule: &Schedule,
    random: &mut Random,
    after_epoch: &mut dyn FnMut(),
    mut loss: impl FnMut(&Tensor) -> Result<Tensor>,
) -> Result<()> {
    let steps = schedule.epochs * rows.div_ceil(schedule.batch.max(1));
    let mut plain = SGD::new(variables.to_vec(), schedule.rate)?;
    let mut adam = Adam::new(variables, schedule.rate, steps);
    for _ in 0..schedule.epochs {
        for batch in batches(rows, schedule.batch, random)? {
            let loss = loss(&batch)?;
            if !loss.to_scalar::<f32>()?.is_finite() {
                bail!("the loss is no longer finite; scale the inputs, or lower the learning rate");
            }
            match schedule.descent {
                Descent::Plain => plain.backward_step(&loss)?,
                Descent::Adam => adam.step(&loss.backward()?)?,
            }
        }
        after_epoch();
    }
    Ok(())
}

/// Kingma and Ba's rule, in one pass over each variable. candle's takes 17, each with a new tensor.
struct Adam<'a> {
    variables: &'a [Var],
    /// For each number of each variable, the running means of its gradient and of that squared.
    moments: Vec<[Vec<f32>; 2]>,
    rate: f64,
    taken: usize,
    steps: usize,
}

impl<'a> Adam<'a> {
    const MEMORY: [f32; 2] = [0.9, 0.999];
    const EPSILON: f32 = 1e-8;
    /// Added to each gradient, so that the moments of an unused weight never decay into slow subnormals.
    const FLOOR: f32 = 1e-16;

    fn new(variables: &'a [Var], rate: f64, steps: usize) -> Self {
        let zeros = |variable: &Var| [(); 2].map(|()| vec![0.0; variable.elem_count()]);
        Self { variables, moments: variables.iter().map(zeros).collect(), rate, taken: 0, steps }
    }

    fn step(&mut self, gradients: &GradStore) -> Result<()> {
        let remaining = 1.0 - self.taken as f64 / self.steps as f64;
        self.taken += 1;
        let [first, second] = Self::MEMORY.map(|memory| 1.0 - f64::from(memory).powf(self.taken as f64));
        let rate = (self.rate * remaining * second.sqrt() / first) as f32;
        for (variable, [means, squares]) in self.variables.iter().zip(&mut self.moments) {
            let Some(gradient) = gradients.get(variable) else { continue };
            let mut weights = values(variable)?;
            let moments = means.iter_mut().zip(squares);
            for ((weight, gradient), (mean, square)) in weights.iter_mut().zip(values(gradient)?).zip(moments)
            {
                let gradient = gradient + Self::FLOOR;
                *mean += (1.0 - Self::MEMORY[0]) * (gradient - *mean);
                *square += (1.0 - Self::MEMORY[1]) * (gradient * gradient - *square);
                *weight -= rate * *mean / (square.sqrt() + Self::EPSILON);
            }
            variable.set(&Tensor::from_vec(weights, variable.shape(), &Device::Cpu)?)?;
        }
        Ok(())
    }
}
