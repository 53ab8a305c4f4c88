//! A jerk-limited stop of one joint, in closed form.

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use crate::lanes::greater_magnitude;
use crate::{BATCH, Motion, States, VectorWidth};

/// How hard a joint may brake. Both values are positive and finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Braking {
    /// The greatest deceleration (rad/s² or m/s²).
    pub acceleration: f64,
    /// The jerk of both ramps (rad/s³ or m/s³).
    pub jerk: f64,
}

/// A jerk-limited stop of one joint: ramp to a deceleration, keep it, and ramp it out just as the speed
/// reaches zero. Positions are in rad or m, and times in s.
///
/// A stop that cannot be planned has NaN for every figure, so that it passes no comparison with a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    from: Motion,
    /// The jerk of the first ramp.
    onset: f64,
    /// The jerk of the last ramp. Its sign is the direction of the final approach.
    release: f64,
    /// Seconds of the first ramp, the plateau and the last ramp.
    phases: [f64; 3],
}

impl Stop {
    const NAN: Self = Self {
        from: Motion { q: f64::NAN, v: f64::NAN, a: f64::NAN },
        onset: f64::NAN,
        release: f64::NAN,
        phases: [f64::NAN; 3],
    };

    /// The quickest stop. It is NaN unless `from` is finite and `braking` is positive.
    #[inline]
    pub fn quickest(from: Motion, braking: Braking) -> Self {
        let can_brake = braking.acceleration > 0.0 && braking.jerk > 0.0;
        if !(can_brake && [from.q, from.v, from.a].iter().all(|it| it.is_finite())) {
            return Self::NAN;
        }
        let release = braking.jerk.copysign(from.settled_speed(braking.jerk));
        let Motion { v, a, .. } = forwards(from, release);
        let without_plateau = (braking.jerk * v + 0.5 * a * a).max(0.0).sqrt();
        Self::with_plateau(from, release, without_plateau.min(braking.acceleration))
    }

    /// Where the quickest stop ends, for a `braking` whose `reciprocals` are known. It neither divides nor branches, so
    /// a search can afford it.
    #[inline(always)]
    pub fn quickest_end(from: Motion, braking: Braking, reciprocals: Braking) -> f64 {
        let sign = 1.0_f64.copysign(from.v + 0.5 * from.a * from.a.abs() * reciprocals.jerk);
        let (v, a) = (sign * from.v, sign * from.a);
        let without_plateau = (braking.jerk * v + 0.5 * a * a).abs().sqrt();
        let deceleration =
            if without_plateau < braking.acceleration { without_plateau } else { braking.acceleration };
        let (first, last) = ((a + deceleration).abs() * reciprocals.jerk, deceleration * reciprocals.jerk);
        let (entering, leaving) = (v + 0.5 * (a - deceleration) * first, 0.5 * deceleration * last);
        let ramps =
            first * (v + first * (2.0 * a - deceleration) * (1.0 / 6.0)) + leaving * last * (1.0 / 3.0);
        from.q + sign * (ramps + 0.5 * (entering * entering - leaving * leaving) * reciprocals.acceleration)
    }

    /// The same stop with a gentler plateau, so that it takes `seconds`. It is never made quicker.
    /// It is NaN unless `seconds` is finite.
    pub fn stretched(self, seconds: f64) -> Self {
        if !seconds.is_finite() {
            return Self::NAN;
        }
        if seconds <= self.duration() {
            return self;
        }
        let jerk = self.release.abs();
        let Motion { v, a, .. } = forwards(self.from, self.release);
        // The duration, solved for a plateau below the present deceleration or above it.
        let eased = (jerk * v - 0.5 * a * a) / (jerk * seconds + a);
        let deceleration = if eased < -a && a < 0.0 {
            eased
        } else {
            let (sum, product) = (jerk * seconds - a, jerk * v + 0.5 * a * a);
            2.0 * product / (sum + (sum * sum - 4.0 * product).max(0.0).sqrt())
        };
        Self::with_plateau(self.from, self.release, deceleration.max(0.0))
    }

    #[inline]
    fn with_plateau(from: Motion, release: f64, deceleration: f64) -> Self {
        let jerk = release.abs();
        let Motion { v, a, .. } = forwards(from, release);
        let (first, last) = ((a + deceleration).abs() / jerk, deceleration / jerk);
        let left_to_lose = v + 0.5 * (a - deceleration) * first - 0.5 * deceleration * last;
        let plateau = if deceleration > 0.0 { (left_to_lose / deceleration).max(0.0) } else { 0.0 };
        let onset = if a + deceleration > 0.0 { -release } else { release };
        Self { from, onset, release, phases: [first, plateau, last] }
    }

    /// Seconds until the joint stands still.
    #[inline]
    pub fn duration(&self) -> f64 {
        self.phases[0] + self.phases[1] + self.phases[2]
    }

    /// The motion `seconds` into the stop. It has no branches, so that a loop over times vectorises.
    #[inline(always)]
    pub fn at(&self, seconds: f64) -> Motion {
        let [first, plateau, last] = self.phases;
        let spent = |start: f64, length: f64| {
            // Unlike `max` and `min`, these keep a time that is NaN; unlike `clamp`, they cannot panic.
            let since = if seconds - start < 0.0 { 0.0 } else { seconds - start };
            if since > length { length } else { since }
        };
        self.from
            .after(spent(0.0, first), self.onset)
            .after(spent(first, plateau), 0.0)
            .after(spent(first + plateau, last), self.release)
    }

    /// Put the motions of a stop for each joint, at these `times`, into `states`.
    pub fn sample(joints: &[Self], times: &[f64; BATCH], states: &mut States, width: VectorWidth) {
        dispatch!(width.0, _ => Self::sample_each(joints, times, states));
    }

    #[inline(always)]
    fn sample_each(joints: &[Self], times: &[f64; BATCH], states: &mut States) {
        for (((stop, q), v), a) in joints.iter().zip(&mut states.q).zip(&mut states.v).zip(&mut states.a) {
            for (n, &time) in times.iter().enumerate() {
                Motion { q: q[n], v: v[n], a: a[n] } = stop.at(time);
            }
        }
    }

    /// Where the joint comes to rest.
    #[inline]
    pub fn end(&self) -> f64 {
        self.at(f64::INFINITY).q
    }

    /// The lowest and the highest position on the way, also if the joint reverses.
    pub fn reach(&self) -> (f64, f64) {
        let jerk = self.release.abs();
        let Motion { v, a, .. } = forwards(self.from, self.release);
        let reversal = if v < 0.0 { (a - (a * a + 2.0 * jerk * v).max(0.0).sqrt()) / jerk } else { 0.0 };
        let (back, end) = (self.at(reversal).q, self.end());
        if back.is_nan() || end.is_nan() {
            return (f64::NAN, f64::NAN);
        }
        let start = self.from.q;
        (start.min(back).min(end), start.max(back).max(end))
    }

    /// The greatest speed on the way (rad/s or m/s), without its sign.
    pub fn peak_speed(&self) -> f64 {
        // The default stop has no jerk, and no acceleration to ramp out with it.
        let settled =
            if self.from.a == 0.0 { self.from.v } else { self.from.settled_speed(self.release.abs()) };
        greater_magnitude(self.from.v, settled)
    }
}

/// The speed and acceleration as seen along the final approach.
#[inline]
fn forwards(from: Motion, release: f64) -> Motion {
    let sign = release.signum();
    Motion { q: 0.0, v: sign * from.v, a: sign * from.a }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRAKING: Braking = Braking { acceleration: 2.0, jerk: 20.0 };

    /// Speeds and accelerations of both signs, at zero, tiny, and beyond the braking limit.
    fn starts() -> impl Iterator<Item = Motion> {
        let values = [-3.0, -2.0, -0.7, -0.1, -0.012, -1e-9, 0.0, 1e-9, 0.012, 0.1, 0.7, 2.0, 3.0];
        values.into_iter().flat_map(move |v| values.map(|a| Motion { q: 0.3, v, a }))
    }

    fn assert_sound(stop: Stop) {
        let (lowest, highest) = stop.reach();
        let step = stop.duration() / 4000.0;
        let path: Vec<Motion> = (0..=4000).map(|i| stop.at(f64::from(i) * step)).collect();
        for pair in path.windows(2) {
            assert!((pair[1].a - pair[0].a).abs() <= BRAKING.jerk * step + 1e-12, "{stop:?}");
            assert!(pair[1].a.abs() <= BRAKING.acceleration.max(stop.from.a.abs()) + 1e-12, "{stop:?}");
            assert!(pair[1].v.abs() <= stop.peak_speed() + 1e-12, "{stop:?}");
        }
        let positions = || path.iter().map(|motion| motion.q);
        assert!((positions().fold(f64::MAX, f64::min) - lowest).abs() < 1e-6, "{stop:?}");
        assert!((positions().fold(f64::MIN, f64::max) - highest).abs() < 1e-6, "{stop:?}");
        let end = stop.at(f64::INFINITY);
        assert!(end.v.abs() < 1e-12 && end.a.abs() < 1e-12, "{stop:?} ends with {end:?}");
    }

    #[test]
    fn a_stop_from_cruise_has_the_textbook_time_and_distance() {
        let stop = Stop::quickest(Motion { q: 0.0, v: 1.0, a: 0.0 }, BRAKING);
        assert!((stop.duration() - 0.6).abs() < 1e-12);
        assert!((stop.end() - 0.3).abs() < 1e-12);
    }

    #[test]
    fn every_quickest_stop_ends_at_rest_within_its_limits_and_reach() {
        starts().for_each(|from| assert_sound(Stop::quickest(from, BRAKING)));
    }

    #[test]
    fn its_end_alone_is_the_same() {
        for from in starts() {
            let end = Stop::quickest_end(from, BRAKING, Braking { acceleration: 0.5, jerk: 0.05 });
            assert!((end - Stop::quickest(from, BRAKING).end()).abs() < 1e-12, "{from:?}");
        }
    }

    #[test]
    fn a_stretched_stop_is_as_sound_and_takes_the_time_asked() {
        for from in starts().filter(|from| from.settled_speed(BRAKING.jerk).abs() > 1e-6) {
            let quickest = Stop::quickest(from, BRAKING);
            for seconds in [1.01 * quickest.duration(), 4.0] {
                let stop = quickest.stretched(seconds);
                assert_sound(stop);
                assert!((stop.duration() - seconds).abs() < 1e-6, "{stop:?}");
            }
        }
    }
}
