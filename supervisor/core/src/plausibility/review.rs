//! The plausibility check, on a log instead of a live stream.

use std::time::Duration;

use armwarden_dynamics::Joints;
use armwarden_kernel::Loads;

use super::{Claims, Sample, nanoseconds};
use crate::rules::Stream;
use crate::{CellSettings, Rules, SetpointPath, Verdict};

/// A step that is this close to the usual one, in seconds, differs only by the rounding of its times.
const TIME_ROUNDING: f64 = 1.5e-6;

/// A master's clock is off the cell's by no more than this share.
const SAME_RATE: f64 = 0.01;

/// Judges the commands of a log, which has a rate of its own, may be uneven, and may begin in motion.
pub struct Review {
    rules: Rules,
    path: SetpointPath,
    /// The last command's time in the log, in s, and on the check's clock, in ns.
    last: Option<f64>,
    time: i64,
}

impl Review {
    /// How many of the first commands [`new`](Self::new) should be shown.
    pub const OPENING: usize = 256;

    /// A review of the log whose first commands, with their times, are `opening`.
    pub fn new(cell: &CellSettings, opening: &[(f64, Joints)]) -> Self {
        let mut rules = Rules::new(cell);
        let step = usual_step(opening).unwrap_or(cell.cycle);
        // Only the network port takes setpoints at another rate than the cell's.
        let is_timed =
            cell.planner.is_on_a_network() || (step.div_duration_f64(cell.cycle) - 1.0).abs() > SAME_RATE;
        rules.stream = Stream::new(cell, &rules.kernel, step, !is_timed);
        let mut review = Self { rules, path: SetpointPath::default(), last: None, time: 0 };
        let first = opening.first().map_or_else(|| cell.home(), |&(_, q)| q);

        review.join(&first);

        // One odd sample among the first five does not hide that the log starts at rest.
        let start = || opening.iter().take(5).map(|(_, q)| q);
        let rest = start().find(|&pose| start().filter(|&q| q == pose).count() >= 4);
        if let Some(&q) = rest.filter(|&pose| review.in_range(pose) == *pose) {
            review.path.start_at(&review.rules, &q);

            review.path.judge_sample(&review.rules, Sample { time: 0, q }, &Claims::default());
        }
        review
    }

    /// The drives were enabled at `pose`, and a new stream starts from rest there.
    pub fn start_at(&mut self, pose: &Joints) {
        self.path.check.reset();
        self.path.start_at(&self.rules, pose);
    }

    /// From now on the tool is known to carry one of these.
    pub fn carry(&mut self, loads: Loads) {
        self.rules.loads = loads;
    }

    /// Judge the next command. After a verdict that calls for a shutdown, the review starts afresh.
    pub fn examine(&mut self, t: f64, q: Joints, claims: &Claims) -> Verdict {
        let step = self.last.replace(t).map(|last| t - last);
        let unusual = step.filter(|step| (step - self.rules.dt()).abs() > TIME_ROUNDING);
        let step = unusual
            .map_or(nanoseconds(self.rules.stream.period), |step| ((step * 1e9).round() as i64).max(1));
        self.time = self.time.wrapping_add(step);
        let verdict = self.path.judge_sample(&self.rules, Sample { time: self.time, q }, claims);
        if verdict.shutdown.is_some() {
            self.resume_at(&q);
        }
        verdict
    }

    /// Start afresh near `q`, as after a gap in the log. The arm may be in motion.
    pub fn resume_at(&mut self, q: &Joints) {
        self.path.reset();
        self.join(q);
    }

    /// Unlike a real arm, a log gets no allowance for starting out of range.
    fn join(&mut self, q: &Joints) {
        self.path.check.expect_clean_start(&self.rules);
        self.path.check.join(&self.rules, &self.in_range(q));
    }

    fn in_range(&self, q: &Joints) -> Joints {
        let mut q = *q;
        for (q, joint) in q.iter_mut().zip(&self.rules.kernel.joints) {
            *q = q.max(joint.job.lower).min(joint.job.upper);
        }
        q
    }
}

/// The mean of the steps that are the median but for rounding.
fn usual_step(opening: &[(f64, Joints)]) -> Option<Duration> {
    let mut steps: Vec<f64> = opening.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    steps.sort_by(f64::total_cmp);
    let median = *steps.get(steps.len() / 2)?;
    steps.retain(|step| (step - median).abs() <= TIME_ROUNDING);
    Duration::try_from_secs_f64((steps.iter().sum::<f64>() / steps.len() as f64).clamp(1e-6, 3600.0)).ok()
}
