//! The kernel's tests, through its public interface. They use no crate of ours but the dynamics.
//!
//! Most use the gantry of [`arms`], whose figures can be worked out by hand.

mod arms;
mod bench;
mod expect;

mod allowance;
mod clearance;
mod drive_faults;
mod feed_forward;
mod following_error;
mod fuzz;
mod history;
mod homing;
mod observer;
mod point_speeds;
mod power;
mod safety_inputs;
mod safety_outputs;
mod separation;
mod setpoints;
mod settings;
mod slowing;
mod stall;
mod stop_sequence;
mod switched_zones;
mod torques;
mod verified_stop;
mod vibration;
