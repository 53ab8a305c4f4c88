//! The stored snapshot with which each file begins, so that it can be decided again by itself.

use std::io;

use armwarden_config::Cell;
use armwarden_supervisor::{Checkpoint, Supervisor};
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::format::pack;

/// A supervisor at one moment.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// What every later release can resume from.
    pub situation: Checkpoint,
    /// The core's variables, without names. Only a release with the same layout reads them, and is then exact.
    pub variables: Vec<u8>,
}

impl Snapshot {
    pub fn of(supervisor: &Supervisor) -> io::Result<Self> {
        let variables = postcard::to_stdvec(supervisor.variables()).map_err(invalid)?;
        Ok(Self { situation: supervisor.checkpoint(), variables })
    }

    /// A supervisor of `cell` with the very same variables. Those have this release's layout if they are read to
    /// their end, and then describe the same situation.
    pub fn exact(&self, cell: &Cell) -> Option<Supervisor> {
        let (variables, []) = postcard::take_from_bytes(&self.variables).ok()? else { return None };
        let supervisor = Supervisor::restore(cell, variables);
        (pack(&supervisor.checkpoint()).ok()? == pack(&self.situation).ok()?).then_some(supervisor)
    }

    /// One in the same situation.
    pub fn resumed(self, cell: &Cell) -> Supervisor {
        Supervisor::resume(cell, self.situation)
    }
}
