//! Writes tables of numbers.

use std::io::{self, BufWriter, Write};

use crate::error::escaped;

/// A CSV file whose numbers read back to the same bits, and whose header stays text in a spreadsheet.
pub struct TableWriter<W: Write> {
    out: BufWriter<W>,
    columns: usize,
}

impl<W: Write> TableWriter<W> {
    /// Starts a table with these column titles.
    pub fn new(out: W, titles: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<Self> {
        let titles: Vec<_> = titles.into_iter().map(|title| inert(title.as_ref())).collect();
        let mut header = csv::Writer::from_writer(BufWriter::new(out));
        header.write_record(&titles)?;
        Ok(Self { out: header.into_inner().map_err(csv::IntoInnerError::into_error)?, columns: titles.len() })
    }

    /// Writes a row with one value for each column.
    pub fn write_row(&mut self, values: &[f64]) -> io::Result<()> {
        if values.len() != self.columns {
            let problem = format!("a row of {} values in a table of {} columns", values.len(), self.columns);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        for (index, value) in values.iter().enumerate() {
            write!(self.out, "{}{value:?}", if index == 0 { "" } else { "," })?;
        }
        writeln!(self.out)
    }

    /// Writes out what is buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// `title` with an apostrophe wherever a formula could start, also if cells are split at semicolons.
fn inert(title: &str) -> String {
    let guard = |part: &str| {
        let formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if formula { "'" } else { "" })
    };
    escaped(title).split_inclusive(';').map(guard).collect()
}
