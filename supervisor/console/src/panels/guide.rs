//! The demo's story, and its attack keys.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Paragraph, Wrap};

use super::{GUIDE, QUIET};
use crate::model::Guide;

pub fn rows(wide: bool) -> u16 {
    if wide { 2 } else { 3 }
}

pub fn draw(guide: &Guide, area: Rect, buffer: &mut Buffer) {
    let [story, keys] = Layout::vertical([Fill(1), Length(1)]).areas(area);
    let told = Paragraph::new(guide.story.as_str()).fg(GUIDE).bold().wrap(Wrap { trim: true });
    told.render(story.inner(Margin::new(1, 0)), buffer);
    let attacks =
        guide.keys.iter().flat_map(|(key, name)| [format!("  {key} ").fg(GUIDE).bold(), Span::raw(*name)]);
    Line::from_iter([" attack:".fg(QUIET)].into_iter().chain(attacks)).render(keys, buffer);
}
