//! What `init` finds of an arm's collision shapes.

use std::collections::{BTreeMap, BTreeSet};

use armwarden_dynamics::{Collision, Shape, collisions};

use crate::Cell;
use crate::expansion::Text;
use crate::meshes::triangles;
use crate::packages::Packages;

#[derive(Default)]
pub(crate) struct Body {
    /// The files that were found, by the URDF's names for them.
    pub meshes: BTreeMap<String, Vec<u8>>,
    /// Whether a moving link has a shape, and every shape can be used.
    pub is_whole: bool,
    /// What cannot be guarded, and why.
    pub gaps: Vec<String>,
}

impl Body {
    pub fn read(urdf: &Text, packages: &Packages, arm: &Cell) -> Self {
        let shapes = match urdf.parse(collisions) {
            Ok(shapes) => shapes,
            Err(error) => {
                return Self {
                    gaps: vec![format!("the body cannot be guarded: {}", error.message)],
                    ..Self::default()
                };
            }
        };
        let (mut meshes, mut gaps, mut shaped) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        for Collision { link, shape, .. } in shapes {
            shaped.extend(arm.model.link(&link).and_then(|link| link.joint()));
            let Shape::MeshFile(name, scale) = shape else { continue };
            let mesh = packages
                .read(&name)
                .and_then(|bytes| triangles(&name, meshes.entry(name.clone()).or_insert(bytes), scale));
            gaps.extend(
                mesh.err().map(|problem| format!("{link} cannot be guarded: its mesh {name:?} {problem}")),
            );
        }
        let is_whole = gaps.is_empty() && !shaped.is_empty();
        let bare = (0..arm.joints.len()).filter(|joint| !shaped.contains(joint));
        let bare: Vec<_> = bare.map(|joint| arm.body_name(Some(joint))).collect();
        if !bare.is_empty() {
            gaps.push(format!(
                "{} cannot be guarded without a <collision> in the URDF or a [[shape]] in the cell",
                bare.join(", ")
            ));
        }
        Self { meshes, is_whole, gaps }
    }
}
