//! The planner's side: a bus, or the network port that `docs/planner-protocol.md` describes.
//!
//! The port's thread reaches the control thread through the wait-free rings of the planner channel.

mod address;
mod channel;
mod client;
mod interpreter;
mod protocol;
mod relay;
mod session;
mod side;

pub use crate::port::{Certificates, Endpoint, Issued, ServerTls};
pub use address::PlannerAddress;
pub(crate) use channel::PlannerChannel;
pub use client::Client;
pub use interpreter::{Intent, Interpreter};
pub use protocol::{Reply, Request, State, padded};
pub use side::Planner;
pub(crate) use side::PlannerSide;
