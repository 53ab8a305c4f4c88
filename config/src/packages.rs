//! Finding the ROS packages and the files that a description names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use walkdir::{DirEntry, WalkDir};

use crate::files::read_bytes;
use crate::meshes::MAX_MESH_BYTES;

/// How far below a workspace its packages are looked for, and among how many entries.
const WORKSPACE_DEPTH: usize = 6;
const MAX_ENTRIES: usize = 100_000;
const MAX_MANIFEST_BYTES: usize = 64 << 10;
/// With one of these in it, ROS's build tools pass a folder over.
const IGNORE_MARKERS: [&str; 3] = ["COLCON_IGNORE", "CATKIN_IGNORE", "AMENT_IGNORE"];

const REMEDY: &str = "put its package beside the description or above it, source the workspace that has it, or give \
                      `init` a --package-path";

/// Where `init` keeps a copy of the mesh that a URDF calls `name`, from the URDF's folder.
pub(crate) fn local_copy(name: &str) -> PathBuf {
    let name = name.trim_start_matches("package://");
    Path::new("meshes").join(name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "-"))
}

/// The places where one description's files may be.
pub(crate) struct Packages {
    /// That of the description.
    folder: PathBuf,
    /// In the order in which they are searched.
    roots: Vec<Root>,
}

/// A folder that may hold packages.
struct Root {
    path: PathBuf,
    /// How far below it they may be.
    depth: usize,
    /// The folder and name of each, once it has been searched.
    packages: OnceLock<Vec<(PathBuf, String)>>,
}

impl Packages {
    /// The `package_path`, then the folder of `file` and those above it, then a sourced workspace.
    pub fn around(file: &Path, package_path: &[PathBuf]) -> Self {
        let folder = file.parent().unwrap_or(Path::new(".")).to_owned();
        let real = folder.join(".").canonicalize().unwrap_or_default();
        let above = real.ancestors().map(|root| {
            let is_workspace = root == real || root.ends_with("src");
            (root.to_owned(), if is_workspace { WORKSPACE_DEPTH } else { 1 })
        });
        let sourced =
            |variable| Vec::from_iter(std::env::var_os(variable).iter().flat_map(std::env::split_paths));
        let installed = sourced("AMENT_PREFIX_PATH").into_iter().map(|prefix| (prefix.join("share"), 1));
        let deep = |roots: Vec<PathBuf>| roots.into_iter().map(|root| (root, WORKSPACE_DEPTH));
        let roots =
            deep(package_path.into()).chain(above).chain(installed).chain(deep(sourced("ROS_PACKAGE_PATH")));
        Self {
            roots: roots.map(|(path, depth)| Root { path, depth, packages: OnceLock::new() }).collect(),
            folder,
        }
    }

    /// The folder of a package, for `$(find name)`.
    pub fn package(&self, name: &str) -> Result<PathBuf, String> {
        let found = self.find(name, |folder| folder.canonicalize().ok().filter(|folder| folder.is_dir()));
        found.map_err(|problem| format!("the package `{name}` {problem}"))
    }

    /// The bytes of what the description calls `name`, or why there are none.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, String> {
        let (copy, existing) =
            (self.folder.join(local_copy(name)), |path: PathBuf| path.is_file().then_some(path));
        // A URDF that was exported on Windows has its separators.
        let name = name.replace('\\', "/");
        let path = match (existing(copy), name.strip_prefix("package://").and_then(|it| it.split_once('/'))) {
            (Some(copy), _) => copy,
            (None, Some((package, file))) => {
                self.find(package, |folder| existing(folder.join(file.trim_start_matches('/'))))?
            }
            (None, None) => {
                existing(self.folder.join(name.trim_start_matches("file://"))).ok_or("is not found")?
            }
        };
        read_bytes(&path, MAX_MESH_BYTES).map_err(|error| error.message)
    }

    /// What `within` finds in the nearest package of this `name`. That is the name in its `package.xml`, or else that
    /// of its folder.
    fn find(&self, name: &str, within: impl Fn(&Path) -> Option<PathBuf>) -> Result<PathBuf, String> {
        for Root { path: root, depth, packages } in &self.roots {
            let named =
                packages.get_or_init(|| search(root, *depth)).iter().filter(|(_, known)| known == name);
            let folders: BTreeSet<_> = named.filter_map(|(folder, _)| folder.canonicalize().ok()).collect();
            let found: Vec<_> =
                folders.iter().filter_map(|folder| Some((folder.display(), within(folder)?))).collect();
            match (&found[..], within(&root.join(name))) {
                ([(_, path)], _) => return Ok(path.clone()),
                (_, Some(path)) => return Ok(path),
                ([(one, _), (other, _), ..], None) => {
                    return Err(format!("is in both {one} and {other}; choose with --package-path"));
                }
                ([], None) => {}
            }
        }
        Err(format!("is not found; {REMEDY}"))
    }
}

/// The folder and name of each package that is `root`, or at most `depth` below it.
fn search(root: &Path, depth: usize) -> Vec<(PathBuf, String)> {
    let is_searched = |entry: &DirEntry| {
        let is_ignored = || IGNORE_MARKERS.iter().any(|marker| entry.path().join(marker).exists());
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !(is_hidden || entry.file_type().is_dir() && is_ignored())
    };
    let entries =
        WalkDir::new(root).max_depth(depth).follow_links(true).into_iter().filter_entry(is_searched);
    let folders = entries.take(MAX_ENTRIES).flatten().filter(|entry| entry.file_type().is_dir());
    folders.filter_map(|entry| package_name(entry.path()).map(|name| (entry.into_path(), name))).collect()
}

fn package_name(folder: &Path) -> Option<String> {
    let manifest = Some(folder.join("package.xml")).filter(|path| path.is_file())?;
    let bytes = read_bytes(&manifest, MAX_MANIFEST_BYTES).ok()?;
    // A maintainer's name may be in any encoding.
    let text = String::from_utf8_lossy(&bytes);
    let document = roxmltree::Document::parse(text.trim_start()).ok()?;
    let name = document.root_element().children().find(|node| node.has_tag_name("name"))?;
    Some(name.text()?.trim().into())
}
