//! A simulated tracker of people: a planar scanner at the foot of the arm, or cameras that give capsules. It is late,
//! and as far off as the cell says that it may be.

use std::collections::VecDeque;
use std::f64::consts::TAU;
use std::time::Duration;

use armwarden_config::TrackerSettings;
use armwarden_dynamics::geometry::Capsule;
use armwarden_supervisor::Input;
use armwarden_supervisor::tracker::{ReportFilter, Seen};
use nalgebra::{Vector2, Vector3};
use rand::RngExt;
use rand_distr::UnitBall;

use super::Layout;
use super::person::{LEG, Person};
use crate::{Loss, Random, Sensor};

/// In one turn of the scanner.
const BEAMS: u32 = 1000;
/// The time between reports, and the most that one is on its way, as shares of what the cell's timeout leaves for both.
const PERIOD: f64 = 0.2;
const LATENCY: f64 = 0.6;
/// The share of a report's error that all its points have in common.
const BIAS: f64 = 0.7;

pub(super) struct Tracker {
    pub sensor: Sensor,
    uncertainty: f64,
    /// In s. Its clock is `ahead` of the supervisor's.
    period: f64,
    latency: f64,
    ahead: f64,
    next: f64,
    /// How it fails just now.
    pub loss: Option<Loss>,
    last: Seen,
    /// Each report on its way: when it arrives, its stamp, and what it says.
    underway: VecDeque<(f64, f64, Seen)>,
    filter: ReportFilter,
    random: Random,
}

impl Tracker {
    pub fn new(settings: &TrackerSettings, sensor: Option<Sensor>, mut random: Random) -> Self {
        let error = settings.clock_error.as_secs_f64();
        let time = (settings.timeout.as_secs_f64() - 2.0 * error).max(0.0);
        Self {
            sensor: sensor.unwrap_or(if random.random() { Sensor::Scanner } else { Sensor::Cameras }),
            uncertainty: settings.uncertainty,
            period: PERIOD * time,
            latency: LATENCY * time * random.random_range(0.2..=1.0),
            ahead: error * random.random_range(-1.0..=1.0),
            next: 0.0,
            loss: None,
            last: Seen::Blind,
            underway: VecDeque::new(),
            filter: ReportFilter::default(),
            random,
        }
    }

    /// Whether its latest report had anyone in it.
    pub fn saw_anyone(&self) -> bool {
        self.last != Seen::Capsules(Vec::new()) && self.last != Seen::Scan(Vec::new())
    }

    /// Look at the `people` if that is due at time `t`, and give the report that has arrived, if any has.
    pub fn step(&mut self, t: f64, layout: &Layout, people: &[Person]) -> Option<Input> {
        if t >= self.next {
            self.next = t + self.period;
            self.last = match self.loss {
                None => self.look(layout, people),
                Some(Loss::Frozen) => self.last.clone(),
                Some(Loss::Silent | Loss::Blind) => Seen::Blind,
            };
            let arrival = t + self.latency * self.random.random_range(0.5..=1.0);
            let report = (arrival, t + self.ahead, self.last.clone());
            self.underway.extend((self.loss != Some(Loss::Silent)).then_some(report));
        }
        let (_, stamp, seen) = self.underway.pop_front_if(|(arrival, ..)| *arrival <= t)?;
        let people = self.filter.take(stamp, &seen).ok()?;
        Some(Input::Tracker { people, age: Duration::from_secs_f64((t - stamp).max(0.0)) })
    }

    fn look(&mut self, layout: &Layout, people: &[Person]) -> Seen {
        let mut error = |share: f64| {
            Vector3::from(self.random.sample::<[f64; 3], _>(UnitBall)) * share * self.uncertainty
        };
        let bias = error(BIAS);
        let mut seen =
            |place: Vector3<f64>| -> [f32; 3] { (place + bias + error(1.0 - BIAS)).cast::<f32>().into() };
        if self.sensor == Sensor::Cameras {
            let capsules = people.iter().flat_map(|person| person.capsules(layout));
            let moved =
                |it: Capsule| Capsule { ends: it.ends.map(|end| seen(Vector3::from(end).cast())), ..it };
            return Seen::Capsules(capsules.map(moved).collect());
        }
        let legs: Vec<_> = people.iter().flat_map(Person::legs).map(|leg| leg - layout.centre).collect();
        let hits = (0..BEAMS).filter(|_| !legs.is_empty()).filter_map(|beam| {
            let (sin, cos) = (TAU * f64::from(beam) / f64::from(BEAMS)).sin_cos();
            let direction = Vector2::new(cos, sin);
            let range = legs.iter().filter_map(|leg| range_to(leg, &direction)).reduce(f64::min)?;
            let [x, y, _] = seen((layout.centre + direction * range).push(0.0));
            Some([x, y])
        });
        Seen::Scan(hits.collect())
    }
}

/// How far a beam from the origin in a `direction` goes before it meets a `leg`, if it does.
fn range_to(leg: &Vector2<f64>, direction: &Vector2<f64>) -> Option<f64> {
    let along = leg.dot(direction);
    let inside = LEG * LEG - (leg.norm_squared() - along * along);
    (inside >= 0.0 && along + inside.sqrt() >= 0.0).then(|| (along - inside.sqrt()).max(0.0))
}
