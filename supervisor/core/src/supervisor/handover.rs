//! Handing the arm over to the [`Standby`](crate::Standby), and taking it back after a lapse.

use std::time::Duration;

use armwarden_kernel::{Fault, Operator};
use arrayvec::ArrayVec;

use super::{Mode, Outbox, Supervisor, Variables};
use crate::path::Context;
use crate::standby::{Handover, Orders};
use crate::{Cause, Event};

impl Supervisor {
    /// Packs what the standby needs to send the next cycle into `buffer`, and gives its length.
    pub fn hand_over(&self, buffer: &mut [u8]) -> usize {
        let Variables { mode, cause, kernel, follower, drives, model_check, operator, elapsed, .. } =
            &self.variables;
        let orders = Orders {
            wanted: self.wanted(),
            homing: follower.bus.homing(&self.cell),
            shut_down: cause.is_some(),
            loads: model_check.loads(),
            operator: Operator {
                reduced: operator.reduced,
                maintenance: *mode == Mode::Maintenance,
                ..Operator::default()
            },
            crash_is_remembered: self.crash_is_remembered(),
        };
        let accessories = &follower.bus.accessories;
        Handover { kernel, drives, accessories, orders, elapsed: *elapsed, lapse: 0, heard: ArrayVec::new() }
            .pack(buffer)
    }

    /// Go on with the standby's kernel. If our last tick came too late to be sent, this undoes its step.
    pub(super) fn take_back(&mut self, packed: &[u8], out: &mut Outbox) {
        let Some(Handover { kernel, drives, elapsed, lapse, heard, .. }) = Handover::unpack(packed) else {
            return self.missed(u32::MAX, out);
        };
        let ours = self.variables.elapsed;
        if lapse == 0 && elapsed == ours {
            return;
        }
        let [stepped, missed] =
            [elapsed.stepped.saturating_sub(ours.stepped), elapsed.missed.saturating_sub(ours.missed)]
                .map(|cycles| u32::try_from(cycles).unwrap_or(u32::MAX));
        // Our undone step may have been told that the tracker is blind.
        if self.variables.kernel.safeguards().sighting.is_none() && kernel.safeguards().sighting.is_some() {
            self.tracker_report(None, Duration::ZERO, out);
        }
        let variables = &mut self.variables;
        (*variables.kernel, variables.elapsed, variables.missed) = (kernel, elapsed, 0);
        variables.drives.delay_line = drives.delay_line;
        variables.skipped = variables.skipped.saturating_add(stepped);
        variables.counters.standby_cycles += u64::from(stepped.max(1));
        variables.counters.missed_deadlines += u64::from(missed);
        variables.follower.bus.buffer.excuse(missed);
        variables.follower.path.after_lapse(&self.rules, &variables.kernel);
        self.rate_limited(Event::Lapse(stepped.max(1)), out);

        heard.iter().for_each(|frame| self.drive_frame(frame, out));
        // The standby has counted how old the inputs are.
        self.variables.drives.io = drives.io;
        self.check_model(true, out);
        match self.variables.kernel.latch() {
            Some(Fault::Requested) => self.shut_down(Cause::Stalled, out),
            Some(fault) => self.shut_down(Cause::of_fault(fault, &self.variables.drives.measured), out),
            None => {}
        }
    }

    /// The arm went on while the standby had it. So judge the setpoints of those cycles, and send none.
    pub(super) fn skip_lapse(&mut self, out: &mut Outbox) {
        let longest = self.rules.cycles(self.cell.longest_lapse());
        for _ in 0..std::mem::take(&mut self.variables.skipped).min(longest) {
            let (cell, rules, Variables { mode, kernel, follower, .. }) =
                (&self.cell, &*self.rules, &mut self.variables);
            if !mode.follows_planner() || !kernel.is_ready() {
                return;
            }
            let progress =
                follower.step(Context { cell, rules, observer: kernel.observer() }, kernel, *mode, out.now);
            follower.path.sent(rules, kernel, None, None);
            self.note_progress(&progress, out);
        }
    }
}
