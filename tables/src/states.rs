//! Tables of joint states, one to a row and unrelated in time.

use std::path::Path;

use crate::error::Error;
use crate::joints::{Group, JointValues};
use crate::table::Table;
use crate::units::{ACCELERATION, POSITION, SPEED};

/// The motion of the joints at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct State {
    /// Positions, in rad or m.
    pub q: JointValues,
    /// Speeds, in rad/s or m/s.
    pub v: JointValues,
    /// Accelerations, in rad/s² or m/s².
    pub a: JointValues,
}

/// The states in a table's `q`, `v` and `a` columns. It ends after its first error.
pub struct StateTable {
    table: Table,
    groups: [Group; 3],
    failed: bool,
}

impl StateTable {
    /// Opens a file of states of these joints.
    pub fn open(path: impl AsRef<Path>, joint_names: &[&str]) -> Result<Self, Error> {
        Self::new(Table::open(path)?, joint_names)
    }

    /// Reads states from an open table, whose [`Table::joint_names`] may have helped to choose the joints.
    pub fn new(table: Table, joint_names: &[&str]) -> Result<Self, Error> {
        let group = |prefix, quantity| {
            Group::find(&table, &[prefix], quantity, joint_names)?
                .ok_or_else(|| Group::missing(&table, prefix))
        };
        let groups = [group("q", &POSITION)?, group("v", &SPEED)?, group("a", &ACCELERATION)?];
        Ok(Self { table, groups, failed: false })
    }

    fn read(&mut self) -> Result<Option<State>, Error> {
        let Some(mut row) = self.table.next_row()? else { return Ok(None) };
        let [q, v, a] = &self.groups;
        Ok(Some(State { q: q.read(&mut row)?, v: v.read(&mut row)?, a: a.read(&mut row)? }))
    }
}

impl Iterator for StateTable {
    type Item = Result<State, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.read().inspect_err(|_| self.failed = true).transpose()
    }
}
