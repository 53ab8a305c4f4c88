//! Keeps the arm's body clear, and its tool and elbow slow enough, along a whole stop.

use std::sync::Arc;

use armwarden_config::{Cell, Geometry, Safeguard, ZoneRule};
use armwarden_dynamics::geometry::{Clearance, CollisionModel, Zone};
use armwarden_dynamics::{BATCH, Columns, JointKind, Joints, Link, MAX_JOINTS, Model, States, VectorWidth};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::Rules;
use super::room::Room;
use super::window::within;
use crate::{Rule, Violation};

/// The speed of the tool and the elbow in reduced mode, and while the arm is backed out. In m/s, after ISO 10218.
pub const REDUCED_SPEED: f64 = 0.25;
/// How much nearer than at its best an arm that is too near may come again, in m. It is room for rounding,
/// and for the margin between samples.
const SLACK: f64 = 0.003;
const MOST_FLOORS: usize = 32;

/// What the guard needs of a cell's [`Geometry`], and of its arm if it has none.
#[derive(Debug)]
pub(crate) struct Space {
    model: Model,
    geometry: Option<Arc<Geometry>>,
    tracking_error: Joints,
    /// The share of a step between two samples that each of them answers for.
    step_share: f64,
    /// The seconds between two setpoints to the drives.
    cycle: f64,
    /// The tool and the elbow.
    points: [Point; 2],
    slow_zones: Vec<(Zone, f64)>,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    link: Link,
    rule: Rule,
    /// In m/s.
    limit: f64,
    /// How far it may be from its path, in m.
    margin: f64,
}

/// Where an arm that starts too near to something may be. Each floor rises as the arm moves away.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Floors {
    floors: ArrayVec<Floor, MOST_FLOORS>,
    /// The arm has had its one deep allowance. A planner cannot get a new one by stopping and starting.
    spent: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Floor {
    /// The part that it is for, or 0 for the arm itself.
    load: usize,
    gap: Clearance,
    /// It is further in than tracking alone explains.
    deep: bool,
}

impl Space {
    pub fn new(cell: &Cell) -> Self {
        let geometry = cell.geometry.as_deref();
        let [tool_speed, elbow_speed] = geometry.map_or([f64::INFINITY; 2], |geometry| geometry.speeds);
        // On most arms the third joint that turns is the elbow. Where there is none, the last has to do.
        let turning = cell.model.bodies().iter().filter(|body| body.kind == JointKind::Revolute);
        let third = || turning.take(3).last().map_or(cell.tool, |body| Link::of_body(body.joint));
        let elbow = geometry.and_then(|geometry| geometry.elbow).unwrap_or_else(third);
        let slow =
            geometry.into_iter().flat_map(|geometry| &geometry.zones).filter_map(|zone| match zone.rule {
                ZoneRule::Slow(speed) => Some((zone.zone.clone(), speed)),
                ZoneRule::KeepOut | ZoneRule::KeepIn => None,
            });
        let tracking_error =
            if cell.keeps(Safeguard::TrackingMargin) { cell.tracking_error() } else { Joints::default() };
        let margin = |link| geometry.map_or(0.0, |geometry| geometry.hull.link_margin(link, &tracking_error));
        let point = |link, rule, limit| Point { link, rule, limit, margin: margin(link) };
        Self {
            model: cell.model.clone(),
            geometry: cell.geometry.clone(),
            tracking_error,
            step_share: if cell.keeps(Safeguard::SampleMargin) { 0.5 } else { 0.0 },
            cycle: cell.cycle.as_secs_f64(),
            points: [
                point(cell.tool, Rule::ToolSpeed, tool_speed),
                point(elbow, Rule::ElbowSpeed, elbow_speed),
            ],
            slow_zones: slow.collect(),
        }
    }

    pub fn vector_width(&self) -> VectorWidth {
        self.model.vector_width()
    }

    /// Check the path through `states`, which the arm is to pass at these `times`, and all between them.
    pub fn check(
        &self,
        rules: &Rules,
        room: &Room,
        times: &[f64; BATCH],
        states: &States,
    ) -> Result<(), Violation> {
        let floors = &room.floors;
        let reduced =
            rules.reduced || room.is_past_a_limit(rules) || floors.floors.iter().any(|floor| floor.deep);
        self.check_speeds(rules, room, if reduced { REDUCED_SPEED } else { f64::INFINITY }, times, states)?;
        let Some(geometry) = &self.geometry else { return Ok(()) };
        let (doubt, mut worst) =
            (self.doubt(rules, times, states), None::<(Clearance, f64, &CollisionModel)>);
        for (load, hull) in geometry.hulls(rules.loads) {
            hull.clearances(&states.q, &doubt, 0.0, &mut |gap| {
                let floor = floors.under(load, &gap);
                if gap.metres < floor && worst.is_none_or(|(worst, ..)| gap < worst) {
                    worst = Some((gap, floor, hull));
                }
            });
        }
        worst.map_or(Ok(()), |(gap, floor, hull)| {
            let margin = hull.margin(&gap, &self.tracking_error);
            let (value, limit) = (gap.metres + margin, floor + margin);
            Err(Violation {
                obstacle: Some(gap.obstacle),
                ..Violation::new(Rule::Clearance, gap.joint, value, limit)
            })
        })
    }

    fn each_narrow_gap(
        &self,
        rules: &Rules,
        pose: &Joints,
        found: &mut dyn FnMut(usize, &CollisionModel, Clearance),
    ) {
        for (load, hull) in self.geometry.iter().flat_map(|geometry| geometry.hulls(rules.loads)) {
            hull.clearances_at(pose, &self.tracking_error, SLACK, &mut |gap| found(load, hull, gap));
        }
    }

    /// How far each joint may be from each sample while that sample is the nearest: half of the longer step to a
    /// neighbour, and its tracking error.
    fn doubt(&self, rules: &Rules, times: &[f64; BATCH], states: &States) -> Columns {
        let mut doubt = [[0.0; BATCH]; MAX_JOINTS];
        for (j, joint) in rules.joints.iter().enumerate() {
            let (q, acceleration) = (&states.q[j], joint.braking.acceleration.max(states.a[j][0].abs()));
            let mut steps = [0.0; BATCH + 1];
            // From the setpoint before this one.
            steps[0] = states.v[j][0].abs() * self.cycle;
            for n in 1..BATCH {
                // A joint that turns round between two samples goes further than from one to the other.
                let seconds = times[n] - times[n - 1];
                steps[n] = (q[n] - q[n - 1]).abs() + 0.25 * acceleration * seconds * seconds;
            }
            doubt[j] = std::array::from_fn(|n| {
                self.tracking_error[j] + self.step_share * steps[n].max(steps[n + 1])
            });
        }
        doubt
    }

    /// What elastic links may add to the speed of `link`, at the first of `states`.
    fn sway(&self, rules: &Rules, room: &Room, link: Link, states: &States) -> f64 {
        let Some(springs) = &rules.springs else { return 0.0 };
        let levers = self.model.jacobian(link, &states.q.each_ref().map(|q| q[0]));
        let joints = rules.joints.iter().enumerate();
        joints
            .map(|(j, joint)| levers.column(j).norm() * springs.speed(joint, room.ringing[j], states.a[j][0]))
            .sum()
    }

    fn check_speeds(
        &self,
        rules: &Rules,
        room: &Room,
        most: f64,
        times: &[f64; BATCH],
        states: &States,
    ) -> Result<(), Violation> {
        if self.points.iter().all(|point| point.limit.min(most).is_infinite()) && self.slow_zones.is_empty() {
            return Ok(());
        }
        let places = self.model.link_places(self.points.map(|point| point.link), &states.q);
        for (&Point { link, rule, limit, margin }, places) in self.points.iter().zip(&places) {
            let sway = self.sway(rules, room, link, states);
            for (&[from, to], &[start, end]) in places.array_windows().zip(times.array_windows()) {
                let step = (to - from).norm();
                let speed = step / (end - start) + sway;
                // The arm trails its path, and a step that only grazes a zone is inside for a moment too.
                let is_near = |zone: &Zone| zone.distance(from) <= step + margin;
                let zones = self.slow_zones.iter().filter(|(zone, limit)| speed > *limit && is_near(zone));
                let limit = zones.map(|&(_, limit)| limit).fold(limit.min(most), f64::min);
                if end - start > 1e-6 && !within(speed, limit) {
                    return Err(Violation::new(rule, link.joint().unwrap_or_default(), speed, limit));
                }
            }
        }
        Ok(())
    }
}

impl Floors {
    fn find(&self, load: usize, gap: &Clearance) -> Option<&Floor> {
        self.floors.iter().find(|floor| {
            (floor.load, floor.gap.joint, floor.gap.obstacle) == (load, gap.joint, gap.obstacle)
        })
    }

    fn under(&self, load: usize, gap: &Clearance) -> f64 {
        self.find(load, gap).map_or(0.0, |floor| floor.gap.metres)
    }

    /// Make room for an arm that starts at `pose`.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        let earlier = std::mem::replace(self, Self { floors: ArrayVec::new(), spent: true });
        rules.space.each_narrow_gap(rules, pose, &mut |load, hull, gap| {
            // An arm that was parked at its margin is found a little inside. Restarts get no further than half way.
            let margin = hull.margin(&gap, &rules.space.tracking_error);
            let (shallow, clearance) = (-0.5 * margin, gap.metres + margin);
            // One that is still clear must stay so, though it needs a little room to get going.
            let slack = if clearance > 0.0 { (0.5 * clearance).clamp(SLACK / 6.0, SLACK) } else { SLACK };
            let lowest =
                if earlier.spent { earlier.under(load, &gap).min(shallow) } else { f64::NEG_INFINITY };
            let metres = (gap.metres - slack).max(lowest);
            _ = self.floors.try_push(Floor {
                load,
                gap: Clearance { metres, ..gap },
                deep: gap.metres < shallow,
            });
        });
    }

    /// Raise the floors behind an arm that is now at `pose`.
    pub fn close_in(&mut self, rules: &Rules, pose: &Joints) {
        if self.floors.is_empty() {
            return;
        }
        let earlier = Self { floors: std::mem::take(&mut self.floors), spent: self.spent };
        rules.space.each_narrow_gap(rules, pose, &mut |load, _, gap| {
            if let Some(&floor) = earlier.find(load, &gap) {
                _ = self.floors.try_push(Floor {
                    gap: Clearance { metres: floor.gap.metres.max(gap.metres - SLACK), ..gap },
                    ..floor
                });
            }
        });
    }

    /// Whether the next start may be deep inside something.
    pub fn allow_deep_start(&mut self, allowed: bool) {
        self.spent = !allowed;
    }
}
