//! The units that a header may name. Nothing is converted: a unit is SI, or it is refused.

use crate::error::quoted;

/// What a column measures.
pub(crate) struct Quantity {
    /// The SI unit, as messages give it.
    si: &'static str,
    /// Its spellings, [`folded`].
    spellings: &'static [&'static str],
}

pub(crate) const TIME: Quantity = Quantity { si: "s", spellings: &["s", "sec", "secs", "second", "seconds"] };
pub(crate) const POSITION: Quantity = Quantity {
    si: "rad (m for a sliding joint)",
    spellings: &["rad", "radian", "radians", "m", "metre", "metres", "meter", "meters"],
};
pub(crate) const SPEED: Quantity = Quantity {
    si: "rad/s (m/s for a sliding joint)",
    spellings: &["rad/s", "rad/sec", "rads-1", "m/s", "ms-1"],
};
pub(crate) const ACCELERATION: Quantity = Quantity {
    si: "rad/s^2 (m/s^2 for a sliding joint)",
    spellings: &["rad/s2", "rad/s/s", "rads-2", "m/s2", "m/s/s", "ms-2"],
};
pub(crate) const EFFORT: Quantity =
    Quantity { si: "N m (N for a sliding joint)", spellings: &["nm", "n-m", "n"] };

/// What stands in for a unit that is not given.
const UNSTATED: &str = "-";

/// Common units that are not SI, by name.
const OTHER_UNITS: [(&str, &[&str]); 5] = [
    ("degrees", &["deg", "degree", "degrees", "°"]),
    ("degrees per second", &["deg/s", "°/s"]),
    ("milliseconds", &["ms", "msec", "milliseconds"]),
    ("microseconds", &["us", "µs", "μs"]),
    ("millimetres", &["mm"]),
];

impl Quantity {
    /// Accepts the SI unit, or gives the cause and the remedy.
    pub fn check(&self, unit: &str) -> Result<(), String> {
        let spelling = folded(unit);
        if self.spellings.contains(&spelling.as_str()) || spelling == UNSTATED {
            return Ok(());
        }
        let unit = other_unit(&spelling).map_or_else(|| quoted(unit), String::from);
        Err(format!("the values are in {unit}; convert them to {}", self.si))
    }
}

/// Whether `text` is a unit known here, SI or not.
pub(crate) fn is_unit(text: &str) -> bool {
    let spelling = folded(text);
    let quantities = [TIME, POSITION, SPEED, ACCELERATION, EFFORT];
    quantities.iter().any(|quantity| quantity.spellings.contains(&spelling.as_str()))
        || other_unit(&spelling).is_some()
        || spelling == UNSTATED
}

fn other_unit(spelling: &str) -> Option<&'static str> {
    OTHER_UNITS.iter().find(|(_, spellings)| spellings.contains(&spelling)).map(|(name, _)| *name)
}

/// `unit` in lower case, without brackets and the signs for products and powers.
fn folded(unit: &str) -> String {
    unit.to_lowercase().replace('²', "2").replace(|c: char| c.is_whitespace() || "[]()·⋅*.^".contains(c), "")
}
