//! The `[[part]]` tables: loads that the tool picks up and puts down.

use armwarden_dynamics::Model;
use nalgebra::Point3;

use crate::build::payload;
use crate::key::{Fault, Key};
use crate::schema::CellFile;
use crate::{MAX_PARTS, Part};

const MAX_STATIONS: usize = 64;

pub(crate) fn parts(file: &CellFile, arm: &Model, tip: &str) -> Result<Vec<Part>, Fault> {
    let mut parts = Vec::<Part>::new();
    for (index, table) in file.part.iter().enumerate() {
        let at = Key::top("part").key(index);
        let name = at.key("name").name(&table.name)?;
        if index >= MAX_PARTS || arm.link(&name).is_some() || parts.iter().any(|part| part.name == name) {
            return Err(at.fault(format!(
                "there may be {MAX_PARTS} parts, each with a name that no other part or link has"
            )));
        }
        let stations = |key, list: &[Vec<f64>]| match list.len() {
            1..=MAX_STATIONS => {
                list.iter().map(|xyz| at.key(key).numbers(Some(xyz)).map(Point3::from)).collect()
            }
            _ => Err(at.key(key).fault(format!("`{key}` lists 1 to {MAX_STATIONS} places, as [[x, y, z]]"))),
        };
        let load = payload(&at, tip, table.mass, &table.centre, table.inertia.as_deref())?;
        let reach = at.key("reach").within(table.reach.unwrap_or(0.1), 1e-3..=100.0)?;
        parts.push(Part {
            name,
            load,
            pick: stations("pick", &table.pick)?,
            place: stations("place", &table.place)?,
            reach,
        });
    }
    Ok(parts)
}
