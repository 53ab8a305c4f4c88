//! Follows a run, and decides which cycles its forecasts may rest on.

use std::sync::Arc;

use super::Wear;
use super::curve::{Cutter, Cycle, complete, seconds};
use super::forecast::WINDOW;
use super::investigation::Finding;
use crate::{Sample, Verdict, Watch};

/// Flagged cycles in a row raise an alarm once their scores add up to this: any two, or one at twice its
/// limit.
const ALARMING: f32 = 2.0;

/// A run's last cycle was cut short if it has less than this share of the usual length. One of another age has more.
const WHOLE: f32 = 0.75;

pub struct History {
    wear: Arc<Wear>,
    cutter: Cutter,
    /// The first cycle is over. It is of no use, since its start may be missing.
    has_begun: bool,
    /// The latest cycles that were believed.
    past: Vec<Cycle>,
    /// The latest cycle, if it was flagged and is not believed.
    suspect: Option<Cycle>,
    /// What the latest flagged cycles in a row add up to.
    evidence: f32,
}

impl History {
    pub fn new(wear: Arc<Wear>) -> Self {
        let cutter = Cutter::new(wear.grid);
        Self { wear, cutter, has_begun: false, past: Vec::new(), suspect: None, evidence: 0.0 }
    }

    fn judge(&mut self, mut cycle: Cycle, is_last: bool) -> Option<Verdict> {
        if self.past.is_empty() {
            self.past.extend(std::mem::replace(&mut self.has_begun, true).then_some(cycle));
            return None;
        }
        let forecast = self.wear.forecast(&self.past);
        let is_whole = !is_last || seconds(&cycle) >= WHOLE * seconds(&forecast);
        if !is_whole {
            complete(&mut cycle, &forecast, self.wear.grid.step);
        }
        let scores = self.wear.scores(&cycle, &forecast, is_whole);
        let mut blamed = Vec::from_iter((0..scores.len()).filter(|&signal| scores[signal] >= 1.0));
        blamed.sort_by(|&left, &right| scores[right].total_cmp(&scores[left]));
        let Some(score) = blamed.first().map(|&worst| scores[worst]) else {
            self.believe(cycle);
            return Some(Verdict { score: scores.into_iter().fold(0.0, f32::max), ..Verdict::default() });
        };
        let rises = self.wear.rises(&forecast, &cycle);
        let finding = Finding::of(&scores, &rises, &self.wear.ageing, self.evidence > 0.0);
        // A cycle of the wrong length was most likely held up, which shifts all its curves.
        self.evidence += if blamed.contains(&0) { 1.0 } else { score };
        // A past of one cycle may itself be the odd one.
        let alarm = self.evidence >= ALARMING && self.past.len() > 1;
        self.doubt(cycle);
        let blame = blamed.iter().map(|&signal| self.wear.signals[signal].clone()).collect();
        Some(Verdict { class: 1, score, alarm, blame, reason: finding.reason().into() })
    }

    fn believe(&mut self, cycle: Cycle) {
        (self.suspect, self.evidence) = (None, 0.0);
        self.past.push(cycle);
        self.past.drain(..self.past.len().saturating_sub(WINDOW));
    }

    /// Two flagged cycles in a row that agree are a lasting change, and forecasts start again from them.
    fn doubt(&mut self, cycle: Cycle) {
        let agrees =
            |suspect: &Cycle| self.wear.scores(&cycle, suspect, true).iter().all(|&score| score < 1.0);
        if let Some(suspect) = self.suspect.take().filter(agrees) {
            self.past = vec![suspect];
            self.believe(cycle);
        } else {
            self.suspect = Some(cycle);
        }
    }
}

impl Watch for History {
    fn see(&mut self, t: f64, sample: Sample) -> Option<Verdict> {
        let Sample::Row(row) = sample else { return None };
        self.cutter.see(t, row).and_then(|cycle| self.judge(cycle, false))
    }

    fn finish(&mut self) -> Option<Verdict> {
        self.cutter.finish().and_then(|cycle| self.judge(cycle, true))
    }
}
