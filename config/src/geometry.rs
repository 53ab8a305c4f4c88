//! A cell's body and zones, from its URDF's shapes and its own tables.

use std::collections::{BTreeMap, BTreeSet};

use armwarden_dynamics::geometry::{CollisionModel, Hierarchy, Solid};
use armwarden_dynamics::{Body, Collision, Link, MAX_JOINTS, Model, Shape, collisions, per_joint};

use crate::error::suggest;
use crate::key::{Fault, Key};
use crate::meshes::Meshes;
use crate::pairs::Pairs;
use crate::schema::{CellFile, GeometryTable, ZoneTable};
use crate::zones::{self, MAX_ZONES};
use crate::{Cell, CellZone, Geometry, Joint, Loads, PartShape, ZoneRule};

/// Gives the bytes of a file that the cell or its URDF names, or says why it cannot.
pub(crate) type Fetch<'a> = &'a mut dyn FnMut(&str) -> Result<Vec<u8>, String>;

/// A part takes the place of the tool's own shapes, of which there may be none.
const MAX_SHAPES: usize = CollisionModel::MAX_SOLIDS - 1;

/// One shape of a link, in the frame of that link's body.
pub(crate) struct LinkShape {
    link: String,
    body: Option<usize>,
    /// None for a mesh of which only the pieces are known.
    solid: Option<Solid>,
    pieces: Option<Hierarchy>,
}

/// The URDF's shapes and the cell's own. Where nothing is to be kept clear, only the tool's matter, for its speed.
/// A mesh that cannot be used is a fault, unless its link is waived. Those links are given too.
pub(crate) fn shapes(
    file: &CellFile,
    cell: &Cell,
    meshes: &mut Meshes,
    fetch: Fetch,
) -> Result<(Vec<LinkShape>, BTreeSet<String>), Fault> {
    if !has_geometry(file) {
        return Ok(Default::default());
    }
    let (keeps_clear, at) = (keeps_clear(file), Key::top("robot").key("urdf"));
    let mut stated = collisions(&cell.source.urdf).map_err(|error| at.fault(error))?;
    for (index, table) in file.shape.iter().enumerate() {
        let (at, link) = (Key::top("shape").key(index), table.link.as_ref().unwrap_or(&cell.tip));
        find_link(&at.key("link"), &cell.model, link)?;
        let Solid { pose, form } = zones::solid(&at, table)?;
        stated.push(Collision { link: link.clone(), pose, shape: Shape::Given(form) });
    }
    if stated.len() > MAX_SHAPES {
        return Err(at.fault(format!("the links have more than {MAX_SHAPES} shapes; use fewer, or meshes")));
    }
    let (mut shapes, mut left_out) = (Vec::new(), BTreeSet::new());
    for Collision { link, pose, shape } in stated {
        let frame = find_link(&at, &cell.model, &link)?;
        if !keeps_clear && frame.body() != cell.tool.body() {
            continue;
        }
        let pose = frame.pose() * pose;
        let (pieces, form) = match shape {
            Shape::Given(form) => (Hierarchy::new(&form.pieces(), &pose), Some(form)),
            Shape::MeshFile(name, scale) => match meshes.get(&name, scale, fetch) {
                Ok(mesh) => (Hierarchy::new(&mesh.pieces, &pose), mesh.form.clone()),
                Err(_) if file.waive.shapes.contains(&link) => {
                    left_out.insert(link);
                    continue;
                }
                Err(problem) => {
                    return Err(at.fault(format!(
                        "the mesh {name:?} of {link} {problem}. To do without it, add {link:?} to `shapes` under [waive]"
                    )));
                }
            },
        };
        shapes.push(LinkShape {
            link,
            body: frame.body(),
            solid: form.map(|form| Solid { pose, form }),
            pieces,
        });
    }
    if keeps_clear && shapes.iter().all(|shape| shape.body.is_none()) {
        return Err(Key::top("geometry").fault(
            "no moving link has a <collision> shape, so nothing would be kept clear; add them to the URDF, or \
             as [[shape]] tables",
        ));
    }
    Ok((shapes, left_out))
}

fn has_geometry(file: &CellFile) -> bool {
    file.geometry.is_some() || !file.zone.is_empty() || !file.shape.is_empty() || file.tracker.is_some()
}

pub(crate) fn checks_self_collision(file: &CellFile) -> bool {
    has_geometry(file) && file.geometry.as_ref().and_then(|table| table.self_collision).unwrap_or(true)
}

/// Whether the body is kept clear of anything.
pub(crate) fn keeps_clear(file: &CellFile) -> bool {
    checks_self_collision(file) || file.tracker.is_some() || file.zone.iter().any(|zone| zone.speed.is_none())
}

/// None for a cell that says nothing of zones or of its body.
pub(crate) fn geometry(
    file: &CellFile,
    cell: &Cell,
    shapes: &[LinkShape],
    fetch: Fetch,
) -> Result<Option<Geometry>, Fault> {
    if !has_geometry(file) {
        return Ok(None);
    }
    let (at, model, defaults) = (Key::top("geometry"), &cell.model, GeometryTable::default());
    let table = file.geometry.as_ref().unwrap_or(&defaults);
    let zones = read_zones(file, cell)?;
    check_ignored(file, model, shapes)?;

    let (mut solids, mut links) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for LinkShape { link, body, solid, .. } in shapes {
        solids.entry(*body).or_default().extend(solid.clone());
        let names = links.entry(*body).or_default();
        names.extend((!names.contains(link)).then(|| link.clone()));
    }
    let travel =
        per_joint(cell.joints.iter().map(|Joint { hard, .. }| hard.lower.abs().max(hard.upper.abs())));
    let pieces =
        |body| shapes.iter().filter(|it| it.body == body).filter_map(|it| it.pieces.clone()).collect();
    let mut collision = CollisionModel::new(model, pieces, &travel);
    add_zones(&mut collision, cell, &zones, |zone| zone.bodies.clone());
    let pairs =
        checks_self_collision(file).then(|| Pairs::read(&at, table, cell, &links, fetch)).transpose()?;
    let unbounded = |body: &&Body| !collision.zone_margin(body.number, &[1.0; MAX_JOINTS]).is_finite();
    if let Some(body) = model.bodies().iter().filter(|_| !shapes.is_empty()).find(unbounded) {
        let name = &cell.joints[body.joint].name;
        return Err(Key::top("joint").key(body.joint).fault(format!(
            "a link slides with {name}, which has no end, so it could be anywhere; state `hard.lower` and `hard.upper`"
        )));
    }
    pairs.iter().for_each(|pairs| pairs.add_links(&mut collision));

    let mut parts = Vec::new();
    for (index, table) in file.part.iter().enumerate() {
        let at = Key::top("part").key(index).key("shape");
        if table.shape.as_ref().is_some_and(|shape| shape.link.is_some()) {
            return Err(at.fault("a part's shape is in the tool's frame, and has no `link`"));
        }
        let solid = table.shape.as_ref().map(|shape| zones::solid(&at, shape)).transpose()?;
        parts.push(solid.zip(cell.tool.body()).map(|(Solid { pose, form }, body)| {
            let solid = Solid { pose: cell.tool.pose() * pose, form };
            let own = Vec::from_iter(Hierarchy::new(&solid.form.pieces(), &solid.pose));
            let with_part = |other| if other == Some(body) { own.clone() } else { pieces(other) };
            let mut alone = CollisionModel::new(model, with_part, &travel);
            add_zones(&mut alone, cell, &zones, |zone| {
                Vec::from_iter(zone.loads.has(index + 1).then_some(body))
            });
            pairs.iter().for_each(|pairs| pairs.add_part(&mut alone, &table.name, body));
            PartShape { body, solid, collision: alone }
        }));
    }

    let speed = |key, value| Ok(at.key(key).optional(value, 0.01..=100.0)?.unwrap_or(f64::INFINITY));
    Ok(Some(Geometry {
        elbow: table.elbow.as_ref().map(|name| find_link(&at.key("elbow"), model, name)).transpose()?,
        speeds: [speed("tool-speed", table.tool_speed)?, speed("elbow-speed", table.elbow_speed)?],
        solids,
        links,
        collision,
        parts,
        zones,
    }))
}

fn add_zones(
    collision: &mut CollisionModel,
    cell: &Cell,
    zones: &[CellZone],
    bodies: impl Fn(&CellZone) -> Vec<usize>,
) {
    let switched = cell.safeguards.switched_zones();
    for (number, zone) in zones.iter().enumerate() {
        collision.switched.set(number, switched.has(number) || zone.rule == ZoneRule::Watched);
        let bodies = bodies(zone).into_iter().filter(|_| !matches!(zone.rule, ZoneRule::Slow(_)));
        collision.add_zone(zone.zone.clone(), zone.rule == ZoneRule::KeepIn, bodies);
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
            .map(|name| Ok(find_link(&at.key("ignore"), model, name)?.body()));
        let ignored = ignored.collect::<Result<Vec<_>, _>>()?;
        let bodies = (0..model.bodies().len()).filter(|&body| !ignored.contains(&Some(body)));
        zones.push(zones::zone(
            &at,
            table,
            bodies.collect(),
            loads,
            cell.safeguards.watched_zones().has(index),
        )?);
    }
    Ok(zones)
}

/// A zone is ignored by a whole body, so it must name all of that body's links that have a shape.
fn check_ignored(file: &CellFile, model: &Model, shapes: &[LinkShape]) -> Result<(), Fault> {
    let body = |name: &str| model.link(name).and_then(|link| link.body());
    for (index, ZoneTable { ignore, speed, .. }) in file.zone.iter().enumerate() {
        let at = Key::top("zone").key(index).key("ignore");
        if speed.is_some() && !ignore.is_empty() {
            return Err(at.fault("a slow zone holds for the tool and the elbow, and can `ignore` nothing"));
        }
        for name in ignore.iter().filter(|name| body(name).is_some()) {
            if let Some(LinkShape { link: other, .. }) =
                shapes.iter().find(|other| other.body == body(name) && !ignore.contains(&other.link))
            {
                return Err(at.fault(format!(
                    "{name:?} and {other:?} move as one body, so a zone can only `ignore` both"
                )));
            }
        }
    }
    Ok(())
}
