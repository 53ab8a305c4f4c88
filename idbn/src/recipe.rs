//! The ways to make a model: ours, the paper's, and the two that the paper compares its own with.

use armwarden_learning::{Activation, Descent, Schedule};
use serde::{Deserialize, Serialize};

use crate::encoding::{Coding, Scaling};
use crate::nominal::nominal;
use crate::novelty::NOVELTY_SHARE;

nominal! {
    /// A named set of [`Settings`]: ours, the paper's IDBN, a plain deep belief network, and the paper's
    /// network by back-propagation alone.
    Recipe { #[default] Default = "default", Paper = "paper", Dbn = "dbn", Bp = "bp" }
}

/// All that decides a model, but for the data and the seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Settings {
    /// The recipe that these started from.
    pub recipe: Recipe,
    /// Leave out the content features, even if the data has them.
    pub headers_only: bool,
    /// How names become inputs.
    pub coding: Coding,
    /// How numbers become inputs.
    pub scaling: Scaling,
    /// How many units each hidden layer has.
    pub hidden: Vec<usize>,
    /// What kind they are.
    pub units: Activation,
    /// Contrastive divergence, for each hidden layer. Its steps are always plain.
    pub pretraining: Schedule,
    /// Back-propagation through the whole network.
    pub tuning: Schedule,
    /// The share of healthy connections that the novelty score may flag. At 0 there is no such score.
    pub novelty: f64,
}

impl Recipe {
    /// What the name stands for.
    pub fn settings(self) -> Settings {
        // Section 4.1.3 of the paper, which gives no batch size.
        let plain = |epochs| Schedule { descent: Descent::Plain, rate: 0.04, epochs, batch: 16 };
        let paper = Settings {
            recipe: self,
            headers_only: false,
            coding: Coding::Pmf,
            scaling: Scaling::Deviation,
            hidden: vec![20, 20],
            units: Activation::Sigmoid,
            pretraining: plain(5),
            tuning: plain(20),
            novelty: 0.0,
        };
        match self {
            Self::Paper => paper,
            Self::Dbn => Settings { coding: Coding::OneHot, scaling: Scaling::Range, ..paper },
            Self::Bp => Settings { pretraining: plain(0), ..paper },
            Self::Default => Settings {
                coding: Coding::OneHot,
                scaling: Scaling::Logarithm,
                hidden: vec![64, 32],
                units: Activation::Relu,
                // Unbounded units diverge at the rate that suits binary ones.
                pretraining: Schedule { rate: 0.001, batch: 64, ..plain(2) },
                tuning: Schedule { descent: Descent::Adam, rate: 0.005, epochs: 15, batch: 128 },
                novelty: NOVELTY_SHARE,
                ..paper
            },
        }
    }
}

impl Settings {
    /// How many passes over the data training makes.
    pub fn epochs(&self) -> usize {
        self.hidden.len() * self.pretraining.epochs + self.tuning.epochs
    }
}
