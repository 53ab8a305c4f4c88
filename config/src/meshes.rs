//! Reading the meshes that a URDF names.

use std::path::Path;

use armwarden_dynamics::collada_triangles;
use armwarden_dynamics::geometry::{Convex, Form, Triangle};
use nalgebra::{Point3, Vector3};
use serde::{Deserialize, Serialize};

use crate::geometry::Fetch;
use crate::stl;

/// The most that a cell's meshes may take together, in bytes. Those of a large arm take a third of a MiB, and those
/// that come straight from CAD some tens.
pub const MAX_MESH_BYTES: usize = 100 << 20;
/// Beyond this many metres from its link, a mesh is surely in millimetres.
const FARTHEST: f64 = 20.0;
/// One that is under this many metres across is surely in metres, and scaled as if it were in millimetres.
const SMALLEST: f64 = 0.005;

/// A mesh of the URDF at one scale, and the convex pieces that are guarded in its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mesh {
    name: String,
    scale: [f64; 3],
    pub(crate) pieces: Vec<Convex>,
    /// The mesh itself, which is not stored.
    #[serde(skip)]
    pub(crate) form: Option<Form>,
}

/// The meshes of a cell so far, and the bytes that their files took.
#[derive(Default)]
pub(crate) struct Meshes {
    pub known: Vec<Mesh>,
    pub bytes: usize,
}

impl Meshes {
    /// The one that a URDF calls `name`, or what is wrong with it. It is read only if it is not yet known.
    pub fn get(&mut self, name: &str, scale: [f64; 3], fetch: Fetch) -> Result<&Mesh, String> {
        let index = self.known.iter().position(|mesh| mesh.name == name && mesh.scale == scale);
        if index.is_none() {
            let bytes = fetch(name)?;
            if self.bytes + bytes.len() > MAX_MESH_BYTES {
                return Err(format!("takes the meshes past {} MiB; use coarser ones", MAX_MESH_BYTES >> 20));
            }
            let form = Form::Mesh(triangles(name, &bytes, scale)?.into());
            self.bytes += bytes.len();
            self.known.push(Mesh { name: name.into(), scale, pieces: form.pieces(), form: Some(form) });
        }
        let mesh = &self.known[index.unwrap_or(self.known.len() - 1)];
        let is_sound = (1..=Form::MAX_PIECES).contains(&mesh.pieces.len())
            && mesh.pieces.iter().all(|piece| piece.is_within(2.0 * FARTHEST));
        is_sound.then_some(mesh).ok_or("has damaged pieces".into())
    }
}

/// The triangles of the mesh that a URDF calls `name`, or what is wrong with it.
fn triangles(name: &str, bytes: &[u8], scale: [f64; 3]) -> Result<Vec<Triangle>, String> {
    if bytes.starts_with(b"version https://git-lfs") {
        return Err("is only a pointer of Git LFS; run `git lfs pull`".into());
    }
    let extension = Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut triangles = match extension.as_str() {
        "dae" => collada_triangles(&String::from_utf8_lossy(bytes))
            .map_err(|error| format!("cannot be read as Collada: {error}")),
        "obj" => obj(bytes).map_err(|error| format!("is not an OBJ file ({error}); export it again")),
        _ => stl::triangles(bytes)
            .map_err(|error| format!("is not an STL file ({error}); convert it to STL, OBJ or Collada")),
    }?;
    triangles
        .iter_mut()
        .flatten()
        .for_each(|corner| corner.coords.component_mul_assign(&Vector3::from(scale)));
    let corners = || triangles.iter().flatten();
    let Some(first) = corners().next() else { return Err("has no triangles; export it again".into()) };
    if !corners().all(|corner| corner.coords.norm() <= FARTHEST) {
        return Err(format!("reaches beyond {FARTHEST} m; if it is in mm, give its <mesh> a scale of 0.001"));
    }
    if corners().all(|corner| (corner - first).norm() < SMALLEST) {
        return Err("is only a few millimetres across; if it is in m, take the scale off its <mesh>".into());
    }
    Ok(triangles)
}

fn obj(bytes: &[u8]) -> Result<Vec<Triangle>, tobj::LoadError> {
    let options = tobj::LoadOptions {
        triangulate: true,
        ignore_points: true,
        ignore_lines: true,
        ..Default::default()
    };
    let text = String::from_utf8_lossy(bytes);
    let (models, _) =
        tobj::load_obj_buf(&mut text.trim_start_matches('\u{feff}').as_bytes(), &options, |_| {
            Ok(Default::default())
        })?;
    let triangles = |tobj::Model { mesh, .. }: &tobj::Model| {
        let point = |index: u32| Point3::from(mesh.positions.as_chunks::<3>().0[index as usize]);
        Vec::from_iter(mesh.indices.as_chunks::<3>().0.iter().map(|corners| corners.map(point)))
    };
    Ok(models.iter().flat_map(triangles).collect())
}
