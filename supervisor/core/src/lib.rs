//! The core of Armwarden: frames and time go in, frames and events come out.
//!
//! It has no I/O, clock, lock or allocation, so the live control thread and the simulator run the
//! very same code. Start at [`Supervisor`]; the [`guard`] holds the mathematics.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod actuation;
mod allowance;
mod cause;
mod drive_port;
mod event;
pub mod guard;
pub mod job;
pub mod model_check;
pub mod network;
mod onlooker;
mod pilot;
mod planner_port;
mod playout;
mod power;
mod sampler;
mod scale;
mod status;
mod supervisor;
mod violation;

pub use actuation::Push;
pub use allowance::TokenBucket;
pub use cause::{Cause, Memory};
pub use event::{Event, Input, Order, Output, Severity};
pub use onlooker::{Onlooker, Sight};
pub use scale::Scale;
pub use status::{Counters, JointStatus, Measured, Mode, Status};
pub use supervisor::{LONGEST_MAINTENANCE, State, Supervisor};
pub use violation::{Rule, Violation};
