//! The paper's three networks, each on an embedding of the values in a row.

use armwarden_learning::candle::{Result, Tensor, Var};
use armwarden_learning::{Activation, Dense, Lstm, Perceptron, Random, drop_out, uniform};

/// The numbers in the embedding of a value. The CNN halves them three times.
const EMBEDDING: usize = 8;
const KERNEL: usize = 3;
const DROPOUT: f64 = 0.1;

/// Turns rows of tokens into logits.
pub struct Classifier {
    /// A row for each token, shared by all signals.
    embeddings: Var,
    body: Body,
    head: Perceptron,
}

enum Body {
    Flat,
    /// It reads the signals one after another.
    Recurrent([Lstm; 2]),
    /// Each signal is a channel, and the kernels slide along the embedding.
    Convolutional([Dense; 3]),
}

impl Classifier {
    /// Each hidden layer has `width` units or channels.
    pub fn new(
        recipe: &str,
        [tokens, signals, classes]: [usize; 3],
        width: usize,
        random: &mut Random,
    ) -> Result<Self> {
        let embeddings = Var::from_tensor(&uniform((tokens, EMBEDDING), -0.5..0.5, random)?)?;
        let (body, head) = match recipe {
            "paper-lstm" => {
                let layers = [Lstm::new(EMBEDDING, width, random)?, Lstm::new(width, width, random)?];
                (Body::Recurrent(layers), vec![signals * width, width, classes])
            }
            "paper-cnn" => {
                let mut layer = |channels| Dense::new(KERNEL * channels, width, Activation::Linear, random);
                let layers = [layer(signals)?, layer(width)?, layer(width)?];
                (Body::Convolutional(layers), vec![EMBEDDING / 8 * width, classes])
            }
            _ => (Body::Flat, vec![signals * EMBEDDING, width, width, classes]),
        };
        Ok(Self { embeddings, body, head: Perceptron::new(&head, Activation::Relu, random)? })
    }

    /// The logits of each row of `tokens`. Only training has a source of `dropout`.
    pub fn forward(&self, tokens: &Tensor, mut dropout: Option<&mut Random>) -> Result<Tensor> {
        let (rows, signals) = tokens.dims2()?;
        let embedded =
            self.embeddings.embedding(&tokens.flatten_all()?)?.reshape((rows, signals, EMBEDDING))?;
        let features = match &self.body {
            Body::Flat => embedded,
            Body::Recurrent(layers) => {
                let mut steps = embedded.flatten_from(1)?.chunk(signals, 1)?;
                for layer in layers {
                    steps = layer
                        .run(&steps)?
                        .iter()
                        .map(|memory| memory.hidden.relu())
                        .collect::<Result<_>>()?;
                }
                Tensor::cat(&steps, 1)?
            }
            Body::Convolutional(layers) => layers.iter().try_fold(embedded.t()?, |below, layer| {
                pool(&drop_out(&convolve(layer, &below)?, DROPOUT, dropout.as_deref_mut())?)?.relu()
            })?,
        };
        self.head.forward(&features.flatten_from(1)?)
    }

    pub fn variables(&self) -> Vec<Var> {
        let body = match &self.body {
            Body::Flat => Vec::new(),
            Body::Recurrent(layers) => layers.iter().flat_map(Lstm::variables).collect(),
            Body::Convolutional(layers) => layers.iter().flat_map(Dense::variables).collect(),
        };
        [vec![self.embeddings.clone()], body, self.head.variables()].concat()
    }
}

/// One layer on every window of (rows, places, channels), since the gradient of candle's `conv1d` is wrong.
fn convolve(kernel: &Dense, inputs: &Tensor) -> Result<Tensor> {
    let (rows, places, _) = inputs.dims3()?;
    let padded = inputs.contiguous()?.pad_with_zeros(1, KERNEL / 2, KERNEL / 2)?;
    let shifted = (0..KERNEL).map(|shift| padded.narrow(1, shift, places)).collect::<Result<Vec<_>>>()?;
    kernel.forward(&Tensor::cat(&shifted, 2)?.flatten_to(1)?)?.reshape((rows, places, ()))
}

/// The greater of each two places. The gradient of candle's `max_pool2d` is too small.
fn pool(inputs: &Tensor) -> Result<Tensor> {
    let (rows, places, channels) = inputs.dims3()?;
    let halves = inputs.reshape((rows, places / 2, 2 * channels))?.chunk(2, 2)?;
    halves[0].maximum(&halves[1])
}

#[cfg(test)]
mod tests {
    use armwarden_learning::candle::Device;
    use armwarden_learning::{cross_entropy, gradient_error, seeded, values};

    use super::*;

    #[test]
    fn every_network_has_the_gradient_of_its_loss() -> Result<()> {
        let tokens = Tensor::new(&[[0u32, 1, 2], [3, 1, 1], [2, 4, 0]], &Device::Cpu)?;
        let classes = Tensor::new(&[0u32, 2, 1], &Device::Cpu)?;
        for recipe in &super::super::RECIPES[1..] {
            let network = Classifier::new(recipe, [5, 3, 3], 3, &mut seeded(1))?;
            // With no bias, a unit whose inputs are all off would sit right on its kink.
            let mut random = seeded(2);
            for variable in network.variables() {
                variable.set(&uniform(variable.shape(), -0.7..1.0, &mut random)?)?;
            }
            let loss = || cross_entropy(&network.forward(&tokens, Some(&mut seeded(3)))?, &classes);
            let gradients = loss()?.backward()?;
            for variable in network.variables() {
                assert!(values(gradients.get(&variable).unwrap())?.iter().any(|&it| it != 0.0), "{recipe}");
            }
            let error = gradient_error(&network.variables(), loss)?;
            assert!(error < 0.02, "{recipe}: {error}");
        }
        Ok(())
    }

    #[test]
    fn the_convolution_gives_what_candles_does() -> Result<()> {
        let mut random = seeded(1);
        let kernel = Dense::new(KERNEL * 2, 5, Activation::Linear, &mut random)?;
        let inputs = uniform((3, EMBEDDING, 2), -1.0..1.0, &mut random)?;
        let weights = kernel.weights.reshape((KERNEL, 2, 5))?.permute((2, 1, 0))?.contiguous()?;
        let expected = inputs.t()?.contiguous()?.conv1d(&weights, KERNEL / 2, 1, 1, 1)?.t()?;
        assert!(values(&(convolve(&kernel, &inputs)? - expected)?)?.iter().all(|gap| gap.abs() < 1e-5));
        Ok(())
    }
}
