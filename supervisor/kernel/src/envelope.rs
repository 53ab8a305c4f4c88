//! The positions that each joint may take. An arm that starts outside its range may move inward, and the envelope
//! closes in behind it.

use armwarden_dynamics::{Interval, Joints, MAX_JOINTS, per_joint};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::Joint;

/// The share of the following error that rounding and estimation may use at the end of a range.
const SLACK: f64 = 0.1;

/// Where one joint belongs.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// Where it may be sent.
    pub nominal: Interval,
    /// Where it may be found when its drive is enabled again. An arm that was parked at the very end of the nominal
    /// range is found a little outside; with this bound, many restarts cannot add that up.
    pub restart: Interval,
    /// How far behind a joint that is outside the envelope closes in.
    pub slack: f64,
}

impl Range {
    /// The machine's range less the position's uncertainty and the following error. No lag adds to those, since a lag
    /// never takes a joint past its commands. A restart may use half of the following error.
    pub fn hard(joint: &Joint) -> Self {
        let (range, error) = (joint.hard.range().widened(-joint.position_uncertainty), joint.following_error);
        Self { nominal: range.widened(-error), restart: range.widened(-0.5 * error), slack: SLACK * error }
    }
}

/// Each joint's nominal range, and what it is still allowed beyond that for where it started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Envelope(pub [Interval; MAX_JOINTS]);

impl Envelope {
    /// For an arm that the operator has left at `pose`, wherever that is.
    pub fn around(ranges: impl Iterator<Item = Range>, pose: &Joints) -> Self {
        let mut envelope = Self([Interval::default().widened(f64::INFINITY); MAX_JOINTS]);
        envelope.close_in(ranges, pose);
        envelope
    }

    /// Make room for an arm that is enabled again at `pose`, as far as a restart may.
    pub fn restart(&mut self, ranges: impl Iterator<Item = Range> + Clone, pose: &Joints) {
        self.0 = per_joint(izip!(self.0, ranges.clone()).map(|(allowed, range)| allowed.hull(range.restart)));
        self.close_in(ranges, pose);
    }

    /// Give up what an arm at `pose` no longer needs.
    pub fn close_in(&mut self, ranges: impl Iterator<Item = Range>, pose: &Joints) {
        for (allowed, range, &q) in izip!(&mut self.0, ranges, pose) {
            let here = Interval::at(q);
            let needed = here.hull(range.nominal).hull(here.widened(range.slack).intersection(range.restart));
            *allowed = allowed.intersection(needed);
        }
    }
}
