//! The monitors of a running cell. It has no I/O: the live process, the simulator and `learn` all give it the same
//! observations.

mod collector;
mod monitors;
mod rows;
mod sampler;

pub use collector::Collector;
pub use monitors::{Alarm, MonitorStatus, Monitors};
pub use rows::Habits;
pub use sampler::{Observation, Setup};
