//! The stored snapshot with which each file begins, so that it can be decided again by itself.

use std::io;
use std::time::Duration;

use armwarden_canbridge::family::{Accessory, Gateway, Master};
use armwarden_config::Cell;
use armwarden_dynamics::{Impedances, Joints};
use armwarden_supervisor::network::Knot;
use armwarden_supervisor::settings::Targets;
use armwarden_supervisor::{Checkpoint, Counters, Memory, Supervisor};
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::format::pack;

/// A supervisor at one moment.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// What every later release can resume from.
    pub situation: Situation,
    /// The core's variables, without names. Only a release with the same layout reads them, and is then exact.
    pub variables: Vec<u8>,
}

/// The stored form of a [`Checkpoint`], which explains the fields. These names are part of the file format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Situation {
    pub memory: Memory,
    pub following: bool,
    pub reduced: bool,
    pub counters: Counters,
    pub sent: Vec<Joints>,
    pub command: Impedances,
    pub master: Master,
    pub gateway: Gateway,
    pub accessories: Vec<Accessory>,
    pub waiting: Vec<(Duration, Targets)>,
    pub stream: Option<(Duration, i64, Vec<Knot>)>,
}

impl Snapshot {
    pub fn of(supervisor: &Supervisor) -> io::Result<Self> {
        let variables = postcard::to_stdvec(supervisor.variables()).map_err(invalid)?;
        Ok(Self { situation: Situation::of(supervisor), variables })
    }

    /// A supervisor of `cell` with the very same variables. Those have this release's layout if they are read to
    /// their end, and then describe the same situation.
    pub fn exact(&self, cell: &Cell) -> Option<Supervisor> {
        let (variables, []) = postcard::take_from_bytes(&self.variables).ok()? else { return None };
        let supervisor = Supervisor::restore(cell, variables);
        (pack(&Situation::of(&supervisor)).ok()? == pack(&self.situation).ok()?).then_some(supervisor)
    }

    /// One in the same situation.
    pub fn resumed(self, cell: &Cell) -> Supervisor {
        let Situation {
            memory,
            following,
            reduced,
            counters,
            sent,
            command,
            master,
            gateway,
            accessories,
            waiting,
            stream,
        } = self.situation;
        let checkpoint = Checkpoint {
            memory,
            is_following: following,
            reduced,
            counters,
            sent,
            command,
            master,
            gateway,
            accessories,
            waiting,
            stream,
        };
        Supervisor::resume(cell, checkpoint)
    }
}

impl Situation {
    fn of(supervisor: &Supervisor) -> Self {
        let Checkpoint {
            memory,
            is_following,
            reduced,
            counters,
            sent,
            command,
            master,
            gateway,
            accessories,
            waiting,
            stream,
        } = supervisor.checkpoint();
        Self {
            memory,
            following: is_following,
            reduced,
            counters,
            sent,
            command,
            master,
            gateway,
            accessories,
            waiting,
            stream,
        }
    }
}
