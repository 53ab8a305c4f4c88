//! The arm's body, and how far it is from what it must not touch.
//!
//! [`Solid`]s are what the arm is made of. [`cover`] wraps them in [`Ball`]s, and a [`Hull`] measures from
//! those to each [`Zone`] and to each other, for a whole batch of poses at once.

mod cover;
mod hull;
mod solid;
mod zone;

pub use cover::{Ball, Cover, cover};
pub use hull::{Gap, Hull, Obstacle};
pub use solid::{Form, Solid, Triangle};
pub use zone::{Region, Zone};
