//! Streams as files: tables of signals, tables of frames, and CAN logs.

use std::io::{self, BufReader, Write};
use std::path::Path;

use armwarden_canbridge::log;
use armwarden_tables::{Row, Table};

use crate::{Attacks, CYCLE, Error, Kind, Label, Message, Sample, Stream};

/// The most values or frames that a file may have: a day of a cell's signals, or an hour of its frames.
pub(crate) const MOST_VALUES: usize = 30_000_000;

const LONGEST_SHORT_ID: u32 = 0x7FF;
const LONGEST_ID: u32 = 0x1FFF_FFFF;

/// Where a table has several of these, the first counts.
const TIMES: [&str; 6] = ["t", "ts", "timestamp", "time", "datetime", "date"];
const LABELS: [&str; 5] = ["type", "class", "label", "anomaly", "att_flag"];
const CYCLES: [&str; 2] = [CYCLE, "cycle_idx"];
/// Labels that no monitor is scored on.
const OTHER_LABELS: [&str; 1] = ["changepoint"];

/// The columns that are no signals.
struct Margins {
    time: Option<usize>,
    label: Option<usize>,
}

impl Stream {
    /// Reads a file as a monitor of this `kind` takes it. A table of `attacks` takes the place of its own labels.
    pub fn read(kind: Kind, path: &Path, mut attacks: Option<&mut Attacks>) -> Result<Self, Error> {
        let name = path.display().to_string();
        let lowercase = name.to_lowercase();
        let is_log =
            [".log", ".asc", ".trc"].iter().any(|end| lowercase.trim_end_matches(".gz").ends_with(end));
        if kind == Kind::Bus && is_log {
            return read_log(&name, path, attacks);
        }
        let mut table = Table::open(path)?;
        let margins = Margins { time: first_of(&table, &TIMES)?, label: first_of(&table, &LABELS)? };
        let mut columns =
            if kind == Kind::Bus { Columns::of_frames(&table)? } else { Columns::of_signals(&table, kind)? };
        let mut stream = Self::new(&name, columns.signals(&table, kind));
        let (mut values, mut is_timed, mut remarks) = (Vec::new(), None, Vec::new());
        while let Some(mut row) = table.next_row()? {
            // A column with no number at all holds remarks. One that has any must have nothing else.
            if let (Columns::Signals(columns), true) = (&mut columns, stream.is_empty()) {
                for place in (usize::from(kind == Kind::Wear)..columns.len()).rev() {
                    if let Some(refusal) =
                        reading_in(&mut row, columns[place]).err().filter(|_| columns.len() > 1)
                    {
                        remarks.push((columns.remove(place), refusal));
                        stream.signals.remove(place);
                    }
                }
            }
            if let Some(place) = remarks.iter().position(|(column, _)| row.number(*column).is_ok()) {
                return Err(remarks.swap_remove(place).1.into());
            }
            // Only these two go by the time. The others take dates, or anything else, for a row's name.
            let needs_time = matches!(kind, Kind::Wear | Kind::Bus);
            let timed = *is_timed
                .get_or_insert_with(|| margins.time.filter(|&it| needs_time || row.number(it).is_ok()));
            let t = match timed {
                Some(column) => row.number(column)?,
                None if kind == Kind::Bus => return Err(too_timeless(&name)),
                None => stream.len() as f64,
            };
            let label = match &mut attacks {
                Some(attacks) => stream.label(
                    attacks.class_at(t, margins.time.filter(|_| timed.is_none()).map(|it| row.text(it))),
                ),
                None => margins.label.and_then(|column| label_in(&mut stream, row.text(column))),
            };
            match &columns {
                Columns::Signals(columns) => {
                    values.clear();
                    columns
                        .iter()
                        .try_for_each(|&column| value_in(&mut row, column).map(|it| values.push(it)))?;
                    stream.push(t, Sample::Row(&values), label);
                }
                Columns::Frames { bus, id, data } => {
                    stream.push(t, Sample::Frame(&frame_in(&row, *bus, *id, data)?), label)
                }
            }
            check_size(&stream)?;
        }
        Ok(stream)
    }

    /// Writes a table that [`Self::read`] takes.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let quoted: Vec<_> =
            self.signals.iter().map(|signal| format!("\"{}\"", signal.replace('"', "\"\""))).collect();
        writeln!(out, "t,{},type", if quoted.is_empty() { "bus,id,data".into() } else { quoted.join(",") })?;
        for ((t, sample), label) in self.samples().zip(&self.labels) {
            write!(out, "{t:.6},")?;
            match sample {
                Sample::Row(values) => values.iter().try_for_each(|value| write!(out, "{value},"))?,
                Sample::Frame(Message { bus, id, length, data }) => {
                    write!(out, "{bus},{id:03X},")?;
                    data.iter().take((*length).into()).try_for_each(|byte| write!(out, "{byte:02X}"))?;
                    write!(out, ",")?;
                }
            }
            writeln!(out, "{}", label.map_or("", |label| &self.classes[usize::from(label)]))?;
        }
        out.flush()
    }
}

enum Columns {
    Signals(Vec<usize>),
    Frames { bus: Option<usize>, id: usize, data: Vec<usize> },
}

impl Columns {
    fn of_signals(table: &Table, kind: Kind) -> Result<Self, Error> {
        let is_signal = |&column: &usize| {
            let name = table.columns()[column].name.to_lowercase();
            ![&TIMES[..], &LABELS, &CYCLES, &OTHER_LABELS, &[""]].concat().contains(&name.as_str())
        };
        let mut columns: Vec<_> = (0..table.columns().len()).filter(is_signal).collect();
        if columns.is_empty() {
            return Err(table.missing("signal", "give a table with a column for each sensor").into());
        }
        if kind == Kind::Wear {
            let missing = || table.missing("column `cycle`", "add one that numbers the work cycles");
            columns.insert(0, first_of(table, &CYCLES)?.ok_or_else(missing)?);
        }
        Ok(Self::Signals(columns))
    }

    fn of_frames(table: &Table) -> Result<Self, Error> {
        let missing =
            |what| table.missing(what, "give a table with `t`, `id` and `data`, or a CAN log ending in .log");
        let id =
            first_of(table, &["id", "can_id", "arbitration_id"])?.ok_or_else(|| missing("column `id`"))?;
        let mut data = Vec::from_iter(first_of(table, &["data", "payload", "payload_hex"])?);
        for byte in (0..=8).filter(|_| data.is_empty()).collect::<Vec<_>>() {
            data.extend(first_of(table, &[&format!("byte{byte}"), &format!("data{byte}")])?);
        }
        if data.is_empty() {
            return Err(missing("column `data`").into());
        }
        Ok(Self::Frames { bus: table.find(&["bus"])?, id, data })
    }

    fn signals(&self, table: &Table, kind: Kind) -> Vec<String> {
        let Self::Signals(columns) = self else { return Vec::new() };
        let name = |(place, &column): (usize, &usize)| match (kind, place) {
            (Kind::Wear, 0) => CYCLE.into(),
            _ => table.columns()[column].name.replace(char::is_control, " "),
        };
        columns.iter().enumerate().map(name).collect()
    }
}

fn first_of(table: &Table, names: &[&str]) -> Result<Option<usize>, Error> {
    Ok(names.iter().find_map(|name| table.find(&[name]).transpose()).transpose()?)
}

/// A number, or a switch's state as a PLC or a spreadsheet spells it.
fn reading_in(row: &mut Row, column: usize) -> Result<f64, armwarden_tables::Error> {
    let is = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(row.text(column)));
    match (is(["true", "on", "yes"]), is(["false", "off", "no"])) {
        (false, false) => row.number(column),
        (is_on, _) => Ok(is_on.into()),
    }
}

fn value_in(row: &mut Row, column: usize) -> Result<f32, Error> {
    let value = reading_in(row, column)?;
    Ok(if value.abs() < 1e15 {
        value as f32
    } else {
        return Err(row.refuse(column, "is beyond 1e15; scale it").into());
    })
}

fn label_in(stream: &mut Stream, text: &str) -> Label {
    let text = text.to_lowercase().replace(char::is_control, " ");
    match (text.replace(',', ".").parse::<f64>(), text.as_str()) {
        (Ok(..0.0), _) | (_, "" | "nan" | "na" | "n/a" | "#n/a" | "null") => None,
        (Ok(0.0), _) | (_, "normal" | "benign" | "false" | "no") => Some(0),
        (Ok(_), _) | (_, "true" | "yes") => stream.label("anomaly"),
        (_, class) => stream.label(class),
    }
}

fn frame_in(row: &Row, bus: Option<usize>, id: usize, data: &[usize]) -> Result<Message, Error> {
    let hex = |column: usize, digits: &str| {
        let digits = digits.trim_start_matches("0x").trim_start_matches("0X");
        u32::from_str_radix(digits, 16).map_err(|_| row.refuse(column, "is not hexadecimal"))
    };
    let bus =
        bus.map_or(Ok(0), |it| row.text(it).parse().map_err(|_| row.refuse(it, "is no bus from 0 to 255")))?;
    let id = hex(id, row.text(id))?;
    let is_long = id & LONGEST_ID > LONGEST_SHORT_ID;
    let mut message = Message { bus, id: id | u32::from(is_long) << 31, ..Message::default() };
    let words =
        data.iter().flat_map(|&column| row.text(column).split_whitespace().map(move |it| (column, it)));
    for (column, text) in words {
        let text = text.trim_start_matches("0x").trim_start_matches("0X");
        if text.len() > 128 || text.len() > 1 && text.len() % 2 == 1 {
            return Err(row.refuse(column, "is not up to 64 pairs of hexadecimal digits").into());
        }
        for at in (0..text.len()).step_by(2) {
            let byte = hex(column, text.get(at..text.len().min(at + 2)).unwrap_or("?"))?;
            if let Some(it) = message.data.get_mut(usize::from(message.length)) {
                *it = byte as u8;
            }
            message.length = message.length.saturating_add(1);
        }
    }
    Ok(message)
}

/// Buses are numbered in the order of their names, except that an export of a recording keeps the cell's numbers.
fn read_log(name: &str, path: &Path, mut attacks: Option<&mut Attacks>) -> Result<Stream, Error> {
    let refuse = |problem: &dyn std::fmt::Display| Error::Data(format!("{name}: {problem}"));
    let file =
        std::fs::File::open(path).and_then(armwarden_tables::unpacked).map_err(|error| refuse(&error))?;
    let (mut stream, mut buses) = (Stream::new(name, Vec::new()), Vec::<String>::new());
    let own = |name: &str| ["planner", "drives"].iter().position(|&bus| bus == name);
    for entry in log::Reader::new(BufReader::new(file)) {
        let log::Entry { time, interface, frame, sent } = entry.map_err(|error| refuse(&error))?;
        if !buses.contains(&interface) && buses.len() < 256 {
            buses.push(interface.clone());
        }
        let bus = buses.iter().position(|bus| *bus == interface).unwrap_or(255) as u8;
        if let Some(message) =
            Message::of(bus, &frame).filter(|_| own(&interface).is_none() || sent != Some(true))
        {
            let t = time.ok_or_else(|| too_timeless(name))?.as_secs_f64();
            let label = attacks.as_mut().and_then(|attacks| stream.label(attacks.class_at(t, None)));
            stream.push(t, Sample::Frame(&message), label);
        }
        check_size(&stream)?;
    }
    let number =
        |name: &String| own(name).unwrap_or(buses.iter().filter(|&other| other < name).count()) as u8;
    stream.renumber_buses(&Vec::from_iter(buses.iter().map(number)));
    Ok(stream)
}

fn too_timeless(name: &str) -> Error {
    Error::Data(format!(
        "{name}: its frames have no time in seconds; add a column `t`, or log with `candump -l`"
    ))
}

fn check_size(stream: &Stream) -> Result<(), Error> {
    let fits = stream.len() * stream.signals.len().max(1) <= MOST_VALUES;
    fits.then_some(())
        .ok_or_else(|| Error::Data(format!("{} has over 30 million values; split it", stream.name)))
}
