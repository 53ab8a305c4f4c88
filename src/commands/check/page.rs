//! The validation report: all that an assessor needs to know of a cell, as one page.

use std::time::Duration;

use armwarden_config::{Cell, CellZone, Joint, Limits, ZoneRule};
use armwarden_dynamics::geometry::Region;
use armwarden_supervisor::REDUCED_SPEED;
use armwarden_supervisor::stopping::{self, SHARES, Stopping, Travel};
use maud::{Markup, html};

use super::{Report, length_bound, upward};
use crate::page::{amount, document, number};
use crate::view;

pub(super) fn render(cell: &Cell, report: &Report) -> Markup {
    let (tone, headline) = match (report.problems.is_empty(), report.caveats.guesses.is_empty()) {
        (false, _) => ("unsafe", "This cell fails its check"),
        (true, false) => ("warning", "This cell passes its check, but its drives' settings are guessed"),
        (true, true) => ("info", "This cell passes its check"),
    };
    let body = html! {
        header {
            p.kicker { "Armwarden validation report" }
            p.cell { (cell.name) }
            div.verdict.(tone) {
                h1 { (headline) }
                @for problem in report.problems.iter().chain(&report.caveats.guesses) { p { (with_code(problem)) } }
            }
            dl.facts {
                dt { "Fingerprint" } dd { code { (report.fingerprint) } }
                dt { "Cycle" } dd { (milliseconds(cell.cycle)) ", with the drives' bus at most " (amount(100.0 * report.bus_load, 0, "%")) " full" }
                dt { "Drives" } dd { (report.drives) }
                dt { "Tool frame" } dd { (cell.tip) }
                dt { "Loads" } dd { (loads(cell)) }
                dt { "Job" } dd { (with_code(&report.thresholds)) }
                dt { "Model" } dd { (with_code(&report.model)) }
            }
        }
        section #arm { h2 { "The arm and its zones" } (view::with_sliders(cell)) }
        section #waivers { h2 { "What is not guarded" } (waivers(cell, report)) }
        section #limits { h2 { "Limits" } (limits(cell)) }
        @if cell.geometry.is_some() { section #margins { h2 { "Zones and margins" } (margins(cell, report)) } }
        @if let Some(it) = &report.safeguards { section #safeguards { h2 { "Safety inputs and people" } (it.render()) } }
        section #reaction { h2 { "Reaction times" } (reaction_times(cell)) }
        section #stopping { h2 { "Stopping times and distances" } (stopping(cell)) }
        footer {
            "Written by Armwarden " (env!("CARGO_PKG_VERSION")) ". Every figure is computed from the cell's files, and none is "
            "measured on the arm. Armwarden is not a certified safety function."
        }
        (view::scene(cell))
    };
    document(&format!("{}: validation report", cell.name), body)
}

fn milliseconds(time: Duration) -> String {
    format!("{} ms", time.as_micros() as f64 / 1e3)
}

/// A message of the terminal, in which backticks mark keys and commands.
fn with_code(message: &str) -> Markup {
    html! {
        @for (index, part) in message.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn loads(cell: &Cell) -> String {
    let payload = cell.payload.iter().map(|it| format!("always {} on {}", amount(it.mass, 1, "kg"), it.link));
    let parts = cell.parts.iter().map(|it| format!("{} of {}", it.name, amount(it.load.mass, 1, "kg")));
    payload.chain(parts).reduce(|all, next| format!("{all}; {next}")).unwrap_or("none".into())
}

fn waivers(cell: &Cell, report: &Report) -> Markup {
    let no_body = cell
        .geometry
        .is_none()
        .then(|| "The arm's body: the cell has no [geometry] and no [[zone]]".to_owned());
    let waived: Vec<_> = no_body.iter().chain(&report.caveats.waived).collect();
    html! {
        @if waived.is_empty() { p { "Nothing is waived." } }
        ul { @for waiver in waived { li { (with_code(waiver)) } } }
        @for note in cell.notes() { p.note { (with_code(&note)) } }
    }
}

fn limits(cell: &Cell) -> Markup {
    let row = |joint: &Joint, kind: &str, it: &Limits| {
        let per = |value: f64, suffix| {
            if value.is_finite() {
                amount(value, 2, &format!("{}/{suffix}", joint.unit()))
            } else {
                "no limit".into()
            }
        };
        html! {
            td { (kind) }
            td { (number(it.lower, 3)) " to " (amount(it.upper, 3, joint.unit())) }
            td { (per(it.speed, "s")) } td { (per(it.acceleration, "s²")) } td { (per(it.jerk, "s³")) }
        }
    };
    let [tool, elbow] = cell.geometry.as_ref().map_or([f64::INFINITY; 2], |geometry| geometry.speeds);
    let point_speed =
        |limit: f64| if limit.is_finite() { amount(limit, 2, "m/s") } else { "any speed".into() };
    html! {
        table.numbers {
            caption {
                "A planner that passes the job's limits commits a violation. The arm is kept within the hard ones. "
                @if !cell.kinematic_only {
                    "A motion may take " (amount(100.0 * (1.0 - cell.guard.effort_margin), 0, "%")) " of each effort. "
                }
                "The tool may go at " (point_speed(tool)) " and the elbow at " (point_speed(elbow))
                ", and in reduced mode both at " (point_speed(REDUCED_SPEED)) "."
            }
            thead { tr {
                th { "Joint" } th {} th { "Range" } th { "Speed" } th { "Acceleration" } th { "Jerk" }
                th { "Effort" } th { "Following error" } th { "Brake" }
            } }
            @for joint in &cell.joints {
                tr {
                    th rowspan="2" { (joint.name) }
                    (row(joint, "job", &joint.job))
                    td rowspan="2" { @if cell.kinematic_only { "unchecked" } @else { (amount(joint.effort, 0, joint.effort_unit())) } }
                    td rowspan="2" { (amount(joint.drive.following_error, 4, joint.unit())) }
                    td rowspan="2" { (joint.drive.brake_time.map_or("none".into(), milliseconds)) }
                }
                tr { (row(joint, "hard", &joint.hard)) }
            }
        }
    }
}

fn margins(cell: &Cell, report: &Report) -> Markup {
    let Some(geometry) = &cell.geometry else { return html! {} };
    let switched = cell.safeguards.switched_zones();
    let names = |pairs: &mut dyn Iterator<Item = (usize, Option<usize>)>| {
        let names = pairs
            .map(|(body, other)| format!("{} and {}", cell.body_name(Some(body)), cell.body_name(other)));
        Some(Vec::from_iter(names).join("; ")).filter(|names| !names.is_empty()).unwrap_or("none".into())
    };
    html! {
        @if !geometry.zones.is_empty() {
            table.numbers {
                thead { tr { th { "Zone" } th { "Rule" } th { "Region" } th { "Centre, m" } th { "Roll, pitch, yaw" } } }
                @for (number, it) in geometry.zones.iter().enumerate() { (zone(it, switched.has(number))) }
            }
        }
        table.numbers {
            caption {
                "At rest a link is kept from a flat face of a zone by at most its margin and its excess. The margin is each "
                "joint's following error and sag times its lever, and grows with speed."
            }
            thead { tr { th { "Link" } th { "Convex pieces" } th { "Excess" } th { "Margin" } } }
            @for body in &report.bodies {
                tr { th { (body.link) } td { (body.pieces) } td { (length_bound(body.excess_m)) } td { (length_bound(body.margin_m)) } }
            }
        }
        dl.facts {
            dt { "Kept apart" } dd { (names(&mut geometry.collision.pairs())) }
            dt { "Shown never to meet" } dd { (names(&mut geometry.collision.separated_pairs())) }
        }
    }
}

fn zone(CellZone { name, zone, rule, .. }: &CellZone, is_switched: bool) -> Markup {
    let triple = |values: [f64; 3], between| values.map(|value| number(value, 3)).join(between);
    html! { tr {
        th { (name) }
        td { @match *rule {
            ZoneRule::KeepOut => "keep out",
            ZoneRule::KeepIn => "keep in",
            ZoneRule::Watched => "only watched",
            ZoneRule::Slow(speed) => { "at most " (amount(speed, 2, "m/s")) }
        } @if is_switched { ", while switched on" } }
        td { @match zone.region() {
            Region::Box { size } => { "box of " (triple(size, " × ")) " m" }
            Region::Below => "below a plane",
            Region::Sphere { radius } => { "sphere of radius " (amount(radius, 3, "m")) }
            Region::Cylinder { radius, length } => { "cylinder of radius " (amount(radius, 3, "m")) ", " (amount(length, 3, "m")) " long" }
        } }
        td { (triple(zone.pose().translation.vector.into(), ", ")) }
        td { (triple(zone.pose().rotation.euler_angles().into(), ", ")) }
    } }
}

/// From each cause until the decision to stop, and what it is made of.
fn reaction_times(cell: &Cell) -> Markup {
    let (cycle, planner, drives) = (cell.cycle, &cell.planner, &cell.drives);
    let lag = cell.joints.iter().map(|joint| joint.drive.lag).max().unwrap_or_default();
    let in_a_row = cycle * cell.guard.stop_after;
    let rows = [
        (
            "A setpoint that breaks a limit",
            vec![],
            "It is never sent. The last good motion is held, or the arm brakes.",
        ),
        (
            "Bad setpoints in a row",
            vec![("buffer", planner.buffer), ("setpoints", in_a_row)],
            "The arm is shut down.",
        ),
        ("The operator's stop", vec![("cycle", cycle)], "The arm is shut down."),
        (
            "A silent planner",
            vec![("silence", planner.silence), ("cycle", cycle)],
            "The arm has begun to brake before.",
        ),
        (
            "A joint off its path or in a zone",
            vec![("feedback", cycle), ("cycle", cycle)],
            "The arm is shut down.",
        ),
        (
            "A silent drive",
            vec![("timeout", drives.feedback_timeout), ("cycle", cycle)],
            "The arm is shut down.",
        ),
        (
            "A dead host",
            vec![("watchdog", drives.watchdog), ("cycle", cycle)],
            "The drives are left to themselves.",
        ),
    ];
    html! {
        table.entries {
            caption {
                "Each time runs until the decision. The drives then take their lag, stated as up to " (milliseconds(lag))
                ". The stopping distances include that, and the time of a dead host. A planner on the network has a buffer of "
                (milliseconds(planner.jitter)) ", and setpoints at its own pace."
            }
            thead { tr { th.text { "Cause" } th { "At most" } th { "Made of" } th { "Then" } } }
            @for (cause, terms, then) in rows {
                tr {
                    td.kind { (cause) }
                    td { (milliseconds(terms.iter().map(|term| term.1).sum())) }
                    td.kind { (Vec::from_iter(terms.iter().map(|&(name, time)| format!("{name} {}", milliseconds(time)))).join(" + ")) }
                    td.text { (then) }
                }
            }
        }
    }
}

fn stopping(cell: &Cell) -> Markup {
    let (table, percent) =
        (stopping::table(cell, cell.payload.as_ref()), |share: f64| amount(100.0 * share, 0, "%"));
    let cells = |&Stopping { joint, stops, .. }: &Stopping, kind: usize| match stops.map(|stops| stops[kind])
    {
        Some(Travel { time, distance, tool_distance }) => html! { td {
            (amount(upward(time, 2), 2, "s")) br;
            (amount(upward(distance, 3), 3, cell.joints[joint].unit())) br;
            b { (amount(upward(tool_distance, 3), 3, "m")) }
        } },
        None => html! { td { "refused" } },
    };
    let load = cell.payload.iter().map(|it| it.mass).sum::<f64>()
        + cell.parts.iter().map(|it| it.load.mass).fold(0.0, f64::max);
    html! {
        p {
            "Modelled on ISO 10218-1 Annex B. One axis moves at a share of its job's speed. Each entry has the time, the joint's "
            "distance, and the length of the tool's path, from the decision to stop or from the host's death. Add the link's margin "
            "to that. The reach is the tool's distance from the axis, and the whole load is " (amount(load, 1, "kg")) ". "
            @if cell.kinematic_only { "The cell is kinematic only, so the drives are taken to have the effort. " }
            "Where an entry says \"refused\", the guard allows no such motion."
        }
        @for axis in table.chunk_by(|one, other| one.joint == other.joint) {
            h3 { (cell.joints[axis[0].joint].name) }
            table.numbers.stopping {
                thead {
                    tr { th colspan="2" {} th.group colspan="3" { "Our stop" } th.group colspan="3" { "The drives' own stop" } }
                    tr { th { "Reach" } th { "Load" } @for speed in [SHARES, SHARES].concat() { th { (percent(speed)) " speed" } } }
                }
                // Without a load, its three shares are the same.
                @for speeds in axis.chunks(SHARES.len()).filter(|speeds| load > 0.0 || speeds[0].load == 1.0) {
                    tr {
                        th { (percent(speeds[0].reach)) } td { (percent(speeds[0].load)) }
                        @for kind in 0..2 { @for speed in speeds { (cells(speed, kind)) } }
                    }
                }
            }
        }
    }
}
