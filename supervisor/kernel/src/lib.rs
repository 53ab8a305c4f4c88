//! The safety kernel: all that one must read to believe that the arm keeps its limits and zones.
//!
//! [`Kernel::step`] runs once a cycle. The measured state and a proposal go in, and the command comes out. A proposal
//! passes only if it continues what was sent within the hard limits, and has a [verified stop](VerifiedStop) behind it.
//! Otherwise the arm goes one cycle along the stop that was verified last. So it always has a safe way to rest.
//! While the [`Safeguards`] demand a protective stop, no proposal passes.
//!
//! Values are in SI units: rad or m for a joint's position, and N m or N for its effort. Each limit is checked
//! by a comparison that a NaN fails.

#![no_std]
#![forbid(unsafe_code)]
#![deny(
    clippy::arithmetic_side_effects,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::todo,
    clippy::unimplemented,
    clippy::unreachable,
    clippy::unwrap_used
)]

mod axis;
mod envelope;
mod history;
mod kernel;
mod monitor;
mod observer;
mod output;
mod safeguards;
mod separation;
mod settings;
mod signals;
mod stop;
mod vibration;
mod violation;
mod workspace;

pub use armwarden_dynamics::{Estimation, Gains, IndexSet, Limits, Loads};
pub use axis::Power;
pub use envelope::{Envelope, Range};
pub use history::History;
pub use kernel::Kernel;
pub use monitor::{DRIFT_DEADBAND, HOMING_SPEED};
pub use observer::{Observer, check_gains};
pub use safeguards::{
    InputFunction, Level, MAX_INPUTS, ProtectiveStop, SafeguardSettings, Safeguards, SafetyInput,
};
pub use separation::{Separation, Sighting};
pub use settings::{ControlMode, Joint, MAX_LOADS, Resolution, Settings};
pub use signals::{
    AxisCommand, Command, DriveMode, DriveState, Fault, Feedback, Inputs, Operator, PowerCommand, Proposal,
    SafetyOutputs, SensorFaults, Setpoint,
};
pub use stop::{Conditions, GENTLEST_STOP, RecoveryAllowance, StopStart, VerifiedStop};
pub use vibration::{Elasticity, Vibration};
pub use violation::{Limit, Violation};
pub use workspace::{Point, REDUCED_SPEED, SlowZone, Workspace};
