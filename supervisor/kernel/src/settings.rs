//! The limits and zones of one arm, as plain data. The kernel trusts them, and never changes them.

use armwarden_dynamics::{Braking, FRICTION_SPEED, Gains, Joints, Limits, MAX_JOINTS, Model, per_joint};
use arrayvec::ArrayVec;

use crate::{Elasticity, Estimation, SafeguardSettings, Workspace};

/// The empty tool, and the parts that it may carry.
pub const MAX_LOADS: usize = u8::BITS as usize;

/// The share of the hard jerk that stops are planned with. The rest absorbs the error of the acceleration that is
/// estimated where a stop takes over.
const BRAKING_JERK: f64 = 0.8;

/// What the drives follow, whatever protocol brings it to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlMode {
    /// Positions.
    Position,
    /// Speeds.
    Velocity,
    /// Torques.
    Torque,
    /// A spring, a damper and a torque.
    Impedance,
}

impl ControlMode {
    /// Whether commands set a torque, so that only the dynamics tell where the arm goes.
    pub fn is_compliant(self) -> bool {
        matches!(self, Self::Torque | Self::Impedance)
    }
}

/// All that the kernel knows of a cell.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What the drives follow.
    pub mode: ControlMode,
    /// The seconds between two steps.
    pub cycle: f64,
    /// The seconds without us after which the drives stop by themselves.
    pub watchdog: f64,
    /// The seconds for which a powered drive's feedback may be missing.
    pub feedback_timeout: f64,
    /// The share of each effort limit that is kept for errors of the model, and for the servo.
    pub effort_margin: f64,
    /// The least and the greatest gains of an impedance command, as multiples of a joint's own.
    pub gain_range: [f64; 2],
    /// In the order of the models' joints.
    pub joints: ArrayVec<Joint, MAX_JOINTS>,
    /// The arm with each load. Without any, efforts are not checked.
    pub models: ArrayVec<Model, MAX_LOADS>,
    /// None if the arm is rigid.
    pub elasticity: Option<Elasticity>,
    /// Its body and its zones.
    pub workspace: Workspace,
    /// What lets people near it.
    pub safeguards: SafeguardSettings,
}

impl Settings {
    /// The whole cycles that cover `seconds`.
    pub fn cycles(&self, seconds: f64) -> u32 {
        // A time that is a whole number of cycles must not be rounded up for its last bit.
        (seconds / self.cycle - 1e-9).ceil() as u32
    }

    /// Whether the drives stop by themselves if their commands are left out for so many `cycles`.
    pub fn outlasts_watchdog(&self, cycles: u32) -> bool {
        cycles.saturating_add(1) >= self.cycles(self.watchdog)
    }

    /// The effort that a motion may need of `joint`.
    pub fn usable_effort(&self, joint: &Joint) -> f64 {
        joint.effort * (1.0 - self.effort_margin)
    }

    /// The bandwidth, in rad/s, with which we track our own motion on drives that only give torque. At 0.24 of the
    /// cycle's rate, the half cycle of delay that the observer leaves costs 14° of phase.
    pub fn bandwidth(&self) -> f64 {
        (0.24 / self.cycle).min(40.0)
    }

    /// The least lag of any joint, in s.
    pub fn least_lag(&self) -> f64 {
        self.joints.iter().map(|joint| joint.lag).fold(f64::INFINITY, f64::min)
    }

    /// The seconds in which the arm has done what it was sent. A drive may trail by twice its stated lag, and in two
    /// more has lost most of the speed that is then left.
    pub fn settling_time(&self) -> f64 {
        4.0 * self.joints.iter().map(|joint| joint.lag).fold(0.0, f64::max)
    }

    /// Each joint's [`resting_error`](Joint::resting_error).
    pub fn resting_errors(&self) -> Joints {
        per_joint(self.joints.iter().map(Joint::resting_error))
    }

    /// How far `joint` may be from every pose on the path that it is sent along at up to `speed`. It is the sum of
    /// its resting error, of what it trails the quickest joint by, and of what a lag of up to twice the stated one
    /// costs: the curve that it cuts, and its travel while the trip is noticed (two cycles) and braking builds up.
    ///
    /// With an error of 10 mrad, a lag of 20 ms, a cycle of 4 ms and 1.5 rad/s² built up in 62 ms, it is
    /// 10 mrad at rest, and from 0.1 rad/s on 10 + 1.5 × 20 × (0.020 + 0.008 + 0.031) = 11.8 mrad.
    pub fn tracking_error(&self, joint: &Joint, speed: f64) -> f64 {
        let Braking { acceleration, jerk } = joint.braking();
        let gained = acceleration * (joint.lag + 2.0 * self.cycle + 0.5 * acceleration / jerk);
        joint.resting_error() + speed * (joint.lag - self.least_lag()) + joint.lag * gained.min(speed)
    }
}

/// The steps in which a drive is commanded, and reports.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Resolution {
    pub position: f64,
    pub speed: f64,
    pub effort: f64,
}

/// One joint and its drive.
#[derive(Clone, Copy, Debug)]
pub struct Joint {
    /// The machine's limits.
    pub hard: Limits,
    /// The planner's, which are never above those.
    pub job: Limits,
    /// The most torque or force that may be asked of the drive.
    pub effort: f64,
    /// The effort that bends its link and twists its gear by one rad or m; infinite if they are rigid.
    pub stiffness: f64,
    /// Its dry friction.
    pub friction: f64,
    /// The seconds by which its measured position trails what is sent, feedback delay included.
    pub lag: f64,
    /// How far it may be from the sent path before that is a fault.
    pub following_error: f64,
    /// How far its true position may be from the one that its counts stand for.
    pub position_uncertainty: f64,
    /// The seconds in which its brake closes. Without a brake it keeps its torque in every stop.
    pub brake_time: Option<f64>,
    /// The gains with which we hold it in impedance mode, and otherwise zero.
    pub gains: Gains,
    /// The steps of its drive's commands and reports.
    pub resolution: Resolution,
    /// How its motion is estimated from the positions that are sent.
    pub estimation: Estimation,
}

impl Joint {
    /// How it brakes in our quickest stop. That builds up no slower than the job does.
    pub fn braking(&self) -> Braking {
        let job_jerk = if self.job.jerk.is_finite() { self.job.jerk } else { 0.0 };
        Braking { acceleration: self.top_acceleration(), jerk: (BRAKING_JERK * self.hard.jerk).max(job_jerk) }
    }

    /// The most speed that it is sent: half way from the job's speed to the hard one. The other half is the servo's.
    pub fn top_speed(&self) -> f64 {
        self.job.speed.midpoint(self.hard.speed)
    }

    /// The same for acceleration. A speed loop overshoots its ramp while it takes up friction and its neighbours' pull.
    pub fn top_acceleration(&self) -> f64 {
        self.job.acceleration.midpoint(self.hard.acceleration)
    }

    /// The most jerk that it is sent. Where the planner's is not judged, its steps in acceleration pass.
    pub fn top_jerk(&self) -> f64 {
        if self.job.jerk.is_finite() { self.hard.jerk } else { f64::INFINITY }
    }

    /// How far its link may be from where it is sent, at rest: its two errors, and its sag under full effort.
    pub fn resting_error(&self) -> f64 {
        let sag = if self.stiffness.is_finite() { self.effort / self.stiffness } else { 0.0 };
        self.following_error + self.position_uncertainty + sag
    }

    /// A measured speed below this may be that of a joint at rest: two steps of noise, and where friction sticks.
    pub fn creep_speed(&self) -> f64 {
        2.0 * self.resolution.speed + FRICTION_SPEED
    }
}
