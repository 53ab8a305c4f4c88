//! `init`: write a new cell.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use armwarden_config::Origin;
use serde::Serialize;

use crate::network::Certificates;
use crate::output::{Finding, Format};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("origin").required(true))]
pub struct Args {
    /// The folder to write; nothing in it is overwritten
    dir: PathBuf,
    /// Start from a built-in cell, such as heavy7
    #[arg(long, group = "origin", value_name = "NAME")]
    preset: Option<String>,
    /// Start from your arm's URDF
    #[arg(long, group = "origin", value_name = "FILE")]
    urdf: Option<PathBuf>,
    /// The planner's joint_limits.yaml
    #[arg(long, conflicts_with = "preset", value_name = "FILE")]
    limits: Option<PathBuf>,
    /// The joints to supervise, in order; the others are locked
    #[arg(long, conflicts_with = "preset", value_delimiter = ',', value_name = "NAME,...")]
    joints: Option<Vec<String>>,
    /// Check no torque, because the arm's inertias are not known
    #[arg(long, conflicts_with = "preset")]
    kinematic_only: bool,
}

#[derive(Serialize)]
struct Report {
    cell: String,
}

pub fn run(
    Args { dir, preset, urdf, limits, joints, kinematic_only }: Args,
    format: Format,
) -> Result<Finding> {
    let origin = match &urdf {
        Some(urdf) => Origin::Urdf { urdf, limits: limits.as_deref(), kinematic_only, joints },
        None => Origin::Preset(preset.as_deref().unwrap_or_default()),
    };
    let cell = armwarden_config::init(&dir, origin)?.display().to_string();
    let certificates = Certificates::of(&dir)?;
    if !certificates.exist() {
        let remedy = || format!("wrote {cell}, but no certificates; `armwarden certify` makes them");
        certificates.create().with_context(remedy)?;
    }
    format.print(&Report { cell })?;
    Ok(Finding::None)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Wrote {0}. Fill in your drives and brakes, then run: armwarden check {0}", self.cell)
    }
}
