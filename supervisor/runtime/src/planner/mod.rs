//! The planner's side: a bus, or the network port that `docs/planner-protocol.md` describes.
//!
//! Two threads of its own serve the port, so that nothing on the network holds up the operator. One greets
//! newcomers, whose handshakes may be costly. The other talks to the planner in control, and reaches
//! the control thread through the wait-free rings of the planner channel.

mod address;
mod authority;
mod certificates;
mod channel;
mod client;
mod interpreter;
mod lines;
mod protocol;
mod relay;
mod server;
mod session;
mod side;

pub use address::{Endpoint, PlannerAddress};
pub use authority::Issued;
pub use certificates::{Certificates, ServerTls};
pub(crate) use channel::PlannerChannel;
pub use client::Client;
pub use interpreter::{Intent, Interpreter};
pub use protocol::{Reply, Request, State, padded};
pub(crate) use server::{InControl, Notices};
pub use side::Planner;
pub(crate) use side::PlannerSide;
