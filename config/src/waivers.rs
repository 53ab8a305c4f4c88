//! What a cell leaves unguarded. Each such gap is either waived in the cell's own words, or a problem.

use std::collections::BTreeSet;

use armwarden_dynamics::{Collision, LinkKind, Urdf, UrdfJoint, collisions, disabled_collisions, link_kinds};

use crate::Cell;
use crate::error::suggest;
use crate::geometry::{checks_self_collision, keeps_clear};
use crate::key::{Fault, Key};
use crate::schema::{CellFile, GeometryTable};

/// Something that is not guarded.
#[derive(Clone, Debug)]
pub(crate) struct Gap {
    /// What, as a clause.
    what: String,
    /// How to close or waive it; None if the cell has waived it.
    remedy: Option<String>,
}

impl Gap {
    /// One that comes only of the cell's own words.
    fn stated(what: impl Into<String>) -> Self {
        Self { what: what.into(), remedy: None }
    }

    fn unless(is_waived: bool, what: String, remedy: &str) -> Self {
        Self { what, remedy: (!is_waived).then(|| remedy.into()) }
    }

    fn problem(&self) -> Option<String> {
        Some(format!("{}; {}", self.what, self.remedy.as_ref()?))
    }
}

impl Cell {
    /// All that the cell says need not be guarded, in plain words.
    pub fn waived(&self) -> Vec<String> {
        self.all_gaps().filter(|gap| gap.remedy.is_none()).map(|gap| gap.what).collect()
    }

    /// All that is neither guarded nor waived, each with its remedy.
    pub fn unguarded(&self) -> Vec<String> {
        self.all_gaps().filter_map(|gap| gap.problem()).collect()
    }

    /// Those of them with which the arm could break a limit or enter a zone unnoticed.
    pub(crate) fn unguarded_body(&self) -> impl Iterator<Item = String> {
        self.gaps.iter().filter_map(Gap::problem)
    }

    fn all_gaps(&self) -> impl Iterator<Item = Gap> {
        let accepted = self.accepted_loosening().map(Gap::stated);
        self.gaps.iter().cloned().chain(self.model_check_gap()).chain(accepted)
    }

    /// A model's bands hold only for the rate of its logs.
    fn model_check_gap(&self) -> Option<Gap> {
        let model = self.learned.as_ref().filter(|it| it.checks_every(it.period) && !self.checks_model())?;
        Some(Gap::unless(
            self.waive.model_check,
            format!(
                "the model check is off, since the model was learned from a sample every {:.1} ms, and the cycle is {} ms",
                1e3 * model.period,
                1e3 * self.cycle.as_secs_f64()
            ),
            "run `armwarden learn` on logs at that cycle, or set `model-check = true` under [waive]",
        ))
    }
}

/// The gaps in `cell` that do not depend on what it has learned. The links that are `left_out` have a mesh that
/// cannot be used.
pub(crate) fn gaps(
    file: &CellFile,
    urdf: &Urdf,
    cell: &Cell,
    left_out: &BTreeSet<String>,
) -> Result<Vec<Gap>, Fault> {
    let known = || cell.model.link_names().chain(cell.parts.iter().map(|part| part.name.as_str()));
    if let Some(name) = file.waive.shapes.iter().find(|&name| known().all(|known| known != name)) {
        let problem = format!("there is no link or part {name:?}; {}", suggest(name, known()));
        return Err(Key::top("waive").key("shapes").fault(problem));
    }
    let (self_collision, guards_body) = (checks_self_collision(file), keeps_clear(file));

    let mut gaps = switched_off(file, cell);
    gaps.extend(file.geometry.iter().filter(|_| self_collision).flat_map(|table| may_touch(table, cell)));
    gaps.extend(unsupervised(file, urdf, cell, guards_body));
    gaps.extend(fixed_to_the_base(file, cell));
    let unusable =
        |link| Gap::stated(format!("a mesh of {link} cannot be used, so it is kept clear of nothing"));
    gaps.extend(left_out.iter().map(unusable));
    if guards_body {
        gaps.extend(shapeless_links(file, urdf, cell, self_collision)?);
        gaps.extend(shapeless_loads(file, cell));
    }
    Ok(gaps)
}

fn switched_off(file: &CellFile, cell: &Cell) -> Vec<Gap> {
    let self_collision = file.geometry.as_ref().and_then(|table| table.self_collision);
    let switches = [
        (cell.kinematic_only, "the cell is kinematic only, so no torque is checked"),
        (!cell.drives.torque, "the drives report no torque, so none that is measured is checked"),
        (!cell.network.watch, "the host's network is not watched"),
        (self_collision == Some(false), "the links are not kept apart from each other"),
    ];
    let switches = switches.into_iter().filter(|(is_off, _)| *is_off).map(|(_, what)| Gap::stated(what));
    let ignoring = file.zone.iter().filter(|zone| !zone.ignore.is_empty());
    let ignoring = ignoring.map(|zone| format!("{} does not hold for {}", zone.name, zone.ignore.join(", ")));
    switches.chain(ignoring.map(Gap::stated)).collect()
}

fn may_touch(table: &GeometryTable, cell: &Cell) -> Vec<Gap> {
    let groups = table.may_touch.iter().map(|group| format!("{} may touch", group.join(" and ")));
    let srdf = table.srdf.as_ref().and_then(|name| {
        let pairs = disabled_collisions(str::from_utf8(cell.source.files.get(name)?).ok()?).ok()?;
        let pairs: Vec<_> = pairs.iter().map(|pair| pair.join(" and ")).collect();
        (!pairs.is_empty()).then(|| format!("{name} lets these touch: {}", pairs.join(", ")))
    });
    groups.chain(srdf).map(Gap::stated).collect()
}

/// A joint that the cell never mentions would take its links out of their shapes if it moved.
fn unsupervised(file: &CellFile, urdf: &Urdf, cell: &Cell, guards_body: bool) -> Vec<Gap> {
    let mimics = |name: &str| urdf.moving_joints().iter().any(|it| it.name == name && it.mimics.is_some());
    let is_waived = |name: &str| !guards_body || file.locked.contains_key(name);
    let gap = |waived: bool| {
        let joints = cell.locked.iter().filter(|(name, _)| !mimics(name) && is_waived(name) == waived);
        let joints: Vec<_> = joints.map(|(name, position)| format!("{name} at {position}")).collect();
        let what = format!("not supervised, and taken to be locked: {}", joints.join(", "));
        let remedy = "give each a [[joint]] table, or its position under [locked]";
        (!joints.is_empty()).then(|| Gap::unless(waived, what, remedy))
    };
    [true, false].into_iter().filter_map(gap).collect()
}

/// A tool, an elbow or a payload that no joint moves has no speed to limit, and no weight to bear.
fn fixed_to_the_base(file: &CellFile, cell: &Cell) -> Vec<Gap> {
    let named = [
        ("robot.tip", file.robot.tip.as_ref(), "the tool's speed"),
        ("geometry.elbow", file.geometry.as_ref().and_then(|it| it.elbow.as_ref()), "the elbow's speed"),
        ("payload.link", file.payload.as_ref().and_then(|it| it.link.as_ref()), "the payload's weight"),
    ];
    let gap = |(key, link, what): (&str, Option<&String>, &str)| {
        let link = link.filter(|link| body_of(cell, link).is_none())?;
        let what = format!("{what} is not checked, since no joint moves {link}");
        Some(Gap::unless(false, what, &format!("name a moving link as `{key}`")))
    };
    named.into_iter().filter_map(gap).collect()
}

/// The base counts only with `self_collision`, since no zone holds for it.
fn shapeless_links(
    file: &CellFile,
    urdf: &Urdf,
    cell: &Cell,
    self_collision: bool,
) -> Result<Vec<Gap>, Fault> {
    let (text, unreadable) = (&cell.source.urdf, |error| Key::top("robot").key("urdf").fault(error));
    let described = collisions(text).map_err(unreadable)?.into_iter().map(|Collision { link, .. }| link);
    let added = file.shape.iter().map(|shape| shape.link.as_ref().unwrap_or(&cell.tip).clone());
    let shaped: BTreeSet<_> = described.chain(added).collect();
    let kinds = link_kinds(text).map_err(unreadable)?;
    let of_kind = |kind| kinds.iter().filter(move |(_, its)| *its == kind).map(|(link, _)| link.clone());
    let mut links: BTreeSet<_> = of_kind(LinkKind::Physical).collect();

    // A URDF may give its links neither mass nor looks. What a joint moves is then taken to be real, but for the middle
    // of a gimbal, and for a frame at the end of the arm.
    let bodies =
        |links: &BTreeSet<String>| links.iter().map(|link| body_of(cell, link)).collect::<BTreeSet<_>>();
    let (mut seen, framed) =
        (&bodies(&shaped) | &bodies(&links), bodies(&of_kind(LinkKind::Frame).collect()));
    for UrdfJoint { child, .. } in urdf.moving_joints() {
        let body = body_of(cell, child);
        let next = cell.model.bodies().iter().filter(|next| next.parent == body);
        let length = next.map(|next| next.placement.translation.vector.norm()).reduce(f64::max);
        if body.is_some()
            && seen.insert(body)
            && length.map_or(!framed.contains(&body), |length| length > 1e-9)
        {
            links.insert(child.clone());
        }
    }
    let bare = links.difference(&shaped).filter(|link| self_collision || body_of(cell, link).is_some());
    Ok(bare
        .map(|link| shapeless(file, link, "give it a <collision> or a [[shape]] with this `link`"))
        .collect())
}

/// The URDF's shapes are those of the arm, so a payload needs a `[[shape]]` on the body that carries it.
fn shapeless_loads(file: &CellFile, cell: &Cell) -> impl Iterator<Item = Gap> {
    let body = |link: &Option<String>| body_of(cell, link.as_ref().unwrap_or(&cell.tip));
    let payload = file.payload.iter().filter(move |payload| {
        payload.mass > 0.0 && file.shape.iter().all(|shape| body(&shape.link) != body(&payload.link))
    });
    let payload = payload.map(|_| {
        Gap::unless(
            file.waive.payload_shape,
            "the payload has no shape, so it is kept clear of nothing".into(),
            "add a [[shape]] for it, or set `payload-shape = true` under [waive]",
        )
    });
    let parts = file.part.iter().filter(|part| part.shape.is_none());
    payload.chain(parts.map(|part| shapeless(file, &part.name, "give the [[part]] a `shape`")))
}

fn shapeless(file: &CellFile, name: &str, remedy: &str) -> Gap {
    Gap::unless(
        file.waive.shapes.contains(name),
        format!("{name} has no shape, so it is kept clear of nothing"),
        &format!("{remedy}, or add {name:?} to `shapes` under [waive]"),
    )
}

/// None for a link that is fixed to the world.
fn body_of(cell: &Cell, link: &str) -> Option<usize> {
    cell.model.link(link)?.body()
}
