//! Which module does the work of each kind.

use std::sync::Arc;

use armwarden_learning::ModelFile;

use crate::{About, Error, Kind, Lesson, Method, bus, invariants, motion, registers, wear};

type Trained = Result<Arc<dyn Method>, Error>;

/// What a kind's module gives.
pub(crate) struct Trade {
    pub recipes: &'static [&'static str],
    pub train: fn(&Lesson) -> Trained,
    pub load: fn(&About, &ModelFile) -> Trained,
}

/// The ways in which `kind` can be trained. The first is the default.
pub fn recipes(kind: Kind) -> &'static [&'static str] {
    trade(kind).recipes
}

pub(crate) fn trade(kind: Kind) -> Trade {
    match kind {
        Kind::Motion => Trade { recipes: motion::RECIPES, train: motion::train, load: motion::load },
        Kind::Wear => Trade { recipes: wear::RECIPES, train: wear::train, load: wear::load },
        Kind::Registers => {
            Trade { recipes: registers::RECIPES, train: registers::train, load: registers::load }
        }
        Kind::Invariants => {
            Trade { recipes: invariants::RECIPES, train: invariants::train, load: invariants::load }
        }
        Kind::Bus => Trade { recipes: bus::RECIPES, train: bus::train, load: bus::load },
    }
}
