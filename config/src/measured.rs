//! Which of the drives' settings `commission` has measured, and which the cell only states.

use serde::Serialize;

use crate::Cell;
use crate::joint::resolution_key;
use crate::schema::{CellFile, DriveTable};

/// The keys of one joint's `drive`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Provenance {
    /// The joint's name.
    pub joint: String,
    /// Those that still have the value that was measured.
    pub measured: Vec<&'static str>,
    /// The others that can be measured.
    pub stated: Vec<&'static str>,
}

impl Cell {
    /// For each joint.
    pub fn provenance(&self) -> &[Provenance] {
        &self.provenance
    }
}

pub(crate) fn provenance(file: &CellFile, cell: &Cell) -> Vec<Provenance> {
    let of = |(table, joint): (&DriveTable, &crate::Joint)| {
        let values = [
            (resolution_key(joint.kind), table.counts_per_turn.or(table.counts_per_metre)),
            ("zero-counts", table.zero_counts.map(|counts| counts as f64)),
            ("speed-unit", table.speed_unit),
            ("acceleration-unit", table.acceleration_unit),
            ("lag-ms", table.lag_ms),
            ("following-error", table.following_error),
        ];
        let is_measured =
            |key, value: Option<f64>| value.is_some_and(|it| table.measured.get(key) == Some(&it));
        let own_stop = (
            "stops-by-itself",
            table.stops_by_itself == Some(true) && table.measured.contains_key("quick-stop"),
        );
        let keys = values.map(|(key, value)| (key, is_measured(key, value))).into_iter().chain([own_stop]);
        let those = |measured| keys.clone().filter(|it| it.1 == measured).map(|it| it.0).collect();
        Provenance { joint: joint.name.clone(), measured: those(true), stated: those(false) }
    };
    file.joint.iter().map(|joint| &joint.drive).zip(&cell.joints).map(of).collect()
}
