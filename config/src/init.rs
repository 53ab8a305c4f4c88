//! Writing a new cell into a folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::cell::Source;
use crate::description::Description;
use crate::error::CellError;
use crate::files::{CELL_FILE, preset_source, read_bytes};

/// What a new cell is made from.
#[derive(Clone, Debug)]
pub enum Origin<'a> {
    /// One of the [`PRESETS`](crate::PRESETS).
    Preset(&'a str),
    /// A user's own arm.
    Urdf(Description),
}

/// A cell that has been written.
#[derive(Clone, Debug)]
pub struct Initialised {
    /// Its `cell.toml`.
    pub path: PathBuf,
    /// What the integrator should know of how its settings were derived, and of what is not guarded.
    pub notes: Vec<String>,
}

/// A valid cell that has not been written yet.
pub(crate) struct NewCell {
    pub toml: String,
    /// Its other files, by their paths in its folder.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    pub notes: Vec<String>,
}

/// Writes a commented `cell.toml` and a copy of its URDF, SRDF, meshes and device files into `dir`.
///
/// The cell is validated first. No file is overwritten, and a failure leaves nothing behind.
pub fn init(dir: &Path, origin: Origin) -> Result<Initialised, CellError> {
    let NewCell { toml, files, notes } = match origin {
        Origin::Preset(name) => preset(name)?,
        Origin::Urdf(description) => description.cell()?,
    };
    let (path, mut made) = (dir.join(CELL_FILE), Made::default());
    made.folder(dir)?;
    made.file(&path, toml)?;
    for (name, bytes) in &files {
        let copy = dir.join(name);
        made.folder(copy.parent().unwrap_or(dir))?;
        made.copy(&copy, bytes)?;
    }
    made.keep();
    Ok(Initialised { path, notes })
}

fn preset(name: &str) -> Result<NewCell, CellError> {
    let Source { toml, urdf, job, model, .. } = preset_source(name)?;
    let urdf_name = format!("{}.urdf", name.split('-').next().unwrap_or(name));
    let files = [(urdf_name.as_str(), Some(urdf)), (crate::JOB_FILE, job), (crate::MODEL_FILE, model)];
    let files =
        files.into_iter().filter_map(|(name, text)| Some((name.into(), text?.into_bytes()))).collect();
    Ok(NewCell { toml, files, notes: Vec::new() })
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
