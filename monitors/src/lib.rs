//! Learned detectors of what is safe but wrong.
//!
//! Each [`Kind`] learns a [`Model`] from [`Stream`]s of rows or frames, and the model's [`Watch`] gives a [`Verdict`]
//! on each new sample. The [`cell`] module puts them to work on a running arm.

mod attacks;
mod bus;
pub mod cell;
mod error;
mod evaluation;
mod invariants;
mod kind;
mod method;
pub mod modbus;
mod model;
mod motion;
mod registers;
mod repeats;
mod stream;
mod tables;
mod wear;

pub use armwarden_config::MonitorKind as Kind;
pub use attacks::Attacks;
pub use error::Error;
pub use evaluation::{Attack, Evaluation};
pub use kind::recipes;
pub use method::{About, Method, TrainingSet, Verdict, Watch};
pub use model::Model;
pub use stream::{CYCLE, Label, Message, Sample, Stream};
