//! Each monitor's score, and its latest alarm with the signals to blame.

use armwarden_monitors::cell::Glance;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Padding, Row, Table};

use super::{CAUTION, DANGER, GOOD, QUIET, hint, panel};

/// A cell with no monitors has no such panel.
pub fn rows(glances: &[Glance]) -> u16 {
    if glances.is_empty() { 0 } else { glances.len() as u16 + 2 }
}

pub fn draw(glances: &[Glance], area: Rect, buffer: &mut Buffer) {
    let row = |glance: &Glance| {
        let colour = match glance.state() {
            "ALARM" => DANGER,
            "unusual" => CAUTION,
            "normal" => GOOD,
            _ => QUIET,
        };
        let latest =
            glance.latest.as_ref().map(|(alarm, _)| format!("{}: {}", alarm.blame.join(", "), alarm.reason));
        let score = format!("{:5.1}", glance.score.min(999.0));
        Row::new([
            glance.kind.name().into(),
            glance.state().fg(colour),
            score.fg(QUIET),
            latest.unwrap_or_default().into(),
        ])
    };
    let frame =
        panel("Monitors").title(hint("score, from 1 unusual; latest alarm")).padding(Padding::left(1));
    Widget::render(
        Table::new(glances.iter().map(row), [Length(10), Length(7), Length(5), Fill(1)]).block(frame),
        area,
        buffer,
    );
}
