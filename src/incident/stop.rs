//! How long a controlled shutdown or a protective stop took and how far the arm went, by the drives' own measurements.

use armwarden_config::Cell;

use super::episode::Episode;
use super::moment::{Moment, UNKNOWN, distance};
use super::timeline::Kind;

/// A joint below this share of its hard speed limit counts as still.
pub const STILL: f64 = 0.005;

/// A stop, from the decision to make it.
pub struct Stop {
    pub joints: Vec<JointStop>,
    /// Until the last joint was still, in seconds. Unknown if one was not seen to be.
    pub time: f64,
    /// The tool's speed at the decision, the length of its path, and how far from the start it ended.
    pub tool_speed: f64,
    pub tool_path: f64,
    pub tool_shift: f64,
}

pub struct JointStop {
    /// At the decision.
    pub speed: f64,
    pub time: f64,
    /// From its position at the decision to its last, and to where the verified stop was to end.
    pub distance: f64,
    pub verified: f64,
    pub peak_effort: f64,
    /// Its drive did not report throughout, so the drive's model stands in.
    pub modelled: bool,
}

impl Stop {
    /// None unless the episode has a shutdown or is a protective stop, and has a cycle after that.
    pub fn of(cell: &Cell, episode: &Episode) -> Option<Self> {
        let protective = Some(&episode.gravest).filter(|entry| entry.kind == Kind::ProtectiveStop);
        let (decided, all) = (episode.shutdown.as_ref().or(protective)?.t, &episode.moments);
        let from = all.iter().position(|moment| moment.t >= decided)?;
        let to = (from..all.len()).find(|&at| !all[at].stopping).unwrap_or(all.len() - 1);
        let (first, last) = (&all[from], &all[to]);
        let before = |at: usize| &all[at.saturating_sub(1)];

        let joint = |j: usize| {
            let still = |at: usize| all[at].speed(before(at), j).abs() < STILL * cell.joints[j].hard.speed;
            let still_from = (from..=to).rev().take_while(|&at| still(at)).last();
            let signals = || all[from..=to].iter().map(|moment| &moment.joints[j]);
            JointStop {
                speed: first.speed(before(from), j),
                time: still_from.map_or(UNKNOWN, |at| all[at].t - first.t),
                distance: last.joints[j].place() - first.joints[j].place(),
                verified: first.joints[j].stop - first.joints[j].place(),
                peak_effort: signals().map(|signals| signals.effort.abs()).fold(UNKNOWN, f64::max),
                modelled: signals().any(|signals| signals.position.is_nan()),
            }
        };
        let joints: Vec<_> = (0..cell.joints.len()).map(joint).collect();
        let times = || joints.iter().map(|joint| joint.time);
        let time = if times().any(f64::is_nan) { UNKNOWN } else { times().fold(0.0, f64::max) };

        // The noise of the encoders would add to the path for as long as the arm stands.
        let moving = |moment: &&Moment| time.is_nan() || moment.t - first.t <= time;
        let path: Vec<_> = all[from..=to].iter().take_while(moving).map(|moment| moment.tool(cell)).collect();
        Some(Self {
            time,
            tool_speed: first.tool_speed(cell, before(from)),
            tool_path: path.windows(2).fold(0.0, |sum, step| sum + distance(step[0], step[1])),
            tool_shift: distance(first.tool(cell), *path.last()?),
            joints,
        })
    }
}
