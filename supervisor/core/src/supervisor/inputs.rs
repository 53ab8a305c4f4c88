//! What comes between two cycles: frames from either bus, a network planner's messages, and news of a stall.

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{AccessoryOrder, Denial, GatewayEvent, MasterEvent, Permits, Side};

use super::{Mode, Outbox, Supervisor, Trigger, Variables};
use crate::bus::TooFast;
use crate::network::{Answer, Message, Refusal, Setpoint};
use crate::{Cause, Event, Output, Verdict};

impl Supervisor {
    pub(super) fn planner_frame(&mut self, frame: &Frame, out: &mut Outbox) {
        // A command for all nodes, which has the identifier 0, is for the proxy nodes too.
        if self.command_accessories(frame, out).is_some() && frame.id != 0 {
            return;
        }
        let Variables { follower, kernel, .. } = &mut self.variables;
        let event = follower.bus.gateway.handle_frame(frame, kernel.is_unpowered(), &mut out.planner_bus());
        self.planner_event(event, out);
    }

    /// What became of `frame`, if it was for any.
    fn command_accessories(&mut self, frame: &Frame, out: &mut Outbox) -> Option<Result<(), Denial>> {
        let mut taken = None;
        for number in 0..self.variables.follower.bus.accessories.len() {
            let Variables { mode, is_exiting, follower, kernel, .. } = &mut self.variables;
            let is_stopping = *is_exiting
                || matches!(mode, Mode::Holding | Mode::Braking | Mode::Stopping | Mode::Latched)
                || follower.path.run() > 0
                || kernel.safeguards().stop.is_some();
            let listed = self.cell.accessories.get(number);
            let permits = || Permits {
                release: !is_stopping
                    && listed.is_some_and(|it| self.cell.may_release(it.release, kernel.sent())),
                writes: kernel.is_unpowered(),
            };
            let mut send = |side, frame| {
                (out.send)(if side == Side::Planner {
                    Output::Planner(frame)
                } else {
                    Output::Drives(frame)
                });
            };
            let outcome = follower.bus.accessories[number].command(frame, permits, &mut send);
            taken = taken.or(outcome);
            self.planner_event(outcome.and_then(Result::err).map(GatewayEvent::Denied), out);
        }
        taken
    }

    /// A network planner's order goes the way of a master's frames, and so has the same rules.
    fn order_accessory(
        &mut self,
        index: usize,
        order: &AccessoryOrder,
        out: &mut Outbox,
    ) -> Result<(), Refusal> {
        let frames = self.variables.follower.bus.accessories.get(index).and_then(|it| it.frames(order));
        frames.ok_or(Refusal::Accessory)?.iter().try_for_each(|frame| {
            match self.command_accessories(frame, out) {
                Some(Ok(())) => Ok(()),
                Some(Err(Denial::Release { .. })) => Err(Refusal::Release),
                _ => Err(Refusal::Accessory),
            }
        })
    }

    pub(super) fn planner_event(&mut self, event: Option<GatewayEvent>, out: &mut Outbox) {
        let Variables { follower, drives, counters, .. } = &mut self.variables;
        match event {
            Some(GatewayEvent::Sync) => {
                let kept = follower.bus.on_sync(&self.cell, out.now);
                self.keep_pace(kept, out);
            }
            Some(GatewayEvent::Target { axis }) => {
                let kept = follower.bus.on_target(&self.cell, axis, out.now);
                self.keep_pace(kept, out);
            }
            Some(GatewayEvent::Relay { axis, request }) => {
                let is_under_way = drives.master.relay(axis, request, &mut out.drive_bus());
                if !is_under_way {
                    follower.bus.gateway.relayed(axis, None, &mut out.planner_bus());
                }
            }
            Some(GatewayEvent::Denied(denial)) => {
                counters.denied_frames += 1;
                self.rate_limited(Event::Denied(denial), out);
            }
            Some(GatewayEvent::Overruled) => {
                // A master's boot makes dozens of these writes.
                counters.overruled_writes += 1;
                if counters.overruled_writes == 1 {
                    out.event(Event::Overruled);
                }
            }
            None => {}
        }
    }

    pub(super) fn keep_pace(&mut self, kept: Result<(), TooFast>, out: &mut Outbox) {
        // After a stall of our own, the kernel says whether that was too long.
        if kept.is_err() && self.variables.missed == 0 {
            self.shut_down(Cause::PlannerTooFast, out);
        }
    }

    pub(super) fn drive_frame(&mut self, frame: &Frame, out: &mut Outbox) {
        if self.variables.follower.bus.accessories.iter_mut().any(|accessory| accessory.hear(frame)) {
            return (out.send)(Output::Planner(frame.clone()));
        }
        let event = self.variables.drives.handle_frame(frame, &mut out.drive_bus());
        self.drive_event(event, out);
    }

    /// Once every drive has reported, so that the planner never sees joints of two different cycles.
    pub(super) fn show_motion(&mut self) {
        let Variables { follower, drives, .. } = &mut self.variables;
        let reports = (0..self.cell.joints.len()).map(|j| drives.master.report(j));
        if reports.clone().all(|report| report.age == 0) {
            for (axis, report) in reports.enumerate() {
                report.feedback.iter().for_each(|feedback| follower.bus.gateway.show_motion(axis, feedback));
            }
        }
    }

    pub(super) fn drive_event(&mut self, event: Option<MasterEvent>, out: &mut Outbox) {
        match event {
            Some(MasterEvent::Relayed { axis, reply }) => {
                self.variables.follower.bus.gateway.relayed(axis, Some(reply), &mut out.planner_bus());
            }
            Some(MasterEvent::Emergency { axis, code }) => {
                self.rate_limited(Event::DriveEmergency { joint: axis, code }, out);
            }
            Some(MasterEvent::ForeignCommand { id }) => self.shut_down(Cause::ForeignCommand { id }, out),
            None => {}
        }
    }

    pub(super) fn network_message(&mut self, message: &Message, out: &mut Outbox) {
        if let Err(refusal) = self.take_message(message, out) {
            let seq = match *message {
                Message::Setpoint(Setpoint { seq, .. }) | Message::Accessory { seq, .. } => Some(seq),
                _ => None,
            };
            self.variables.counters.denied_frames += 1;
            (out.send)(Output::Network(Answer::Refused { seq, refusal }));
            self.rate_limited(Event::Refused(refusal), out);
        }
    }

    fn take_message(&mut self, message: &Message, out: &mut Outbox) -> Result<(), Refusal> {
        let (obeys, follows) = (self.obeys_planner(), self.mode().follows_planner());
        let Variables { mode, kernel, follower, .. } = &mut self.variables;
        let is_streaming = follows && follower.network.period().is_some();
        match *message {
            Message::Enable { .. } | Message::Setpoint(_) if !obeys => return Err(Refusal::Latched),
            Message::Enable { .. } if follows && !is_streaming => return Err(Refusal::Busy),
            Message::Enable { period } => follower.network.enable(period)?,
            Message::Accessory { seq, index, ref order } => {
                self.order_accessory(index, order, out)?;
                (out.send)(Output::Network(Answer::Accessory(seq)));
            }
            Message::Finish if is_streaming => follower.network.finish(),
            Message::Finish | Message::Disable => {
                follower.network.disable();
                if is_streaming {
                    mode.fire(Trigger::StreamEnded);
                }
            }
            _ => {
                match (follower.take_motion(&self.cell, &self.rules, kernel, is_streaming, message)?, message)
                {
                    (Some(verdict), Message::Setpoint(setpoint)) => {
                        (out.send)(Output::Network(Answer::Verdict { seq: setpoint.seq, verdict }));
                        self.escalate(&verdict, out);
                    }
                    (Some(verdict), _) => self.escalate(&verdict, out),
                    (None, Message::Rejected(violation)) => {
                        self.rate_limited(Event::Rejected(*violation), out)
                    }
                    (None, _) => {}
                }
            }
        }
        Ok(())
    }

    /// Count and log a verdict, and do what it calls for.
    pub(super) fn escalate(&mut self, verdict: &Verdict, out: &mut Outbox) {
        self.variables.counters.count(verdict);
        verdict.event().into_iter().for_each(|event| out.event(event));
        verdict.shutdown.into_iter().for_each(|cause| self.shut_down(cause, out));
    }

    pub(super) fn missed(&mut self, cycles: u32, out: &mut Outbox) {
        let variables = &mut self.variables;
        variables.missed = variables.missed.saturating_add(cycles);
        variables.elapsed.missed += u64::from(cycles);
        variables.counters.missed_deadlines += u64::from(cycles);
        variables.follower.bus.buffer.excuse(cycles);
        self.rate_limited(Event::Missed(cycles), out);
        // The stall came before whatever has queued up on the buses meanwhile, so it is the cause.
        if self.rules.kernel.outlasts_watchdog(self.variables.missed) {
            self.shut_down_if_powered(Cause::Stalled, out);
        }
    }
}
