//! Damiao's MIT-type drives, on classic CAN or CAN FD.
//!
//! Each command sets a spring, a damper and a torque: `kp (p - q) + kd (v - dq) + t`. A drive answers every frame, has
//! no brake, and falls limp when it is disabled.

mod drive;
mod gateway;
mod gripper;
mod master;
mod register;
mod wire;

pub use drive::Drive;
pub use gateway::Gateway;
pub(crate) use gripper::Gripper;
pub use gripper::GripperSettings;
pub use master::Master;
pub use register::{Motor, Register};
pub(crate) use wire::payload;
pub use wire::{KD_PER_COUNT, KP_PER_COUNT, Order, Reply};
