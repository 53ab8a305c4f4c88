//! A network planner's setpoints in time, and the smooth motion through the good ones.
//!
//! The motion is a uniform cubic B-spline, whose speed, acceleration and jerk never exceed those of
//! its control points. Those are the setpoints, where they come regularly and are good. Any other is
//! bridged from its good neighbours, or, past the last good one, extrapolated.

use std::time::Duration;

use armwarden_dynamics::{Joints, Motion, Motions};
use serde::{Deserialize, Serialize};

use crate::plausibility::nanoseconds;
use crate::preallocated::Preallocated;

/// Room for a lead of 750 setpoints, beside the delay and those that are kept behind the playhead.
const CAPACITY: usize = 1024;
/// Setpoints that are kept behind the playhead, and how many more gather before they are dropped.
const KEPT: usize = 64;
/// Control points are at least this far apart, so that rounding in them does not become acceleration.
const FINEST_GRID: Duration = Duration::from_millis(16);
/// The playhead's pace is corrected this often, in ns; to close a gap in this many; by at most this.
const PACE_INTERVAL: i64 = 2_000_000_000;
const PACE_TIME: f64 = 20e9;
const GREATEST_TRIM: f64 = 0.002;

/// One setpoint. Times are in ns on the planner's clock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Knot {
    /// When it is due.
    pub time: i64,
    /// Its positions.
    pub q: Joints,
    /// Its speeds, if stated.
    pub v: Option<Joints>,
    /// Whether it is to be followed.
    pub good: bool,
}

/// Plays setpoints at the drives' rate, a fixed delay after the first one came.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    knots: Preallocated<Knot, CAPACITY>,
    /// How many of the newest may still be marked anew.
    unsettled: usize,
    /// The time of the first control point, and that between two.
    origin: i64,
    grid: i64,
    delay: i64,
    playhead: i64,
    /// By what share the playhead runs fast, to follow the planner's clock.
    trim: f64,
    /// How far ahead the least delayed setpoint was: in this interval, and as it should be.
    lead: Option<i64>,
    usual_lead: Option<i64>,
    next_correction: i64,
    /// By how much the playhead has fallen behind, as it does when cycles are missed.
    behind: i64,
}

impl Timeline {
    /// Forget all setpoints, and expect one every `period`, each up to `jitter` late.
    pub fn restart(&mut self, period: Duration, jitter: Duration) {
        self.knots.clear();
        self.grid =
            nanoseconds(period) * (FINEST_GRID.div_duration_f64(period) - 1e-9).ceil().max(1.0) as i64;
        // The spline at one moment depends on the next two control points.
        self.delay = 2 * self.grid + nanoseconds(jitter);
        (self.trim, self.lead, self.usual_lead, self.behind) = (0.0, None, None, 0);
    }

    /// False if there is no room. Times must grow.
    pub fn push(&mut self, knot: Knot) -> bool {
        if self.knots.is_empty() {
            (self.origin, self.playhead) = (knot.time, knot.time - self.delay);
            self.next_correction = self.playhead + PACE_INTERVAL;
        }
        self.lead = self.lead.max(Some(knot.time - self.playhead));
        let fits = self.knots.push(knot);
        self.unsettled = self.unsettled.saturating_add(fits.into());
        fits
    }

    /// Go on from `playhead`, with these setpoints.
    pub(super) fn resume(&mut self, playhead: i64, knots: &[Knot]) {
        knots.iter().for_each(|&knot| _ = self.push(knot));
        (self.playhead, self.next_correction, self.lead) = (playhead, playhead + PACE_INTERVAL, None);
    }

    pub(super) fn knots(&self) -> &[Knot] {
        &self.knots
    }

    /// The arm stands on the last good setpoint until `time`, and no verdict up to there changes any more.
    pub fn rest_until(&mut self, time: i64) {
        let Some(rest) = self.knots.iter_mut().rfind(|knot| knot.good) else { return };
        rest.v = Some(Joints::default());
        let knot = Knot { time, ..*rest };
        if self.newest().is_some_and(|newest| newest.time < time) {
            self.push(knot);
        }
        self.unsettled = 0;
    }

    /// Mark the newest setpoints anew; bit 0 of `bad` stands for the very newest.
    pub fn revise(&mut self, bad: u32) {
        for (age, knot) in
            self.knots.iter_mut().rev().take(self.unsettled.min(u32::BITS as usize)).enumerate()
        {
            knot.good = bad >> age & 1 == 0;
        }
    }

    /// Move the playhead on by one cycle of the drives.
    pub fn advance(&mut self, cycle: Duration) {
        self.playhead += (nanoseconds(cycle) as f64 * (1.0 + self.trim)) as i64;
        if self.playhead >= self.next_correction {
            self.next_correction = self.playhead + PACE_INTERVAL;
            // Whatever lead the planner starts with, it keeps.
            let usual = |lead: i64| *self.usual_lead.get_or_insert(lead.max(self.delay));
            let surplus = self.lead.take().map_or(0, |lead| lead - { usual }(lead));
            self.behind = surplus;
            self.trim = (surplus as f64 / PACE_TIME).clamp(-GREATEST_TRIM, GREATEST_TRIM);
        }
        // At rest the time can be made up for free.
        let skip = self.behind.min(2 * self.grid);
        if skip > 0 && self.is_flat_until(self.playhead + skip) {
            (self.playhead, self.behind) = (self.playhead + skip, self.behind - skip);
            self.lead = self.lead.map(|lead| lead - skip);
        }
        let needed = self.knots.partition_point(|knot| knot.time < self.playhead - 2 * self.grid);
        if needed >= 2 * KEPT {
            self.knots.drop_first(needed - KEPT);
        }
    }

    /// Whether the spline is known to stand still from the playhead to `time`.
    fn is_flat_until(&self, time: i64) -> bool {
        let after = |time: i64| self.knots.partition_point(|knot| knot.time <= time);
        let around = self
            .knots
            .get(after(self.playhead - 2 * self.grid).saturating_sub(1)..=after(time + 2 * self.grid));
        around.is_some_and(|knots| knots.array_windows().all(|[a, b]| a.q == b.q))
    }

    /// How long after its arrival the first setpoint is played.
    pub fn delay(&self) -> i64 {
        self.delay
    }

    /// The last setpoint that is to be followed.
    pub fn last_good(&self) -> Option<&Knot> {
        self.knots.iter().rfind(|knot| knot.good)
    }

    /// The time that the arm is being sent to.
    pub fn playhead(&self) -> i64 {
        self.playhead
    }

    /// The time between control points.
    pub fn grid(&self) -> i64 {
        self.grid
    }

    /// The last setpoint, good or bad.
    pub fn newest(&self) -> Option<&Knot> {
        self.knots.last()
    }

    /// Whether another setpoint can be kept, with a rest before it.
    pub fn has_room(&self) -> bool {
        self.knots.len() + 2 <= CAPACITY
    }

    /// The last setpoint whose time has come.
    pub fn current(&self) -> Option<&Knot> {
        self.knots.get(self.knots.partition_point(|knot| knot.time <= self.playhead).checked_sub(1)?)
    }

    /// The motion at the playhead, or None if that is more than `coast` ns past the last good
    /// setpoint. If the planner is `resting`, the arm stays on that setpoint instead.
    pub fn motion(&self, coast: i64, resting: bool) -> Option<Motions> {
        let end = self.last_good()?;
        if !resting && self.playhead.saturating_sub(end.time) > coast {
            return None;
        }
        let since = self.playhead - self.origin;
        let (cell, share) =
            (since.div_euclid(self.grid), since.rem_euclid(self.grid) as f64 / self.grid as f64);
        let times = [-1, 0, 1, 2].map(|offset| self.origin + (cell + offset) * self.grid);
        let beyond =
            if resting || times[3] <= end.time { end.q.map(Motion::rest) } else { self.motion_at_end(end) };
        let [a, b, c, d] = times.map(|time| match time - end.time {
            past @ 1.. => beyond.map(|motion| motion.after(seconds(past), 0.0).q),
            _ => self.bridged(time),
        });

        let step = seconds(self.grid);
        Some(std::array::from_fn(|j| {
            let (before, after, last) = (b[j] - a[j], c[j] - b[j], d[j] - c[j]);
            let start =
                Motion { q: b[j] + (after - before) / 6.0, v: (before + after) / 2.0, a: after - before };
            let now = start.after(share, last - 2.0 * after + before);
            Motion { q: now.q, v: now.v / step, a: now.a / (step * step) }
        }))
    }

    /// The parabola through the last good setpoint and the two control points before it.
    fn motion_at_end(&self, end: &Knot) -> Motions {
        let [before, earlier] = [1, 2].map(|steps| self.bridged(end.time - steps * self.grid));
        let step = seconds(self.grid);
        std::array::from_fn(|j| {
            let a = (end.q[j] - 2.0 * before[j] + earlier[j]) / (step * step);
            Motion {
                q: end.q[j],
                v: end.v.map_or((end.q[j] - before[j]) / step + 0.5 * a * step, |v| v[j]),
                a,
            }
        })
    }

    /// The position at `time`, on Hermite's cubic between the good setpoints on either side.
    fn bridged(&self, time: i64) -> Joints {
        let next = self.knots.partition_point(|knot| knot.time <= time);
        match (self.good_before(next), self.good_from(next)) {
            (Some(from), Some(to)) if self.knots[from].time < time => {
                let ([v0, v1], from, to) =
                    ([from, to].map(|at| self.slope(at)), &self.knots[from], &self.knots[to]);
                let length = seconds(to.time - from.time);
                let s = seconds(time - from.time) / length;
                std::array::from_fn(|j| {
                    let chord = to.q[j] - from.q[j];
                    let bulge = (1.0 - s) * (v0[j] * length - chord) + s * (chord - v1[j] * length);
                    from.q[j] + s * chord + s * (1.0 - s) * bulge
                })
            }
            (from, to) => from.or(to).map_or_else(Joints::default, |at| self.knots[at].q),
        }
    }

    /// The speeds at a good setpoint: as stated, or those of a parabola through it and two good
    /// neighbours. The nearer they are the better, even if both lie on one side.
    fn slope(&self, at: usize) -> Joints {
        let knot = &self.knots[at];
        let (before, after) = (self.good_before(at), self.good_from(at + 1));
        let around = [
            before.and_then(|at| self.good_before(at)),
            before,
            after,
            after.and_then(|at| self.good_from(at + 1)),
        ];
        let pairs = around.array_windows().filter_map(|&[a, b]| Some([&self.knots[a?], &self.knots[b?]]));
        let spread = |[a, b]: &[&Knot; 2]| (seconds(a.time - knot.time) * seconds(b.time - knot.time)).abs();
        let fitted = || {
            let [a, b] = pairs.min_by(|one, other| spread(one).total_cmp(&spread(other)))?;
            let (ta, tb) = (seconds(a.time - knot.time), seconds(b.time - knot.time));
            Some(std::array::from_fn(|j| {
                ((a.q[j] - knot.q[j]) * tb / ta - (b.q[j] - knot.q[j]) * ta / tb) / (tb - ta)
            }))
        };
        knot.v.or_else(fitted).unwrap_or_default()
    }

    fn good_before(&self, end: usize) -> Option<usize> {
        self.knots.get(..end)?.iter().rposition(|knot| knot.good)
    }

    fn good_from(&self, start: usize) -> Option<usize> {
        Some(start + self.knots.get(start..)?.iter().position(|knot| knot.good)?)
    }
}

fn seconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 * 1e-9
}
