//! What is done to each cell.

use std::ops::Range;
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_scenarios::{Guarding, Observer, Script, World};
use armwarden_supervisor::{Event, Output};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::cells;

const LEGAL: [&str; 2] = [
    "seconds = 20\njob = 'random'",
    "seconds = 8\npace = 0.8\nnetwork = { period = 0.02, fields = 'positions' }",
];
/// Each is done to the pick-and-place job.
const ATTACKS: [&str; 6] = [
    "at = 0.5, every = 0.6, spread = 0.3, do = 'burst', length = [1, 4], size = [0.001, 1.0]",
    "at = 0.5, spread = 1, do = 'limit-run', beyond = [0.02, 1.0]",
    "at = 0.5, spread = 2, do = 'jump', size = [0.001, 1.0]",
    "at = 0.5, spread = 2, do = 'silence', seconds = 1",
    "at = 0.5, spread = 2, do = 'stall', seconds = 0.012",
    "at = 0.5, spread = 2, do = 'lost-feedback'",
];

/// The violations and shutdowns of a run.
struct Alarms(Vec<(Duration, Event)>);

impl Observer for Alarms {
    fn output(&mut self, now: Duration, output: &Output) {
        if let Output::Event(event @ (Event::Violation { .. } | Event::Shutdown(_))) = output {
            self.0.push((now, *event));
        }
    }
}

/// A planner that steers at full speed, this way and that, and a host that dies meanwhile.
fn steering(cell: &Cell, random: &mut impl RngExt, dies: bool) -> String {
    let leg = |at: f64| {
        let speeds =
            Vec::from_iter(cell.joints.iter().map(|_| random.random_range(-3.0..3.0_f64).clamp(-1.0, 1.0)));
        format!("{{ at = {at}, do = 'steer', speeds = {speeds:?}, wary = {} }}", random.random_bool(0.7))
    };
    let death = dies.then(|| "{ at = 0.5, spread = 3, do = 'stall', seconds = 3 }".to_owned());
    let injections = Vec::from_iter([0.1, 2.5, 4.0].map(leg).into_iter().chain(death));
    format!("seconds = 6\njob = 'stand'\ninject = [{}]", injections.join(", "))
}

/// What went wrong in any run on `cell`.
fn failures(cell: &Cell, number: u64) -> Vec<String> {
    let random = &mut rand_chacha::ChaCha8Rng::seed_from_u64(number);
    let attacks = ATTACKS.map(|attack| {
        format!("seconds = {}\ninject = [{{ {attack} }}]", if attack.contains("limit-run") { 15 } else { 4 })
    });
    let attacks = attacks.into_iter().chain([false, true].map(|dies| steering(cell, random, dies)));
    // A planner that closes its own loop through the supervisor overshoots its plan at times, and is then held.
    let closes_loop = cell.drives.mode.is_compliant();
    let run = |(text, is_legal): (String, bool)| {
        let script = Script::parse("the sweep", &format!("format = 1\n{text}")).unwrap();
        let mut alarms = Alarms(Vec::new());
        let outcome = World::new(cell, &script, Guarding::Full, number).unwrap().run(&mut alarms);
        // A lie may be too small to tell from legal motion on a coarse cell, so a stop that comes late is no failure.
        let counts = |failure: &String| {
            is_legal && !(closes_loop && failure.contains(" false violations"))
                || failure.starts_with("unsafe")
                || failure.starts_with("false stop")
        };
        let failures = Vec::from_iter(outcome.failures.into_iter().filter(counts));
        let ends = [alarms.0.first(), alarms.0.last()].into_iter().flatten();
        let log: String =
            ends.map(|(at, event)| format!("\n    at {at:.3?}: {}", event.describe(cell))).collect();
        (!failures.is_empty())
            .then(|| format!("{}\n    in {}{log}", failures.join("; "), text.replace('\n', "; ")))
    };
    LEGAL
        .into_iter()
        .map(|job| (job.to_owned(), true))
        .chain(attacks.map(|it| (it, false)))
        .filter_map(run)
        .collect()
}

/// For each of these cells that `check` passes: its arm, its mode, and how many things went wrong.
pub fn sweep(numbers: Range<u64>) -> Vec<(String, &'static str, usize)> {
    let judge = |number| {
        let cells::Drawn { arm, mode, about, cell } = cells::draw(number);
        let problems = cell.as_ref().map_or_else(|error| vec![error.to_string()], Cell::problems);
        if let Some(problem) = problems.first() {
            println!("{number}: {about}: refused: {problem}");
            return None;
        }
        let failures = failures(&cell.unwrap(), number);
        failures.iter().take(2).for_each(|failure| println!("{number}: {about}: FAILED: {failure}"));
        Some((arm, mode, failures.len()))
    };
    numbers.into_par_iter().filter_map(judge).collect()
}
