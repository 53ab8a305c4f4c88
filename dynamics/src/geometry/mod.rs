//! The arm's shape, and its distance from what it must not touch.
//!
//! [`Solid`]s are what the arm is made of, and each is held in [`Convex`] pieces. A [`CollisionModel`] gives the
//! [`Clearance`] from those to each [`Zone`] and to each other, for one pose or a whole batch. Spheres rule out what
//! is far (the broad phase), and the pieces are measured where it is near (the narrow phase).
//! [`BoundingSpheres`] give the distance to [`People`].

mod collision_model;
mod convex;
mod decomposition;
mod gjk;
mod hierarchy;
mod levers;
mod narrow_phase;
mod people;
mod placed;
mod query;
mod separation;
mod solid;
mod zone;

pub use collision_model::CollisionModel;
pub(crate) use convex::bounding_box;
pub use convex::{Convex, Sphere};
pub use hierarchy::Hierarchy;
pub use people::{BoundingSpheres, Capsule, People};
pub use query::{Clearance, Obstacle, Scope};
pub use solid::{Form, Solid, Triangle};
pub use zone::{Region, Zone};
