//! The paper's LSTM encoder-decoder.

use armwarden_learning::candle::{Device, Result, Tensor, Var};
use armwarden_learning::{Activation, Dense, Lstm, Random};

use super::autoencoder::{Autoencoder, Dropout};

/// The paper has 300.
pub const UNITS: usize = 64;
/// The paper's sequence length.
const STEPS: usize = 10;

/// One LSTM sums up a window, and another unfolds it again.
pub struct LstmEd {
    encoder: Lstm,
    decoder: Lstm,
    output: Dense,
}

impl LstmEd {
    pub fn new(width: usize, units: usize, random: &mut Random) -> Result<Self> {
        Ok(Self {
            encoder: Lstm::new(width, units, random)?,
            decoder: Lstm::new(units, units, random)?,
            output: Dense::new(units, width, Activation::Linear, random)?,
        })
    }
}

impl Autoencoder for LstmEd {
    fn span(&self) -> usize {
        STEPS
    }

    fn errors(&self, windows: &[&[f32]], dropout: &mut Dropout) -> Result<Tensor> {
        let given = Tensor::from_vec(windows.concat(), (windows.len(), ()), &Device::Cpu)?;
        let code = dropout.apply(&self.encoder.run(&given.chunk(STEPS, 1)?)?[STEPS - 1].hidden)?;
        let memories = self.decoder.run(&vec![code; STEPS])?;
        // The newest row comes out first, since the code remembers it best.
        let rows = memories.iter().rev().map(|memory| self.output.forward(&memory.hidden));
        Tensor::cat(&rows.collect::<Result<Vec<_>>>()?, 1)? - given
    }

    fn variables(&self) -> Vec<Var> {
        [self.encoder.variables(), self.decoder.variables(), self.output.variables()].concat()
    }
}
