//! The help, and the questions before a reset and a restart. None covers the banner or the keys.

use ratatui::layout::Constraint::Length;
use ratatui::prelude::*;
use ratatui::widgets::{BorderType, Clear, Padding, Paragraph};

use super::{CAUTION, FAINT, QUIET, hint, key, panel};
use crate::Model;
use crate::controls::{Controls, Dialog};

/// Each key, what it does, and the command that does the same.
const KEYS: [[&str; 3]; 10] = [
    ["s", "stop the arm, from any screen", "armwarden stop"],
    ["a", "acknowledge the alarms", "armwarden acknowledge"],
    ["r y", "reset the latch", "armwarden reset"],
    RESTART,
    ["1-6 Tab", "change the view", "armwarden status"],
    ["← →", "choose the joint to plot", ""],
    ["↑ ↓ f", "scroll and filter the log", ""],
    ["u c x", "unblock, confirm or dismiss (6)", "armwarden network"],
    ["Esc", "follow the latest again", ""],
    ["q", "quit; the supervisor carries on", ""],
];
/// Only a cell with safeguards has this one.
const RESTART: [&str; 3] = ["g y", "restart after a protective stop", "armwarden restart"];

const TERMS: [[&str; 2]; 5] = [
    ["commanded", "what the planner asked for"],
    ["sent", "what the supervisor gave the drives"],
    ["predicted", "where the model says that puts the arm"],
    ["measured", "where the drives say it is"],
    ["stop", "where it would come to rest, if it braked now"],
];

pub fn draw(model: &Model, controls: &Controls, area: Rect, buffer: &mut Buffer) {
    let (frame, text) = match controls.dialog {
        None => return,
        Some(Dialog::Help) => (panel("Help").title_bottom(hint("any key closes this")), help(model)),
        Some(Dialog::ConfirmReset) => (panel("Reset the latch?"), reset_question(model)),
        Some(Dialog::ConfirmRestart) => (panel("Restart?"), restart_question()),
    };
    let place = area.centered(Length(text.width() as u16 + 6), Length(text.height() as u16 + 2));
    buffer.set_style(area, Style::reset().fg(FAINT));
    Clear.render(place, buffer);
    let frame = frame.border_type(BorderType::Double).border_style(CAUTION).padding(Padding::horizontal(2));
    Paragraph::new(text).block(frame).render(place, buffer);
}

fn help(model: &Model) -> Text<'static> {
    let keys = KEYS.into_iter().filter(|&row| row != RESTART || model.has_safeguards()).map(
        |[key, does, command]| {
            Line::from(vec![format!("{key:<11}").bold(), format!("{does:<33}").into(), command.fg(QUIET)])
        },
    );
    let terms = TERMS.map(|[term, means]| Line::from(vec![format!("{term:<11}").bold(), means.into()]));
    keys.chain([Line::default()]).chain(terms).collect()
}

fn reset_question(model: &Model) -> Text<'static> {
    let check = match model.guide {
        Some(_) => "In this demo, a reset also ends the attack.",
        None => "Is the cause dealt with, and the cell clear of people?",
    };
    let effect = "A reset moves nothing, but the planner may then start the arm.";
    question(effect, check, "reset     any other key: keep it latched")
}

fn restart_question() -> Text<'static> {
    question(
        "The arm goes on with its job at once.",
        "Have you seen that nobody is in the cell?",
        "restart     any other key: keep it stopped",
    )
}

fn question(effect: &'static str, check: &'static str, answers: &str) -> Text<'static> {
    Text::from(vec![
        Line::default(),
        effect.into(),
        check.bold().into(),
        Line::default(),
        Line::from_iter(key('y', answers, CAUTION)),
        Line::default(),
    ])
}
