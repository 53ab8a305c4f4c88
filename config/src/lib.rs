//! The loader of a robot cell: its files go in, and the supervisor's settings come out.
//!
//! A cell is a `cell.toml` and the URDF that it names. [`Cell::load`] reads and validates both,
//! and [`init`] writes them from a preset, or from a URDF or xacro file and its MoveIt config.
//!
//! ```
//! let cell = armwarden_config::Cell::load("heavy7")?;
//! assert_eq!(cell.joints.len(), 7);
//! # Ok::<(), armwarden_config::CellError>(())
//! ```

mod accelerations;
mod accessories;
mod body;
mod build;
mod cell;
mod description;
mod draft;
mod drives;
mod elastic;
mod error;
mod expansion;
mod files;
mod fingerprint;
mod geometry;
mod guesses;
mod hazards;
mod home;
mod init;
mod job;
mod joint;
mod key;
mod learned;
mod limits;
mod loosening;
mod measured;
mod meshes;
mod monitors;
mod moveit;
mod notes;
mod packages;
mod pairs;
mod parts;
mod problems;
mod profiles;
mod safeguards;
mod schema;
mod settings;
mod spring;
mod stl;
mod template;
mod tip;
mod units;
mod waivers;
mod wiring;
mod zones;

pub use armwarden_supervisor::settings::{
    Accessory, Band, CellInput, CellOutput, CellSafeguards, CellZone, Channels, ControlMode, Drive,
    DriveSettings, Geometry, GuardSettings, IndexSet, InputFunction, JobThresholds, Joint, JointThresholds,
    LearnedJoint, LearnedModel, Limits, Loads, MAX_ACCESSORIES, MAX_PARTS, MonitorKind, Part, PartShape,
    PlannerSettings, Range, Release, Residual, Signal, Spring, TrackerSettings, ZoneRule,
};
pub use cell::{Cell, NetworkSettings, Source};
pub use description::{Description, JointValue};
pub use drives::drive_mode;
pub use error::CellError;
pub use files::{MAX_SETTINGS_BYTES, NETWORK_MODEL_FILE, PRESETS, read_urdf};
pub use init::{Initialised, Origin, init};
pub use job::JOB_FILE;
pub use joint::{default_resolution, resolution_key};
pub use learned::{MODEL_FILE, ToText};
pub use measured::Provenance;
pub use meshes::MAX_MESH_BYTES;
pub use monitors::MonitorSettings;
pub use wiring::Drives;
pub use zones::MAX_ZONES;
