//! Text to rows of cells, with exact line numbers and bounded memory.

use std::io::{self, BufRead, Read};

use csv::StringRecord;

/// The longest row that is read, in bytes.
pub const MAX_ROW_BYTES: usize = 256 * 1024;

/// Failed formulas start like a comment, but skipping their rows would lose samples in silence.
const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#NV", "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"];

/// The rows of a text, without comments and rows that hold nothing.
pub(crate) struct Rows<R> {
    parser: csv::Reader<Lines<R>>,
}

impl<R: BufRead> Rows<R> {
    pub fn new(text: R, separator: u8) -> Self {
        let parser = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(Lines::new(text));
        Self { parser }
    }

    /// Reads the next row into `row`; false at the end.
    pub fn read(&mut self, row: &mut StringRecord) -> io::Result<bool> {
        loop {
            self.parser.get_mut().row_bytes = 0;
            if !self.parser.read_record(row)? {
                return Ok(false);
            }
            if cells(row).any(|cell| !cell.is_empty()) {
                return Ok(true);
            }
        }
    }

    /// The line on which the last row began, or failed.
    pub fn line(&self) -> u64 {
        self.parser.get_ref().row_line
    }

    /// The line and the text of the last comment that was skipped.
    pub fn last_comment(&self) -> (u64, &[u8]) {
        let lines = self.parser.get_ref();
        (lines.comment_line, &lines.comment)
    }
}

/// The cells of `row`, each [`bare`].
pub(crate) fn cells(row: &StringRecord) -> impl Iterator<Item = &str> {
    row.iter().map(bare)
}

/// A cell without the spaces around it, and without the quotes that the parser keeps after a space.
pub(crate) fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

/// Hands the parser one line at a time, so that it never reads past the end of a row. On its own it
/// would buffer a row of any length, and misplace rows that follow a CRLF, a comment or a blank line.
struct Lines<R> {
    text: R,
    line: Vec<u8>,
    handed_over: usize,
    count: u64,
    after_carriage_return: bool,
    /// How much of the current row the parser has been given; 0 between rows.
    row_bytes: usize,
    row_line: u64,
    comment: Vec<u8>,
    comment_line: u64,
}

impl<R: BufRead> Lines<R> {
    fn new(text: R) -> Self {
        Self {
            text,
            line: Vec::new(),
            handed_over: 0,
            count: 0,
            after_carriage_return: false,
            row_bytes: 0,
            row_line: 0,
            comment: Vec::new(),
            comment_line: 0,
        }
    }

    /// Loads the next line that belongs to a row, or nothing at the end of the text.
    fn load(&mut self) -> io::Result<()> {
        self.handed_over = 0;
        if self.row_bytes > 0 {
            if !self.read_line()? {
                return Err(io::Error::other("a quote opens here and never closes; close or remove it"));
            }
        } else if !self.read_first_line()? {
            return Ok(());
        }
        self.line.push(b'\n');
        self.row_bytes += self.line.len();
        Ok(())
    }

    fn read_first_line(&mut self) -> io::Result<bool> {
        loop {
            self.row_line = self.count + 1;
            if !self.read_line()? {
                return Ok(false);
            }
            let line = self.line.trim_ascii();
            if let Some(comment) = comment(line) {
                comment.clone_into(&mut self.comment);
                self.comment_line = self.count;
            } else if !line.is_empty() {
                return Ok(true);
            }
        }
    }

    /// Reads up to the next LF, CRLF or CR; false at the end of the text.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        if self.after_carriage_return && self.text.fill_buf()?.starts_with(b"\n") {
            self.text.consume(1);
        }
        self.count += 1;
        loop {
            let text = self.text.fill_buf()?;
            if text.is_empty() {
                return Ok(!self.line.is_empty());
            }
            let end = memchr::memchr2(b'\n', b'\r', text);
            let length = end.unwrap_or(text.len());
            if self.row_bytes + self.line.len() + length > MAX_ROW_BYTES {
                return Err(io::Error::other(format!(
                    "the row is longer than {} KiB; check that this is CSV text and that its quotes close",
                    MAX_ROW_BYTES / 1024
                )));
            }
            self.line.extend_from_slice(&text[..length]);
            self.after_carriage_return = text.get(length) == Some(&b'\r');
            self.text.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.handed_over >= self.line.len() {
            self.load()?;
        }
        let length = (&self.line[self.handed_over..]).read(out)?;
        self.handed_over += length;
        Ok(length)
    }
}

/// What follows the `#` or `%`, if `line` is a comment.
fn comment(line: &[u8]) -> Option<&[u8]> {
    let failed_formula = || SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error.as_bytes()));
    line.strip_prefix(b"#").or_else(|| line.strip_prefix(b"%")).filter(|_| !failed_formula())
}
