//! The triangles of a Collada file, where its scene puts them.
//!
//! The file's unit is applied. Its `<up_axis>` is not, since ROS takes a mesh's axes for the link's.

use std::collections::HashMap;

use nalgebra::{Matrix4, Point3, UnitVector3, Vector3};

use super::xml::{Element, Source};
use super::{Urdf, UrdfError};
use crate::geometry::Triangle;
use crate::rotation::rotation_about;

/// The most triangles and nodes together. A few nodes that instance each other could otherwise make any number.
const MAX_PIECES: usize = 4 << 20;
const EXPORT: &str = "export it again as plain triangles";

/// The triangles in the `text` of a Collada file, in m.
pub fn collada_triangles(text: &str) -> Result<Vec<Triangle>, UrdfError> {
    let source = Source::parse_up_to(text, usize::MAX)?;
    let root = source.root();
    let by_id = root.descendants().filter_map(|element| Some((element.attribute("id")?, element))).collect();
    let mut scene = Scene { by_id, meshes: HashMap::new(), triangles: Vec::new(), pieces: 0 };

    let unit = root.child("asset").and_then(|asset| asset.child("unit"));
    let metres = unit.map_or(Ok(None), |unit| unit.amount("meter"))?.unwrap_or(1.0);
    let shown = root.required_child("scene")?.required_child("instance_visual_scene")?;
    scene.place(scene.follow(shown, "url")?, Matrix4::new_scaling(metres), 0)?;
    Ok(scene.triangles)
}

struct Scene<'a> {
    by_id: HashMap<&'a str, Element<'a>>,
    /// Each geometry that has been read, by the address that names it.
    meshes: HashMap<&'a str, Vec<Triangle>>,
    triangles: Vec<Triangle>,
    pieces: usize,
}

impl<'a> Scene<'a> {
    /// The element that an `attribute` such as `url="#id"` points to.
    fn follow(&self, from: Element<'a>, attribute: &str) -> Result<Element<'a>, UrdfError> {
        let id = from.attribute(attribute).and_then(|url| url.strip_prefix('#'));
        id.and_then(|id| self.by_id.get(id).copied())
            .ok_or_else(|| from.error("points to nothing in this file", EXPORT))
    }

    /// Add all that is in `node`, whose parent's frame is `outer`.
    fn place(&mut self, node: Element<'a>, outer: Matrix4<f64>, depth: usize) -> Result<(), UrdfError> {
        // A camera or a light may have a transform that is not read.
        let holds_meshes = |element: Element| {
            ["node", "instance_node", "instance_geometry", "instance_controller"]
                .iter()
                .any(|tag| element.is(tag))
        };
        if !node.contents().any(holds_meshes) {
            return Ok(());
        }
        let frame = node.contents().try_fold(outer, |frame, element| Ok(frame * transform(element)?))?;
        for element in node.contents() {
            self.pieces += 1;
            if self.pieces > MAX_PIECES || depth > Urdf::MAX_NESTING {
                let cause =
                    format!("nests over {} deep, or makes over {MAX_PIECES} triangles", Urdf::MAX_NESTING);
                return Err(node.error(cause, "use a coarser mesh"));
            } else if element.is("node") {
                self.place(element, frame, depth + 1)?;
            } else if element.is("instance_node") {
                self.place(self.follow(element, "url")?, frame, depth + 1)?;
            } else if element.is("instance_controller") {
                return Err(element.error("is a mesh that deforms", EXPORT));
            } else if element.is("instance_geometry") {
                let url = element.attribute("url").unwrap_or_default();
                if !self.meshes.contains_key(url) {
                    self.meshes.insert(url, self.read(self.follow(element, "url")?.required_child("mesh")?)?);
                }
                let mesh = &self.meshes[url];
                self.pieces += mesh.len();
                self.triangles
                    .extend(mesh.iter().map(|corners| corners.map(|corner| frame.transform_point(&corner))));
            }
        }
        Ok(())
    }

    /// A polygon is cut into a fan, which covers it even if it is not convex.
    fn read(&self, mesh: Element<'a>) -> Result<Vec<Triangle>, UrdfError> {
        let points = self.positions(mesh.required_child("vertices")?)?;
        let mut triangles = Vec::new();
        for faces in mesh.contents() {
            let is_strip = faces.is("tristrips");
            if !is_strip
                && !["triangles", "polylist", "polygons", "trifans"].iter().any(|kind| faces.is(kind))
            {
                continue;
            }
            for polygon in polygons(faces)? {
                let corner = |at: usize| {
                    points
                        .get(polygon[at])
                        .copied()
                        .ok_or_else(|| faces.error("names a vertex that is missing", EXPORT))
                };
                for last in 2..polygon.len() {
                    triangles.push([
                        corner(if is_strip { last - 2 } else { 0 })?,
                        corner(last - 1)?,
                        corner(last)?,
                    ]);
                }
            }
        }
        Ok(triangles)
    }

    fn positions(&self, vertices: Element<'a>) -> Result<Vec<Point3<f64>>, UrdfError> {
        let source = self.follow(input(vertices, "POSITION")?, "source")?;
        let accessor = source.required_child("technique_common")?.required_child("accessor")?;
        let (values, [offset, stride]) = (
            self.follow(accessor, "source")?.list::<f64>()?,
            ["offset", "stride"].map(|name| whole(accessor, name)),
        );
        let values = values.get(offset?..).unwrap_or_default();
        match stride? {
            stride @ 3.. => {
                Ok(values.chunks_exact(stride).map(|point| Point3::from_slice(&point[..3])).collect())
            }
            _ => Err(accessor.error("has fewer than three values for each position", EXPORT)),
        }
    }
}

/// The vertices of each polygon or strip. In the file, each comes with the indices of its normal and its colour.
fn polygons(faces: Element) -> Result<Vec<Vec<usize>>, UrdfError> {
    let offsets =
        faces.children("input").map(|input| whole(input, "offset")).collect::<Result<Vec<_>, _>>()?;
    let (stride, offset) =
        (offsets.into_iter().max().unwrap_or(0) + 1, whole(input(faces, "VERTEX")?, "offset")?);
    let (stated_counts, mut polygons) = (faces.child("vcount"), Vec::new());
    // A polygon with holes has its outline one level further in.
    for list in faces.descendants().filter(|element| element.is("p")) {
        let vertices: Vec<usize> = list.list()?.into_iter().skip(offset).step_by(stride).collect();
        let counts = match stated_counts {
            Some(counts) => counts.list()?,
            None if faces.is("triangles") => vec![3; vertices.len().div_ceil(3)],
            None => vec![vertices.len()],
        };
        let mut rest = vertices.as_slice();
        for count in counts {
            polygons.push(
                rest.split_off(..count).ok_or_else(|| list.error("ends within a polygon", EXPORT))?.to_vec(),
            );
        }
        if !rest.is_empty() {
            return Err(list.error("has more vertices than its polygons", EXPORT));
        }
    }
    Ok(polygons)
}

fn input<'a>(owner: Element<'a>, semantic: &str) -> Result<Element<'a>, UrdfError> {
    let mut inputs = owner.children("input");
    inputs.find(|input| input.attribute("semantic") == Some(semantic)).ok_or_else(|| owner.missing(semantic))
}

/// An offset or a stride, which is 0 if it is left out.
fn whole(element: Element, attribute: &str) -> Result<usize, UrdfError> {
    Ok(usize::from(element.amount(attribute)?.unwrap_or_default() as u16))
}

/// What one element of a node does to its frame.
fn transform(element: Element) -> Result<Matrix4<f64>, UrdfError> {
    let kinds = ["matrix", "translate", "rotate", "scale", "lookat", "skew"];
    let Some(kind) = kinds.into_iter().find(|kind| element.is(kind)) else { return Ok(Matrix4::identity()) };
    match (kind, element.list::<f64>()?.as_slice()) {
        ("matrix", values) if values.len() == 16 => Ok(Matrix4::from_row_slice(values)),
        ("translate", &[x, y, z]) => Ok(Matrix4::new_translation(&Vector3::new(x, y, z))),
        ("scale", &[x, y, z]) => Ok(Matrix4::new_nonuniform_scaling(&Vector3::new(x, y, z))),
        ("rotate", &[_, _, _, 0.0]) => Ok(Matrix4::identity()),
        ("rotate", &[x, y, z, degrees]) => {
            Ok(rotation_about(UnitVector3::new_normalize(Vector3::new(x, y, z)), degrees.to_radians())
                .to_homogeneous())
        }
        _ => Err(element.error("is not a transform that is read", "export it again with matrices")),
    }
}
