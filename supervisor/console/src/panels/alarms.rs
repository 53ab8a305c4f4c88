//! The alarms that nobody has acknowledged.

use ratatui::prelude::*;

use super::{DANGER, QUIET, hint, log, panel};
use crate::Model;

pub fn draw(model: &Model, area: Rect, buffer: &mut Buffer) {
    let alarms = &model.journal.unacknowledged;
    let mut frame = panel(&format!("Alarms: {} unacknowledged", alarms.count));
    if alarms.count == 0 {
        " Nothing needs your attention.".fg(QUIET).render(frame.inner(area), buffer);
    } else {
        frame = frame.border_style(DANGER).title(hint("a acknowledges"));
        log::list(alarms.latest.iter(), true, frame.inner(area), buffer);
    }
    frame.render(area, buffer);
}
