//! What `init` finds of an arm's collision shapes.

use std::collections::{BTreeMap, BTreeSet};

use armwarden_dynamics::{Collision, Model, Shape, Urdf, collisions};

use crate::expansion::Text;
use crate::meshes::Meshes;
use crate::packages::Packages;

#[derive(Default)]
pub(crate) struct Body {
    /// The files that were found, by the URDF's names for them, and those meshes that can be used.
    pub files: BTreeMap<String, Vec<u8>>,
    pub meshes: Meshes,
    /// Whether a moving link has a shape that can be used. One of a URDF that came without any of its meshes does
    /// not count, since the rest is seldom more than a marker.
    pub has_a_shape: bool,
    /// The links with a mesh that cannot.
    pub unusable: BTreeSet<String>,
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
        let (mut found, mut shaped) = (Self::default(), BTreeSet::new());
        let mut fetch = |name: &str| {
            packages.read(name).inspect(|bytes| _ = found.files.insert(name.into(), bytes.clone()))
        };
        for Collision { link, shape, .. } in shapes {
            shaped.extend(body(&link));
            if let Shape::MeshFile(name, scale) = shape
                && let Err(problem) = found.meshes.get(&name, scale, &mut fetch)
            {
                found.gaps.push(format!("{link} cannot be guarded: its mesh {name:?} {problem}"));
                found.unusable.insert(link);
            } else {
                found.has_a_shape |= body(&link).is_some();
            }
        }
        found.has_a_shape &= found.unusable.is_empty() || !found.files.is_empty();
        // Each body that has no shape is named once, by its first link.
        let links = urdf.moving_joints().iter().map(|joint| joint.child.as_str());
        let bare: Vec<_> = links.filter(|link| body(link).is_some_and(|body| shaped.insert(body))).collect();
        if !bare.is_empty() {
            found.gaps.push(format!(
                "{} cannot be guarded without a <collision> in the URDF or a [[shape]] in the cell",
                bare.join(", ")
            ));
        }
        found
    }
}
