//! Writes a CSV log that `learn` and `verify` read.

use std::fs::File;
use std::io;
use std::path::Path;

use armwarden_dynamics::Joints;
use armwarden_supervisor::model_check::Reading;
use armwarden_tables::TableWriter;

const GROUPS: [&str; 4] = ["qref", "q", "v", "tau"];

/// A time, and the values of each of the [`GROUPS`] that the log has.
pub type Row = (f64, [Option<Joints>; GROUPS.len()]);

pub fn row_of(reading: &Reading) -> Row {
    (reading.t, [reading.command, Some(reading.position), reading.speed, reading.effort])
}

pub struct JointTable {
    table: TableWriter<File>,
    joints: usize,
}

impl JointTable {
    /// A new file, for rows that have the same groups as the `first`.
    pub fn create(path: &Path, joints: usize, (_, first): &Row) -> io::Result<Self> {
        let groups = GROUPS.iter().zip(first).filter(|(_, values)| values.is_some());
        let columns = groups.flat_map(|(group, _)| (1..=joints).map(move |j| format!("{group}{j}")));
        Ok(Self {
            table: TableWriter::new(File::create_new(path)?, ["t".into()].into_iter().chain(columns))?,
            joints,
        })
    }

    pub fn write(&mut self, (t, groups): &Row) -> io::Result<()> {
        let values = groups.iter().flatten().flat_map(|group| &group[..self.joints]);
        self.table.write_row(&[t].into_iter().chain(values).copied().collect::<Vec<_>>())
    }

    pub fn finish(self) -> io::Result<()> {
        self.table.finish()
    }
}
