//! Speed and separation monitoring, modelled on ISO/TS 15066: the arm is at rest before anyone could reach it.
//!
//! People may be anywhere that their speed bound takes them from where they were seen. Each pose of a stop must lie
//! outside that space for as long as the arm may be in it. Since the space only grows, no later sighting can
//! make a stop that has passed unsafe.

use armwarden_dynamics::geometry::{BoundingSpheres, People};
use armwarden_dynamics::{BATCH, Columns, Interval};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::{Limit, Settings, Violation};

/// The cycle that is being decided, and one by which the count of a sighting's age may be short.
const REACTION_CYCLES: f64 = 2.0;

/// How far people are kept from the arm.
#[derive(Clone, Debug)]
pub struct Separation {
    /// The arm's body, with any part that it may carry.
    pub arm: BoundingSpheres,
    /// The speed bound of any part of a person that is tracked, in m/s.
    pub speed: f64,
    /// How far someone may be from where the tracker has them, in m.
    pub uncertainty: f64,
    /// How far their arms reach beyond the legs that a planar scan sees, in m.
    pub reach: f64,
    /// The age, in s, at which a sighting is too old.
    pub timeout: f64,
    /// The stop for a lost tracker ends without a restart.
    pub restarts_itself: bool,
}

/// What a tracker has seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    /// Everyone in its field.
    pub people: People,
    /// The most seconds that have passed since.
    pub age: f64,
}

impl Separation {
    /// The distance, in m, from the people of a `sighting` to a pose that is last sent in so many `seconds`.
    ///
    /// With a scan that is 0.1 s old, a cycle of 4 ms, a lag of 20 ms, an uncertainty of 0.1 m and the defaults,
    /// the end of a stop of 1 s must be 0.1 + 0.85 + 1.6 × (0.1 + 0.008 + 0.08 + 1) = 2.85 m from any leg.
    pub fn distance(&self, settings: &Settings, sighting: &Sighting, seconds: f64) -> f64 {
        let reaction = REACTION_CYCLES * settings.cycle + settings.settling_time();
        let reach = if sighting.people.is_planar { self.reach } else { 0.0 };
        self.uncertainty + reach + self.speed * (sighting.age + reaction + seconds)
    }

    /// Passes the samples of a stop, which are poses and their uncertainties at these `times`, if nobody can reach any
    /// of them before the arm has gone on to the next.
    pub(crate) fn check(
        &self,
        settings: &Settings,
        sighting: &Sighting,
        poses: [&Columns; 2],
        times: &[f64; BATCH],
    ) -> Result<(), Violation> {
        let ([_, later @ .., end], at_once) = (times, self.distance(settings, sighting, 0.0));
        let needed = |time: &f64| at_once + self.speed * time;
        let distances = self.arm.distances(&sighting.people, poses, needed(end));
        izip!(distances, later.iter().chain([end, end])).try_for_each(|(distance, time)| {
            Limit::Separation.within(0, distance, Interval { lower: needed(time), upper: f64::INFINITY })
        })
    }
}
