//! Kinematics, dynamics and jerk-limited stops of a fixed-base robot arm.
//!
//! A [`Urdf`] describes the machine, an [`Assembly`] says how it is installed, and together they
//! make a [`Model`]. Units are SI. Results are the same bits at every [`VectorWidth`].
//!
//! ```
//! use armwarden_dynamics::{Assembly, MAX_JOINTS, Model, Urdf};
//!
//! let urdf = Urdf::parse(
//!     r#"<robot name="pendulum">
//!          <link name="stand"/>
//!          <link name="bob">
//!            <inertial>
//!              <origin xyz="0 0.5 0"/> <mass value="2"/>
//!              <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
//!            </inertial>
//!          </link>
//!          <joint name="pivot" type="continuous">
//!            <parent link="stand"/> <child link="bob"/> <axis xyz="1 0 0"/>
//!          </joint>
//!        </robot>"#,
//! )?;
//! let model = Model::new(&urdf, &Assembly::rigid(&urdf))?;
//! let holding_torque = model.gravity(&[0.0; MAX_JOINTS])[0];
//! assert!((holding_torque - 2.0 * 9.81 * 0.5).abs() < 1e-12);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assembly;
mod body;
mod body_box;
pub mod elastic;
mod equation;
mod estimation;
pub mod geometry;
pub mod identify;
mod impedance;
mod index_set;
mod inertia;
mod interval;
mod lanes;
mod loads;
mod model;
mod motion;
mod newton_euler;
mod rotation;
mod segment;
mod stop;
mod urdf;
mod vector;
mod vectorised;

pub use assembly::{Assembly, JointSetup, ModelError, Payload};
pub use body::{Body, Link};
pub use body_box::{BodyBox, Sweep};
pub use estimation::Estimation;
pub use impedance::{Gains, Impedance, Impedances, ImplicitStep};
pub use index_set::IndexSet;
pub use interval::{Interval, between, bounded};
pub use lanes::VectorWidth;
pub use loads::Loads;
pub use model::Model;
pub use motion::{Limits, Motion, Motions, parts};
pub use rotation::rotation_from_rpy;
pub use stop::{Braking, Stop};
pub use urdf::{
    Collision, GroupState, LinkKind, Mimic, Shape, Srdf, Urdf, UrdfError, UrdfJoint, collada_triangles,
    collisions, disabled_collisions, link_kinds,
};

/// The most moving joints that a [`Model`] has.
pub const MAX_JOINTS: usize = 12;

/// The most moving bodies that a [`Model`] has: those of its joints, and those of the joints that mimic them.
pub const MAX_BODIES: usize = 2 * MAX_JOINTS;

/// The number of states in a batch.
pub const BATCH: usize = 32;

/// The acceleration of free fall (m/s²), along the world's -z axis.
pub const GRAVITY: f64 = 9.81;

/// Dry friction follows the smooth sign `v / √(v² + FRICTION_SPEED²)` (rad/s or m/s): it has 71 % of
/// its size at this speed, and 99.5 % at ten times as much.
pub const FRICTION_SPEED: f64 = 0.01;

/// One value for each joint. Unused entries are ignored in arguments and zero in results.
pub type Joints = [f64; MAX_JOINTS];

/// One of the `values` for each joint, and the default for the entries past the arm's joints.
#[inline]
pub fn per_joint<T: Default>(values: impl IntoIterator<Item = T>) -> [T; MAX_JOINTS] {
    let mut values = values.into_iter();
    std::array::from_fn(|_| values.next().unwrap_or_default())
}

/// One value for each joint in each state of a batch, indexed `[joint][state]`.
pub type Columns = [[f64; BATCH]; MAX_JOINTS];

/// A batch of states of motion, for [`Model::inverse_batch`].
#[derive(Clone, Debug, Default, PartialEq)]
#[repr(align(64))]
pub struct States {
    /// Positions (rad or m).
    pub q: Columns,
    /// Speeds (rad/s or m/s).
    pub v: Columns,
    /// Accelerations (rad/s² or m/s²).
    pub a: Columns,
}

/// How a joint moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JointKind {
    /// It turns about its axis: positions in rad, efforts in N m.
    Revolute,
    /// It slides along its axis: positions in m, efforts in N.
    Prismatic,
}
