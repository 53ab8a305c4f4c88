//! The top row, with the views, and the bottom row, with the keys.

use ratatui::prelude::*;

use super::{CAUTION, DANGER, QUIET, clock, key};
use crate::Model;
use crate::controls::{Controls, View};

pub fn tabs(model: &Model, controls: &Controls, area: Rect, buffer: &mut Buffer) {
    let tab = |(number, view): (usize, View)| match view == controls.view {
        true => format!("[{number} {view:?}]").bold(),
        false => format!(" {number} {view:?} ").fg(QUIET),
    };
    let tabs: Line = (1..).zip(View::ALL).map(tab).collect();
    let [left, right] =
        Layout::horizontal([Constraint::Length(tabs.width() as u16), Constraint::Fill(1)]).areas(area);
    tabs.render(left, buffer);
    if let Some(scene) = model.scene() {
        let uptime = clock(scene.latest.uptime.as_secs_f64());
        let uptime = format!("  {} ", uptime.split('.').next().unwrap_or_default());
        Line::from(vec![scene.cell.name.as_str().bold(), uptime.fg(QUIET)])
            .right_aligned()
            .render(right, buffer);
    }
}

pub fn keys(model: &Model, area: Rect, buffer: &mut Buffer) {
    let lit_if = |is_due| if is_due { CAUTION } else { QUIET };
    let orders = [
        key('s', "STOP  ", DANGER).map(Stylize::bold),
        key('a', "acknowledge  ", lit_if(model.journal.unacknowledged.count > 0)),
        key('r', "reset  ", lit_if(model.is_latched())),
    ];
    let restart = model.has_safeguards().then(|| key('g', "restart  ", lit_if(model.awaits_restart())));
    let others = [key('?', "help  ", QUIET), key('q', "quit", QUIET)];
    Line::from_iter(orders.into_iter().chain(restart).chain(others).flatten()).render(area, buffer);
}
