//! Steer one joint onto a moving target, about as quickly as its limits allow.

use armwarden_dynamics::{Braking, Interval, Joints, Limits, Motion, Stop};
use armwarden_kernel::Joint;

use crate::range_ends::{kept_within, overrun, reachable};

/// Each halves the range of jerks; what is left moves a joint by far less than a count.
const BISECTIONS: usize = 14;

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
    let bounds = Interval { lower, upper }.hull(Interval::at(now.q));
    let is_bounded = lower.is_finite() || upper.is_finite();
    let braking_jerk = joint.braking().jerk.min(jerk);
    // Close the gap with what the target's own motion leaves over.
    let spare =
        Braking { acceleration: (acceleration - aim.a.abs()).max(0.2 * acceleration), jerk: 0.5 * jerk };

    let is_too_much = |next: Motion| {
        let overrun = if is_bounded {
            overrun(Braking { acceleration, jerk: braking_jerk }, next, run_on, bounds)
        } else {
            0.0
        };
        if next.a.abs() > acceleration {
            next.a > 0.0
        } else if overrun != 0.0 {
            overrun > 0.0
        } else if next.settled_speed(braking_jerk).abs() > speed {
            next.settled_speed(braking_jerk) > 0.0
        } else {
            // Where the gap would end up if it were closed from now on. The two terms after it
            // settle the last of it in three cycles, where whole cycles of jerk would chatter.
            let gap = next - aim;
            Stop::quickest(gap, spare).end() + 2.0 * dt * gap.v + 1.5 * dt * dt * gap.a > 0.0
        }
    };
    let (mut low, mut high) = (-jerk, jerk);
    for _ in 0..BISECTIONS {
        let middle = 0.5 * (low + high);
        *(if is_too_much(now.after(dt, middle)) { &mut high } else { &mut low }) = middle;
    }
    now.after(dt, 0.5 * (low + high))
}
