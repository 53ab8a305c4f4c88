//! A cell that is drawn from a seed.

use armwarden_dynamics::{Joints, Model, elastic, per_joint};
use armwarden_kernel::{ControlMode, Estimation, Gains, Loads, Settings, SlowZone};
use nalgebra::Vector3;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::arms::{self, Arm, BODY_RADIUS, PART_RADIUS};

/// The speed that the tool and the elbow may have in a slow zone, in m/s.
pub const SLOW_SPEED: f64 = 0.3;

/// A spherical zone about where the tool is in some pose.
#[derive(Clone, Copy, Debug)]
pub struct Ball {
    pub pose: Joints,
    centre: Vector3<f64>,
    radius: f64,
}

impl Ball {
    pub fn distance(&self, point: Vector3<f64>) -> f64 {
        (point - self.centre).norm() - self.radius
    }
}

pub struct Cell {
    pub arm: Arm,
    pub settings: Settings,
    pub zone: Option<Ball>,
    pub slow_zone: Option<Ball>,
    pub carries_part: bool,
    /// What the kernel is told that the tool may carry.
    pub loads: Loads,
    /// Whether a position drive that gets no target runs on. Otherwise it stays on its last.
    pub runs_on: bool,
    pub start: Joints,
}

impl Cell {
    pub fn draw(mode: ControlMode, rng: &mut ChaCha8Rng) -> Self {
        let arm = *[Arm::Gantry, Arm::Planar, Arm::Crane].choose(rng).unwrap();
        let mut settings = arms::settings(arm.model(1.0, *[0.0, 1.5].choose(rng).unwrap()), mode);
        let carries_part = rng.random_bool(0.3);
        if carries_part || rng.random_bool(0.3) {
            arms::add_part(&mut settings);
        }
        let loads = if rng.random() { Loads::only(carries_part.into()) } else { Loads::default() };
        draw_joints(arm, &mut settings, rng);
        if rng.random_bool(0.3) {
            settings.workspace.points[0].speed = 1.0;
            settings.workspace.points[1].speed = 0.7;
        }
        let mut cell = Self {
            arm,
            settings,
            zone: None,
            slow_zone: None,
            carries_part,
            loads,
            runs_on: rng.random(),
            start: Joints::default(),
        };
        cell.zone = rng.random_bool(0.6).then(|| cell.ball(0.15, rng));
        cell.slow_zone = rng.random_bool(0.3).then(|| cell.ball(0.3, rng));
        if cell.zone.or(cell.slow_zone).is_some() {
            arms::keep_out(
                &mut cell.settings,
                cell.zone.map(|it| arms::ball(it.centre, it.radius)).as_slice(),
            );
        }
        let slow = cell.slow_zone.map(|it| SlowZone {
            zone: arms::ball(it.centre, it.radius),
            speed: SLOW_SPEED,
            switched: None,
        });
        cell.settings.workspace.slow_zones.extend(slow);
        let mut poses = std::iter::repeat_with(|| cell.pose(0.9, rng));
        cell.start = poses.find(|pose| cell.clearance(pose) > 0.1).unwrap();
        cell
    }

    /// One within this `share` of each range.
    pub fn pose(&self, share: f64, rng: &mut ChaCha8Rng) -> Joints {
        per_joint(self.settings.joints.iter().map(|joint| joint.hard.upper * rng.random_range(-share..share)))
    }

    fn ball(&self, radius: f64, rng: &mut ChaCha8Rng) -> Ball {
        let pose = self.pose(0.9, rng);
        Ball { pose, centre: self.arm.points(&pose)[1], radius }
    }

    /// The exact distance of the body and its part from the zone.
    pub fn clearance(&self, q: &Joints) -> f64 {
        self.zone.map_or(f64::INFINITY, |zone| {
            let ([elbow, tool], radius) =
                (self.arm.points(q), if self.carries_part { PART_RADIUS } else { BODY_RADIUS });
            (zone.distance(elbow) - BODY_RADIUS).min(zone.distance(tool) - radius)
        })
    }

    /// What drive `j` is set to brake with.
    pub fn quick_stop_deceleration(&self, j: usize) -> f64 {
        let joint = &self.settings.joints[j];
        (joint.job.acceleration + joint.hard.acceleration) / 2.0
    }

    /// The arm with what it really carries.
    pub fn model(&self) -> &Model {
        &self.settings.models[usize::from(self.carries_part)]
    }
}

fn draw_joints(arm: Arm, settings: &mut Settings, rng: &mut ChaCha8Rng) {
    let (mode, cycle) = (settings.mode, *[0.002, 0.004, 0.008].choose(rng).unwrap());
    (settings.cycle, settings.watchdog, settings.feedback_timeout) = (cycle, 4.0 * cycle, 3.0 * cycle);
    let (has_job_jerk, count) = (rng.random_bool(0.5), *[1e-6, 1e-5].choose(rng).unwrap());
    let lag = if mode.is_compliant() { cycle } else { 3.0 * cycle + rng.random_range(0.0..0.02) };
    // Stretched out level, each arm has its greatest inertias and weights.
    let (model, stretched) = (settings.models.last().unwrap(), arms::joints(&[0.0, 0.0, 0.4]));
    let (inertia, weight) = (model.mass_matrix(&stretched), model.gravity(&stretched));
    let weight = if arm == Arm::Crane { arms::joints(&[0.0, weight[1], 45.0]) } else { weight };
    for (j, joint) in settings.joints.iter_mut().enumerate() {
        let inertia = inertia[(j, j)];
        if (arm, j) == (Arm::Crane, 2) {
            (joint.hard.lower, joint.hard.upper, joint.job.lower, joint.job.upper) = (-0.4, 0.4, -0.4, 0.4);
        }
        // Some drives are too weak for their acceleration limit, so that the effort limit is what binds.
        joint.effort = 1.2 * weight[j] + inertia * joint.hard.acceleration * rng.random_range(0.6..2.4) + 5.0;
        joint.job.jerk = if has_job_jerk { joint.job.jerk } else { f64::INFINITY };
        joint.brake_time = rng.random_bool(0.8).then_some(0.06);
        (joint.lag, joint.resolution.position, joint.resolution.effort) = (lag, count, 1e-3 * joint.effort);
        joint.estimation = Estimation::new(&joint.job, &joint.hard, count, cycle);
        if mode == ControlMode::Impedance {
            joint.gains = Gains { kp: 900.0 * inertia, kd: 40.0 * inertia };
        }
    }
    if rng.random_bool(0.2) {
        let stiffness = per_joint([20_000.0, f64::INFINITY, f64::INFINITY])
            .map(|it| if it > 0.0 { it } else { f64::INFINITY });
        let first_mode = elastic::first_mode(&model.links_alone(), &stiffness, &stretched);
        arms::make_elastic(settings, 0, stiffness[0], first_mode);
    }
}
