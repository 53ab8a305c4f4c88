//! What goes into one step of the kernel, and what comes out.

use armwarden_dynamics::{Impedance, Impedances, IndexSet, Joints, MAX_JOINTS};
use serde::{Deserialize, Serialize};

use crate::{Loads, MAX_INPUTS, Sighting, Violation};

/// All that the kernel takes on trust in one cycle. None of it is the planner's to set.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The cycles that have passed without a step since the last one, because the host stalled.
    pub missed: u32,
    /// Each drive's latest report; None while it is being set up. It is cross-checked against what was sent.
    pub feedback: [Option<Feedback>; MAX_JOINTS],
    /// The drives' bus has failed.
    pub bus_down: bool,
    /// The signals that the model check has found to be wrong. They are not relied on until the reset.
    pub sensor_faults: [SensorFaults; MAX_JOINTS],
    /// It has found a mismatch, and has yet to say which signals those are.
    pub diagnosing: bool,
    /// What the tool may be carrying.
    pub loads: Loads,
    /// It is on the disk that the drives may be powered, so a crash would come back latched.
    pub crash_is_remembered: bool,
    /// The local operator's orders.
    pub operator: Operator,
    /// The two channels of each safety input; None while they are stale. A single channel is given twice.
    pub channels: [Option<[bool; 2]>; MAX_INPUTS],
    /// What the tracker has seen, if that is news.
    pub sighting: Option<Sighting>,
}

/// The local operator's orders in one cycle.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Operator {
    /// Clear the latch, if the arm is parked.
    pub reset: bool,
    /// The arm is supported: take the torque off joints that have no brake.
    pub release: bool,
    /// Reduced mode is set.
    pub reduced: bool,
    /// The drives may home themselves, and follow nothing else.
    pub maintenance: bool,
    /// End the protective stops whose causes are gone.
    pub restart: bool,
}

/// One drive's report.
#[derive(Clone, Copy, Debug, Default)]
pub struct Feedback {
    /// Its power stage.
    pub state: DriveState,
    /// What it follows while it is enabled.
    pub mode: DriveMode,
    /// The joint's position.
    pub position: f64,
    /// Its speed.
    pub speed: f64,
    /// The cycles since it came: 0 if the last command has been answered.
    pub age: u32,
}

/// A drive's power stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DriveState {
    /// It gives no torque.
    #[default]
    Disabled,
    /// It follows its commands.
    Enabled,
    /// It is stopping by itself, or holding after that.
    QuickStop,
    /// It has a fault, and is stopping by itself.
    FaultReaction,
    /// It has a fault, and gives no torque.
    Fault,
}

/// What a drive follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DriveMode {
    /// Our commands, in the cell's control mode.
    #[default]
    Commanded,
    /// Its own search for its zero.
    Homing,
    /// Anything else.
    Other,
}

/// Which of a joint's signals are wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct SensorFaults {
    pub position: bool,
    pub speed: bool,
}

/// What is asked of the kernel in one cycle. None of it is trusted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Proposal {
    /// Where to go. Without one, the arm brakes.
    pub setpoint: Option<Setpoint>,
    /// Which drives are to have torque.
    pub enable: [bool; MAX_JOINTS],
    /// Which are to be in homing mode, and if true, to do the homing.
    pub homing: [Option<bool>; MAX_JOINTS],
    /// Stop, and latch.
    pub shut_down: bool,
    /// The setpoint slows the arm along its path. When reduced speed begins, it is given the time for that.
    pub slows_on_path: bool,
}

/// One cycle's motion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setpoint {
    /// Be here at the end of the cycle. In any control mode, the kernel works out the commands for that.
    Position {
        /// The joints' positions.
        q: Joints,
        /// The speeds and the efforts to feed forward to drives that follow positions or speeds.
        feed_forward: Option<[Joints; 2]>,
    },
    /// Give these torques, in a control mode that sets torques.
    Impedance(Impedances),
}

/// What is to leave for the drives in one cycle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Command {
    /// For each joint.
    pub axes: [AxisCommand; MAX_JOINTS],
    /// Send none of that, and only ask each drive where it is.
    pub polls: bool,
    /// Why the proposed setpoint did not pass, if it was examined and did not.
    pub refusal: Option<Violation>,
    /// For the cell's PLC.
    pub outputs: SafetyOutputs,
}

/// What the kernel vouches for. The default vouches for nothing, and so is the safe state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SafetyOutputs {
    /// Every joint is seen to stand, and is sent no motion.
    pub at_rest: bool,
    /// Reduced speed is set, and the arm has come down to it.
    pub reduced: bool,
    /// Nothing is latched, and every drive, input and tracker reports as it should.
    pub healthy: bool,
    /// The watched zones that neither the arm nor any part of its stops is in.
    pub clear: IndexSet,
}

/// What one drive is to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct AxisCommand {
    /// With its power stage.
    pub power: PowerCommand,
    /// Its target. In position and velocity mode the gains are zero, and the rest is fed forward.
    pub target: Impedance,
    /// Be in homing mode, and if true, do the homing.
    pub homing: Option<bool>,
    /// Reset its fault, if it has one.
    pub reset_fault: bool,
}

/// What a drive is to do with its power stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PowerCommand {
    /// Stay without torque. A drive that has some after all keeps it.
    #[default]
    Off,
    /// Follow the target.
    Enable,
    /// Close the brake, and only then give up the torque.
    CloseBrake,
    /// Ignore the target, and stop on the drive's own ramp.
    QuickStop,
    /// Give up the torque at once, so that the brake closes.
    CutTorque,
}

/// Why the kernel has latched. A `joint` is an index.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Fault {
    /// It was asked to; or it leaves the naming of the cause to the core, as after a crash.
    Requested,
    /// A powered drive stopped reporting.
    FeedbackLost { joint: usize },
    /// A drive left operation by itself, or has a fault.
    DriveStopped { joint: usize },
    /// The arm is off the sent path. This joint is furthest, by `error`, from where its lag should have it.
    FollowingError { joint: usize, error: f64 },
    /// The arm is measured beyond a limit or in a zone, or is found too near to one when it is enabled again.
    OutsideLimits(Violation),
    /// A drive that was homing went too fast.
    HomingTooFast { joint: usize },
    /// A joint has not come to rest in time.
    NoStandstill { joint: usize },
    /// The host stalled, and the arm cannot be taken over from where it then was.
    Stalled,
    /// The drives' bus has failed.
    BusDown,
    /// A command of our own failed the last check.
    Output(Violation),
}
