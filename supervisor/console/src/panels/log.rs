//! The event log, newest at the bottom.

use armwarden_runtime::Entry;
use armwarden_supervisor::Severity;
use ratatui::prelude::*;

use super::{CAUTION, DANGER, QUIET, clock, hint, panel, solid};
use crate::Model;
use crate::controls::{Controls, Filter};

/// With `in_full`, long entries take several rows. Without, they are cut short.
pub fn draw(model: &Model, controls: &Controls, in_full: bool, area: Rect, buffer: &mut Buffer) {
    let entries = controls.entries(model);
    let (shown, newer) = entries.split_at(controls.unscrolled(&entries));
    let joint = model.scene().and_then(|scene| scene.cell.joints.get(controls.joint));
    let title = match controls.filter {
        Filter::All => "Events".into(),
        Filter::Warnings => "Events: warnings and alarms only".into(),
        Filter::Alarms => "Events: alarms only".into(),
        Filter::Joint => format!("Events: {} only", joint.map_or("", |joint| &joint.name)),
    };
    let mut frame = panel(&title).title(hint("↑↓ scroll  f filter"));
    if !newer.is_empty() {
        let more = format!(" ↓ {} newer: press End ", newer.len());
        frame = frame.title_bottom(Line::styled(more, solid(CAUTION)).right_aligned());
    }
    list(shown.iter().map(|(_, entry)| *entry), in_full, frame.inner(area), buffer);
    frame.render(area, buffer);
}

/// As many of the last `entries` as fit.
pub fn list<'a>(
    entries: impl DoubleEndedIterator<Item = &'a Entry>,
    in_full: bool,
    area: Rect,
    buffer: &mut Buffer,
) {
    let most_rows = if in_full { area.height.into() } else { 1 };
    let upward = entries.rev().flat_map(|entry| rows(entry, area.width.into(), most_rows).into_iter().rev());
    let upward: Vec<_> = upward.take(area.height.into()).collect();
    Text::from_iter(upward.into_iter().rev()).render(area, buffer);
}

fn rows(entry: &Entry, width: usize, most: usize) -> Vec<Line<'_>> {
    let (label, text) = match entry.severity {
        Severity::Info => (Style::new().fg(QUIET), Style::new()),
        Severity::Warning => (Style::new().fg(CAUTION), Style::new()),
        Severity::Alarm => (Style::new().fg(DANGER).bold(), Style::new().bold()),
    };
    let head = [
        format!(" {} ", clock(entry.t)).fg(QUIET),
        Span::styled(format!("{:<8}", entry.severity.label()), label),
    ];
    let indent: usize = head.iter().map(Span::width).sum();
    let parts = textwrap::wrap(&entry.text, width.saturating_sub(indent + 2).max(1));
    let is_cut = parts.len() > most;
    let mut rows = Vec::new();
    for part in parts.into_iter().take(most) {
        let lead = if rows.is_empty() { head.to_vec() } else { vec![" ".repeat(indent).into()] };
        rows.push(Line::from_iter(lead.into_iter().chain([Span::styled(part, text)])));
    }
    if let Some(last) = rows.last_mut().filter(|_| is_cut) {
        last.push_span(" …");
    }
    rows
}
