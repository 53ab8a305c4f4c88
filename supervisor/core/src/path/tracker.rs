//! Steer each joint onto a moving target, about as quickly as its limits allow.

use std::hint::select_unpredictable;

use armwarden_dynamics::{Braking, Interval, Joints, Limits, MAX_JOINTS, Motion, Motions, Stop, per_joint};
use armwarden_kernel::{Joint, Settings, StopStart};
use arrayvec::ArrayVec;
use itertools::izip;

use crate::range_ends::{kept_within, overrun, reachable};

/// A jerk is found to this share of its limit, which moves a joint by far less than a count. It takes some five steps.
const PRECISION: f64 = 1e-4;
const MOST_STEPS: usize = 14;

/// A planner with no jerk limit steps its acceleration. To keep up with it takes this many times the
/// jerk of a stop.
const CATCH_UP_JERK_FACTOR: f64 = 4.0;

/// A speed that is set lower than the joint's own is reached in no less than this many seconds.
const LEAST_RUN_UP: f64 = 0.25;

/// How briskly the supervisor steers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pace {
    /// With all that the kernel sends, to catch up with a planner.
    Quickest,
    /// With no joint faster than this.
    Approach(f64),
    /// Within the job's limits, and these.
    Job { speeds: Joints, accelerations: Joints },
}

impl Pace {
    /// For `joint`, which has the index `j`.
    #[inline]
    fn limits(&self, j: usize, joint: &Joint) -> Limits {
        let jerk = joint.braking().jerk * if joint.job.jerk.is_finite() { 1.0 } else { CATCH_UP_JERK_FACTOR };
        let Interval { lower, upper } = kept_within(joint);
        // Just short of the limits, so that the stop from there passes its check.
        let (speed, acceleration) = (0.999 * joint.top_speed(), 0.999 * joint.top_acceleration());
        match *self {
            Self::Quickest => Limits { lower, upper, speed, acceleration, jerk },
            Self::Approach(most) => Limits {
                lower,
                upper,
                speed: speed.min(0.999 * most),
                acceleration: acceleration.min(most / LEAST_RUN_UP),
                jerk,
            },
            Self::Job { speeds, accelerations } => Limits {
                lower: lower.max(joint.job.lower),
                upper: upper.min(joint.job.upper),
                speed: speed.min(speeds[j]),
                acceleration: acceleration.min(joint.job.acceleration).min(accelerations[j]),
                jerk: joint.job.jerk.min(joint.braking().jerk),
            },
        }
    }
}

/// The motions a cycle after `now`, on the way to targets that will by then be at `aim`.
pub(crate) fn track(settings: &Settings, pace: &Pace, now: &Motions, aim: &Motions) -> Motions {
    let (mut trackers, mut searches) = (ArrayVec::<_, MAX_JOINTS>::new(), ArrayVec::<_, MAX_JOINTS>::new());
    for (j, joint, &now, &aim) in izip!(0.., &settings.joints, now, aim) {
        _ = trackers.try_push(Tracker::new(joint, pace.limits(j, joint), now, aim, settings.cycle));
    }
    // All joints search in step, since the processor can then overlap their long chains of arithmetic.
    searches.extend(trackers.iter().map(Search::begin));
    for _ in 0..MOST_STEPS {
        if izip!(&mut searches, &trackers).fold(true, |all, (search, tracker)| search.step(tracker) & all) {
            break;
        }
    }
    let run_on = StopStart::of_positions(settings, *now).run_on;
    per_joint(
        izip!(&trackers, &searches, run_on)
            .map(|(it, search, run_on)| it.within_range(search.last.0, run_on)),
    )
}

/// The choice of one joint's jerk for one cycle of `dt` seconds.
struct Tracker {
    now: Motion,
    dt: f64,
    limits: Limits,
    braking: Braking,
    /// The jerks that keep the acceleration limit, and of those the ones that keep the speed limit too.
    smooth: Interval,
    slow: Interval,
    /// The gap to the target after a cycle with no jerk. It is closed with what the target's own motion leaves over.
    gap: Motion,
    spare: Braking,
    per_spare: Braking,
}

impl Tracker {
    #[inline(always)]
    fn new(joint: &Joint, limits: Limits, now: Motion, aim: Motion, dt: f64) -> Self {
        let (Limits { speed, acceleration, jerk, .. }, goal) = (limits, reachable(joint, now.q, aim.q));
        let aim = if goal == aim.q { aim } else { Motion::rest(goal) };
        let braking = Braking { acceleration, jerk: joint.braking().jerk.min(jerk) };
        let jerk_to = |a: f64| (a - now.a) * dt.recip();
        // The next acceleration from which the speed just settles at `v`.
        let settling_at = |v: f64| {
            let (room, half_step) = (v - now.v - 0.5 * now.a * dt, 0.5 * braking.jerk * dt);
            ((half_step * half_step + 2.0 * braking.jerk * room.abs()).sqrt() - half_step).copysign(room)
        };
        let smooth =
            narrowed(Interval { lower: -jerk, upper: jerk }, [-acceleration, acceleration].map(jerk_to));
        let slow = narrowed(smooth, [jerk_to(settling_at(-speed)), jerk_to(settling_at(speed))]);
        let spare =
            Braking { acceleration: (acceleration - aim.a.abs()).max(0.2 * acceleration), jerk: 0.5 * jerk };
        let per_spare = Braking { acceleration: spare.acceleration.recip(), jerk: spare.jerk.recip() };
        Self { now, dt, limits, braking, smooth, slow, gap: now.after(dt, 0.0) - aim, spare, per_spare }
    }

    /// Where the gap would end up after a cycle with this `jerk`, if it were closed from then on. The last two terms
    /// settle the end of that in three cycles, where whole cycles of jerk would chatter.
    #[inline(always)]
    fn overshoot(&self, jerk: f64) -> f64 {
        let (dt, Motion { q, v, a }) = (self.dt, self.gap);
        let gap = Motion {
            q: q + jerk * (dt * dt * dt * (1.0 / 6.0)),
            v: v + jerk * (0.5 * dt * dt),
            a: a + jerk * dt,
        };
        Stop::quickest_end(gap, self.spare, self.per_spare) + 2.0 * dt * gap.v + 1.5 * dt * dt * gap.a
    }

    /// The motion after the jerk nearest to `wanted` with which it can stop short of the ends of its range, and have room
    /// for its drive to `run_on` for these seconds.
    fn within_range(&self, wanted: f64, run_on: f64) -> Motion {
        let Self { now, dt, braking, limits: Limits { lower, upper, .. }, .. } = *self;
        let next = now.after(dt, wanted);
        // Mostly the ends are further than the longest that any such stop can be.
        let ramps = 2.0 * (next.a.abs() + braking.acceleration) / braking.jerk;
        let peak = next.v.abs() + 0.25 * next.a.abs() * ramps;
        if peak * (0.5 * peak / braking.acceleration + ramps + run_on) < (upper - next.q).min(next.q - lower)
        {
            return next;
        }
        let bounds = Interval { lower, upper }.hull(Interval::at(now.q));
        let past = |jerk: f64| overrun(braking, now.after(dt, jerk), run_on, bounds);
        let side = past(wanted);
        if side == 0.0 {
            return next;
        }
        let (mut clear, mut blocked) =
            (if side > 0.0 { self.smooth.lower } else { self.smooth.upper }, wanted);
        for _ in 0..MOST_STEPS {
            let middle = clear.midpoint(blocked);
            *(if past(middle) * side > 0.0 { &mut blocked } else { &mut clear }) = middle;
        }
        now.after(dt, clear)
    }
}

/// The part of `range` between two `ends`, or else its nearest point.
fn narrowed(range: Interval, ends: [f64; 2]) -> Interval {
    let [lower, upper] = ends.map(|end| end.max(range.lower).min(range.upper));
    Interval { lower, upper }
}

/// The search for the jerk with the least overshoot, by regula falsi in its Illinois form. It has two jerks, each with its
/// overshoot. The answer lies between them, or is the last.
struct Search {
    kept: (f64, f64),
    last: (f64, f64),
}

impl Search {
    #[inline(always)]
    fn begin(tracker: &Tracker) -> Self {
        let Interval { lower, upper } = tracker.slow;
        let guess = 0.0_f64.max(lower).min(upper);
        let kept = (guess, tracker.overshoot(guess));
        let end = select_unpredictable(kept.1 > 0.0, lower, upper);
        Self { kept, last: (end, tracker.overshoot(end)) }
    }

    /// Tells whether it has ended.
    #[inline(always)]
    fn step(&mut self, tracker: &Tracker) -> bool {
        let Self { kept, last } = *self;
        let is_between = (kept.1 * last.1 <= 0.0) & (kept.1 != last.1);
        let step = select_unpredictable(is_between, last.1 * (last.0 - kept.0) / (last.1 - kept.1), 0.0);
        self.last = (last.0 - step, tracker.overshoot(last.0 - step));
        self.kept = select_unpredictable(self.last.1 * last.1 < 0.0, last, (kept.0, 0.5 * kept.1));
        step.abs() <= PRECISION * tracker.limits.jerk
    }
}
