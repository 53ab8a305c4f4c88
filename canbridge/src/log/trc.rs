//! PEAK's TRC logs, versions 1.0 to 2.1.
//!
//! ```text
//! ;$FILEVERSION=1.1
//!      1)         4.0  Rx         0201  2  0F 00
//! ```

use super::{Entry, Line, first, frame, interface, time_in, was_sent};
use crate::FrameKind;

/// The bytes for each data length code above 8.
const FD_LENGTHS: [usize; 7] = [12, 16, 20, 24, 32, 48, 64];

/// A letter for each column, as version 2.1 lists them: Number, time Offset, Type, Bus, Id, direction, Reserved,
/// Length code, length in bytes, and Data.
pub struct Header(String);

impl Default for Header {
    fn default() -> Self {
        Self("NOILD".into())
    }
}

impl Header {
    pub fn read(&mut self, line: &str) -> Line {
        let line = line.trim();
        match line.split_once('=').map(|(key, value)| (key.to_uppercase(), value.trim())) {
            Some((key, "1.1")) if key == ";$FILEVERSION" => self.0 = "NOdILD".into(),
            Some((key, "1.2")) if key == ";$FILEVERSION" => self.0 = "NOBdILD".into(),
            Some((key, "1.3")) if key == ";$FILEVERSION" => self.0 = "NOBdIRLD".into(),
            Some((key, "2.0")) if key == ";$FILEVERSION" => self.0 = "NOTIdlD".into(),
            Some((key, columns)) if key == ";$COLUMNS" => self.0 = columns.replace([',', ' '], ""),
            _ => {}
        }
        if line.is_empty() || line.starts_with(';') {
            return Line::Other;
        }
        let words: Vec<_> = line.split_whitespace().collect();
        let column = |letter| words.get(self.0.find(letter)?).copied();
        let Some(time) = column('O').and_then(|millis| time_in(millis, 1e-3)) else { return Line::Foreign };
        let kind = match column('T').or(column('d').filter(|word| was_sent(word).is_none())) {
            _ if column('I') == Some("FFFFFFFF") => return Line::Other,
            None | Some("DT") if column('D') == Some("RTR") => FrameKind::Remote,
            None | Some("DT") => FrameKind::Data,
            Some("RR") => FrameKind::Remote,
            Some("FD" | "FB" | "FE" | "BI") => FrameKind::Fd,
            // A status, a warning, or a count of errors.
            Some(_) => return Line::Other,
        };
        let entry = || {
            let length = match (column('l').or(column('L'))?.parse().ok()?, kind) {
                (_, FrameKind::Remote) => 0,
                (code @ 9.., FrameKind::Fd) if column('l').is_none() => *FD_LENGTHS.get(code - 9)?,
                (length, FrameKind::Fd) => length,
                (code, _) => code.min(8),
            };
            let (id, bytes) = (column('I')?, words.get(self.0.find('D')?..).unwrap_or_default());
            Some(Entry {
                time: Some(time),
                interface: interface(column('B').unwrap_or("1"))?,
                frame: frame(
                    u32::from_str_radix(id, 16).ok()?,
                    id.len() > 4,
                    kind,
                    16,
                    first(length, bytes),
                )?,
                sent: column('d').and_then(was_sent),
            })
        };
        entry().map_or(Line::Broken, Line::Frame)
    }
}
