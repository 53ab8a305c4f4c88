//! The flight recorder: every input and output of the core, in MCAP files that can be decided again.
//!
//! The control thread hands its cycles to a [`Tap`]. On another thread, a [`Recorder`] writes them into
//! a [`Folder`] of bounded size, with one [`Writer`] for each file. A [`Recording`] reads a file, a
//! [`Replay`] decides it again, and [`Log`] opens a recording, a rosbag2 or a CSV as samples of motion. A
//! [`RosbagWriter`] writes that motion for the tools of ROS 2.
//!
//! Frames and the joints' numbers have a fixed layout. All else is stored with its names, as MessagePack
//! or JSON, so those types may grow: a new variant needs nothing, and a new field needs `#[serde(default)]`. The
//! core's private names are not stored. The files in `fixtures` prove that each format still opens whole.

mod container;
mod error;
mod folder;
mod format;
mod format_1;
mod joints;
mod log;
mod recorder;
mod recording;
mod replay;
mod rosbag;
mod rosbag_writer;
mod samples;
mod snapshot;
mod step;
mod tap;
#[cfg(test)]
mod tests;
mod writer;

pub use error::Error;
pub use folder::Folder;
pub use format::{FORMAT, Header, Note};
pub use log::{Log, Row};
pub use recorder::{Notice, Recorder};
pub use recording::{Cycle, Recording, is_recording};
pub use replay::{Decision, Replay};
pub use rosbag::is_rosbag;
pub use rosbag_writer::RosbagWriter;
pub use step::Step;
pub use tap::{Feed, Tap};
pub use writer::{Opening, Writer};
