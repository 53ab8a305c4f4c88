//! Groups of columns with one for each joint, numbered (`q1`) or named (`q:JOINT`).

use crate::error::{Error, quoted};
use crate::table::{Row, Table, same_name};
use crate::units::Quantity;

/// The most joints of an arm.
pub const MAX_JOINTS: usize = 12;

/// A value for each joint, in the order of the names given to the reader, and zeros after them.
pub type JointValues = [f64; MAX_JOINTS];

/// How a column's name refers to a joint.
enum Label<'a> {
    Number(usize),
    Name(&'a str),
}

impl<'a> Label<'a> {
    /// The label of `column` if it is in the group `prefix`: `q1`, `q_1` and `q:a` do, `qlink1` does not.
    fn of(column: &'a str, prefix: &str) -> Option<Self> {
        let (start, rest) = column.split_at_checked(prefix.len())?;
        if !start.eq_ignore_ascii_case(prefix) {
            return None;
        }
        match rest.trim_start().strip_prefix(':') {
            Some(name) => Some(Self::Name(name.trim_start())),
            None => rest.trim_matches([' ', '_', '[', ']', '(', ')']).parse().ok().map(Self::Number),
        }
    }
}

/// The indices of one group's columns, in the order of the joints.
pub(crate) struct Group(Vec<usize>);

impl Group {
    /// The group `prefix`, if the table has any of it. Columns named for other joints are ignored.
    pub fn find(
        table: &Table,
        prefix: &str,
        quantity: &Quantity,
        joints: &[&str],
    ) -> Result<Option<Self>, Error> {
        let mut columns = vec![None; joints.len()];
        let mut first_member = None;
        for (index, column) in table.columns().iter().enumerate() {
            let Some(label) = Label::of(&column.name, prefix) else { continue };
            first_member.get_or_insert(index);
            let joint = joint_index(&label, joints).map_err(|problem| table.column_error(index, problem))?;
            let Some(joint) = joint else { continue };
            if let Some(earlier) = columns[joint].replace(index) {
                return Err(table.duplicate(earlier, index));
            }
            table.check_unit(index, quantity)?;
        }
        let Some(first_member) = first_member else { return Ok(None) };
        if joints.len() > MAX_JOINTS {
            let problem = format!("{} joints are asked for; choose at most {MAX_JOINTS}", joints.len());
            return Err(table.column_error(first_member, problem));
        }
        match columns.iter().position(Option::is_none) {
            None => Ok(Some(Self(columns.into_iter().flatten().collect()))),
            Some(joint) => {
                let problem = format!(
                    "there are `{prefix}` columns for only {} of the arm's {} joints; \
                     add `{prefix}{}` or {}, or check that the file is of this arm",
                    columns.iter().flatten().count(),
                    joints.len(),
                    joint + 1,
                    quoted(&format!("{prefix}:{}", joints[joint])),
                );
                Err(table.column_error(first_member, problem))
            }
        }
    }

    /// The error for a table that lacks the group `prefix`.
    pub fn missing(table: &Table, prefix: &str) -> Error {
        let remedy = format!("add one for each joint, numbered from `{prefix}1` or named `{prefix}:JOINT`");
        table.missing(format!("`{prefix}` columns"), remedy)
    }

    pub fn read(&self, row: &mut Row<'_>) -> Result<JointValues, Error> {
        let mut values = [0.0; MAX_JOINTS];
        for (value, &column) in values.iter_mut().zip(&self.0) {
            *value = row.number(column)?;
        }
        Ok(values)
    }
}

fn joint_index(label: &Label<'_>, joints: &[&str]) -> Result<Option<usize>, String> {
    match *label {
        Label::Number(0) => Err("joints are numbered from 1; renumber the columns".into()),
        Label::Number(number) if number > joints.len() => Err(format!(
            "the arm has only {} joints; check that the file is of this arm, or name the columns by joint",
            joints.len()
        )),
        Label::Number(number) => Ok(Some(number - 1)),
        Label::Name(name) => {
            let mut alike = (0..joints.len()).filter(|&joint| same_name(joints[joint], name));
            match (joints.iter().position(|&joint| joint == name), alike.next(), alike.next()) {
                (None, Some(_), Some(_)) => {
                    Err("it fits two joints; write it in the joint's letter case".into())
                }
                (exact, alike, _) => Ok(exact.or(alike)),
            }
        }
    }
}

impl Table {
    /// The joints that `q:JOINT` columns name, in the file's order and spelling; none if they are numbered.
    pub fn joint_names(&self) -> Vec<String> {
        let labels = self.columns().iter().filter_map(|column| Label::of(&column.name, "q"));
        labels
            .filter_map(|label| if let Label::Name(name) = label { Some(name.into()) } else { None })
            .collect()
    }

    pub(crate) fn check_unit(&self, index: usize, quantity: &Quantity) -> Result<(), Error> {
        let mut units = self.columns()[index].units.iter();
        units.try_for_each(|unit| quantity.check(unit)).map_err(|problem| self.column_error(index, problem))
    }
}
