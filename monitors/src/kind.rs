//! Which module does the work of each kind.

use std::sync::Arc;

use armwarden_learning::ModelFile;

use crate::{About, Error, Kind, Method, TrainingSet, bus, invariants, motion, registers, wear};

type Trained = Result<Arc<dyn Method>, Error>;

/// What a kind's module gives.
pub(crate) struct Implementation {
    pub recipes: &'static [&'static str],
    pub train: fn(&TrainingSet) -> Trained,
    pub load: fn(&About, &ModelFile) -> Trained,
}

/// The ways in which `kind` can be trained. The first is the default.
pub fn recipes(kind: Kind) -> &'static [&'static str] {
    implementation(kind).recipes
}

pub(crate) fn implementation(kind: Kind) -> Implementation {
    match kind {
        Kind::Motion => Implementation { recipes: motion::RECIPES, train: motion::train, load: motion::load },
        Kind::Wear => Implementation { recipes: wear::RECIPES, train: wear::train, load: wear::load },
        Kind::Registers => {
            Implementation { recipes: registers::RECIPES, train: registers::train, load: registers::load }
        }
        Kind::Invariants => {
            Implementation { recipes: invariants::RECIPES, train: invariants::train, load: invariants::load }
        }
        Kind::Bus => Implementation { recipes: bus::RECIPES, train: bus::train, load: bus::load },
    }
}
