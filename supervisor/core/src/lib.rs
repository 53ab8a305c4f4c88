//! The core of Armwarden: frames and time go in, frames and events come out.
//!
//! It judges the planner's setpoints and proposes a motion; `armwarden-kernel` decides what reaches a drive. It has no
//! I/O, clock, lock or allocation, so the live control thread, the simulator and a replay run the very same code.
//! Start at [`Supervisor`].

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod bus;
mod cause;
mod delay;
mod drive_port;
mod escalation;
mod event;
pub mod job;
mod jog;
mod listen_only;
pub mod model_check;
pub mod network;
mod path;
pub mod plausibility;
mod point_speed;
mod preallocated;
mod range_ends;
mod rules;
mod safeguard_status;
mod safety_io;
mod separation;
pub mod settings;
mod standby;
mod status;
pub mod stopping;
mod supervisor;
pub mod targets;
mod token_bucket;
pub mod tracker;
pub mod trajectory;
mod violation;

pub use armwarden_kernel::{GENTLEST_STOP, Level, ProtectiveStop, REDUCED_SPEED};
pub use cause::{Cause, Memory};
pub use escalation::Verdict;
pub use event::{Event, Input, Order, Output, Severity, place_of_break};
pub use jog::{Jog, JogOrder};
pub use listen_only::{ListenOnly, Observed};
pub use path::SetpointPath;
pub use rules::Rules;
pub use safeguard_status::{SafeguardStatus, describe_level, describe_stop};
pub use separation::field_radius;
pub use settings::CellSettings;
pub use standby::{HANDOVER_BYTES, Standby};
pub use status::{Counters, JointStatus, Measured, Status};
pub use supervisor::{Checkpoint, DryRun, LONGEST_MAINTENANCE, Mode, Supervisor, Variables};
pub use token_bucket::TokenBucket;
pub use violation::{Rule, Violation};
