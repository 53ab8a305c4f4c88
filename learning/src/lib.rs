//! What the learned detectors share: seeded training, scores, model files and inference.
//!
//! A [`Perceptron`] is trained on candle by [`minimise`], and exported as a [`Network`], which runs
//! without candle and without the heap. A [`ModelFile`] keeps it, and [`Confusion`] scores it.
//!
//! ```
//! use armwarden_learning::candle::{Device, Tensor};
//! use armwarden_learning::{Activation, Descent, Perceptron, Schedule, cross_entropy, minimise, seeded};
//!
//! let inputs = Tensor::new(&[[0f32, 0.], [0., 1.], [1., 0.], [1., 1.]], &Device::Cpu)?;
//! let classes = Tensor::new(&[0u32, 1, 1, 0], &Device::Cpu)?;
//! let mut random = seeded(1);
//! let perceptron = Perceptron::new(&[2, 16, 2], Activation::Relu, &mut random)?;
//! let schedule = Schedule { descent: Descent::Adam, rate: 0.05, epochs: 200, batch: 4 };
//! minimise(&perceptron.variables(), 4, &schedule, &mut random, &mut || (), |rows| {
//!     let logits = perceptron.forward(&inputs.index_select(rows, 0)?)?;
//!     cross_entropy(&logits, &classes.index_select(rows, 0)?)
//! })?;
//!
//! let mut logits = [0.0; 2];
//! perceptron.export()?.apply(&[1.0, 0.0], &mut logits);
//! assert!(logits[1] > logits[0]);
//! # Ok::<(), armwarden_learning::candle::Error>(())
//! ```

mod file;
mod gaussian;
mod gradient;
mod matrix;
mod network;
mod operations;
mod perceptron;
mod recurrent;
mod scores;
mod training;

pub use candle_core as candle;
pub use file::{FileError, MAX_MODEL_BYTES, ModelFile, Provenance, Source};
pub use gaussian::{Gaussian, Moments};
pub use gradient::gradient_error;
pub use network::{Activation, Layer, MAX_WIDTH, Network};
pub use operations::{column_sums, cross_entropy, dense, product, values};
pub use perceptron::{Dense, Perceptron};
pub use recurrent::{Lstm, Memory};
pub use scores::{ClassScores, Confusion, Detection, quantile};
pub use training::{Descent, Random, Schedule, batches, drop_out, minimise, seeded, uniform};
