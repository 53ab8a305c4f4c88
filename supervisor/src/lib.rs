//! The core of Armwarden: frames and time go in, frames and events come out.
//!
//! It has no I/O, clock, lock or allocation, so the live control thread and the simulator run the
//! very same code. Start at [`Supervisor`]; the [`guard`] holds the mathematics.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod cause;
mod drive_port;
mod event;
pub mod guard;
pub mod job;
pub mod model_check;
pub mod network;
mod planner_port;
mod playout;
mod power;
mod scale;
mod status;
mod supervisor;
mod violation;

pub use cause::{Cause, Memory};
pub use drive_port::master_settings;
pub use event::{Event, Input, Order, Output, Severity};
pub use scale::Scale;
pub use status::{Counters, JointStatus, Measured, Mode, Status};
pub use supervisor::{SetupError, State, Supervisor};
pub use violation::{Rule, Violation};
