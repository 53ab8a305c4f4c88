//! The workspace monitor: it keeps the arm's body clear, and its tool and elbow slow enough.

use armwarden_dynamics::geometry::{Clearance, CollisionModel, Scope, Zone};
use armwarden_dynamics::{BATCH, BodyBox, Columns, IndexSet, Interval, Joints, Model, States, between};
use arrayvec::ArrayVec;
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::{Conditions, Limit, Loads, MAX_LOADS, Settings, Violation};

/// The speed of the tool and the elbow in reduced mode, and while the arm is backed out. In m/s, after ISO 10218-1.
pub const REDUCED_SPEED: f64 = 0.25;
/// How much nearer than at its best an arm that is too near may come again, in m. It is room for rounding, and for
/// the margins that grow as the arm gets to the reduced speed: its travel in a run-on of 24 ms and a lag of 20.
/// One that is still clear gets half its clearance, but no less than this.
const SLACK: f64 = 0.012;
const LEAST_SLACK: f64 = 0.0005;
/// An arm that starts too near to more things than this is allowed nothing for the others, and cannot move.
const MOST_EXCEPTIONS: usize = 32;

/// What the tool may be carrying, and the switched zones that are on.
pub(crate) type Present = (Loads, IndexSet);

/// An arm's body and its zones.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// The arm's kinematics.
    pub model: Model,
    /// What measures each load's clearances: for load 0 the arm's own, which always count, and then each part's.
    pub collision: ArrayVec<Option<CollisionModel>, MAX_LOADS>,
    /// The tool and the elbow.
    pub points: [Point; 2],
    /// Where those must be slower.
    pub slow_zones: ArrayVec<SlowZone, { CollisionModel::MAX_ZONES }>,
}

/// A zone in which the tool and the elbow have a speed limit.
#[derive(Clone, Debug)]
pub struct SlowZone {
    /// Where it is.
    pub zone: Zone,
    /// In m/s.
    pub speed: f64,
    /// Its number, if it holds only while it is switched on.
    pub switched: Option<usize>,
}

/// A place on the arm whose speed is limited.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// What it takes up. The fastest point of that counts.
    pub extent: BodyBox,
    /// In m/s.
    pub speed: f64,
}

impl Workspace {
    fn models(&self, loads: Loads) -> impl Iterator<Item = (usize, &CollisionModel)> {
        let models =
            self.collision.iter().enumerate().filter_map(|(load, model)| Some((load, model.as_ref()?)));
        models.filter(move |&(load, _)| load == 0 || loads.has(load))
    }

    /// The slow zones that hold while these are `switched_on`.
    pub fn slow_zones(&self, switched_on: IndexSet) -> impl Iterator<Item = &SlowZone> + Clone {
        self.slow_zones.iter().filter(move |it| it.switched.is_none_or(|number| switched_on.has(number)))
    }

    /// Whether any clearance is measured.
    pub(crate) fn has_body(&self) -> bool {
        self.collision.iter().any(Option::is_some)
    }

    /// Passes a batch of poses `q` if the arm is clear with its joints anywhere within their `uncertainty` of each.
    /// Gives those of the `watched` zones that it is clear of.
    pub(crate) fn check_clearance(
        &self,
        conditions: &Conditions,
        [q, uncertainty]: [&Columns; 2],
        resting: &Joints,
        watched: IndexSet,
    ) -> Result<IndexSet, Violation> {
        let (mut worst, mut clear) = (None::<(Clearance, f64, &CollisionModel)>, watched);
        let scope = Scope { enough: 0.0, switched_on: conditions.zones, watched };
        for (load, model) in self.models(conditions.loads) {
            model.clearances(q, uncertainty, scope, &mut |found| {
                let zone = found.obstacle.zone();
                clear = clear.without(zone);
                let holds = (zone & model.switched.without(conditions.zones)).is_empty();
                let least = conditions.allowance.clearances.least(load, &found);
                if holds && found.metres < least && worst.is_none_or(|(worst, ..)| found < worst) {
                    worst = Some((found, least, model));
                }
            });
        }
        let Some((found, least, model)) = worst else { return Ok(clear) };
        // The operator knows the margin at rest, so both figures are given with that.
        too_near(found, least, model.margin(&found, resting)).map(|()| clear)
    }

    /// Those of the `watched` zones that an arm is clear of, with its joints anywhere within their `error` of `q`.
    pub(crate) fn clear_of(&self, watched: IndexSet, loads: Loads, q: &Joints, error: &Joints) -> IndexSet {
        let (scope, mut clear) = (Scope { watched, ..Scope::default() }, watched);
        for (_, model) in self.models(loads).filter(|_| !watched.is_empty()) {
            model.clearances_at(q, error, scope, &mut |found| clear = clear.without(found.obstacle.zone()));
        }
        clear
    }

    /// Passes a measured pose if the arm's body itself is clear, with no margin.
    pub(crate) fn check_measured(&self, conditions: &Conditions, q: &Joints) -> Result<(), Violation> {
        let (scope, mut verdict) = (Scope { switched_on: conditions.zones, ..Scope::default() }, Ok(()));
        for (load, model) in self.models(conditions.loads) {
            model.clearances_at(q, &Joints::default(), scope, &mut |found| {
                let deep = conditions.allowance.clearances.find(load, &found).filter(|it| it.is_deep);
                verdict = verdict.and(too_near(found, deep.map_or(0.0, |it| it.least.metres), 0.0));
            });
        }
        verdict
    }

    /// Passes `states`, at these `times`, if the tool and the elbow are never faster than their limits and `most`,
    /// with these zones `switched_on`.
    /// They may `overshoot` by that factor, and the speed of each one's `vibration` adds to it.
    pub(crate) fn check_speeds(
        &self,
        (most, switched_on): (f64, IndexSet),
        (times, states): (&[f64; BATCH], &States),
        tracking_error: &Joints,
        (overshoot, vibration): (f64, [f64; 2]),
    ) -> Result<(), Violation> {
        let sweeps = self.model.sweeps(self.points.map(|point| point.extent), &states.q);
        let limits = [Limit::ToolSpeed, Limit::ElbowSpeed];
        for (point, sweep, limit, added) in izip!(self.points, &sweeps, limits, vibration) {
            let (arm, link) = (self.collision.iter().flatten().next(), point.extent.link);
            let margin = arm.map_or(0.0, |arm| arm.box_margin(&point.extent, tracking_error));
            let (margin, mut before) = (margin + point.extent.radius(), None);
            // The first two samples are of one moment. Over less than a microsecond, rounding would pass for speed.
            let steps = izip!(sweep.centres(), sweep.steps, times.array_windows());
            for (from, length, &[start, end]) in steps.filter(|(.., [start, end])| end - start > 1e-6) {
                // Within a step, the speed is above its mean by up to half of the change from the step before.
                let mean = length / (end - start);
                let speed =
                    overshoot * (mean + 0.5 * (mean - before.replace(mean).unwrap_or(mean)).abs()) + added;
                // A step that only grazes a zone is inside for a moment too.
                let applies = |it: &&SlowZone| speed > it.speed && it.zone.distance(from) <= length + margin;
                let in_zones = self.slow_zones(switched_on).filter(applies).map(|it| it.speed);
                let bound = in_zones.fold(point.speed.min(most), f64::min);
                limit.at_most(link.joint().unwrap_or_default(), speed, bound)?;
            }
        }
        Ok(())
    }
}

fn too_near(found: Clearance, least: f64, margin: f64) -> Result<(), Violation> {
    let Clearance { metres, joint, body, obstacle } = found;
    let allowed = Interval { lower: least + margin, upper: f64::INFINITY };
    Limit::Clearance { body, obstacle }.within(joint, metres + margin, allowed)
}

/// The clearances, less their margins, that are allowed to be under zero because the arm started that near.
/// Each rises as the arm moves away.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Exceptions(ArrayVec<Exception, MOST_EXCEPTIONS>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Exception {
    load: usize,
    least: Clearance,
    /// The arm has used more than half of its margin, which tracking alone does not explain.
    is_deep: bool,
}

impl Exceptions {
    fn find(&self, load: usize, clearance: &Clearance) -> Option<&Exception> {
        self.0.iter().find(|it| {
            (it.load, it.least.body, it.least.obstacle) == (load, clearance.body, clearance.obstacle)
        })
    }

    fn least(&self, load: usize, clearance: &Clearance) -> f64 {
        self.find(load, clearance).map_or(0.0, |exception| exception.least.metres)
    }

    /// Whether the arm has yet to be backed out of something.
    pub fn any_is_deep(&self) -> bool {
        self.0.iter().any(|exception| exception.is_deep)
    }

    /// Make room for an arm that starts at `pose`. If that is a `restart`, it gets no more than it had, or half of
    /// its margin, and is refused if that leaves it too little of the slack to back out.
    pub fn start_at(
        &mut self,
        settings: &Settings,
        now: Present,
        pose: &Joints,
        restart: bool,
    ) -> Result<(), Violation> {
        let (earlier, mut verdict) = (core::mem::take(self), Ok(()));
        each_narrow(settings, now, pose, &mut |load, found, margin| {
            let (shallow, clearance) = (-0.5 * margin, found.metres + margin);
            let slack = if clearance > 0.0 {
                between(0.5 * clearance, LEAST_SLACK, SLACK).min(0.9 * clearance)
            } else {
                SLACK
            };
            let lowest = if restart { earlier.least(load, &found).min(shallow) } else { f64::NEG_INFINITY };
            verdict = verdict.and(too_near(found, lowest + 0.25 * slack, margin));
            let least = Clearance { metres: (found.metres - slack).max(lowest), ..found };
            _ = self.0.try_push(Exception { load, least, is_deep: found.metres < shallow });
        });
        verdict
    }

    /// Give up what an arm at `pose` no longer needs.
    pub fn close_in(&mut self, settings: &Settings, now: Present, pose: &Joints) {
        if self.0.is_empty() {
            return;
        }
        let earlier = core::mem::take(self);
        each_narrow(settings, now, pose, &mut |load, found, _| {
            if let Some(&exception) = earlier.find(load, &found) {
                let least = Clearance { metres: exception.least.metres.max(found.metres - SLACK), ..found };
                _ = self.0.try_push(Exception { least, ..exception });
            }
        });
    }
}

/// Visit each clearance at `pose` that has less than the slack beyond its resting margin: with its load, less that
/// margin, and the margin.
fn each_narrow(
    settings: &Settings,
    (loads, switched_on): Present,
    pose: &Joints,
    visit: &mut dyn FnMut(usize, Clearance, f64),
) {
    let (resting, scope) =
        (settings.resting_errors(), Scope { enough: SLACK, switched_on, ..Scope::default() });
    for (load, model) in settings.workspace.models(loads) {
        model.clearances_at(pose, &resting, scope, &mut |found| {
            visit(load, found, model.margin(&found, &resting))
        });
    }
}
