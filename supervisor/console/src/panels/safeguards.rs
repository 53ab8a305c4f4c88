//! The speed scale, the nearest person, and the state of each safety input, switched zone and output.

use armwarden_supervisor::Level;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Padding, Row, Table};

use super::{CAUTION, DANGER, GOOD, QUIET, hint, panel};
use crate::model::Scene;

const STATE_COLUMNS: u16 = 10;

/// With its frame. A cell with no safeguards has no such panel.
pub fn columns(scene: Scene) -> u16 {
    if scene.cell.safeguards.is_empty() { 0 } else { 41 }
}

pub fn draw(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let (cell, status) = (scene.cell, &scene.latest.status);
    let now = &status.safeguards;
    let scale = format!("{:.0} %", 100.0 * status.speed_scale);
    let mut rows =
        vec![row("", "speed scale", scale.fg(if status.speed_scale < 1.0 { CAUTION } else { GOOD }))];
    let nearest = match (&now.people, now.distance) {
        (None, _) => "! unknown".fg(DANGER),
        (_, None) => "nobody".fg(QUIET),
        (_, Some(metres)) => format!("{:.1} m", metres.max(0.0)).fg(CAUTION),
    };
    rows.extend(cell.safeguards.tracker.as_ref().map(|_| row("", "nearest person", nearest)));
    let inputs = cell.safeguards.inputs.iter().zip(&now.inputs);
    rows.extend(inputs.map(|(input, &it)| row("in", &input.name, level(it))));
    rows.extend(cell.safeguards.switched_zones().iter().map(|zone| {
        row(
            "zone",
            cell.zone_name(zone),
            if now.zones.has(zone) { "● on".fg(CAUTION) } else { "○ off".fg(QUIET) },
        )
    }));
    rows.extend(cell.safeguards.outputs.iter().enumerate().map(|(number, output)| {
        row("out", &output.name, level(if now.outputs.has(number) { Level::High } else { Level::Low }))
    }));

    let mut frame = panel("Safeguards").padding(Padding::left(1));
    if let hidden @ 1.. = rows.len().saturating_sub(frame.inner(area).height.into()) {
        frame = frame.title_bottom(hint(&format!("{hidden} more: armwarden status")));
    }
    Widget::render(Table::new(rows, [Length(4), Fill(1), Length(STATE_COLUMNS)]).block(frame), area, buffer);
}

fn row<'a>(kind: &'a str, name: &'a str, state: Span<'a>) -> Row<'a> {
    Row::new([kind.fg(QUIET), name.into(), state])
}

fn level(level: Level) -> Span<'static> {
    match level {
        Level::High => "● high".fg(GOOD),
        Level::Low => "○ low".into(),
        Level::Changing(_) => "○ changing".fg(CAUTION),
        Level::Discrepant => "! differs".fg(DANGER),
        Level::Stale => "! stale".fg(DANGER),
    }
}
