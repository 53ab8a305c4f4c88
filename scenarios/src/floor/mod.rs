//! The floor around the arm: the people on it, their tracker, and the doors and switches that they work.
//!
//! It goes by a clock of its own, since the job's stands still while the arm waits.

mod person;
mod switches;
mod tracker;

use std::f64::consts::TAU;

use armwarden_config::{Cell, IndexSet, InputFunction};
use armwarden_dynamics::geometry::Capsule;
use armwarden_supervisor::{Input, field_radius};
use nalgebra::Vector2;
use rand::RngExt;

use self::person::{Errand, Person};
use self::switches::Switches;
pub(crate) use self::switches::is_normally_high;
use self::tracker::Tracker;
use crate::planner::injector::{Injector, log_uniform};
use crate::referee::people::Presence;
use crate::referee::shape::Shape;
use crate::{Action, Loss, Machine, Plant, Random, Script, Sensor, Stream, Walking};

/// Half the side of the square floor, in m.
const HALF_SIDE: f64 = 6.0;
/// People's speed bound in m/s, and their reach in m, in a cell that has no tracker to state those.
const SPEED: f64 = 1.6;
const REACH: f64 = 0.85;
/// Cameras give four capsules for each, and a report holds sixteen.
const MOST_PEOPLE: usize = 4;
/// The arm is at speed when a joint has this share of its job's.
const AT_SPEED: f64 = 0.25;

/// Where people can be, and how they move.
struct Layout {
    /// The floor's middle, which is the foot of the arm, and its height in the world.
    centre: Vector2<f64>,
    height: f64,
    /// How far from there the tracker sees everyone, which is as far as `check` says that it must.
    field: f64,
    speed: f64,
    reach: f64,
}

impl Layout {
    fn any_place(&self, random: &mut Random) -> Vector2<f64> {
        self.centre + Vector2::from_fn(|_, _| random.random_range(-HALF_SIDE..HALF_SIDE))
    }

    /// On the edge of the field, in the direction of an `angle` from the world's x.
    fn entrance(&self, angle: f64) -> Vector2<f64> {
        self.centre + Vector2::new(angle.cos(), angle.sin()) * self.field
    }

    /// Far beyond the edge of the floor that is nearest to a `place`.
    fn way_out(&self, place: Vector2<f64>) -> Vector2<f64> {
        let (mut way, offset) = (place, place - self.centre);
        way[offset.iamax()] += 2.0 * self.field * offset[offset.iamax()].signum();
        way
    }

    fn is_on_the_floor(&self, place: Vector2<f64>) -> bool {
        (place - self.centre).amax() <= HALF_SIDE
    }
}

pub(crate) struct Floor {
    layout: Layout,
    people: Vec<Person>,
    tracker: Option<Tracker>,
    switches: Switches,
    /// The script's actions on the floor, and the plant's time at which their clock started.
    injector: Injector,
    started: Option<f64>,
    /// Until when the tracker is lost, and the I/O nodes are cut off.
    lost_until: f64,
    cut_until: f64,
    /// Since when each switched zone has been on.
    on_since: Vec<(usize, f64)>,
    /// An input that is low while someone is on the floor.
    curtain: Option<usize>,
    /// The seconds for which someone has been.
    pub occupied: f64,
    random: Random,
}

impl Floor {
    /// None if the cell has no safeguards, and the script no people.
    pub fn new(cell: &Cell, script: &Script, seed: u64) -> Option<Self> {
        if cell.safeguards.is_empty() && !script.inject.iter().any(|it| it.action.is_the_floors()) {
            return None;
        }
        let (settings, machine) = (cell.safeguards.tracker.as_ref(), Machine::of(cell));
        let base = cell.model.bodies()[0].placement.translation.vector;
        let of_the_base = Shape::of_links(cell, &machine).into_iter().filter(|shape| shape.body.is_none());
        let lowest =
            |shape: Shape| shape.corners().map(|(corner, radius)| corner.z - radius).fold(base.z, f64::min);
        let layout = Layout {
            centre: base.xy(),
            height: of_the_base.map(lowest).fold(base.z, f64::min),
            field: field_radius(cell, true).unwrap_or_default().max(HALF_SIDE),
            speed: settings.map_or(SPEED, |it| it.speed),
            reach: settings.map_or(REACH, |it| it.reach),
        };
        let (people, started, lost_until, cut_until, on_since, occupied) = Default::default();
        Some(Self {
            layout,
            people,
            tracker: settings.map(|it| Tracker::new(it, script.tracker, Stream::Tracker.seeded(seed))),
            switches: Switches::new(cell),
            injector: Injector::new(script, true, Stream::Visits.seeded(seed)),
            started,
            lost_until,
            cut_until,
            on_since,
            curtain: script.curtain.as_ref().and_then(|name| input_named(cell, name)),
            occupied,
            random: Stream::People.seeded(seed),
        })
    }

    /// The seconds on its clock.
    pub fn time(&self, plant: &Plant) -> f64 {
        self.started.map_or(0.0, |started| plant.time() - started)
    }

    /// The script's action that is due, if any. The clock starts once the job `has_begun`.
    pub fn due(&mut self, cell: &Cell, plant: &Plant, has_begun: bool) -> Option<Action> {
        self.started = self.started.or(has_begun.then(|| plant.time()));
        let mut speeds = cell.joints.iter().zip(plant.mechanism().v());
        let at_speed =
            speeds.any(|(joint, v)| v.abs() >= AT_SPEED * joint.job.speed.min(joint.job.acceleration));
        self.started.and_then(|_| self.injector.due(cell, self.time(plant), at_speed))
    }

    /// Begin one of the actions on the floor.
    pub fn act(&mut self, cell: &Cell, plant: &mut Plant, action: &Action) {
        let (t, random) = (plant.time(), &mut self.random);
        match *action {
            Action::Open { seconds, stuck, .. } | Action::Press { seconds, stuck, .. } => {
                let Some(input) = action.input(cell) else { return };
                self.switches.work(cell, plant, input, stuck, [t, log_uniform(seconds, random)]);
            }
            Action::Restart {} => self.switches.restart(t),
            Action::CutIo { seconds } => {
                self.cut_until = t + seconds;
                let stops = cell.safeguards.inputs.iter().filter_map(|input| match input.effect.function {
                    Some(InputFunction::ProtectiveStop { restarts_itself }) => Some(restarts_itself),
                    _ => None,
                });
                let noticed = t + (cell.drives.feedback_timeout + 2 * cell.cycle).as_secs_f64();
                stops.for_each(|restarts_itself| {
                    self.switches.fail(noticed, self.cut_until, !restarts_itself)
                });
            }
            Action::LoseTracker { seconds, how } => {
                let Some((tracker, settings)) = self.tracker.as_mut().zip(cell.safeguards.tracker.as_ref())
                else {
                    return;
                };
                let how = how.unwrap_or([Loss::Silent, Loss::Frozen, Loss::Blind][random.random_range(0..3)]);
                (tracker.loss, self.lost_until) = (Some(how), t + seconds);
                // A report of nobody is the same each time, so only the tracker itself can tell that it has frozen.
                if how != Loss::Frozen || tracker.saw_anyone() {
                    self.switches.fail(
                        t + settings.timeout.as_secs_f64(),
                        self.lost_until,
                        !settings.restarts_itself,
                    );
                }
            }
            Action::Walk(ref walking) => {
                match self.people.iter_mut().find(|it| matches!(it.errand, Errand::Steered(_))) {
                    Some(person) => person.errand = Errand::Steered(walking.clone()),
                    None => self.enter(walking.from, Errand::Steered(walking.clone()), f64::INFINITY),
                }
            }
            Action::WalkIn { seconds } => {
                let (from, until) = (random.random_range(0.0..TAU), t + log_uniform(seconds, random));
                let first = (self.layout.field - random.random_range(2.0..5.0)) / self.layout.speed;
                self.enter(
                    from,
                    Errand::Visit(Walking { speed: 1.0, bearing: 0.0, reach: 0.0, from }, first),
                    until,
                );
            }
            Action::Wander { seconds } => {
                let (from, goal) = (random.random_range(0.0..TAU), self.layout.any_place(random));
                self.enter(from, Errand::Wander(goal, 0.75 * self.layout.speed), t + seconds);
            }
            _ => {}
        }
    }

    fn enter(&mut self, angle: f64, errand: Errand, until: f64) {
        if self.people.len() < MOST_PEOPLE {
            self.people.push(Person::at(&self.layout, self.layout.entrance(angle), errand, until));
        }
    }

    /// Let a cycle pass. Gives the tracker's report, if one has arrived.
    pub fn step(&mut self, cell: &Cell, plant: &mut Plant) -> Option<Input> {
        let (t, dt, layout) = (plant.time(), cell.cycle.as_secs_f64(), &self.layout);
        let followed = self.tracker.as_ref().is_some_and(|it| it.sensor == Sensor::Cameras);
        for person in &mut self.people {
            person.errand = if t >= person.until { Errand::Leave } else { person.errand.clone() };
            person.step(layout, plant.tool_place(), followed, dt, &mut self.random);
        }
        let has_left = |it: &Person| {
            t >= it.until
                && !layout.is_on_the_floor(it.place)
                && (it.place - layout.centre).norm() > layout.field
        };
        self.people.retain(|person| !has_left(person));
        let is_occupied = self.people.iter().any(|person| layout.is_on_the_floor(person.place));
        self.occupied += if is_occupied { dt } else { 0.0 };
        self.curtain.into_iter().for_each(|input| plant.set_input(input, [!is_occupied; 2]));

        plant.cut_off_io(t < self.cut_until);
        let (stop, zones) = self.switches.step(cell, plant, t);
        let zones = self.settled(zones, t);
        plant.show_referee(Presence { bodies: self.bodies().collect(), stop, zones });
        let tracker = self.tracker.as_mut()?;
        tracker.loss = tracker.loss.filter(|_| t < self.lost_until);
        tracker.step(t, &self.layout, &self.people)
    }

    /// Those of the `zones` that have been on for the time of a stop.
    fn settled(&mut self, zones: IndexSet, t: f64) -> IndexSet {
        self.on_since.retain(|&(zone, _)| zones.has(zone));
        let known: IndexSet = self.on_since.iter().map(|&(zone, _)| zone).collect();
        self.on_since.extend(zones.without(known).iter().map(|zone| (zone, t)));
        let is_settled = |&&(_, since): &&(usize, f64)| t - since > self.switches.stopping_time();
        self.on_since.iter().filter(is_settled).map(|&(zone, _)| zone).collect()
    }

    /// Every part of everyone.
    pub fn bodies(&self) -> impl Iterator<Item = Capsule> {
        self.people.iter().flat_map(|person| person.capsules(&self.layout))
    }
}

/// The number of the safety input with this `name`.
pub(crate) fn input_named(cell: &Cell, name: &str) -> Option<usize> {
    cell.safeguards.inputs.iter().position(|input| input.name == name)
}
