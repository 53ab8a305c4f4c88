//! Plays a trajectory's control points, one cycle at a time.

use armwarden_dynamics::{Joints, Limits, MAX_JOINTS, Motion, Motions};
use armwarden_kernel::Settings;
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::{ControlPoint, STEP};

/// The shares of the most that the kernel sends, so that the steps in which the pace changes stay under it.
const SPEED_SHARE: f64 = 0.998;
const ACCELERATION_SHARE: f64 = 0.96;
const JERK_SHARE: f64 = 0.97;
/// No more than this many times the job's acceleration is used, since more would take a longer moving average.
const MOST_OVERSTEP: f64 = 1.2;
/// The moving average is over at most this many cycles, and seconds.
const LONGEST_WINDOW: usize = 512;
const LONGEST_SMOOTHING: f64 = 0.4;

/// The limits within which a cell's trajectories are played.
#[derive(Clone, Debug)]
pub(crate) struct Dynamics {
    pub limits: ArrayVec<Limits, MAX_JOINTS>,
    /// The length of the moving average, in cycles and in s. It turns a reversal of the whole acceleration into the
    /// hard jerk.
    window: usize,
    pub smoothing: f64,
    cycle: f64,
}

impl Dynamics {
    pub fn new(settings: &Settings) -> Self {
        let mut limits: ArrayVec<_, _> = (settings.joints.iter())
            .map(|joint| Limits {
                speed: SPEED_SHARE * joint.top_speed(),
                acceleration: (ACCELERATION_SHARE * joint.top_acceleration())
                    .min(MOST_OVERSTEP * joint.job.acceleration),
                jerk: JERK_SHARE * joint.hard.jerk,
                ..joint.job
            })
            .collect();
        let needed = limits.iter().map(|it| 2.0 * it.acceleration / it.jerk).fold(0.0, f64::max);
        let window = (settings.cycles(needed.min(LONGEST_SMOOTHING)) as usize).clamp(1, LONGEST_WINDOW);
        let smoothing = window as f64 * settings.cycle;
        for limits in &mut limits {
            limits.acceleration = limits.acceleration.min(0.5 * limits.jerk * smoothing);
        }
        Self { limits, window, smoothing, cycle: settings.cycle }
    }

    /// The seconds that a stop on the path takes from full speed.
    pub fn longest_stop(&self) -> f64 {
        self.limits.iter().map(|it| it.speed / it.acceleration).fold(0.0, f64::max) + self.smoothing
    }

    /// The same from a `motion`.
    pub fn stopping_time(&self, motion: &Motions) -> f64 {
        let each = self.limits.iter().zip(motion).map(|(limits, it)| it.v.abs() / limits.acceleration);
        each.fold(0.0, f64::max) + self.smoothing
    }
}

/// The planner's seconds that so many control points span. The first and the last only shape the ends.
pub(super) fn length(points: usize) -> f64 {
    points.saturating_sub(2) as f64 * STEP
}

/// The control points from number `first` on.
#[derive(Clone, Copy)]
pub(super) struct Spline<'a> {
    pub points: &'a [ControlPoint],
    pub first: usize,
}

impl Spline<'_> {
    /// The number of the first control point that shapes it at time `t`.
    pub fn index(t: f64) -> usize {
        (t / STEP) as usize
    }

    pub fn end(&self) -> f64 {
        length(self.first + self.points.len())
    }

    /// The three that do, and how far through their stretch that is.
    fn around(&self, t: f64) -> (&[ControlPoint; 3], f64) {
        const NOWHERE: [ControlPoint; 3] =
            [ControlPoint { q: [f64::NAN; MAX_JOINTS], pace: 0.0, acceleration: 0.0 }; 3];
        let index = Self::index(t).saturating_sub(self.first).min(self.points.len().saturating_sub(3));
        let points = self.points.get(index..).and_then(<[_]>::first_chunk).unwrap_or(&NOWHERE);
        (points, (t / STEP - (self.first + index) as f64).clamp(0.0, 1.0))
    }

    pub fn position(&self, t: f64) -> Joints {
        let ([a, b, c], s) = self.around(t);
        std::array::from_fn(|j| {
            b.q[j] + 0.5 * ((1.0 - s).powi(2) * (a.q[j] - b.q[j]) + s * s * (c.q[j] - b.q[j]))
        })
    }

    /// The speeds at the planned pace.
    pub fn tangent(&self, t: f64) -> Joints {
        let ([a, b, c], s) = self.around(t);
        std::array::from_fn(|j| ((1.0 - s) * (b.q[j] - a.q[j]) + s * (c.q[j] - b.q[j])) * STEP.recip())
    }

    /// The greatest pace, and share of the acceleration.
    fn limits(&self, t: f64) -> (f64, f64) {
        let ([_, b, c], s) = self.around(t);
        (((1.0 - s) * b.pace * b.pace + s * c.pace * c.pace).sqrt(), b.acceleration)
    }
}

/// Where on a spline the arm is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Player {
    /// The planner's time, the pace, and the spline's positions and speeds, before the moving average.
    pub time: f64,
    pub pace: f64,
    q: Joints,
    v: Joints,
    /// The times of the cycles in that average, as a ring, and where in it the oldest is.
    window: ArrayVec<f64, LONGEST_WINDOW>,
    oldest: usize,
    /// What comes out of it.
    pub motion: Motions,
}

impl Player {
    /// At rest on the start of `spline`.
    pub fn new(dynamics: &Dynamics, spline: Spline) -> Self {
        Self::resting(dynamics, spline, 0.0)
    }

    fn resting(dynamics: &Dynamics, spline: Spline, time: f64) -> Self {
        let (q, window) = (spline.position(time), std::iter::repeat_n(time, dynamics.window).collect());
        Self { time, q, window, motion: q.map(Motion::rest), ..Self::default() }
    }

    /// Come to rest at the first place ahead that is nearest to `pose`. No turn of the path and no wait is passed over.
    pub fn rest_near(&mut self, dynamics: &Dynamics, spline: Spline, pose: &Joints) {
        let distance =
            |t: f64| spline.position(t).iter().zip(pose).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        let mut time = self.earliest();
        for step in [STEP, STEP / 8.0, STEP / 64.0] {
            // The nearest place may be on either side of the last one.
            time = (time - 8.0 * step).max(self.earliest());
            let mut least = distance(time);
            loop {
                let next = (time + step).min(spline.end());
                if distance(next) >= least || least.is_nan() {
                    break;
                }
                (time, least) = (next, distance(next));
            }
        }
        *self = Self::resting(dynamics, spline, time);
    }

    /// The earliest time that still counts in the average.
    pub fn earliest(&self) -> f64 {
        self.window.get(self.oldest).copied().unwrap_or(self.time)
    }

    pub fn rests(&self) -> bool {
        self.earliest() == self.time && self.motion.iter().all(|motion| motion.v == 0.0)
    }

    /// Go one cycle at this `share` of the greatest pace and at no more than `most`, or as near to that as the
    /// acceleration allows.
    pub fn step(&mut self, dynamics: &Dynamics, spline: Spline, share: f64, most: f64) {
        let (dt, per_second) = (dynamics.cycle, dynamics.cycle.recip());
        let middle = self.time + 0.5 * self.pace * dt;
        let ((greatest, acceleration), tangent) = (spline.limits(middle), spline.tangent(middle));
        let (mut lowest, mut highest) = (0.0_f64, f64::INFINITY);
        for (j, limits) in dynamics.limits.iter().enumerate().filter(|(j, _)| tangent[*j].abs() > 1e-9) {
            let per_speed = tangent[j].recip();
            let (steady, change) =
                (self.v[j] * per_speed, acceleration * limits.acceleration * dt * per_speed.abs());
            (lowest, highest) = (lowest.max(steady - change), highest.min(steady + change));
        }
        // Near a joint's turning point its bounds are all rounding, and must not raise the pace or end it.
        let (lowest, highest) = (lowest.min(self.pace), highest.max(0.5 * self.pace));
        self.pace = (share * greatest).min(most).max(lowest).min(highest);
        self.time = (self.time + self.pace * dt).min(spline.end());

        let (q, leaving) = (spline.position(self.time), spline.position(self.earliest()));
        let is_still = self.earliest() == self.time;
        if let Some(oldest) = self.window.get_mut(self.oldest) {
            *oldest = self.time;
        }
        self.oldest = (self.oldest + 1) % dynamics.window;
        let per_window = dynamics.smoothing.recip();
        for (j, motion) in self.motion.iter_mut().enumerate() {
            (self.v[j], self.q[j]) = ((q[j] - self.q[j]) * per_second, q[j]);
            let v = (q[j] - leaving[j]) * per_window;
            // At rest the rounding that the sum has gathered is dropped.
            *motion = if is_still {
                Motion::rest(q[j])
            } else {
                Motion { q: motion.q + v * dt, v, a: (v - motion.v) * per_second }
            };
        }
    }
}
