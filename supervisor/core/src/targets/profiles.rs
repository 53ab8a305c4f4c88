//! A master's moves in profile position mode. Each is a target that may be far away, with limits of its own.

use std::num::NonZeroU32;

use armwarden_canbridge::family::Profile;
use armwarden_dynamics::{Interval, Joints, MAX_JOINTS, per_joint};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::settings::Joint;
use crate::{CellSettings, Rule, Violation};

/// What each axis was asked for last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Profiles([Option<Profile>; MAX_JOINTS]);

impl Profiles {
    /// The `goal` with the set-points that are new in `profiles`, if any are. One beyond the job's range spoils them all.
    pub fn take(
        &mut self,
        cell: &CellSettings,
        profiles: &[Option<Profile>; MAX_JOINTS],
        mut goal: Joints,
    ) -> Option<Result<Joints, Violation>> {
        let (earlier, mut verdict) = (std::mem::replace(&mut self.0, *profiles), None);
        for (j, joint, q, earlier, profile) in izip!(0.., &cell.joints, &mut goal, earlier, profiles) {
            let set_point = |profile: &Option<Profile>| profile.and_then(|it| it.goal);
            let Some(counts) = set_point(profile).filter(|&it| Some(it) != set_point(&earlier)) else {
                continue;
            };
            let range = Interval { lower: joint.job.lower, upper: joint.job.upper }.hull(Interval::at(*q));
            *q = joint.drive.position(counts, *q);
            let is_in_range = Rule::Position.within(j, *q, range.widened(joint.drive.following_error));
            verdict = Some(verdict.unwrap_or(Ok(())).and(is_in_range));
        }
        verdict.map(|verdict| verdict.map(|()| goal))
    }

    /// Each joint's greatest speed and acceleration, which are infinite where the master has set none.
    pub fn limits(&self, cell: &CellSettings) -> (Joints, Joints) {
        let each = |limit: fn(Profile) -> Option<NonZeroU32>| {
            let converted = |(joint, profile): (&Joint, Option<Profile>)| {
                profile
                    .and_then(limit)
                    .map_or(f64::INFINITY, |it| f64::from(it.get()) * joint.drive.speed(1).abs())
            };
            per_joint(cell.joints.iter().zip(self.0).map(converted))
        };
        (each(|it| it.speed), each(|it| it.acceleration))
    }
}
