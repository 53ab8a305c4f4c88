//! What a run of bad setpoints calls for: a hold, an alarm, or a controlled shutdown.

use serde::{Deserialize, Serialize};

use crate::plausibility::{Assessment, Mask};
use crate::settings::GuardSettings;
use crate::{Cause, Event, Violation};

/// What the supervisor makes of one setpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// What is wrong with it, if anything.
    pub violation: Option<Violation>,
    /// Violations in a row, this one included.
    pub run: u32,
    /// The run is long enough for an alarm, or this setpoint would have made a joint jump or stop dead.
    pub alarm: bool,
    /// The violations so far call for a controlled shutdown.
    pub shutdown: Option<Cause>,
}

impl Verdict {
    /// What the log says of it.
    pub(crate) fn event(&self) -> Option<Event> {
        self.violation.map(|violation| Event::Violation { violation, run: self.run, alarm: self.alarm })
    }
}

/// The count of bad setpoints, from whatever source. Only the operator's reset clears it, so a planner gains nothing
/// by halting and starting again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Escalation {
    /// Which of the latest setpoints were bad.
    bad: Mask,
    last: Option<Violation>,
    /// Violations in a row.
    pub run: u32,
}

impl Escalation {
    /// Count the next setpoint.
    pub fn count(&mut self, settings: &GuardSettings, assessment: Assessment) -> Verdict {
        let Assessment { violation, bad, covered, is_exhausted, is_abrupt } = assessment;
        self.bad = self.bad << 1 & Mask::MAX.unbounded_shl(covered) | bad & newest(covered);
        self.last = violation.or(self.last);

        // The outlier filter may see only now that an earlier setpoint which it let pass was part of the run.
        let at_least = if is_exhausted && self.last.is_some() { settings.stop_after } else { 0 };
        self.run = self.bad.trailing_ones().max(at_least);
        let in_window = (self.bad & newest(settings.window)).count_ones();
        let shutdown = self.last.and_then(|last| {
            if self.run >= settings.stop_after {
                Some(Cause::ViolationsInARow { last })
            } else {
                (in_window >= settings.window_violations).then_some(Cause::ViolationsInWindow { last })
            }
        });
        let alarm = violation.is_some() && (self.run >= settings.alarm_after || is_abrupt);
        Verdict { violation, run: self.run, alarm, shutdown }
    }
}

/// The newest `count` setpoints.
fn newest(count: u32) -> Mask {
    !Mask::MAX.unbounded_shl(count)
}
