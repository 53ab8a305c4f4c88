//! All that the core knows of a cell, as plain data: every value is present, finite unless stated, and in SI units.
//!
//! Positions are in rad for a revolute joint and in m for a prismatic one, and so on for their derivatives. Efforts
//! are in N m or N.

mod geometry;
mod job;
mod joint;
mod kernel;
mod learned;
mod monitor;
mod parts;
mod safeguards;
mod scale;

use std::f64::consts::{PI, TAU};
use std::sync::Arc;
use std::time::Duration;

use armwarden_canbridge::family::{self, Access, AxisSettings, DriveMode, DriveProfile, Pinned};
use armwarden_dynamics::elastic::first_mode;
use armwarden_dynamics::{Joints, Link, MAX_JOINTS, Model};
pub use armwarden_kernel::{ControlMode, IndexSet, InputFunction, Limits, Loads, MAX_INPUTS, SafetyInput};
use serde::{Deserialize, Serialize};

pub use self::geometry::{CellZone, Geometry, PartShape, ZoneRule};
pub use self::job::{JobThresholds, JointThresholds, Range};
pub use self::joint::{Drive, Joint, Spring, units};
pub use self::learned::{Band, LearnedJoint, LearnedModel, Residual};
pub use self::monitor::MonitorKind;
pub use self::parts::{Accessory, MAX_ACCESSORIES, MAX_PARTS, Part, Release};
pub use self::safeguards::{
    CellInput, CellOutput, CellSafeguards, Channels, MAX_OUTPUTS, MAX_SAFETY_NODES, Signal, TrackerSettings,
};
pub use self::scale::Targets;

/// How many poses are searched for the lowest frequency.
const POSES: u32 = 256;

/// Steps by the square roots of these primes spread poses evenly over every joint's range.
const PRIMES: [f64; MAX_JOINTS] = [2.0, 3.0, 5.0, 7.0, 11.0, 13.0, 17.0, 19.0, 23.0, 29.0, 31.0, 37.0];

/// An arm, its drives, its limits and how strictly it is guarded.
#[derive(Clone, Debug)]
pub struct CellSettings {
    /// The arm, with its joints in the order of `joints`.
    pub model: Model,
    /// What efforts are held to their limits with, if `model` was learned to be too light for that.
    pub heavier_model: Option<Model>,
    /// The link whose position stands for the tool's.
    pub tool: Link,
    /// What the tool picks up and puts down.
    pub parts: Vec<Part>,
    /// The arm's inertias are not to be trusted, so no torque is checked.
    pub kinematic_only: bool,
    /// The period of setpoints and of the drives' commands.
    pub cycle: Duration,
    /// The supervised joints.
    pub joints: Vec<Joint>,
    /// What else is on the drives' bus.
    pub accessories: Vec<Accessory>,
    /// When violations raise an alarm or stop the arm.
    pub guard: GuardSettings,
    /// The untrusted side.
    pub planner: PlannerSettings,
    /// The drives' side.
    pub drives: DriveSettings,
    /// Its body and its zones, if it guards them.
    pub geometry: Option<Arc<Geometry>>,
    /// What lets people near it.
    pub safeguards: CellSafeguards,
    /// What `learn --job` found, if anything.
    pub job: Option<Arc<JobThresholds>>,
    /// What `learn` found of the arm itself, if anything.
    pub learned: Option<Arc<LearnedModel>>,
}

impl CellSettings {
    /// For how long the standby sends the cycles of a supervisor that is late, before it shuts the arm down. A
    /// master that sends bare torques has lost its arm sooner than any other.
    pub fn longest_lapse(&self) -> Duration {
        let silence = if self.drives.mode == DriveMode::Cst { Duration::ZERO } else { self.planner.silence };
        silence.max(self.drives.watchdog)
    }

    /// In order.
    pub fn joint_names(&self) -> Vec<&str> {
        self.joints.iter().map(|joint| joint.name.as_str()).collect()
    }

    /// Where a simulated arm starts: each joint's `home`, or else zero, clamped into the middle 80 % of its job range.
    pub fn home(&self) -> Joints {
        let mut home = Joints::default();
        for (position, Joint { job, home: stated, .. }) in home.iter_mut().zip(&self.joints) {
            let margin = (job.upper - job.lower) / 10.0;
            if let Some(stated) = stated {
                *position = *stated;
            } else if margin.is_finite() {
                *position = 0.0_f64.clamp(job.lower + margin, job.upper - margin);
            }
        }
        home
    }

    /// How its drives are spoken to.
    pub fn bus_settings(&self) -> family::Settings {
        let axis =
            |(Joint { drive, .. }, joint, profile): (&Joint, armwarden_kernel::Joint, &DriveProfile)| {
                let speed_counts = joint.top_acceleration() * drive.counts_per_unit.abs() / drive.speed_unit;
                AxisSettings {
                    node: drive.node,
                    quick_stop_deceleration: ((speed_counts / profile.acceleration_unit) as u32).max(1),
                    has_brake: drive.brake_time.is_some(),
                    profile: profile.clone(),
                    motor: drive.spring.map(|spring| spring.motor).unwrap_or_default(),
                }
            };
        let drives = &self.drives;
        family::Settings {
            mode: drives.mode,
            axes: itertools::izip!(&self.joints, self.kernel_joints(), &drives.profiles).map(axis).collect(),
            cycle: self.cycle,
            watchdog: drives.times_out.then_some(drives.watchdog),
            own_node: drives.supervisor_node,
            torque: drives.torque,
            feed_forward: drives.feed_forward,
            fd: drives.fd,
            profile_position: self.planner.input == PlannerInput::Targets,
            access: self.planner.access.clone(),
            pinned: drives.pinned.clone(),
        }
    }

    /// Whether its feedback is checked against a learned model.
    pub fn checks_model(&self) -> bool {
        self.learned.as_ref().is_some_and(|model| model.checks_every(self.cycle.as_secs_f64()))
    }

    /// The `step`th of a sequence of poses that spreads evenly over the job's ranges.
    pub fn spread_pose(&self, step: u32) -> Joints {
        let mut pose = Joints::default();
        for ((position, Joint { job, .. }), prime) in pose.iter_mut().zip(&self.joints).zip(PRIMES) {
            let (lower, upper) = if job.lower.is_finite() { (job.lower, job.upper) } else { (-PI, PI) };
            *position = lower + (upper - lower) * (f64::from(step) * prime.sqrt()).fract();
        }
        pose
    }

    /// The seconds in which the slowest mode loses two thirds of its amplitude; 0 if the arm is rigid.
    pub fn ring_out_time(&self) -> f64 {
        self.lowest_mode().map_or(0.0, |hertz| (TAU * hertz * self.guard.damping).recip())
    }

    /// The lowest natural frequency in any pose and with any load, in Hz; None if the arm is rigid.
    pub fn lowest_mode(&self) -> Option<f64> {
        self.joints.iter().find(|joint| joint.stiffness.is_finite() && !self.kinematic_only)?;
        let stiffness =
            std::array::from_fn(|j| self.joints.get(j).map_or(f64::INFINITY, |joint| joint.stiffness));
        let lowest = |model: &Model| {
            let (links, poses) = (model.links_alone(), (1..POSES).map(|step| self.spread_pose(step)));
            poses
                .chain([self.home()])
                .map(|q| first_mode(&links, &stiffness, &q))
                .fold(f64::INFINITY, f64::min)
        };
        self.laden_models().iter().map(lowest).reduce(f64::min).map(|lowest| lowest / TAU)
    }
}

/// When violations raise an alarm or stop the arm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GuardSettings {
    /// Violations in a row that raise an alarm.
    pub alarm_after: u32,
    /// Violations in a row that shut the arm down; at most 16.
    pub stop_after: u32,
    /// How many of the latest setpoints the window count covers; at most 128.
    pub window: u32,
    /// Violations within the window that shut the arm down.
    pub window_violations: u32,
    /// How far a held motion may stray from the planner's, at worst, before the arm brakes.
    pub hold_deviation: f64,
    /// The share of each effort limit that is kept for errors of the model and for the servo.
    pub effort_margin: f64,
    /// The share of an effort limit with which commands may set an elastic link ringing.
    pub ringing: f64,
    /// The damping ratio of that ringing.
    pub damping: f64,
}

/// The untrusted side.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannerSettings {
    /// The bus that `run` uses unless told otherwise.
    pub bus: String,
    /// How its stream of positions is read.
    pub input: PlannerInput,
    /// How far the arm may be from setpoints that overstep the job's limits. At zero, those are violations.
    pub tolerance: f64,
    /// Whether it may send whole trajectories.
    pub trajectories: bool,
    /// Each SYNC carries exactly the next sample. If false, a repeated or skipped one is legal.
    pub synchronised: bool,
    /// How long a setpoint waits before it is sent, which is the jitter that goes unnoticed.
    pub buffer: Duration,
    /// The same for a network planner.
    pub jitter: Duration,
    /// How long the planner may be silent while the arm moves.
    pub silence: Duration,
    /// How fast a joint may go toward a first target that is far away; without this, such a target is refused.
    pub approach_speed: Option<f64>,
    /// The least and the greatest gains of an MIT-type drive, as multiples of those with which the supervisor holds.
    pub gains: [f64; 2],
    /// What it finds on the proxy nodes, and may change on the drives.
    pub access: Access,
}

impl PlannerSettings {
    /// Whether its `bus` is the address of a network port.
    pub fn is_on_a_network(&self) -> bool {
        let scheme = self.bus.trim().split_once("://").map(|(scheme, _)| scheme);
        scheme.is_some_and(|scheme| ["tls", "tcp"].iter().any(|it| scheme.eq_ignore_ascii_case(it)))
    }
}

/// What a planner's stream of positions means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlannerInput {
    /// Timed samples of a motion that keeps the job's limits.
    #[default]
    Setpoints,
    /// Where the arm is to be now, as soon as its limits let it.
    Targets,
}

/// The drives' side.
#[derive(Clone, Debug, PartialEq)]
pub struct DriveSettings {
    /// The bus that `run` uses unless told otherwise.
    pub bus: String,
    /// A second adapter, at the far end of that bus.
    pub ring: Option<String>,
    /// Whether `run` keeps a standby.
    pub standby: bool,
    /// The bit rate of both buses, in bit/s.
    pub bitrate: u32,
    /// The node id of the supervisor's own heartbeat.
    pub supervisor_node: u8,
    /// How long a drive waits for that heartbeat before it stops by itself.
    pub watchdog: Duration,
    /// How long a powered drive's feedback may be missing.
    pub feedback_timeout: Duration,
    /// Whether the drives report their torque.
    pub torque: bool,
    /// Their family, and what they follow.
    pub mode: DriveMode,
    /// Whether they are given the planner's feed-forward values.
    pub feed_forward: bool,
    /// Whether frames are CAN FD.
    pub fd: bool,
    /// Whether they have a watchdog at all. Without, MIT-type drives keep their spring.
    pub times_out: bool,
    /// What they are set to at each boot.
    pub pinned: Vec<Pinned>,
    /// How each joint's drive departs from the usual.
    pub profiles: Vec<DriveProfile>,
}
