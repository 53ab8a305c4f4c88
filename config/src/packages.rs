//! Finding the files that a description names.

use std::path::{Path, PathBuf};

use crate::files::read_bytes;
use crate::meshes::MAX_MESH_BYTES;

/// Where `init` keeps a copy of the mesh that a URDF calls `name`, from the URDF's folder.
pub(crate) fn local_copy(name: &str) -> PathBuf {
    let name = name.trim_start_matches("package://");
    Path::new("meshes").join(name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "-"))
}

/// The bytes of what the file at `path` calls `name`, or why there are none.
pub(crate) fn read(path: &Path, name: &str) -> Result<Vec<u8>, String> {
    let found = find(path.parent().unwrap_or(Path::new(".")), name).ok_or(
        "is not found; put its package beside the URDF or above it, or source the workspace that has it",
    )?;
    read_bytes(&found, MAX_MESH_BYTES).map_err(|error| error.message)
}

/// The file that the URDF in `folder` calls `name`. A package is looked for in and above that folder, and
/// where a sourced ROS workspace says.
fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let mut places = vec![folder.join(local_copy(name))];
    // A URDF that was exported on Windows has its separators.
    let name = &name.replace('\\', "/");
    if let Some(in_package) = name.strip_prefix("package://") {
        let roots =
            |variable| std::env::split_paths(&std::env::var_os(variable).unwrap_or_default()).collect();
        let (ament, ros): (Vec<_>, Vec<_>) = (roots("AMENT_PREFIX_PATH"), roots("ROS_PACKAGE_PATH"));
        let above = folder.join(".").canonicalize().unwrap_or_default();
        let roots = above.ancestors().map(Path::to_owned).chain(ament.iter().map(|root| root.join("share")));
        places.extend(roots.chain(ros).map(|root| root.join(in_package)));
    } else {
        places.push(folder.join(name.trim_start_matches("file://")));
    }
    places.into_iter().find(|place| place.is_file())
}
