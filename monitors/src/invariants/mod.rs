//! Rules that hold across states, and banks of models that name a lying sensor.
//!
//! After Ahmed and others, "Machine Learning for CPS Security", sections 7 and 8.

mod banks;
mod columns;
mod condition;
mod growth;
mod mining;
mod rules;

use std::sync::Arc;

use armwarden_learning::ModelFile;
use serde::{Deserialize, Serialize};

use self::banks::{Banks, Levels, worst};
use self::columns::Column;
use self::rules::{MOST_ANTECEDENTS, MOST_RULES, Rule};
use crate::{About, Error, Method, Sample, Stream, TrainingSet, Verdict, Watch};

/// The ways to train.
pub const RECIPES: &[&str] = &["default", "paper"];

const MOST_SIGNALS: usize = 128;
const LEAST_ROWS: usize = 100;
/// A sensor's model has two weights for each signal.
const ROWS_PER_SIGNAL: usize = 10;
/// A rule that is broken for this many rows calls an operator.
const RULE_ALARM_ROWS: u32 = 10;
/// So do sensors that are flagged for this many rows, and [`ALARM_MARGIN`] times as long as in training.
const SENSOR_ALARM_ROWS: u32 = 50;
const ALARM_MARGIN: u32 = 4;
const MOST_BLAMED: usize = 3;

/// What sets the recipes apart.
struct Settings {
    as_in_paper: bool,
    /// The rows for which a rule may be broken, because devices are polled one after another.
    grace: u32,
    /// The factor by which a sensor must pass its limit to break a rule.
    leeway: f32,
    /// The share of the rows in which a premise must be true.
    support: f32,
    /// How often chance should have broken a rule, for each antecedent after the first.
    evidence: f32,
}

impl Settings {
    fn of(about: &About) -> Self {
        match about.recipe.as_str() {
            // The rarest state that the paper has rules for is in 0.77 % of its rows.
            "paper" => Self { as_in_paper: true, grace: 0, leeway: 1.0, support: 0.007, evidence: 0.0 },
            _ => Self { as_in_paper: false, grace: 4, leeway: 2.0, support: 0.002, evidence: 10.0 },
        }
    }
}

/// Learns from the healthy rows of a training set.
pub fn train(training: &TrainingSet) -> Result<Arc<dyn Method>, Error> {
    let runs: Vec<_> = training.streams.iter().flat_map(Stream::healthy_parts).collect();
    let (width, settings) = (training.about.signals.len(), Settings::of(training.about));
    if !(1..=MOST_SIGNALS).contains(&width) {
        return Err(Error::Data(format!(
            "invariants need a table of 1 to {MOST_SIGNALS} signals, not {width}"
        )));
    }
    let (rows, needed) =
        (runs.iter().map(|run| run.len() - 1).sum::<usize>(), LEAST_ROWS.max(ROWS_PER_SIGNAL * width));
    if rows < needed {
        return Err(Error::Data(format!(
            "invariants need {needed} healthy rows, and there are {rows}; record for longer"
        )));
    }
    let columns: Vec<_> = (0..width).map(|signal| Column::of(&runs, signal)).collect();
    let rules = mining::mine(&runs, &columns, &settings);
    if rules.is_empty() && !columns.iter().any(Column::is_sensor) {
        return Err(Error::Data(
            "no rule holds and there is no sensor; add signals that depend on each other".into(),
        ));
    }
    let banks = Banks::fit(&runs, &columns, settings.as_in_paper).filter(|banks| banks.suits(width));
    let banks =
        banks.ok_or_else(|| Error::Data("the sensors cannot be modelled; scale them nearer to 1".into()))?;
    let streaks = |run| banks.scores(run).scan(0, |streak, score| Some(extend(streak, score >= 1.0)));
    let sensor_alarm_rows =
        SENSOR_ALARM_ROWS.max(ALARM_MARGIN * runs.iter().flat_map(streaks).max().unwrap_or(0));
    Ok(Invariants::new(training.about, Learned { rules, banks, sensor_alarm_rows }))
}

/// The model that [`train`] made, from its file.
pub fn load(about: &About, file: &ModelFile) -> Result<Arc<dyn Method>, Error> {
    let (learned, width) = (file.get::<Learned>("invariants")?, about.signals.len());
    let fits = |rule: &Rule| rule.premise.len() <= MOST_ANTECEDENTS && rule.signals().all(|it| it < width);
    let Learned { rules, banks, sensor_alarm_rows } = &learned;
    if rules.len() > MOST_RULES
        || !rules.iter().all(fits)
        || !banks.suits(width)
        || *sensor_alarm_rows < SENSOR_ALARM_ROWS
    {
        return Err(file.damaged("its rules or banks do not suit its signals").into());
    }
    Ok(Invariants::new(about, learned))
}

#[derive(Serialize, Deserialize)]
struct Learned {
    rules: Vec<Rule>,
    banks: Banks,
    sensor_alarm_rows: u32,
}

struct Invariants {
    signals: Vec<String>,
    settings: Settings,
    learned: Learned,
}

impl Invariants {
    fn new(about: &About, learned: Learned) -> Arc<Self> {
        Arc::new(Self { signals: about.signals.clone(), settings: Settings::of(about), learned })
    }
}

impl Method for Invariants {
    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        let broken_for = vec![0; self.learned.rules.len()];
        Box::new(Watcher { model: self, broken_for, levels: Levels::default(), flagged_for: 0 })
    }

    fn store(&self, file: &mut ModelFile) {
        file.put("invariants", &self.learned);
    }

    fn describe(&self) -> Vec<String> {
        let rules = self.learned.rules.iter().map(|rule| rule.text(&self.signals));
        rules.chain(self.learned.banks.describe(&self.signals)).collect()
    }
}

struct Watcher {
    model: Arc<Invariants>,
    /// For how many rows on end each rule has been broken.
    broken_for: Vec<u32>,
    levels: Levels,
    /// For how many rows on end the banks have flagged some sensor.
    flagged_for: u32,
}

impl Watch for Watcher {
    fn see(&mut self, _: f64, sample: Sample) -> Option<Verdict> {
        let Invariants { signals, settings, learned } = &*self.model;
        let row = match sample {
            Sample::Row(row) if row.len() == signals.len() => row,
            _ => return None,
        };
        for (rule, rows) in learned.rules.iter().zip(&mut self.broken_for) {
            extend(rows, rule.is_broken_by(row, settings.leeway));
        }
        let longest = self.broken_for.iter().copied().max().unwrap_or(0);
        let mut suspects = learned.banks.see(&mut self.levels, row);
        let sensors_score = worst(&suspects);
        let score = sensors_score.max(longest as f32 / (settings.grace + 1) as f32);
        let sensors_alarm = extend(&mut self.flagged_for, sensors_score >= 1.0) >= learned.sensor_alarm_rows;
        if score < 1.0 {
            return Some(Verdict { score, ..Verdict::default() });
        }

        suspects.retain(|_| sensors_score >= 1.0);
        suspects.sort_by(|a, b| b.guilt.total_cmp(&a.guilt));
        let broken = learned.rules.iter().zip(&self.broken_for).find(|(_, rows)| **rows > settings.grace);
        let mut blame = Vec::new();
        for signal in
            broken.iter().flat_map(|(rule, _)| rule.signals()).chain(suspects.iter().map(|it| it.signal))
        {
            if blame.len() < MOST_BLAMED && !blame.contains(&signals[signal]) {
                blame.push(signals[signal].clone());
            }
        }
        let reason = match broken {
            Some((rule, _)) => format!("broken rule: {}", rule.text(signals)),
            None => format!("{} is not what the other signals imply", blame[0]),
        };
        Some(Verdict { class: 1, score, alarm: longest >= RULE_ALARM_ROWS || sensors_alarm, blame, reason })
    }
}

/// Counts one more row of a `streak`, or ends it. Gives its length.
fn extend(streak: &mut u32, goes_on: bool) -> u32 {
    *streak = if goes_on { streak.saturating_add(1) } else { 0 };
    *streak
}
