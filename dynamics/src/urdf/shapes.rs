//! A URDF's collision shapes, and an SRDF's exclusions. They are read only for a cell that guards its body.

use nalgebra::Isometry3;

use super::UrdfError;
use super::elements::origin;
use super::xml::{Element, Source};
use crate::geometry::Form;

/// One `<collision>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Collision {
    /// The link that it is part of.
    pub link: String,
    /// In that link's frame.
    pub pose: Isometry3<f64>,
    /// What it is.
    pub shape: Shape,
}

/// A shape as a URDF states it.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// In full.
    Given(Form),
    /// As the name of a mesh's file, and the factors for its three axes.
    MeshFile(String, [f64; 3]),
}

/// The collision shapes in the text of a URDF.
pub fn collisions(text: &str) -> Result<Vec<Collision>, UrdfError> {
    let (source, mut found) = (Source::parse(text)?, Vec::new());
    for link in source.robot()?.children("link") {
        for collision in link.children("collision") {
            let (link, shape) = (link.name("name")?.into(), shape(collision.required_child("geometry")?)?);
            found.push(Collision { link, pose: origin(collision)?, shape });
        }
    }
    Ok(found)
}

/// What a link's mass and looks say that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    /// It has a real mass, or can be seen.
    Physical,
    /// It has only the token mass that simulators want. A ball or a box may mark it, but no mesh.
    Frame,
    /// It has neither mass nor looks.
    Empty,
}

/// Each link in the text of a URDF, and its kind.
pub fn link_kinds(text: &str) -> Result<Vec<(String, LinkKind)>, UrdfError> {
    /// In kg.
    const TOKEN_MASS: f64 = 0.01;
    let kind = |link: Element| {
        let mass = link.child("inertial").and_then(|inertial| inertial.child("mass"));
        let mass = mass.map(|mass| mass.number("value")).transpose()?.flatten().unwrap_or(0.0);
        let has_mesh = link.children("visual").flat_map(Element::descendants).any(|it| it.is("mesh"));
        let kind = match mass > 0.0 {
            true if mass <= TOKEN_MASS && !has_mesh => LinkKind::Frame,
            false if link.child("visual").is_none() => LinkKind::Empty,
            _ => LinkKind::Physical,
        };
        Ok((link.name("name")?.into(), kind))
    };
    Source::parse(text)?.robot()?.children("link").map(kind).collect()
}

fn shape(geometry: Element) -> Result<Shape, UrdfError> {
    let length = |element: Element, name| element.amount(name)?.ok_or_else(|| element.missing(name));
    let form = if let Some(cuboid) = geometry.child("box") {
        Form::Box { size: cuboid.numbers("size")?.ok_or_else(|| cuboid.missing("size"))?.map(f64::abs) }
    } else if let Some(cylinder) = geometry.child("cylinder") {
        Form::Cylinder { radius: length(cylinder, "radius")?, length: length(cylinder, "length")? }
    } else if let Some(sphere) = geometry.child("sphere") {
        Form::Sphere { radius: length(sphere, "radius")? }
    } else if let Some(mesh) = geometry.child("mesh") {
        return Ok(Shape::MeshFile(
            mesh.name("filename")?.into(),
            mesh.numbers("scale")?.unwrap_or([1.0; 3]),
        ));
    } else {
        return Err(geometry.error("has no shape that is known", "give it a box, cylinder, sphere or mesh"));
    };
    Ok(Shape::Given(form))
}

/// The pairs of links whose collisions the text of an SRDF disables.
pub fn disabled_collisions(text: &str) -> Result<Vec<[String; 2]>, UrdfError> {
    let pair = |pair: Element| Ok([pair.name("link1")?.into(), pair.name("link2")?.into()]);
    Source::parse(text)?.robot()?.children("disable_collisions").map(pair).collect()
}
