//! The operator's console.
//!
//! A [`Source`] feeds the [`Model`], keys change the `Controls`, and `screen` draws the two. None
//! of that touches a terminal or a clock: `run` is given both, so that tests can script them.

mod advice;
mod attached;
mod controls;
mod demo;
mod figure;
mod model;
mod panels;
mod screen;
mod terminal;
#[cfg(test)]
mod tests;

use std::time::Duration;

use armwarden_runtime::Request;
use ratatui::Terminal;
use ratatui::backend::Backend;
use ratatui::crossterm::event::KeyEvent;

pub use attached::Attached;
use controls::{Controls, Intent};
pub use demo::Demo;
pub use model::Model;
pub use terminal::{has_terminal, open};

/// The supervisor that the console shows and operates.
pub trait Source {
    /// Bring `model` up to its `now`. It must not block.
    fn update(&mut self, model: &mut Model);
    /// Pass on the operator's order. It must not block either.
    fn order(&mut self, request: Request);
    /// A key that means nothing to the console itself.
    fn press(&mut self, _key: char) {}
}

/// An occasion to draw: a key was pressed, or a frame's time has passed.
#[derive(Clone, Copy)]
struct Moment {
    /// Since the console opened.
    now: Duration,
    key: Option<KeyEvent>,
}

/// Run until the operator quits or the moments end.
fn run<B: Backend>(
    terminal: &mut Terminal<B>,
    source: &mut dyn Source,
    moments: impl IntoIterator<Item = Moment>,
) -> Result<(), B::Error> {
    let (mut model, mut controls) = (Model::default(), Controls::default());
    for Moment { now, key } in moments {
        model.now = now;
        match key.and_then(|key| controls.press(key, &mut model)) {
            Some(Intent::Quit) => break,
            Some(Intent::Order(request)) => source.order(request),
            Some(Intent::Other(key)) => source.press(key),
            None => {}
        }
        source.update(&mut model);
        controls.follow(&model);
        terminal.draw(|frame| screen::draw(&model, &controls, frame.area(), frame.buffer_mut()))?;
    }
    Ok(())
}
