//! Logs of CAN frames: can-utils' `candump`, Vector's ASC and PEAK's TRC.

mod asc;
mod candump;
mod trc;

use std::io::{self, BufRead, Read};
use std::time::Duration;

use crate::{Frame, FrameKind};

/// Longer than the line of any CAN FD frame.
const MAX_LINE_BYTES: u64 = 4096;
/// How many lines may stand above the first frame or below the last, such as a title or a shell's prompt.
const MAX_PREAMBLE: u64 = 20;

/// One frame of a log. It displays as a line of a candump log file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// When it was seen, if the log says so.
    pub time: Option<Duration>,
    /// The bus that it was seen on. Channel 1 of an ASC or TRC log is `can0`.
    pub interface: String,
    /// The frame.
    pub frame: Frame,
    /// Whether the host that made the log sent it, if the log says so.
    pub sent: Option<bool>,
}

/// Why a log cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file itself.
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    /// A line between frames.
    #[error("line {0} is not a frame as the rest of the log writes them; mend or remove it")]
    Line(u64),
    /// A line in which candump admits to a gap.
    #[error(
        "line {0} says that frames were dropped, which would look like a fault; remove it to go on regardless"
    )]
    Dropped(u64),
    /// Its start.
    #[error(
        "no line near its start is a frame as candump writes it, such as `(0.004000) can0 201#0F00`, or begins an \
         ASC or TRC log"
    )]
    NoFrames,
}

/// What one line is.
enum Line {
    Frame(Entry),
    /// A comment, or an event that is no frame.
    Other,
    /// Meant for a frame, and damaged.
    Broken,
    /// No part of the log.
    Foreign,
}

enum Dialect {
    Candump,
    Asc(asc::Header),
    Trc(trc::Header),
}

/// The frames of a log, in constant memory. It ends after its first error.
pub struct Reader<R> {
    source: R,
    dialect: Dialect,
    line: u64,
    text: Vec<u8>,
    began: bool,
    ended: bool,
}

impl<R: BufRead> Reader<R> {
    /// Read from `source`, whose first lines tell its kind.
    pub fn new(source: R) -> Self {
        Self { source, dialect: Dialect::Candump, line: 0, text: Vec::new(), began: false, ended: false }
    }

    fn read(&mut self) -> Result<Option<Entry>, Error> {
        let mut unread = None;
        loop {
            self.text.clear();
            self.line += 1;
            let length = self.source.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.text)?;
            let text = String::from_utf8_lossy(&self.text);
            let text = text.trim_start_matches('\u{feff}');
            if !self.began && matches!(self.dialect, Dialect::Candump) {
                self.dialect = Dialect::begun_by(text.trim());
            }
            let is_candump = matches!(self.dialect, Dialect::Candump);
            let line = match &mut self.dialect {
                _ if !self.began && (length == 0 || is_candump && self.line > MAX_PREAMBLE + 1) => {
                    return Err(Error::NoFrames);
                }
                _ if length == 0 => return Ok(None),
                _ if length as u64 == MAX_LINE_BYTES => Line::Foreign,
                _ if text.starts_with("DROPCOUNT") => return Err(Error::Dropped(self.line)),
                Dialect::Candump => candump::read(text),
                Dialect::Asc(header) => header.read(text),
                Dialect::Trc(header) => header.read(text),
            };
            match line {
                Line::Frame(entry) => return unread.map_or(Ok(Some(entry)), |line| Err(Error::Line(line))),
                Line::Broken => return Err(Error::Line(self.line)),
                Line::Foreign if self.began || !is_candump => {
                    let first = *unread.get_or_insert(self.line);
                    if self.line > first + MAX_PREAMBLE {
                        return Err(Error::Line(first));
                    }
                }
                Line::Foreign | Line::Other => {}
            }
        }
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.ended { None } else { self.read().transpose() };
        (self.began, self.ended) = (true, !matches!(next, Some(Ok(_))));
        next
    }
}

impl Dialect {
    fn begun_by(line: &str) -> Self {
        let line = line.to_lowercase();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            _ if line.starts_with(";$") || line.starts_with(";#") => Self::Trc(trc::Header::default()),
            ["base", "hex" | "dec", ..] | ["begin", "triggerblock", ..] => Self::Asc(asc::Header::default()),
            _ => Self::Candump,
        }
    }
}

/// A number with a point or a comma before its fraction, in units of so many seconds.
fn time_in(text: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(text.replace(',', ".").parse::<f64>().ok()? * unit).ok()
}

/// The bus of a channel that is counted from 1.
fn interface(channel: &str) -> Option<String> {
    Some(format!("can{}", channel.parse::<u8>().ok()?.checked_sub(1)?))
}

/// Whether `word` says that the host sent a frame; `None` if it is no direction.
fn was_sent(word: &str) -> Option<bool> {
    ["rx", "tx"].iter().position(|direction| word.eq_ignore_ascii_case(direction)).map(|place| place == 1)
}

/// A frame, if its identifier and its `bytes`, written in `radix`, fit its kind.
fn frame<'a>(
    id: u32,
    extended: bool,
    kind: FrameKind,
    radix: u32,
    bytes: impl Iterator<Item = Option<&'a str>>,
) -> Option<Frame> {
    let mut frame = Frame { id, extended, kind, data: Default::default() };
    for digits in bytes {
        frame
            .data
            .try_push(u8::from_str_radix(digits.filter(|it| !it.starts_with('+'))?, radix).ok()?)
            .ok()?;
    }
    let id_bits = if extended || kind == FrameKind::Error { 29 } else { 11 };
    (id >> id_bits == 0 && (kind == FrameKind::Fd || frame.data.len() <= 8)).then_some(frame)
}

/// The first `count` of `words`, each of which must be there.
fn first<'a>(count: usize, words: &[&'a str]) -> impl Iterator<Item = Option<&'a str>> {
    (0..count).map(|place| words.get(place).copied())
}
