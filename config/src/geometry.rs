//! A cell's body and zones, from its URDF's shapes and its own tables.

use std::collections::BTreeMap;

use armwarden_dynamics::geometry::{CollisionModel, Form, Obstacle, Solid, cover};
use armwarden_dynamics::{Collision, Link, Model, Shape, collisions, disabled_collisions, per_joint};

use crate::error::suggest;
use crate::key::{Fault, Key};
use crate::meshes::triangles;
use crate::schema::{CellFile, GeometryTable, ZoneTable};
use crate::zones::{self, MAX_ZONES};
use crate::{Cell, CellZone, Geometry, Joint, Loads, PartShape, ZoneRule};

/// Gives the bytes of a file that the cell or its URDF names, or says why it cannot.
pub(crate) type Fetch<'a> = &'a mut dyn FnMut(&str) -> Result<Vec<u8>, String>;

const MAX_SPHERES: usize = CollisionModel::MAX_SPHERES - 16;

/// A link's name, and its shape in its own frame.
type Shaped = (String, Solid);

/// None for a cell that says nothing of zones or of its body.
pub(crate) fn geometry(file: &CellFile, cell: &Cell, fetch: Fetch) -> Result<Option<Geometry>, Fault> {
    if file.geometry.is_none() && file.zone.is_empty() && file.shape.is_empty() {
        return Ok(None);
    }
    let (at, model, defaults) = (Key::top("geometry"), &cell.model, GeometryTable::default());
    let table = file.geometry.as_ref().unwrap_or(&defaults);
    let zones = read_zones(file, cell)?;
    let self_collision = table.self_collision.unwrap_or(true);
    let needs_shapes = self_collision || zones.iter().any(|zone| !matches!(zone.rule, ZoneRule::Slow(_)));
    let shapes = if needs_shapes { read_shapes(file, cell, fetch)? } else { Vec::new() };
    check_ignored(file, model, &shapes)?;

    let mut solids = BTreeMap::<_, Vec<_>>::new();
    for (name, Solid { pose, form }) in &shapes {
        let link = find_link(&at, model, name)?;
        solids.entry(link.joint()).or_default().push(Solid { pose: link.pose() * pose, form: form.clone() });
    }
    if needs_shapes && solids.keys().all(Option::is_none) {
        return Err(at.fault(
                "no moving link has a <collision> shape, so nothing would be kept clear; add them to the URDF, or \
                 as [[shape]] tables",
            ));
    }
    let covers: BTreeMap<_, _> = solids.iter().map(|(&body, solids)| (body, cover(solids))).collect();
    // A part's spheres take the place of the tool's.
    if covers.values().map(|cover| cover.spheres.len()).sum::<usize>() > MAX_SPHERES {
        return Err(at.fault(format!("the links take more than {MAX_SPHERES} spheres; use fewer, or meshes")));
    }
    let travel =
        per_joint(cell.joints.iter().map(|Joint { hard, .. }| hard.lower.abs().max(hard.upper.abs())));
    let spheres = |body| covers.get(&body).cloned().unwrap_or_default().spheres;
    let mut collision = CollisionModel::new(model, spheres, &travel);
    add_zones(&mut collision, &zones, |zone| zone.joints.clone());
    let pairs = if self_collision { pairs(&at, table, model, &shapes, fetch)? } else { Vec::new() };
    let inseparable = touching(&collision, &pairs, cell);
    for &(joint, other) in pairs.iter().filter(|pair| !inseparable.contains(pair)) {
        collision.add_pair(joint, other);
    }

    let mut parts = Vec::new();
    for (index, table) in file.part.iter().enumerate() {
        let at = Key::top("part").key(index).key("shape");
        if table.shape.as_ref().is_some_and(|shape| shape.link.is_some()) {
            return Err(at.fault("a part's shape is in the tool's frame, and has no `link`"));
        }
        let solid = table.shape.as_ref().map(|shape| zones::solid(&at, shape)).transpose()?;
        parts.push(solid.zip(cell.tool.joint()).map(|(Solid { pose, form }, joint)| {
            let solid = Solid { pose: cell.tool.pose() * pose, form };
            let own = cover(std::slice::from_ref(&solid)).spheres;
            let with_part = |body| if body == Some(joint) { own.clone() } else { spheres(body) };
            let mut alone = CollisionModel::new(model, with_part, &travel);
            add_zones(&mut alone, &zones, |zone| Vec::from_iter(zone.loads.has(index + 1).then_some(joint)));
            // What the tool's own link may touch says nothing of a part.
            let others = covers.keys().filter(|&&other| self_collision && other != Some(joint));
            let pairs: Vec<_> = others.map(|&other| (joint, other)).collect();
            let inseparable = touching(&CollisionModel::new(model, with_part, &travel), &pairs, cell);
            pairs
                .iter()
                .filter(|pair| !inseparable.contains(pair))
                .for_each(|&(_, other)| alone.add_pair(joint, other));
            PartShape { joint, solid, collision: alone }
        }));
    }

    let speed = |key, value| Ok(at.key(key).optional(value, 0.01..=100.0)?.unwrap_or(f64::INFINITY));
    Ok(Some(Geometry {
        excess: std::array::from_fn(|j| covers.get(&Some(j)).map_or(0.0, |cover| cover.excess)),

        elbow: table.elbow.as_ref().map(|name| find_link(&at.key("elbow"), model, name)).transpose()?,
        speeds: [speed("tool-speed", table.tool_speed)?, speed("elbow-speed", table.elbow_speed)?],
        solids,
        collision,
        parts,
        zones,
        inseparable,
    }))
}

fn add_zones(collision: &mut CollisionModel, zones: &[CellZone], joints: impl Fn(&CellZone) -> Vec<usize>) {
    for zone in zones {
        let joints = joints(zone).into_iter().filter(|_| !matches!(zone.rule, ZoneRule::Slow(_)));
        collision.add_zone(zone.zone.clone(), zone.rule == ZoneRule::KeepIn, joints);
    }
}

pub(crate) fn find_link(at: &Key, model: &Model, name: &str) -> Result<Link, Fault> {
    let unknown =
        || at.fault(format!("the URDF has no link {name:?}; {}", suggest(name, model.link_names())));
    model.link(name).ok_or_else(unknown)
}

fn read_zones(file: &CellFile, cell: &Cell) -> Result<Vec<CellZone>, Fault> {
    let model = &cell.model;
    let mut zones = Vec::<CellZone>::new();
    for (index, table) in file.zone.iter().enumerate() {
        let at = Key::top("zone").key(index);
        if index >= MAX_ZONES || zones.iter().any(|zone| zone.name == table.name) {
            return Err(at.fault(format!("there may be {MAX_ZONES} zones, each with a name of its own")));
        }
        let load = |name: &String| {
            cell.parts.iter().position(|part| part.name == *name).map(|part| Loads::only(part + 1))
        };
        let loads =
            Loads(table.ignore.iter().filter_map(load).fold(u8::MAX, |loads, ignored| loads & !ignored.0));
        let ignored = table
            .ignore
            .iter()
            .filter(|name| load(name).is_none())
            .map(|name| Ok(find_link(&at.key("ignore"), model, name)?.joint()));
        let ignored = ignored.collect::<Result<Vec<_>, _>>()?;
        let joints = (0..model.joint_count()).filter(|&joint| !ignored.contains(&Some(joint)));
        zones.push(zones::zone(&at, table, joints.collect(), loads)?);
    }
    Ok(zones)
}

/// A zone is ignored by a whole body, so it must name all of that body's links that have a shape.
fn check_ignored(file: &CellFile, model: &Model, shapes: &[Shaped]) -> Result<(), Fault> {
    let body = |name: &str| model.link(name).and_then(|link| link.joint());
    for (index, ZoneTable { ignore, speed, .. }) in file.zone.iter().enumerate() {
        let at = Key::top("zone").key(index).key("ignore");
        if speed.is_some() && !ignore.is_empty() {
            return Err(at.fault("a slow zone holds for the tool and the elbow, and can `ignore` nothing"));
        }
        for name in ignore.iter().filter(|name| body(name).is_some()) {
            if let Some((other, _)) =
                shapes.iter().find(|(other, _)| body(other) == body(name) && !ignore.contains(other))
            {
                return Err(at.fault(format!(
                    "{name:?} and {other:?} move as one body, so a zone can only `ignore` both"
                )));
            }
        }
    }
    Ok(())
}

fn read_shapes(file: &CellFile, cell: &Cell, fetch: Fetch) -> Result<Vec<Shaped>, Fault> {
    let (at, mut shapes) = (Key::top("robot").key("urdf"), Vec::new());
    for Collision { link, pose, shape } in collisions(&cell.source.urdf).map_err(|error| at.fault(error))? {
        let form = match shape {
            Shape::Given(form) => form,
            Shape::MeshFile(name, scale) => {
                let mesh = fetch(&name).and_then(|bytes| triangles(&name, &bytes, scale));
                Form::Mesh(mesh.map_err(|problem| at.fault(format!("the mesh {name:?} {problem}")))?.into())
            }
        };
        shapes.push((link, Solid { pose, form }));
    }
    for (index, table) in file.shape.iter().enumerate() {
        let (at, link) = (Key::top("shape").key(index), table.link.as_ref().unwrap_or(&cell.tip));
        find_link(&at.key("link"), &cell.model, link)?;
        shapes.push((link.clone(), zones::solid(&at, table)?));
    }
    Ok(shapes)
}

/// The bodies that must not touch: all but neighbours, and those whose links may all touch each other.
fn pairs(
    at: &Key,
    table: &GeometryTable,
    model: &Model,
    shapes: &[Shaped],
    fetch: Fetch,
) -> Result<Vec<(usize, Option<usize>)>, Fault> {
    let mut may_touch = table.may_touch.clone();
    may_touch.iter().flatten().try_for_each(|name| find_link(&at.key("may-touch"), model, name).map(drop))?;
    if let Some(name) = &table.srdf {
        let text = fetch(name).and_then(|bytes| String::from_utf8(bytes).map_err(|error| error.to_string()));
        let disabled = text.and_then(|text| disabled_collisions(&text).map_err(|error| error.to_string()));
        may_touch.extend(
            disabled
                .map_err(|problem| at.key("srdf").fault(format!("{name}: {problem}")))?
                .into_iter()
                .map(Vec::from),
        );
    }
    let links_of = |body: Option<usize>| {
        let names = shapes.iter().map(|(name, _)| name);
        names.filter(move |name| model.link(name).is_some_and(|link| link.joint() == body))
    };
    let is_excused = |one, other| may_touch.iter().any(|group| group.contains(one) && group.contains(other));
    let mut pairs = Vec::new();
    for (place, body) in model.bodies().iter().enumerate() {
        let earlier = model.bodies()[..place].iter().map(|body| Some(body.joint)).chain([None]);
        let must_not_touch = |&other: &Option<usize>| {
            let mut ours = links_of(Some(body.joint));
            other != body.parent && ours.any(|one| links_of(other).any(|two| !is_excused(one, two)))
        };
        pairs.extend(earlier.filter(must_not_touch).map(|other| (body.joint, other)));
    }
    Ok(pairs)
}

/// Those of the `pairs` that the guard could not let stand at the home pose, with some room to move.
fn touching(
    collision: &CollisionModel,
    pairs: &[(usize, Option<usize>)],
    cell: &Cell,
) -> Vec<(usize, Option<usize>)> {
    /// In m.
    const ROOM: f64 = 0.02;
    let (mut trial, mut touching) = (collision.clone(), Vec::new());
    pairs.iter().for_each(|&(joint, other)| trial.add_pair(joint, other));
    trial.clearances_at(&cell.home(), &cell.resting_error(), ROOM, &mut |gap| {
        if let Obstacle::Body(other) = gap.obstacle {
            touching.push((gap.joint, other.map(usize::from)));
        }
    });
    touching
}
