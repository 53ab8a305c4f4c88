//! The network's alarms, the hosts that are cut off, and the latest flows.

use armwarden_detectors::NetworkReport;
use armwarden_idbn::{FlowSummary, Incident};
use armwarden_supervisor::Severity;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Padding, Paragraph, Row, Table, TableState, Wrap};

use super::{CAUTION, DANGER, QUIET, hint, panel};

/// `chosen` is the number of the alarm that the keys act on.
pub fn draw(report: &NetworkReport, chosen: Option<u64>, area: Rect, buffer: &mut Buffer) {
    let NetworkReport { coverage, overview } = report;
    let colour = if coverage.severity() > Severity::Info { CAUTION } else { Color::Reset };
    let mut state = vec![Line::styled(format!("The network is {coverage}."), colour)];
    state.extend(coverage.is_watching().then(|| overview.to_string().fg(QUIET).into()));
    let hosts: Vec<_> =
        overview.blocked.iter().map(|it| format!("{} ({} s)", it.host, it.seconds_left)).collect();
    state.extend((!hosts.is_empty()).then(|| format!("Blocked: {}", hosts.join(", ")).fg(DANGER).into()));

    let wrapped = |line: &Line| line.width().div_ceil(area.width.saturating_sub(2).max(1).into()) as u16;
    let state_rows = state.iter().map(wrapped).sum::<u16>().min(area.height / 4);
    let alarm_rows = (overview.incidents.len().max(1) as u16 + 2).min(area.height / 3);
    let [top, middle, bottom] =
        Layout::vertical([Length(state_rows), Length(alarm_rows), Fill(1)]).areas(area);
    Paragraph::new(state).wrap(Wrap { trim: true }).render(top.inner(Margin::new(1, 0)), buffer);
    alarms(report, chosen, middle, buffer);
    flows(&overview.latest, bottom, buffer);
}

fn alarms(report: &NetworkReport, chosen: Option<u64>, area: Rect, buffer: &mut Buffer) {
    let (incidents, blocked) = (&report.overview.incidents, &report.overview.blocked);
    let row = |Incident { number, attack, uncut, review }: &Incident| {
        let response = match uncut {
            _ if blocked.iter().any(|it| Some(it.host) == attack.source) => "blocked".fg(DANGER),
            Some(_) => "not cut off".fg(CAUTION),
            None => "unblocked".fg(QUIET),
        };
        let review = review.map(|review| review.to_string()).unwrap_or_default();
        Row::new([number.to_string().fg(QUIET), attack.to_string().into(), response, review.into()])
    };
    let mut frame = panel("Network alarms");
    if incidents.is_empty() {
        return Paragraph::new(" None.".fg(QUIET)).block(frame).render(area, buffer);
    }
    frame = frame.title(hint("↑↓ choose  u unblock  c confirm  x dismiss"));
    let digits = incidents[0].number.to_string().len() as u16;
    let table = Table::new(incidents.iter().map(row), [Length(digits), Fill(1), Length(11), Length(9)]);
    let mut state =
        TableState::new().with_selected(incidents.iter().position(|it| Some(it.number) == chosen));
    let table = table.block(frame).highlight_symbol("▸ ").row_highlight_style(Style::new().bold());
    StatefulWidget::render(table, area, buffer, &mut state);
}

fn flows(latest: &[FlowSummary], area: Rect, buffer: &mut Buffer) {
    let row = |flow: &FlowSummary| {
        let colour = match (flow.corroborated, flow.verdict.is_attack()) {
            (true, _) => DANGER,
            (false, true) => CAUTION,
            (false, false) => Color::Reset,
        };
        Row::new(flow.cells()).fg(colour)
    };
    let longest = |column: usize| latest.iter().map(|flow| flow.cells()[column].len()).max().unwrap_or(0);
    let widths =
        (0..).zip(FlowSummary::TITLES).map(|(at, title)| Length(longest(at).max(title.len()) as u16));
    let table = Table::new(latest.iter().map(row), widths).header(Row::new(FlowSummary::TITLES).fg(QUIET));
    let frame = panel("Latest flows").title(hint("? suspected  ! borne out")).padding(Padding::left(1));
    Widget::render(table.column_spacing(2).block(frame), area, buffer);
}
