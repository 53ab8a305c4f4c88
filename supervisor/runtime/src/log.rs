//! The log on stderr, as text or as JSON lines. A reader that stalls loses lines, and holds up nothing.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, SystemTime};

use armwarden_config::Cell;
use armwarden_supervisor::{Event, Severity};
use serde::Serialize;
use serde_json::{Value, json};

use super::journal::Entry;

/// How long the last lines get to be written, when the process ends.
const LAST_CALL: Duration = Duration::from_secs(1);
const MOST_WAITING: usize = 4096;

/// The form of the log.
#[derive(Clone, Copy)]
pub enum LogFormat {
    /// A line of text for each entry.
    Text,
    /// A line of JSON for each entry, with the event's fields.
    Json,
}

pub struct Log {
    format: LogFormat,
    cell: String,
    joints: Vec<String>,
    lines: SyncSender<String>,
    /// Lines that found no room since the last one that did.
    lost: std::cell::Cell<u64>,
    /// Disconnects when the writer has ended.
    written: Receiver<()>,
}

#[derive(Serialize)]
struct JsonLine<'a> {
    /// Seconds since 1970, and since the supervisor started.
    time: f64,
    t: f64,
    severity: Severity,
    cell: &'a str,
    message: &'a str,
    #[serde(skip_serializing_if = "Value::is_null")]
    event: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    fields: Value,
}

impl Log {
    pub fn start(format: LogFormat, cell: &Cell) -> Self {
        Self::to(io::stderr(), format, cell)
    }

    fn to(mut out: impl Write + Send + 'static, format: LogFormat, cell: &Cell) -> Self {
        let (lines, unwritten) = mpsc::sync_channel::<String>(MOST_WAITING);
        let (done, written) = mpsc::channel();
        let writer = crate::host::helper_thread("log").spawn(move || {
            unwritten.iter().for_each(|line| _ = out.write_all((line + "\n").as_bytes()));
            drop(done);
        });
        writer.expect("a thread can be started");
        let joints = cell.joints.iter().map(|joint| printable(&joint.name)).collect();
        Self { format, cell: printable(&cell.name), joints, lines, lost: 0.into(), written }
    }

    /// `event` is what the entry tells of, if it comes from the core.
    pub fn write(&self, entry: &Entry, event: Option<&Event>) {
        let send = |entry: &Entry, event| self.lines.try_send(self.line(entry, event)).is_ok();
        let gap = |lost| {
            let text = format!("{lost} lines of the log were lost, because its reader was too slow");
            Entry { severity: Severity::Warning, text, ..entry.clone() }
        };
        if self.lost.get() > 0 && send(&gap(self.lost.get()), None) {
            self.lost.set(0);
        }
        if !send(entry, event) {
            self.lost.update(|lost| lost + 1);
        }
    }

    fn line(&self, &Entry { t, severity, ref text, .. }: &Entry, event: Option<&Event>) -> String {
        let message = &printable(text);
        if let LogFormat::Text = self.format {
            return format!("{t:8.3} s  {:<8}{message}", severity.label());
        }
        // An event is its name, or an object with its name as the one key.
        let (event, mut fields) = match serde_json::to_value(event).unwrap_or_default() {
            Value::Object(event) => {
                event.into_iter().next().map(|(name, it)| (name.into(), it)).unwrap_or_default()
            }
            name => (name, Value::Null),
        };
        self.name_joints(&mut fields);
        // Log stores want a key to keep its type from line to line.
        let fields = match fields {
            Value::Null | Value::Object(_) => fields,
            Value::Number(_) => json!({ "count": fields }),
            _ => json!({ "name": fields }),
        };
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as f64 / 1e6;
        serde_json::to_string(&JsonLine { time, t, severity, cell: &self.cell, message, event, fields })
            .unwrap_or_default()
    }

    /// The core knows a joint by its index, and a reader by its name.
    fn name_joints(&self, fields: &mut Value) {
        for (key, value) in fields.as_object_mut().into_iter().flatten() {
            match value.as_u64().filter(|_| key == "joint").and_then(|index| self.joints.get(index as usize))
            {
                Some(name) => *value = name.as_str().into(),
                None => self.name_joints(value),
            }
        }
    }

    pub fn finish(self) {
        drop(self.lines);
        _ = self.written.recv_timeout(LAST_CALL);
    }
}

/// Text from files and peers stays text: it cannot steer the terminal, or reverse the words after it.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let harmless = |c: char| !(c.is_control() || reorders(c)) || matches!(c, '\n' | '\t');
    text.chars().map(|c| if harmless(c) { c.to_string() } else { c.escape_default().to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn a_stalled_reader_holds_up_nothing_and_is_told_what_it_lost() {
        let (reader, writer) = io::pipe().unwrap();
        let log = Log::to(writer, LogFormat::Text, &Cell::preset("heavy7").unwrap());
        let write = |text| log.write(&Entry::new(Duration::ZERO, Severity::Info, text), None);
        let mut sent = 0;
        while log.lost.get() < 7 {
            write("chatter");
            sent += 1;
        }
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
        let early: Vec<_> = lines.by_ref().take(MOST_WAITING).collect();
        write("the end");
        let all = early.into_iter().chain(lines.take_while(|line| !line.ends_with("the end")));
        let stands_for = |line: String| line.split_whitespace().nth(3).unwrap().parse().unwrap_or(1);
        assert_eq!(all.map(stands_for).sum::<u64>(), sent);
    }
}
