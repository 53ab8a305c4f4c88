//! The monitors of a running cell. It has no I/O: the live process, the simulator and `learn` all give it the same signs.

mod board;
mod collector;
mod monitors;
mod rows;

pub use board::{Setup, Sign};
pub use collector::Collector;
pub use monitors::{Alarm, Glance, Monitors};
pub use rows::Habits;
