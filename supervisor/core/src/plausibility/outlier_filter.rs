//! The outlier filter: which of the received setpoints are to be believed?
//!
//! A bad sample at the very edge of the window passes, and then makes the honest samples after it look
//! wrong. So the filter keeps several histories, each a choice of trusted samples with a cost, and
//! rules by the cheapest. An accepted sample is withdrawn once distrusting it explains more.

use armwarden_dynamics::Joints;
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::Stated;
use super::trace::{Mask, Sample, Trace};
use super::window::MAX_SPANS;
use crate::{Rules, Violation};

const HISTORIES: usize = 16;
/// Enough to reach the last trusted sample of any live history.
const STATED: usize = 17;
/// Distrusting a sample costs 1 and trusting one at most this, so a legal sample is always trusted.
const TRUST_COST: f64 = 0.9;
/// Histories that agree on this many of the newest samples count as one.
const DISTINCT_SAMPLES: u32 = 6;
/// How much dearer than the best a live history may be before the stream counts as hostile.
const COST_MARGIN: f64 = 1.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct History {
    trusted: Mask,
    /// Above that of the cheapest history.
    cost: f64,
    /// It has distrusted as many samples in a row as call for a shutdown.
    dead: bool,
}

/// The received stream, and the best explanations of it, cheapest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OutlierFilter {
    trace: Trace,
    histories: ArrayVec<History, HISTORIES>,
    /// Samples that passed only as a slip of an unsynchronised master.
    slipped: Mask,
    /// What the latest samples stated of their speeds, newest first; empty while they state none.
    stated: ArrayVec<Stated, STATED>,
}

impl OutlierFilter {
    /// Start again, knowing nothing of the past.
    pub fn forget(&mut self) {
        *self = Self::default();
        _ = self.histories.try_push(History { trusted: Mask::MAX, cost: 0.0, dead: false });
    }

    /// Start again, knowing that the arm stood at `last.q` up to `last.time`.
    pub fn rest_until(&mut self, rules: &Rules, last: Sample) {
        self.forget();
        self.trace.rest_until(last, rules.stream.period);
    }

    /// Start again, believing these `samples`, oldest first.
    pub fn start_with(&mut self, samples: impl Iterator<Item = Sample>) {
        self.forget();
        samples.for_each(|sample| self.trace.push(sample));
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    pub fn stated_speed(&self, age: usize) -> Option<Joints> {
        self.stated.get(age)?.v
    }

    pub fn slipped(&self) -> Mask {
        self.slipped
    }

    /// The samples that the ruling history trusts.
    pub fn trusted(&self) -> Mask {
        self.ruling().map_or(0, |history| history.trusted)
    }

    /// Whether every good explanation of the stream has too many bad samples in a row.
    pub fn is_exhausted(&self) -> bool {
        !self.histories.iter().any(|history| !history.dead && history.cost <= COST_MARGIN)
    }

    fn ruling(&self) -> Option<&History> {
        self.histories.iter().find(|history| !history.dead).or(self.histories.first())
    }

    /// Take in the next sample, and say why it does not fit the others, if it does not. One that is
    /// `vetoed` is distrusted however well it fits.
    pub fn take_in(
        &mut self,
        rules: &Rules,
        sample: Sample,
        stated: &Stated,
        vetoed: bool,
    ) -> Option<Violation> {
        let slips = rules.stream.may_slip;
        let before = self.trusted();
        self.extend_histories(rules, &sample, stated, vetoed);

        // The ruling history as it was without this sample. The bit that fell off its end was old.
        let ruling = self.trusted();
        let earlier = ruling >> 1;
        let window = &rules.stream.window;
        let passes = |trusted, slips| window.failing_joints(&self.trace, trusted, &sample, slips) == 0;
        let explain = |past: Mask| {
            let misfit = window.explain(&self.trace, past, &sample, slips);
            let like_a_slip = |j| {
                rules.stream.is_on_the_bus && !slips && self.has_slipped(&sample, j) && passes(earlier, true)
            };
            let misfit =
                misfit.map(|violation| Violation { like_a_slip: like_a_slip(violation.joint), ..violation });
            misfit.or_else(|| self.check_stated(rules, past.trailing_zeros() as usize, &sample, stated).err())
        };
        let violation = (ruling & 1 == 0).then(|| explain(earlier).or_else(|| explain(before))).flatten();
        let neighbours = window.stencils(earlier).next().filter(|_| slips);
        let slipped = neighbours
            .is_some_and(|ages| window.compare(&self.trace, ages, &sample, false).failing_joints() != 0);
        self.slipped = self.slipped << 1 | Mask::from(slipped);
        self.trace.push(sample);
        self.stated.truncate(if stated.v.is_some() { STATED - 1 } else { 0 });
        if stated.v.is_some() {
            _ = self.stated.try_insert(0, *stated);
        }
        violation
    }

    /// Whether joint `j` of `sample` has made no step, or a double one.
    fn has_slipped(&self, sample: &Sample, j: usize) -> bool {
        let (Some(last), Some(before)) = (self.trace.get(0), self.trace.get(1)) else { return false };
        let (step, usual) = (sample.q[j] - last.q[j], last.q[j] - before.q[j]);
        usual != 0.0 && (step == 0.0 || (step / usual - 2.0).abs() < 0.25)
    }

    fn check_stated(
        &self,
        rules: &Rules,
        age: usize,
        sample: &Sample,
        stated: &Stated,
    ) -> Result<(), Violation> {
        let Some((old, then)) = self.stated.get(age).zip(self.trace.get(age)) else { return Ok(()) };
        stated.check_after(rules, old, sample.seconds_since(then))
    }

    fn extend_histories(&mut self, rules: &Rules, sample: &Sample, stated: &Stated, vetoed: bool) {
        let window = &rules.stream.window;
        // Histories mostly share their older samples, so each span remembers its last answer.
        let mut known: [Option<([usize; 3], Option<f64>)>; MAX_SPANS] = [None; MAX_SPANS];
        let mut follows = [None; STATED];
        let mut strain_on = |trusted: Mask| {
            let age = trusted.trailing_zeros() as usize;
            let check = || self.check_stated(rules, age, sample, stated).is_ok();
            if vetoed || follows.get_mut(age).is_some_and(|follows| !*follows.get_or_insert_with(check)) {
                return None;
            }
            let mut strain = 0.0;
            for (span, (ages, known)) in window.stencils(trusted).zip(&mut known).enumerate() {
                let answer = known.filter(|(asked, _)| *asked == ages).map_or_else(
                    || {
                        let comparison = window.compare(&self.trace, ages, sample, rules.stream.may_slip);
                        let passes = comparison.failing_joints() == 0;
                        passes.then(|| if span == 0 { window.strain(&comparison) } else { 0.0 })
                    },
                    |(_, answer)| answer,
                );
                *known = Some((ages, answer));
                strain += answer?;
            }
            Some(strain)
        };

        let stop_after = rules.guard.stop_after;
        let mut heirs = ArrayVec::<History, { 2 * HISTORIES }>::new();
        for &History { trusted, cost, dead } in &self.histories {
            if let Some(strain) = strain_on(trusted) {
                _ = heirs.try_push(History {
                    trusted: trusted << 1 | 1,
                    cost: cost + TRUST_COST * strain,
                    dead,
                });
            }
            let dead = dead || (trusted << 1).trailing_zeros() >= stop_after;
            _ = heirs.try_push(History { trusted: trusted << 1, cost: cost + 1.0, dead });
        }
        heirs.sort_unstable_by(|a, b| a.cost.total_cmp(&b.cost).then(b.trusted.cmp(&a.trusted)));

        let cheapest = heirs.first().map_or(0.0, |history| history.cost);
        let distinct = DISTINCT_SAMPLES.max(stop_after + 1);
        self.histories.clear();
        for heir in heirs.iter().take_while(|heir| heir.cost - cheapest <= f64::from(distinct)) {
            let same = |kept: &History| {
                kept.dead == heir.dead && (kept.trusted ^ heir.trusted).trailing_zeros() >= distinct
            };
            if !self.histories.iter().any(same) {
                _ = self.histories.try_push(History { cost: heir.cost - cheapest, ..*heir });
            }
        }
    }
}
