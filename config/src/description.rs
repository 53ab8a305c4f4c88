//! From an arm's description as it ships, and the options of `init`, to a valid cell.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use armwarden_dynamics::{Srdf, Urdf, disabled_collisions};

use crate::accelerations;
use crate::body::Body;
use crate::build::build;
use crate::draft::{Draft, LimitsFile};
use crate::error::{CellError, suggest};
use crate::expansion::Text;
use crate::geometry::find_link;
use crate::init::NewCell;
use crate::key::{Key, POSITIVE};
use crate::packages::{Packages, local_copy};
use crate::schema::{CellFile, Document};
use crate::wiring::{Drives, Wiring};
use crate::{Cell, home, tip};

/// Enough for two arms with hands. Choosing among many more would be slow.
const MAX_MOVING_JOINTS: usize = 100;

/// A user's own arm.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// Its URDF or xacro file.
    pub urdf: PathBuf,
    /// Values for the arguments of its xacro files.
    pub arguments: Vec<(String, String)>,
    /// Folders in which its packages are looked for first.
    pub package_path: Vec<PathBuf>,
    /// Its SRDF, which may be xacro too.
    pub srdf: Option<PathBuf>,
    /// The SRDF's group state that is the home pose. By default, one that is called so.
    pub home: Option<String>,
    /// The link that stands for the tool. By default, its tool frame.
    pub tip: Option<String>,
    /// Groups of links that are not to be kept apart.
    pub may_touch: Vec<Vec<String>>,
    /// A `joint_limits.yaml` of MoveIt, ros2_control, OpenArm or Franka.
    pub limits: Option<PathBuf>,
    /// Seconds from rest to full speed. One for no joint in particular holds where no acceleration is known.
    pub acceleration_time: Vec<JointValue>,
    /// Derive the accelerations that are still unknown from the efforts and inertias.
    pub acceleration_from_efforts: bool,
    /// In rad or m.
    pub following_error: Vec<JointValue>,
    /// The joints to supervise, in this order. By default, those up to the last that has limits.
    pub joints: Option<Vec<String>>,
    /// Check no torque, because the URDF's inertias or efforts are not known.
    pub kinematic_only: bool,
    /// What is known of its drives.
    pub drives: Drives,
}

/// A positive figure for one joint, written `JOINT=VALUE`, or for all the others.
#[derive(Clone, Debug, PartialEq)]
pub struct JointValue {
    joint: Option<String>,
    value: f64,
}

impl FromStr for JointValue {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (joint, value) =
            text.rsplit_once('=').map_or((None, text), |(joint, value)| (Some(joint.trim().into()), value));
        let value = value.trim().parse().ok().filter(|value| POSITIVE.contains(value));
        Ok(Self { joint, value: value.ok_or("give a positive number, alone or as JOINT=NUMBER")? })
    }
}

/// What an option says of the supervised joints.
pub(crate) struct JointValues {
    /// In their order.
    pub named: Vec<Option<f64>>,
    pub others: Option<f64>,
}

/// The files that a cell and its URDF name, by those names.
type Files = BTreeMap<String, Vec<u8>>;

impl Description {
    pub(crate) fn cell(&self) -> Result<NewCell, CellError> {
        let (urdf_text, srdf_text) = self.texts()?;
        let urdf = urdf_text.parse(Urdf::parse)?;
        if urdf.moving_joints().len() > MAX_MOVING_JOINTS {
            let problem = format!("has more than {MAX_MOVING_JOINTS} moving joints; describe the arm alone");
            return Err(self.error(problem));
        }
        let srdf = srdf_text.as_ref().map(|text| text.parse(Srdf::parse)).transpose()?.unwrap_or_default();
        let read_limits = |path| LimitsFile::read(path, &urdf, self.joints.as_deref());
        let limits = self.limits.as_deref().map(read_limits).transpose()?;

        let name = self.name();
        let mut draft = Draft::new(&name, self, &urdf, limits.as_ref(), &srdf.passive_joints)?;
        let errors = self.per_joint("--following-error", &self.following_error, &draft)?;
        for ((table, _), error) in draft.joints.iter_mut().zip(errors.named) {
            table.drive.following_error = error.or(errors.others);
        }
        let times = self.per_joint("--acceleration-time", &self.acceleration_time, &draft)?;
        let (mut notes, to_derive) = accelerations::fill(&mut draft, &times, self.acceleration_from_efforts);
        if let Some(problem) = draft.missing_limits() {
            return Err(CellError::new(self.limits.as_ref().unwrap_or(&self.urdf), problem));
        }
        draft.wiring = self.wiring(&draft.joint_names())?;
        let devices = draft.wiring.nodes.iter().filter_map(|node| node.device.as_ref());
        let mut files: Files = devices.map(|device| (device.name.clone(), device.bytes.clone())).collect();

        // The rest is derived from the arm as it stands so far.
        let arm = self.validate(&draft, &urdf_text.xml, &files, &Body::default())?;
        draft.wiring.cycle = draft.wiring.cycle.or(arm.cycle_for_its_bus());
        for name in self.may_touch.iter().flatten() {
            find_link(&Key::top("may-touch"), &arm.model, name).map_err(|fault| self.error(fault.message))?;
        }
        let derived = accelerations::derive(&mut draft, &arm, &to_derive);
        notes.extend(derived.map_err(|problem| self.error(problem))?);
        draft.tip = Some(self.tip.clone().unwrap_or_else(|| tip::tool_frame(&arm.model, &srdf, &draft)));
        if let Some(text) = srdf_text {
            check_pairs(&text, &arm)?;
            let adopted = home::adopt(&mut draft, &arm, &srdf, self.home.as_deref());
            notes.extend(adopted.map_err(|problem| CellError::new(text.path, problem))?);
            files.insert(draft.srdf.insert(format!("{name}.srdf")).clone(), text.xml.into());
        }
        let mut copies: BTreeMap<_, _> =
            files.iter().map(|(name, bytes)| (name.into(), bytes.clone())).collect();
        self.validate(&draft, &urdf_text.xml, &files, &Body::default())?;

        let mut body =
            Body::read(&urdf_text, &urdf, &arm.model, &Packages::around(&self.urdf, &self.package_path));
        notes.append(&mut body.gaps);
        draft.guards_body = body.has_a_shape;
        match body.has_a_shape.then(|| self.validate(&draft, &urdf_text.xml, &files, &body)) {
            Some(Ok(cell)) => {
                let pinned = cell.always_touching();
                let note = |links: &Vec<String>| {
                    format!("{} overlap in every pose, so they are NOT kept apart", links.join(" and "))
                };
                notes.extend(pinned.iter().map(note));
                draft.may_touch.extend(pinned);
            }
            Some(Err(error)) => {
                notes.push(format!("the body cannot be guarded: {}", error.message));
                draft.guards_body = false;
            }
            None => {}
        }
        if !draft.guards_body {
            notes.push("the cell has no [geometry], so its links are NOT kept from each other".into());
        } else if !body.unusable.is_empty() {
            notes.push("the cell is refused until each such mesh is mended, or its link is in `shapes` under [waive]".into());
        }

        copies.extend(body.files.into_iter().map(|(name, bytes)| (local_copy(&name), bytes)));
        copies.insert(format!("{name}.urdf").into(), urdf_text.xml.into());
        draft.wiring.notes.extend(notes);
        Ok(NewCell { toml: draft.to_string(), files: copies, notes: draft.wiring.notes })
    }

    /// `arm` for `arm.urdf`, `arm.xacro` and `arm.urdf.xacro`.
    fn name(&self) -> String {
        let stem = self.urdf.file_stem().unwrap_or_default().to_string_lossy();
        stem.strip_suffix(".urdf").unwrap_or(&stem).into()
    }

    fn error(&self, problem: impl Display) -> CellError {
        CellError::new(&self.urdf, problem)
    }

    /// The URDF and the SRDF.
    fn texts(&self) -> Result<(Text<'_>, Option<Text<'_>>), CellError> {
        if let Some(folder) = self.package_path.iter().find(|folder| !folder.is_dir()) {
            return Err(CellError::new(folder, "is no folder to find packages in"));
        }
        let read = |path| Text::read(path, &self.arguments, &self.package_path);
        let (urdf, srdf) = (read(&self.urdf)?, self.srdf.as_deref().map(read).transpose()?);
        // Xacro would pass over a misspelt argument, and describe another arm.
        let known: Vec<_> = srdf.iter().chain([&urdf]).flat_map(Text::arguments).collect();
        match self.arguments.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) => Err(self.error(format!("has no argument `{name}`; {}", suggest(name, known)))),
            None => Ok((urdf, srdf)),
        }
    }

    fn per_joint(&self, option: &str, given: &[JointValue], draft: &Draft) -> Result<JointValues, CellError> {
        let joints = draft.joint_names();
        let mut values = JointValues { named: vec![None; joints.len()], others: None };
        for JointValue { joint, value } in given {
            let slot = match joint {
                None => &mut values.others,
                Some(name) => {
                    let unknown = || {
                        self.error(format!(
                            "{option}: {name:?} is no supervised joint; {}",
                            suggest(name, joints.clone())
                        ))
                    };
                    &mut values.named[joints.iter().position(|joint| joint == name).ok_or_else(unknown)?]
                }
            };
            if slot.replace(*value).is_some() {
                return Err(
                    self.error(format!("{option} has two figures for one joint; write each as JOINT=NUMBER"))
                );
            }
        }
        Ok(values)
    }

    fn wiring(&self, joints: &[&str]) -> Result<Wiring, CellError> {
        let count = self.drives.nodes.len();
        if ![0, joints.len()].contains(&count) {
            return Err(self.error(format!(
                "--nodes gives {count} ids for the {} joints {}",
                joints.len(),
                joints.join(", ")
            )));
        }
        Wiring::new(&self.drives, joints)
    }

    /// The cell, as it would be once the user has waived what of its `body` cannot be used.
    fn validate(&self, draft: &Draft, urdf: &str, files: &Files, body: &Body) -> Result<Cell, CellError> {
        let document = Document { path: &self.urdf, text: &draft.to_string() };
        let mut fetch = |name: &str| files.get(name).cloned().ok_or("is not found".into());
        let cell = document.parse().and_then(|mut file: CellFile| {
            file.waive.shapes.extend(body.unusable.iter().cloned());
            build(document, &file, &self.urdf, (urdf, body.meshes.known.clone()), &mut fetch)
        });
        // The user has not seen the draft, so its line numbers would mean nothing to them.
        cell.map_err(|error| CellError { position: None, ..error })
    }
}

/// An SRDF of another arm, or with another prefix, would be passed over in silence.
fn check_pairs(srdf: &Text, arm: &Cell) -> Result<(), CellError> {
    let pairs = srdf.parse(disabled_collisions)?;
    let is_known = |pair: &[String; 2]| pair.iter().all(|link| arm.model.link(link).is_some());
    match pairs.first().filter(|_| !pairs.iter().any(is_known)) {
        Some([one, other]) => Err(CellError::new(
            srdf.path,
            format!("is of another arm: the URDF has none of its pairs of links, such as {one} and {other}"),
        )),
        None => Ok(()),
    }
}
