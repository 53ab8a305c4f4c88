//! The whole console, driven by scripted keys and a scripted clock.

mod demo;
mod people;
mod screens;
mod svg;

use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;

use super::{Moment, Source, run};

const SMALL: (u16, u16) = (80, 24);
const LARGE: (u16, u16) = (200, 50);

/// What the operator does, and when.
#[derive(Default)]
struct Session(Vec<Moment>);

impl Session {
    fn now(&self) -> Duration {
        self.0.last().map(|last| last.now).unwrap_or_default()
    }

    fn wait(mut self, seconds: f64) -> Self {
        let (start, frames) = (self.now(), (seconds / 0.25).ceil());
        let time = |frame| start + Duration::from_secs_f64(seconds * f64::from(frame) / frames);
        self.0.extend((1..=frames as u32).map(|frame| Moment { now: time(frame), key: None }));
        self
    }

    fn press(mut self, key: KeyCode) -> Self {
        self.0.push(Moment { now: self.now(), key: Some(key.into()) });
        self
    }

    fn keys(self, keys: &str) -> Self {
        keys.chars().map(KeyCode::Char).fold(self, Self::press)
    }

    /// The last frame.
    fn on(self, source: &mut dyn Source, (width, height): (u16, u16)) -> Buffer {
        let Ok(mut terminal) = Terminal::new(TestBackend::new(width, height));
        let Ok(()) = run(&mut terminal, source, self.0);
        terminal.backend().buffer().clone()
    }
}

fn after(seconds: f64) -> Session {
    Session::default().wait(seconds)
}

/// A frame with no colour.
fn text(frame: &Buffer) -> String {
    let rows = frame.content.chunks(frame.area.width.into());
    rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n")
        .collect()
}

#[track_caller]
fn assert_shows(frame: &Buffer, phrases: &[&str]) {
    let screen = text(frame);
    let unwrapped = screen.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(unwrapped.contains(phrase), "no `{phrase}` in\n{screen}");
    }
}
