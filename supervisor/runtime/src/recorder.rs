//! The recorder's thread, which alone waits for the disk.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::Result;
use armwarden_config::Cell;
use armwarden_recorder::{Folder, Note, Notice, Recorder, Tap};
use armwarden_supervisor::{Memory, Severity, Supervisor};

use super::journal::Entry;

/// How often the disk is written to, and so the most that a kill can lose.
const WRITE_PERIOD: Duration = Duration::from_millis(400);
/// How long the last file gets to be closed, when the process ends.
const LAST_CALL: Duration = Duration::from_secs(3);

/// The service's end of the thread. Without a folder there is no thread, and this does nothing.
pub struct RecorderThread {
    notes: SyncSender<Note>,
    /// Disconnects when the thread has ended.
    news: Receiver<(Severity, String)>,
    was_dropping: std::cell::Cell<bool>,
}

impl RecorderThread {
    /// Record `supervisor`, which has just been made from `cell` and `memory`.
    pub fn start(
        folder: Option<Folder>,
        supervisor: &Supervisor,
        cell: &Cell,
        memory: Memory,
    ) -> Result<(Self, Option<Tap>)> {
        let ((notes, unwritten), (tell, news)) = (mpsc::sync_channel(256), mpsc::channel());
        let this = Self { notes, news, was_dropping: false.into() };
        let Some(folder) = folder else { return Ok((this, None)) };
        tell.send((Severity::Info, format!("recording in {}", folder.path().display())))?;
        let (tap, feed) = Tap::new(supervisor);
        let started = UNIX_EPOCH.elapsed().unwrap_or_default();
        let recorder = Recorder::new(feed, folder, cell.clone(), memory, started);
        crate::host::helper_thread("recorder")
            .stack_size(1 << 20)
            .spawn(move || record(recorder, &unwritten, &tell))?;
        Ok((this, Some(tap)))
    }

    /// Record a line of the log that is not one of the core's events.
    pub fn note(&self, entry: &Entry) {
        _ = self.notes.try_send(Note { t: entry.t, severity: entry.severity, message: entry.text.clone() });
    }

    /// What the operator should be told. A thread that hangs in a write cannot tell of it, but the tap can.
    pub fn news(&self, tap_is_dropping: bool) -> impl Iterator<Item = (Severity, String)> {
        let began = !self.was_dropping.replace(tap_is_dropping) && tap_is_dropping;
        let stalled =
            began.then(|| (Severity::Alarm, "nothing is being recorded: the disk is too slow".into()));
        stalled.into_iter().chain(self.news.try_iter())
    }

    /// Close the last file, and give the last news.
    pub fn finish(self) -> impl Iterator<Item = (Severity, String)> {
        drop(self.notes);
        let deadline = Instant::now() + LAST_CALL;
        std::iter::from_fn(move || {
            self.news.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
        })
    }
}

fn record(mut recorder: Recorder, notes: &Receiver<Note>, news: &Sender<(Severity, String)>) {
    let tell = |notice: Notice| _ = news.send((Severity::Alarm, notice.to_string()));
    let mut due = Instant::now();
    loop {
        if Instant::now() >= due {
            due = Instant::now() + WRITE_PERIOD;
            recorder.work().into_iter().for_each(tell);
        }
        match notes.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(note) => recorder.note(&note),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return recorder.finish().into_iter().for_each(tell),
        }
    }
}
