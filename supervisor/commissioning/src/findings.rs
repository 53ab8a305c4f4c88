//! What was measured, and how it goes into `cell.toml`.

use std::f64::consts::TAU;

use anyhow::{Context, Result};
use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Cell, default_resolution, resolution_key};
use armwarden_dynamics::JointKind;
use serde::Serialize;
use toml_edit::{DocumentMut, InlineTable, Item, TableLike, Value};

use crate::arm::Arm;
use crate::response::Response;
use crate::scale::Scale;
use crate::stops::Stops;

/// The following error is at least this many times the sag, and the error that a slow move showed.
const ERROR_FACTOR: f64 = 4.0;

/// Of each joint that was measured.
#[derive(Clone, Debug, Serialize)]
pub struct Findings {
    /// In the order in which they were.
    pub joints: Vec<JointFindings>,
}

/// What was measured of one joint.
#[derive(Clone, Debug, Serialize)]
pub struct JointFindings {
    /// Its name.
    pub joint: String,
    /// The keys of its `drive`, each with its measured value.
    #[serde(serialize_with = "as_map")]
    pub settings: Vec<(&'static str, f64)>,
    /// What the operator has said of a brake that the cell did not state.
    pub brake_time_ms: Option<f64>,
    /// The most that it sank as its brake closed or opened, in rad or m.
    pub sag: f64,
    /// How hard its last quick stop was, in rad/s² or m/s². None if its stops were not tried.
    pub quick_stop: Option<f64>,
    /// Why it cannot be counted on to stop by itself, if it cannot.
    pub problem: Option<String>,
}

fn as_map<S: serde::Serializer>(settings: &[(&str, f64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(settings.iter().copied())
}

/// `value` to so many significant `digits`.
fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.0$e}", digits - 1).parse().unwrap_or(value)
}

impl JointFindings {
    pub(crate) fn new(
        cell: &Cell,
        arm: &Arm,
        scale: &Scale,
        response: &Response,
        stops: Option<Stops>,
    ) -> Result<Self> {
        let (j, believed) = (scale.joint, &arm.cell.joints[scale.joint].drive);
        let (joint, turn) =
            (&cell.joints[j], if cell.joints[j].kind == JointKind::Revolute { TAU } else { 1.0 });
        // A scale from a data sheet is better than any reading, but the default is from none.
        let stated = Some(joint.drive.counts_per_unit)
            .filter(|it| (it * turn).round() != default_resolution(joint.kind));
        let fit = stated
            .and_then(|it| scale.fit_with(it).or(scale.fit_with(-it)))
            .map_or_else(|| scale.fit(joint), Ok)?;
        let in_si = |counts: f64| counts / fit.counts_per_unit.abs();
        let error = rounded(ERROR_FACTOR * in_si(response.error.max(arm.sag[j])), 2);
        let mut settings = vec![
            (resolution_key(joint.kind), rounded(fit.counts_per_unit * turn, 10)),
            ("zero-counts", arm.home[j].wrapping_add(fit.zero.round() as i64 as i32).into()),
            ("position-uncertainty", rounded(1.05 * fit.uncertainty, 2)),
            ("speed-unit", rounded(believed.speed_unit, 6)),
        ];
        settings.extend(
            stops
                .as_ref()
                .and_then(|it| it.acceleration_unit)
                .map(|it| ("acceleration-unit", rounded(it, 4))),
        );
        // The moves are made in a position mode, and say nothing of how a drive follows speeds or torques.
        if matches!(cell.drives.mode, DriveMode::Csp | DriveMode::Ip) {
            settings.push(("lag-ms", (1e4 * response.lag).round() / 10.0));
            settings.push(("following-error", error.max(joint.drive.following_error)));
        }
        Ok(Self {
            joint: joint.name.clone(),
            settings,
            brake_time_ms: believed
                .brake_time
                .filter(|_| joint.drive.brake_time.is_none())
                .map(|it| 1e3 * it.as_secs_f64()),
            sag: in_si(arm.sag[j]),
            quick_stop: stops.as_ref().map(|it| in_si(it.deceleration)),
            problem: stops.and_then(|it| it.problem),
        })
    }

    fn write(&self, drive: &mut dyn TableLike) {
        let mut measured = InlineTable::new();
        for &(key, number) in &self.settings {
            let value = if key == "zero-counts" { Value::from(number as i64) } else { number.into() };
            measured.insert(key, value.clone());
            set(drive, key, value);
        }
        self.brake_time_ms.into_iter().for_each(|ms| set(drive, "brake-time-ms", rounded(ms, 6).into()));
        if let Some(deceleration) = self.quick_stop {
            measured.insert("quick-stop", rounded(deceleration, 3).into());
            set(drive, "stops-by-itself", self.problem.is_none().into());
        }
        set(drive, "confirmed", true.into());
        set(drive, "measured", measured.into());
    }
}

/// Keeps any comment behind the old value.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => _ = table.insert(key, Item::Value(value)),
    }
}

impl Findings {
    /// Whether every drive that was tried stops as the guard counts on.
    pub fn are_sound(&self) -> bool {
        self.joints.iter().all(|joint| joint.problem.is_none())
    }

    /// The text of a cell.toml with these findings in it. All else stays as it is written.
    pub fn written_into(&self, toml: &str) -> Result<String> {
        let mut document: DocumentMut = toml.parse()?;
        for findings in &self.joints {
            let is_it = |table: &&mut dyn TableLike| {
                table.get("name").and_then(Item::as_str) == Some(&findings.joint)
            };
            let joint = joint_tables(&mut document)
                .into_iter()
                .find(is_it)
                .context("a joint is no longer in the cell")?;
            let drive = joint.entry("drive").or_insert(Item::Value(InlineTable::new().into()));
            findings.write(drive.as_table_like_mut().context("a joint's `drive` is no table")?);
            drive.as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
        }
        Ok(document.to_string())
    }
}

/// TOML has two ways to write a list of tables.
fn joint_tables(document: &mut DocumentMut) -> Vec<&mut dyn TableLike> {
    match document.get_mut("joint") {
        Some(Item::ArrayOfTables(tables)) => tables.iter_mut().map(|it| it as &mut dyn TableLike).collect(),
        Some(Item::Value(Value::Array(values))) => values
            .iter_mut()
            .filter_map(Value::as_inline_table_mut)
            .map(|it| it as &mut dyn TableLike)
            .collect(),
        _ => Vec::new(),
    }
}
