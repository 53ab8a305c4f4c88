//! Labelled connections: NSL-KDD as text or ARFF, and our own flow tables.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use armwarden_learning::Source;
use armwarden_tables::{Row, Table};
use sha2::{Digest, Sha256};

use crate::class::Label;
use crate::connection::{Connection, Content, Traffic};
use crate::error::Error;
use crate::nominal::{Flag, Protocol, Service};

/// The most labelled rows in one file: 16 times those of NSL-KDD.
pub const MAX_ROWS: usize = 2_000_000;

/// The largest file, as it is stored.
pub const MAX_DATA_BYTES: u64 = 256 << 20;

const NOMINAL: [&str; 3] = ["protocol_type", "service", "flag"];
const LABEL: [&str; 5] = ["label", "labels", "class", "attack", "attack_type"];

/// Far above any count of bytes or seconds, and far below where an `f32` overflows.
const MAX_VALUE: f64 = 1e18;

/// A connection, and what it is known to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Example {
    /// The features.
    pub connection: Connection,
    /// The truth.
    pub label: Label,
}

/// The examples from one source.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// Where they came from.
    pub source: Source,
    /// In the source's order.
    pub examples: Vec<Example>,
    /// Rows that were left out because their label is empty.
    pub unlabelled: usize,
}

impl Dataset {
    /// Examples that come from no file. `name` says how they were made.
    pub fn new(name: &str, examples: Vec<Example>) -> Self {
        Self {
            source: Source { name: name.into(), rows: examples.len(), sha256: None },
            examples,
            unlabelled: 0,
        }
    }

    /// Reads NSL-KDD text, ARFF or a flow table, gzipped or not.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|data| data.take(MAX_DATA_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::Unreadable { file: file.clone(), cause })?;
        if bytes.len() as u64 > MAX_DATA_BYTES {
            return Err(Error::TooLarge { file });
        }
        let mut dataset = Self::from_bytes(&file, bytes)?;
        dataset.source.name = path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(dataset)
    }

    /// As [`Self::read`], from bytes that messages call `name`.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self, Error> {
        let sha256 = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        let mut table = Table::with_usual_columns(name, Cursor::new(bytes), &nsl_kdd_columns())?;
        let columns = Columns::find(&table)?;
        let (mut examples, mut unlabelled) = (Vec::new(), 0);
        while let Some(mut row) = table.next_row()? {
            match columns.example(&mut row)? {
                Some(example) => examples.push(example),
                None => unlabelled += 1,
            }
            if examples.len() + unlabelled > MAX_ROWS {
                return Err(Error::TooLarge { file: name.into() });
            }
        }
        if examples.is_empty() {
            return Err(Error::Unlabelled { file: name.into() });
        }
        let source = Source { name: name.into(), rows: examples.len(), sha256: Some(sha256) };
        Ok(Self { source, examples, unlabelled })
    }

    /// Writes it as a flow table, which has no content features.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut table = FlowWriter::new(out, &[])?;
        self.examples.iter().try_for_each(|row| table.write(&[], &row.connection, Some(row.label)))?;
        table.flush()
    }

    /// Whether every connection has its content features.
    pub fn has_content(&self) -> bool {
        self.examples.iter().all(|example| example.connection.content.is_some())
    }
}

/// The columns of the text files, which have no header. The difficulty is not a feature.
fn nsl_kdd_columns() -> Vec<&'static str> {
    let (own, windows) = Traffic::NAMES.split_at(6);
    [&own[..1], &NOMINAL, &own[1..], &Content::NAMES, windows, &["label", "difficulty"]].concat()
}

/// Where a table has each feature.
struct Columns {
    nominal: [usize; 3],
    traffic: [usize; Traffic::COUNT],
    content: Option<[usize; Content::COUNT]>,
    label: usize,
}

impl Columns {
    fn find(table: &Table) -> Result<Self, armwarden_tables::Error> {
        let nominal = Self::all(table, NOMINAL, "give NSL-KDD text or ARFF, or a flow table")?;
        let traffic = Self::all(table, Traffic::NAMES, "a table needs all 28 header features")?;
        let any_content = Content::NAMES.iter().any(|name| find(table, name) != Ok(None));
        let content =
            any_content.then(|| Self::all(table, Content::NAMES, "give all 13 content features or none"));
        let no_label = || table.missing("column `label`", "add one that says `normal` or names the attack");
        Ok(Self {
            nominal,
            traffic,
            content: content.transpose()?,
            label: table.find(&LABEL)?.ok_or_else(no_label)?,
        })
    }

    fn all<const N: usize>(
        table: &Table,
        names: [&str; N],
        remedy: &str,
    ) -> Result<[usize; N], armwarden_tables::Error> {
        let mut columns = [0; N];
        for (column, name) in columns.iter_mut().zip(names) {
            *column = find(table, name)?.ok_or_else(|| table.missing(format!("column `{name}`"), remedy))?;
        }
        Ok(columns)
    }

    fn example(&self, row: &mut Row) -> Result<Option<Example>, armwarden_tables::Error> {
        let [protocol, service, flag] = self.nominal;
        let connection = Connection {
            protocol: word(row, protocol, Protocol::named, "is no protocol; write tcp, udp or icmp")?,
            service: word(
                row,
                service,
                Service::named,
                "is not a service of NSL-KDD; write `other` instead",
            )?,
            flag: word(row, flag, Flag::named, "is no connection flag; write one such as SF, S0 or REJ")?,
            traffic: numbers(row, self.traffic, Traffic::NAMES)?.into(),
            content: self.content.map(|at| numbers(row, at, Content::NAMES)).transpose()?.map(Content::from),
        };
        if row.text(self.label).is_empty() {
            return Ok(None);
        }
        let unknown = "is no label; write normal, dos, probe, r2l, u2r, anomaly or an attack of NSL-KDD";
        Ok(Some(Example { connection, label: word(row, self.label, Label::named, unknown)? }))
    }
}

/// The column of a feature, whose title may have spaces for underscores.
fn find(table: &Table, name: &str) -> Result<Option<usize>, armwarden_tables::Error> {
    table.find(&[name, &name.replace('_', " ")])
}

/// The value that a cell names. ARFF may put it in single quotes.
fn word<T>(
    row: &Row,
    column: usize,
    named: fn(&str) -> Option<T>,
    problem: &str,
) -> Result<T, armwarden_tables::Error> {
    named(row.text(column).trim_matches('\'')).ok_or_else(|| row.refuse(column, problem))
}

fn numbers<const N: usize>(
    row: &mut Row,
    columns: [usize; N],
    names: [&str; N],
) -> Result<[f32; N], armwarden_tables::Error> {
    let mut values = [0.0; N];
    for ((value, column), name) in values.iter_mut().zip(columns).zip(names) {
        let (number, most) = (row.number(column)?, if name.ends_with("_rate") { 1.0 } else { MAX_VALUE });
        if !(0.0..=most).contains(&number) {
            return Err(row.refuse(column, format!("is not from 0 to {most:?}; give the features unscaled")));
        }
        *value = number as f32;
    }
    Ok(values)
}

/// Writes a flow table: any columns of the caller's, the 28 header features, and the label.
pub struct FlowWriter<W: Write> {
    table: csv::Writer<W>,
}

impl<W: Write> FlowWriter<W> {
    /// Starts a table whose first columns have these titles. Reading ignores them.
    pub fn new(out: W, titles: &[&str]) -> io::Result<Self> {
        let mut table = csv::Writer::from_writer(out);
        table.write_record([titles, &NOMINAL, &Traffic::NAMES, &LABEL[..1]].concat())?;
        Ok(Self { table })
    }

    /// Writes one flow. `cells` go under the caller's titles as they are, so they must not be a peer's text.
    /// A flow without a label is never trained on.
    pub fn write(
        &mut self,
        cells: &[&dyn Display],
        flow: &Connection,
        label: Option<Label>,
    ) -> io::Result<()> {
        let nominal = [flow.protocol.name(), flow.service.name(), flow.flag.name()].map(String::from);
        let cells = cells.iter().map(ToString::to_string).chain(nominal);
        let cells = cells.chain(flow.traffic.values().map(|value| value.to_string()));
        Ok(self.table.write_record(cells.chain([label.map_or("", Label::name).into()]))?)
    }

    /// Writes out what is buffered.
    pub fn flush(&mut self) -> io::Result<()> {
        self.table.flush()
    }
}
