//! The default: rules that healthy rows keep, and the evidence that one is being broken.

use std::fmt;
use std::sync::Arc;

use armwarden_learning::ModelFile;
use serde::{Deserialize, Serialize};

use super::mining;
use super::probe::{Moment, Probe};
use crate::{About, Error, Method, Sample, Stream, TrainingSet, Verdict, Watch};

const LEAST_ROWS: usize = 100;
/// The evidence against a rule that raises an alarm. From 1 on, rows are flagged.
const ALARM: f32 = 4.0;
/// So that an alarm ends soon after its cause.
const MOST_EVIDENCE: f32 = 2.0 * ALARM;
/// What a row adds by breaking a rule, and takes away by keeping it: about 20 in succession raise an alarm.
const BY_ROW: [f32; 2] = [0.2, 0.05];
/// The same for a rule that applies only at a change.
const BY_CHANGE: [f32; 2] = [1.0, 1.0];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Allowed {
    OneOf(Vec<f32>),
    Between(f32, f32),
}

impl Allowed {
    pub fn one_of(mut values: Vec<f32>) -> Self {
        values.sort_by(f32::total_cmp);
        values.dedup();
        Self::OneOf(values)
    }

    pub fn has(&self, value: f32) -> bool {
        match self {
            Self::OneOf(values) => values.contains(&value),
            Self::Between(low, high) => (low..=high).contains(&&value),
        }
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OneOf(values) => {
                f.write_str(&Vec::from_iter(values.iter().map(f32::to_string)).join(" or "))
            }
            Self::Between(low, high) => {
                let decimals = if high - low < 1.0 { 3 } else { 0 };
                write!(f, "{low:.decimals$} to {high:.decimals$}")
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Rule {
    pub probe: Probe,
    pub allowed: Allowed,
}

impl Rule {
    /// The `evidence` against it, after one more `reading`.
    fn weigh(&self, evidence: f32, reading: f32) -> f32 {
        let [gain, loss] = match self.probe {
            Probe::Value(_) | Probe::While(..) | Probe::Rest(_) => BY_ROW,
            Probe::Before(..) | Probe::Step(_) | Probe::Lag(..) => BY_CHANGE,
        };
        match (self.probe, &self.allowed) {
            (_, allowed) if allowed.has(reading) => (evidence - loss).max(0.0),
            // What never changed has no noise, and an intruder may need only one request.
            (Probe::Value(_), Allowed::OneOf(values)) if values.len() == 1 => MOST_EVIDENCE,
            (Probe::Value(_), _) => (evidence + gain).clamp(1.0, MOST_EVIDENCE),
            _ => (evidence + gain).min(MOST_EVIDENCE),
        }
    }
}

pub struct Rulebook {
    about: About,
    rules: Vec<Rule>,
}

impl Rulebook {
    pub fn train(&TrainingSet { about, streams, .. }: &TrainingSet) -> Result<Self, Error> {
        let runs = Vec::from_iter(streams.iter().flat_map(Stream::healthy_parts));
        let rows: usize = runs.iter().map(|run| run.rows().len()).sum();
        if rows < LEAST_ROWS {
            let need = "give 15 work cycles or more";
            return Err(Error::Data(format!(
                "registers need {LEAST_ROWS} healthy rows, and there are {rows}; {need}"
            )));
        }
        Ok(Self { about: about.clone(), rules: mining::rules(&runs, about.signals.len()) })
    }

    pub fn load(about: &About, file: &ModelFile) -> Result<Self, Error> {
        let rules: Vec<Rule> = file.get("rules")?;
        let last = rules
            .iter()
            .map(|rule| rule.probe.signals())
            .map(|(signal, other)| signal.max(other.unwrap_or(0)))
            .max();
        if last.is_none_or(|last| last >= about.signals.len()) {
            return Err(file.damaged("its rules do not fit its signals").into());
        }
        Ok(Self { about: about.clone(), rules })
    }

    fn sentence(&self, rule: &Rule) -> String {
        rule.probe.sentence(&self.about.signals, &rule.allowed.to_string())
    }

    /// The three signals with most `evidence` against their rules. One in a condition counts half.
    fn blame(&self, evidence: &[f32]) -> Vec<String> {
        let mut suspects = Vec::from_iter(self.about.signals.iter().map(|name| (name, 0.0)));
        for (rule, &evidence) in self.rules.iter().zip(evidence).filter(|&(_, &evidence)| evidence >= 1.0) {
            let (signal, other) = rule.probe.signals();
            suspects[signal].1 += evidence;
            if let Some(other) = other {
                suspects[other].1 += evidence / 2.0;
            }
        }
        suspects.retain(|&(_, evidence)| evidence > 0.0);
        suspects.sort_by(|one, other| f32::total_cmp(&other.1, &one.1));
        suspects.into_iter().take(3).map(|(name, _)| name.clone()).collect()
    }
}

impl Method for Rulebook {
    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        let zeros = vec![0.0; self.rules.len()];
        Box::new(Watcher { book: self, moment: Moment::default(), counts: zeros.clone(), evidence: zeros })
    }

    fn store(&self, file: &mut ModelFile) {
        file.put("rules", &self.rules);
    }

    fn describe(&self) -> Vec<String> {
        self.rules.iter().map(|rule| self.sentence(rule)).collect()
    }
}

struct Watcher {
    book: Arc<Rulebook>,
    moment: Moment,
    /// For each rule: what its probe keeps, and the evidence against it.
    counts: Vec<f32>,
    evidence: Vec<f32>,
}

impl Watch for Watcher {
    fn see(&mut self, _: f64, sample: Sample) -> Option<Verdict> {
        let Self { book, moment, counts, evidence } = self;
        let Sample::Row(row) = sample else { return None };
        moment.advance(Some(row).filter(|row| row.len() == book.about.signals.len())?);
        for ((rule, count), evidence) in book.rules.iter().zip(counts).zip(&mut *evidence) {
            *evidence =
                rule.probe.read(moment, count).map_or(*evidence, |reading| rule.weigh(*evidence, reading));
        }
        // The simplest rules come first, and win a tie.
        let (rule, &score) =
            book.rules.iter().zip(&*evidence).min_by(|one, other| other.1.total_cmp(one.1))?;
        if score < 1.0 {
            return Some(Verdict { score, ..Verdict::default() });
        }
        Some(Verdict {
            class: book.about.classes.iter().position(|class| class == "anomaly").unwrap_or(1),
            score,
            alarm: score >= ALARM,
            blame: book.blame(evidence),
            reason: format!("broken rule: {}", book.sentence(rule)),
        })
    }
}
