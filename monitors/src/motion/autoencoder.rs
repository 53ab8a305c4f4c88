//! What the paper's two networks have in common.

use armwarden_learning::candle::{Result, Tensor, Var};
use armwarden_learning::{Random, drop_out};

/// The share of a code that training hides.
const DROPOUT: f64 = 0.3;

/// Rebuilds windows of standardised rows.
pub trait Autoencoder: Send + Sync {
    /// The rows in a window.
    fn span(&self) -> usize;

    /// For each window, a row of what it rebuilt less what it was given. The signals take turns along that row.
    fn errors(&self, windows: &[&[f32]], dropout: &mut Dropout) -> Result<Tensor>;

    /// All that training changes.
    fn variables(&self) -> Vec<Var>;

    /// The mean squared error.
    fn loss(&self, windows: &[&[f32]], dropout: &mut Dropout) -> Result<Tensor> {
        self.errors(windows, dropout)?.sqr()?.mean_all()
    }
}

/// It has a source of chance in training, and otherwise hides nothing.
pub struct Dropout(pub Option<Random>);

impl Dropout {
    pub fn apply(&mut self, code: &Tensor) -> Result<Tensor> {
        drop_out(code, DROPOUT, self.0.as_mut())
    }
}

#[cfg(test)]
mod tests {
    use armwarden_learning::{gradient_error, seeded, uniform, values};

    use super::super::{conv_lstm::ConvLstmEd, lstm::LstmEd};
    use super::*;

    fn check(network: &dyn Autoencoder, width: usize) {
        let rows = values(&uniform(2 * network.span() * width, -2.0..2.0, &mut seeded(2)).unwrap()).unwrap();
        let windows: Vec<_> = rows.chunks(rows.len() / 2).collect();
        // Biases and peepholes begin at 0, which puts padded pixels on a kink and leaves the peepholes untried.
        let random = &mut seeded(4);
        for variable in network.variables() {
            variable.set(&uniform(variable.shape(), -0.7..0.7, random).unwrap()).unwrap();
        }
        let loss = || network.loss(&windows, &mut Dropout(Some(seeded(3))));
        let error = gradient_error(&network.variables(), loss).unwrap();
        assert!(error < 0.02, "{error}");
    }

    #[test]
    fn the_lstm_has_the_right_gradient() {
        check(&LstmEd::new(2, 3, &mut seeded(1)).unwrap(), 2);
    }

    #[test]
    fn the_conv_lstm_has_the_right_gradient() {
        check(&ConvLstmEd::new(5, &[(3, 1), (2, 2)], &mut seeded(1)).unwrap(), 5);
    }
}
