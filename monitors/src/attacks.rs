//! A table of when attacks began and ended, for data that has no labels of its own.

use std::path::Path;

use armwarden_tables::Table;

use crate::Error;

/// The attacks of one or more files.
pub struct Attacks {
    name: String,
    spans: Vec<Span>,
}

struct Span {
    line: u64,
    /// If its ends are numbers.
    seconds: Option<[f64; 2]>,
    /// Otherwise they are dates, which have to be those of two rows.
    dates: [Vec<u64>; 2],
    is_under_way: bool,
    is_met: bool,
}

impl Attacks {
    /// Reads a table with the columns `start` and `end`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut table = Table::open(path)?;
        let [start, end] = ["start", "end"].map(|name| {
            let missing =
                || table.missing(format!("column `{name}`"), "list each attack's `start` and `end`");
            table.find(&[name])?.ok_or_else(missing)
        });
        let (ends, mut spans) = ([start?, end?], Vec::new());
        while let Some(mut row) = table.next_row()? {
            let [start, end] = ends.map(|column| row.number(column).ok());
            let (seconds, dates) =
                (start.zip(end).map(Into::into), ends.map(|column| date(row.text(column))));
            spans.push(Span { line: row.line(), seconds, dates, is_under_way: false, is_met: false });
        }
        Ok(Self { name: path.display().to_string(), spans })
    }

    /// Of the next row, which is at `t` seconds unless it has a `date`.
    pub(crate) fn class_at(&mut self, t: f64, written: Option<&str>) -> &'static str {
        let (written, mut class) = (written.map(date), "normal");
        for Span { seconds, dates: [start, end], is_under_way, is_met, .. } in &mut self.spans {
            let (is_within, is_complete) = match &written {
                Some(date) => (*is_under_way || date == start, date == end),
                None => (seconds.is_some_and(|[start, end]| (start..=end).contains(&t)), true),
            };
            (*is_under_way, *is_met) = (is_within && !is_complete, *is_met || is_within && is_complete);
            class = if is_within { "anomaly" } else { class };
        }
        class
    }

    /// Once all files are read: an attack that none of them has is a mistake, and would flatter the score.
    pub fn check(&self) -> Result<(), Error> {
        self.spans.iter().find(|span| !span.is_met).map_or(Ok(()), |Span { line, .. }| {
            let remedy = "write its start and end as the data's time column does, or remove it";
            Err(Error::Data(format!("{}, line {line}: the data has no such stretch; {remedy}", self.name)))
        })
    }
}

/// Its numbers in their order, whatever parts and pads them.
fn date(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
