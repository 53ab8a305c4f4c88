//! The check of a whole trajectory, and its retiming. It is for the planner's thread, and allocates.

use armwarden_dynamics::{Interval, Joints, Motion, Motions, parts, per_joint};
use armwarden_kernel::{Conditions, Joint, Loads, RecoveryAllowance, StopStart, VerifiedStop, Vibration};
use itertools::izip;

use super::player::{Player, Spline, length};
use super::waypoints::{self, Waypoint};
use super::{ControlPoint, Rejection, STEP, retiming};
use crate::range_ends::reachable;
use crate::{Rule, Rules, Violation};

/// A planner starts from the measured pose, and the arm from the sent one. The difference fades in these seconds.
const FADE_TIME: f64 = 0.5;
/// Stops are checked only once in each step, so with speeds that are greater by this factor.
const SPEED_MARGIN: f64 = 1.04;
/// Where a stop fails, these shares of the pace are tried. The first that passes is kept, less a little.
const SLOWER: [f64; 8] = [0.9, 0.8, 0.68, 0.55, 0.4, 0.28, 0.18, 0.1];
const SLOWER_MARGIN: f64 = 0.95;
/// Slowing one stretch changes those around it, so the check is repeated up to this often.
const ROUNDS: usize = 12;
/// A stretch that needs a lower pace than this cannot be passed.
const LEAST_PACE: f64 = 0.002;

/// A violation, and how many of the planner's seconds from the start it is.
type Failure = (f64, Violation);

/// A trajectory that has passed its check.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(super) points: Vec<ControlPoint>,
    /// The planner's time at its start.
    pub(super) from: f64,
    /// The real seconds that it takes, if nothing else slows it.
    pub seconds: f64,
}

impl Plan {
    /// Check `waypoints` for an arm that rests at `start` and carries one of these `loads`.
    ///
    /// They begin there. If the first is later than zero, the way to it is part of the trajectory.
    pub fn new(
        rules: &Rules,
        waypoints: &[Waypoint],
        start: &Joints,
        loads: Loads,
    ) -> Result<Self, Rejection> {
        let later;
        let waypoints = match waypoints.first() {
            Some(first) if first.t == 0.0 => {
                let is_near =
                    izip!(0.., &rules.kernel.joints, first.q, start).try_for_each(|(j, joint, q, start)| {
                        Rule::Start.at_most(j, q - start, joint.following_error)
                    });
                is_near.map(|()| waypoints).map_err(|violation| Rejection { t: 0.0, violation })?
            }
            _ => {
                later = [&[Waypoint::rest(0.0, *start)], waypoints].concat();
                &later
            }
        };
        waypoints::check(&rules.kernel, waypoints, start)?;
        Self::of(rules, waypoints, start, loads)
    }

    /// The same for `waypoints` that were planned while the arm still moved, and have passed [`new`](Self::new) from
    /// that `earlier` pose. It leaves out those that the arm has gone by since.
    pub(super) fn joining(
        rules: &Rules,
        waypoints: &[Waypoint],
        earlier: &Joints,
        start: &Joints,
        loads: Loads,
    ) -> Result<Self, Rejection> {
        Self::of(rules, &waypoints::joined(&rules.kernel, waypoints, earlier, start), start, loads)
    }

    fn of(rules: &Rules, waypoints: &[Waypoint], start: &Joints, loads: Loads) -> Result<Self, Rejection> {
        let (path, from) = (path(rules, waypoints, start), waypoints.first().map_or(0.0, |first| first.t));
        let reject = |(t, violation): Failure| Rejection { t: (from + t).max(0.0), violation };
        let averaged = retiming::averaged(&rules.trajectories, &path);
        check_job(rules, &path, &averaged).map_err(reject)?;

        let (mut points, mut round) = (retiming::on_path(rules, &path, &averaged), 0);
        loop {
            retiming::limit_paces(&rules.trajectories, &mut points);
            round += 1;
            match Rehearsal::new(rules, loads, start).play(&mut points).map_err(reject)? {
                (seconds, None) => return Ok(Self { points, from, seconds }),
                (_, Some(failure)) if round == ROUNDS => return Err(reject(failure)),
                _ => {}
            }
        }
    }
}

/// The job's range of `joint`, and as far beyond it as the joint is at the `start`.
pub(super) fn job_range(joint: &Joint, start: f64) -> Interval {
    Interval { lower: joint.job.lower, upper: joint.job.upper }.hull(Interval::at(start))
}

/// The nearest position to `q` that `joint` is sent to from there.
pub(super) fn in_range(joint: &Joint, start: f64, q: f64) -> f64 {
    let range = job_range(joint, start);
    reachable(joint, start, q.max(range.lower).min(range.upper))
}

/// The positions of the control points. Both ends are doubled, so that the spline rests on them.
fn path(rules: &Rules, waypoints: &[Waypoint], start: &Joints) -> Vec<Joints> {
    let mut path = waypoints::sample(&rules.kernel, waypoints);
    let offset: Joints = std::array::from_fn(|j| start[j] - path.first().map_or(0.0, |first| first[j]));
    let fading = ((FADE_TIME / STEP) as usize).min(path.len().saturating_sub(1)).max(1);
    for (index, pose) in path.iter_mut().enumerate() {
        let left = (1.0 - index as f64 / fading as f64).max(0.0);
        for (joint, q, offset, &start) in izip!(&rules.kernel.joints, pose, offset, start) {
            let (faded, range) = (*q + offset * left * left * (3.0 - 2.0 * left), job_range(joint, start));
            // A spline may swing a little past a waypoint that is at the very end of a range.
            let is_near = range.widened(joint.following_error).hull(Interval::at(faded))
                == range.widened(joint.following_error);
            *q = if is_near { in_range(joint, start, faded) } else { faded };
        }
    }
    let end = path.last().copied().unwrap_or(*start);
    path.insert(0, *start);
    path.push(end);
    path
}

/// Holds the path to the job's ranges and its learned thresholds.
fn check_job(rules: &Rules, path: &[Joints], averaged: &[Joints]) -> Result<(), Failure> {
    let start = &path[0];
    let mut off_path = rules.job.as_ref().and_then(|job| job.off_path(start));
    izip!(0.., &path[1..], averaged.array_windows()).try_for_each(|(index, q, [before, now, after])| {
        let in_range = izip!(0.., &rules.kernel.joints, q, start)
            .try_for_each(|(j, joint, &q, &start)| Rule::Position.within(j, q, job_range(joint, start)));
        let in_job = rules.job.as_ref().map_or(Ok(()), |job| {
            off_path = off_path.filter(|_| job.off_path(q).is_some());
            job.check_pose(q, off_path)?;
            let v = std::array::from_fn(|j| (after[j] - before[j]) / (2.0 * STEP));
            let a = std::array::from_fn(|j| (after[j] - 2.0 * now[j] + before[j]) / (STEP * STEP));
            let model = rules.job_model().filter(|_| off_path.is_none());
            model.map_or(Ok(()), |model| job.check_effort(&model.inverse(q, &v, &a)))
        });
        in_range.and(in_job).map_err(|violation| (f64::from(index) * STEP, violation))
    })
}

/// A trajectory played with no arm, and with its stops verified as the kernel will.
struct Rehearsal<'a> {
    rules: &'a Rules,
    loads: Loads,
    allowance: RecoveryAllowance,
    vibration: Vibration,
}

impl<'a> Rehearsal<'a> {
    fn new(rules: &'a Rules, loads: Loads, start: &Joints) -> Self {
        let mut allowance = RecoveryAllowance::default();
        // If the arm may not start there, the kernel has said so.
        _ = allowance.start_at(&rules.kernel, (loads, Default::default()), start);
        Self { rules, loads, allowance, vibration: Vibration::default() }
    }

    /// Lower the paces of `points` wherever a stop fails. Gives the real seconds that it took, and the last such
    /// failure. It is an error if no pace will do.
    fn play(mut self, points: &mut [ControlPoint]) -> Result<(f64, Option<Failure>), Failure> {
        let (dynamics, settings, played) = (&self.rules.trajectories, &self.rules.kernel, points.to_vec());
        let spline = Spline { points: &played, first: 0 };
        let (mut player, mut paces) = (Player::new(dynamics, spline), vec![0.0_f64; points.len()]);
        let (mut seconds, mut failure, mut checked) = (0.0, None, (0.0, 0.0));
        while player.time < length(points.len()) || !player.rests() {
            player.step(dynamics, spline, 1.0, f64::INFINITY);
            seconds += settings.cycle;
            let index = (Spline::index(player.time) + 1).min(points.len() - 1);
            paces[index] = paces[index].max(player.pace);
            // A crawl is checked by its way, and at least a few times in each moving average.
            let (waited, t) =
                ((seconds - checked.0, player.time - checked.1), player.earliest().midpoint(player.time));
            let is_due = waited.1 >= 0.99 * STEP
                || waited.0 >= (2.0 * STEP).max(0.25 * dynamics.smoothing)
                || player.rests();
            checked = if is_due { (seconds, player.time) } else { checked };
            let slowing =
                if is_due { self.slowing(&player.motion).map_err(|violation| (t, violation))? } else { None };
            let Some((violation, share)) = slowing.or_else(|| self.roughness(&player.motion)) else {
                continue;
            };
            let stretch = Spline::index(player.earliest()).min(index)..=index;
            for (point, pace, planned) in
                izip!(&mut points[stretch.clone()], &paces[stretch.clone()], &played[stretch])
            {
                // At either end the arm rests whatever the pace, and no pace was played on the first point.
                point.pace = point.pace.min(share * if *pace > 0.0 { *pace } else { planned.pace });
                if matches!(violation.rule, Rule::Effort | Rule::StopEffort) {
                    point.acceleration = point.acceleration.min(planned.acceleration * share * share);
                }
                if point.pace < LEAST_PACE {
                    return Err((t, violation));
                }
            }
            failure = Some((t, violation));
        }
        Ok((seconds, failure))
    }

    /// Why the stop from `motion` fails, if it does, and the share of its pace at which it passes. It is an error if the
    /// arm cannot even stand there.
    fn slowing(&mut self, motion: &Motions) -> Result<Option<(Violation, f64)>, Violation> {
        self.allowance.close_in(
            &self.rules.kernel,
            (self.loads, Default::default()),
            &motion.map(|motion| motion.q),
        );
        let Err(violation) = self.verify(motion, 1.0) else { return Ok(None) };
        self.verify(motion, 0.0)?;
        let share = SLOWER.into_iter().find(|&share| self.verify(motion, share).is_ok());
        Ok(Some((violation, SLOWER_MARGIN * share.unwrap_or(0.05))))
    }

    /// The same for an acceleration that the kernel would not send. Paces are planned in whole steps, which can
    /// miss a path that turns or ends within one.
    fn roughness(&self, motion: &Motions) -> Option<(Violation, f64)> {
        let verdict = izip!(0.., &self.rules.kernel.joints, motion).try_for_each(|(j, joint, motion)| {
            Rule::Acceleration.at_most(j, motion.a, joint.top_acceleration())
        });
        verdict.err().map(|violation| (violation, SLOWER[1]))
    }

    /// The stop from `motion`, at this `share` of its pace.
    fn verify(&self, motion: &Motions, share: f64) -> Result<(), Violation> {
        let (settings, [q, v, a]) = (&self.rules.kernel, parts(motion));
        let motion = per_joint(izip!(&settings.joints, q, v, a).map(|(joint, q, v, a)| {
            // The speed limit itself is the player's to keep, and a margin must not take a joint past it.
            let spare = joint.top_speed() - a * a / (2.0 * joint.braking().jerk);
            let speed = (SPEED_MARGIN * v.abs()).min(spare.max(v.abs()));
            Motion { q, v: share * speed.copysign(v), a: share * share * a }
        }));
        let conditions = Conditions {
            loads: self.loads,
            reduced: false,
            ..self.rules.conditions(&self.allowance, &self.vibration)
        };
        let start = StopStart::of_positions(settings, motion);
        VerifiedStop::verify(settings, &conditions, &start).map(drop).map_err(Violation::from)
    }
}
