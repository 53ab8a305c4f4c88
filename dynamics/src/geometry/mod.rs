//! The arm's shape, and its distance from what it must not touch.
//!
//! [`Solid`]s are what the arm is made of. [`cover`] wraps them in [`Sphere`]s, and a [`CollisionModel`]
//! gives the [`Clearance`] from those to each [`Zone`] and to each other, for one pose or a whole batch.

mod collision_model;
mod cover;
mod levers;
mod placed;
mod query;
mod solid;
mod zone;

pub use collision_model::CollisionModel;
pub use cover::{Cover, Sphere, cover};
pub use query::{Clearance, Obstacle};
pub use solid::{Form, Solid, Triangle};
pub use zone::{Region, Zone};
