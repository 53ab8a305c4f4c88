//! The keys of `cell.toml`, as places where a value that parses may still make no sense.

use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;
use std::time::Duration;

use armwarden_dynamics::rotation_from_rpy;
use nalgebra::Isometry3;
use toml::de::DeValue;

/// Bounds on any quantity, far beyond real arms, so that no product of them overflows.
pub(crate) const ANY: RangeInclusive<f64> = -1e9..=1e9;
pub(crate) const NOT_NEGATIVE: RangeInclusive<f64> = 0.0..=1e9;
pub(crate) const POSITIVE: RangeInclusive<f64> = 1e-6..=1e9;

/// No cell reaches this many metres from its origin, so such a figure is in millimetres.
pub(crate) const FARTHEST: f64 = 100.0;

const MAX_NAME_CHARS: usize = 200;

/// The way from the top of the file to a table or value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Key(Vec<String>);

/// A value that makes no sense.
#[derive(Debug)]
pub(crate) struct Fault {
    pub key: Key,
    pub message: String,
}

impl Fault {
    /// Adds the reason for a rule that ties one key to another.
    pub fn because(self, reason: &str) -> Self {
        Self { message: format!("{}: {reason}", self.message), ..self }
    }
}

impl Key {
    /// A key at the top of the file.
    pub fn top(name: &str) -> Self {
        Self::default().key(name)
    }

    /// A key of this table, or an index of this array.
    pub fn key(&self, name: impl Display) -> Self {
        Self([&self.0[..], &[name.to_string()]].concat())
    }

    pub fn fault(&self, message: impl Display) -> Fault {
        Fault { key: self.clone(), message: message.to_string() }
    }

    /// Passes a value that lies in the range, which NaN never does.
    pub fn within<T: PartialOrd + Debug>(&self, value: T, range: RangeInclusive<T>) -> Result<T, Fault> {
        if range.contains(&value) {
            return Ok(value);
        }
        let (low, high) = range.into_inner();
        Err(self.fault(format!("`{}` is {value:?}, but must be from {low:?} to {high:?}", self.last())))
    }

    /// Passes a value that is left out or lies in the range.
    pub fn optional(&self, value: Option<f64>, range: RangeInclusive<f64>) -> Result<Option<f64>, Fault> {
        value.map(|value| self.within(value, range)).transpose()
    }

    /// Passes exactly `N` finite numbers, or zeros if they are left out.
    ///
    /// The schema cannot ask for an array, because `toml` would drop any numbers beyond its length.
    pub fn numbers<const N: usize>(&self, values: Option<&[f64]>) -> Result<[f64; N], Fault> {
        let values = values.unwrap_or(&[0.0; N]);
        values.iter().try_for_each(|&value| self.within(value, ANY).map(drop))?;
        let miscounted = |_| self.fault(format!("`{}` takes {N} numbers, not {}", self.last(), values.len()));
        values.try_into().map_err(miscounted)
    }

    /// Passes this table's `xyz` and `rpy`, whose keys begin with `prefix`.
    pub fn pose(
        &self,
        prefix: &str,
        xyz: Option<&[f64]>,
        rpy: Option<&[f64]>,
    ) -> Result<Isometry3<f64>, Fault> {
        let [place, turn] = ["xyz", "rpy"].map(|name| self.key(format!("{prefix}{name}")));
        let rpy: [f64; 3] = turn.numbers(rpy)?;
        if rpy.iter().any(|angle| angle.abs() > 6.3) {
            return Err(turn.fault(format!(
                "`{}` is more than a turn; give it in rad, and not in degrees",
                turn.last()
            )));
        }
        let xyz: [f64; 3] = place.numbers(xyz)?;
        if xyz.iter().any(|metres| metres.abs() >= FARTHEST) {
            return Err(place
                .fault(format!("`{}` is {FARTHEST} m or more; give it in m, and not in mm", place.last())));
        }
        Ok(Isometry3::from_parts(xyz.into(), rotation_from_rpy(rpy)))
    }

    /// Turns milliseconds in the range into a duration, to the nearest nanosecond.
    pub fn millis(&self, value: f64, range: RangeInclusive<f64>) -> Result<Duration, Fault> {
        Ok(Duration::from_nanos((self.within(value, range)? * 1e6).round() as u64))
    }

    /// Passes a name that is safe to print.
    pub fn name(&self, name: &str) -> Result<String, Fault> {
        if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control)
        {
            let rule = format!("1 to {MAX_NAME_CHARS} characters, none of them a control character");
            return Err(self.fault(format!("`{}` must have {rule}", self.last())));
        }
        Ok(name.to_owned())
    }

    /// The byte at which this key's value starts or, if it is left out, the table around it.
    pub fn offset_in(&self, document: &DeValue) -> Option<usize> {
        let (mut value, mut offset) = (document, None);
        for step in &self.0 {
            let index = step.parse::<usize>().ok().and_then(|index| value.get(index));
            let Some(inner) = index.or_else(|| value.get(step.as_str())) else { break };
            (value, offset) = (inner.get_ref(), Some(inner.span().start));
        }
        offset
    }

    fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }
}
