//! Long short-term memory, as candle trains it.

use candle_core::{DType, Device, Result, Tensor, Var};
use candle_nn::ops::sigmoid;

use crate::network::Activation;
use crate::perceptron::Dense;
use crate::training::Random;

/// What an LSTM carries from one step to the next. Both have a row for each sequence.
#[derive(Clone, Debug)]
pub struct Memory {
    /// Its output.
    pub hidden: Tensor,
    /// Its cell state.
    pub cell: Tensor,
}

impl Memory {
    /// Before the first step.
    pub fn empty(shape: &[usize]) -> Result<Self> {
        let zeros = Tensor::zeros(shape, DType::F32, &Device::Cpu)?;
        Ok(Self { hidden: zeros.clone(), cell: zeros })
    }

    /// After a step whose input, forget, candidate and output gates have these `sums`, side by side along the second
    /// dimension. How the sums came about, by products or by convolution, is the caller's business.
    pub fn after(&self, sums: &Tensor) -> Result<Self> {
        let gates = sums.chunk(4, 1)?;
        // It starts out remembering.
        let kept = (sigmoid(&(&gates[1] + 1.0)?)? * &self.cell)?;
        let cell = (kept + sigmoid(&gates[0].contiguous()?)? * gates[2].tanh()?)?;
        Ok(Self { hidden: (sigmoid(&gates[3].contiguous()?)? * cell.tanh()?)?, cell })
    }
}

/// One layer.
#[derive(Debug)]
pub struct Lstm {
    gates: Dense,
    units: usize,
}

impl Lstm {
    /// With Glorot's uniform weights.
    pub fn new(inputs: usize, units: usize, random: &mut Random) -> Result<Self> {
        Ok(Self { gates: Dense::new(inputs + units, 4 * units, Activation::Linear, random)?, units })
    }

    /// One step of each sequence, with a row of `inputs` for each.
    pub fn step(&self, inputs: &Tensor, memory: &Memory) -> Result<Memory> {
        memory.after(&self.gates.forward(&Tensor::cat(&[inputs, &memory.hidden], 1)?)?)
    }

    /// Its memory after each of the `steps`, from an empty one.
    pub fn run(&self, steps: &[Tensor]) -> Result<Vec<Memory>> {
        let mut memories = Vec::<Memory>::with_capacity(steps.len());
        for inputs in steps {
            let before =
                memories.last().cloned().map_or_else(|| Memory::empty(&[inputs.dim(0)?, self.units]), Ok)?;
            memories.push(self.step(inputs, &before)?);
        }
        Ok(memories)
    }

    /// All that training changes.
    pub fn variables(&self) -> Vec<Var> {
        self.gates.variables()
    }
}
