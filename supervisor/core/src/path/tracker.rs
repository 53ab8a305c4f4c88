//! Steer one joint onto a moving target, about as quickly as its limits allow.

use armwarden_dynamics::{Braking, Interval, Joints, Limits, Motion, Stop};
use armwarden_kernel::Joint;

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
    pub fn limits(&self, j: usize, joint: &Joint) -> Limits {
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

/// The motion `dt` seconds after `now`, on the way to a target that will by then be at `aim`. It stops short of the ends
/// of its `limits`, with room for its drive to `run_on` for these seconds.
pub(crate) fn track(
    joint: &Joint,
    limits: &Limits,
    now: Motion,
    aim: Motion,
    run_on: f64,
    dt: f64,
) -> Motion {
    let Limits { lower, upper, speed, acceleration, jerk } = *limits;
    let goal = reachable(joint, now.q, aim.q);
    let aim = if goal == aim.q { aim } else { Motion::rest(goal) };
    let braking = Braking { acceleration, jerk: joint.braking().jerk.min(jerk) };
    let within = |range: Interval, jerk: f64| jerk.max(range.lower).min(range.upper);
    let narrowed = |range: Interval, jerk_for: &dyn Fn(f64) -> f64| Interval {
        lower: within(range, jerk_for(-1.0)),
        upper: within(range, jerk_for(1.0)),
    };
    // The jerks that keep the acceleration limit, and of those the ones that keep the speed limit too.
    let smooth = narrowed(Interval { lower: -jerk, upper: jerk }, &|side| (side * acceleration - now.a) / dt);
    let slow = narrowed(smooth, &|side| {
        let (room, half_step) = (side * speed - now.v - 0.5 * now.a * dt, 0.5 * braking.jerk * dt);
        let next =
            ((half_step * half_step + 2.0 * braking.jerk * room.abs()).sqrt() - half_step).copysign(room);
        (next - now.a) / dt
    });

    // Close the gap with what the target's own motion leaves over.
    let spare =
        Braking { acceleration: (acceleration - aim.a.abs()).max(0.2 * acceleration), jerk: 0.5 * jerk };
    // Where the gap would end up if it were closed from now on. The two terms after it settle the last of it in
    // three cycles, where whole cycles of jerk would chatter.
    let overshoot = |jerk: f64| {
        let gap = now.after(dt, jerk) - aim;
        Stop::quickest(gap, spare).end() + 2.0 * dt * gap.v + 1.5 * dt * dt * gap.a
    };
    let closing = root(overshoot, within(slow, 0.0), slow, PRECISION * jerk);

    let bounds = Interval { lower, upper }.hull(Interval::at(now.q));
    let past = |jerk: f64| overrun(braking, now.after(dt, jerk), run_on, bounds);
    let side = if lower.is_finite() || upper.is_finite() { past(closing) } else { 0.0 };
    if side == 0.0 {
        return now.after(dt, closing);
    }
    let (mut clear, mut blocked) = (if side > 0.0 { smooth.lower } else { smooth.upper }, closing);
    for _ in 0..MOST_STEPS {
        let middle = clear.midpoint(blocked);
        *(if past(middle) * side > 0.0 { &mut blocked } else { &mut clear }) = middle;
    }
    now.after(dt, clear)
}

/// Where in `range` a `rising` function is nearest to zero, by regula falsi in its Illinois form from a first `guess`.
fn root(rising: impl Fn(f64) -> f64, guess: f64, range: Interval, precision: f64) -> f64 {
    let mut kept = (guess, rising(guess));
    let end = if kept.1 > 0.0 { range.lower } else { range.upper };
    let mut last = (end, rising(end));
    if kept.1 * last.1 > 0.0 {
        return end;
    }
    for _ in 0..MOST_STEPS {
        let step = last.1 * (last.0 - kept.0) / (last.1 - kept.1);
        if step.is_nan() || step.abs() <= precision {
            return last.0 - if step.is_nan() { 0.0 } else { step };
        }
        let next = (last.0 - step, rising(last.0 - step));
        kept = if next.1 * last.1 < 0.0 { last } else { (kept.0, 0.5 * kept.1) };
        last = next;
    }
    last.0
}
