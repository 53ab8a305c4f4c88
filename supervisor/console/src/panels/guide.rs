//! The demo's story, and its keys.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Paragraph, Wrap};

use super::{GUIDE, QUIET};
use crate::model::Guide;

/// Half of them are for the story, and half for the keys.
pub fn rows(wide: bool) -> u16 {
    if wide { 2 } else { 4 }
}

pub fn draw(guide: &Guide, wide: bool, area: Rect, buffer: &mut Buffer) {
    let [story, keys] = Layout::vertical([Fill(1), Length(rows(wide) / 2)]).areas(area);
    let told = Paragraph::new(guide.story.as_str()).fg(GUIDE).bold().wrap(Wrap { trim: true });
    told.render(story.inner(Margin::new(1, 0)), buffer);
    let group = |label: &'static str, keys: &[(char, &'static str)]| {
        let keys =
            keys.iter().flat_map(|(key, name)| [format!("  {key} ").fg(GUIDE).bold(), Span::raw(*name)]);
        Line::from_iter([label.fg(QUIET)].into_iter().chain(keys))
    };
    let (attacks, visits) = (group(" attack:", &guide.attacks), group(" people:", &guide.visits));
    match wide {
        true => {
            Line::from_iter(attacks.into_iter().chain(["    ".into()]).chain(visits)).render(keys, buffer)
        }
        false => Text::from(vec![attacks, visits]).render(keys, buffer),
    }
}
