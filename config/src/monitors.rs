//! The `[monitors]` table.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::MonitorKind;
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
