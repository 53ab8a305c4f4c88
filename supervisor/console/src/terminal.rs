//! The real terminal and the real clock.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Context, Result};
use armwarden_runtime::Interrupt;
use ratatui::crossterm::event::{self, KeyEvent};

use super::{Moment, Source};

const FRAME_PERIOD: Duration = Duration::from_millis(66);

/// Whether stdin and stdout are both a terminal.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Take over the terminal, and give it back as it was on a quit, a signal, an error or a panic.
pub fn open(source: &mut dyn Source) -> Result<()> {
    let interrupt = Interrupt::catch()?;
    let shown = ratatui::try_init().and_then(|mut terminal| {
        let (keys, opened) = (keys(), Instant::now());
        let moments = iter::from_fn(|| {
            let key = keys.recv_timeout(FRAME_PERIOD);
            let goes_on = !interrupt.came() && key != Err(RecvTimeoutError::Disconnected);
            goes_on.then(|| Moment { now: opened.elapsed(), key: key.ok() })
        });
        super::run(&mut terminal, source, moments)
    });
    shown.and(ratatui::try_restore()).context("cannot use the terminal")
}

/// Keys are read by a thread of their own, because a read never returns once the terminal has hung up.
fn keys() -> Receiver<KeyEvent> {
    let (pressed, keys) = mpsc::sync_channel(64);
    thread::spawn(move || {
        let events = iter::from_fn(|| event::read().ok());
        events.filter_map(|event| event.as_key_press_event()).try_for_each(|key| pressed.send(key))
    });
    keys
}
