//! The arm's model and the bands of its check, from logs with measurements.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use armwarden_config::{Cell, LearnedJoint, LearnedModel, Residual, ToText};
use armwarden_dynamics::identify::Parameters;
use armwarden_fitting::model::{Identification, Seen};
use armwarden_supervisor::model_check::{Reading, is_gap};
use rayon::prelude::*;
use serde::Serialize;

use super::{open, require_healthy};
use crate::output::{progress, table};

/// A log is taken in pieces of at most this many readings, so that its length costs no memory.
const PIECE: usize = 30_000;

#[derive(Serialize)]
pub struct Report {
    file: String,
    seconds: f64,
    checked: String,
    /// What the tool's body weighs more than is stated, in kg, and twice the standard deviation of that; None if the motion does not tell.
    payload_kg: Option<[f64; 2]>,
    /// What is done so that a model that is lighter than the stated arm loosens no limit.
    held_back: Option<String>,
    joints: Vec<JointReport>,
}

#[derive(Serialize)]
struct JointReport {
    name: String,
    #[serde(flatten)]
    learned: LearnedJoint,
    /// The effort's residual on motion that the fit had not seen.
    held_out_rms: Option<f64>,
    /// What the motion was too poor to tell.
    untold: Vec<&'static str>,
}

/// `cell` with the model of these logs, which is to be stored as `file`; None if they have no measurements.
pub fn learn(cell: &Cell, logs: &[PathBuf], file: &Path, accepted: bool) -> Result<Option<(Cell, Report)>> {
    let stated = cell.clone().with_model(None, file)?;
    let survey = over_pieces(&stated, logs, Identification::of, Identification::and)?;
    if survey.is_empty() {
        return Ok(None);
    }
    let draft = survey.draft(&stated, true)?;
    let drafted = stated.clone().with_model(Some(draft.model.to_text()), file)?;
    let model = draft.finish(&stated, &over_pieces(&drafted, logs, Seen::of, Seen::and)?);
    let model = LearnedModel { accepted, ..model };
    let learned = stated.with_model(Some(model.to_text()), file)?;

    let (held_out, fit) = (draft.held_out_rms(), draft.fit.as_ref());
    let joint = |(j, learned): (usize, LearnedJoint)| JointReport {
        name: cell.joints[j].name.clone(),
        learned,
        held_out_rms: held_out.map(|rms| rms[j]),
        untold: draft.untold.get(j).cloned().unwrap_or_default(),
    };
    let tool = cell.stated_model.driven_bodies().find(|body| Some(body.joint) == cell.tool.joint());
    let tool = tool.zip(fit).filter(|(body, fit)| fit.doubts[body.joint].mass > 0.0);
    let report = Report {
        file: file.display().to_string(),
        seconds: model.seconds,
        checked: learned.model_note(),
        payload_kg: tool.map(|(body, fit)| {
            [fit.parameters[body.joint].mass - body.mass, 2.0 * fit.doubts[body.joint].mass]
        }),
        held_back: learned.held_back(),
        joints: model.joints.into_iter().enumerate().map(joint).collect(),
    };
    Ok(Some((learned, report)))
}

/// What `of` makes of each stretch of readings without a gap, joined in order.
fn over_pieces<T: Default + Send>(
    cell: &Cell,
    logs: &[PathBuf],
    of: fn(&Cell, &[Reading]) -> T,
    and: fn(T, T) -> T,
) -> Result<T> {
    let bar = progress(logs.len() as u64, "logs");
    let read = |path: &PathBuf| {
        let (mut log, mut piece, mut total) =
            (open(cell, path)?.with_readings(), Vec::<Reading>::new(), T::default());
        while let Some(row) = log.next().transpose()? {
            require_healthy(cell, path, &row)?;
            if row.sample.position.is_none() {
                break;
            }
            let efforts = cell.joints.iter().zip(row.sample.effort.unwrap_or_default());
            if let Some((joint, effort)) =
                efforts.into_iter().find(|(joint, effort)| effort.abs() > 3.0 * joint.effort)
            {
                let (file, line, name, unit) =
                    (path.display(), row.sample.line, &joint.name, joint.effort_unit());
                bail!(
                    "{file}:{line}: {name} has an effort of {effort:e} {unit}, far past its limit; learn only from healthy runs, in SI units"
                );
            }
            for (_, reading) in log.take_readings() {
                let follows = |next: Reading| {
                    piece
                        .last_chunk()
                        .is_none_or(|[before, last]| !is_gap(next.t - last.t, last.t - before.t))
                };
                if !reading.is_some_and(follows) || piece.len() == PIECE {
                    total = and(total, of(cell, &std::mem::take(&mut piece)));
                }
                piece.extend(reading);
            }
        }
        ensure!(
            !log.has_a_mismatch(),
            "{}: the model check stopped this run; learn only from healthy runs",
            path.display()
        );
        bar.inc(1);
        Ok(and(total, of(cell, &piece)))
    };
    Ok(logs.par_iter().map(read).collect::<Result<Vec<T>>>()?.into_iter().fold(T::default(), and))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Wrote {}: {}.\n", self.file, self.checked)?;
        let figure = |value: Option<f64>| {
            value.map_or("-".into(), |value| format!("{value:.*}", if value.abs() < 10.0 { 2 } else { 0 }))
        };
        let row = |JointReport { name, learned, held_out_rms, .. }: &JointReport| {
            let body = |value: fn(Parameters) -> f64| figure(learned.body.map(value));
            let band = |residual| learned.bands.get(&residual).map(|band| band.moving);
            [
                name.clone(),
                body(|it| it.coulomb_friction),
                body(|it| it.viscous_friction),
                body(|it| it.rotor_inertia),
                figure(*held_out_rms),
                figure(band(Residual::EffortStep)),
                figure(band(Residual::Jump).map(|rad| 1e3 * rad)),
                figure(band(Residual::Position).map(|_| 1e3 * learned.lag)),
            ]
        };
        let heads = [
            "joint",
            "dry friction",
            "viscous",
            "rotor",
            "held-out RMS",
            "effort band",
            "jump band, mrad",
            "lag, ms",
        ];
        writeln!(f, "{}", table(heads, self.joints.iter().map(row)))?;
        if let Some([mass, doubt]) = self.payload_kg {
            writeln!(f, "The tool weighs {mass:+.1} ± {doubt:.1} kg against what the cell states.")?;
        }
        if let Some(words) = &self.held_back {
            writeln!(f, "{words}")?;
        }
        let mut poor = BTreeMap::<_, Vec<_>>::new();
        for JointReport { name, untold, .. } in &self.joints {
            untold.iter().for_each(|what| poor.entry(what).or_default().push(name.as_str()));
        }
        poor.iter().try_for_each(|(what, joints)| {
            writeln!(f, "The motion was too poor to tell the {what} of {}.", joints.join(", "))
        })
    }
}
