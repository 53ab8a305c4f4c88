//! The supervisor on real buses and the real clock.
//!
//! The control thread runs the core, and touches nothing but its two buses and wait-free rings.
//! Everything that may block runs on tokio in the main thread: signals, the operator's socket, the
//! state folder and the log. A network [`planner`] and the [`tracker`] have threads of their own, and the
//! [`standby`] has a process.
//!
//! No learned model runs here. Whatever has one is handed to [`supervise`] as [`Detectors`].

mod control;
mod detectors;
mod drive_bus;
mod feed;
mod host;
mod journal;
mod latch;
mod link;
mod log;
mod metrics;
mod operator;
pub mod planner;
mod port;
mod recorder;
mod report;
mod scrape;
mod service;
pub mod standby;
mod state_dir;
mod systemd;
mod timing;
pub mod tracker;

pub use control::{STATUS_PERIOD, Snapshot};
pub use detectors::{DetectorStatus, Detectors, NetworkOrder, NetworkTotals, Probe, Review, Supervision};
pub use drive_bus::DriveBus;
pub use feed::{Trace, Update};
pub use host::{Deadline, Interrupt, RealTime, thread_cpu_time, uptime};
pub use journal::{Alarms, Entry, Journal};
pub use latch::LatchFile;
pub use link::{Link, Traffic, bus_address};
pub use log::{LogFormat, printable};
pub use operator::{MOST_CONSOLES, Request, ask, ssh_client, watch};
pub use report::{Caveats, JointReport, Report};
pub use scrape::MetricsPort;
pub use service::{Outputs, Purpose, Sides, admit, supervise};
pub use state_dir::StateDir;
pub use timing::{Spread, Timing};
