//! `cell.toml` as it is written. Whether its values make sense is a later pass.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use armwarden_canbridge::family::DriveMode;
use armwarden_supervisor::settings::PlannerInput;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::Release;
use crate::error::{CellError, suggest};
use crate::key::{Fault, Key};
use crate::safeguards::{InputTable, OutputTable, TrackerTable};

/// The version of the file format that this release reads and writes.
pub(crate) const FORMAT: i64 = 1;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct CellFile {
    #[serde(rename = "format")]
    _format: i64,
    pub name: String,
    pub cycle_ms: Option<f64>,
    pub robot: RobotTable,
    pub payload: Option<PayloadTable>,
    #[serde(default)]
    pub locked: BTreeMap<String, f64>,
    #[serde(default)]
    pub joint: Vec<JointTable>,
    #[serde(default)]
    pub guard: GuardTable,
    #[serde(default)]
    pub planner: PlannerTable,
    #[serde(default)]
    pub drives: DrivesTable,
    #[serde(default)]
    pub network: NetworkTable,
    #[serde(default)]
    pub monitors: MonitorsTable,
    pub geometry: Option<GeometryTable>,
    #[serde(default)]
    pub shape: Vec<ShapeTable>,
    #[serde(default)]
    pub zone: Vec<ZoneTable>,
    #[serde(default)]
    pub part: Vec<PartTable>,
    #[serde(default)]
    pub accessory: Vec<AccessoryTable>,
    #[serde(default)]
    pub input: Vec<InputTable>,
    #[serde(default)]
    pub output: Vec<OutputTable>,
    pub tracker: Option<TrackerTable>,
    #[serde(default)]
    pub profile: BTreeMap<String, ProfileTable>,
    #[serde(default)]
    pub waive: WaiveTable,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, serde::Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a [waive] table")]
pub(crate) struct WaiveTable {
    /// Links and parts.
    pub shapes: BTreeSet<String>,
    pub payload_shape: bool,
    pub model_check: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [robot] table")]
pub(crate) struct RobotTable {
    pub urdf: String,
    pub tip: Option<String>,
    #[serde(default)]
    pub kinematic_only: bool,
    pub base_xyz: Option<Vec<f64>>,
    pub base_rpy: Option<Vec<f64>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [payload] table")]
pub(crate) struct PayloadTable {
    pub link: Option<String>,
    pub mass: f64,
    pub centre: Vec<f64>,
    /// ixx, ixy, ixz, iyy, iyz, izz, as a URDF lists them.
    pub inertia: Option<Vec<f64>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[part]] table")]
pub(crate) struct PartTable {
    pub name: String,
    pub mass: f64,
    pub centre: Vec<f64>,
    pub inertia: Option<Vec<f64>>,
    pub shape: Option<ShapeTable>,
    pub pick: Vec<Vec<f64>>,
    pub place: Vec<Vec<f64>>,
    pub reach: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of stiffnesses")]
pub(crate) struct ElasticTable {
    pub modulus: Option<f64>,
    pub section: Option<f64>,
    pub length: Option<f64>,
    pub gear: Option<f64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [[joint]] table")]
pub(crate) struct JointTable {
    pub name: String,
    pub rotor_inertia: Option<f64>,
    pub coulomb_friction: Option<f64>,
    pub viscous_friction: Option<f64>,
    pub effort: Option<f64>,
    pub home: Option<f64>,
    pub elastic: Option<ElasticTable>,
    #[serde(default)]
    pub job: LimitsTable,
    #[serde(default)]
    pub hard: LimitsTable,
    #[serde(default)]
    pub drive: DriveTable,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of limits")]
pub(crate) struct LimitsTable {
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    pub speed: Option<f64>,
    pub acceleration: Option<f64>,
    pub jerk: Option<f64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table of drive settings")]
pub(crate) struct DriveTable {
    pub node: Option<i64>,
    pub counts_per_turn: Option<f64>,
    pub counts_per_metre: Option<f64>,
    pub zero_counts: Option<i64>,
    pub rated_effort: Option<f64>,
    pub lag_ms: Option<f64>,
    pub following_error: Option<f64>,
    pub position_uncertainty: Option<f64>,
    pub brake_time_ms: Option<f64>,
    pub speed_unit: Option<f64>,
    pub acceleration_unit: Option<f64>,
    pub counts_per_motor_turn: Option<f64>,
    pub device: Option<String>,
    pub profile: Option<String>,
    pub stops_by_itself: Option<bool>,
    pub reply_id: Option<i64>,
    pub ranges: Option<Vec<f64>>,
    #[serde(default)]
    pub reversed: bool,
    pub kp: Option<f64>,
    pub kd: Option<f64>,
    #[serde(default)]
    pub confirmed: bool,
    /// The values that `commission` has measured, by their keys.
    #[serde(default)]
    pub measured: BTreeMap<String, f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "an [[accessory]] table")]
pub(crate) struct AccessoryTable {
    pub name: String,
    pub node: i64,
    pub release: Option<Release>,
    #[serde(default)]
    pub outputs: Vec<i64>,
    pub grip_mask: Option<i64>,
    pub grip_value: Option<i64>,
    #[serde(default)]
    pub allow_writes: Vec<String>,
    pub reply_id: Option<i64>,
    pub ranges: Option<Vec<f64>>,
    pub grip_effort: Option<f64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [guard] table")]
pub(crate) struct GuardTable {
    pub alarm_after: Option<i64>,
    pub stop_after: Option<i64>,
    pub window: Option<i64>,
    pub window_violations: Option<i64>,
    pub hold_deviation: Option<f64>,
    pub effort_margin: Option<f64>,
    pub ringing: Option<f64>,
    pub damping: Option<f64>,
    pub ramp_time_ms: Option<f64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [planner] table")]
pub(crate) struct PlannerTable {
    pub bus: Option<String>,
    #[serde(default)]
    pub input: PlannerInput,
    pub tolerance: Option<f64>,
    #[serde(default)]
    pub trajectories: bool,
    pub synchronised: Option<bool>,
    pub buffer_ms: Option<f64>,
    pub jitter_ms: Option<f64>,
    pub silence_ms: Option<f64>,
    pub approach_speed: Option<f64>,
    pub gains: Option<Vec<f64>>,
    #[serde(default)]
    pub allow_writes: Vec<String>,
    #[serde(default)]
    pub pdo: BTreeMap<String, PdoTable>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a PDO's transmission and mapping")]
pub(crate) struct PdoTable {
    pub transmission: Option<i64>,
    pub mapping: Vec<i64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [drives] table")]
pub(crate) struct DrivesTable {
    pub bus: Option<String>,
    pub ring: Option<String>,
    pub standby: Option<bool>,
    pub bitrate: Option<i64>,
    pub supervisor_node: Option<i64>,
    pub watchdog_ms: Option<f64>,
    pub feedback_timeout_ms: Option<f64>,
    pub torque: Option<bool>,
    pub mode: Option<String>,
    #[serde(default)]
    pub feed_forward: bool,
    #[serde(default)]
    pub fd: bool,
    pub on_exit: Option<OnExit>,
    #[serde(default)]
    pub pinned: Vec<PinTable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum OnExit {
    Hold,
    TimeOut,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a [profile.NAME] table")]
pub(crate) struct ProfileTable {
    pub vendor_id: Option<u32>,
    pub vendor_name: Option<String>,
    pub speed_unit: Option<f64>,
    pub acceleration_unit: Option<f64>,
    pub lacks_stop_options: bool,
    pub holds_after_quick_stop: bool,
    pub disables_without_master: bool,
    pub needs_sync_period: bool,
    pub expected: Vec<ExpectedTable>,
    pub ready: Option<ExpectedTable>,
    pub pinned: Vec<PinTable>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object and its value")]
pub(crate) struct ExpectedTable {
    pub object: String,
    pub value: i64,
    pub mask: Option<u32>,
    pub mode: Option<DriveMode>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object, its bytes and its value")]
pub(crate) struct PinTable {
    pub node: Option<i64>,
    pub object: String,
    pub bytes: i64,
    pub value: i64,
    pub mode: Option<DriveMode>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [network] table")]
pub(crate) struct NetworkTable {
    pub watch: Option<bool>,
    #[serde(default)]
    pub interfaces: Vec<String>,
    pub block: Option<bool>,
    #[serde(default)]
    pub protect: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a [monitors] table")]
pub(crate) struct MonitorsTable {
    pub stop: Vec<String>,
    pub modbus_ports: Option<Vec<i64>>,
    pub names: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [geometry] table")]
pub(crate) struct GeometryTable {
    pub self_collision: Option<bool>,
    pub srdf: Option<String>,
    #[serde(default)]
    pub may_touch: Vec<Vec<String>>,
    pub tool_speed: Option<f64>,
    pub elbow: Option<String>,
    pub elbow_speed: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[shape]] table")]
pub(crate) struct ShapeTable {
    pub link: Option<String>,
    #[serde(rename = "box")]
    pub cuboid: Option<Vec<f64>>,
    pub radius: Option<f64>,
    pub length: Option<f64>,
    pub xyz: Option<Vec<f64>>,
    pub rpy: Option<Vec<f64>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[zone]] table")]
pub(crate) struct ZoneTable {
    pub name: String,
    pub keep: Option<Keep>,
    pub speed: Option<f64>,
    #[serde(default)]
    pub ignore: Vec<String>,
    #[serde(rename = "box")]
    pub cuboid: Option<Vec<f64>>,
    pub radius: Option<f64>,
    pub length: Option<f64>,
    #[serde(default)]
    pub plane: bool,
    pub xyz: Option<Vec<f64>>,
    pub rpy: Option<Vec<f64>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Keep {
    Out,
    In,
}

/// A `cell.toml` and the path that errors call it by.
#[derive(Clone, Copy)]
pub(crate) struct Document<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl Document<'_> {
    /// Reads the format first, because a newer one may have keys that this release does not know.
    pub fn parse(self) -> Result<CellFile, CellError> {
        #[derive(Deserialize)]
        struct Header {
            format: Option<i64>,
        }
        let problem = match self.deserialize::<Header>()?.format {
            Some(FORMAT) => return self.deserialize(),
            Some(newer) if newer > FORMAT => {
                format!(
                    "format {newer} is newer than this Armwarden, which reads format {FORMAT}; upgrade it"
                )
            }
            _ => format!("a cell starts with `format = {FORMAT}`; `armwarden init` writes one"),
        };
        Err(self.locate(Key::top("format").fault(problem)))
    }

    /// Gives a fault its file, line and column.
    pub fn locate(self, fault: Fault) -> CellError {
        let table = DeTable::parse(self.text).ok();
        let offset = table.and_then(|table| fault.key.offset_in(&DeValue::Table(table.into_inner())));
        CellError::new(self.path, fault.message).at(self.text, offset)
    }

    fn deserialize<T: DeserializeOwned>(self) -> Result<T, CellError> {
        toml::from_str(self.text).map_err(|error| {
            let offset = error.span().map(|span| span.start);
            CellError::new(self.path, reword(error.message())).at(self.text, offset)
        })
    }
}

/// Puts serde's complaints in the user's terms.
fn reword(message: &str) -> String {
    let unknown = message.strip_prefix("unknown field `").and_then(|rest| rest.rsplit_once("`, expected "));
    if let Some((key, quoted_keys)) = unknown {
        return format!("unknown key `{key}`; {}", suggest(key, quoted_keys.split('`').skip(1).step_by(2)));
    }
    message
        .replace("missing field", "add the missing key")
        .replace("expected f64", "expected a number")
        .replace("expected i64", "expected a whole number")
}
