//! Steer one joint onto a moving target, about as quickly as its limits allow.

use armwarden_dynamics::{Braking, Interval, Motion, Stop};
use armwarden_kernel::Joint;

use crate::range_ends::{kept_within, overrun, reachable, stops_short};

/// Each halves the range of jerks; what is left moves a joint by far less than a count.
const BISECTIONS: usize = 14;

/// A planner with no jerk limit steps its acceleration. To keep up with it takes this many times the
/// jerk of a stop.
const CATCH_UP_JERK_FACTOR: f64 = 4.0;

/// A speed that is set lower than the joint's own is reached in no less than this many seconds.
const LEAST_RUN_UP: f64 = 0.25;

/// The motion `dt` seconds after `now`, on the way to a target that will by then be at `aim`, at no more than `speed`.
/// It stops short of a range's end, with room for its drive to `run_on` for these seconds.
pub(crate) fn track(joint: &Joint, now: Motion, aim: Motion, speed: f64, run_on: f64, dt: f64) -> Motion {
    let goal = reachable(joint, now.q, aim.q);
    let aim = if goal == aim.q { aim } else { Motion::rest(goal) };
    let bounds = kept_within(joint).hull(Interval::at(now.q));
    let is_bounded = stops_short(joint);
    let braking_jerk = joint.braking().jerk;
    let jerk = braking_jerk * if joint.job.jerk.is_finite() { 1.0 } else { CATCH_UP_JERK_FACTOR };
    let acceleration = (0.999 * joint.top_acceleration()).min(speed / LEAST_RUN_UP);
    // Close the gap with what the target's own motion leaves over.
    let spare =
        Braking { acceleration: (acceleration - aim.a.abs()).max(0.2 * acceleration), jerk: 0.5 * jerk };
    // Just short of the limit, so that the stop from here passes its check.
    let speed = 0.999 * joint.top_speed().min(speed);

    let is_too_much = |next: Motion| {
        let overrun = if is_bounded { overrun(joint, next, run_on, bounds) } else { 0.0 };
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
