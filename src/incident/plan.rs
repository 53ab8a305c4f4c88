//! The cell from above, to scale: its zones, the tool's path in one incident, and the arm and the people at its end.

use std::f64::consts::TAU;

use armwarden_config::{Cell, CellZone, ZoneRule};
use armwarden_dynamics::geometry::{Capsule, Region, Zone};
use maud::{Markup, html};

use super::episode::Episode;
use super::figures::TALL;
use crate::plot::{BLUE, GREEN, GREY, INK, ORANGE, RED};

/// The picture goes this many times as far from the base as the arm can.
const VIEW: f64 = 1.15;
const RAYS: u32 = 180;
const PEOPLE: &str = "#7a1fa2";

/// None unless the cell has zones or someone is seen, and the arm's pose is known.
pub fn plan(cell: &Cell, episode: &Episode) -> Option<Markup> {
    // A tracker that is lost leaves them where it last saw them.
    let seen = episode.moments.iter().rev().find_map(|moment| moment.safeguards.as_ref()?.people.as_ref());
    let people = seen.map_or(&[][..], |people| &people.capsules);
    let zones =
        Some(&cell.geometry.as_ref()?.zones).filter(|zones| !(zones.is_empty() && people.is_empty()))?;
    let on = episode.at_gravest()?.safeguards.as_ref().map(|it| it.zones).unwrap_or_default();
    let off = cell.safeguards.switched_zones().without(on);
    let is_known = |q: &[f64; _]| q.iter().all(|q| q.is_finite());
    let poses: Vec<_> = episode.moments.iter().map(|moment| moment.pose()).filter(is_known).collect();
    let bodies = cell.model.body_poses(poses.last()?);
    let joints = cell.model.driven_bodies().map(|body| bodies[body.joint].translation.vector.into());
    let arm: Vec<[f64; 3]> = joints.chain([cell.tool_at(poses.last()?).into()]).collect();
    let length = arm.array_windows().map(|&[from, to]| super::moment::distance(from, to)).sum::<f64>();
    let (base, ends) = (arm[0], |capsule: &Capsule| capsule.ends.map(|end| end.map(f64::from)));
    let offsets = people.iter().flat_map(ends).map(|[x, y, _]| (x - base[0]).abs().max((y - base[1]).abs()));
    let reach = VIEW * offsets.fold(length.max(0.1), f64::max);

    let scale = TALL.1 / 2.0 / reach;
    let pixel =
        |[x, y, _]: [f64; 3]| [TALL.0 / 2.0 + scale * (x - base[0]), TALL.1 / 2.0 - scale * (y - base[1])];
    let points = |points: &mut dyn Iterator<Item = [f64; 3]>| {
        points.map(pixel).map(|[x, y]| format!("{x:.1},{y:.1} ")).collect::<String>()
    };
    let draw = |number: usize, CellZone { name, zone, rule, .. }: &CellZone| {
        let (colour, opacity) = match rule {
            _ if off.has(number) => (GREY, 0.0),
            ZoneRule::KeepOut => (RED, 0.2),
            ZoneRule::KeepIn => (GREEN, 0.0),
            ZoneRule::Slow(_) => (ORANGE, 0.12),
            ZoneRule::Watched => (BLUE, 0.0),
        };
        let (inside, outline) = outline(zone, 8.0 * reach);
        // A zone that holds the arm is named at its edge.
        let [x, y] = pixel(if *rule == ZoneRule::KeepIn { outline[RAYS as usize / 4] } else { inside });
        html! {
            polygon points=(points(&mut outline.into_iter())) fill=(colour) fill-opacity=(opacity) stroke=(colour) {}
            text x=(format!("{x:.0}")) y=(format!("{:.0}", y + 12.0)) text-anchor="middle" {
                (name) @if off.has(number) { " (off)" } @else if on.has(number) { " (on)" }
            }
        }
    };
    Some(html! {
        svg xmlns="http://www.w3.org/2000/svg" role="img" width=(TALL.0) height=(TALL.1) viewBox={ "0 0 " (TALL.0) " " (TALL.1) }
            font-family="Helvetica, Arial, sans-serif" font-size="11" fill=(INK) stroke-linejoin="round" stroke-linecap="round" {
            title { "The cell from above, with its zones, the tool's path and the arm where it ended" }
            @for (number, zone) in zones.iter().enumerate() { (draw(number, zone)) }
            @for capsule in people {
                polyline.person points=(points(&mut ends(capsule).into_iter())) stroke=(PEOPLE)
                    stroke-width=(format!("{:.1}", (2.0 * scale * f64::from(capsule.radius)).max(5.0))) {}
            }
            polyline points=(points(&mut poses.iter().step_by(4).map(|q| cell.tool_at(q).into()))) fill="none" stroke=(BLUE) stroke-width="1.5" stroke-dasharray="3 3" {}
            polyline points=(points(&mut arm.into_iter())) fill="none" stroke=(INK) stroke-width="5" {}
            text x="4" y="12" font-weight="600" { "From above" }
            @if !people.is_empty() { text x="4" y="26" fill=(PEOPLE) { "● people, where last seen" } }
        }
    })
}

/// A point inside `zone`, and where level rays from there leave it, if they do within `far`.
fn outline(zone: &Zone, far: f64) -> ([f64; 3], Vec<[f64; 3]>) {
    let depth = if zone.region() == Region::Below { 0.5 } else { 0.0 };
    let inside @ [x, y, z]: [f64; 3] = zone.pose().transform_point(&[0.0, 0.0, -depth].into()).into();
    let edge = |ray: u32| {
        let (sin, cos) = (TAU * f64::from(ray) / f64::from(RAYS)).sin_cos();
        let (at, mut within, mut beyond) = (|length: f64| [x + length * cos, y + length * sin, z], 0.0, far);
        for _ in 0..20 {
            let middle = f64::midpoint(within, beyond);
            *(if zone.distance(at(middle).into()) < 0.0 { &mut within } else { &mut beyond }) = middle;
        }
        at(within)
    };
    (inside, (0..RAYS).map(edge).collect())
}
