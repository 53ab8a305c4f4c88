//! Finds the separator, the header and the decimal mark in the first rows of a file.

use std::cmp::Reverse;

use csv::StringRecord;

use crate::number::{DecimalMark, is_number};
use crate::rows::{Rows, cells};
use crate::table::same_name;
use crate::units::is_unit;

/// The header must be among this many rows, not counting comments and blank ones.
pub const HEADER_SEARCH_ROWS: usize = 200;

/// One cell of the header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The title without its unit: `q1` of `q1 [rad]`.
    pub name: String,
    /// The units that the title and a row of units below it give.
    pub units: Vec<String>,
}

impl Column {
    fn new(title: &str, unit_below: &str) -> Self {
        let bracketed = title.strip_suffix([']', ')']).and_then(|rest| rest.rsplit_once(['[', '(']));
        let (name, unit) = match bracketed {
            // A number in brackets is part of the name, as in `q[1]`.
            Some((name, unit)) if !is_number(unit) => (name.trim_end(), unit.trim()),
            _ => (title, ""),
        };
        let units = [unit, unit_below].into_iter().filter(|unit| !unit.is_empty()).map(String::from);
        Self { name: name.into(), units: units.collect() }
    }
}

/// How a file is laid out.
pub(crate) struct Header {
    pub separator: u8,
    pub line: u64,
    /// The line of the row of units if there is one, else `line`. Without a header, the line before it.
    pub last_line: u64,
    pub columns: Vec<Column>,
    pub decimal_mark: Option<DecimalMark>,
    /// The cells that every row must have, with their columns. A row that has none of them anywhere is not of the table.
    pub constants: Vec<(usize, String)>,
}

type NumberedRow = (u64, StringRecord);

/// The layout of the file that begins with `start`. If its header is optional, it has `usual` columns.
pub(crate) fn find(start: &[u8], usual: &[&str]) -> Option<Header> {
    let is_usual = |column: &Column| usual.iter().any(|name| same_name(name, &column.name));
    let separated = || match named(start, separators(start)) {
        Some(header) if header.columns.len() > 1 => Some(header),
        other => {
            separators(start).into_iter().find_map(|it| echoed(start, it)).or_else(|| spaced(start)).or(other)
        }
    };
    match arff(start).or_else(separated) {
        Some(header) if usual.is_empty() || header.columns.iter().any(is_usual) => Some(header),
        other => unnamed(start, usual).or(other),
    }
}

/// Weka's header: a line for each `@attribute`, and then `@data`.
fn arff(start: &[u8]) -> Option<Header> {
    let mut columns = Vec::new();
    for (line, text) in (1..).zip(String::from_utf8_lossy(start).replace("\r\n", "\n").split(['\n', '\r'])) {
        let mut words = text.split_whitespace();
        match words.next().unwrap_or("").to_lowercase().as_str() {
            "@attribute" => columns.push(Column::new(words.next()?.trim_matches(['\'', '"']), "")),
            "@data" => {
                let decimal_mark = Some(DecimalMark::Point);
                return Some(Header {
                    separator: b',',
                    line,
                    last_line: line,
                    columns,
                    decimal_mark,
                    constants: Vec::new(),
                });
            }
            _ => {}
        }
    }
    None
}

/// No header: the table starts at the first row with numbers for most of the `usual` columns.
fn unnamed(start: &[u8], usual: &[&str]) -> Option<Header> {
    separators(start).into_iter().filter(|_| !usual.is_empty()).find_map(|separator| {
        let (rows, _) = first_rows(start, separator);
        let body = &rows[rows.iter().position(|(_, row)| 2 * count(row, is_number) > usual.len())?..];
        let (line, first) = &body[0];
        let columns = usual.iter().take(first.len()).map(|name| Column::new(name, "")).collect();
        Some(Header {
            separator,
            line: *line,
            last_line: line - 1,
            columns,
            decimal_mark: mark(body, separator),
            constants: Vec::new(),
        })
    })
}

/// The header is the row with the most names among those that stand right above numbers.
/// If there is none, a comment above the first numbers will do: NumPy writes its header so.
fn named(start: &[u8], separators: Vec<u8>) -> Option<Header> {
    let readings: Vec<_> =
        separators.into_iter().map(|separator| (separator, first_rows(start, separator))).collect();
    let candidates = readings.iter().flat_map(|(separator, (rows, commented))| {
        (0..rows.len()).map(move |index| (*separator, &rows[index..], *commented && index == 0))
    });
    let (separator, rows, _) =
        candidates.filter(|(_, rows, _)| is_names(&rows[0].1)).min_by_key(|(_, rows, commented)| {
            let (_, body) = split_units(&rows[1..]);
            let above_numbers = body.first().is_some_and(|(_, row)| cells(row).any(is_number));
            Reverse((above_numbers, count(&rows[0].1, is_name), !commented))
        })?;

    let (line, titles) = &rows[0];
    let (units, body) = split_units(&rows[1..]);
    let units_below = units.into_iter().flat_map(|(_, row)| cells(row)).chain(std::iter::repeat(""));
    let mut columns: Vec<_> =
        cells(titles).zip(units_below).map(|(title, unit)| Column::new(title, unit)).collect();
    while columns.pop_if(|column| column.name.is_empty()).is_some() {}
    let last_line = units.map_or(*line, |(line, _)| *line);
    Some(Header {
        separator,
        line: *line,
        last_line,
        columns,
        decimal_mark: mark(body, separator),
        constants: Vec::new(),
    })
}

/// Cells with one space between them, as UR's RTDE recorder writes. Any text has spaces, so there must be a number
/// under every name.
fn spaced(start: &[u8]) -> Option<Header> {
    let header = named(start, vec![b' '])?;
    let (_, first) = first_rows(start, b' ').0.into_iter().find(|(line, _)| *line > header.last_line)?;
    (header.columns.len() > 1 && count(&first, is_number) == header.columns.len()).then_some(header)
}

/// What `ros2 topic echo --csv` makes of a JointState. It has no header. Each row has the stamp, the frame and the joints'
/// names, and then their positions, speeds and efforts. An array that is empty takes one empty cell.
fn echoed(start: &[u8], separator: u8) -> Option<Header> {
    let is_stamped =
        |row: &StringRecord| cells(row).take(2).filter(|it| it.parse::<u32>().is_ok()).count() == 2;
    let (rows, _) = first_rows(start, separator);
    let body = &rows[rows.iter().position(|(_, row)| is_stamped(row))?..];
    // A gripper may publish on the arm's topic, and has fewer joints.
    let (line, (_, row)) = (body[0].0, body.iter().rev().max_by_key(|(_, row)| joint_names(row).count())?);
    let constants: Vec<_> = joint_names(row).map(|(index, name)| (index, name.to_owned())).collect();
    let mut titles = Vec::from(["sec", "nanosec", "frame_id"].map(String::from));
    titles.extend(constants.iter().map(|_| "name".into()));
    for field in ["position", "velocity", "effort"] {
        match row.get(titles.len())? {
            "" => titles.push(field.into()),
            _ => titles.extend(constants.iter().map(|(_, joint)| format!("{joint}/{field}"))),
        }
    }
    let columns: Vec<_> = titles.into_iter().map(|name| Column { name, units: Vec::new() }).collect();
    let (last_line, decimal_mark) = (line - 1, mark(body, separator));
    let fits = columns.len() <= row.len() && cells(row).skip(columns.len()).all(str::is_empty);
    (!constants.is_empty() && fits).then_some(Header {
        separator,
        line,
        last_line,
        columns,
        decimal_mark,
        constants,
    })
}

/// Those in an echoed JointState, with their columns.
fn joint_names(row: &StringRecord) -> impl Iterator<Item = (usize, &str)> {
    cells(row).enumerate().skip(3).take_while(|(_, cell)| !cell.is_empty() && !is_number(cell))
}

fn separators(start: &[u8]) -> Vec<u8> {
    declared_separator(start).map_or(b",;\t".to_vec(), |separator| vec![separator])
}

fn mark(body: &[NumberedRow], separator: u8) -> Option<DecimalMark> {
    usual_mark(body).or((separator == b',').then_some(DecimalMark::Point))
}

/// The separator of Excel's `sep=;` line.
fn declared_separator(start: &[u8]) -> Option<u8> {
    let (key, rest) = start.strip_prefix(b"\"").unwrap_or(start).split_at_checked(4)?;
    rest.first().copied().filter(|separator| key.eq_ignore_ascii_case(b"sep=") && separator.is_ascii())
}

/// The rows to search, and whether the first was a comment. A faulty row ends them; the table reports it.
fn first_rows(start: &[u8], separator: u8) -> (Vec<NumberedRow>, bool) {
    let mut reader = Rows::new(start, separator);
    let (mut rows, mut commented) = (Vec::new(), false);
    let mut row = StringRecord::new();
    while rows.len() < HEADER_SEARCH_ROWS && reader.read(&mut row).unwrap_or(false) {
        if rows.is_empty() && !is_names(&row) {
            let (line, comment) = reader.last_comment();
            let mut titles = StringRecord::new();
            commented = Rows::new(comment, separator).read(&mut titles).unwrap_or(false);
            rows.extend(commented.then_some((line, titles)));
        }
        rows.push((reader.line(), row.clone()));
    }
    (rows, commented)
}

fn split_units(below_header: &[NumberedRow]) -> (Option<&NumberedRow>, &[NumberedRow]) {
    match below_header {
        [first, body @ ..] if is_units(&first.1) => (Some(first), body),
        _ => (None, below_header),
    }
}

fn usual_mark(body: &[NumberedRow]) -> Option<DecimalMark> {
    let marks = body.iter().flat_map(|(_, row)| cells(row)).filter_map(DecimalMark::proven_by);
    let (points, commas): (Vec<_>, Vec<_>) = marks.partition(|mark| *mark == DecimalMark::Point);
    if points.len() >= commas.len() { points.first().copied() } else { commas.first().copied() }
}

fn is_names(row: &StringRecord) -> bool {
    count(row, is_name) > count(row, is_number) && !is_units(row)
}

fn is_name(cell: &str) -> bool {
    cell.trim_start_matches(['_', '/']).starts_with(char::is_alphabetic) && !is_number(cell)
}

fn is_units(row: &StringRecord) -> bool {
    !cells(row).any(is_number) && 2 * count(row, is_unit) > count(row, |cell| !cell.is_empty())
}

fn count(row: &StringRecord, test: fn(&str) -> bool) -> usize {
    cells(row).filter(|cell| test(cell)).count()
}
