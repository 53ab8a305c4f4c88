//! Moves from rest to rest, as motion planners make them.

use armwarden_config::{Cell, Limits};
use armwarden_dynamics::{Braking, Joints, Motion, Motions, Stop};

/// Stands in for no jerk limit: the acceleration changes within a microsecond.
pub(crate) const INSTANT_JERK: f64 = 1e6;

/// How a move is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Every joint as quickly as its own limits allow.
    Racing,
    /// The same S-curves, slowed so that all joints arrive together.
    Together,
    /// One S-curve for all joints: a straight line in joint space, as a controller's joint move is.
    Straight,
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
        if shape == Shape::Straight && from != to {
            // The limits on the share of the way, which the most pressed joint sets.
            let tightest = |limit: fn(&Limits) -> f64| {
                let shares = cell
                    .joints
                    .iter()
                    .enumerate()
                    .map(|(j, joint)| limit(&joint.job) / (to[j] - from[j]).abs());
                shares.fold(f64::INFINITY, f64::min)
            };
            let (speed, acceleration, jerk) =
                (tightest(|l| l.speed), tightest(|l| l.acceleration), tightest(|l| l.jerk));
            profiles.fill(Profile::quickest(
                shape,
                1.0,
                &Limits { lower: 0.0, upper: 1.0, speed, acceleration, jerk },
                pace,
            ));
        }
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

    pub fn at(&self, t: f64) -> Motions {
        let mut motions = self.to.map(Motion::rest);
        for (j, (profile, seconds)) in
            self.profiles.iter().enumerate().filter(|(_, (_, seconds))| t < *seconds)
        {
            let (Motion { q, v, a }, way) = (profile.progress(t / seconds), self.to[j] - self.from[j]);
            motions[j] =
                Motion { q: self.from[j] + way * q, v: way * v / seconds, a: way * a / (seconds * seconds) };
        }
        motions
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

    /// The share of the way that is covered after a share `s` of the time, and its derivatives by `s`.
    fn progress(&self, s: f64) -> Motion {
        match *self {
            Self::Quintic => Motion {
                q: s * s * s * (10.0 + s * (6.0 * s - 15.0)),
                v: 30.0 * (s * (1.0 - s)).powi(2),
                a: 60.0 * s * (1.0 - s) * (1.0 - 2.0 * s),
            },
            Self::SCurve { .. } if s < 0.5 => {
                let Motion { q, v, a } = self.progress(1.0 - s);
                Motion { q: 1.0 - q, v, a: -a }
            }
            Self::SCurve { stop, cruise } => {
                let (speed, seconds) = (stop.at(0.0).v, cruise + 2.0 * stop.duration());
                let (t, way) = ((s - 0.5) * seconds, speed * cruise + 2.0 * stop.end());
                let Motion { q, v, a } = stop.at(t - 0.5 * cruise);
                Motion {
                    q: 0.5 + (speed * t.min(0.5 * cruise) + q) / way,
                    v: v * seconds / way,
                    a: a * seconds * seconds / way,
                }
            }
        }
    }
}
