//! A cell after validation.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use armwarden_canbridge::canopen::DeviceFile;
use armwarden_dynamics::{Model, Payload, VectorWidth};
use armwarden_supervisor::CellSettings;
use ipnet::IpNet;

use crate::MonitorSettings;
use crate::loosening::Loosening;
use crate::meshes::Mesh;
use crate::schema::WaiveTable;
use crate::waivers::Gap;

/// What a cell's files say. It dereferences to the part that the supervisor's core is given.
#[derive(Clone, Debug)]
pub struct Cell {
    /// The arm, its drives, its limits and how strictly it is guarded.
    pub settings: CellSettings,
    /// What the operator calls it.
    pub name: String,
    /// The files that it was made from.
    pub source: Source,
    /// The arm as its files state it, before anything was learned.
    pub stated_model: Model,
    /// The name of the link whose position stands for the tool's.
    pub tip: String,
    /// What it always carries. The models have that.
    pub payload: Option<Payload>,
    /// The device file of each joint's drive, from which a simulated drive is built.
    pub devices: Vec<Option<Arc<DeviceFile>>>,
    /// How the host's network is watched.
    pub network: NetworkSettings,
    /// How its monitors work.
    pub monitors: MonitorSettings,
    /// The URDF's other moving joints, and the positions at which they are taken to stand still.
    pub locked: Vec<(String, f64)>,
    /// What it waives, what its files leave unguarded, and what they guess of its drives.
    pub(crate) waive: WaiveTable,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) guesses: Vec<String>,
    pub(crate) provenance: Vec<crate::Provenance>,
    /// What its learned model would loosen.
    pub(crate) loosening: Option<Loosening>,
    /// Without all that was learned, and with it.
    pub(crate) stated_fingerprint: String,
    pub(crate) fingerprint: String,
}

impl Deref for Cell {
    type Target = CellSettings;

    fn deref(&self) -> &CellSettings {
        &self.settings
    }
}

impl DerefMut for Cell {
    fn deref_mut(&mut self) -> &mut CellSettings {
        &mut self.settings
    }
}

impl Cell {
    /// SHA-256, in hexadecimal, of the URDF, the shapes, all that was learned, and every value as it was loaded.
    ///
    /// It is the same on any machine, whatever the TOML's comments and layout and the line ends.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    /// The same cell, computed with another instruction set. Only its speed changes.
    #[must_use]
    pub fn with_vector_width(mut self, width: VectorWidth) -> Self {
        self.settings.model = self.settings.model.with_vector_width(width);
        if let Some(crate::Geometry { collision, parts, .. }) = self.geometry.as_mut().map(Arc::make_mut) {
            let parts = parts.iter_mut().flatten().map(|part| &mut part.collision);
            parts.chain([collision]).for_each(|model| model.set_vector_width(width));
        }
        self
    }
}

/// The text of a cell's files, which is all that it takes to build the cell again.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Source {
    /// `cell.toml`.
    pub toml: String,
    /// The URDF that it names.
    pub urdf: String,
    /// The `job.json` beside it.
    pub job: Option<String>,
    /// The `model.json` beside it.
    #[serde(default)]
    pub model: Option<String>,
    /// SHA-256 of each model beside it that only the detectors read.
    #[serde(default)]
    pub detectors: Vec<String>,
    /// The SRDF and the device files that it uses, by the names that it gives them. A recording of format 1 has its
    /// meshes here too.
    #[serde(default)]
    pub files: BTreeMap<String, Vec<u8>>,
    /// What stands for the files of its meshes, which may be large.
    #[serde(default)]
    pub meshes: Vec<Mesh>,
}

/// How the host's network is watched for attacks.
#[derive(Clone, Debug, PartialEq)]
pub struct NetworkSettings {
    /// Whether it is watched at all.
    pub watch: bool,
    /// Where; if none is named, wherever a network planner can connect.
    pub interfaces: Vec<String>,
    /// Whether intruders are cut off.
    pub block: bool,
    /// Hosts that never are, beside those that the supervisor finds by itself.
    pub protect: Vec<IpNet>,
}
