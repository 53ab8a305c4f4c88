//! The escalation and the enable logic, checked on the real core for every order and timing of some events.
//!
//! It is a breadth-first search, by the number of events. Between two events any number of cycles may pass. Two cells
//! count as one once they have looked alike from outside for equally long. `MOST_EVENTS` searches deeper.

mod cell;
mod stories;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use armwarden_supervisor::Mode;
use cell::{EVENTS, Event, TinyCell};

/// Each event, after so many cycles without one.
type Path = Vec<(u32, Event)>;

fn replay(start: &TinyCell, path: &Path) -> TinyCell {
    let mut cell = start.clone();
    for &(cycles, event) in path {
        (0..cycles).for_each(|_| cell.cycle(None));
        cell.cycle(Some(event));
    }
    cell
}

/// Every cycle checks the promises. Gives the modes that were reached.
fn explore(start: &TinyCell) -> Vec<Mode> {
    let most_events = std::env::var("MOST_EVENTS").map_or(3, |count| count.parse().unwrap());
    let (mut seen, mut modes, mut paths) = (HashSet::new(), Vec::new(), vec![Path::new()]);
    for events in 0..=most_events {
        let mut longer = Vec::new();
        for path in &paths {
            let wait = || {
                let mut cell = replay(start, path);
                for cycles in 0.. {
                    if !seen.insert(cell.looks()) {
                        break;
                    }
                    modes.extend(Some(cell.mode()).filter(|mode| !modes.contains(mode)));
                    let next = EVENTS.into_iter().filter(|&event| events < most_events && cell.admits(event));
                    longer.extend(next.map(|event| [path, &[(cycles, event)][..]].concat()));
                    cell.cycle(None);
                }
            };
            assert!(catch_unwind(AssertUnwindSafe(wait)).is_ok(), "after {path:?}");
        }
        println!("{events} events: {} states", seen.len());
        paths = longer;
    }
    modes
}

#[test]
fn no_events_break_a_promise_from_an_idle_arm() {
    let modes = explore(&TinyCell::idle());
    for mode in
        [Mode::Running, Mode::Holding, Mode::Braking, Mode::Stopping, Mode::Latched, Mode::Maintenance]
    {
        assert!(modes.contains(&mode), "{mode:?} was never reached");
    }
}

#[test]
fn no_events_break_a_promise_from_a_moving_arm() {
    assert!(explore(&TinyCell::moving()).contains(&Mode::Idle));
}
