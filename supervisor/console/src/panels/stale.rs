//! Makes old data look old.

use ratatui::layout::Constraint::Length;
use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType, Clear, Paragraph};

use super::FAINT;
use crate::Model;

pub fn draw(model: &Model, area: Rect, buffer: &mut Buffer) {
    buffer.set_style(area, Style::reset().fg(FAINT));
    let text = match model.scene() {
        Some(_) => format!("STALE: this picture is {} s old", model.silence().as_secs()),
        None => "Waiting for the supervisor".into(),
    };
    let stamp = area.centered(Length(text.len() as u16 + 8), Length(3));
    Clear.render(stamp, buffer);
    let frame = Block::bordered().border_type(BorderType::Double);
    Paragraph::new(text).centered().block(frame).magenta().bold().render(stamp, buffer);
}
