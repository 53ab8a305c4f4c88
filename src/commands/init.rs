//! `init`: write a new cell.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Result};
use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Description, Drives, Initialised, JointValue, Origin, drive_mode};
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
    /// Start from your arm's URDF or xacro file
    #[arg(long, group = "origin", value_name = "FILE")]
    urdf: Option<PathBuf>,
    /// An argument of the xacro file; may be repeated
    #[arg(long = "arg", conflicts_with = "preset", value_name = "NAME:=VALUE", value_parser = xacro_argument)]
    arguments: Vec<(String, String)>,
    /// A folder to search for ROS packages; may be repeated
    #[arg(long, conflicts_with = "preset", value_name = "DIR")]
    package_path: Vec<PathBuf>,
    /// MoveIt's SRDF, for the links that may touch and the home pose
    #[arg(long, conflicts_with = "preset", value_name = "FILE")]
    srdf: Option<PathBuf>,
    /// The SRDF's group state that is the home pose [default: home, ready or all-zeros]
    #[arg(long, requires = "srdf", value_name = "STATE")]
    home: Option<String>,
    /// The link that stands for the tool [default: the description's tool frame]
    #[arg(long, conflicts_with = "preset", value_name = "LINK")]
    tip: Option<String>,
    /// Links that are not to be kept apart; may be repeated
    #[arg(long, conflicts_with = "preset", value_name = "LINK,LINK,...")]
    may_touch: Vec<String>,
    /// The planner's joint_limits.yaml, or the description's own
    #[arg(long, conflicts_with = "preset", value_name = "FILE")]
    limits: Option<PathBuf>,
    /// The seconds from rest to full speed, for the joints whose acceleration is missing or a placeholder, or for a named one
    #[arg(long, conflicts_with = "preset", value_delimiter = ',', value_name = "[JOINT=]S,...")]
    acceleration_time: Vec<JointValue>,
    /// Derive the accelerations that are missing or placeholders from the efforts and inertias
    #[arg(long, conflicts_with_all = ["preset", "kinematic_only"])]
    acceleration_from_efforts: bool,
    /// How far the joints, or a named one, may stray from their setpoints, in rad or m [default: 0.01 rad, 0.002 m]
    #[arg(long, conflicts_with = "preset", value_delimiter = ',', value_name = "[JOINT=]RAD,...")]
    following_error: Vec<JointValue>,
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

fn xacro_argument(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(":=").ok_or("write it as xacro takes it, such as ur_type:=ur5e")?;
    Ok((name.into(), value.into()))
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
    /// On how its settings were derived, and on what is not guarded.
    notes: Vec<String>,
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let dir = args.dir;
    let origin = match args.urdf {
        Some(urdf) => Origin::Urdf(Description {
            urdf,
            arguments: args.arguments,
            package_path: args.package_path,
            srdf: args.srdf,
            home: args.home,
            tip: args.tip,
            may_touch: args
                .may_touch
                .iter()
                .map(|group| group.split(',').map(|link| link.trim().into()).collect())
                .collect(),
            limits: args.limits,
            acceleration_time: args.acceleration_time,
            acceleration_from_efforts: args.acceleration_from_efforts,
            following_error: args.following_error,
            joints: args.joints,
            kinematic_only: args.kinematic_only,
            drives: Drives {
                files: args.device,
                nodes: args.nodes.into_iter().flatten().collect(),
                mode: args.mode,
            },
        }),
        None => Origin::Preset(args.preset.as_deref().unwrap_or_default()),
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
