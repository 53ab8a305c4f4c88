//! From labelled connections to a model: encode, pre-train, fine-tune, and measure healthy traffic.

use armwarden_learning::candle::{self, Device, Tensor};
use armwarden_learning::{Activation, Perceptron, Provenance, cross_entropy, minimise, seeded};

use crate::class::Class;
use crate::data::{Dataset, Example};
use crate::encoding::{Encoding, Scaling};
use crate::error::Error;
use crate::model::{ANY_ATTACK, Model};
use crate::novelty::{MIN_HEALTHY, Novelty};
use crate::rbm::pretrain;
use crate::recipe::Settings;

impl Model {
    /// Trains on all of `data`. The same arguments give the same model.
    ///
    /// If any connection lacks content features, the model uses none. If any attack lacks a family, the
    /// model learns only normal from attack. `after_epoch` is called [`Settings::epochs`] times.
    pub fn train(
        data: &[Dataset],
        settings: &Settings,
        seed: u64,
        mut after_epoch: impl FnMut(),
    ) -> Result<Self, Error> {
        let examples: Vec<&Example> = data.iter().flat_map(|dataset| &dataset.examples).collect();
        let healthy = || examples.iter().filter(|example| !example.label.is_attack());
        match healthy().count() {
            count if count < MIN_HEALTHY => return Err(Error::TooFewHealthy(count)),
            count if count == examples.len() => return Err(Error::NoAttacks),
            _ => {}
        }

        let connections: Vec<_> = examples.iter().map(|example| &example.connection).collect();
        let content = !settings.headers_only && data.iter().all(Dataset::has_content);
        let encoding = Encoding::fit(&connections, settings.coding, settings.scaling, content);
        let shape = (examples.len(), encoding.width());
        let inputs = Tensor::from_vec(encoding.encode_all(connections), shape, &Device::Cpu)?;

        let families = examples.iter().all(|example| example.label.class().is_some());
        let class = |example: &&Example| match example.label.class() {
            Some(class) if families || !class.is_attack() => class as u32,
            _ => ANY_ATTACK as u32,
        };
        let classes = Tensor::from_iter(examples.iter().map(class), &Device::Cpu)?;
        let network = fit_network(&inputs, &classes, settings, seed, &mut after_epoch)?.export()?;

        let novelty = (settings.novelty > 0.0).then(|| {
            let healthy = encoding.encode_all(healthy().map(|example| &example.connection));
            Novelty::fit(&healthy, encoding.width(), settings.novelty)
        });
        Ok(Self {
            novelty: novelty.transpose()?,
            encoding,
            network,
            families,
            settings: settings.clone(),
            provenance: Provenance::new(seed, data.iter().map(|dataset| dataset.source.clone()).collect()),
            site: None,
            familiar: Vec::new(),
        })
    }
}

fn fit_network(
    inputs: &Tensor,
    classes: &Tensor,
    settings: &Settings,
    seed: u64,
    after_epoch: &mut dyn FnMut(),
) -> candle::Result<Perceptron> {
    let ((rows, width), random) = (inputs.dims2()?, &mut seeded(seed));
    let shape = [&[width], &settings.hidden[..], &[Class::ALL.len()]].concat();
    let perceptron = Perceptron::new(&shape, settings.units, random)?;

    let signed = settings.scaling == Scaling::Logarithm;
    let reconstruction = if signed { Activation::Linear } else { Activation::Sigmoid };
    let hidden = &perceptron.layers[..settings.hidden.len()];
    pretrain(hidden, inputs, reconstruction, &settings.pretraining, random, after_epoch)?;

    minimise(&perceptron.variables(), rows, &settings.tuning, random, after_epoch, |batch| {
        cross_entropy(&perceptron.forward(&inputs.index_select(batch, 0)?)?, &classes.index_select(batch, 0)?)
    })?;
    Ok(perceptron)
}

#[cfg(test)]
mod tests {
    use armwarden_learning::{gradient_error, uniform};

    use super::*;
    use crate::recipe::Recipe;

    #[test]
    fn the_network_of_each_recipe_passes_a_gradient_check() -> candle::Result<()> {
        let classes = Tensor::new(&[0u32, 1, 2, 3, 4, 0], &Device::Cpu)?;
        let inputs = uniform((6, 41), 0.0..2.0, &mut seeded(0))?;
        for recipe in Recipe::ALL {
            let mut settings = recipe.settings();
            settings.tuning.epochs = 1;
            let perceptron = fit_network(&inputs, &classes, &settings, 0, &mut || ())?;
            let loss = || cross_entropy(&perceptron.forward(&inputs)?, &classes);
            let error = gradient_error(&perceptron.variables(), loss)?;
            assert!(error < 0.02, "{recipe}: {error}");
        }
        Ok(())
    }
}
