//! The kinds of monitor that may ask for a stop.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What a monitor looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MonitorKind {
    /// How signals move together.
    Motion,
    /// The curves of a repeated cycle.
    Wear,
    /// The values in Modbus registers.
    Registers,
    /// Rules that hold across states and sensors.
    Invariants,
    /// CAN frames.
    Bus,
}

impl MonitorKind {
    /// Every one.
    pub const ALL: [Self; 5] = [Self::Motion, Self::Wear, Self::Registers, Self::Invariants, Self::Bus];

    /// Where a cell keeps its model.
    pub fn file_name(self) -> String {
        format!("monitor-{self}.safetensors")
    }

    /// What commands and files call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Motion => "motion",
            Self::Wear => "wear",
            Self::Registers => "registers",
            Self::Invariants => "invariants",
            Self::Bus => "bus",
        }
    }
}

impl FromStr for MonitorKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("the kinds of monitor are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl fmt::Display for MonitorKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
