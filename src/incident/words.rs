//! Outcomes and numbers as the page says them.

use super::Subject;
use super::episode::Episode;
use super::stop::Stop;
use super::timeline::Kind;
use crate::page::number;

/// The outcome of a run or of an incident, from the gravest kind of entry in it.
pub fn headline(subject: Subject, gravest: Kind) -> &'static str {
    match (subject, gravest) {
        (_, Kind::Contact) => "The moving arm touched a person",
        (_, Kind::Breach) => "The arm broke a hard limit",
        (Subject::Log, Kind::Shutdown) => "The supervisor would shut the arm down",
        (Subject::Log, Kind::Alarm | Kind::Violation) => "The supervisor would refuse setpoints",
        (Subject::Log, _) => "No violation was found",
        (Subject::Unguarded, _) => "The unguarded arm stayed within its hard limits",
        (_, Kind::Shutdown) => "The supervisor shut the arm down",
        (_, Kind::Alarm) => "The supervisor raised an alarm, with no shutdown",
        (_, Kind::Violation) => "The supervisor refused setpoints, with no shutdown",
        (_, Kind::Late) => "The supervisor bridged late setpoints",
        (_, Kind::ProtectiveStop) => "A safeguard stopped the arm, with no shutdown",
        _ => "No incident",
    }
}

/// What set an incident off.
pub fn cause(episode: &Episode) -> String {
    format!("At {:.3} s: {}.", episode.gravest.t, episode.gravest.text)
}

/// How a stop ended.
pub fn outcome(stop: &Stop) -> String {
    let (time, path, speed) = (number(stop.time, 2), number(stop.tool_path, 3), number(stop.tool_speed, 2));
    let basis = match stop.joints.iter().any(|joint| joint.modelled) {
        true => " Not every drive reported, so this rests in part on the drives' model.",
        false => "",
    };
    if stop.time.is_nan() {
        format!(
            "The record does not show the arm at rest. The tool went at least {path} m, from {speed} m/s.{basis}"
        )
    } else if stop.time == 0.0 {
        format!("The arm was already at rest.{basis}")
    } else {
        format!(
            "The arm was at rest {time} s after the decision. The tool went {path} m, from {speed} m/s.{basis}"
        )
    }
}
