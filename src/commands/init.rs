//! `init`: write a new cell.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Result};
use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Drives, Initialised, Origin, drive_mode};
use armwarden_runtime::planner::Certificates;
use serde::Serialize;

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
    /// The drives' EDS or DCF, a bus.yml of ros2_canopen, or a log of a boot (candump, ASC or TRC); may be repeated
    #[arg(long, conflicts_with = "preset", value_name = "FILE")]
    device: Vec<PathBuf>,
    /// The drives' node ids, in the order of the joints, such as 3-9 or 1,2,5
    #[arg(long, conflicts_with = "preset", value_delimiter = ',', value_name = "ID,...", value_parser = node_range)]
    nodes: Vec<RangeInclusive<u8>>,
    /// What the planner streams: csp, ip, csv or cst [default: what the files suggest, else csp]
    #[arg(long, conflicts_with = "preset", value_parser = cia_402_mode)]
    mode: Option<DriveMode>,
}

fn node_range(text: &str) -> Result<RangeInclusive<u8>, &'static str> {
    let id = |digits: &str| digits.trim().parse().ok().filter(|id| (1..=127).contains(id));
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    id(first).zip(id(last)).map(|(first, last)| first..=last).ok_or("a node id is from 1 to 127")
}

fn cia_402_mode(name: &str) -> Result<DriveMode, String> {
    let remedy =
        "for MIT-type drives, start from `--preset openarm`, and put your URDF and drives in its place";
    Some(drive_mode(name)?).filter(|&mode| mode != DriveMode::Mit).ok_or(remedy.into())
}

#[derive(Serialize)]
struct Report {
    cell: String,
    /// On how the drives' settings were derived, and on meshes that cannot be used.
    notes: Vec<String>,
}

pub fn run(
    Args { dir, preset, urdf, limits, joints, kinematic_only, device, nodes, mode }: Args,
    format: Format,
) -> Result<Finding> {
    let drives = Drives { files: device, nodes: nodes.into_iter().flatten().collect(), mode };
    let origin = match &urdf {
        Some(urdf) => Origin::Urdf { urdf, limits: limits.as_deref(), kinematic_only, joints, drives },
        None => Origin::Preset(preset.as_deref().unwrap_or_default()),
    };
    let Initialised { path, notes } = armwarden_config::init(&dir, origin)?;
    let cell = path.display().to_string();
    let certificates = Certificates::of(&dir)?;
    if !certificates.exist() {
        let remedy = || format!("wrote {cell}, but no certificates; `armwarden certify` makes them");
        certificates.create().with_context(remedy)?;
    }
    format.print(&Report { cell, notes })?;
    Ok(Finding::None)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))?;
        write!(f, "Wrote {0}. Fill in your drives and brakes, then run: armwarden check {0}", self.cell)
    }
}
