//! From a parsed `cell.toml` and its URDF to a validated [`Cell`].

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use armwarden_dynamics::{Assembly, Body, JointSetup, Model, Payload, Urdf};
use armwarden_supervisor::CellSettings;
use nalgebra::Matrix3;

use crate::accessories::accessories;
use crate::drives::{check_dynamics, devices};
use crate::elastic::stiffness;
use crate::error::CellError;
use crate::fingerprint::fingerprint;
use crate::geometry::{Fetch, find_link, geometry, shapes};
use crate::joint::{find, joints};
use crate::key::{ANY, Fault, Key, NOT_NEGATIVE};
use crate::meshes::{Mesh, Meshes};
use crate::parts::parts;
use crate::profiles::{apply, makes};
use crate::safeguards::safeguards;
use crate::schema::{CellFile, Document, PayloadTable};
use crate::settings::Settings;
use crate::{Cell, Source};

/// The mass (kg) that exporters and templates give a link whose mass nobody knows.
const PLACEHOLDER_MASS: f64 = 0.01;

pub(crate) fn parse_urdf(path: &Path, text: &str) -> Result<Urdf, CellError> {
    Urdf::parse(text).map_err(|error| CellError::new(path, error))
}

/// Validates `file`, which was parsed from `document`, together with the text of its URDF and the meshes that need
/// not be read again.
pub(crate) fn build(
    document: Document,
    file: &CellFile,
    urdf_path: &Path,
    (urdf, meshes): (&str, Vec<Mesh>),
    fetch: Fetch,
) -> Result<Cell, CellError> {
    let source = Source { toml: document.text.into(), urdf: urdf.into(), meshes, ..Source::default() };
    cell(file, &parse_urdf(urdf_path, urdf)?, source, fetch).map_err(|fault| document.locate(fault))
}

fn cell(file: &CellFile, urdf: &Urdf, source: Source, fetch: Fetch) -> Result<Cell, Fault> {
    let name = Key::top("name").name(&file.name)?;
    let settings = Settings::new(file)?;
    let mut files = BTreeMap::new();
    let devices = devices(file, &mut keeping(&mut *fetch, &mut files))?;
    let makes = makes(file, &devices, &settings)?;
    let mut joints = joints(file, urdf, &settings, &makes)?;

    // The arm is judged without its payload, whose mass would hide a link that has none.
    let (at, robot) = (Key::top("robot"), &file.robot);
    let mut assembly = assembly(file, urdf)?;
    let arm = Model::new(urdf, &assembly).map_err(|error| at.fault(error))?;
    if !robot.kinematic_only
        && let Some(doubt) = doubt_about_inertias(&arm, &assembly)
    {
        return Err(at.key("urdf").fault(format!(
            "{doubt}, so torques cannot be checked; give each link its real <inertial>, or check motion alone \
             with `kinematic-only = true` under [robot] (--kinematic-only for `init`)"
        )));
    }
    let tip = robot.tip.as_deref().unwrap_or(arm.deepest_link()).to_owned();
    let tool = find_link(&at.key("tip"), &arm, &tip)?;
    if let Some(PayloadTable { link: name, mass, centre, inertia }) = &file.payload {
        let at = Key::top("payload");
        let name = name.as_deref().unwrap_or(&tip);
        find_link(&at.key("link"), &arm, name)?;
        assembly.payload = Some(payload(&at, name, *mass, centre, inertia.as_deref())?);
    }
    for (index, (joint, table)) in joints.iter_mut().zip(&file.joint).enumerate() {
        let at = Key::top("joint").key(index).key("elastic");
        if let Some(table) = &table.elastic {
            if !joint.effort.is_finite() {
                return Err(at.fault("an elastic joint needs an `effort` limit, which bounds its sag"));
            }
            joint.stiffness = stiffness(&at, table, &arm, index, tool)?;
        }
    }
    let model = Model::new(urdf, &assembly).map_err(|error| Key::top("payload").fault(error))?;

    let Settings { cycle, guard, planner, mut drives, network, .. } = settings;
    apply(&makes, &joints, &mut drives)?;
    let mut cell = Cell {
        name,
        source,
        stated_model: model.clone(),
        settings: CellSettings {
            parts: parts(file, &model, &tip)?,
            model,
            heavier_model: None,
            tool,
            kinematic_only: robot.kinematic_only,
            cycle,
            joints,
            accessories: Vec::new(),
            guard,
            planner,
            drives,
            geometry: None,
            safeguards: Default::default(),
            job: None,
            learned: None,
        },
        tip,
        payload: assembly.payload.clone(),
        devices,
        network,
        monitors: crate::monitors::monitors(&file.monitors)?,
        locked: assembly.locked.clone(),
        waive: file.waive.clone(),
        gaps: Vec::new(),
        guesses: Vec::new(),
        provenance: Vec::new(),
        loosening: None,
        stated_fingerprint: String::new(),
        fingerprint: String::new(),
    };
    let mut meshes = Meshes { known: std::mem::take(&mut cell.source.meshes), bytes: 0 };
    let (shapes, left_out) = shapes(file, &cell, &mut meshes, fetch)?;
    check_dynamics(&cell)?;
    cell.accessories = accessories(file, &cell)?;
    cell.safeguards = safeguards(file, &cell)?;
    cell.geometry = geometry(file, &cell, &shapes, &mut keeping(&mut *fetch, &mut files))?.map(Arc::new);
    (cell.source.files, cell.source.meshes) = (files, meshes.known);
    cell.gaps = crate::waivers::gaps(file, urdf, &cell, &left_out)?;
    cell.provenance = crate::measured::provenance(file, &cell);
    cell.guesses = crate::guesses::guesses(file, &cell, &makes);
    Ok(Cell { stated_fingerprint: fingerprint(&cell, &assembly, settings.ramp_time), ..cell }.fingerprinted())
}

/// A `fetch` that keeps a copy of each file in `kept`.
fn keeping(
    mut fetch: impl FnMut(&str) -> Result<Vec<u8>, String>,
    kept: &mut BTreeMap<String, Vec<u8>>,
) -> impl FnMut(&str) -> Result<Vec<u8>, String> {
    move |name| fetch(name).inspect(|bytes| _ = kept.insert(name.to_owned(), bytes.clone()))
}

/// The arm as it is installed, without its payload.
fn assembly(file: &CellFile, urdf: &Urdf) -> Result<Assembly, Fault> {
    let mut joints = Vec::new();
    for (index, table) in file.joint.iter().enumerate() {
        let at = Key::top("joint").key(index);
        let stated = find(urdf, &table.name).map_err(|problem| at.fault(problem))?;
        let amount =
            |key, value: Option<f64>, default| at.key(key).within(value.unwrap_or(default), NOT_NEGATIVE);
        joints.push(JointSetup {
            name: table.name.clone(),
            rotor_inertia: amount("rotor-inertia", table.rotor_inertia, 0.0)?,
            coulomb_friction: amount("coulomb-friction", table.coulomb_friction, stated.friction)?,
            viscous_friction: amount("viscous-friction", table.viscous_friction, stated.damping)?,
        });
    }
    let base =
        Key::top("robot").pose("base-", file.robot.base_xyz.as_deref(), file.robot.base_rpy.as_deref())?;
    Ok(Assembly { joints, locked: locked(file, urdf)?, base, payload: None })
}

/// Every moving joint that is not supervised, with its position. A mimic joint follows its leader all the same.
fn locked(file: &CellFile, urdf: &Urdf) -> Result<Vec<(String, f64)>, Fault> {
    let at = Key::top("locked");
    let is_supervised = |name: &str| file.joint.iter().any(|table| table.name == name);
    for name in file.locked.keys() {
        find(urdf, name).map_err(|problem| at.key(name).fault(problem))?;
        if is_supervised(name) {
            return Err(at.key(name).fault(format!("{name} is both locked and a [[joint]]; remove one")));
        }
    }
    let others = urdf.moving_joints().iter().filter(|joint| !is_supervised(&joint.name));
    others
        .map(|joint| {
            let position = file.locked.get(&joint.name).copied().unwrap_or(0.0);
            let range =
                joint.range.filter(|_| joint.mimics.is_none()).map_or(ANY, |(lower, upper)| lower..=upper);
            let reason = "a joint without a [[joint]] table stands where [locked] says, or at 0";
            let position =
                at.key(&joint.name).within(position, range).map_err(|fault| fault.because(reason))?;
            Ok((joint.name.clone(), position))
        })
        .collect()
}

pub(crate) fn payload(
    at: &Key,
    link: &str,
    mass: f64,
    centre: &[f64],
    inertia: Option<&[f64]>,
) -> Result<Payload, Fault> {
    let [xx, xy, xz, yy, yz, zz] = at.key("inertia").numbers(inertia)?;
    at.key("inertia")
        .within(xx.min(yy).min(zz), NOT_NEGATIVE)
        .map_err(|fault| fault.because("ixx, iyy and izz are never negative"))?;
    Ok(Payload {
        link: link.into(),
        mass: at.key("mass").within(mass, NOT_NEGATIVE)?,
        centre: at.key("centre").numbers(Some(centre))?.into(),
        inertia: Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz),
    })
}

/// Why the driven bodies cannot be a real arm's, if they cannot.
fn doubt_about_inertias(arm: &Model, assembly: &Assembly) -> Option<String> {
    let bodies: Vec<_> = arm.driven_bodies().collect();
    // A gimbal is written as two joints at one point, with an empty link between them.
    let is_gimbal = |body: &Body| {
        arm.bodies()
            .iter()
            .any(|next| next.parent == Some(body.joint) && next.placement.translation.vector.norm() < 1e-9)
    };
    let massless = bodies.iter().filter(|body| body.mass == 0.0 && !is_gimbal(body));
    let massless: Vec<_> = massless.map(|body| assembly.joints[body.joint].name.as_str()).collect();
    if !massless.is_empty() {
        return Some(format!(
            "the URDF gives no mass to the links that these joints move: {}",
            massless.join(", ")
        ));
    }

    // Merging the links of a body rounds its sums.
    let near = |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.abs();
    let tiny = bodies.iter().filter(|body| body.mass > 0.0 && body.mass < PLACEHOLDER_MASS * 1.001).count();
    let first = bodies.first()?;
    let is_copy =
        |body: &&Body| near(body.mass, first.mass) && near(body.inertia.trace(), first.inertia.trace());
    if 2 * tiny > bodies.len() {
        Some(format!("the URDF's masses are placeholders ({tiny} links of {PLACEHOLDER_MASS} kg or less)"))
    } else if bodies.len() >= 3 && bodies.iter().all(is_copy) {
        Some(format!(
            "the URDF's masses are placeholders (each link has {} kg and the same inertia)",
            first.mass
        ))
    } else {
        None
    }
}
