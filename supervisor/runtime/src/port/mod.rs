//! What the planner's and the tracker's network ports share: JSON Lines over mutual TLS, for one peer at a time.
//!
//! Each port has two threads of its own, so that nothing on the network holds up the operator or the other port. One
//! greets newcomers, whose handshakes may be costly. The other talks to the peer that is in control.

mod authority;
mod certificates;
mod endpoint;
pub mod lines;
mod listener;
mod notifier;
mod peer;
pub mod refusal;

pub use authority::Issued;
pub use certificates::{Certificates, ServerTls};
pub use endpoint::Endpoint;
pub use listener::{Listener, Protocol};
pub use notifier::{Notices, Notifier};
pub use peer::{Outbox, Peer};

/// Whom a port serves. Each has a certificate authority of its own, so neither can pose as the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Planner,
    Tracker,
}

impl Role {
    /// Also the name of its first certificate.
    pub fn name(self) -> &'static str {
        match self {
            Self::Planner => "planner",
            Self::Tracker => "tracker",
        }
    }
}
