//! What `init` finds of an arm's collision shapes.

use std::collections::{BTreeMap, BTreeSet};

use armwarden_dynamics::{Collision, Model, Shape, Urdf, collisions};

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
    pub fn read(text: &Text, urdf: &Urdf, model: &Model, packages: &Packages) -> Self {
        let shapes = match text.parse(collisions) {
            Ok(shapes) => shapes,
            Err(error) => {
                return Self {
                    gaps: vec![format!("the body cannot be guarded: {}", error.message)],
                    ..Self::default()
                };
            }
        };
        let body = |link: &str| model.link(link).and_then(|link| link.body());
        let (mut meshes, mut gaps, mut shaped) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        for Collision { link, shape, .. } in shapes {
            shaped.extend(body(&link));
            let Shape::MeshFile(name, scale) = shape else { continue };
            let mesh = packages
                .read(&name)
                .and_then(|bytes| triangles(&name, meshes.entry(name.clone()).or_insert(bytes), scale));
            gaps.extend(
                mesh.err().map(|problem| format!("{link} cannot be guarded: its mesh {name:?} {problem}")),
            );
        }
        let is_whole = gaps.is_empty() && !shaped.is_empty();
        // Each body that has no shape is named once, by its first link.
        let links = urdf.moving_joints().iter().map(|joint| joint.child.as_str());
        let bare: Vec<_> = links.filter(|link| body(link).is_some_and(|body| shaped.insert(body))).collect();
        if !bare.is_empty() {
            gaps.push(format!(
                "{} cannot be guarded without a <collision> in the URDF or a [[shape]] in the cell",
                bare.join(", ")
            ));
        }
        Self { meshes, is_whole, gaps }
    }
}
