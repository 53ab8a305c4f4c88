//! The kernel's part of a cell's settings.

use std::f64::consts::TAU;

use armwarden_canbridge::family::DriveMode;
use armwarden_dynamics::elastic::Bank;
use armwarden_dynamics::geometry::CollisionModel;
use armwarden_dynamics::{BodyBox, JointKind, Joints, Link, MAX_JOINTS, per_joint};
use armwarden_kernel::{
    self as kernel, ControlMode, Elasticity, Estimation, Gains, MAX_LOADS, Point, Resolution, SlowZone,
    Workspace,
};

use super::{CellSettings, Joint, ZoneRule};

/// How much lower than the model's the true first mode may be: as with 28 % less stiffness.
const SOFTER: f64 = 0.85;

impl CellSettings {
    /// What its drives follow, whatever their protocol.
    pub fn control_mode(&self) -> ControlMode {
        match self.drives.mode {
            DriveMode::Csp | DriveMode::Ip => ControlMode::Position,
            DriveMode::Csv => ControlMode::Velocity,
            DriveMode::Cst => ControlMode::Torque,
            DriveMode::Mit => ControlMode::Impedance,
        }
    }

    /// How far each link may be from where its joint is sent, at rest.
    pub fn resting_error(&self) -> Joints {
        per_joint(self.kernel_joints().map(|joint| joint.resting_error()))
    }

    /// What the kernel is given.
    pub fn kernel_settings(&self) -> kernel::Settings {
        let models = self.effort_models();
        kernel::Settings {
            mode: self.control_mode(),
            cycle: self.cycle.as_secs_f64(),
            watchdog: self.drives.watchdog.as_secs_f64(),
            feedback_timeout: self.drives.feedback_timeout.as_secs_f64(),
            effort_margin: self.guard.effort_margin,
            gain_range: self.planner.gains,
            joints: self.kernel_joints().collect(),
            models: models.into_iter().take(MAX_LOADS).collect(),
            elasticity: self.elasticity(),
            workspace: self.workspace(),
            safeguards: self.safeguard_settings(),
        }
    }

    /// Its joints, as the kernel knows them.
    pub fn kernel_joints(&self) -> impl Iterator<Item = kernel::Joint> {
        let (mode, cycle) = (self.control_mode(), self.cycle.as_secs_f64());
        let joint = move |(j, (&Joint { hard, job, effort, stiffness, drive, .. }, friction))| {
            // Where positions are sums of speeds, the rounding of those adds up over the few cycles that it matters for.
            let summed = if mode == ControlMode::Velocity { 4.0 * drive.speed_unit * cycle } else { 0.0 };
            let position = summed.max(1.0) / drive.counts_per_unit.abs();
            kernel::Joint {
                hard,
                job,
                effort,
                stiffness,
                friction,
                // What is sent in torque mode is the arm's own motion, which the feedback shows a cycle later.
                lag: if mode == ControlMode::Torque { cycle } else { self.matched_lag(j).as_secs_f64() },
                following_error: drive.following_error,
                position_uncertainty: drive.position_uncertainty,
                brake_time: drive.brake_time.map(|time| time.as_secs_f64()),
                gains: drive.spring.map(|it| Gains { kp: it.kp, kd: it.kd }).unwrap_or_default(),
                resolution: Resolution {
                    position,
                    speed: drive.speed(1).abs(),
                    effort: drive.effort(1).abs(),
                },
                estimation: Estimation::new(&job, &hard, position, cycle),
            }
        };
        self.joints.iter().zip(self.model.dry_friction()).take(MAX_JOINTS).enumerate().map(joint)
    }

    fn elasticity(&self) -> Option<Elasticity> {
        let first_mode = TAU * self.lowest_mode()?;
        let heaviest = self.parts.iter().max_by(|one, other| one.load.mass.total_cmp(&other.load.mass));
        Some(Elasticity {
            links: heaviest.iter().fold(self.model.links_alone(), |links, part| links.carrying(&part.load)),
            first_mode,
            bank: self.oscillators(first_mode, self.cycle.as_secs_f64()),
        })
    }

    /// Oscillators at every frequency that a `first_mode` may really have, for steps of `period` seconds.
    pub(crate) fn oscillators(&self, first_mode: f64, period: f64) -> Bank {
        Bank::new(SOFTER * first_mode, self.guard.damping, period)
    }

    fn workspace(&self) -> Workspace {
        let geometry = self.geometry.as_deref();
        let [tool_speed, elbow_speed] = geometry.map_or([f64::INFINITY; 2], |geometry| geometry.speeds);
        // On most arms the third joint that turns is the elbow. Where there is none, the last has to do.
        let turning = self.model.driven_bodies().filter(|body| body.kind == JointKind::Revolute);
        let third = || turning.take(3).last().map_or(self.tool, |body| Link::of_body(body.joint));
        let elbow = geometry.and_then(|geometry| geometry.elbow).unwrap_or_else(third);

        let collision = geometry.into_iter().flat_map(|geometry| {
            let parts = geometry.parts.iter().map(|part| part.as_ref().map(|part| part.collision.clone()));
            [Some(geometry.collision.clone())].into_iter().chain(parts)
        });
        let slow_zones =
            geometry.into_iter().flat_map(|it| &it.zones).enumerate().filter_map(|(number, it)| {
                let ZoneRule::Slow(speed) = it.rule else { return None };
                let switched = geometry?.collision.switched.has(number).then_some(number);
                Some(SlowZone { zone: it.zone.clone(), speed, switched })
            });
        Workspace {
            model: self.model.clone(),
            collision: collision.take(MAX_LOADS).collect(),
            points: [
                Point { extent: self.tool_extent(), speed: tool_speed },
                Point { extent: BodyBox::around(elbow, []), speed: elbow_speed },
            ],
            slow_zones: slow_zones.take(CollisionModel::MAX_ZONES).collect(),
        }
    }
}
