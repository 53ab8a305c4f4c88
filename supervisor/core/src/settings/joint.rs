//! A joint and its drive.

use std::time::Duration;

use armwarden_canbridge::family::Motor;
use armwarden_dynamics::JointKind;
use armwarden_kernel::Limits;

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
    /// Its position in the home pose, if the cell states one.
    pub home: Option<f64>,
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
pub fn units(kind: JointKind) -> (&'static str, &'static str) {
    match kind {
        JointKind::Revolute => ("rad", "N m"),
        JointKind::Prismatic => ("m", "N"),
    }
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
    /// How far the joint may be from the position that its counts stand for. It widens every margin.
    pub position_uncertainty: f64,
    /// How long its brake takes to close. A joint without a brake keeps its torque in every stop.
    pub brake_time: Option<Duration>,
    /// What an MIT-type drive has in addition.
    pub spring: Option<Spring>,
}

/// How an MIT-type drive is set up, and how the supervisor holds its joint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spring {
    /// Its registers.
    pub motor: Motor,
    /// The stiffness, in N m/rad.
    pub kp: f64,
    /// The damping, in N m s/rad.
    pub kd: f64,
}
