//! Writing a new cell into a folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use armwarden_dynamics::Urdf;

use crate::build::{build, parse_urdf};
use crate::cell::Source;
use crate::draft::{Draft, LimitsFile};
use crate::error::CellError;
use crate::files::{CELL_FILE, MAX_SETTINGS_BYTES, preset_source, read_text};
use crate::moveit;
use crate::schema::Document;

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
    },
}

/// Writes a commented `cell.toml` and a copy of its URDF into `dir`, and returns the former's path.
///
/// The cell is validated first. No file is overwritten, and a failure leaves nothing behind.
pub fn init(dir: &Path, origin: Origin) -> Result<PathBuf, CellError> {
    let (name, source) = match origin {
        Origin::Preset(name) => (name.trim_end_matches("-job").to_owned(), preset_source(name)?),
        Origin::Urdf { urdf, limits, kinematic_only, joints } => {
            let name = urdf.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let source = from_urdf(&name, urdf, limits, kinematic_only, joints.as_deref())?;
            (name, source)
        }
    };
    let (cell_path, urdf_path) = (dir.join(CELL_FILE), dir.join(format!("{name}.urdf")));
    let mut made = Made::default();
    made.folder(dir)?;
    made.file(&cell_path, &source.toml)?;
    // The folder may be the URDF's own.
    if !read_text(&urdf_path, Urdf::MAX_BYTES).is_ok_and(|text| text == source.urdf) {
        made.file(&urdf_path, &source.urdf)?;
    }
    source.job.iter().try_for_each(|job| made.file(&dir.join(crate::JOB_FILE), job))?;
    made.keep();
    Ok(cell_path)
}

fn from_urdf(
    name: &str,
    path: &Path,
    limits: Option<&Path>,
    kinematic_only: bool,
    joints: Option<&[String]>,
) -> Result<Source, CellError> {
    let text = read_text(path, Urdf::MAX_BYTES)?;
    let urdf = parse_urdf(path, &text)?;
    let read_limits =
        |path| Ok(LimitsFile { path, joints: moveit::parse(path, &read_text(path, MAX_SETTINGS_BYTES)?)? });
    let limits = limits.map(read_limits).transpose()?;
    let toml = Draft::new(name, path, &urdf, limits.as_ref(), kinematic_only, joints)?.to_string();

    // The user has not seen the draft, so its line numbers would mean nothing to them.
    let document = Document { path, text: &toml };
    let cell = document.parse().and_then(|file| build(document, &file, path, &text));
    Ok(cell.map_err(|error| CellError { position: None, ..error })?.source)
}

/// What has been created so far. Unless it is kept, it is removed again.
#[derive(Default)]
struct Made(Vec<PathBuf>);

impl Made {
    fn folder(&mut self, dir: &Path) -> Result<(), CellError> {
        self.0.extend(dir.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned));
        self.0.reverse();
        fs::create_dir_all(dir)
            .map_err(|error| CellError::new(dir, format!("cannot be made a folder: {error}")))
    }

    fn file(&mut self, path: &Path, text: &str) -> Result<(), CellError> {
        let explain = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => CellError::new(
                path,
                "already exists and is never overwritten; move it or choose another folder",
            ),
            _ => CellError::new(path, format!("cannot be written: {error}")),
        };
        let mut file = File::create_new(path).map_err(explain)?;
        self.0.push(path.to_owned());
        file.write_all(text.as_bytes()).map_err(explain)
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
