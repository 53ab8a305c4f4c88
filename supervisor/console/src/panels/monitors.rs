//! Each monitor's score, and its latest alarm with the signals to blame.

use armwarden_monitors::cell::MonitorStatus;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Padding, Row, Table};

use super::{CAUTION, DANGER, GOOD, QUIET, hint, panel};

/// A cell with no monitors has no such panel.
pub fn rows(monitors: &[MonitorStatus]) -> u16 {
    if monitors.is_empty() { 0 } else { monitors.len() as u16 + 2 }
}

pub fn draw(monitors: &[MonitorStatus], area: Rect, buffer: &mut Buffer) {
    let row = |monitor: &MonitorStatus| {
        let colour = match monitor.state() {
            "ALARM" => DANGER,
            "unusual" => CAUTION,
            "normal" => GOOD,
            _ => QUIET,
        };
        let latest =
            monitor.latest.as_ref().map(|(alarm, _)| format!("{}: {}", alarm.blame.join(", "), alarm.reason));
        let score = format!("{:5.1}", monitor.score.min(999.0));
        Row::new([
            monitor.kind.name().into(),
            monitor.state().fg(colour),
            score.fg(QUIET),
            latest.unwrap_or_default().into(),
        ])
    };
    let frame =
        panel("Monitors").title(hint("score, from 1 unusual; latest alarm")).padding(Padding::left(1));
    Widget::render(
        Table::new(monitors.iter().map(row), [Length(10), Length(7), Length(5), Fill(1)]).block(frame),
        area,
        buffer,
    );
}
