//! Fully connected layers, as candle trains them.

use candle_core::{DType, Device, Result, Tensor, Var, bail};

use crate::network::{Activation, Layer, MAX_WIDTH, Network};
use crate::operations::{dense, values};
use crate::training::{Random, uniform};

/// One layer that can be trained.
#[derive(Debug)]
pub struct Dense {
    /// A row for each input, and a column for each unit.
    pub weights: Var,
    /// One for each unit.
    pub bias: Var,
    /// What the units do.
    pub activation: Activation,
}

impl Dense {
    /// A layer with Glorot's uniform weights, and no bias yet.
    pub fn new(inputs: usize, units: usize, activation: Activation, random: &mut Random) -> Result<Self> {
        let bound = (6.0 / (inputs + units) as f32).sqrt();
        let weights = Var::from_tensor(&uniform((inputs, units), -bound..bound, random)?)?;
        Ok(Self { weights, bias: Var::zeros(units, DType::F32, &Device::Cpu)?, activation })
    }

    /// A row of outputs for each row of `inputs`.
    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        dense(inputs, &self.weights, &self.bias, self.activation)
    }

    /// All that training changes.
    pub fn variables(&self) -> Vec<Var> {
        vec![self.weights.clone(), self.bias.clone()]
    }

    /// The weights as they are now.
    pub fn export(&self) -> Result<Layer> {
        Ok(Layer::new(&values(&self.weights)?, &values(&self.bias)?, self.activation))
    }
}

/// Hidden layers of one kind, under a linear one.
#[derive(Debug)]
pub struct Perceptron {
    /// From the inputs up.
    pub layers: Vec<Dense>,
}

impl Perceptron {
    /// `shape` is the number of inputs, and then of each layer's units.
    pub fn new(shape: &[usize], hidden: Activation, random: &mut Random) -> Result<Self> {
        if shape.len() < 2 || shape.contains(&0) || shape[1..].iter().any(|&units| units > MAX_WIDTH) {
            bail!("a network needs inputs, and layers of 1 to {MAX_WIDTH} units, not {shape:?}");
        }
        let layers = shape.windows(2).enumerate().map(|(index, ends)| {
            let activation = if index + 2 == shape.len() { Activation::Linear } else { hidden };
            Dense::new(ends[0], ends[1], activation, random)
        });
        Ok(Self { layers: layers.collect::<Result<_>>()? })
    }

    /// A row of outputs for each row of `inputs`.
    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        self.layers.iter().try_fold(inputs.clone(), |below, layer| layer.forward(&below))
    }

    /// All that training changes.
    pub fn variables(&self) -> Vec<Var> {
        self.layers.iter().flat_map(Dense::variables).collect()
    }

    /// The weights as they are now.
    pub fn export(&self) -> Result<Network> {
        Ok(Network { layers: self.layers.iter().map(Dense::export).collect::<Result<_>>()? })
    }
}
