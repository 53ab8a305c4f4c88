//! The paper's network as a function of its weights: one hidden layer under a softmax.

use armwarden_learning::candle::{D, Device, Result, Tensor};
use armwarden_learning::{Activation, Network, Perceptron, cross_entropy, seeded, values};
use nalgebra::{DMatrix, DVector};

use super::optimisers::{Weights, levenberg_marquardt, scaled_conjugate_gradient};

const HIDDEN: usize = 16;

/// A row of inputs for each frame, and its class.
pub struct Examples {
    pub inputs: Tensor,
    pub classes: Tensor,
}

/// The network at its lowest cross-entropy on `validation`.
pub fn fit(
    by_lm: bool,
    classes: usize,
    [training, validation]: &[Examples; 2],
    seed: u64,
) -> Result<Network> {
    let net = Net::new(training.inputs.dim(1)?, classes, seed)?;
    let (epochs, patience) = if by_lm { (40, 6) } else { (1000, 100) };
    let start = net.weights()?;
    let (mut best, mut lowest, mut failures) = (start.clone(), f32::INFINITY, 0);
    let goes_on = |weights: &Weights| {
        let loss = net.at(weights)?.loss(validation)?.to_scalar()?;
        failures += 1;
        if loss < lowest {
            (best, lowest, failures) = (weights.clone(), loss, 0);
        }
        Ok(failures < patience)
    };
    if by_lm {
        let errors = |weights: &Weights| net.at(weights)?.errors(training);
        levenberg_marquardt(start, epochs, errors, |weights| net.at(weights)?.jacobian(training), goes_on)?;
    } else {
        scaled_conjugate_gradient(
            start,
            epochs,
            |weights| net.at(weights)?.loss_and_gradient(training),
            goes_on,
        )?;
    }
    net.at(&best)?.0.export()
}

struct Net(Perceptron);

impl Net {
    fn new(inputs: usize, classes: usize, seed: u64) -> Result<Self> {
        Perceptron::new(&[inputs, HIDDEN, classes], Activation::Sigmoid, &mut seeded(seed)).map(Self)
    }

    /// Something of each variable, end to end.
    fn gather(&self, of: impl Fn(&Tensor) -> Result<Vec<f32>>) -> Result<Weights> {
        let parts: Result<Vec<_>> = self.0.variables().iter().map(|variable| of(variable)).collect();
        Ok(parts?.concat().into())
    }

    fn weights(&self) -> Result<Weights> {
        self.gather(values)
    }

    fn at(&self, weights: &Weights) -> Result<&Self> {
        let mut rest = weights.iter().copied();
        for variable in self.0.variables() {
            let own = rest.by_ref().take(variable.elem_count()).collect();
            variable.set(&Tensor::from_vec(own, variable.shape(), &Device::Cpu)?)?;
        }
        Ok(self)
    }

    fn loss(&self, examples: &Examples) -> Result<Tensor> {
        cross_entropy(&self.0.forward(&examples.inputs)?, &examples.classes)
    }

    fn loss_and_gradient(&self, examples: &Examples) -> Result<(f32, Weights)> {
        let loss = self.loss(examples)?;
        let gradients = loss.backward()?;
        let gradient = self.gather(|it| values(gradients.get(it).unwrap_or(&it.zeros_like()?)))?;
        Ok((loss.to_scalar()?, gradient))
    }

    fn shares(&self, examples: &Examples) -> Result<Vec<Vec<f32>>> {
        candle_nn::ops::softmax(&self.0.forward(&examples.inputs)?, D::Minus1)?.to_vec2()
    }

    /// For each example and class, the share that the network gives less the true one.
    fn errors(&self, examples: &Examples) -> Result<DVector<f32>> {
        let mut errors = self.shares(examples)?;
        errors
            .iter_mut()
            .zip(examples.classes.to_vec1::<u32>()?)
            .for_each(|(row, class)| row[class as usize] -= 1.0);
        Ok(errors.concat().into())
    }

    /// A column for each error, with its slope by each weight.
    fn jacobian(&self, examples: &Examples) -> Result<DMatrix<f32>> {
        let hidden = self.0.layers[0].forward(&examples.inputs)?.to_vec2::<f32>()?;
        let upper = self.0.layers[1].weights.to_vec2::<f32>()?;
        let mut slopes = Vec::new();
        for ((inputs, hidden), shares) in
            examples.inputs.to_vec2()?.iter().zip(&hidden).zip(self.shares(examples)?)
        {
            for (class, share) in shares.iter().enumerate() {
                let by_logit =
                    shares.iter().enumerate().map(|(other, its)| share * (f32::from(other == class) - its));
                let by_logit = Vec::from_iter(by_logit);
                let by_sum: [f32; HIDDEN] = std::array::from_fn(|unit| {
                    let by_output: f32 =
                        upper[unit].iter().zip(&by_logit).map(|(weight, slope)| weight * slope).sum();
                    by_output * hidden[unit] * (1.0 - hidden[unit])
                });
                for (below, above) in [(inputs, &by_sum[..]), (hidden, &by_logit)] {
                    for input in below.iter().chain([&1.0]) {
                        // The product of two slopes below this is subnormal, and slow.
                        slopes.extend(
                            above
                                .iter()
                                .map(|it| it * input)
                                .map(|it| if it.abs() < 1e-15 { 0.0 } else { it }),
                        );
                    }
                }
            }
        }
        let weights = self.weights()?.len();
        Ok(DMatrix::from_vec(weights, slopes.len() / weights, slopes))
    }
}

#[cfg(test)]
mod tests {
    use armwarden_learning::{gradient_error, uniform};

    use super::*;

    fn small() -> Result<(Net, Examples)> {
        let inputs = uniform((6, 4), -1.0..1.0, &mut seeded(2))?;
        Ok((
            Net::new(4, 3, 1)?,
            Examples { inputs, classes: Tensor::new(&[0u32, 1, 2, 2, 2, 0], &Device::Cpu)? },
        ))
    }

    #[test]
    fn the_gradient_matches_finite_differences() -> Result<()> {
        let (net, examples) = small()?;
        let error = gradient_error(&net.0.variables(), || net.loss(&examples))?;
        assert!(error < 0.02, "{error}");
        Ok(())
    }

    #[test]
    fn the_jacobian_matches_finite_differences() -> Result<()> {
        let (net, examples) = small()?;
        let (start, jacobian) = (net.weights()?, net.jacobian(&examples)?);
        for (weight, claimed) in jacobian.row_iter().enumerate() {
            let errors = |nudge: f32| {
                let mut nudged = start.clone();
                nudged[weight] += nudge;
                net.at(&nudged)?.errors(&examples)
            };
            let measured = (errors(0.03)? - errors(-0.03)?) / 0.06;
            assert!((claimed.transpose() - &measured).norm() < 0.01 * measured.norm(), "weight {weight}");
        }
        Ok(())
    }
}
