//! The CANopen master, gateway and drive, joined by frames in simulated time.

mod denials;
mod device;
mod drive;
mod gateway;
mod master;
mod plant;
