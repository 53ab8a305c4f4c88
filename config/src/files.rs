//! Where a cell's text comes from: files of bounded size, or a preset.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use armwarden_dynamics::Urdf;

use crate::MonitorKind;
use crate::build::build;
use crate::error::{CellError, suggest};
use crate::fingerprint::digest;
use crate::key::Key;
use crate::learned::MODEL_FILE;
use crate::packages::Packages;
use crate::schema::Document;
use crate::{Cell, Source};
use crate::{JOB_FILE, JobThresholds};

/// The largest `cell.toml` or `joint_limits.yaml` that is read, in bytes.
pub const MAX_SETTINGS_BYTES: usize = 1 << 20;

/// The largest EDS or DCF that is read, in bytes.
pub(crate) const MAX_DEVICE_BYTES: usize = 4 << 20;

/// The names of the cells that are built in.
pub const PRESETS: &[&str] = &["heavy7", "heavy7-job", "heavy7-people", "heavy7-room", "openarm"];

/// Beside a cell: its own model of the network's traffic.
pub const NETWORK_MODEL_FILE: &str = "network.safetensors";
const MAX_DETECTOR_BYTES: usize = 64 << 20;

/// What a cell's file is called in its folder.
pub(crate) const CELL_FILE: &str = "cell.toml";

/// The end of every written cell: the settings that do not depend on the arm, at their defaults.
pub(crate) const SETTINGS: &str = include_str!("../presets/settings.toml");

/// The modulus is the lowest of the paper's Table 1. The sections are those of the URDF's cylinders, and the
/// gears are ours.
const HEAVY7_SPRINGS: [(&str, &str); 3] = [
    ("joint_1", "section = 4.8e-3, gear = 1.4e7"),
    ("joint_2", "section = 8.2e-4, gear = 3.2e7"),
    ("joint_3", "section = 1.3e-3, gear = 1.4e7"),
];

impl Cell {
    /// Reads and validates a preset, a `cell.toml`, or the one in a folder.
    pub fn load(name_or_path: &str) -> Result<Self, CellError> {
        let path = Path::new(name_or_path);
        if !PRESETS.contains(&name_or_path) {
            return Self::read(path);
        }
        // Whoever edits a copy of a preset in a folder of its name must not get the original unawares.
        let preset = Self::preset(name_or_path)?;
        if path.join(CELL_FILE).exists() && Self::read(path)?.fingerprint() != preset.fingerprint() {
            let remedy = format!("write ./{name_or_path} for the folder, or rename it to use the preset");
            return Err(CellError::new(
                path,
                format!("a preset and a different cell have this name; {remedy}"),
            ));
        }
        Ok(preset)
    }

    /// One of the [`PRESETS`], whatever the working directory holds.
    pub fn preset(name: &str) -> Result<Self, CellError> {
        Self::from_source(preset_source(name)?)
    }

    /// Validates a cell whose files are already in memory, such as those kept in a recording.
    pub fn from_source(source: Source) -> Result<Self, CellError> {
        let path = Path::new(CELL_FILE);
        check_size(path, source.toml.len(), MAX_SETTINGS_BYTES)?;
        let document = Document { path, text: &source.toml };
        let file = document.parse()?;
        let mut fetch =
            |name: &str| source.files.get(name).cloned().ok_or("is not among the cell's files".into());
        let mut cell =
            build(document, &file, Path::new(&file.robot.urdf), (&source.urdf, source.meshes), &mut fetch)?;
        cell.source.detectors = source.detectors;
        cell.with_model(source.model, Path::new(MODEL_FILE))?.with_job(source.job, Path::new(JOB_FILE))
    }

    fn read(path: &Path) -> Result<Self, CellError> {
        let (mut cell, path) = Self::read_for_learning(path)?;
        for name in
            MonitorKind::ALL.map(MonitorKind::file_name).into_iter().chain([NETWORK_MODEL_FILE.into()])
        {
            let bytes = if_present(&path.with_file_name(name), MAX_DETECTOR_BYTES, read_bytes)?;
            cell.source.detectors.extend(bytes.map(|bytes| digest(&bytes)));
        }
        let job = path.with_file_name(JOB_FILE);
        cell.with_model_beside(&path)?.with_job(if_present(&job, JobThresholds::MAX_BYTES, read_text)?, &job)
    }

    /// The folder of the cell that [`load`](Self::load) would read. A preset has none.
    pub fn folder(name_or_path: &str) -> Option<&Path> {
        let path = Path::new(name_or_path);
        (!PRESETS.contains(&name_or_path)).then(|| if path.is_dir() { Some(path) } else { path.parent() })?
    }

    /// A `cell.toml`, or the one in a folder, without all that it has learned; and that file's path.
    pub fn read_for_learning(path: &Path) -> Result<(Self, PathBuf), CellError> {
        let path = &if path.is_dir() { path.join(CELL_FILE) } else { path.to_owned() };
        if path.try_exists().is_ok_and(|exists| !exists) {
            let presets = PRESETS.join(", ");
            let remedy = format!("name a preset ({presets}), or write a cell with `armwarden init`");
            return Err(CellError::new(path, format!("no such cell; {remedy}")));
        }
        let document = Document { path, text: &read_text(path, MAX_SETTINGS_BYTES)? };
        let file = document.parse()?;
        let urdf_path = path.with_file_name(&file.robot.urdf);
        let urdf = read_text(&urdf_path, Urdf::MAX_BYTES)
            .map_err(|error| document.locate(Key::top("robot").key("urdf").fault(error)))?;
        let srdf = file.geometry.as_ref().and_then(|table| table.srdf.as_deref());
        let packages = Packages::around(&urdf_path, &[]);
        let mut fetch = |name: &str| {
            if file.joint.iter().any(|joint| joint.drive.device.as_deref() == Some(name)) {
                return read_bytes(&path.with_file_name(name), MAX_DEVICE_BYTES)
                    .map_err(|error| error.message);
            }
            if srdf == Some(name) { Packages::around(path, &[]).read(name) } else { packages.read(name) }
        };
        Ok((build(document, &file, &urdf_path, (&urdf, Vec::new()), &mut fetch)?, path.clone()))
    }

    /// This cell with the learned model that lies beside its file at `path`, if one does.
    pub fn with_model_beside(self, path: &Path) -> Result<Self, CellError> {
        let file = path.with_file_name(MODEL_FILE);
        self.with_model(if_present(&file, MAX_SETTINGS_BYTES, read_text)?, &file)
    }
}

/// Reads and validates a URDF by itself.
pub fn read_urdf(path: &Path) -> Result<Urdf, CellError> {
    crate::build::parse_urdf(path, &read_text(path, Urdf::MAX_BYTES)?)
}

pub(crate) fn preset_source(name: &str) -> Result<Source, CellError> {
    match name {
        "heavy7" => Ok(Source {
            toml: [include_str!("../presets/heavy7/cell.toml"), SETTINGS].concat(),
            urdf: include_str!("../presets/heavy7/heavy7.urdf").into(),
            ..Source::default()
        }),
        "heavy7-room" => {
            let arm = preset_source("heavy7")?;
            // Each mrad of following error keeps the tool about 10 mm further from every zone.
            let mut toml =
                arm.toml.replace("brake-time-ms = 80", "brake-time-ms = 80, following-error = 0.002");
            for (joint, elastic) in HEAVY7_SPRINGS {
                let name = format!("name = \"{joint}\"\n");
                toml = toml.replace(&name, &format!("{name}elastic = {{ modulus = 2.0e11, {elastic} }}\n"));
            }
            Ok(Source {
                toml: toml + include_str!("../presets/heavy7-room/room.toml"),
                model: Some(include_str!("../presets/heavy7-room/model.json").into()),
                ..arm
            })
        }
        "heavy7-people" => {
            let arm = preset_source("heavy7")?;
            let toml = arm.toml.replace("trajectories = false", "trajectories = true ");
            Ok(Source { toml: toml + include_str!("../presets/heavy7-people/people.toml"), ..arm })
        }
        "openarm" => Ok(Source {
            toml: include_str!("../presets/openarm/cell.toml").into(),
            urdf: include_str!("../presets/openarm/openarm.urdf").into(),
            ..Source::default()
        }),
        "heavy7-job" => Ok(Source {
            job: Some(include_str!("../presets/heavy7/job.json").into()),
            ..preset_source("heavy7")?
        }),
        _ => {
            let hint = suggest(name, PRESETS.iter().copied());
            Err(CellError::new(Path::new(name), format!("no such preset; {hint}")))
        }
    }
}

/// Whether this is the URDF of a preset, whatever its line ends.
pub(crate) fn is_preset_arm(urdf: &str) -> bool {
    let lines = || urdf.trim_start_matches('\u{feff}').lines();
    PRESETS.iter().flat_map(|name| preset_source(name)).any(|preset| preset.urdf.lines().eq(lines()))
}

/// A link that leads nowhere is an error, and not a file that is absent.
fn if_present<T>(
    path: &Path,
    max_bytes: usize,
    read: fn(&Path, usize) -> Result<T, CellError>,
) -> Result<Option<T>, CellError> {
    path.symlink_metadata().is_ok().then(|| read(path, max_bytes)).transpose()
}

pub(crate) fn read_text(path: &Path, max_bytes: usize) -> Result<String, CellError> {
    String::from_utf8(read_bytes(path, max_bytes)?)
        .map_err(|error| CellError::new(path, format!("{error}; save it as UTF-8")))
}

pub(crate) fn read_bytes(path: &Path, max_bytes: usize) -> Result<Vec<u8>, CellError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| CellError::new(path, format!("cannot be read: {error}")))?;
    check_size(path, bytes.len(), max_bytes).map(|()| bytes)
}

fn check_size(path: &Path, bytes: usize, max_bytes: usize) -> Result<(), CellError> {
    if bytes > max_bytes {
        let limit = max_bytes >> 20;
        return Err(CellError::new(
            path,
            format!("is larger than the limit of {limit} MiB; is it the right file?"),
        ));
    }
    Ok(())
}
