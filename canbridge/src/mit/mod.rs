//! Damiao's MIT-type drives, on classic CAN or CAN FD.
//!
//! Each command sets a spring, a damper and a torque: `kp (p - q) + kd (v - dq) + t`. A drive answers every frame, has
//! no brake, and falls limp when it is disabled.

mod gateway;
mod gripper;
mod master;
mod register;
mod wire;

pub use gateway::Gateway;
pub(crate) use gripper::Gripper;
pub use gripper::GripperSettings;
pub use master::Master;
pub use register::{Motor, Register};
pub(crate) use wire::payload;
pub use wire::{DISABLED, ENABLED, KD_PER_COUNT, KP_PER_COUNT, LINK_LOST, Order, Reply};
