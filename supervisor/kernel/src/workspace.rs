//! The workspace monitor: it keeps the arm's body clear, and its tool and elbow slow enough.

use armwarden_dynamics::geometry::{Clearance, CollisionModel, Zone};
use armwarden_dynamics::{BATCH, BodyBox, Columns, Interval, Joints, Model, States, between, per_joint};
use arrayvec::ArrayVec;
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::{Conditions, Joint, Limit, Loads, MAX_LOADS, Settings, Violation};

/// The speed of the tool and the elbow in reduced mode, and while the arm is backed out. In m/s, after ISO 10218-1.
pub const REDUCED_SPEED: f64 = 0.25;
/// How much nearer than at its best an arm that is too near may come again, in m. It is room for rounding, and for
/// the margins that grow as the arm gets to the reduced speed: its travel in a run-on of 24 ms and a lag of 20.
/// One that is still clear gets half its clearance, but no less than this.
const SLACK: f64 = 0.012;
const LEAST_SLACK: f64 = 0.0005;
/// An arm that starts too near to more things than this is allowed nothing for the others, and cannot move.
const MOST_EXCEPTIONS: usize = 32;

/// An arm's body and its zones.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// The arm's kinematics.
    pub model: Model,
    /// What measures each load's clearances: for load 0 the arm's own, which always count, and then each part's.
    pub collision: ArrayVec<Option<CollisionModel>, MAX_LOADS>,
    /// The tool and the elbow.
    pub points: [Point; 2],
    /// Each with the speed, in m/s, that those may have inside.
    pub slow_zones: ArrayVec<(Zone, f64), { CollisionModel::MAX_ZONES }>,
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

    /// Whether any clearance is measured.
    pub(crate) fn has_body(&self) -> bool {
        self.collision.iter().any(Option::is_some)
    }

    /// Passes a batch of poses `q` if the arm is clear with its joints anywhere within their `uncertainty` of each.
    pub(crate) fn check_clearance(
        &self,
        conditions: &Conditions,
        [q, uncertainty]: [&Columns; 2],
        resting: &Joints,
    ) -> Result<(), Violation> {
        let mut worst = None::<(Clearance, f64, &CollisionModel)>;
        for (load, model) in self.models(conditions.loads) {
            model.clearances(q, uncertainty, 0.0, &mut |found| {
                let least = conditions.allowance.clearances.least(load, &found);
                if found.metres < least && worst.is_none_or(|(worst, ..)| found < worst) {
                    worst = Some((found, least, model));
                }
            });
        }
        // The operator knows the margin at rest, so both figures are given with that.
        worst.map_or(Ok(()), |(found, least, model)| too_near(found, least, model.margin(&found, resting)))
    }

    /// Passes a measured pose if the arm's body itself is clear, with no margin.
    pub(crate) fn check_measured(&self, conditions: &Conditions, q: &Joints) -> Result<(), Violation> {
        let mut verdict = Ok(());
        for (load, model) in self.models(conditions.loads) {
            model.clearances_at(q, &Joints::default(), 0.0, &mut |found| {
                let deep = conditions.allowance.clearances.find(load, &found).filter(|it| it.is_deep);
                verdict = verdict.and(too_near(found, deep.map_or(0.0, |it| it.least.metres), 0.0));
            });
        }
        verdict
    }

    /// Passes `states`, at these `times`, if the tool and the elbow are never faster than their limits and `most`.
    /// They may `overshoot` by that factor, and the speed of each one's `vibration` adds to it.
    pub(crate) fn check_speeds(
        &self,
        most: f64,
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
                let applies =
                    |(zone, limit): &&(Zone, f64)| speed > *limit && zone.distance(from) <= length + margin;
                let bound = self
                    .slow_zones
                    .iter()
                    .filter(applies)
                    .fold(point.speed.min(most), |least, it| least.min(it.1));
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
        loads: Loads,
        pose: &Joints,
        restart: bool,
    ) -> Result<(), Violation> {
        let (earlier, mut verdict) = (core::mem::take(self), Ok(()));
        each_narrow(settings, loads, pose, &mut |load, found, margin| {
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
    pub fn close_in(&mut self, settings: &Settings, loads: Loads, pose: &Joints) {
        if self.0.is_empty() {
            return;
        }
        let earlier = core::mem::take(self);
        each_narrow(settings, loads, pose, &mut |load, found, _| {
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
    loads: Loads,
    pose: &Joints,
    visit: &mut dyn FnMut(usize, Clearance, f64),
) {
    let resting = per_joint(settings.joints.iter().map(Joint::resting_error));
    for (load, model) in settings.workspace.models(loads) {
        model.clearances_at(pose, &resting, SLACK, &mut |found| {
            visit(load, found, model.margin(&found, &resting))
        });
    }
}
