//! The ends of a range that the job may use, and that no joint is sent to.
//!
//! The kernel keeps each joint a following error inside its hard range. A planner knows nothing of that, and many arms
//! have their home pose at a range's very end. So a setpoint there is no violation: the joint stops short, and waits.

use armwarden_dynamics::{Braking, Interval, Motion, Stop, between};
use armwarden_kernel::{Joint, Range, Settings};

/// Where `joint` is kept while its planner goes on to the end of the job's range. On a side where that range ends
/// sooner than the kernel's, there is no need, and no bound.
pub(crate) fn kept_within(joint: &Joint) -> Interval {
    let nominal = Range::hard(joint).nominal;
    // Two counts inside, so that rounding does not take it out.
    let Interval { lower, upper } = nominal.widened(-2.0 * joint.resolution.position);
    Interval {
        lower: if joint.job.lower < nominal.lower { lower } else { f64::NEG_INFINITY },
        upper: if joint.job.upper > nominal.upper { upper } else { f64::INFINITY },
    }
}

/// Whether the job's range goes further than `joint` is sent, on either side.
pub(crate) fn stops_short(joint: &Joint) -> bool {
    let Interval { lower, upper } = kept_within(joint);
    lower.is_finite() || upper.is_finite()
}

/// Where `joint` waits while its planner is at `q`.
pub(crate) fn short_of(joint: &Joint, q: f64) -> f64 {
    let Interval { lower, upper } = kept_within(joint);
    q.max(lower).min(upper)
}

/// The same for a joint that is `now` somewhere. One that started further out is not pulled in.
pub(crate) fn reachable(joint: &Joint, now: f64, q: f64) -> f64 {
    between(now, q, short_of(joint, q))
}

/// By how much a stop from `motion` could end above the `bounds`, or if negative below them. That is the quickest stop,
/// and the seconds for which the drive would `run_on` if the host died in it.
pub(crate) fn overrun(braking: Braking, motion: Motion, run_on: f64, bounds: Interval) -> f64 {
    let stop = Stop::quickest(motion, braking);
    let ((lowest, highest), end) = (stop.reach(), stop.end());
    let ran_on = end + (run_on * stop.peak_speed()).copysign(end - motion.q);
    (highest.max(ran_on) - bounds.upper).max(0.0) + (lowest.min(ran_on) - bounds.lower).min(0.0)
}

/// The planner's `motion`, moved back from an end as far as the joint will be. One that could not stop within the job's
/// range itself is left as it is, and so is refused.
pub(crate) fn held_back(settings: &Settings, joint: &Joint, motion: Motion, run_on: f64) -> Motion {
    let rests_at = motion.q + motion.v * motion.v.abs() / (2.0 * joint.hard.acceleration);
    // A joint that is moved by torques strays from its planner's path, by up to its following error.
    let stray = if settings.mode.is_compliant() { joint.following_error } else { Range::hard(joint).slack };
    let could_stop = (joint.job.lower - stray..=joint.job.upper + stray).contains(&rests_at);
    let back = if could_stop { overrun(joint.braking(), motion, run_on, kept_within(joint)) } else { 0.0 };
    Motion { q: motion.q - back, ..motion }
}

/// The speeds at which a spring that pulls to `q` may be moved on. If the host dies, its joint swings on for `run_on`
/// seconds, so it has to slow down in proportion to the room that is left.
pub(crate) fn spring_speeds(joint: &Joint, q: f64, run_on: f64) -> Interval {
    /// A joint is at times this much faster than its spring.
    const OVERSHOOT: f64 = 1.25;
    let room = kept_within(joint).hull(Interval::at(q));
    Interval {
        lower: (room.lower - q) / (OVERSHOOT * run_on),
        upper: (room.upper - q) / (OVERSHOOT * run_on),
    }
}
