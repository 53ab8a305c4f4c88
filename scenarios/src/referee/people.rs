//! Whether the arm moves when it must not: against a person, or after a safeguard has had the time to stop it.

use armwarden_config::{Cell, IndexSet};
use armwarden_dynamics::geometry::Capsule;
use rapier3d_f64::prelude::Vector;

use super::shape::Shape;
use super::{Breach, Referee, speeds};
use crate::plant::{Machine, Poses};

/// A link moves if some point of it is faster than this, in m/s. A joint that sinks into its closed brake does not count.
const MOVING: f64 = 0.01;
/// The seconds between the two poses by which that is measured.
pub(crate) const INSTANT: f64 = 1e-3;

/// What the people and the safeguards truly do just now. Times are the plant's, in s.
#[derive(Clone, Debug, Default)]
pub(crate) struct Presence {
    /// Every part of everyone.
    pub bodies: Vec<Capsule>,
    /// Since when a protective stop has been called for, and how long it may take.
    pub stop: Option<(f64, f64)>,
    /// The switched zones that have been on for the time of a stop.
    pub zones: IndexSet,
}

impl Referee {
    /// The arm is at the first of two `poses`, and would be at the second an [`INSTANT`] later.
    pub fn watch_people(&mut self, t: f64, cell: &Cell, machine: &Machine, load: usize, poses: [&Poses; 2]) {
        let Self { ruling, surroundings, presence, tools, .. } = self;
        surroundings.iter_mut().for_each(|it| it.switch(presence.zones, poses[0]));
        let shapes =
            surroundings.get(load).map(|it| &it.shapes).filter(|it| !it.is_empty()).unwrap_or(&tools[load]);
        let speeds = shapes.iter().map(|shape| (shape, speeds::longest_way(shape, poses) / INSTANT));
        let moving: Vec<_> = speeds.filter(|&(_, speed)| speed > MOVING).collect();
        let mut breach = None;

        if let Some(((since, longest), (shape, _))) = presence.stop.zip(moving.first()) {
            ruling.longest_protective_stop_s =
                Some(ruling.longest_protective_stop_s.unwrap_or(0.0).max(t - since));
            breach = (t - since > longest).then_some((shape.body, "stopping time", t - since, longest));
        }
        for Capsule { ends, radius } in &presence.bodies {
            let ends = ends.map(|end| Vector::from(end.map(f64::from)));
            let part = Shape::capsule(ends, (*radius).into());
            for (shape, speed) in &moving {
                let least = ruling.least_separation_m.unwrap_or(f64::MAX);
                let gap = shape.at(poses[0]).distance(part.at(poses[0]), least);
                ruling.least_separation_m = Some(gap);
                breach =
                    breach.or((gap <= 0.0 && least > 0.0).then_some((shape.body, "contact", *speed, MOVING)));
            }
        }
        if let (None, Some((body, what, value, limit))) = (&ruling.breach, breach) {
            let joint = machine.chain(body).next().map(|body| cell.joints[body.joint].name.clone());
            ruling.breach = joint.map(|joint| Breach { t, joint, what, value, limit });
        }
    }
}
