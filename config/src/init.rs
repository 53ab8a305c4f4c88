//! Writing a new cell into a folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use armwarden_dynamics::{Collision, Shape, Urdf, collisions};

use crate::build::{build, parse_urdf};
use crate::cell::Source;
use crate::draft::{Draft, LimitsFile};
use crate::error::CellError;
use crate::files::{CELL_FILE, MAX_SETTINGS_BYTES, preset_source, read_bytes, read_text};
use crate::meshes::{self, MAX_MESH_BYTES};
use crate::moveit;
use crate::packages;
use crate::schema::Document;
use crate::wiring::{Drives, Wiring};

/// What a new cell is made from.
#[derive(Clone, Debug)]
pub enum Origin<'a> {
    /// One of the [`PRESETS`](crate::PRESETS).
    Preset(&'a str),
    /// A user's own arm.
    Urdf {
        /// Its description.
        urdf: &'a Path,
        /// A `joint_limits.yaml` of MoveIt or ros2_control.
        limits: Option<&'a Path>,
        /// Check no torque, because the URDF's inertias or efforts are not known.
        kinematic_only: bool,
        /// The joints to supervise, in this order. By default, those up to the last that has limits.
        joints: Option<Vec<String>>,
        /// What is known of its drives.
        drives: Drives,
    },
}

/// A cell that has been written.
#[derive(Clone, Debug)]
pub struct Initialised {
    /// Its `cell.toml`.
    pub path: PathBuf,
    /// What the integrator should know of how its drives' settings were derived, and of its meshes.
    pub notes: Vec<String>,
}

/// Writes a commented `cell.toml` and a copy of its URDF, meshes and device files into `dir`.
///
/// The cell is validated first. No file is overwritten, and a failure leaves nothing behind.
pub fn init(dir: &Path, origin: Origin) -> Result<Initialised, CellError> {
    let (name, source, wiring) = match origin {
        Origin::Preset(name) => {
            (name.split('-').next().unwrap_or(name).to_owned(), preset_source(name)?, Wiring::default())
        }
        Origin::Urdf { urdf, limits, kinematic_only, joints, drives } => {
            let name = urdf.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let (source, mut wiring) =
                from_urdf(&name, urdf, limits, kinematic_only, joints.as_deref(), &drives)?;
            let files = meshes_of(urdf, &source.urdf, &mut wiring.notes);
            (name, Source { files, ..source }, wiring)
        }
    };
    let (cell_path, urdf_path) = (dir.join(CELL_FILE), dir.join(format!("{name}.urdf")));
    let mut made = Made::default();
    made.folder(dir)?;
    made.file(&cell_path, &source.toml)?;
    made.copy(&urdf_path, source.urdf.as_bytes())?;
    for described in wiring.nodes.iter().filter_map(|node| node.device.as_ref()) {
        made.copy(&dir.join(&described.name), &described.bytes)?;
    }
    source.job.iter().try_for_each(|job| made.file(&dir.join(crate::JOB_FILE), job))?;
    source.model.iter().try_for_each(|model| made.file(&dir.join(crate::MODEL_FILE), model))?;
    for (name, bytes) in &source.files {
        let copy = dir.join(packages::local_copy(name));
        made.folder(copy.parent().unwrap_or(dir))?;
        made.file(&copy, bytes)?;
    }
    made.keep();
    Ok(Initialised { path: cell_path, notes: wiring.notes })
}

fn from_urdf(
    name: &str,
    path: &Path,
    limits: Option<&Path>,
    kinematic_only: bool,
    joints: Option<&[String]>,
    drives: &Drives,
) -> Result<(Source, Wiring), CellError> {
    let text = read_text(path, Urdf::MAX_BYTES)?;
    let urdf = parse_urdf(path, &text)?;
    let read_limits =
        |path| Ok(LimitsFile { path, joints: moveit::parse(path, &read_text(path, MAX_SETTINGS_BYTES)?)? });
    let limits = limits.map(read_limits).transpose()?;
    let mut draft = Draft::new(name, path, &urdf, limits.as_ref(), kinematic_only, joints)?;
    let joints: Vec<_> = draft.joints.iter().map(|(_, joint)| joint.name.as_str()).collect();
    if ![0, joints.len()].contains(&drives.nodes.len()) {
        let problem = format!(
            "--nodes gives {} ids for the {} joints {}",
            drives.nodes.len(),
            joints.len(),
            joints.join(", ")
        );
        return Err(CellError::new(path, problem));
    }
    draft.wiring = Wiring::new(drives, &joints)?;
    let (toml, wiring) = (draft.to_string(), draft.wiring);
    let mut devices = |name: &str| {
        let described =
            wiring.nodes.iter().filter_map(|node| node.device.as_ref()).find(|it| it.name == name);
        Ok(described.expect("a draft names no other file").bytes.clone())
    };

    // The user has not seen the draft, so its line numbers would mean nothing to them.
    let document = Document { path, text: &toml };
    let cell =
        document.parse().and_then(|file| build(document, &file, path, (&text, Vec::new()), &mut devices));
    Ok((cell.map_err(|error| CellError { position: None, ..error })?.source, wiring))
}

/// The collision meshes that can be found. Each link that could not be guarded is named in the `notes`.
fn meshes_of(path: &Path, urdf: &str, notes: &mut Vec<String>) -> BTreeMap<String, Vec<u8>> {
    let shapes = collisions(urdf).unwrap_or_else(|error| {
        notes.push(format!("the body cannot be guarded: {error}"));
        Vec::new()
    });
    let mut files = BTreeMap::new();
    for Collision { link, shape, .. } in shapes {
        let Shape::MeshFile(name, scale) = shape else { continue };
        let mesh = packages::read(path, &name)
            .and_then(|bytes| meshes::triangles(&name, files.entry(name.clone()).or_insert(bytes), scale));
        notes.extend(
            mesh.err().map(|problem| format!("{link} cannot be guarded: its mesh {name:?} {problem}")),
        );
    }
    if files.values().map(Vec::len).sum::<usize>() > MAX_MESH_BYTES {
        notes.push(format!(
            "the body cannot be guarded: its meshes take over {} MiB; use coarser ones",
            MAX_MESH_BYTES >> 20
        ));
    }
    files
}

/// What has been created so far. Unless it is kept, it is removed again.
#[derive(Default)]
struct Made(Vec<PathBuf>);

impl Made {
    fn folder(&mut self, dir: &Path) -> Result<(), CellError> {
        let missing: Vec<_> = dir.ancestors().take_while(|folder| !folder.exists()).collect();
        self.0.extend(missing.into_iter().rev().map(Path::to_owned));
        fs::create_dir_all(dir)
            .map_err(|error| CellError::new(dir, format!("cannot be made a folder: {error}")))
    }

    fn file(&mut self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), CellError> {
        let explain = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => CellError::new(
                path,
                "already exists and is never overwritten; move it or choose another folder",
            ),
            _ => CellError::new(path, format!("cannot be written: {error}")),
        };
        let mut file = File::create_new(path).map_err(explain)?;
        self.0.push(path.to_owned());
        file.write_all(bytes.as_ref()).map_err(explain)
    }

    /// The folder may be the original's own.
    fn copy(&mut self, path: &Path, bytes: &[u8]) -> Result<(), CellError> {
        if read_bytes(path, bytes.len()).is_ok_and(|there| there == bytes) {
            Ok(())
        } else {
            self.file(path, bytes)
        }
    }

    fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        for path in self.0.iter().rev() {
            // The failure that led here is the one to report.
            let _ = if path.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
        }
    }
}
