//! Groups of columns with one for each joint, numbered (`q1`), named (`q:JOINT`), or by a path
//! (`/joint_states/JOINT/position`).

use crate::error::{Error, quoted};
use crate::header::Column;
use crate::table::{Row, Table, same_name};
use crate::units::Quantity;

/// The most joints of an arm.
pub const MAX_JOINTS: usize = 12;

/// A value for each joint, in the order of the names given to the reader, and zeros after them.
pub type JointValues = [f64; MAX_JOINTS];

/// The prefix of a group whose columns have only their joints' names.
pub(crate) const BARE: &str = "";

/// How a column's name refers to a joint.
enum Label<'a> {
    Number(usize),
    Name(&'a str),
    /// All of a path before its field.
    Path(&'a str),
}

impl<'a> Label<'a> {
    /// The label of `column` if it is in the group `prefix`: `q1`, `q_1` and `q:a` do, `qlink1` does not.
    /// A `prefix` that begins with a slash is the field that a path ends in.
    fn of(column: &'a str, prefix: &str) -> Option<Self> {
        if prefix == BARE {
            return (!column.contains('/')).then_some(Self::Path(column));
        }
        if prefix.starts_with('/') {
            return without_ending(column, prefix).map(Self::Path);
        }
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
    /// The group that has one of these `prefixes`, if the table has any of it. Messages use the first. Numbers begin
    /// at 1, or at 0 if there is one. Columns named for other joints are ignored.
    pub fn find<'t>(
        table: &'t Table,
        prefixes: &[&str],
        quantity: &Quantity,
        joints: &[&str],
    ) -> Result<Option<Self>, Error> {
        let prefix = if prefixes[0] == BARE { "q" } else { prefixes[0] };
        let (mut columns, mut first_member) = (vec![None; joints.len()], None);
        let label = |(index, column): (usize, &'t Column)| {
            Some((index, prefixes.iter().find_map(|prefix| Label::of(&column.name, prefix))?))
        };
        let labels: Vec<_> = table.columns().iter().enumerate().filter_map(label).collect();
        let first_number = usize::from(!labels.iter().any(|(_, label)| matches!(label, Label::Number(0))));
        for (index, label) in labels {
            let joint = joint_index(&label, first_number, joints)
                .map_err(|problem| table.column_error(index, problem))?;
            // Other topics' paths may end in the same field.
            if joint.is_some() || !matches!(label, Label::Path(_)) {
                first_member.get_or_insert(index);
            }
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
                    joint + first_number,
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

    /// Whether `row` has nothing but these `blanks` for any joint.
    pub fn is_blank(&self, row: &Row<'_>, blanks: &[&str]) -> bool {
        self.first_filled(row, blanks).is_none()
    }

    /// The first column in which it has something else.
    pub fn first_filled(&self, row: &Row<'_>, blanks: &[&str]) -> Option<usize> {
        self.0
            .iter()
            .copied()
            .find(|&column| !blanks.iter().any(|blank| row.text(column).eq_ignore_ascii_case(blank)))
    }

    pub fn read(&self, row: &mut Row<'_>) -> Result<JointValues, Error> {
        let mut values = [0.0; MAX_JOINTS];
        for (value, &column) in values.iter_mut().zip(&self.0) {
            *value = row.number(column)?;
        }
        Ok(values)
    }
}

/// `path` without its `ending`, in any letter case.
pub(crate) fn without_ending<'a>(path: &'a str, ending: &str) -> Option<&'a str> {
    let (rest, end) = path.split_at_checked(path.len().checked_sub(ending.len())?)?;
    same_name(end, ending).then_some(rest)
}

fn joint_index(label: &Label<'_>, first_number: usize, joints: &[&str]) -> Result<Option<usize>, String> {
    match *label {
        Label::Number(number) if number - first_number >= joints.len() => Err(format!(
            "the arm has only {} joints; check that the file is of this arm, or name the columns by joint",
            joints.len()
        )),
        Label::Number(number) => Ok(Some(number - first_number)),
        Label::Path(path) => {
            let is_its = |joint: &str| {
                without_ending(path, joint).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
            };
            Ok((0..joints.len())
                .filter(|&joint| is_its(joints[joint]))
                .max_by_key(|&joint| (joints[joint].len(), path.ends_with(joints[joint]))))
        }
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
