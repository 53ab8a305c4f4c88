//! The drives' states, the buses' load, and the cycle's times.

use armwarden_canbridge::family::DriveState;
use armwarden_config::Joint;
use armwarden_runtime::{Spread, Traffic};
use armwarden_supervisor::JointStatus;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Padding, Paragraph, Row, Table};

use super::{CAUTION, DANGER, GOOD, QUIET, joints, panel};
use crate::model::Scene;

/// The size of [`links`], with its frame.
pub const LINK_ROWS: u16 = 10;
pub const LINK_COLUMNS: u16 = 50;

pub fn rows(scene: Scene) -> u16 {
    LINK_ROWS.max(scene.cell.joints.len() as u16 + 2)
}

pub fn drives(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let row = |(joint, status): (&Joint, &JointStatus)| {
        Row::new([
            Span::raw(joint.name.clone()),
            format!("#{}", joint.drive.node).fg(QUIET),
            drive_state(status),
        ])
    };
    let rows = scene.cell.joints.iter().zip(&scene.latest.status.joints).map(row);
    let table = Table::new(rows, [Length(joints::name_width(scene)), Length(4), Fill(1)]);
    Widget::render(table.block(panel("Drives").padding(Padding::left(1))), area, buffer);
}

pub fn drive_state(joint: &JointStatus) -> Span<'static> {
    match (joint.fault, joint.measured.map(|measured| measured.state)) {
        (Some(fault), _) => format!("! {fault}").fg(DANGER),
        (_, None) => "! not reporting".fg(DANGER),
        (_, Some(state @ DriveState::OperationEnabled)) => format!("● {state}").fg(GOOD),
        (_, Some(state @ (DriveState::Fault | DriveState::FaultReaction | DriveState::QuickStopActive))) => {
            format!("! {state}").fg(DANGER)
        }
        (_, Some(state)) => format!("○ {state}").fg(QUIET),
    }
}

pub fn links(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let (latest, counters) = (scene.latest, scene.latest.status.counters);
    let bitrate = f64::from(scene.cell.drives.bitrate);
    let mut lines = vec![
        line("planner", bus(&latest.planner_bus, bitrate)),
        line("drives", bus(&latest.drive_bus, bitrate)),
        line("frames", [mishaps(counters.denied_frames, "denied")]),
        line(
            "setpoints",
            [
                format!("{}, ", counters.setpoints).into(),
                mishaps(counters.violations, "bad"),
                ", ".into(),
                mishaps(counters.late_setpoints, "late"),
            ],
        ),
        line(
            "cycles",
            [
                format!("{} of {:?}, ", counters.cycles, scene.cell.cycle).into(),
                mishaps(counters.missed_deadlines, "missed"),
            ],
        ),
    ];
    if latest.timing.cost == Spread::default() {
        lines.push(line("times", ["not measured in a simulation".fg(QUIET)]));
    } else {
        lines.push(line(
            "µs",
            [format!("{:>8}{:>8}{:>8}{:>8}", "median", "99 %", "99.9 %", "worst").fg(QUIET)],
        ));
        lines.extend([
            line("cost", times(latest.timing.cost)),
            line("late by", times(latest.timing.lateness)),
        ]);
    }
    Paragraph::new(lines).block(panel("Buses and cycle")).render(area, buffer);
}

fn line(label: &str, spans: impl IntoIterator<Item = Span<'static>>) -> Line<'static> {
    [format!(" {label:<10}").fg(QUIET)].into_iter().chain(spans).collect()
}

fn mishaps(count: u64, what: &str) -> Span<'static> {
    Span::styled(format!("{count} {what}"), if count > 0 { CAUTION } else { Color::Reset })
}

fn bus(traffic: &Traffic, bitrate: f64) -> Vec<Span<'static>> {
    if traffic.down {
        return vec!["! the bus is DOWN".fg(DANGER).bold()];
    }
    let load = traffic.bits_per_s / bitrate;
    let figures = [format!(" {:3.0} % load, ", 100.0 * load).into(), mishaps(traffic.unsent, "unsent")];
    joints::bar(load, 10).into_iter().chain(figures).collect()
}

fn times(Spread { p50_ns, p99_ns, p999_ns, max_ns }: Spread) -> [Span<'static>; 4] {
    [p50_ns, p99_ns, p999_ns, max_ns].map(|ns| format!("{:8.0}", ns as f64 / 1e3).into())
}
