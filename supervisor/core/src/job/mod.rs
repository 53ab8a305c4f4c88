//! How setpoints are held to a job's learned thresholds.

mod paths;

use armwarden_dynamics::{Interval, Joints, Link, MAX_JOINTS, Model};

pub use self::paths::{Paths, from_segment};
use crate::settings::{JobThresholds, Range};
use crate::{CellSettings, Rule, Violation};

/// A torque is estimated from rounded setpoints, which may come at another rate than the logs had.
/// So its band is widened by these shares of the learned range and of the effort limit.
const EFFORT_UNCERTAINTY: [f64; 2] = [0.1, 0.03];

/// The paper's band: from 98 % of the lowest value seen to 102 % of the highest.
pub fn band([low, high]: Range) -> (f64, f64) {
    (low - 0.02 * low.abs(), high + 0.02 * high.abs())
}

/// Finds the far end of each link, which the paper calls the joint's position.
#[derive(Clone, Debug)]
pub struct Places {
    model: Model,
    tool: Link,
}

impl Places {
    /// For the arm of `cell`.
    pub fn new(cell: &CellSettings) -> Self {
        Self { model: cell.model.clone(), tool: cell.tool }
    }

    /// For each joint, the origin of the next one; for the last, the tool.
    pub fn at(&self, q: &Joints) -> [[f64; 3]; MAX_JOINTS] {
        let poses = self.model.body_poses(q);
        std::array::from_fn(|j| match poses.get(j + 1) {
            Some(next) if j + 1 < self.model.joint_count() => next.translation.vector.into(),
            _ if j < self.model.joint_count() => self.model.link_pose(self.tool, q).translation.vector.into(),
            _ => [0.0; 3],
        })
    }
}

/// The thresholds, ready to check setpoints.
#[derive(Clone, Debug)]
pub(crate) struct JobRules {
    paths: Paths,
    places: Places,
    joints: Vec<Bands>,
    pub speed_mismatch: Option<f64>,
    pub effort_mismatch: Option<f64>,
}

/// The paper's bands. By themselves they alarm whenever a run sets a new record near zero, so each
/// is widened by what the radius around the paths allows.
#[derive(Clone, Debug)]
struct Bands {
    radius: f64,
    angle: Interval,
    place: [Interval; 3],
    effort: Option<Interval>,
}

impl JobRules {
    pub fn new(cell: &CellSettings, job: &JobThresholds) -> Self {
        let widened =
            |range: Range, by: f64| Interval { lower: band(range).0, upper: band(range).1 }.widened(by);
        let radius: Joints = std::array::from_fn(|j| job.joints.get(j).map_or(1.0, |joint| joint.radius));
        // No link's end is further from a joint than twice the arm's extent.
        let extent = job
            .joints
            .iter()
            .flat_map(|joint| joint.place)
            .flatten()
            .fold(1.0, |most: f64, x| most.max(x.abs()));
        let offset = 2.0 * extent * job.joints.iter().map(|joint| joint.radius).sum::<f64>();
        let bands = job.joints.iter().zip(&cell.joints).map(|(learned, joint)| Bands {
            radius: learned.radius,
            angle: widened(learned.angle, learned.radius),
            place: learned.place.map(|range| widened(range, offset)),
            effort: learned.effort.map(|range| {
                widened(
                    range,
                    EFFORT_UNCERTAINTY[0] * (range[1] - range[0]) + EFFORT_UNCERTAINTY[1] * joint.effort,
                )
            }),
        });
        Self {
            paths: Paths::new(&job.centre_lines(), radius),
            places: Places::new(cell),
            joints: bands.collect(),
            speed_mismatch: job.speed_mismatch,
            effort_mismatch: job.effort_mismatch,
        }
    }

    /// How many radii `q` is from the nearest learned path, if that is more than one.
    pub fn off_path(&self, q: &Joints) -> Option<f64> {
        self.paths.nearest(q, 1.0).map(|nearest| nearest.distance).filter(|&distance| distance > 1.0)
    }

    /// Hold a pose to the thresholds. An arm that started off the paths, by `off_path` radii, may be
    /// that far off until it has found its way back.
    pub fn check_pose(&self, q: &Joints, off_path: Option<f64>) -> Result<(), Violation> {
        let allowed = off_path.unwrap_or(1.0);
        if off_path.is_none() {
            for (j, (bands, place)) in self.joints.iter().zip(self.places.at(q)).enumerate() {
                Rule::LearnedAngle.within(j, q[j], bands.angle)?;
                place
                    .iter()
                    .zip(bands.place)
                    .try_for_each(|(&x, band)| Rule::LearnedPlace.within(j, x, band))?;
            }
        }
        let Some(nearest) = self.paths.nearest(q, allowed).filter(|nearest| nearest.distance > allowed)
        else {
            return Ok(());
        };
        let share = |&(j, bands): &(usize, &Bands)| nearest.offset[j].abs() / bands.radius;
        let worst = self.joints.iter().enumerate().max_by(|a, b| share(a).total_cmp(&share(b)));
        worst.map_or(Ok(()), |(j, bands)| {
            Err(Violation::new(Rule::LearnedPath, j, nearest.offset[j].abs(), allowed * bands.radius))
        })
    }

    pub fn check_effort(&self, effort: &Joints) -> Result<(), Violation> {
        let bands = self.joints.iter().enumerate().filter_map(|(j, bands)| Some((j, bands.effort?)));
        { bands }.try_for_each(|(j, band)| Rule::LearnedEffort.within(j, effort[j], band))
    }
}
