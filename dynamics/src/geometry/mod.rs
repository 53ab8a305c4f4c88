//! The arm's body, and how far it is from what it must not touch.
//!
//! [`Solid`]s are what the arm is made of. [`cover`] wraps them in [`Sphere`]s, and a [`CollisionModel`] measures from
//! those to each [`Zone`] and to each other, for a whole batch of poses at once.

mod collision_model;
mod cover;
mod solid;
mod zone;

pub use collision_model::{Clearance, CollisionModel, Obstacle};
pub use cover::{Cover, Sphere, cover};
pub use solid::{Form, Solid, Triangle};
pub use zone::{Region, Zone};
