//! A cell after validation: every value is present, finite unless stated, and in SI units.
//!
//! Positions are in rad for a revolute joint and in m for a prismatic one, and so on for their
//! derivatives. Efforts are in N m or N.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use armwarden_canbridge::canopen::{DeviceFile, Layout, Object};
use armwarden_canbridge::family::{DriveMode, Pinned};
use armwarden_dynamics::{JointKind, Joints, Link, Model, VectorWidth};
use ipnet::IpNet;

use crate::{Accessory, Geometry, JobThresholds, LearnedModel, MonitorSettings, Part, Safeguard, Spring};

/// An arm, its drives, its limits and how strictly it is guarded.
#[derive(Clone, Debug)]
pub struct Cell {
    /// What the operator calls it.
    pub name: String,
    /// The files that it was made from.
    pub source: Source,
    /// The arm, with its joints in the order of `joints`.
    pub model: Model,
    /// The same as its files state it, before anything was learned.
    pub stated_model: Model,
    /// The link whose position stands for the tool's.
    pub tip: String,
    /// That link.
    pub tool: Link,
    /// What the tool picks up and puts down.
    pub parts: Vec<Part>,
    /// The URDF's inertias are not to be trusted, so no torque is checked.
    pub kinematic_only: bool,
    /// The period of setpoints and of the drives' SYNC.
    pub cycle: Duration,
    /// The supervised joints.
    pub joints: Vec<Joint>,
    /// The device file of each one's drive, from which a simulated drive is built.
    pub devices: Vec<Option<Arc<DeviceFile>>>,
    /// What else is on the drives' bus.
    pub accessories: Vec<Accessory>,
    /// When violations raise an alarm or stop the arm.
    pub guard: GuardSettings,
    /// The untrusted side.
    pub planner: PlannerSettings,
    /// The drives' side.
    pub drives: DriveSettings,
    /// How the host's network is watched.
    pub network: NetworkSettings,
    /// How its monitors work.
    pub monitors: MonitorSettings,
    /// The URDF's other moving joints, and the positions at which they are taken to stand still.
    pub locked: Vec<(String, f64)>,
    /// Its body and its zones, if it guards them.
    pub geometry: Option<Arc<Geometry>>,
    /// What `learn --job` found, if anything.
    pub job: Option<Arc<JobThresholds>>,
    /// What `learn` found of the arm itself, if anything.
    pub learned: Option<Arc<LearnedModel>>,
    pub(crate) omitted: Option<Safeguard>,
    /// Without all that was learned, and with it.
    pub(crate) stated_fingerprint: String,
    pub(crate) fingerprint: String,
}

impl Cell {
    /// SHA-256, in hexadecimal, of the URDF, the shapes, all that was learned, and every value as it was loaded.
    ///
    /// It is the same on any machine, whatever the TOML's comments and layout and the line ends.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    /// The same cell, computed with another instruction set. Only its speed changes.
    #[must_use]
    pub fn with_vector_width(mut self, width: VectorWidth) -> Self {
        self.model = self.model.with_vector_width(width);
        if let Some(Geometry { hull, parts, .. }) = self.geometry.as_mut().map(Arc::make_mut) {
            let parts = parts.iter_mut().flatten().map(|part| &mut part.hull);
            parts.chain([hull]).for_each(|hull| hull.set_vector_width(width));
        }
        self
    }

    /// In order.
    pub fn joint_names(&self) -> Vec<&str> {
        self.joints.iter().map(|joint| joint.name.as_str()).collect()
    }

    /// Where a simulated arm starts: zero, clamped into the middle 80 % of each job range.
    pub fn home(&self) -> Joints {
        let mut home = Joints::default();
        for (position, Joint { job, .. }) in home.iter_mut().zip(&self.joints) {
            let margin = (job.upper - job.lower) / 10.0;
            if margin.is_finite() {
                *position = 0.0_f64.clamp(job.lower + margin, job.upper - margin);
            }
        }
        home
    }
}

/// The text of a cell's files, which is all that it takes to build the cell again.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Source {
    /// `cell.toml`.
    pub toml: String,
    /// The URDF that it names.
    pub urdf: String,
    /// The `job.json` beside it.
    pub job: Option<String>,
    /// The `model.json` beside it.
    #[serde(default)]
    pub model: Option<String>,
    /// SHA-256 of each model beside it that only the detectors read.
    #[serde(default)]
    pub detectors: Vec<String>,
    /// The meshes, the SRDF and the device files that it uses, by the names that it gives them.
    #[serde(default)]
    pub files: BTreeMap<String, Vec<u8>>,
}

/// One supervised joint.
#[derive(Clone, Debug)]
pub struct Joint {
    /// Its name in the URDF.
    pub name: String,
    /// Whether it turns or slides.
    pub kind: JointKind,
    /// The machine's limits. Nothing that the supervisor sends exceeds them.
    pub hard: Limits,
    /// What the planner plans to, never above the hard limits. Exceeding them is a violation.
    pub job: Limits,
    /// The most torque or force that may be asked of the drive. Infinite only in a kinematic cell.
    pub effort: f64,
    /// The effort that bends its link and twists its gear by one rad or m. Infinite if they are rigid.
    pub stiffness: f64,
    /// Its drive.
    pub drive: Drive,
}

impl Joint {
    /// The unit of its position: "rad" or "m".
    pub fn unit(&self) -> &'static str {
        units(self.kind).0
    }

    /// The unit of its effort: "N m" or "N".
    pub fn effort_unit(&self) -> &'static str {
        units(self.kind).1
    }
}

/// The units of position and effort.
pub(crate) fn units(kind: JointKind) -> (&'static str, &'static str) {
    match kind {
        JointKind::Revolute => ("rad", "N m"),
        JointKind::Prismatic => ("m", "N"),
    }
}

/// Bounds on a joint's motion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// The lowest position; minus infinity for a continuous joint.
    pub lower: f64,
    /// The highest position; infinity for a continuous joint.
    pub upper: f64,
    /// The greatest speed.
    pub speed: f64,
    /// The greatest acceleration. As a hard limit, what braking may use.
    pub acceleration: f64,
    /// The greatest jerk. As a job limit it is infinite where the planner's jerk is not judged.
    pub jerk: f64,
}

/// A joint's drive, modelled as a lag and an error bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drive {
    /// Its node id.
    pub node: u8,
    /// Position counts per rad or m; negative if the drive counts against the URDF's axis.
    pub counts_per_unit: f64,
    /// The position counts per second that one count of speed stands for.
    pub speed_unit: f64,
    /// The count at the URDF's zero position.
    pub zero_counts: i32,
    /// The torque or force that the drive reports as 1000.
    pub rated_effort: f64,
    /// How long the measured position trails the setpoint, feedback delay included.
    pub lag: Duration,
    /// How far the joint may stray from its lagged setpoint. Setpoints keep this far from a hard
    /// position limit.
    pub following_error: f64,
    /// How long its brake takes to close. A joint without a brake keeps its torque in every stop.
    pub brake_time: Option<Duration>,
    /// What an MIT-type drive has in addition.
    pub spring: Option<Spring>,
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
    /// Objects that the planner may write while every drive is unpowered.
    pub allow_writes: Vec<Object>,
    /// The PDOs that it finds after a reset, if not the supervisor's own.
    pub layout: Option<Layout>,
}

/// The drives' side.
#[derive(Clone, Debug, PartialEq)]
pub struct DriveSettings {
    /// The bus that `run` uses unless told otherwise.
    pub bus: String,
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
}

/// How the host's network is watched for attacks.
#[derive(Clone, Debug, PartialEq)]
pub struct NetworkSettings {
    /// Whether it is watched at all.
    pub watch: bool,
    /// Where; if none is named, wherever a network planner can connect.
    pub interfaces: Vec<String>,
    /// Whether intruders are cut off.
    pub block: bool,
    /// Hosts that never are, beside those that the supervisor finds by itself.
    pub protect: Vec<IpNet>,
}
