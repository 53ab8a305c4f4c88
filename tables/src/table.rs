//! The one reader of tables.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::error::{Error, quoted};
use crate::header::{self, Column, HEADER_SEARCH_ROWS, Header};
use crate::number;
use crate::rows::{MAX_ROW_BYTES, Rows, bare, cells};

/// The most columns in a table.
pub const MAX_COLUMNS: usize = 4096;

/// How much of a file is held in memory to find its header.
const HEADER_SEARCH_BYTES: u64 = 4 * MAX_ROW_BYTES as u64;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A CSV or ARFF file with a header and at least one row, read row by row.
///
/// Cells are separated by commas, semicolons, tabs or single spaces, and numbers have a decimal point or comma.
/// Titles above the header, `#` and `%` comments, empty rows and spaces around cells are skipped.
/// The text is UTF-8, or UTF-16 with a byte-order mark, and may be gzipped.
pub struct Table {
    name: String,
    header: Header,
    rows: Rows<Box<dyn BufRead + Send>>,
    row: StringRecord,
    /// Whether `row` is the first one, and is still to be handed out.
    read_ahead: bool,
    /// Text at the end of a row may be left off, but a row with fewer cells than this has lost a number.
    least_cells: usize,
}

impl Table {
    /// Opens a file and finds its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        Self::from_reader(&name, File::open(path).map_err(|cause| unreadable(&name, cause))?)
    }

    /// Finds the header in any stream of bytes, which messages call `name`.
    pub fn from_reader(name: &str, reader: impl Read + Send + 'static) -> Result<Self, Error> {
        Self::with_usual_columns(name, reader, &[])
    }

    /// As [`Self::from_reader`], for a format whose header is optional. Unless one names any of the `usual`
    /// columns, the table has those, in that order, and starts at the first row of numbers.
    pub fn with_usual_columns(
        name: &str,
        reader: impl Read + Send + 'static,
        usual: &[&str],
    ) -> Result<Self, Error> {
        let bytes = unpacked(reader).map_err(|cause| unreadable(name, cause))?;
        let mut text = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(bytes);
        let mut start = Vec::new();
        (&mut text)
            .take(HEADER_SEARCH_BYTES)
            .read_to_end(&mut start)
            .map_err(|cause| unreadable(name, cause))?;
        let header = header::find(&start, usual).ok_or_else(|| no_header(name, &start))?;

        let text: Box<dyn BufRead + Send> = Box::new(Cursor::new(start).chain(BufReader::new(text)));
        let rows = Rows::new(text, header.separator);
        let mut table = Self {
            name: name.into(),
            header,
            rows,
            row: StringRecord::new(),
            read_ahead: true,
            least_cells: 0,
        };
        if table.columns().len() > MAX_COLUMNS {
            return Err(
                table.header_error(format!("there are over {MAX_COLUMNS} columns; export only those needed"))
            );
        }
        while table.rows.line() <= table.header.last_line || table.row.is_empty() {
            if !table.advance()? {
                return Err(table.header_error(
                    "there are no rows below the header; check that the whole table was saved, as CSV",
                ));
            }
        }
        let numbers = cells(&table.row).enumerate().filter(|(_, cell)| number::is_number(cell));
        table.least_cells = numbers.last().map_or(0, |(index, _)| index + 1);
        Ok(table)
    }

    /// The columns, in the file's order.
    pub fn columns(&self) -> &[Column] {
        &self.header.columns
    }

    /// The index of the column that has one of `names`, in any letter case. Two such columns are an error.
    pub fn find(&self, names: &[&str]) -> Result<Option<usize>, Error> {
        let named = |column: &Column| names.iter().any(|name| same_name(name, &column.name));
        let mut found = self.columns().iter().enumerate().filter(|(_, column)| named(column));
        match (found.next(), found.next()) {
            (Some((first, _)), Some((second, _))) => Err(self.duplicate(first, second)),
            (only, _) => Ok(only.map(|(index, _)| index)),
        }
    }

    /// The next row, or `None` at the end.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, Error> {
        if !std::mem::take(&mut self.read_ahead) && !self.advance()? {
            return Ok(None);
        }
        let differs = |(index, text): &&(usize, String)| self.row.get(*index).map(bare) != Some(text);
        if let Some((index, text)) = self.header.constants.iter().find(differs) {
            let problem =
                format!("other rows have {} here; keep the messages of one publisher", quoted(text));
            return Err(self.row_error(problem).in_column(*index, "name"));
        }
        let (found, expected) = (self.row.len(), self.columns().len());
        let remedy = if found > expected && cells(&self.row).skip(expected).any(|cell| !cell.is_empty()) {
            "name every column, and separate cells with semicolons if numbers hold commas"
        } else if found < self.least_cells {
            "complete the row or remove it"
        } else {
            return Ok(Some(Row { table: self }));
        };
        let Header { line, last_line, .. } = self.header;
        let model = if last_line < line { "the first row" } else { "the header" };
        Err(self.row_error(format!(
            "the row has {found} cells but {model} on line {line} has {expected}; {remedy}"
        )))
    }

    fn advance(&mut self) -> Result<bool, Error> {
        while self.rows.read(&mut self.row).map_err(|cause| self.row_error(cause))? {
            let constants = &self.header.constants;
            if constants.is_empty()
                || constants.iter().any(|(_, text)| cells(&self.row).any(|cell| cell == text))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn row_error(&self, problem: impl Display) -> Error {
        Error::new(&self.name, problem).at_line(self.rows.line())
    }

    fn header_error(&self, problem: impl Display) -> Error {
        Error::new(&self.name, problem).at_line(self.header.line)
    }

    pub(crate) fn column_error(&self, index: usize, problem: impl Display) -> Error {
        self.header_error(problem).in_column(index, &self.columns()[index].name)
    }

    pub(crate) fn duplicate(&self, first: usize, second: usize) -> Error {
        let other = quoted(&self.columns()[first].name);
        self.column_error(
            second,
            format!("it duplicates column {} ({other}); rename or remove one", first + 1),
        )
    }

    /// The error for a header that lacks `what`. It shows the header, in case the wrong row was taken for it.
    pub fn missing(&self, what: impl Display, remedy: impl Display) -> Error {
        let names: Vec<_> = self.columns().iter().map(|column| column.name.as_str()).collect();
        self.header_error(format!("the header {} has no {what}; {remedy}", quoted(&names.join(", "))))
    }
}

/// One row of a [`Table`]. Only the cells that are asked for are parsed.
pub struct Row<'a> {
    table: &'a mut Table,
}

impl Row<'_> {
    /// The line on which the row begins, counted from 1.
    pub fn line(&self) -> u64 {
        self.table.rows.line()
    }

    /// The finite number in the column with this index.
    pub fn number(&mut self, column: usize) -> Result<f64, Error> {
        let cell = self.table.row.get(column).map_or("", bare);
        number::parse(cell, &mut self.table.header.decimal_mark)
            .map_err(|problem| self.error(column, problem))
    }

    /// The time in that column, in s: a number, or a date after ISO 8601. One without an offset is taken for UTC.
    pub fn time(&mut self, column: usize) -> Result<f64, Error> {
        let cell = self.text(column);
        if !is_date(cell) {
            return self.number(column);
        }
        let in_utc = |_| TimeZone::UTC.to_timestamp(cell.parse::<DateTime>()?);
        let moment = cell.parse::<Timestamp>().or_else(in_utc);
        let remedy =
            "is neither seconds nor a date such as 2027-01-02T08:00:00.004; convert it to one of those";
        moment.map(|moment| moment.as_duration().as_secs_f64()).map_err(|_| self.refuse(column, remedy))
    }

    /// The text in the column with this index, which is empty past the end of the row.
    pub fn text(&self, column: usize) -> &str {
        self.table.row.get(column).map_or("", bare)
    }

    /// The error for a cell that is not allowed. It quotes the cell, and `problem` goes on from there.
    pub fn refuse(&self, column: usize, problem: impl Display) -> Error {
        self.error(column, format!("{} {problem}", quoted(self.text(column))))
    }

    pub(crate) fn error(&self, column: usize, problem: impl Display) -> Error {
        let name = self.table.columns().get(column).map_or("", |column| &column.name);
        self.table.row_error(problem).in_column(column, name)
    }
}

/// The bytes of a file that may be gzipped.
pub fn unpacked(reader: impl Read + Send + 'static) -> std::io::Result<Box<dyn Read + Send>> {
    let mut bytes = BufReader::new(reader);
    let gzipped = bytes.fill_buf()?.starts_with(&GZIP_MAGIC);
    Ok(if gzipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) })
}

/// Whether a time is meant as a date.
pub(crate) fn is_date(cell: &str) -> bool {
    cell.contains(':')
}

pub(crate) fn same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

fn unreadable(name: &str, cause: std::io::Error) -> Error {
    Error::new(name, format!("{cause}; give the path of a readable CSV file"))
}

fn no_header(name: &str, start: &[u8]) -> Error {
    let mut rows = Rows::new(start, b',');
    match rows.read(&mut StringRecord::new()) {
        Err(cause) => Error::new(name, cause).at_line(rows.line()),
        Ok(false) => Error::new(name, "the file is empty; it needs a header and rows of numbers"),
        Ok(true) => Error::new(
            name,
            format!(
                "there is no header in the first {HEADER_SEARCH_ROWS} rows; \
                 name the columns in a row above the numbers, separated by commas, semicolons or tabs"
            ),
        ),
    }
}
