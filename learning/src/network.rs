//! Exported weights, which run without candle and without the heap.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use crate::file::{FileError, ModelFile};
use crate::matrix::Matrix;

/// The most units in a layer of a [`Network`].
pub const MAX_WIDTH: usize = 256;

/// What a layer does to its weighted sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    /// Nothing.
    Linear,
    /// The logistic function.
    Sigmoid,
    /// Negative sums become 0.
    Relu,
}

impl Activation {
    #[inline(always)]
    fn apply(self, sums: &mut [f32]) {
        match self {
            Self::Linear => {}
            Self::Sigmoid => sums.iter_mut().for_each(|sum| *sum = 1.0 / (1.0 + exp(-*sum))),
            Self::Relu => sums.iter_mut().for_each(|sum| *sum = sum.max(0.0)),
        }
    }

    /// The derivative where the result is `output`.
    pub(crate) fn slope(self, output: f32) -> f32 {
        match self {
            Self::Linear => 1.0,
            Self::Sigmoid => output * (1.0 - output),
            Self::Relu => f32::from(output > 0.0),
        }
    }
}

/// One fully connected layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    weights: Matrix,
    bias: Vec<f32>,
    activation: Activation,
}

impl Layer {
    /// `weights` has a row for each input, as long as `bias`.
    pub(crate) fn new(weights: &[f32], bias: &[f32], activation: Activation) -> Self {
        Self { weights: Matrix::new(weights, bias.len()), bias: bias.to_vec(), activation }
    }

    /// How many numbers go in.
    pub fn inputs(&self) -> usize {
        self.weights.rows()
    }

    /// How many come out.
    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// Works on one row of inputs, or on several in a row.
    pub fn apply(&self, inputs: &[f32], outputs: &mut [f32]) {
        self.weights.multiply(inputs, outputs);
        for row in outputs.chunks_exact_mut(self.outputs()) {
            row.iter_mut().zip(&self.bias).for_each(|(sum, bias)| *sum += bias);
        }
        dispatch!(Level::new(), _simd => self.activation.apply(outputs));
    }

    pub(crate) fn store(&self, name: &str, file: &mut ModelFile) {
        file.put_tensor(&format!("{name}.weights"), &[self.inputs(), self.outputs()], self.weights.values());
        file.put_tensor(&format!("{name}.bias"), &[self.outputs()], self.bias.clone());
    }

    pub(crate) fn load(
        name: &str,
        [inputs, outputs]: [usize; 2],
        activation: Activation,
        file: &ModelFile,
    ) -> Result<Self, FileError> {
        if inputs == 0 || !(1..=MAX_WIDTH).contains(&outputs) {
            return Err(file.damaged(format!("`{name}` is empty, or has over {MAX_WIDTH} units")));
        }
        let weights = file.tensor(&format!("{name}.weights"), &[inputs, outputs])?;
        Ok(Self::new(weights, file.tensor(&format!("{name}.bias"), &[outputs])?, activation))
    }
}

/// Layers, each of which feeds the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    pub(crate) layers: Vec<Layer>,
}

impl Network {
    /// The number of inputs, and then of each layer's units.
    pub fn shape(&self) -> Vec<usize> {
        self.layers
            .first()
            .map(Layer::inputs)
            .into_iter()
            .chain(self.layers.iter().map(Layer::outputs))
            .collect()
    }

    /// Works on one row. The slices are as long as the two ends of [`Self::shape`].
    pub fn apply(&self, input: &[f32], output: &mut [f32]) {
        let Some((last, hidden)) = self.layers.split_last() else { return };
        let (mut below, mut above) = (&mut [0.0; MAX_WIDTH], &mut [0.0; MAX_WIDTH]);
        let mut width = None;
        for layer in hidden {
            layer.apply(width.map_or(input, |width| &below[..width]), &mut above[..layer.outputs()]);
            (below, above, width) = (above, below, Some(layer.outputs()));
        }
        last.apply(width.map_or(input, |width| &below[..width]), output);
    }

    /// Puts the network in `file`, under `name`.
    pub fn store(&self, name: &str, file: &mut ModelFile) {
        let plan: Vec<_> = self.layers.iter().map(|layer| (layer.outputs(), layer.activation)).collect();
        file.put(name, &plan);
        for (index, layer) in self.layers.iter().enumerate() {
            layer.store(&format!("{name}.{index}"), file);
        }
    }

    /// The network `name`, which must have this many inputs and outputs.
    pub fn load(name: &str, [inputs, outputs]: [usize; 2], file: &ModelFile) -> Result<Self, FileError> {
        let plan: Vec<(usize, Activation)> = file.get(name)?;
        if plan.last().is_none_or(|(units, _)| *units != outputs) {
            return Err(file.damaged(format!("`{name}` does not have {outputs} outputs")));
        }
        let mut width = inputs;
        let layers = plan.into_iter().enumerate().map(|(index, (units, activation))| {
            let shape = [std::mem::replace(&mut width, units), units];
            Layer::load(&format!("{name}.{index}"), shape, activation, file)
        });
        Ok(Self { layers: layers.collect::<Result<_, _>>()? })
    }
}

/// Turns logits into probabilities, and returns the logarithm of the sum of their exponentials.
pub(crate) fn softmax(logits: &mut [f32]) -> f32 {
    let top = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    logits.iter_mut().for_each(|logit| *logit = exp(*logit - top));
    let sum: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|share| *share /= sum);
    top + sum.ln()
}

/// `e^x` to 2 parts in a million, in operations that vectorise. `x` is held within ±30, where a unit is long
/// since on or off, so that no gradient sinks into slow subnormal numbers.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Adding it rounds to a whole number, and leaves that in the lowest bits with an exponent's bias.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    let x = x.clamp(-30.0, 30.0);
    let doublings = x * LOG2_E + ROUNDER;
    let rest = x - (doublings - ROUNDER) * LN_2;
    let taylor = [120.0, 24.0, 6.0, 2.0, 1.0, 1.0].iter().fold(1.0 / 720.0, |sum, n| sum * rest + 1.0 / n);
    taylor * f32::from_bits(doublings.to_bits() << 23)
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_is_as_close_as_it_says() {
        for x in (-30_000..=30_000).map(|step| step as f32 / 1000.0) {
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 2e-6, "{x}");
        }
    }
}
