//! The page itself. The templates escape every text that is put into them.

use armwarden_config::{Cell, Joint};
use maud::{Markup, html};

use super::episode::Episode;
use super::figures::{self, Figures};
use super::overview::Overview;
use super::plan::plan;
use super::stop::{STILL, Stop};
use super::timeline::{Entry, Kind, Timeline};
use super::{IncidentReport, Subject, safeguards, words};
use crate::page::{amount, document, number};
use crate::view;

pub fn render(report: &IncidentReport) -> Markup {
    let IncidentReport { cell, subject, overview, episodes, timeline, .. } = report;
    let gravest = episodes.gravest();
    let kind = gravest.map_or(Kind::Info, |episode| episode.gravest.kind);
    let headline = match overview.cycles {
        0 => "Nothing was recorded",
        _ => words::headline(*subject, kind),
    };
    let shown = if report.findings.is_empty() { kind } else { kind.max(Kind::Warning) };
    // The reader has come for the gravest incident, so the others follow it.
    let others = episodes.kept.iter().filter(|episode| gravest.is_some_and(|it| it.number != episode.number));
    let body = html! {
        header {
            p.kicker { "Armwarden incident report" }
            p.cell { (cell.name) }
            div.verdict.(shown.tone()) {
                h1 { (headline) }
                @if let Some(episode) = gravest { (account(report, episode)) }
                @for finding in &report.findings { p.finding { (finding) } }
            }
            (totals(report))
            (facts(report))
        }
        section #run {
            h2 { "The whole run" }
            figure.wide { (figures::whole_run(overview)) }
            @if has_safeguards(report) { @for plot in figures::slowing(overview) { figure.wide { (plot) } } }
            @if episodes.count > 0 { (index(report)) }
            (extremes(cell, overview))
        }
        @for episode in gravest.into_iter().chain(others) { (incident(report, episode)) }
        @if !timeline.first.is_empty() {
            section #timeline { h2 { "Timeline of the run" } (entries(timeline, None)) }
        }
        footer { "Written by Armwarden " (env!("CARGO_PKG_VERSION")) ". " (provenance(*subject)) }
        @if gravest.is_some() { (view::scene(cell)) }
    };
    document(&format!("{}: {headline}", cell.name), body)
}

fn has_safeguards(report: &IncidentReport) -> bool {
    report.subject == Subject::Supervised && !report.cell.safeguards.is_empty()
}

fn provenance(subject: Subject) -> &'static str {
    match subject {
        Subject::Supervised => {
            "Commanded is what the planner asked for, sent is what the drives were given, predicted is where \
             their model puts the joint, and measured is what they reported."
        }
        Subject::Unguarded => {
            "There was no supervisor: each command reached its drive. Measured is the simulated arm's true state."
        }
        Subject::Log => {
            "The log was judged offline, so it goes on where a supervisor would have acted. Where it has no \
             measured positions or speeds, its commands and their differences stand in."
        }
    }
}

fn stop(report: &IncidentReport, episode: &Episode) -> Option<Stop> {
    Stop::of(&report.cell, episode).filter(|_| report.subject == Subject::Supervised)
}

/// An incident's cause and outcome.
fn account(report: &IncidentReport, episode: &Episode) -> Markup {
    html! {
        p.cause { (words::cause(episode)) }
        @if let Some(stop) = stop(report, episode) { p.outcome { (words::outcome(&stop)) } }
    }
}

fn totals(report: &IncidentReport) -> Markup {
    let Overview { cycles, bad_setpoints, alarms, shutdowns, span, .. } = report.overview;
    let steps = if report.subject == Subject::Log { "Samples" } else { "Cycles" };
    let mut totals = vec![("Length", amount(span.map_or(0.0, |(first, last)| last - first), 1, "s"))];
    let counts =
        [(steps, cycles), ("Bad setpoints", bad_setpoints), ("Alarms", alarms), ("Shutdowns", shutdowns)];
    let counted = if report.subject == Subject::Unguarded { 1 } else { counts.len() };
    totals.extend(counts.iter().take(counted).map(|&(label, count)| (label, count.to_string())));
    totals.extend(
        has_safeguards(report).then(|| ("Protective stops", report.overview.protective_stops.to_string())),
    );
    html! { dl.totals { @for (label, value) in totals { div { dt { (label) } dd { (value) } } } } }
}

fn facts(report: &IncidentReport) -> Markup {
    let (joints, cycle, guard) = (&report.cell.joints, report.cell.cycle, &report.cell.guard);
    html! {
        dl.facts {
            @for (label, value) in &report.facts { dt { (label) } dd { (value) } }
            dt { "Cell" }
            dd {
                (joints.len()) " joints, a cycle of " (cycle.as_micros() as f64 / 1e3) " ms; it calls for a shutdown at "
                (guard.stop_after) " bad setpoints in a row, or " (guard.window_violations) " of " (guard.window)
            }
            dt { "Fingerprint" }
            dd { code { (report.cell.fingerprint()) } }
        }
    }
}

fn index(report: &IncidentReport) -> Markup {
    let (kept, count) = (&report.episodes.kept, report.episodes.count);
    html! {
        table.entries.index {
            @if count > kept.len() as u64 {
                caption { "There were " (count) " incidents. These are the " (kept.len()) " gravest." }
            }
            thead { tr { th { "Incident" } th { "Time" } th { "Kind" } th { "What happened" } } }
            @for Episode { number, gravest, .. } in kept {
                tr { td { a href={ "#incident-" (number) } { "No. " (number) } } (cells(gravest)) }
            }
        }
    }
}

fn extremes(cell: &Cell, overview: &Overview) -> Markup {
    let range = |low, high, unit| format!("{} to {}", number(low, 3), amount(high, 3, unit));
    html! {
        table.numbers.extremes {
            thead { tr {
                th { "Joint" } th { "Positions" } th { "Hard range" }
                th { "Peak speed" } th { "of limit" } th { "Peak effort" } th { "of limit" }
            } }
            @for (joint, seen) in cell.joints.iter().zip(&overview.extremes) {
                tr {
                    th { (joint.name) }
                    td.over[seen.lowest < joint.hard.lower || seen.highest > joint.hard.upper] {
                        (range(seen.lowest, seen.highest, joint.unit()))
                    }
                    td { (range(joint.hard.lower, joint.hard.upper, joint.unit())) }
                    td { (speed(joint, seen.speed)) } (share(seen.speed, joint.hard.speed))
                    td { (amount(seen.effort, 0, joint.effort_unit())) } (share(seen.effort, joint.effort))
                }
            }
        }
    }
}

fn speed(joint: &Joint, value: f64) -> String {
    amount(value, 3, &format!("{}/s", joint.unit()))
}

fn share(value: f64, limit: f64) -> Markup {
    html! { td.over[value > limit] { @if limit.is_finite() { (amount(100.0 * value / limit, 0, "%")) } @else { "–" } } }
}

fn incident(report: &IncidentReport, episode: &Episode) -> Markup {
    let (cell, kind) = (&report.cell, episode.gravest.kind);
    let focus =
        episode.gravest.joint.filter(|&j| j < cell.joints.len()).unwrap_or_else(|| fastest(cell, episode));
    let concerned =
        |j: &usize| kind >= Kind::Shutdown || episode.violations.iter().any(|it| it.1 == Some(*j));
    html! {
        section.incident id={ "incident-" (episode.number) } {
            h2 { span.tag.(kind.tone()) { "Incident " (episode.number) } " " (words::headline(report.subject, kind)) }
            (account(report, episode))
            (entries(&episode.timeline, Some(episode.gravest.t)))
            @if let Some(stop) = stop(report, episode) { (stop_table(cell, &stop)) }
            @if let Some(view) = view::playing(cell, episode.moments.iter().map(|it| (it.t - episode.gravest.t, it.pose()))) {
                h3 { "The arm" }
                (view)
            }
            @if has_safeguards(report) {
                h3 { "The safeguards" }
                @if let Some(signals) = safeguards::signals(cell, episode) { (signals) }
                figure.halves { @for plot in Figures::slowing(cell, episode, focus) { (plot) } }
            }
            @if let Some(clearance) = Figures::clearance(cell, episode, focus) {
                h3 { "Zones and clearance" }
                figure.halves { (clearance) @if let Some(plan) = plan(cell, episode) { (plan) } }
            }
            h3 { (cell.joints[focus].name) }
            figure.halves { @for plot in Figures::in_full(cell, episode, focus) { (plot) } }
            p.note { "Orange marks are the joint's bad or late setpoints. Commands that leave a plot are cut off." }
            @for j in (0..cell.joints.len()).filter(|&j| j != focus).filter(concerned) {
                h4 { (cell.joints[j].name) }
                figure.thirds { @for plot in Figures::in_brief(cell, episode, j) { (plot) } }
            }
        }
    }
}

/// The joint that came nearest to its speed limit, for an incident that names none.
fn fastest(cell: &Cell, episode: &Episode) -> usize {
    let share = |j: usize| {
        let speeds = episode.moments.iter().map(|moment| moment.joints[j].speed.abs());
        speeds.fold(0.0, f64::max) / cell.joints[j].hard.speed
    };
    (0..cell.joints.len()).max_by(|&a, &b| share(a).total_cmp(&share(b))).unwrap_or(0)
}

fn stop_table(cell: &Cell, stop: &Stop) -> Markup {
    html! {
        h3 { "The stop" }
        table.numbers.stop {
            caption {
                "From the decision until the speed stays below " (100.0 * STILL) " % of the hard limit. "
                "The verified stop is the one that the guard had checked beforehand. The tool's distance is along "
                "its path; it ended " (amount(stop.tool_shift, 3, "m")) " from where it was."
            }
            thead { tr {
                th { "Joint" } th { "Speed at the decision" } th { "Time" } th { "Distance" }
                th { "Verified stop" } th { "Peak effort" } th { "of limit" }
            } }
            @for (joint, it) in cell.joints.iter().zip(&stop.joints) {
                tr {
                    th { (joint.name) @if it.modelled { small { " (not measured: from the model)" } } }
                    td { (speed(joint, it.speed)) } td { (amount(it.time, 3, "s")) }
                    td { (amount(it.distance, 4, joint.unit())) } td { (amount(it.verified, 4, joint.unit())) }
                    td { (amount(it.peak_effort, 0, joint.effort_unit())) } (share(it.peak_effort, joint.effort))
                }
            }
            tr.tool {
                th { "The tool" } td { (amount(stop.tool_speed, 3, "m/s")) } td { (amount(stop.time, 3, "s")) }
                td { (amount(stop.tool_path, 4, "m")) } td colspan="3" {}
            }
        }
    }
}

/// A timeline, with each entry's time from `origin` too if there is one.
fn entries(timeline: &Timeline, origin: Option<f64>) -> Markup {
    let row = |entry: &Entry| {
        html! { tr { @if let Some(origin) = origin { td { (amount(1e3 * (entry.t - origin), 0, "ms")) } } (cells(entry)) } }
    };
    html! {
        table.entries {
            thead { tr { @if origin.is_some() { th { "Offset" } } th { "Time" } th { "Kind" } th { "What happened" } } }
            @for entry in &timeline.first { (row(entry)) }
            @if timeline.left_out > 0 {
                tr.gap { td colspan="4" { (timeline.left_out) " entries are left out here" } }
            }
            @for entry in &timeline.latest { (row(entry)) }
        }
    }
}

fn cells(entry: &Entry) -> Markup {
    let (tone, label) = (entry.kind.tone(), entry.kind.label());
    html! { td { (amount(entry.t, 3, "s")) } td.kind { span.tag.(tone) { (label) } } td.text { (entry.text) } }
}
