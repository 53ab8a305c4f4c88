//! The `joint_limits.yaml` of MoveIt and ros2_control, and that of OpenArm and Franka.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use crate::error::CellError;
use crate::key::{ANY, Key, POSITIVE};
use crate::schema::LimitsTable;

/// What the file says about one joint.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Planned {
    pub limits: LimitsTable,
    pub effort: Option<f64>,
    /// The line and column at which its entry starts.
    pub position: Option<(usize, usize)>,
}

/// Reads the limits that are switched on, by joint.
///
/// The default scaling factors are not applied, because any request may raise them to 1.
pub(crate) fn parse(path: &Path, text: &str) -> Result<BTreeMap<String, Planned>, CellError> {
    let options = || {
        serde_saphyr::options! {
            // Universal Robots' files say `!degrees 180`.
            angle_conversions: true,
            coerce_quoted_scalars: true,
            non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
            with_snippet: false,
        }
    };
    let explain =
        |error: serde_saphyr::Error| CellError::new(path, error.render_with_formatter(&UserMessageFormatter));
    let Sections { mut sections, has_limit } =
        serde_saphyr::from_str_with_options(text, options()).map_err(explain)?;
    if sections.is_empty() && has_limit {
        sections.push(serde_saphyr::from_str_with_options(text, options()).map_err(explain)?);
    }
    let [section] = <[Section; 1]>::try_from(sections).map_err(|sections| {
        let count = sections.len();
        CellError::new(path, format!("found {count} `joint_limits:` sections; give a file with exactly one"))
    })?;
    let planned = |(joint, entry): (String, Spanned<Option<Entry>>)| {
        let position = Some((entry.referenced.line() as usize, entry.referenced.column() as usize));
        match entry.value.unwrap_or_default().planned() {
            Ok(planned) => Ok((joint, Planned { position, ..planned })),
            Err(problem) => {
                Err(CellError { position, ..CellError::new(path, format!("{joint}: {problem}")) })
            }
        }
    };
    section.into_iter().map(planned).collect()
}

type Section = BTreeMap<String, Spanned<Option<Entry>>>;

/// One joint's keys. Other tools keep theirs here too, so unknown ones are ignored.
#[derive(Default, Deserialize)]
#[serde(expecting = "a joint's limits")]
struct Entry {
    has_position_limits: Option<bool>,
    min_position: Option<f64>,
    max_position: Option<f64>,
    has_velocity_limits: Option<bool>,
    max_velocity: Option<f64>,
    has_acceleration_limits: Option<bool>,
    max_acceleration: Option<f64>,
    has_deceleration_limits: Option<bool>,
    /// Pilz's planner has it below zero.
    max_deceleration: Option<f64>,
    has_jerk_limits: Option<bool>,
    /// How the KUKA support packages spell it.
    has_jerk: Option<bool>,
    max_jerk: Option<f64>,
    has_effort_limits: Option<bool>,
    max_effort: Option<f64>,
    limit: Option<Limit>,
}

/// What OpenArm and Franka have instead: the attributes of a URDF's `<limit>`, for joints at the top of the file.
#[derive(Default, Deserialize)]
#[serde(expecting = "a joint's `lower`, `upper`, `velocity` and `effort`")]
struct Limit {
    lower: Option<f64>,
    upper: Option<f64>,
    velocity: Option<f64>,
    acceleration: Option<f64>,
    jerk: Option<f64>,
    effort: Option<f64>,
}

impl Entry {
    fn planned(self) -> Result<Planned, String> {
        // A value counts unless its flag is false.
        let read = |key, flag: Option<bool>, value: Option<f64>, range| {
            Key::top(key)
                .optional(value.filter(|_| flag != Some(false)), range)
                .map_err(|fault| fault.message)
        };
        // Without a flag, a maximum of zero is a blank that a template left.
        let most = |key, flag: Option<bool>, value: Option<f64>| {
            read(key, flag, value.filter(|&value| flag.is_some() || value != 0.0), POSITIVE)
        };
        // A URDF can stand in for the other values, but a lost jerk limit would go unnoticed.
        let has_jerk = self.has_jerk_limits.or(self.has_jerk);
        if has_jerk == Some(true) && self.max_jerk.is_none() {
            return Err("its jerk limit is switched on, but `max_jerk` is missing".into());
        }
        let limit = self.limit.unwrap_or_default();
        let acceleration = self.max_acceleration.or(limit.acceleration);
        let acceleration = most("max_acceleration", self.has_acceleration_limits, acceleration)?;
        let deceleration =
            most("max_deceleration", self.has_deceleration_limits, self.max_deceleration.map(f64::abs))?;
        let limits = LimitsTable {
            lower: read("min_position", self.has_position_limits, self.min_position.or(limit.lower), ANY)?,
            upper: read("max_position", self.has_position_limits, self.max_position.or(limit.upper), ANY)?,
            speed: most("max_velocity", self.has_velocity_limits, self.max_velocity.or(limit.velocity))?,
            // A cell has one limit for both.
            acceleration: acceleration.map(|most| most.min(deceleration.unwrap_or(most))),
            jerk: most("max_jerk", has_jerk, self.max_jerk.or(limit.jerk))?,
        };
        let effort = most("max_effort", self.has_effort_limits, self.max_effort.or(limit.effort))?;
        Ok(Planned { limits, effort, position: None })
    }
}

/// The `joint_limits` sections at any depth, since ROS 2 nests parameters under a node's name.
#[derive(Default)]
struct Sections {
    sections: Vec<Section>,
    /// Whether a key at any depth is `limit`.
    has_limit: bool,
}

impl<'de> Deserialize<'de> for Sections {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! skip_scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E: de::Error>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Sections {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a file with a `joint_limits:` section")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "joint_limits" {
                self.sections.push(map.next_value()?);
            } else {
                let inner = map.next_value::<Self>()?;
                self.sections.extend(inner.sections);
                self.has_limit |= inner.has_limit || key == "limit";
            }
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    skip_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_unit(),
        visit_none()
    );
}
