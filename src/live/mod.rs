//! The supervisor on real buses and the real clock.
//!
//! The control thread runs the core, and touches nothing but its two buses and wait-free rings.
//! Everything that may block runs on tokio in the main thread: signals, the operator's socket, the
//! state folder and the log. A network planner has [threads of its own](crate::network).

mod control;
mod feed;
mod host;
mod journal;
mod link;
mod log;
mod metrics;
mod operator;
mod planner;
mod recorder;
mod report;
mod scrape;
mod service;
mod signs;
mod state_dir;
mod switchboard;
mod systemd;
mod timing;
mod watch;

pub use control::{STATUS_PERIOD, Snapshot};
pub use feed::{Trace, Update};
pub use host::{Deadline, Interrupt, RealTime, helper_thread, thread_cpu_time, uptime};
pub use journal::{Entry, Journal};
pub use link::{Link, Traffic, bus_address, bus_load, overload};
pub use operator::{Request, ask, watch};
pub use planner::Planner;
pub use recorder::RecordOptions;
pub use service::{FleetOptions, supervise};
pub use state_dir::{StateDir, StateOption};
pub use switchboard::MOST_CONSOLES;
pub use timing::Spread;
pub use watch::NetworkReport;
