//! Vector's ASC logs.
//!
//! ```text
//! 0.004000 1 201 Rx d 2 0F 00
//! 0.008000 CANFD 1 Rx 201 Name 1 0 2 2 0F 00
//! ```

use std::time::Duration;

use super::{Entry, Line, first, frame, interface, time_in, was_sent};
use crate::{Frame, FrameKind};

/// The class that SocketCAN gives an error frame on the wire.
const BUS_ERROR: u32 = 0x80;
/// The flag that marks a frame as FD.
const EXTENDED_DATA_LENGTH: u32 = 1 << 12;

/// What the lines so far have said of the next.
#[derive(Default)]
pub struct Header {
    decimal: bool,
    /// The time so far, if each stamp counts from the one before.
    elapsed: Option<Duration>,
}

impl Header {
    pub fn read(&mut self, line: &str) -> Line {
        let line = line.to_lowercase();
        let words: Vec<_> = line.split_whitespace().collect();
        if let ["base", radix, rest @ ..] = &words[..] {
            (self.decimal, self.elapsed) =
                (*radix == "dec", rest.contains(&"relative").then_some(Duration::ZERO));
        }
        let Some((mut time, words)) =
            words.split_first().and_then(|(time, rest)| Some((time_in(time, 1.0)?, rest)))
        else {
            return Line::Other;
        };
        if let Some(elapsed) = &mut self.elapsed {
            *elapsed = elapsed.saturating_add(time);
            time = *elapsed;
        }
        let error = || frame(BUS_ERROR, false, FrameKind::Error, 16, first(0, &[]));
        let (channel, direction, frame) = match *words {
            ["canfd", channel, direction, "errorframe", ..] => (channel, direction, error()),
            ["canfd", channel, direction, id, ref rest @ ..] => (channel, direction, self.fd_frame(id, rest)),
            [channel, "errorframe", ..] => (channel, "rx", error()),
            [channel, id, direction @ ("rx" | "tx"), ref rest @ ..] => {
                (channel, direction, self.classic_frame(id, rest))
            }
            _ => return Line::Other,
        };
        match (interface(channel), was_sent(direction), frame) {
            (Some(interface), sent @ Some(_), Some(frame)) => {
                Line::Frame(Entry { time: Some(time), interface, frame, sent })
            }
            (Some(_), Some(_), None) => Line::Broken,
            // Another kind of bus, or a request to send.
            _ => Line::Other,
        }
    }

    fn classic_frame(&self, id: &str, words: &[&str]) -> Option<Frame> {
        match words {
            ["r", ..] => self.frame(id, FrameKind::Remote, 0, &[]),
            ["d", length, bytes @ ..] => self.frame(
                id,
                FrameKind::Data,
                usize::from_str_radix(length, self.radix()).ok()?.min(8),
                bytes,
            ),
            _ => None,
        }
    }

    fn fd_frame(&self, id: &str, words: &[&str]) -> Option<Frame> {
        let has_name = !matches!(*words.first()?, "0" | "1");
        let [_switched, _passive, code, length, bytes @ ..] = &words[usize::from(has_name)..] else {
            return None;
        };
        let length = length.parse().ok()?;
        // Classic frames on an FD channel are logged in this form too. The flags are the third word after the data.
        let flags = bytes.get(length..).and_then(|rest| u32::from_str_radix(rest.get(2)?, 16).ok());
        let kind = match (length, flags) {
            (0, _) if *code != "0" => FrameKind::Remote,
            (..=8, Some(flags)) if flags & EXTENDED_DATA_LENGTH == 0 => FrameKind::Data,
            _ => FrameKind::Fd,
        };
        self.frame(id, kind, length, bytes)
    }

    fn frame(&self, id: &str, kind: FrameKind, length: usize, bytes: &[&str]) -> Option<Frame> {
        let number = u32::from_str_radix(id.trim_end_matches('x'), self.radix()).ok()?;
        frame(number, id.ends_with('x'), kind, self.radix(), first(length, bytes))
    }

    fn radix(&self) -> u32 {
        if self.decimal { 10 } else { 16 }
    }
}
