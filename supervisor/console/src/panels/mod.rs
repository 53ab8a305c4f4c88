//! One file for each part of the screen, and the look that they share.
//!
//! Colour only ever repeats what a word or a shape says. All text goes through ratatui's spans, which
//! drop control characters, so none can steer the terminal.

pub mod alarms;
pub mod arm;
pub mod banner;
pub mod bars;
pub mod dialogs;
pub mod guide;
pub mod health;
pub mod joints;
pub mod log;
pub mod monitors;
pub mod network;
pub mod plots;
pub mod safeguards;
pub mod stale;

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};

// The terminal's own colours suit its background, and these greys show on both dark and light.
const GOOD: Color = Color::Green;
const CAUTION: Color = Color::Yellow;
const DANGER: Color = Color::Red;
const QUIET: Color = Color::Indexed(245);
const FAINT: Color = Color::Indexed(240);
const GUIDE: Color = Color::Magenta;
const MEASURED: Color = Color::Cyan;
const SENT: Color = Color::LightBlue;
const PREDICTED: Color = Color::Magenta;
const COMMANDED: Color = Color::Yellow;

/// The frame around a panel.
fn panel<'a>(title: &str) -> Block<'a> {
    let title = Span::styled(format!(" {title} "), Style::reset().bold());
    Block::bordered().border_type(BorderType::Rounded).border_style(FAINT).title(title)
}

/// A note for the right-hand end of a panel's frame.
fn hint<'a>(text: &str) -> Line<'a> {
    Line::from(format!(" {text} ").fg(QUIET)).right_aligned()
}

/// Solid, also on a terminal without colour.
fn solid(colour: Color) -> Style {
    Style::new().fg(colour).reversed().bold()
}

/// A key and what it does.
fn key<'a>(key: char, name: &str, colour: Color) -> [Span<'a>; 2] {
    [Span::styled(format!(" {key} "), solid(colour)), Span::raw(format!(" {name} "))]
}

/// `text` with a capital and a full stop.
fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// Time since the supervisor started.
fn clock(seconds: f64) -> String {
    let millis = (1e3 * seconds) as u64;
    let (minutes, millis) = (millis / 60_000, millis % 60_000);
    format!("{}:{:02}:{:02}.{:03}", minutes / 60, minutes % 60, millis / 1000, millis % 1000)
}
