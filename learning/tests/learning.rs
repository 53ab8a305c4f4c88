//! Our operations against candle's own, and the files and scores against known answers.

use armwarden_learning::candle::{Device, Module, Result, Tensor, Var};
use armwarden_learning::*;
use candle_nn::{AdamW, Linear, Optimizer, ParamsAdamW};

fn gap(one: &Tensor, other: &Tensor) -> Result<f32> {
    (one - other)?.abs()?.max_all()?.to_scalar()
}

/// Wider than one strip of the product, with biases, and six rows for it.
fn example(activation: Activation) -> Result<(Perceptron, Tensor, Tensor)> {
    let random = &mut seeded(3);
    let perceptron = Perceptron::new(&[7, 40, 9, 3], activation, random)?;
    for layer in &perceptron.layers {
        layer.bias.set(&uniform(layer.bias.shape(), -0.5..0.5, random)?)?;
    }
    let inputs = uniform((6, 7), -1.0..3.0, random)?.relu()?;
    Ok((perceptron, inputs, Tensor::new(&[0u32, 1, 2, 2, 1, 0], &Device::Cpu)?))
}

fn on_candle_alone(perceptron: &Perceptron, inputs: &Tensor) -> Result<Tensor> {
    perceptron.layers.iter().try_fold(inputs.clone(), |below, layer| {
        let sums = Linear::new(layer.weights.t()?, Some(layer.bias.as_tensor().clone())).forward(&below)?;
        match layer.activation {
            Activation::Linear => Ok(sums),
            Activation::Sigmoid => candle_nn::ops::sigmoid(&sums),
            Activation::Relu => sums.relu(),
        }
    })
}

#[test]
fn exported_weights_give_what_candle_gives_without_allocating() -> Result<()> {
    for activation in [Activation::Sigmoid, Activation::Relu] {
        let (perceptron, inputs, _) = example(activation)?;
        let (network, rows) = (perceptron.export()?, inputs.to_vec2::<f32>()?);
        let mut outputs = [[0.0; 3]; 6];
        let heap = allocation_counter::measure(|| {
            rows.iter().zip(&mut outputs).for_each(|(row, output)| network.apply(row, output));
        });
        assert_eq!(heap.count_total, 0);
        let outputs = Tensor::new(&outputs, &Device::Cpu)?;
        assert_eq!(gap(&outputs, &perceptron.forward(&inputs)?)?, 0.0);
        assert!(gap(&outputs, &on_candle_alone(&perceptron, &inputs)?)? < 1e-5);
    }
    Ok(())
}

#[test]
fn a_long_product_is_candles() -> Result<()> {
    let random = &mut seeded(0);
    let (left, right) = (uniform((3, 600), 0.0..1.0, random)?, uniform((600, 70), -1.0..1.0, random)?);
    assert!(gap(&product(&left, &right)?, &left.matmul(&right)?)? < 1e-4);
    Ok(())
}

#[test]
fn losses_and_gradients_are_candles() -> Result<()> {
    for activation in [Activation::Sigmoid, Activation::Relu] {
        let (perceptron, inputs, classes) = example(activation)?;
        let ours = cross_entropy(&perceptron.forward(&inputs)?, &classes)?;
        let theirs = candle_nn::loss::cross_entropy(&on_candle_alone(&perceptron, &inputs)?, &classes)?;
        assert!(gap(&ours, &theirs)? < 1e-5);
        let (ours, theirs) = (ours.backward()?, theirs.backward()?);
        for variable in perceptron.variables() {
            assert!(gap(ours.get(&variable).unwrap(), theirs.get(&variable).unwrap())? < 1e-5);
        }
    }
    Ok(())
}

#[test]
fn the_gradient_check_tells_right_from_wrong() -> Result<()> {
    let (perceptron, inputs, classes) = example(Activation::Sigmoid)?;
    let error = |spoil: fn(Tensor) -> Result<Tensor>| {
        gradient_error(&perceptron.variables(), || {
            cross_entropy(&spoil(perceptron.forward(&inputs)?)?, &classes)
        })
    };
    assert!(error(Ok)? < 0.02);
    assert!(error(|logits| Ok(logits.detach()))? > 0.99);
    assert!(error(|logits| (&logits * 0.9)? + (logits.detach() * 0.1)?)? > 0.09);
    Ok(())
}

#[test]
fn adam_steps_as_candles_does() -> Result<()> {
    let [ours, theirs] = [(); 2].map(|()| Var::new(&[1f32, -2.0, 0.5], &Device::Cpu).unwrap());
    let schedule = Schedule { descent: Descent::Adam, rate: 0.1, epochs: 20, batch: 1 };
    minimise(std::slice::from_ref(&ours), 1, &schedule, &mut seeded(0), &mut || (), |_| {
        ours.sqr()?.sum_all()
    })?;

    let mut adam = AdamW::new(vec![theirs.clone()], ParamsAdamW { weight_decay: 0.0, ..Default::default() })?;
    for step in 0..20 {
        adam.set_learning_rate(0.1 * (1.0 - f64::from(step) / 20.0));
        adam.backward_step(&theirs.sqr()?.sum_all()?)?;
    }
    assert!(gap(&ours, &theirs)? < 1e-4);
    Ok(())
}

#[test]
fn training_that_diverges_is_an_error() -> Result<()> {
    let x = Var::new(&[1f32], &Device::Cpu)?;
    let schedule = Schedule { descent: Descent::Plain, rate: 1e3, epochs: 50, batch: 1 };
    let result =
        minimise(std::slice::from_ref(&x), 1, &schedule, &mut seeded(0), &mut || (), |_| x.sqr()?.sum_all());
    assert!(result.unwrap_err().to_string().contains("no longer finite"));
    Ok(())
}

#[test]
fn distance_is_measured_across_the_correlation() {
    // About (10, 20), with a variance of 4 along the diagonal and of 1 across it.
    let mut moments = Moments::new(2);
    [[12.0, 22.0], [8.0, 18.0], [11.0, 19.0], [9.0, 21.0]].iter().for_each(|row| moments.add(row));
    let gaussian = moments.gaussian(0.0).unwrap();
    for (row, expected) in [([10.0, 20.0], 0.0), ([12.0, 22.0], 2.0), ([12.0, 18.0], 8.0)] {
        assert!((gaussian.squared_distance(&row) - expected).abs() < 1e-4, "{row:?}");
    }
    assert_eq!(Moments::new(2).gaussian(1.0), None);
}

#[test]
fn scores_follow_from_the_counts() {
    let mut confusion = Confusion::new(4);
    for (truth, verdict, count) in [(0, 0, 9), (0, 1, 1), (1, 1, 4), (1, 2, 2), (2, 0, 3), (2, 2, 1)] {
        (0..count).for_each(|_| confusion.add(truth, verdict));
    }
    let scores = |support, precision, recall, f1| ClassScores {
        support,
        precision: Some(precision),
        recall: Some(recall),
        f1: Some(f1),
    };
    assert_eq!(confusion.accuracy(), Some(0.7));
    assert_eq!(confusion.class(1), scores(6, 0.8, 4.0 / 6.0, 8.0 / 11.0));
    assert_eq!(confusion.class(3), ClassScores { support: 0, precision: None, recall: None, f1: None });
    let attacks = scores(10, 7.0 / 8.0, 0.7, 14.0 / 18.0);
    assert_eq!(
        confusion.detection(),
        Detection { binary_accuracy: Some(0.8), attacks, false_positive_rate: Some(0.1) }
    );
}

#[test]
fn a_quantile_is_one_of_the_scores() {
    let found = [0.0, 0.5, 0.51, 1.0].map(|share| quantile(&mut [4.0, 1.0, 3.0, 2.0], share));
    assert_eq!(found, [1.0, 2.0, 3.0, 4.0].map(Some));
    assert_eq!(quantile(&mut [], 0.5), None);
}

#[test]
fn a_file_gives_back_its_network_or_says_why_not() -> Result<()> {
    let network = example(Activation::Relu)?.0.export()?;
    let mut file = ModelFile::new("toy", 2);
    network.store("net", &mut file);
    let bytes = file.to_bytes().unwrap();
    let load = |bytes: &[u8], kind, format, ends| {
        let file = ModelFile::from_bytes("m.safetensors", bytes, kind, format);
        file.and_then(|file| Network::load("net", ends, &file)).map_err(|error| error.to_string())
    };
    assert_eq!(load(&bytes, "toy", 2, [7, 3]), Ok(network));

    let not_a_number = [&bytes[..bytes.len() - 4], &f32::NAN.to_le_bytes()].concat();
    for (result, cause) in [
        (load(&bytes, "idbn", 2, [7, 3]), "its kind is \"toy\""),
        (load(&bytes, "toy", 1, [7, 3]), "it has format 2, and this version reads 1"),
        (load(&bytes, "toy", 2, [8, 3]), "no tensor `net.0.weights` of shape [8, 40]"),
        (load(&bytes, "toy", 2, [7, 4]), "does not have 4 outputs"),
        (load(&bytes[..bytes.len() - 1], "toy", 2, [7, 3]), "not a whole safetensors file"),
        (load(b"\x02\0\0\0\0\0\0\0{}", "toy", 2, [7, 3]), "not an Armwarden model"),
        (load(&not_a_number, "toy", 2, [7, 3]), "not all finite"),
    ] {
        let message = result.unwrap_err();
        assert!(message.starts_with("m.safetensors: ") && message.contains(cause), "{message}");
    }
    Ok(())
}
