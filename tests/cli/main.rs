//! The `armwarden` binary, tested as users run it.
//!
//! The ignored tests need the shared data, an outside tool or SocketCAN. `.ci/run` shows how to run each kind.

mod bad_input;
mod body;
mod canopen;
mod cell;
mod certificates;
mod clearance;
mod console;
mod descriptions;
mod drives;
mod dynamics;
mod fleet;
mod guesses;
mod harness;
mod idbn;
mod init;
mod intruders;
mod learn;
mod live;
mod logs;
mod measure;
mod model;
mod monitors;
mod network;
mod peers;
mod people;
mod plans;
mod replay;
mod report;
mod scan;
mod scenario;
mod standby;
mod state_folder;
mod stored;
mod vcan;
mod vcan_faults;
mod verify;
mod waivers;
