//! Scores a monitor on labelled runs, beside what needs no learning.

use std::collections::BTreeMap;

use armwarden_learning::Confusion;
use serde::Serialize;

use crate::{Error, Kind, Label, Model, Stream, Verdict};

/// A monitor's verdicts beside the truth.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// The model's, and then any others of the data; or `normal` and `anomaly`, if the model only flags.
    pub classes: Vec<String>,
    /// Of the samples or work cycles that have a label, in the order of `classes`.
    pub confusion: Confusion,
    /// For each class of attack in the data: how many of it were judged, and flagged.
    pub flagged_by_class: BTreeMap<String, [u64; 2]>,
    /// All that were judged, and those of them that were flagged.
    pub judged: [u64; 2],
    /// How often an alarm began, in all and on a sample that is labelled normal.
    pub alarms: [u64; 2],
    /// Each stretch of rows that is labelled as an attack.
    pub attacks: Vec<Attack>,
    /// How often each signal was blamed first.
    pub blamed: BTreeMap<String, u64>,
    /// Of the samples that were looked up: all, and those that the model was trained on.
    repeats: [u64; 2],
}

/// One attack, and what the monitor made of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Attack {
    /// Its first row, counted from 1.
    pub row: usize,
    /// How many verdicts it lasts.
    pub length: usize,
    /// How many of them came before the first flag; None if there was none.
    pub delay: Option<usize>,
    /// The three signals that were blamed most in it.
    pub blame: Vec<String>,
}

impl Model {
    /// Watch each stream from its start, and score all but its first `skipped` samples.
    pub fn evaluate(&self, streams: Vec<Stream>, skipped: usize) -> Result<Evaluation, Error> {
        let (mut aligned, mut classes) = (Vec::new(), self.about.classes.clone());
        for stream in streams {
            let stream = stream.aligned(&self.about.signals, &classes)?;
            classes.clone_from(&stream.classes);
            aligned.push(stream);
        }
        if !self.knows_classes() {
            classes = vec!["normal".into(), "anomaly".into()];
        }
        let (flagged_by_class, judged, alarms, attacks, blamed, repeats) = Default::default();
        let confusion = Confusion::new(classes.len());
        let mut evaluation =
            Evaluation { classes, confusion, flagged_by_class, judged, alarms, attacks, blamed, repeats };
        aligned.iter().for_each(|stream| evaluation.add(self, stream, skipped));
        Ok(evaluation)
    }

    fn knows_classes(&self) -> bool {
        self.method.names_classes() && self.about.classes[1..] != ["anomaly"]
    }
}

impl Evaluation {
    fn add(&mut self, model: &Model, stream: &Stream, skipped: usize) {
        let (mut watch, mut was_alarm, mut attack) = (model.watch(), false, Vec::new());
        let last_class = if model.knows_classes() { usize::MAX } else { 1 };
        let lag = usize::from(model.kind == Kind::Wear);
        for (place, sample) in stream.samples().map(Some).chain([None]).enumerate() {
            let verdict = match sample {
                Some((t, sample)) => watch.see(t, sample),
                None => watch.finish(),
            };
            if let Some(repeats) = sample.filter(|_| place >= skipped).and_then(|(_, it)| model.seen.has(it))
            {
                self.repeats = [self.repeats[0] + 1, self.repeats[1] + u64::from(repeats)];
            }
            let place = place.checked_sub(lag).filter(|place| (skipped..stream.len()).contains(place));
            let Some((place, verdict)) = place.zip(verdict) else { continue };
            let (truth, is_flagged) = (stream.truth(place, model.kind).map(usize::from), verdict.class > 0);
            let begins = !std::mem::replace(&mut was_alarm, verdict.alarm) && verdict.alarm;
            self.judged = [self.judged[0] + 1, self.judged[1] + u64::from(is_flagged)];
            self.alarms =
                [self.alarms[0] + u64::from(begins), self.alarms[1] + u64::from(begins && truth == Some(0))];
            verdict
                .blame
                .iter()
                .take(1)
                .for_each(|signal| *self.blamed.entry(signal.clone()).or_default() += 1);
            if let Some(truth) = truth {
                self.confusion.add(truth.min(last_class), verdict.class.min(last_class));
            }
            let attack_class = truth.filter(|&truth| truth > 0).map(|truth| &stream.classes[truth]);
            if let Some(class) = attack_class {
                let counts = self.flagged_by_class.entry(class.clone()).or_default();
                *counts = [counts[0] + 1, counts[1] + u64::from(is_flagged)];
            }
            // Forged frames come one by one, between honest ones.
            if attack_class.is_some() && model.kind != Kind::Bus {
                attack.push((place, verdict));
            } else {
                self.attacks.extend(Attack::of(&std::mem::take(&mut attack)));
            }
        }
        self.attacks.extend(Attack::of(&attack));
    }

    /// The share of the samples that repeat one of the training's.
    pub fn repeat_share(&self) -> Option<f64> {
        (self.repeats[0] > 0).then(|| self.repeats[1] as f64 / self.repeats[0] as f64)
    }

    /// What is scored by always giving the verdict `class`.
    pub fn of_always(&self, class: usize) -> Confusion {
        let mut confusion = Confusion::new(self.classes.len());
        for truth in 0..self.classes.len() {
            self.confusion
                .verdicts(truth)
                .iter()
                .flat_map(|&count| 0..count)
                .for_each(|_| confusion.add(truth, class));
        }
        confusion
    }

    /// BATADAL's score S: the mean of the balanced accuracy, and of 1 less the mean delay as a share of an attack.
    pub fn timeliness_score(&self) -> Option<f64> {
        let detection = self.confusion.detection();
        let balanced = detection.attacks.recall?.midpoint(1.0 - detection.false_positive_rate?);
        let lateness =
            |attack: &Attack| attack.delay.map_or(1.0, |delay| delay as f64 / attack.length as f64);
        let count = Some(self.attacks.len() as f64).filter(|&count| count > 0.0)?;
        Some(balanced.midpoint(1.0 - self.attacks.iter().map(lateness).sum::<f64>() / count))
    }
}

impl Stream {
    /// The label of what ends at this sample. A work cycle is an attack if any of its rows is.
    fn truth(&self, last: usize, kind: Kind) -> Label {
        let cycle = |place| self.rows().nth(place).map(|row| row[0]);
        let mut rows =
            (0..=last).rev().take_while(|&place| kind == Kind::Wear && cycle(place) == cycle(last));
        self.labels[rows.find(|&place| self.is_attack(place)).unwrap_or(last)]
    }
}

impl Attack {
    fn of(verdicts: &[(usize, Verdict)]) -> Option<Self> {
        let mut votes = BTreeMap::<&str, usize>::new();
        for (_, verdict) in verdicts {
            verdict
                .blame
                .iter()
                .zip([3, 2, 1])
                .for_each(|(signal, weight)| *votes.entry(signal).or_default() += weight);
        }
        let mut votes = Vec::from_iter(votes);
        votes.sort_by_key(|&(_, votes)| std::cmp::Reverse(votes));
        Some(Self {
            row: verdicts.first()?.0 + 1,
            length: verdicts.len(),
            delay: verdicts.iter().position(|(_, verdict)| verdict.class > 0),
            blame: votes.into_iter().take(3).map(|(signal, _)| signal.into()).collect(),
        })
    }
}
