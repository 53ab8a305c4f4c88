//! The model check's part in a cycle.

use super::turn::Turn;
use crate::model_check::Finding;
use crate::{Cause, Event};

impl Turn<'_> {
    /// Compare this cycle's feedback with the model.
    pub(super) fn check_model(&mut self) {
        let (Some(twin), state) = (self.twin, &mut *self.state) else { return };
        let is_diagnosed = matches!(state.latch, Some(Cause::Mismatch { diagnosis: Some(_), .. }));
        let finding = match state
            .drives
            .reading(self.cell, self.now, state.mode(self.cell))
            .filter(|_| !is_diagnosed && state.maintenance.is_none() && !state.was_maintained)
        {
            Some(reading) => state.check.step(self.cell, twin, &reading),
            None => state.check.interrupt(self.cell, twin),
        };
        self.act_on(finding);
    }

    pub(super) fn interrupt_check(&mut self) {
        let finding = self.twin.and_then(|twin| self.state.check.stumble(self.cell, twin));
        self.act_on(finding);
    }

    fn act_on(&mut self, finding: Option<Finding>) {
        match finding {
            Some(Finding::Mismatch(violation)) => {
                let cause = Cause::Mismatch { violation, diagnosis: None };
                // It will say more than a following error, which may have come a cycle or two before it.
                if let Some(latch @ Cause::FollowingError { .. }) = &mut self.state.latch {
                    *latch = cause;
                }
                self.shut_down(cause);
            }
            Some(Finding::Diagnosis(violation, found)) => {
                self.state.drives.distrust(&found);
                // A lie must be remembered across a restart, whatever else stopped the arm first.
                let lies = found.position.0 | found.speed.0 != 0;
                if let Some(latch) =
                    self.state.latch.as_mut().filter(|latch| lies || matches!(latch, Cause::Mismatch { .. }))
                {
                    *latch = Cause::Mismatch { violation, diagnosis: Some(found) };
                }
                self.chatter(Event::Diagnosis(found));
            }
            Some(Finding::Load(loads)) => self.emit(Event::Load(loads)),
            None => {}
        }
    }
}
