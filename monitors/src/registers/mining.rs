//! Finds the rules that healthy runs keep.

use std::cmp::Reverse;

use super::REGISTER_VALUES;
use super::probe::{Moment, Probe, State};
use super::rulebook::{Allowed, Rule};
use crate::Stream;

/// How often something must have happened before a rule is made of it.
const SUPPORT: usize = 15;
/// A signal with more values than this is a quantity.
const MOST_VALUES: usize = 16;
/// Only this many states, the commonest, are compared with the other signals. It bounds the cost.
const MOST_STATES: usize = 64;
/// Two signals go in step if neither changes more often than this while the other rests.
const MOST_LAG: f32 = 4.0;
/// A signal is restless if it never rests for more rows than this, and stuck after ten times as many.
const MOST_REST: f32 = 20.0;
/// A quantity may pass its range by these shares of its whole span and of its size.
const MARGINS: [f32; 2] = [0.1, 0.02];

/// What a probe has read.
#[derive(Clone, Default)]
struct Tally {
    count: usize,
    /// How many readings were half a register or more. Of steps, those are falls.
    large: usize,
    low: f32,
    high: f32,
    /// Up to one more than [`MOST_VALUES`].
    values: Vec<f32>,
}

impl Tally {
    fn add(&mut self, reading: f32) {
        let (low, high) = if self.count == 0 { (reading, reading) } else { (self.low, self.high) };
        (self.low, self.high, self.count) = (low.min(reading), high.max(reading), self.count + 1);
        self.large += usize::from(reading >= (REGISTER_VALUES / 2) as f32);
        if self.values.len() <= MOST_VALUES && !self.values.contains(&reading) {
            self.values.push(reading);
        }
    }
}

fn tally_probes(runs: &[Stream], probes: impl IntoIterator<Item = Probe>) -> Vec<(Probe, Tally)> {
    let mut tallies = Vec::from_iter(probes.into_iter().map(|probe| (probe, Tally::default())));
    for run in runs {
        let (mut moment, mut counts) = (Moment::default(), vec![0.0; tallies.len()]);
        for row in run.rows() {
            moment.advance(row);
            for ((probe, tally), count) in tallies.iter_mut().zip(&mut counts) {
                if let Some(reading) = probe.read(&moment, count) {
                    tally.add(reading);
                }
            }
        }
    }
    tallies
}

#[derive(Clone, Copy, PartialEq)]
enum Nature {
    /// It has a few values, and stays at them.
    States,
    /// It goes up, but for a rare restart.
    Counter,
    Quantity,
}

/// One signal, by itself.
struct Profile {
    nature: Nature,
    values: Tally,
    steps: Tally,
    longest_rest: f32,
}

impl Profile {
    fn of(runs: &[Stream], signal: usize) -> Self {
        let tallies = tally_probes(runs, [Probe::Value, Probe::Step, Probe::Rest].map(|probe| probe(signal)));
        let [values, steps, rests] = std::array::from_fn(|place| tallies[place].1.clone());
        let has_few = values.values.len() <= MOST_VALUES;
        let restarts = if has_few { 0 } else { steps.count / MOST_VALUES };
        // A counter in the upper half of its register is read as negative.
        let is_a_switch = values.low >= 0.0 && values.high <= 1.0;
        let nature = if steps.count > 0 && steps.large <= restarts && !is_a_switch {
            Nature::Counter
        } else if has_few && 3 * steps.count <= values.count {
            Nature::States
        } else {
            Nature::Quantity
        };
        Self { nature, values, steps, longest_rest: rests.high }
    }

    /// Its values where these were `seen`, with room to spare.
    fn allowed(&self, seen: &Tally) -> Allowed {
        if self.nature == Nature::States {
            return Allowed::one_of(seen.values.clone());
        }
        let Tally { low, high, .. } = self.values;
        let margin = MARGINS[0] * (high - low) + MARGINS[1] * high.max(-low);
        Allowed::Between(seen.low - margin, seen.high + margin)
    }

    fn rules(&self, signal: usize) -> impl Iterator<Item = Rule> {
        let own = match self.nature {
            Nature::Counter => (Probe::Step(signal), Allowed::Between(0.0, 3.0 * self.steps.high)),
            _ => (Probe::Value(signal), self.allowed(&self.values)),
        };
        let is_restless = self.longest_rest <= MOST_REST && self.steps.count >= SUPPORT;
        let rest = is_restless.then_some((Probe::Rest(signal), Allowed::Between(0.0, 10.0 * MOST_REST)));
        [own].into_iter().chain(rest).map(|(probe, allowed)| Rule { probe, allowed })
    }
}

/// Of `runs` whose rows have this many `signals`.
pub fn rules(runs: &[Stream], signals: usize) -> Vec<Rule> {
    let profiles = Vec::from_iter((0..signals).map(|signal| Profile::of(runs, signal)));
    let own = profiles.iter().enumerate().flat_map(|(signal, profile)| profile.rules(signal));
    own.chain(rules_of_states(runs, &profiles)).chain(rules_of_pace(runs, &profiles)).collect()
}

/// Those that have begun often enough for rules.
fn common_states(runs: &[Stream], profiles: &[Profile]) -> Vec<State> {
    let with_states = profiles.iter().enumerate().filter(|(_, profile)| profile.nature == Nature::States);
    let states = Vec::from_iter(
        with_states
            .flat_map(|(signal, profile)| profile.values.values.iter().map(move |&it| State(signal, it))),
    );
    let beginnings = tally_probes(runs, states.iter().map(|&state| Probe::Before(state.0, state)));
    let mut counts = Vec::from_iter(states.into_iter().zip(beginnings.iter().map(|(_, tally)| tally.count)));
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
        .into_iter()
        .filter(|&(_, count)| count >= SUPPORT)
        .map(|(state, _)| state)
        .take(MOST_STATES)
        .collect()
}

/// Which values go with each state, and which come before it.
fn rules_of_states(runs: &[Stream], profiles: &[Profile]) -> Vec<Rule> {
    let (states, mut probes) = (common_states(runs, profiles), Vec::new());
    for (signal, profile) in profiles.iter().enumerate().filter(|(_, profile)| profile.steps.count >= SUPPORT)
    {
        for &state in &states {
            let is_other = profile.nature != Nature::Counter && signal != state.0;
            probes.extend(is_other.then_some(Probe::While(signal, state)));
            probes.extend((profile.nature == Nature::States).then_some(Probe::Before(signal, state)));
        }
    }
    let rule = |(probe, mut seen): (Probe, Tally)| {
        let signal = probe.signals().0;
        let all = &profiles[signal].values.values;
        // That a rare value never went with the state may be chance.
        seen.values.extend(all.iter().filter(|&&value| !states.contains(&State(signal, value))));
        let (allowed, Tally { low, high, .. }) = (profiles[signal].allowed(&seen), &profiles[signal].values);
        // Of course a signal had another value before it changed.
        let is_news =
            |&value: &f32| !allowed.has(value) && probe != Probe::Before(signal, State(signal, value));
        (seen.count >= SUPPORT && all.iter().chain([low, high]).any(is_news))
            .then_some(Rule { probe, allowed })
    };
    tally_probes(runs, probes).into_iter().filter_map(rule).collect()
}

/// Which signals go in step. Counted in changes and not in time, this holds however long the machine waits.
fn rules_of_pace(runs: &[Stream], profiles: &[Profile]) -> Vec<Rule> {
    let ticks = |&signal: &usize| {
        profiles[signal].nature != Nature::Quantity && profiles[signal].steps.count >= SUPPORT
    };
    let signals = Vec::from_iter((0..profiles.len()).filter(ticks).take(MOST_STATES));
    let pairs = signals
        .iter()
        .flat_map(|&one| signals.iter().filter(move |&&it| it < one).map(move |&other| (one, other)));
    let lags =
        tally_probes(runs, pairs.flat_map(|(one, other)| [Probe::Lag(one, other), Probe::Lag(other, one)]));
    let in_step = lags.chunks(2).filter(|both_ways| both_ways.iter().all(|(_, lag)| lag.high <= MOST_LAG));
    // Changes that came together may as well come a row apart.
    in_step
        .flatten()
        .map(|(probe, lag)| Rule { probe: *probe, allowed: Allowed::Between(0.0, lag.high.max(1.0)) })
        .collect()
}
