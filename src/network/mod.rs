//! The network planner's port, as `docs/planner-protocol.md` describes it.
//!
//! Two threads of its own serve it, so that nothing on the network holds up the operator. One greets
//! newcomers, whose handshakes may be costly. The other talks to the planner in control, and reaches
//! the control thread through the wait-free rings of a [`Hatch`].

mod address;
mod authority;
mod certificates;
mod client;
mod hatch;
mod lines;
mod protocol;
mod server;
mod session;

pub use address::{Endpoint, PlannerAddress};
pub use authority::Issued;
pub use certificates::Certificates;
pub use client::Client;
pub use hatch::Hatch;
#[cfg(test)]
pub use protocol::Request;
pub use protocol::{Reply, State, padded};
pub use server::{InControl, Notices, Server};
