//! The text that can-utils' `candump` writes: its log files (`-l`), and what it prints on a terminal.
//!
//! ```text
//! (1700000000.123456) can0 201#0F0010270000
//!   can0  201   [6]  0F 00 10 27 00 00
//! ```

use std::fmt;
use std::time::Duration;

use super::{Entry, Line, first};
use crate::{Frame, FrameKind};

/// Marks an error frame in an identifier of 8 digits.
const ERROR_FLAG: u32 = 0x2000_0000;
const ID_BITS: u32 = 0x1FFF_FFFF;

pub(super) fn read(line: &str) -> Line {
    // A terminal shows the Ctrl-C that ends a dump.
    let text = line.trim_start_matches("^C").trim();
    match Entry::parse(text) {
        Some(entry) => Line::Frame(entry),
        // `-e` explains an error frame in lines that start with a tab.
        None if line.starts_with('\t') || text.is_empty() || text.starts_with('#') => Line::Other,
        None => Line::Foreign,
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
            // The CrySyS data set adds two labels.
            [compact, "False" | "1", _] if compact.contains('#') => (parse_compact(compact)?, None),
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
    frame(id, kind, first(count, rest))
}

fn frame<'a>(id: &str, kind: FrameKind, bytes: impl Iterator<Item = Option<&'a str>>) -> Option<Frame> {
    let number = u32::from_str_radix(id, 16).ok().filter(|_| !id.starts_with('+'))?;
    let kind = if number & ERROR_FLAG != 0 { FrameKind::Error } else { kind };
    super::frame(number & ID_BITS, id.len() > 3 && kind != FrameKind::Error, kind, 16, bytes)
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
