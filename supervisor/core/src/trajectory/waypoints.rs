//! A planner's waypoints, and the path through them. It is for the planner's thread, and allocates.

use armwarden_dynamics::{Joints, per_joint};
use armwarden_kernel::Settings;
use itertools::izip;

use super::{Rejection, STEP};
use crate::{Rule, Violation};

/// The most waypoints of one trajectory.
pub const MOST_WAYPOINTS: usize = 100_000;
/// The most seconds of one.
const LONGEST_TRAJECTORY: f64 = 10_800.0;

/// The least seconds between two waypoints.
const SHORTEST_STEP: f64 = 1e-9;

/// A trajectory that is too fast is slowed. One that is more than this many times too fast was not planned for this
/// arm, or has a waypoint that is wrong.
const MOST_SLOWING: f64 = 3.0;
/// Positions may be rounded by this much, in rad or m.
const ROUNDING: f64 = 5e-4;
/// Waypoints without speeds that are at most these seconds apart are samples of a curve. Otherwise they are its corners.
const SAMPLED: f64 = 0.25;
/// The arm has gone by a waypoint if its way would have been at most this many times as long through it.
const MOST_DETOUR: f64 = 1.05;

/// One point of a trajectory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waypoint {
    /// The seconds from the start. They grow from each waypoint to the next.
    pub t: f64,
    /// The joints' positions.
    pub q: Joints,
    /// Their speeds, if stated.
    pub v: Option<Joints>,
    /// Their accelerations, if stated. They count only with speeds.
    pub a: Option<Joints>,
}

impl Waypoint {
    /// Says what is wrong with it as the next after the `earlier` ones, whatever the arm.
    pub fn can_follow(&self, earlier: &[Self]) -> Result<(), String> {
        let mut numbers = [Some(self.q), self.v, self.a].into_iter().flatten().flatten();
        let fields = |it: &Self| (it.v.is_some(), it.a.is_some());
        match earlier.last() {
            _ if earlier.len() >= MOST_WAYPOINTS => {
                Err(format!("a trajectory has at most {MOST_WAYPOINTS} waypoints"))
            }
            _ if !(0.0..=LONGEST_TRAJECTORY).contains(&self.t) => {
                Err(format!("`t` counts the seconds from the start, up to {LONGEST_TRAJECTORY}"))
            }
            _ if !numbers.all(f64::is_finite) => Err("a number is not finite".into()),
            _ if fields(self) == (false, true) => Err("it has accelerations, and no speeds".into()),
            Some(last) if self.t < last.t + SHORTEST_STEP => {
                Err("its `t` is not after the one before".into())
            }
            Some(last) if fields(last) != fields(self) => Err("all waypoints need the same fields".into()),
            _ => Ok(()),
        }
    }

    /// Standing at `q`.
    pub(super) fn rest(t: f64, q: Joints) -> Self {
        Self { t, q, v: Some(Joints::default()), a: None }
    }
}

/// Refuses waypoints that are out of the job's range, or far too fast. A joint may be as far out as it is at `start`.
pub(super) fn check(settings: &Settings, waypoints: &[Waypoint], start: &Joints) -> Result<(), Rejection> {
    waypoints.iter().enumerate().try_for_each(|(index, point)| {
        let (before, after) = (index.checked_sub(1).map(|index| &waypoints[index]), waypoints.get(index + 1));
        let verdict = settings.joints.iter().enumerate().try_for_each(|(j, joint)| {
            let slope = |from: &Waypoint, to: &Waypoint| (to.q[j] - from.q[j]) / (to.t - from.t);
            let bounded = |rule: Rule, value: f64, limit: f64, slowing: f64, rounding: f64| {
                rule.at_most(j, value, slowing * limit + rounding).map_err(|it| Violation { limit, ..it })
            };
            let speed = |v, rounding| bounded(Rule::Speed, v, joint.job.speed, MOST_SLOWING, rounding);
            let acceleration = |a, rounding| {
                bounded(Rule::Acceleration, a, joint.job.acceleration, MOST_SLOWING.powi(2), rounding)
            };

            let (q, range) = (point.q[j], super::plan::job_range(joint, start[j]));
            Rule::Position
                .within(j, q, range.widened(ROUNDING))
                .or_else(|_| Rule::Position.within(j, q, range))?;
            point.v.map_or(Ok(()), |v| speed(v[j], 0.0))?;
            point.a.map_or(Ok(()), |a| acceleration(a[j], 0.0))?;
            let Some(before) = before else { return Ok(()) };
            speed(slope(before, point), 2.0 * ROUNDING / (point.t - before.t))?;
            let Some(after) = after else { return Ok(()) };
            let rounding = 4.0 * ROUNDING / ((point.t - before.t) * (after.t - point.t));
            acceleration(2.0 * (slope(point, after) - slope(before, point)) / (after.t - before.t), rounding)
        });
        verdict.map_err(|violation| Rejection { t: point.t, violation })
    })
}

/// The way from rest at `pose` onto a trajectory that was planned for the arm at an `earlier` one: a straight move to the
/// last waypoint that the arm has gone by since, or else to the first, and the rest from there.
pub(super) fn joined(
    settings: &Settings,
    waypoints: &[Waypoint],
    earlier: &Joints,
    pose: &Joints,
) -> Vec<Waypoint> {
    let Some(first) = waypoints.first() else { return Vec::new() };
    let origin = if first.t == 0.0 { &first.q } else { earlier };
    let left = |point: &Waypoint| distance(&point.q, pose);
    let is_on_the_way =
        |point: &Waypoint| distance(origin, &point.q) + left(point) <= MOST_DETOUR * distance(origin, pose);
    let is_gone_by =
        |[from, to]: &&[Waypoint; 2]| is_on_the_way(from) && is_on_the_way(to) && left(to) < left(from);
    let index = waypoints.array_windows().take_while(is_gone_by).count();
    let entry = &waypoints[index];
    // The planner's time for the way to its first waypoint holds.
    let least_time = if index == 0 { first.t.max(STEP) } else { STEP };
    // A cubic from rest to rest peaks at 1.5 times its mean speed, and at an acceleration of 6 d / t².
    let time = izip!(&settings.joints, pose, entry.q).fold(least_time, |time, (joint, from, to)| {
        let way = (to - from).abs();
        time.max(1.5 * way / joint.job.speed).max((6.0 * way / joint.job.acceleration).sqrt())
    });
    let lead_in = [Waypoint::rest(entry.t - time - STEP, *pose), Waypoint::rest(entry.t - STEP, entry.q)];
    // The path is that of the waypoints, which is not turned by the rest just before them.
    let at_entry = Waypoint { v: waypoints.get(index + 1).map(|_| speed_at(waypoints, index)), ..*entry };
    lead_in.into_iter().chain([at_entry]).chain(waypoints[index + 1..].iter().copied()).collect()
}

/// The positions at every [`STEP`] from the first waypoint on, and last those of the last one.
///
/// Between two waypoints the path is that of ros2_control's trajectory controller: a quintic where both have
/// accelerations, and otherwise a cubic.
pub(super) fn sample(settings: &Settings, waypoints: &[Waypoint]) -> Vec<Joints> {
    let (Some(first), Some(last)) = (waypoints.first(), waypoints.last()) else { return Vec::new() };
    let mut samples = Vec::with_capacity(((last.t - first.t) / STEP) as usize + 4);
    for (index, [from, to]) in waypoints.array_windows().enumerate() {
        let time = |samples: &Vec<Joints>| first.t + samples.len() as f64 * STEP;
        if time(&samples) >= to.t {
            continue;
        }
        let (span, [v0, v1]) = (to.t - from.t, [index, index + 1].map(|index| speed_at(waypoints, index)));
        let accelerations = from.v.and(from.a).zip(to.v.and(to.a));
        let polynomials = per_joint((0..settings.joints.len()).map(|j| {
            let (way, v0, v1) = (to.q[j] - from.q[j], v0[j] * span, v1[j] * span);
            // A waypoint that is only a rest before a join has no way to go, whatever the speed after it.
            let (v0, v1) = if from.q == to.q && span <= STEP * 1.001 { (0.0, 0.0) } else { (v0, v1) };
            match accelerations.map(|(a0, a1)| (a0[j] * span * span, a1[j] * span * span)) {
                Some((a0, a1)) => [
                    from.q[j],
                    v0,
                    0.5 * a0,
                    10.0 * way - 6.0 * v0 - 4.0 * v1 - 1.5 * a0 + 0.5 * a1,
                    -15.0 * way + 8.0 * v0 + 7.0 * v1 + 1.5 * a0 - a1,
                    6.0 * way - 3.0 * (v0 + v1) - 0.5 * (a0 - a1),
                ],
                None => [from.q[j], v0, 3.0 * way - 2.0 * v0 - v1, v0 + v1 - 2.0 * way, 0.0, 0.0],
            }
        }));
        while time(&samples) < to.t {
            let share = (time(&samples) - from.t) / span;
            samples
                .push(polynomials.map(|terms| terms.iter().rev().fold(0.0, |sum, term| sum * share + term)));
        }
    }
    samples.push(last.q);
    samples
}

/// The speeds at a waypoint: as stated, or those of the parabola through it and its neighbours, or else none.
fn speed_at(waypoints: &[Waypoint], index: usize) -> Joints {
    let fitted = || {
        let [before, point, after] = waypoints.get(index.checked_sub(1)?..=index + 1)? else { return None };
        let (earlier, later) = (point.t - before.t, after.t - point.t);
        (earlier.max(later) <= SAMPLED).then(|| {
            std::array::from_fn(|j| {
                let slopes = [(point.q[j] - before.q[j]) / earlier, (after.q[j] - point.q[j]) / later];
                (slopes[0] * later + slopes[1] * earlier) / (earlier + later)
            })
        })
    };
    waypoints[index].v.or_else(fitted).unwrap_or_default()
}

pub(super) fn distance(from: &Joints, to: &Joints) -> f64 {
    norm(&std::array::from_fn(|j| to[j] - from[j]))
}

pub(super) fn norm(values: &Joints) -> f64 {
    values.iter().map(|value| value * value).sum::<f64>().sqrt()
}
