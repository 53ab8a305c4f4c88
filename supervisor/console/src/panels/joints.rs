//! Each joint's position, speed and torque against its limits.

use std::f64::consts::TAU;

use armwarden_config::{Joint, Limits};
use armwarden_supervisor::JointStatus;
use ratatui::layout::Constraint::Length;
use ratatui::prelude::*;
use ratatui::widgets::{Row, Table, TableState};

use super::{CAUTION, DANGER, FAINT, GOOD, MEASURED, QUIET, health, hint, panel};
use crate::model::Scene;

const LONGEST_NAME: usize = 16;
/// From this width of a column, figures stand beside its gauge, and the drive's state beside those.
const WITH_FIGURES: usize = 20;
const WITH_DRIVE: usize = 32;
const DRIVE_WIDTH: usize = 16;
/// The shares of a limit from which a bar changes its colour.
const HIGH: f64 = 0.8;
const FULL: f64 = 1.0;

pub fn rows(scene: Scene) -> u16 {
    scene.cell.joints.len() as u16 + 3
}

pub fn name_width(scene: Scene) -> u16 {
    let widths = scene.cell.joints.iter().map(|joint| Span::raw(&joint.name).width());
    widths.max().unwrap_or(0).min(LONGEST_NAME) as u16
}

pub fn draw(scene: Scene, chosen: usize, area: Rect, buffer: &mut Buffer) {
    // The frame, the marker of the chosen joint and the gaps take the rest.
    let room = usize::from(area.width.saturating_sub(name_width(scene) + 7));
    let drive = if room / 3 >= WITH_DRIVE { DRIVE_WIDTH } else { 0 };
    let width = (room - drive) / 3;
    let rows = scene.cell.joints.iter().zip(&scene.latest.status.joints).map(|(joint, status)| {
        let name = Line::from(joint.name.as_str());
        Row::new(
            [name]
                .into_iter()
                .chain(gauges(joint, status, width))
                .chain([health::drive_state(status).into()]),
        )
    });
    let widths = [name_width(scene).into(), width, width, width, drive.saturating_sub(1)];
    let table =
        Table::new(rows, widths.into_iter().filter(|&width| width > 0).map(|width| Length(width as u16)))
            .header(Row::new(["", "position", "speed", "torque", "drive"]).fg(QUIET))
            .highlight_symbol("›")
            .row_highlight_style(Modifier::BOLD)
            .block(panel("Joints").title(hint("full bar = limit")));
    StatefulWidget::render(table, area, buffer, &mut TableState::new().with_selected(chosen));
}

fn gauges(joint: &Joint, status: &JointStatus, width: usize) -> [Line<'static>; 3] {
    let Some(now) = status.measured else { return ["! silent", "", ""].map(|text| text.fg(DANGER).into()) };
    let gauge = |figure: String, draw: &dyn Fn(usize) -> Vec<Span<'static>>| {
        let figure = if width >= WITH_FIGURES { format!("{figure} ") } else { String::new() };
        let room = width.saturating_sub(figure.chars().count());
        [figure.into()].into_iter().chain(draw(room)).collect()
    };
    let (unit, effort_unit) = (joint.unit(), joint.effort_unit());
    [
        gauge(format!("{:6.3} {unit:<3}", now.position), &|room| {
            range(&joint.hard, now.position, status.stop, room)
        }),
        gauge(format!("{:5.2} {:<5}", steady(now.speed, 0.01), format!("{unit}/s")), &|room| {
            bar(now.speed.abs() / joint.hard.speed, room)
        }),
        gauge(format!("{:6.0} {effort_unit:<3}", steady(now.effort, 1.0)), &|room| {
            bar(now.effort.abs() / joint.effort, room)
        }),
    ]
}

/// Rounded to a `step`, so that the sign of a zero does not flicker.
fn steady(value: f64, step: f64) -> f64 {
    (value / step).round() * step + 0.0
}

/// A bar that is filled to `share`, in half cells. One that is over the limit ends in a `!`.
pub fn bar(share: f64, width: usize) -> Vec<Span<'static>> {
    if share > FULL {
        return vec![("━".repeat(width.saturating_sub(1)) + "!").fg(DANGER)];
    }
    let halves = (share * 2.0 * width as f64).round() as usize;
    let filled = "━".repeat(halves / 2) + &"╸".repeat(halves % 2);
    let empty = "┄".repeat(width.saturating_sub(halves.div_ceil(2)));
    vec![filled.fg(if share >= HIGH { CAUTION } else { GOOD }), empty.fg(FAINT)]
}

/// The joint's range, with where it is and where it would stop. An endless one shows a turn.
fn range(limits: &Limits, position: f64, stop: f64, width: usize) -> Vec<Span<'static>> {
    let span = limits.upper - limits.lower;
    let share =
        |q: f64| if span.is_finite() { (q - limits.lower) / span } else { (q / TAU + 0.5).rem_euclid(1.0) };
    let last = width.saturating_sub(1);
    let place = |q| (share(q).clamp(0.0, 1.0) * last as f64).round() as usize;
    let cell = |at| match at {
        _ if at == place(position) && !(0.0..=1.0).contains(&share(position)) => "!".fg(DANGER),
        _ if at == place(position) => "●".fg(MEASURED),
        _ if at == place(stop) => "□".fg(GOOD),
        0 if span.is_finite() => "├".fg(FAINT),
        _ if at == last && span.is_finite() => "┤".fg(FAINT),
        _ => "─".fg(FAINT),
    };
    (0..width).map(cell).collect()
}
