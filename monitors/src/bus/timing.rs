//! Extra frames: those that follow another closely, while their identifier is ahead of its schedule.

use armwarden_learning::quantile;
use serde::{Deserialize, Serialize};

/// The share of a lead or lag that is left after each frame, so that a drifting clock builds up none.
const KEPT: f64 = 1.0 - 1.0 / 256.0;
/// The longest delay that may be caught up, in seconds.
const MOST_LAG: f64 = 0.5;
/// A run may begin in a burst, so its first frame is taken to be this late, in seconds.
const FIRST_LAG: f64 = 0.04;
/// On the greatest lead in training.
const MARGIN: f64 = 1.25;
/// So many periods beyond the tolerance are no jitter, even on a host that is worse than the training's.
const SURPLUS: f64 = 3.0;

/// When an identifier's frames come, in seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    pub period: f64,
    /// How far ahead of its schedule it may be.
    tolerance: f64,
}

/// How an identifier keeps to its schedule in one run.
#[derive(Clone, Copy, Default)]
pub struct Beat {
    latest: Option<f64>,
    /// Negative when frames are late, which excuses the burst that catches up.
    lead: f64,
}

impl Timing {
    /// From its times in each run that has it. All runs together last `duration`.
    pub fn learn(runs: &[Vec<f64>], duration: f64) -> Self {
        // Over many frames, since jitter and bursts distort single gaps.
        let mean_gap =
            |times: &[f64]| ((times[times.len() - 1] - times[0]) / (times.len() - 1) as f64) as f32;
        let spans = runs.iter().filter(|run| run.len() > 1).flat_map(|run| run.windows(run.len().min(257)));
        let period = quantile(&mut Vec::from_iter(spans.map(mean_gap)), 0.5);
        let period = period.map_or(duration / runs.len() as f64, f64::from).clamp(1e-6, 1e9);
        let (boundless, mut greatest) = (Self { period, tolerance: f64::INFINITY }, period / 4.0);
        for run in runs {
            let mut beat = Beat::default();
            for &t in run {
                boundless.count(&mut beat, t);
                greatest = greatest.max(beat.lead);
            }
        }
        Self { period, tolerance: MARGIN * greatest }
    }

    pub fn is_sound(&self) -> bool {
        self.period > 0.0 && self.tolerance > 0.0
    }

    /// Count a frame at `t`, be it honest or not.
    pub fn count(&self, beat: &mut Beat, t: f64) {
        let latest = beat.latest.replace(t).unwrap_or(t - self.period - FIRST_LAG);
        let gap = (t - latest).max(0.0);
        let kept = if self.is_close(gap) && beat.lead < 0.0 { 1.0 } else { KEPT };
        let most = self.tolerance + 2.0 * SURPLUS * self.period;
        beat.lead = (kept * beat.lead + self.period - gap).clamp(-MOST_LAG.max(self.period), most);
    }

    /// The lead as a share of the tolerance, if the frame is close behind the last honest one, by this `gap`.
    pub fn excess(&self, beat: &Beat, gap: f64) -> f32 {
        if self.is_close(gap) { (beat.lead.max(0.0) / self.tolerance) as f32 } else { 0.0 }
    }

    /// Whether there have surely been more frames than the schedule has room for.
    pub fn has_surplus(&self, beat: &Beat) -> bool {
        beat.lead > self.tolerance + SURPLUS * self.period
    }

    fn is_close(&self, gap: f64) -> bool {
        gap.abs() < self.period / 2.0
    }
}
