//! Finding and reading the STL files that a URDF names.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use armwarden_dynamics::geometry::Triangle;
use nalgebra::Point3;

/// The most that a cell's meshes may take together, in bytes. Those of a large arm take a third of a MiB.
pub const MAX_MESH_BYTES: usize = 8 << 20;
/// Beyond this many metres from its link, a mesh is surely in millimetres.
const FARTHEST: f64 = 20.0;

/// Where `init` keeps a copy of the mesh that a URDF calls `name`, from the URDF's folder.
pub(crate) fn local_copy(name: &str) -> PathBuf {
    let name = name.trim_start_matches("package://");
    Path::new("meshes").join(name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "-"))
}

/// The file that the URDF in `folder` calls `name`. A package is looked for in and above that folder, and
/// where a sourced ROS workspace says.
pub(crate) fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let mut places = vec![folder.join(local_copy(name))];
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

/// The triangles of a binary or ASCII STL file, or what is wrong with it.
pub(crate) fn triangles(bytes: &[u8], scale: [f64; 3]) -> Result<Vec<Triangle>, String> {
    let unreadable = |error| format!("is not an STL file ({error}); convert it to one");
    let mut triangles = Vec::new();
    for triangle in stl_io::create_stl_reader(&mut Cursor::new(bytes)).map_err(unreadable)? {
        let scaled =
            |corner: stl_io::Vertex| Point3::from([0, 1, 2].map(|at| f64::from(corner[at]) * scale[at]));
        triangles.push(triangle.map_err(unreadable)?.vertices.map(scaled));
    }
    if triangles.is_empty() {
        return Err("has no triangles; export it again".into());
    }
    match triangles.iter().flatten().all(|corner| corner.coords.norm() <= FARTHEST) {
        true => Ok(triangles),
        false => {
            Err(format!("reaches beyond {FARTHEST} m; if it is in mm, give its <mesh> a scale of 0.001"))
        }
    }
}
