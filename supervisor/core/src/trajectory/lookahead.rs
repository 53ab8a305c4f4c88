//! Keeps a trajectory short of the zones that are switched on. Its check could not know of those.

use armwarden_dynamics::Joints;
use armwarden_dynamics::geometry::Clearance;
use armwarden_kernel::IndexSet;
use serde::{Deserialize, Serialize};

use super::player::{Player, Spline};
use crate::Rules;
use crate::targets::nearest;

/// The most that it moves along the path in a cycle, in the planner's seconds, so that it steps over no zone.
const STRIDE: f64 = 0.03;
/// An arm that is in a zone already may go this many metres deeper, so that rounding does not keep it from backing out.
const SLACK: f64 = 0.01;

/// A place on the path that is further ahead than the arm needs to stop.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Lookahead {
    /// In the planner's seconds.
    time: f64,
    /// The zones that were on while it came there.
    zones: IndexSet,
    /// The zone that it has run into. It stays there until that is switched off.
    pub zone: Option<usize>,
}

impl Lookahead {
    /// Go one cycle, for an arm that has been `sent` to a pose while these `zones` are on.
    pub fn step(&mut self, rules: &Rules, zones: IndexSet, spline: Spline, player: &Player, sent: &Joints) {
        if std::mem::replace(&mut self.zones, zones) != zones || zones.is_empty() {
            (self.time, self.zone) = (player.time, None);
        }
        if self.zone.is_none() {
            // On a straight path a stop takes half of this.
            let ahead = player.time + player.pace * rules.trajectories.stopping_time(&player.motion);
            self.time = ahead.min(self.time + STRIDE).max(self.time).min(spline.end());
        }
        let is_switched = |it: &Clearance| !(it.obstacle.zone() & zones).is_empty();
        let within = |pose: &Joints| nearest(rules, zones, pose, is_switched);
        let found = (!zones.is_empty()).then(|| within(&spline.position(self.time))).flatten();
        let found = found.filter(|ahead| within(sent).is_none_or(|now| ahead.metres < now.metres - SLACK));
        self.zone = found.and_then(|it| it.obstacle.zone().iter().next());
    }
}
