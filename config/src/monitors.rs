//! The `[monitors]` table.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::key::{Fault, Key};
use crate::schema::MonitorsTable;

const MODBUS_PORT: i64 = 502;

/// How a cell's monitors work.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MonitorSettings {
    /// Those whose alarm also shuts the arm down.
    pub stop: Vec<MonitorKind>,
    /// Where Modbus servers listen.
    pub modbus_ports: Vec<u16>,
    /// What to call registers, by their places.
    pub names: BTreeMap<String, String>,
}

pub(crate) fn monitors(table: &MonitorsTable) -> Result<MonitorSettings, Fault> {
    let at = Key::top("monitors");
    let kind = |name: &String| name.parse().map_err(|problem: String| at.key("stop").fault(problem));
    let port = |&port: &i64| Ok(at.key("modbus-ports").within(port, 1..=65_535)? as u16);
    let mut names = BTreeMap::new();
    for (place, name) in &table.names {
        let at = at.key("names").key(place);
        let place = register(place).ok_or_else(|| {
            at.fault("write a register as \"10.0.0.5/1 holding 0\": host, unit, and coil, discrete, input or holding")
        })?;
        if names.values().any(|other| other == name) || names.insert(place, at.name(name)?).is_some() {
            return Err(at.fault("give each register one name, and each name to one register"));
        }
    }
    Ok(MonitorSettings {
        stop: table.stop.iter().map(kind).collect::<Result<_, _>>()?,
        modbus_ports: table
            .modbus_ports
            .as_deref()
            .unwrap_or(&[MODBUS_PORT])
            .iter()
            .map(port)
            .collect::<Result<_, _>>()?,
        names,
    })
}

/// A register's place, as the monitors write it.
fn register(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split([' ', '/']).filter(|word| !word.is_empty()).collect();
    let [host, unit, table @ ("coil" | "discrete" | "input" | "holding"), address] = words[..] else {
        return None;
    };
    let (host, unit, address) =
        (host.parse::<std::net::IpAddr>().ok()?, unit.parse::<u8>().ok()?, address.parse::<u16>().ok()?);
    Some(format!("{host}/{unit} {table} {address}"))
}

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
