//! Keeps a trajectory short of the zones that are switched on. Its check could not know of those.

use armwarden_dynamics::Joints;
use armwarden_dynamics::geometry::Obstacle;
use armwarden_kernel::IndexSet;
use serde::{Deserialize, Serialize};

use super::player::{Player, Spline};
use crate::Rules;
use crate::targets::nearest;

/// A place on the path that is further ahead than the arm needs to stop.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Lookahead {
    /// In the planner's seconds.
    time: f64,
    /// The zone that it has run into. It stays there until that is switched off.
    pub zone: Option<usize>,
}

impl Lookahead {
    /// Go one cycle, for an arm that has been `sent` to a pose while these `zones` are on.
    pub fn step(&mut self, rules: &Rules, zones: IndexSet, spline: Spline, player: &Player, sent: &Joints) {
        if self.zone.is_none() {
            // On a straight path a stop takes half of this.
            let ahead = player.time + player.pace * rules.trajectories.stopping_time(&player.motion);
            self.time = ahead.max(self.time).min(spline.end());
        }
        let is_switched = |obstacle: Obstacle| !(obstacle.zone() & zones).is_empty();
        let within = |pose: &Joints| nearest(rules, zones, pose, is_switched);
        let found = (!zones.is_empty()).then(|| within(&spline.position(self.time))).flatten();
        // An arm that is in a zone already may back out.
        let found = found.filter(|ahead| within(sent).is_none_or(|now| ahead.metres < now.metres));
        self.zone = found.and_then(|it| it.obstacle.zone().iter().next());
    }
}
