//! The text that can-utils' `candump` writes: its log files (`-l`), and what it prints on a terminal.
//!
//! ```text
//! (1700000000.123456) can0 201#0F0010270000
//!   can0  201   [6]  0F 00 10 27 00 00
//! ```

use std::fmt;
use std::io::{self, BufRead, Read};
use std::time::Duration;

use crate::{Frame, FrameKind};

/// Longer than the line of any CAN FD frame.
const MAX_LINE_BYTES: u64 = 4096;
/// How many lines may stand above the first frame or below the last, such as a title or a shell's prompt.
const MAX_PREAMBLE: u64 = 20;
/// Marks an error frame in an identifier of 8 digits.
const ERROR_FLAG: u32 = 0x2000_0000;
const ID_BITS: u32 = 0x1FFF_FFFF;

/// One frame of a log. It displays as a line of a log file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// When it was seen, if the log says so in seconds.
    pub time: Option<Duration>,
    /// The bus that it was seen on.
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
    #[error(
        "line {0} is not a frame as candump writes it, such as `(0.004000) can0 201#0F00`; mend or remove it"
    )]
    Line(u64),
    /// A line in which candump admits to a gap.
    #[error(
        "line {0} says that frames were dropped, which would look like a fault; remove it to go on regardless"
    )]
    Dropped(u64),
    /// Its start.
    #[error("no line near its start is a frame as candump writes it, such as `(0.004000) can0 201#0F00`")]
    NoFrames,
}

/// The frames of a log, in constant memory. It ends after its first error.
pub struct Reader<R> {
    source: R,
    line: u64,
    text: Vec<u8>,
    began: bool,
    ended: bool,
}

impl<R: BufRead> Reader<R> {
    /// Read from `source`.
    pub fn new(source: R) -> Self {
        Self { source, line: 0, text: Vec::new(), began: false, ended: false }
    }

    fn read(&mut self) -> Result<Option<Entry>, Error> {
        let mut unread = None;
        while self.began || self.line <= MAX_PREAMBLE {
            self.text.clear();
            self.line += 1;
            let length = self.source.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.text)?;
            let text = String::from_utf8_lossy(&self.text);
            // `-e` explains an error frame in lines that start with a tab.
            let is_detail = text.starts_with('\t');
            // A terminal shows the Ctrl-C that ends a dump.
            let text = text.trim_start_matches('\u{feff}').trim_start_matches("^C").trim();
            match Entry::parse(text).filter(|_| (length as u64) < MAX_LINE_BYTES) {
                Some(entry) => return unread.map_or(Ok(Some(entry)), |line| Err(Error::Line(line))),
                None if length == 0 && self.began => return Ok(None),
                None if text.starts_with("DROPCOUNT") => return Err(Error::Dropped(self.line)),
                None if self.began && !is_detail && !text.is_empty() && !text.starts_with('#') => {
                    let first = *unread.get_or_insert(self.line);
                    if self.line > first + MAX_PREAMBLE {
                        return Err(Error::Line(first));
                    }
                }
                None => {}
            }
        }
        Err(Error::NoFrames)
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

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let (time, rest) = match line.strip_prefix('(') {
            Some(rest) => {
                rest.split_once(')').and_then(|(time, rest)| Some((Some(parse_time(time)?), rest)))?
            }
            None => (None, line),
        };
        let words: Vec<_> = rest.split_whitespace().collect();
        let (&interface, words) = words.split_first()?;
        let (frame, direction) = match words {
            [compact] => (parse_compact(compact)?, None),
            [compact, direction] if compact.contains('#') => (parse_compact(compact)?, Some(*direction)),
            // `-x` adds the direction and two flags of CAN FD.
            [direction @ ("RX" | "TX"), _, _, columns @ ..] => (parse_columns(columns)?, Some(*direction)),
            columns => (parse_columns(columns)?, None),
        };
        let sent = match direction {
            Some("T" | "t" | "TX") => Some(true),
            Some("R" | "r" | "RX") => Some(false),
            Some(_) => return None,
            None => None,
        };
        Some(Self { time, interface: interface.into(), frame, sent })
    }
}

/// Seconds, or the date and time of `-tA`.
fn parse_time(text: &str) -> Option<Duration> {
    let (whole, fraction) = text.trim().split_once(['.', ',']).unwrap_or((text.trim(), "0"));
    let nanoseconds = format!("{fraction:0<9}").get(..9)?.parse().ok()?;
    let seconds = match whole.contains(':') {
        true => {
            humantime::parse_rfc3339_weak(whole).ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs()
        }
        false => whole.parse().ok()?,
    };
    Some(Duration::new(seconds, nanoseconds))
}

/// `123#1122`, `123#R` or `123##01122`.
fn parse_compact(text: &str) -> Option<Frame> {
    let (id, rest) = text.split_once('#')?;
    let (kind, digits) = match rest.as_bytes() {
        [b'R' | b'r', ..] => (FrameKind::Remote, ""),
        [b'#', _flags, ..] => (FrameKind::Fd, rest.get(2..)?),
        // A length code above 8 follows an underscore.
        _ => (FrameKind::Data, rest.split('_').next()?),
    };
    frame(id, kind, (0..digits.len()).step_by(2).map(|at| digits.get(at..at + 2)))
}

/// `123 [2] 11 22`. The length of an FD frame has two digits.
fn parse_columns(words: &[&str]) -> Option<Frame> {
    let [id, length, rest @ ..] = words else { return None };
    let length = length.strip_prefix('[')?.strip_suffix(']')?;
    let (kind, count) = match (rest.first(), length.len()) {
        (Some(&"remote"), _) => (FrameKind::Remote, 0),
        (_, 1) => (FrameKind::Data, length.parse().ok()?),
        _ => (FrameKind::Fd, length.parse().ok()?),
    };
    frame(id, kind, (0..count).map(|at: usize| rest.get(at).copied()))
}

fn frame<'a>(id: &str, kind: FrameKind, bytes: impl Iterator<Item = Option<&'a str>>) -> Option<Frame> {
    let hex = |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    let (number, is_long) = (hex(id)?, id.len() > 3);
    let kind = if number & ERROR_FLAG != 0 { FrameKind::Error } else { kind };
    let extended = is_long && kind != FrameKind::Error;
    let mut frame = Frame { id: number & ID_BITS, extended, kind, data: Default::default() };
    for digits in bytes {
        frame.data.try_push(hex(digits?)?.try_into().ok()?).ok()?;
    }
    ((is_long || number <= 0x7FF) && (kind == FrameKind::Fd || frame.data.len() <= 8)).then_some(frame)
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = self.time.unwrap_or_default();
        write!(f, "({:010}.{:06}) {} {}", time.as_secs(), time.subsec_micros(), self.interface, self.frame)?;
        self.sent.iter().try_for_each(|&sent| f.write_str(if sent { " T" } else { " R" }))
    }
}

/// As a log file has it, and as `cansend` takes it.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { id, extended, kind, data } = self;
        match kind {
            FrameKind::Error => write!(f, "{:08X}#", id | ERROR_FLAG),
            _ if *extended => write!(f, "{id:08X}#"),
            _ => write!(f, "{id:03X}#"),
        }?;
        match kind {
            FrameKind::Remote => f.write_str("R"),
            FrameKind::Fd => f.write_str("#0"),
            FrameKind::Data | FrameKind::Error => Ok(()),
        }?;
        data.iter().try_for_each(|byte| write!(f, "{byte:02X}"))
    }
}
