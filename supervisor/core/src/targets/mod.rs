//! Targets: where the arm is to be now, from teleoperation or a learned policy. They need keep no limit.
//!
//! The motion behind them is estimated and extrapolated, so that the arm does not trail. What is aimed at stays within
//! the job's range and clear of the zones, and the motion limiter follows it within the job's limits.

mod estimate;
mod profiles;
mod standoff;

use armwarden_canbridge::family::Profile;
use armwarden_dynamics::{Interval, JointKind, Joints, MAX_JOINTS, Motion, per_joint};
use armwarden_kernel::{Joint, Kernel};
use arrayvec::ArrayVec;
use itertools::izip;
use serde::{Deserialize, Serialize};

use self::estimate::Estimate;
use self::profiles::Profiles;
use self::standoff::Standoff;
pub(crate) use self::standoff::nearest;
use crate::path::{Aim, Pace};
use crate::{CellSettings, Rule, Rules, Violation, point_speed};

/// The most future targets that are kept.
pub const LONGEST_CHUNK: usize = 128;

/// A target may be off the motion so far by this much noise, in rad, and by what this acceleration adds since the one
/// before, in rad/s². A hand that shakes a leader arm has about 40.
const NOISE: f64 = 0.08;
const HAND_ACCELERATION: f64 = 60.0;
/// But never by more than this, in rad, however long ago the last good one was.
const LONGEST_JUMP: f64 = 0.5;
/// A sliding joint gets so many metres for each of those radians.
const METRES_PER_RADIAN: f64 = 0.4;
/// Where the tool's speed is limited, the joints share it as they would to close their gaps in these seconds.
const CLOSING_TIME: f64 = 0.1;
/// A joint that is this share of its stopping distance behind its target gets no more than the least of its motion.
const OUTRUN: f64 = 0.6;
const LEAST_FEED_FORWARD: f64 = 0.2;
/// The planner's clock is matched to ours by its quickest target. That is forgotten at this many seconds a second.
const CLOCK_DRIFT: f64 = 0.01;

/// A pose, and when it holds on the planner's clock, in s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub t: f64,
    pub q: Joints,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TargetFollower {
    /// The seconds since the stream began, and what to add for the planner's time, once a target has come.
    clock: f64,
    offset: Option<f64>,
    estimate: Estimate,
    /// The good targets that are yet to fall due, in order.
    future: ArrayVec<Target, LONGEST_CHUNK>,
    /// Those of the next chunk, which are judged with its first.
    staged: ArrayVec<Target, LONGEST_CHUNK>,
    /// The time of the latest target, good or bad.
    heard: f64,
    standoff: Standoff,
    /// How many radii off the learned paths the arm started, until a target is on them.
    off_path: Option<f64>,
    /// The first target was far from the arm, which has yet to catch up.
    is_approaching: bool,
    /// The planner has cancelled, and has sent no good target since.
    is_cancelled: bool,
    profiles: Profiles,
}

impl TargetFollower {
    /// Begin a stream, with the arm at rest at `pose`.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        self.future.clear();
        self.staged.clear();
        (self.clock, self.offset, self.is_approaching, self.is_cancelled, self.profiles) = Default::default();
        (self.estimate, self.standoff) =
            (Estimate::rest(Target { t: 0.0, q: *pose }), Standoff::at(rules, pose));
        self.off_path = rules.job.as_ref().and_then(|job| job.off_path(pose));
    }

    /// Our own seconds since then, for a planner that states no time.
    pub fn clock(&self) -> f64 {
        self.clock
    }

    /// Keep a future target for the chunk that the next [`receive`](Self::receive) begins.
    pub fn stage(&mut self, target: Target) {
        _ = self.staged.try_push(target);
    }

    /// That chunk has been refused.
    pub fn discard_staged(&mut self) {
        self.staged.clear();
    }

    /// Brake, and wait for the next target.
    pub fn cancel(&mut self) {
        self.is_cancelled = true;
    }

    /// Take in the `target` for now and those that are staged, if all are good. They replace any future ones.
    pub fn receive(&mut self, cell: &CellSettings, rules: &Rules, target: Target) -> Result<(), Violation> {
        let verdict = self.check(cell, rules, &target);
        (self.heard, self.profiles) = (target.t, Profiles::default());
        if verdict.is_ok() {
            let offset = target.t - self.clock;
            match self.offset.replace(self.offset.map_or(offset, |known| known.max(offset))) {
                Some(_) => self.estimate.update(target),
                None => {
                    (self.estimate, self.is_approaching) =
                        (Estimate::rest(target), cell.planner.approach_speed.is_some())
                }
            }
            self.future.clone_from(&self.staged);
            self.is_cancelled = false;
        }
        self.staged.clear();
        verdict
    }

    /// Take in the moves of profile position, for an arm that has been `sent` to a pose. Gives a verdict if there is news.
    ///
    /// The axes get their set-points one by one, so the learned job is held against the arm's way and not its goal.
    pub fn receive_profiles(
        &mut self,
        cell: &CellSettings,
        rules: &Rules,
        profiles: &[Option<Profile>; MAX_JOINTS],
        sent: &Joints,
    ) -> Option<Result<(), Violation>> {
        let goal = self.profiles.take(cell, profiles, self.estimate.last().q);
        let q = goal.and_then(Result::ok).unwrap_or(*self.latest());
        (self.estimate, self.offset) = (Estimate::rest(Target { t: 0.0, q }), None);
        self.check_job(rules, sent).err().map(Err).or(goal.map(|goal| goal.map(drop)))
    }

    fn check(&mut self, cell: &CellSettings, rules: &Rules, target: &Target) -> Result<(), Violation> {
        let (mut last, mut speeds) = (*self.estimate.last(), self.estimate.speeds());
        if self.offset.is_some() {
            // A master that repeats its targets has news less often than it is heard.
            let since = (target.t - self.heard).max(self.estimate.interval().min(target.t - last.t));
            check_jump(cell, &last, &speeds, target, since)?;
        } else if cell.planner.approach_speed.is_none() {
            check_jump(cell, &Target { t: target.t, ..last }, &speeds, target, 0.0)
                .map_err(|violation| Violation { rule: Rule::Start, ..violation })?;
        }
        self.check_job(rules, &target.q)?;
        last = *target;
        for index in 0..self.staged.len() {
            let next = self.staged[index];
            check_jump(cell, &last, &speeds, &next, next.t - last.t)?;
            Rule::Jump.within(0, next.t - last.t, Interval { lower: 1e-4, upper: f64::MAX })?;
            self.check_job(rules, &next.q)?;
            (speeds, last) = (slope(&last, &next), next);
        }
        Ok(())
    }

    fn check_job(&mut self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        let Some(job) = &rules.job else { return Ok(()) };
        // A planner's idea of the pose differs from ours by some counts.
        job.check_pose(q, self.off_path.map(|radii| radii + crate::plausibility::PATH_SLACK))?;
        self.off_path = self.off_path.filter(|_| job.off_path(q).is_some());
        Ok(())
    }

    /// The latest good target.
    pub fn latest(&self) -> &Joints {
        &self.estimate.last().q
    }

    /// What to aim at in this cycle, at no more than this `scale` of the job's speeds.
    pub fn step(&mut self, cell: &CellSettings, rules: &Rules, kernel: &Kernel, scale: f64) -> Aim {
        let (joints, dt, sent) =
            (&rules.kernel.joints, rules.kernel.cycle, &kernel.sent().map(|motion| motion.q));
        self.standoff.switch(rules, kernel.safeguards().zones, sent);
        self.clock += dt;
        self.offset = self.offset.map(|offset| offset - CLOCK_DRIFT * dt);
        let now = self.offset.map_or(0.0, |offset| self.clock + offset);
        let due = self.future.partition_point(|target| target.t <= now);
        self.future.drain(..due).for_each(|target| self.estimate.update(target));
        if due > 0 && self.future.is_empty() {
            self.estimate.end_chunk();
        }
        let estimated = self.estimate.at(now, &self.future);
        let target =
            per_joint(izip!(joints, estimated, sent).map(|(joint, it, &sent)| damped(joint, it, sent)));
        let motion = self.standoff.step(rules, &target);

        let is_far =
            |(joint, target, sent): (&Joint, Motion, &f64)| (target.q - sent).abs() > joint.following_error;
        self.is_approaching &= izip!(joints, target, sent).any(is_far);
        let slow = cell.planner.approach_speed.filter(|_| self.is_approaching).unwrap_or(f64::INFINITY);
        // All joints are slowed alike, so that the arm stays on the way to its target.
        let wanted = per_joint(izip!(motion, sent).map(|(aim, sent)| aim.v + (aim.q - sent) / CLOSING_TIME));
        let mut factor = point_speed::factor(&rules.kernel, kernel.safeguards(), sent, &wanted);
        let share = if self.is_cancelled { 0.0 } else { rules.speed_override.min(scale) };
        if share < 1.0 || slow.is_finite() {
            let each = izip!(joints, wanted).map(|(joint, v)| slow.min(share * joint.job.speed) / v.abs());
            factor = each.fold(factor, f64::min);
        }
        let (speeds, accelerations) = self.profiles.limits(cell);
        let speeds = per_joint(
            izip!(joints, wanted, speeds)
                .map(|(joint, v, most)| (factor * v.abs()).min(slow).min(share * joint.job.speed.min(most))),
        );
        Aim { motion, is_exact: false, pace: Pace::Job { speeds, accelerations } }
    }
}

/// The `target`, with less of its speed and acceleration the further `joint` is behind it. A hand that has outrun the
/// arm also stops harder than the arm can, which would overshoot if it had matched its speed.
fn damped(joint: &Joint, target: Motion, sent: f64) -> Motion {
    let stopping_distance = 0.5 * joint.job.speed.powi(2) / joint.job.acceleration;
    let share = (1.0 - (target.q - sent).abs() / (OUTRUN * stopping_distance)).max(LEAST_FEED_FORWARD);
    Motion { q: target.q, v: share * target.v, a: share * target.a }
}

/// Passes a `target` that could follow the `last` good one, at which the joints had these `speeds`. The one before
/// it, good or bad, came so many seconds `since`.
fn check_jump(
    cell: &CellSettings,
    last: &Target,
    speeds: &Joints,
    target: &Target,
    since: f64,
) -> Result<(), Violation> {
    let seconds = (target.t - last.t).max(0.0);
    izip!(0.., &cell.joints, last.q, speeds, target.q).try_for_each(|(j, joint, last, &v, q)| {
        let unit = if joint.kind == JointKind::Revolute { 1.0 } else { METRES_PER_RADIAN };
        // While bad targets hid it, the motion is taken to have changed by twice what the arm's can.
        let hidden = joint.job.acceleration * (seconds * seconds - since * since).max(0.0);
        let allowed =
            (unit * (NOISE + 0.5 * HAND_ACCELERATION * since * since) + hidden).min(unit * LONGEST_JUMP);
        // It may have stopped, or gone on for as long as the bad ones can have lasted.
        let went_on = Motion { q: last, v, a: 0.0 }
            .after(seconds.min(since * f64::from(cell.guard.stop_after)).min(0.5), 0.0)
            .q;
        Rule::Jump.at_most(j, (last.min(went_on) - q).max(q - last.max(went_on)).max(0.0), allowed)
    })
}

fn slope(from: &Target, to: &Target) -> Joints {
    std::array::from_fn(|j| (to.q[j] - from.q[j]) / (to.t - from.t))
}
