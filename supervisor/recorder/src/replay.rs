//! Decides a recording's inputs again.

use std::time::Duration;

use armwarden_config::Cell;
use armwarden_supervisor::{Output, Supervisor};

use crate::format::pack;
use crate::{Cycle, Recording, Step};

/// What the core answered to one input, then and now.
pub struct Decision<'a> {
    /// The input's time.
    pub time: Duration,
    /// The outputs in the recording.
    pub recorded: Vec<&'a Output>,
    /// The outputs of the replay.
    pub replayed: Vec<Output>,
}

/// A supervisor that is given the inputs of a recording.
pub struct Replay {
    cell: Cell,
    supervisor: Supervisor,
    outputs: Vec<Output>,
}

impl Replay {
    /// A supervisor of `cell` as it stood at the start of `recording`, or why there can be none.
    ///
    /// The cell must have the recorded joints. The first file of a run needs no saved state, and under a
    /// changed cell it does better without, since the state holds some of the drives' settings.
    pub fn new(recording: &Recording, cell: Cell) -> Result<Self, String> {
        let header = recording.header();
        let snapshot = recording.snapshot();
        let is_same_cell = cell.fingerprint() == header.fingerprint;
        let supervisor = match (snapshot, recording.memory) {
            (Ok(_), Some(memory)) if !is_same_cell => Supervisor::new(&cell, memory),
            (Ok(snapshot), _) => snapshot.exact(&cell).unwrap_or_else(|| snapshot.resumed(&cell)),
            (Err(_), Some(memory)) => Supervisor::new(&cell, memory),
            (Err(why), None) => {
                let version = &header.version;
                return Err(format!(
                    "the state that Armwarden {version} saved does not fit this release ({why})"
                ));
            }
        };
        Ok(Self { cell, supervisor, outputs: Vec::new() })
    }

    /// The supervisor, after the cycles so far.
    pub fn supervisor(&self) -> &Supervisor {
        &self.supervisor
    }

    /// The cell that it decides for.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// Decide `cycle` again. `each` sees every output with the cell, and the decisions that differ are returned.
    pub fn decide<'a>(
        &mut self,
        cycle: &'a Cycle,
        each: &mut impl FnMut(&Cell, Duration, &Output),
    ) -> Vec<Decision<'a>> {
        let mut differing = Vec::new();
        for turn in cycle.steps.chunk_by(|_, (_, next)| !matches!(next, Step::Input(_))) {
            let [(time, Step::Input(input)), answers @ ..] = turn else { continue };
            self.outputs.clear();
            self.supervisor.handle(*time, input, &mut |output| self.outputs.push(output));
            self.outputs.iter().for_each(|output| each(&self.cell, *time, output));

            let recorded = || {
                answers
                    .iter()
                    .filter_map(|(_, step)| if let Step::Output(it) = step { Some(it) } else { None })
            };
            // A NaN does not equal itself, but its bytes do.
            let same_bytes = || pack(&recorded().collect::<Vec<_>>()).ok() == pack(&self.outputs).ok();
            if !recorded().eq(&self.outputs) && !same_bytes() {
                let (recorded, replayed) = (recorded().collect(), self.outputs.clone());
                differing.push(Decision { time: *time, recorded, replayed });
            }
        }
        differing
    }
}
