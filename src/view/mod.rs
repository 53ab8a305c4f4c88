//! A 3D view of a cell in an HTML page: the arm, its collision model and the zones. It can be turned.
//!
//! A page has any number of views, and after them its one [`scene`].

mod surface;

use armwarden_config::{Cell, CellZone, ZoneRule};
use armwarden_dynamics::geometry::{Form, Hierarchy, Solid};
use armwarden_dynamics::{JointKind, Joints};
use maud::{Markup, PreEscaped, html};
use nalgebra::{Isometry3, Point3};
use serde_json::{Value, json};

use crate::page::number;
use surface::Surface;

pub const SCRIPT: &str = include_str!("view.js");
/// A view plays no more poses than this.
const MOST_POSES: usize = 400;

/// With a slider for each joint, from the home pose.
pub fn with_sliders(cell: &Cell) -> Markup {
    let sliders = cell.joints.iter().zip(cell.home()).map(|(joint, home)| {
        let end = |limit: f64| if limit.is_finite() { limit } else { std::f64::consts::PI.copysign(limit) };
        html! { label {
            span { (joint.name) }
            input.joint type="range" step="any" min=(end(joint.hard.lower)) max=(end(joint.hard.upper)) value=(home);
            span { output { (number(home, 2)) } " " (joint.unit()) }
        } }
    });
    view(cell, html! { div.sliders { @for slider in sliders { (slider) } } })
}

/// One that plays some `poses`, each with its time in s. It begins at time zero. None if no pose is known.
pub fn playing(cell: &Cell, poses: impl Iterator<Item = (f64, Joints)>) -> Option<Markup> {
    let poses: Vec<_> = poses.filter(|(_, q)| q.iter().all(|q| q.is_finite())).collect();
    let row = |(t, q): &(f64, Joints)| {
        Vec::from_iter(
            [t].into_iter().chain(&q[..cell.joints.len()]).map(|value| (value * 1e4).round() / 1e4),
        )
    };
    let rows: Vec<_> = poses.iter().step_by(poses.len().div_ceil(MOST_POSES).max(1)).map(row).collect();
    let last = rows.len().checked_sub(1)?;
    let start = rows.partition_point(|row| row[0] < 0.0).min(last);
    let controls = html! {
        div.player {
            button type="button" { "Play" }
            input.time type="range" aria-label="Time" min="0" max=(last) value=(start) data-poses=(json!(rows));
            span { output {} " s" }
        }
    };
    Some(view(cell, controls))
}

fn view(cell: &Cell, controls: Markup) -> Markup {
    let zones = cell.geometry.iter().flat_map(|geometry| &geometry.zones);
    let (switched, is_watched) =
        (cell.safeguards.switched_zones(), |it: &CellZone| it.rule == ZoneRule::Watched);
    let watches = zones.clone().any(is_watched);
    html! {
        div.view {
            div.stage {
                canvas width="920" height="520" role="img" aria-label="The arm and its zones" {}
                @for (number, zone) in zones.enumerate() {
                    span.zone { (zone.name) @if switched.has(number) { " (switched)" } }
                }
            }
            p.layers {
                @for (layer, label) in [("arm", "Arm"), ("pieces", "Collision model"), ("zones", "Zones")] {
                    label { input type="checkbox" name=(layer) checked[layer != "pieces"]; " " (label) }
                }
                small {
                    "Drag to turn, and scroll to zoom. Red is kept out of, green is kept in, and orange is slow."
                    @if watches { " Blue is only watched." }
                }
            }
            (controls)
        }
    }
}

/// What the views of a page draw, and the script that does. It holds numbers only.
pub fn scene(cell: &Cell) -> Markup {
    let body = |body: &armwarden_dynamics::Body| {
        json!({
            "number": body.number, "parent": body.parent, "joint": body.joint, "ratio": body.ratio,
            "slides": body.kind == JointKind::Prismatic,
            "placement": body.placement.to_matrix().transpose().as_slice()[..12],
        })
    };
    let reach =
        (0..64).map(|step| (cell.tool_at(&cell.spread_pose(step)) - base(cell)).norm()).fold(0.1, f64::max);
    let numbers = (0..cell.model.bodies().len()).map(Some).chain([None]);
    let zones = cell.geometry.iter().flat_map(|geometry| &geometry.zones);
    let scene = json!({
        "bodies": Vec::from_iter(cell.model.bodies().iter().map(body)),
        "shapes": Vec::from_iter(numbers.map(|number| shapes(cell, number, reach))),
        "zones": Vec::from_iter(zones.map(|it| zone(it, base(cell), reach))),
        "centre": base(cell).coords.as_slice(),
        "reach": reach,
    });
    html! { script data-scene=(scene) { (PreEscaped(SCRIPT)) } }
}

fn base(cell: &Cell) -> Point3<f64> {
    cell.model.bodies().first().map_or_else(Point3::origin, |body| body.placement * Point3::origin())
}

/// Those of one body: as they are, and as they are guarded.
fn shapes(cell: &Cell, body: Option<usize>, reach: f64) -> Value {
    let geometry = cell.geometry.as_deref();
    let parts =
        geometry.iter().flat_map(|it| it.parts.iter().flatten()).filter(|part| Some(part.body) == body);
    let models = geometry.iter().map(|it| &it.collision).chain(parts.map(|part| &part.collision));
    let pieces = models.flat_map(|model| model.solids(body)).flat_map(Hierarchy::pieces);
    let pieces: Vec<_> = pieces.map(Surface::of_piece).collect();
    let solids = geometry.and_then(|it| it.solids.get(&body)).map_or(&[][..], Vec::as_slice);
    let arm = match (solids, pieces.is_empty()) {
        ([], true) => sticks(cell, body, 0.025 * reach),
        // A recording has only the pieces of a mesh.
        ([], false) => pieces.clone(),
        _ => solids.iter().map(Surface::of_solid).collect(),
    };
    json!({ "body": body, "arm": arm, "pieces": pieces })
}

/// For a body with no shape: a stick to each joint that it carries, and to the tool.
fn sticks(cell: &Cell, body: Option<usize>, radius: f64) -> Vec<Surface> {
    let children =
        cell.model.bodies().iter().filter(|child| child.parent == body).map(|child| child.placement);
    let ends =
        children.chain((cell.tool.body() == body).then(|| cell.tool.pose())).filter(|_| body.is_some());
    ends.map(|end| Surface::around([Default::default(), end.translation.vector].into_iter(), radius))
        .collect()
}

/// A half space is shown as a square of its plane, across from the `base`.
fn zone(CellZone { zone, rule, .. }: &CellZone, base: Point3<f64>, reach: f64) -> Value {
    let (mut pose, near) = (*zone.pose(), zone.pose().inverse() * base);
    let form = zone.region().form().unwrap_or_else(|| {
        pose *= Isometry3::translation(near.x, near.y, 0.0);
        Form::Box { size: [1.5 * reach, 1.5 * reach, 0.002] }
    });
    let rule = match rule {
        ZoneRule::KeepOut => "out",
        ZoneRule::KeepIn => "in",
        ZoneRule::Slow(_) => "slow",
        ZoneRule::Watched => "watched",
    };
    json!({ "rule": rule, "surface": Surface::of_solid(&Solid { pose, form }) })
}
