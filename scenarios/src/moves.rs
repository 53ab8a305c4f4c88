//! Moves from rest to rest, as motion planners make them.

use armwarden_config::{Cell, Limits};
use armwarden_dynamics::{Braking, Joints, MAX_JOINTS, Motion, Stop};

/// Stands in for no jerk limit: the acceleration changes within a microsecond.
const INSTANT_JERK: f64 = 1e6;

/// How a move is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Every joint as quickly as its own limits allow.
    Racing,
    /// The same S-curves, slowed so that all joints arrive together.
    Together,
    /// One quintic for all joints, which just touches a limit of one of them.
    Quintic,
}

/// A move of the whole arm.
#[derive(Clone, Debug)]
pub(crate) struct Move {
    from: Joints,
    to: Joints,
    /// Each joint's profile, and the seconds that it is made to take.
    profiles: Vec<(Profile, f64)>,
}

#[derive(Clone, Copy, Debug)]
enum Profile {
    /// The stop from cruising speed, mirrored for the start, with this many seconds of cruise between.
    SCurve {
        stop: Stop,
        cruise: f64,
    },
    Quintic,
}

impl Move {
    /// A move within `pace` times the job's speed, acceleration and jerk.
    pub fn new(cell: &Cell, from: Joints, to: Joints, shape: Shape, pace: f64) -> Self {
        let mut profiles: Vec<_> = (cell.joints.iter().zip(from.iter().zip(to)))
            .map(|(joint, (from, to))| Profile::quickest(shape, (to - from).abs(), &joint.job, pace))
            .collect();
        if shape != Shape::Racing {
            let longest = longest(&profiles);
            profiles.iter_mut().for_each(|(_, seconds)| *seconds = longest);
        }
        Self { from, to, profiles }
    }

    pub fn slow_down(&mut self, factor: f64) {
        self.profiles.iter_mut().for_each(|(_, seconds)| *seconds *= factor);
    }

    pub fn duration(&self) -> f64 {
        longest(&self.profiles)
    }

    pub fn at(&self, t: f64) -> Joints {
        let mut q = self.to;
        for (j, (profile, seconds)) in
            self.profiles.iter().enumerate().filter(|(_, (_, seconds))| t < *seconds)
        {
            q[j] = self.from[j] + (self.to[j] - self.from[j]) * profile.progress(t.max(0.0) / seconds);
        }
        q
    }

    /// The greatest share of an effort limit that the move takes, by the cell's model.
    pub fn peak_effort(&self, cell: &Cell) -> f64 {
        const STEP: f64 = 0.02;
        let share_at = |t: f64| {
            let [before, q, after] = [t - STEP, t, t + STEP].map(|t| self.at(t));
            let v = std::array::from_fn(|j| (after[j] - before[j]) / (2.0 * STEP));
            let a: [f64; MAX_JOINTS] =
                std::array::from_fn(|j| (after[j] - 2.0 * q[j] + before[j]) / (STEP * STEP));
            let efforts = cell.model.inverse(&q, &v, &a);
            cell.joints
                .iter()
                .zip(efforts)
                .map(|(joint, effort)| effort.abs() / joint.effort)
                .fold(0.0, f64::max)
        };
        (0..=(self.duration() / STEP) as u32 + 1).map(|n| share_at(f64::from(n) * STEP)).fold(0.0, f64::max)
    }
}

fn longest(profiles: &[(Profile, f64)]) -> f64 {
    profiles.iter().map(|&(_, seconds)| seconds).fold(0.0, f64::max)
}

impl Profile {
    fn quickest(shape: Shape, distance: f64, limits: &Limits, pace: f64) -> (Self, f64) {
        let (speed, acceleration) = (pace * limits.speed, pace * limits.acceleration);
        let jerk = (pace * limits.jerk).min(INSTANT_JERK * acceleration);
        if shape == Shape::Quintic || distance == 0.0 {
            // The peaks of the quintic's first three derivatives are 15/8, 10/√3 and 60.
            let bounds = [
                1.875 * distance / speed,
                (10.0 / 3f64.sqrt() * distance / acceleration).sqrt(),
                (60.0 * distance / jerk).cbrt(),
            ];
            return (Self::Quintic, bounds.into_iter().fold(0.0, f64::max));
        }
        let stop_from = |v: f64| Stop::quickest(Motion { q: 0.0, v, a: 0.0 }, Braking { acceleration, jerk });
        let (mut fits, mut too_fast) = (0.0, speed);
        for _ in 0..60 {
            let middle = f64::midpoint(fits, too_fast);
            *(if 2.0 * stop_from(middle).end() <= distance { &mut fits } else { &mut too_fast }) = middle;
        }
        let stop = stop_from(fits);
        let cruise = (distance - 2.0 * stop.end()) / fits;
        (Self::SCurve { stop, cruise }, cruise + 2.0 * stop.duration())
    }

    /// The share of the way that is covered after a share `s` of the time.
    fn progress(&self, s: f64) -> f64 {
        match *self {
            Self::Quintic => s * s * s * (10.0 + s * (6.0 * s - 15.0)),
            Self::SCurve { .. } if s < 0.5 => 1.0 - self.progress(1.0 - s),
            Self::SCurve { stop, cruise } => {
                let (speed, half_time) = (stop.at(0.0).v, 0.5 * cruise + stop.duration());
                let t = (2.0 * s - 1.0) * half_time;
                let past_middle = speed * t.min(0.5 * cruise) + stop.at(t - 0.5 * cruise).q;
                0.5 + past_middle / (speed * cruise + 2.0 * stop.end())
            }
        }
    }
}
