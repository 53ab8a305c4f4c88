//! The `[[part]]` tables: loads that the tool picks up and puts down.

use armwarden_dynamics::{Joints, Model, Payload};
use nalgebra::Point3;

use crate::Cell;
use crate::build::payload;
use crate::key::{Fault, Key};
use crate::schema::CellFile;

/// With the empty tool, they make the eight bits of a [`Loads`].
pub const MAX_PARTS: usize = 7;
const MAX_STATIONS: usize = 64;

/// Something that the tool carries at times.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// What the operator calls it.
    pub name: String,
    /// Its mass, on the tool.
    pub load: Payload,
    /// Where in the world the tool picks it up, and where it puts it down.
    pub pick: Vec<Point3<f64>>,
    /// As `pick`.
    pub place: Vec<Point3<f64>>,
    /// How far from one of those the tool may then be, in m.
    pub reach: f64,
}

/// A set of things that the tool may be carrying: load 0 is nothing, and load `n` the `n`th part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Loads(pub u8);

/// Anything.
impl Default for Loads {
    fn default() -> Self {
        Self(u8::MAX)
    }
}

impl Loads {
    /// That one alone.
    pub fn only(load: usize) -> Self {
        Self(1_u8.unbounded_shl(load as u32))
    }

    /// Whether it may be this one.
    pub fn has(self, load: usize) -> bool {
        self.0 & Self::only(load).0 != 0
    }

    /// The items of those that it may be, from one for each load.
    pub fn pick<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().enumerate().filter(move |&(load, _)| self.has(load)).map(|(_, item)| item)
    }
}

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

impl Part {
    /// Whether a tool at this place could be picking it up or putting it down.
    pub fn may_change_hands(&self, tool: Point3<f64>) -> bool {
        self.pick.iter().chain(&self.place).any(|station| (tool - station).norm() <= self.reach)
    }
}

impl Cell {
    /// The arm with each load: first with nothing, and then with each part.
    pub fn laden_models(&self) -> Vec<Model> {
        let laden = self.parts.iter().map(|part| self.model.carrying(&part.load));
        [self.model.clone()].into_iter().chain(laden).collect()
    }

    /// Where the tool is at pose `q`.
    pub fn tool_at(&self, q: &Joints) -> Point3<f64> {
        self.model.link_pose(self.tool, q) * Point3::origin()
    }

    /// What the tool may have taken or let go at pose `q`; empty away from every station.
    pub fn loads_at(&self, q: &Joints) -> Loads {
        let tool = if self.parts.is_empty() { Point3::origin() } else { self.tool_at(q) };
        let at_hand = self.parts.iter().zip(1..).filter(|(part, _)| part.may_change_hands(tool));
        Loads(at_hand.fold(0, |loads, (_, load)| loads | Loads::only(0).0 | Loads::only(load).0))
    }

    /// Some loads in words.
    pub fn describe_loads(&self, loads: Loads) -> String {
        let names = ["nothing"].into_iter().chain(self.parts.iter().map(|part| part.name.as_str()));
        loads.pick(names).collect::<Vec<_>>().join(" or ")
    }
}
