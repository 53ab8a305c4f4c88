//! Learns the limits, the way of ageing and the paper's network from healthy runs.

use armwarden_learning::{quantile, seeded};

use super::curve::{Cutter, Cycle, Grid, POINTS, seconds};
use super::distance::{DISTANCES, euclidean};
use super::forecast::Recurrent;
use super::{PAPER, Wear};
use crate::{CYCLE, Error, Stream, TrainingSet};

/// The share of the healthy cycles that count as usual. The rest may be odd without loosening a limit.
const USUAL: f64 = 0.9;
/// A limit is so many times the usual distance.
const MARGIN: f32 = 4.0;
/// No limit is below this share of its curve's size, however exactly the training repeats itself.
const FINEST: f32 = 0.002;
/// The points reach over so many times the usual length of a cycle.
const ROOM: f32 = 1.1;
/// A level has aged if it moves by so many limits in half a run. Warmth alone moves it less.
const AGED: f32 = 2.0;
/// The fewest forecasts that limits are drawn from.
const FEWEST: usize = 8;
/// The paper's network is kept from one in so many examples, the latest, and its limits come from those.
const HELD_BACK: usize = 3;

pub fn learn(training: &TrainingSet) -> Result<Wear, Error> {
    let signals = &training.about.signals;
    if signals.len() < 2 || !signals[0].eq_ignore_ascii_case(CYCLE) {
        return Err(Error::Data(format!(
            "wear needs rows of `{CYCLE}`, the cycle's number, and then a signal or more"
        )));
    }
    let parts = Vec::from_iter(training.streams.iter().flat_map(Stream::healthy_parts));
    let is_paper = training.about.recipe == PAPER;
    let needed = if is_paper { FEWEST * HELD_BACK } else { FEWEST };
    let runs = cut(&parts, Grid { step: 1.0, rests: false });
    if examples(&runs).len() < needed {
        return Err(Error::Data(format!("wear needs a run of at least {} healthy cycles", needed + 3)));
    }
    let step = ROOM * usual(runs.iter().flatten().map(seconds)) / POINTS as f32;
    if !step.is_normal() {
        return Err(Error::Data("wear needs cycles of several rows, with times that rise".into()));
    }

    let draft = |rests| {
        let grid = Grid { step, rests };
        let mut wear =
            Wear { signals: signals.clone(), grid, limits: Vec::new(), ageing: Vec::new(), network: None };
        let runs = cut(&parts, grid);
        wear.limits = limits(&wear, &examples(&runs))?;
        Ok::<_, Error>((wear, runs))
    };
    // Gaps are filled in whichever way makes the cycles more alike.
    let looseness = |wear: &Wear| wear.limits.as_flattened().iter().map(|limit| limit.ln()).sum::<f32>();
    let (holding, resting) = (draft(false)?, draft(true)?);
    let (mut wear, runs) = if looseness(&resting.0) < looseness(&holding.0) { resting } else { holding };
    if is_paper {
        let (examples, mut random) = (examples(&runs), seeded(training.seed));
        let (shown, held_back) = examples.split_at(examples.len() - examples.len() / HELD_BACK);
        let scales = wear.limits.iter().map(|&[_, euclidean, _]| euclidean).collect();
        wear.network.insert(Recurrent::new(scales, &mut random)?).fit(shown, &mut random)?;
        wear.limits = limits(&wear, held_back)?;
    }
    wear.ageing = ageing(&wear, &runs);
    Ok(wear)
}

/// Each run's cycles but the first and the last, which may not be whole.
fn cut(runs: &[Stream], grid: Grid) -> Vec<Vec<Cycle>> {
    let cycles = |run: &Stream| {
        let mut cutter = Cutter::new(grid);
        run.times.iter().zip(run.rows()).filter_map(|(&t, row)| cutter.see(t, row)).skip(1).collect()
    };
    runs.iter().map(cycles).collect()
}

/// Each is a cycle after all that came before it in its run.
fn examples(runs: &[Vec<Cycle>]) -> Vec<&[Cycle]> {
    runs.iter().flat_map(|run| (1..run.len()).map(|last| &run[..=last])).collect()
}

fn usual(values: impl Iterator<Item = f32>) -> f32 {
    quantile(&mut Vec::from_iter(values), USUAL).unwrap_or_default()
}

fn limits(wear: &Wear, examples: &[&[Cycle]]) -> Result<Vec<[f32; DISTANCES.len()]>, Error> {
    let trials = examples.iter().filter_map(|example| example.split_last());
    let trials = Vec::from_iter(trials.map(|(cycle, past)| (cycle, wear.forecast(past))));
    let of_signal = |signal: usize| {
        let size = usual(trials.iter().map(|(cycle, _)| euclidean(&cycle[signal], &[0.0; POINTS])));
        if !size.is_finite() {
            return Err(Error::Data(format!(
                "{:?} is too large to learn; scale it down",
                wear.signals[signal]
            )));
        }
        let floor = if signal == 0 { wear.grid.step } else { (FINEST * size).max(f32::MIN_POSITIVE) };
        Ok(DISTANCES.map(|distance| {
            let errors = trials.iter().map(|(cycle, forecast)| distance(&cycle[signal], &forecast[signal]));
            (MARGIN * usual(errors)).max(floor)
        }))
    };
    (0..wear.signals.len()).map(of_signal).collect()
}

/// How each level moves in half a run. If none does, wear is taken to raise them all in proportion, as
/// friction does the energy that each joint loses in a cycle.
fn ageing(wear: &Wear, runs: &[Vec<Cycle>]) -> Vec<f32> {
    let medians = |rises: Vec<Vec<f32>>| {
        let median = |signal: usize| quantile(&mut Vec::from_iter(rises.iter().map(|it| it[signal])), 0.5);
        Vec::from_iter((0..wear.signals.len()).filter_map(median))
    };
    let pairs = runs.iter().flat_map(|run| run.iter().zip(&run[run.len() / 2..]));
    let seen = medians(pairs.map(|(young, old)| wear.rises(young, old)).collect());
    if seen.iter().any(|rise| rise.abs() >= AGED) {
        return seen;
    }
    let nothing = vec![[0.0; POINTS]; wear.signals.len()];
    let mut levels = medians(runs.iter().flatten().map(|cycle| wear.rises(&nothing, cycle)).collect());
    // It does not make a cycle longer.
    levels[0] = 0.0;
    levels
}
