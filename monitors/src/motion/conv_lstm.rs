//! The paper's convolutional LSTM encoder-decoder, on autocorrelation matrices.

use armwarden_learning::candle::{DType, Device, Result, Tensor, Var};
use armwarden_learning::{Activation, Dense, Memory, Random};
use candle_nn::ops::sigmoid;

use super::autoencoder::{Autoencoder, Dropout};
use super::grid::{Gather, square};

/// The side of each stage's kernels, and their number. The paper has 32, 64, 128 and 256.
pub const STAGES: [(usize, usize); 4] = [(3, 8), (3, 8), (2, 16), (2, 16)];
/// The paper's sequence length.
const STEPS: usize = 5;
/// The rows in an autocorrelation matrix: the paper's omega.
const WINDOW: usize = 10;

/// Stages of ever coarser images, each with a memory that the decoder draws on.
pub struct ConvLstmEd {
    width: usize,
    stages: Vec<Stage>,
}

impl ConvLstmEd {
    pub fn new(width: usize, plan: &[(usize, usize)], random: &mut Random) -> Result<Self> {
        let (mut stages, mut side, mut inputs) = (Vec::new(), width, 1);
        for (depth, &(kernel, channels)) in plan.iter().enumerate() {
            let mut dense = |inputs, units| Dense::new(inputs, units, Activation::Linear, random);
            let (half, taps) = (side.div_ceil(2), kernel * kernel);
            let decoded = if depth + 1 == plan.len() { channels } else { 2 * channels };
            stages.push(Stage {
                patches: Gather::patches(side, kernel, 1)?,
                encoder: dense(taps * inputs, channels)?,
                quarters: Gather::patches(side, 2, 2)?,
                pooled_patches: Gather::patches(half, kernel, 1)?,
                gates: dense(taps * 2 * channels, 4 * channels)?,
                peepholes: Var::zeros((3, half * half, channels), DType::F32, &Device::Cpu)?,
                decoder: dense(decoded, 4 * inputs)?,
                mosaic: Gather::mosaic(side)?,
            });
            (side, inputs) = (half, channels);
        }
        Ok(Self { width, stages })
    }

    /// Equation 8, with its large values compressed: those of a rare but healthy move would saturate the memory.
    fn autocorrelation(&self, rows: &[f32]) -> impl Iterator<Item = f32> {
        let sum =
            move |(a, b): (usize, usize)| rows.chunks(self.width).map(|row| row[a] * row[b]).sum::<f32>();
        square(self.width).map(sum).map(|sum| (sum / WINDOW as f32).asinh())
    }
}

impl Autoencoder for ConvLstmEd {
    fn span(&self) -> usize {
        WINDOW + STEPS - 1
    }

    fn errors(&self, windows: &[&[f32]], dropout: &mut Dropout) -> Result<Tensor> {
        let rows =
            |step| windows.iter().map(move |window| &window[step * self.width..][..WINDOW * self.width]);
        let matrices = (0..STEPS).flat_map(rows).flat_map(|rows| self.autocorrelation(rows));
        let given = Tensor::from_iter(matrices, &Device::Cpu)?.unsqueeze(1)?;
        (rebuild(&self.stages, &given, dropout)? - &given.chunk(STEPS, 0)?[STEPS - 1])?
            .reshape((windows.len(), ()))
    }

    fn variables(&self) -> Vec<Var> {
        let of = |stage: &Stage| {
            let layers = [&stage.encoder, &stage.gates, &stage.decoder].map(Dense::variables);
            [layers.concat(), vec![stage.peepholes.clone()]].concat()
        };
        self.stages.iter().flat_map(of).collect()
    }
}

/// The last step's `images`, from what the first of the `stages` remembers and what the deeper ones rebuild.
fn rebuild(stages: &[Stage], images: &Tensor, dropout: &mut Dropout) -> Result<Tensor> {
    let (stage, deeper) = (&stages[0], &stages[1..]);
    let features = selu(&stage.quarters.pool(&stage.encoder.forward(&stage.patches.apply(images)?)?)?)?;
    let mut code = dropout.apply(&stage.remember(&features)?)?;
    if !deeper.is_empty() {
        code = Tensor::cat(&[code, selu(&rebuild(deeper, &features, dropout)?)?], 1)?;
    }
    stage.mosaic.apply(&stage.decoder.forward(&code)?.reshape(((), images.dim(1)?))?)
}

/// A convolution and a pooling, a ConvLSTM, and a transposed convolution back to the first size.
struct Stage {
    patches: Gather,
    encoder: Dense,
    quarters: Gather,
    pooled_patches: Gather,
    gates: Dense,
    /// The paper's V, of the input, forget and output gates.
    peepholes: Var,
    decoder: Dense,
    mosaic: Gather,
}

impl Stage {
    /// Equations 1 to 6: the hidden state after all steps.
    fn remember(&self, features: &Tensor) -> Result<Tensor> {
        let steps = features.chunk(STEPS, 0)?;
        let images = steps[0].dim(0)? / self.peepholes.dim(1)?;
        let peepholes = Tensor::cat(&vec![self.peepholes.as_tensor(); images], 1)?.contiguous()?;
        let mut memory = Memory::empty(steps[0].dims())?;
        for step in &steps {
            let patches = self.pooled_patches.apply(&Tensor::cat(&[step, &memory.hidden], 1)?)?;
            let mut sums = self.gates.forward(&patches)?.chunk(4, 1)?;
            for (gate, sum) in sums[..2].iter_mut().enumerate() {
                *sum = (&*sum + peepholes.get(gate)? * &memory.cell)?;
            }
            let cell = memory.after(&Tensor::cat(&sums, 1)?)?.cell;
            let output = sigmoid(&(&sums[3] + peepholes.get(2)? * &cell)?)?;
            memory = Memory { hidden: (output * cell.tanh()?)?, cell };
        }
        Ok(memory.hidden)
    }
}

/// candle's own has no finite gradient for large inputs.
fn selu(sums: &Tensor) -> Result<Tensor> {
    sums.elu(1.673_263_2)? * 1.050_701
}
