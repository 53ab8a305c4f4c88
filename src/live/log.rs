//! The log on stderr. A reader that stalls loses lines, and holds up nothing.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use armwarden_supervisor::Severity;

use crate::output::note;

/// How long the last lines get to be written, when the process ends.
const LAST_CALL: Duration = Duration::from_secs(1);

pub struct Log {
    lines: SyncSender<String>,
    /// Disconnects when the writer has ended.
    written: Receiver<()>,
}

impl Log {
    pub fn start() -> Self {
        let (lines, unwritten) = mpsc::sync_channel::<String>(4096);
        let (done, written) = mpsc::channel();
        thread::spawn(move || {
            unwritten.iter().for_each(|line| note(&line));
            drop(done);
        });
        Self { lines, written }
    }

    pub fn write(&self, uptime: Duration, severity: Severity, message: &str) {
        _ = self.lines.try_send(format!("{:8.3} s  {:<8}{message}", uptime.as_secs_f64(), severity.label()));
    }

    pub fn finish(self) {
        drop(self.lines);
        _ = self.written.recv_timeout(LAST_CALL);
    }
}
