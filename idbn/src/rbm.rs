//! Pre-training: each hidden layer in turn is a restricted Boltzmann machine, which learns what feeds it.

use armwarden_learning::candle::{DType, Device, Result, Tensor, Var};
use armwarden_learning::{
    Activation, Dense, Random, Schedule, batches, column_sums, dense, product, uniform,
};

/// Trains `layers` from the bottom up, by one step of contrastive divergence for each batch.
/// The `inputs` are binary units if `reconstruction` is the sigmoid, and Gaussian ones if it is linear.
pub(crate) fn pretrain(
    layers: &[Dense],
    inputs: &Tensor,
    mut reconstruction: Activation,
    schedule: &Schedule,
    random: &mut Random,
    after_epoch: &mut dyn FnMut(),
) -> Result<()> {
    let mut visible = inputs.clone();
    for layer in layers {
        let machine = Machine::new(layer, reconstruction)?;
        for _ in 0..schedule.epochs {
            for rows in batches(visible.dim(0)?, schedule.batch, random)? {
                machine.learn(&visible.index_select(&rows, 0)?, schedule.rate, random)?;
            }
            after_epoch();
        }
        (visible, reconstruction) = (machine.hidden(&visible)?, layer.activation);
    }
    Ok(())
}

/// A layer's weights and bias, and a bias for its inputs. Sigmoid units are binary, and rectified ones
/// are noisy, after Nair and Hinton.
struct Machine<'a> {
    layer: &'a Dense,
    visible_bias: Var,
    reconstruction: Activation,
}

impl<'a> Machine<'a> {
    fn new(layer: &'a Dense, reconstruction: Activation) -> Result<Self> {
        Ok(Self {
            layer,
            reconstruction,
            visible_bias: Var::zeros(layer.weights.dim(0)?, DType::F32, &Device::Cpu)?,
        })
    }

    /// Each hidden unit, without its noise.
    fn hidden(&self, visible: &Tensor) -> Result<Tensor> {
        Ok(dense(visible, &self.layer.weights, &self.layer.bias, self.layer.activation)?.detach())
    }

    /// The mean of each visible unit.
    fn visible(&self, hidden: &Tensor) -> Result<Tensor> {
        Ok(dense(hidden, &self.layer.weights.t()?, &self.visible_bias, self.reconstruction)?.detach())
    }

    /// The `hidden` units with their noise. That of a rectified unit has a variance of 1 while it is on.
    fn sample(&self, hidden: &Tensor, random: &mut Random) -> Result<Tensor> {
        if self.layer.activation == Activation::Sigmoid {
            return uniform(hidden.shape(), 0.0..1.0, random)?.lt(hidden)?.to_dtype(DType::F32);
        }
        let noise = uniform(hidden.shape(), -3f32.sqrt()..3f32.sqrt(), random)?;
        (hidden + (noise * hidden.sign()?)?)?.relu()
    }

    fn learn(&self, data: &Tensor, rate: f64, random: &mut Random) -> Result<()> {
        let hidden = self.hidden(data)?;
        let steps = self.contrast(data, &hidden, &self.visible(&self.sample(&hidden, random)?)?)?;
        let scale = rate / data.dim(0)? as f64;
        for (variable, step) in self.variables().into_iter().zip(steps) {
            variable.set(&variable.add(&(step * scale)?)?)?;
        }
        Ok(())
    }

    /// For each variable, the direction that lowers the free energy of `data` and raises that of `dream`.
    fn contrast(&self, data: &Tensor, hidden: &Tensor, dream: &Tensor) -> Result<[Tensor; 3]> {
        let dreamt = self.hidden(dream)?;
        Ok([
            (product(&data.t()?, hidden)? - product(&dream.t()?, &dreamt)?)?,
            column_sums(&(hidden - dreamt)?)?,
            column_sums(&(data - dream)?)?,
        ])
    }

    fn variables(&self) -> [&Var; 3] {
        [&self.layer.weights, &self.layer.bias, &self.visible_bias]
    }
}

#[cfg(test)]
mod tests {
    use armwarden_learning::{Descent, gradient_error, seeded};

    use super::*;

    /// Summed over the rows, in candle's own operations.
    fn free_energy(machine: &Machine, visible: &Tensor) -> Result<Tensor> {
        let sums = visible.matmul(&machine.layer.weights)?.broadcast_add(&machine.layer.bias)?;
        let hidden = match machine.layer.activation {
            Activation::Sigmoid => (sums.exp()? + 1.0)?.log()?.sum_all()?,
            _ => (sums.relu()?.sqr()?.sum_all()? * 0.5)?,
        };
        (visible.broadcast_mul(&machine.visible_bias)?.sum_all()? + hidden)?.neg()
    }

    #[test]
    fn the_step_descends_the_gap_in_free_energy() -> Result<()> {
        [Activation::Sigmoid, Activation::Relu].into_iter().try_for_each(check_the_step)
    }

    fn check_the_step(units: Activation) -> Result<()> {
        let random = &mut seeded(0);
        let layer = Dense::new(6, 4, units, random)?;
        let machine = Machine::new(&layer, Activation::Sigmoid)?;
        let (data, dream) = (uniform((5, 6), 0.0..1.0, random)?, uniform((5, 6), 0.0..1.0, random)?);
        let gap = || free_energy(&machine, &data)? - free_energy(&machine, &dream)?;
        assert!(gradient_error(&machine.variables().map(Var::clone), gap)? < 0.02);

        let gradients = gap()?.backward()?;
        let steps = machine.contrast(&data, &machine.hidden(&data)?, &dream)?;
        for (variable, step) in machine.variables().into_iter().zip(steps) {
            let difference = (step + gradients.get(variable).unwrap())?.abs()?.max_all()?;
            assert!(difference.to_scalar::<f32>()? < 1e-5);
        }
        Ok(())
    }

    #[test]
    fn pretraining_makes_the_patterns_it_saw_likelier_than_others() -> Result<()> {
        let random = &mut seeded(0);
        let seen = Tensor::new(&[[1f32, 1., 1., 0., 0., 0.], [0., 0., 0., 1., 1., 1.]], &Device::Cpu)?;
        let others = Tensor::new(&[[1f32, 0., 1., 0., 1., 0.], [0., 1., 0., 1., 0., 1.]], &Device::Cpu)?;
        let layers = [Dense::new(6, 4, Activation::Sigmoid, random)?];
        let schedule = Schedule { descent: Descent::Plain, rate: 0.1, epochs: 500, batch: 2 };
        pretrain(&layers, &seen, Activation::Sigmoid, &schedule, random, &mut || ())?;

        let machine = Machine::new(&layers[0], Activation::Sigmoid)?;
        let gap = (free_energy(&machine, &others)? - free_energy(&machine, &seen)?)?;
        assert!(gap.to_scalar::<f32>()? > 5.0, "{gap}");
        Ok(())
    }
}
