//! The state of a cell's safeguards in one incident.

use armwarden_config::Cell;
use armwarden_supervisor::describe_level;
use maud::{Markup, html};

use super::episode::Episode;

/// Each input, switched zone and output at the incident's gravest entry. None if they are not known.
pub fn signals(cell: &Cell, episode: &Episode) -> Option<Markup> {
    let (all, now) = (&cell.safeguards, episode.at_gravest()?.safeguards.as_deref()?);
    Some(html! {
        dl.facts {
            @for (input, &level) in all.inputs.iter().zip(&now.inputs) {
                dt { "Input" } dd { (input.name) " " (describe_level(level)) }
            }
            @for zone in all.switched_zones().iter() {
                dt { "Zone" } dd { (cell.zone_name(zone)) @if now.zones.has(zone) { " is on" } @else { " is off" } }
            }
            @for (number, output) in all.outputs.iter().enumerate() {
                dt { "Output" } dd { (output.name) @if now.outputs.has(number) { " is high" } @else { " is low" } }
            }
            @if all.tracker.is_some() {
                dt { "Tracker" } dd { @if now.people.is_some() { "reports" } @else { "is lost" } }
            }
        }
    })
}
