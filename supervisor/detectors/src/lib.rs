//! The detectors' child process of `run`, as `docs/network.md` describes it.
//!
//! It alone parses packets and runs learned models. All that it can do to the supervisor is to say
//! something, and to ask for a stop. [`DetectorProcess`] is the supervisor's end of it, and [`serve`] its own.

mod capture;
mod case_files;
mod child;
mod coverage;
mod firewall;
mod neighbours;
mod probe;
mod process;
mod protocol;
mod status;
mod tool;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use armwarden_config::{Cell, MonitorKind, NETWORK_MODEL_FILE};
use armwarden_idbn::{Detector, Model};

pub use capture::Scope;
pub use case_files::reviewed_tables;
pub use child::serve;
pub use coverage::Coverage;
pub use process::DetectorProcess;
pub use status::{DetectorReport, NetworkReport, Report, Update, label_of};

/// Beside a cell: the site's healthy flows, which `learn` and `network retrain` keep with its model.
pub const SITE_FILE: &str = "network-site.csv";

/// All that a cell's detectors run.
pub struct Models {
    /// The intrusion detector's.
    pub network: Model,
    /// One for each monitor that the cell has learned.
    pub monitors: Vec<armwarden_monitors::Model>,
}

impl Models {
    /// Those of `cell`, which the command line calls `name`.
    pub fn of(name: &str, cell: &Cell) -> Result<Self> {
        let mut monitors = Vec::new();
        for kind in MonitorKind::ALL {
            let file = Cell::folder(name).map(|folder| folder.join(kind.file_name()));
            let Some(file) = file.filter(|file| file.symlink_metadata().is_ok()) else {
                ensure!(
                    !cell.monitors.stop.contains(&kind),
                    "`stop` under [monitors] names {kind}, which the cell has not learned; run `armwarden learn --monitors`"
                );
                continue;
            };
            let model = armwarden_monitors::Model::read(kind, &file)?;
            ensure!(
                model.habits.fit(&armwarden_monitors::cell::Setup::of(cell)),
                "{} was not learned for this cell's joints, cycle and register names; run `armwarden learn --monitors`, or remove it",
                file.display()
            );
            monitors.push(model);
        }
        Ok(Self { network: model_of(name)?, monitors })
    }
}

/// The network's model of the cell that the command line names: its own, or the shipped one.
pub fn model_of(cell: &str) -> Result<Model> {
    let own = Cell::folder(cell).map(|folder| folder.join(NETWORK_MODEL_FILE));
    own.filter(|file| file.symlink_metadata().is_ok()).map_or(Ok(Model::shipped()), |file| live_model(&file))
}

/// A model file that can score packets.
pub fn live_model(file: &Path) -> Result<Model> {
    let model = Model::read(file)?;
    Detector::new(model.clone()).with_context(|| file.display().to_string())?;
    Ok(model)
}
