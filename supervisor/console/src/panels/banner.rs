//! The state at a glance, the reason for it, and what to do next.

use armwarden_supervisor::Mode;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;

use super::{CAUTION, DANGER, GOOD, QUIET, sentence, solid};
use crate::advice::next_step;
use crate::model::{Model, Scene};

/// The rows under the band: two for the reason and one for the advice.
const TEXT_ROWS: u16 = 3;
const LABEL_COLUMNS: u16 = 6;

struct Banner {
    colour: Color,
    state: String,
    tally: String,
    reason: String,
    next: &'static str,
}

pub fn rows(tall: bool) -> u16 {
    TEXT_ROWS + if tall { 3 } else { 1 }
}

pub fn draw(model: &Model, area: Rect, buffer: &mut Buffer) {
    let banner = model.live().map_or_else(|| Banner::stale(model), |scene| Banner::live(model, scene));
    let band_rows = area.height.saturating_sub(TEXT_ROWS).max(1);
    let [band, text] = Layout::vertical([Length(band_rows), Fill(1)]).areas(area);
    buffer.set_style(band, solid(banner.colour));
    let middle = band.centered_vertically(Length(1)).inner(Margin::new(1, 0));
    Line::from(banner.tally).right_aligned().render(middle, buffer);
    Line::from(banner.state).render(middle, buffer);

    let text = text.inner(Margin::new(1, 0));
    let reason = textwrap::wrap(&banner.reason, usize::from(text.width.saturating_sub(LABEL_COLUMNS).max(1)));
    let reason_rows = (reason.len() as u16).min(text.height.saturating_sub(1));
    let [why, next] = Layout::vertical([Length(reason_rows), Length(1)]).areas(text);
    labelled("Why", Text::from_iter(reason), why, buffer);
    match model.notice() {
        Some(notice) => Line::styled(format!(" {notice}"), solid(CAUTION)).render(next, buffer),
        None => labelled("Next", banner.next.bold(), next, buffer),
    }
}

fn labelled(label: &str, text: impl Widget, area: Rect, buffer: &mut Buffer) {
    let [left, right] = Layout::horizontal([Length(LABEL_COLUMNS), Fill(1)]).areas(area);
    label.fg(QUIET).render(left, buffer);
    text.render(right, buffer);
}

impl Banner {
    fn live(model: &Model, scene: Scene) -> Self {
        let (status, alarms) = (&scene.latest.status, &model.journal.unacknowledged);
        let (run, most) = (scene.recent_run() as usize, scene.cell.guard.stop_after as usize);
        let is_held = status.safeguards.stop.is_some() && status.cause.is_none();
        let restraint = status.restraint(scene.cell).filter(|_| model.has_safeguards());
        let (state, colour) = match status.mode {
            _ if is_held => ("□ PROTECTIVE STOP", CAUTION),
            Mode::Idle => ("○ IDLE", Color::Cyan),
            Mode::Running if run > 0 || alarms.count > 0 || restraint.is_some() => ("► RUNNING", CAUTION),
            Mode::Running => ("► RUNNING", GOOD),
            Mode::Approaching => ("▷ APPROACHING", CAUTION),
            Mode::Maintenance => ("◇ MAINTENANCE", CAUTION),
            Mode::Holding => ("▲ HOLDING", CAUTION),
            Mode::Braking => ("▼ BRAKING", CAUTION),
            Mode::Stopping => ("▼ STOPPING", DANGER),
            Mode::Latched => ("■ STOPPED AND LATCHED", DANGER),
        };
        let alarm_count = match alarms.count {
            0 => "no alarms".into(),
            1 => "! 1 ALARM".into(),
            count => format!("! {count} ALARMS"),
        };
        let meter = "● ".repeat(run.min(most)) + &"○ ".repeat(most.saturating_sub(run));
        let reason = match (status.cause, restraint, alarms.latest.back()) {
            (Some(cause), ..) => sentence(&cause.describe(scene.cell)),
            (None, Some(why), Some(alarm)) => format!("{} Alarm: {}.", sentence(&why), alarm.text),
            (None, Some(why), None) => sentence(&why),
            (None, None, Some(alarm)) => format!("Alarm: {}.", alarm.text),
            (None, None, None) if run > 0 && status.mode == Mode::Running => {
                format!("{run} bad setpoint(s) in a row were refused just now, and the job goes on.")
            }
            (None, None, None) => match status.trajectory.filter(|it| !it.phase.is_over()) {
                Some(trajectory) => format!("The planner's trajectory is {trajectory}."),
                None => sentence(status.mode.meaning()),
            },
        };
        let is_slowed = status.speed_scale < 1.0 && status.safeguards.stop.is_none();
        let slowed = is_slowed.then(|| format!(", AT {:.0} %", 100.0 * status.speed_scale));
        Self {
            colour,
            state: format!(
                "{state}{}{}",
                if status.reduced || status.safeguards.reduced { ", REDUCED" } else { "" },
                slowed.unwrap_or_default()
            ),
            tally: format!("bad in a row {meter}{run}/{most}   {alarm_count:>11}"),
            reason,
            next: next_step(status, alarms.count),
        }
    }

    fn stale(model: &Model) -> Self {
        Self {
            colour: Color::Magenta,
            state: "? NO DATA: THE ARM'S STATE IS UNKNOWN".into(),
            tally: format!("for {} s", model.silence().as_secs()),
            reason: sentence(model.lost().unwrap_or("the supervisor is not reporting")),
            next: "Treat the arm as moving. This console keeps trying to reconnect.",
        }
    }
}
