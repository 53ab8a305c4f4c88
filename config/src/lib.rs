//! The description of a robot cell that Armwarden supervises.
//!
//! A cell is a `cell.toml` and the URDF that it names. [`Cell::load`] reads and validates both,
//! and [`init`] writes them from a preset, or from a URDF and MoveIt's `joint_limits.yaml`.
//!
//! ```
//! let cell = armwarden_config::Cell::load("heavy7")?;
//! assert_eq!(cell.joints.len(), 7);
//! # Ok::<(), armwarden_config::CellError>(())
//! ```

mod accessories;
mod build;
mod cell;
mod draft;
mod drives;
mod elastic;
mod error;
mod files;
mod fingerprint;
mod geometry;
mod init;
mod job;
mod joint;
mod key;
mod learned;
mod limits;
mod meshes;
mod monitors;
mod moveit;
mod notes;
mod parts;
mod safeguard;
mod schema;
mod settings;
mod spring;
mod template;
mod wiring;
mod zones;

pub use accessories::{Accessory, MAX_ACCESSORIES, Release};
pub use cell::{
    Cell, Drive, DriveSettings, GuardSettings, Joint, Limits, NetworkSettings, PlannerSettings, Source,
};
pub use drives::drive_mode;
pub use error::CellError;
pub use files::{MAX_SETTINGS_BYTES, NETWORK_MODEL_FILE, PRESETS, read_urdf};
pub use geometry::{Geometry, PartShape};
pub use init::{Initialised, Origin, init};
pub use job::{JOB_FILE, JobThresholds, JointThresholds, Range};
pub use learned::{Band, LearnedJoint, LearnedModel, MODEL_FILE, Residual};
pub use meshes::MAX_MESH_BYTES;
pub use monitors::{MonitorKind, MonitorSettings};
pub use parts::{Loads, MAX_PARTS, Part};
pub use safeguard::Safeguard;
pub use spring::Spring;
pub use wiring::Drives;
pub use zones::{CellZone, MAX_ZONES, ZoneRule};
