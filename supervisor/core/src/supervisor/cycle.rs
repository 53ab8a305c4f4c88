//! One cycle: the kernel's step, the frames on both buses, the model check, and the state machine's transitions.

use armwarden_canbridge::family::Goal;
use armwarden_kernel::{Command, ControlMode, Inputs, Operator, Power, Proposal, Setpoint};
use itertools::izip;

use super::follow::{Judged, Progress};
use super::{Mode, Outbox, Supervisor, Trigger, Variables};
use crate::model_check::Finding;
use crate::path::Context;
use crate::settings::Targets;
use crate::status::reading;
use crate::{Cause, Event, Output};

impl Supervisor {
    pub(super) fn cycle(&mut self, out: &mut Outbox) {
        self.variables.counters.cycles += 1;
        self.variables.elapsed.stepped += 1;
        if self.mode() == Mode::Maintenance && out.now >= self.variables.maintenance_ends {
            self.shut_down(Cause::MaintenanceOver, out);
        }
        if std::mem::take(&mut self.variables.follower.path.is_too_fast) && self.mode().follows_planner() {
            self.stop_protectively(out);
        }
        let kept = self.variables.follower.bus.on_tick(&self.cell, out.now);
        self.keep_pace(kept, out);
        self.skip_lapse(out);

        let inputs = self.kernel_inputs(out);
        let (command, progress) = self.step_kernel(&inputs, out);
        let wanted = self.wanted();
        let (sent, event) = self.variables.drives.send(&self.cell, &command, &wanted, &mut out.drive_bus());
        self.drive_event(event, out);

        if let Some(progress) = progress {
            self.note_progress(&progress, out);
            self.note_trimming(progress.setpoint.filter(|_| command.refusal.is_none()), &sent, out);
        }
        self.check_model(inputs.missed > 0 || command.polls, out);
        // The model check has had its turn first, since it can say more of a following error.
        if let Some(fault) = self.variables.kernel.latch() {
            self.shut_down(Cause::of_fault(fault, &self.variables.drives.measured), out);
        }
        self.answer_planner(out);
        self.start_or_settle();
        self.report(out);
    }

    fn kernel_inputs(&mut self, out: &Outbox) -> Inputs {
        let (sent, crash_is_remembered, sighting) =
            (self.sent(), self.crash_is_remembered(), self.sighting(out.now));
        let variables = &mut self.variables;
        let feedback = variables.drives.feedback(&self.cell, &self.rules, &sent);
        let (reduced, maintenance) = (variables.operator.reduced, variables.mode == Mode::Maintenance);
        let operator = Operator { maintenance, ..variables.operator };
        variables.operator = Operator { reduced, ..Operator::default() };
        Inputs {
            missed: std::mem::take(&mut variables.missed),
            feedback,
            bus_down: std::mem::take(&mut variables.is_bus_down),
            sensor_faults: variables.drives.sensor_faults,
            diagnosing: variables.model_check.is_diagnosing(),
            loads: self.rules.loads,
            crash_is_remembered,
            operator,
            channels: variables.drives.io.channels(&self.cell, &self.rules),
            sighting,
        }
    }

    /// Also gives what came of following the planner, if that was done.
    fn step_kernel(&mut self, inputs: &Inputs, out: &Outbox) -> (Command, Option<Progress>) {
        let (enable, mut progress) = (self.wanted().map(|goal| goal == Goal::Enabled), None::<Progress>);
        let (cell, rules, Variables { mode, cause, kernel, follower, .. }) =
            (&self.cell, &*self.rules, &mut self.variables);
        let was_polling = kernel.is_polling();
        let command = kernel.step(&rules.kernel, inputs, |kernel| {
            follower.keep_separation(rules, kernel);
            if was_polling {
                // It has taken the arm over from where the stall left it.
                follower.path.sent(rules, kernel, None, None);
            }
            if kernel.is_polling() {
                follower.bus.buffer.excuse(1);
            } else if mode.follows_planner() && kernel.is_ready() {
                progress = Some(follower.step(
                    Context { cell, rules, observer: kernel.observer() },
                    kernel,
                    *mode,
                    out.now,
                ));
            } else {
                follower.path.check.rest(rules);
            }
            Proposal {
                setpoint: progress.as_ref().and_then(|it| it.setpoint),
                enable,
                homing: follower.bus.homing(cell),
                shut_down: cause.is_some() || progress.as_ref().is_some_and(|it| it.shutdown.is_some()),
                slows_on_path: follower.network.trajectory.is_active(),
            }
        });
        if let Some(progress) = &progress {
            follower.path.sent(rules, kernel, progress.setpoint.as_ref(), command.refusal);
            command.refusal.iter().for_each(|refusal| follower.refused(cell, rules, kernel, refusal));
        }
        (command, progress)
    }

    pub(super) fn note_progress(&mut self, progress: &Progress, out: &mut Outbox) {
        for Judged { targets, positions, verdict } in &progress.judged {
            let asked = (self.rules.kernel.mode != ControlMode::Position).then_some(*targets);
            (out.send)(Output::Judged { targets: *positions, asked, good: verdict.violation.is_none() });
            self.escalate(verdict, out);
        }
        progress.goal_verdict.iter().for_each(|verdict| self.escalate(verdict, out));
        self.variables.counters.late_setpoints += u64::from(progress.is_late);
        if progress.is_late && self.variables.follower.silent == 1 {
            self.rate_limited(Event::Late, out);
        }
        progress.shutdown.into_iter().for_each(|cause| self.shut_down(cause, out));

        let Variables { mode, follower, .. } = &mut self.variables;
        match progress.trigger.filter(|&trigger| mode.fire(trigger)) {
            Some(Trigger::Arrived) => follower.path.start_at(&self.rules, &{ follower.path.commanded }),
            None if matches!(mode, Mode::Running | Mode::Holding) => self.note_hold(progress, out),
            _ => {}
        }
    }

    fn note_hold(&mut self, progress: &Progress, out: &mut Outbox) {
        let Variables { mode, follower, counters, .. } = &mut self.variables;
        let (is_disturbed, is_steering) = (
            progress.is_late || follower.path.run() > 0,
            follower.path.is_steering() && !progress.is_own_motion,
        );
        counters.altered += u64::from(is_steering);
        if is_disturbed || is_steering {
            let begins = mode.fire(Trigger::Disturbed);
            let so_far = if begins { 0 } else { follower.rejoining };
            follower.rejoining = if is_disturbed { 0 } else { so_far.saturating_add(1) };
            if let Some((joint, rule)) = follower.path.reason_to_steer().filter(|_| begins && !is_disturbed) {
                self.rate_limited(Event::Steering { joint, rule }, out);
            }
        } else if mode.fire(Trigger::Rejoined) {
            let after = self.cell.cycle.saturating_mul(follower.rejoining);
            self.rate_limited(Event::Rejoined { after }, out);
        }
    }

    /// Tell when a master's feed-forward values begin to be cut down.
    fn note_trimming(&mut self, passed: Option<Setpoint>, sent: &Targets, out: &mut Outbox) {
        let is_fed = matches!(passed, Some(Setpoint::Position { feed_forward: Some(_), .. }));
        let has_speeds = self.rules.kernel.mode == ControlMode::Position;
        let trimmed = self.variables.follower.path.good_targets().filter(|_| is_fed).and_then(|asked| {
            izip!(asked, sent).position(|(asked, sent)| {
                asked.effort != sent.effort || has_speeds && asked.speed != sent.speed
            })
        });
        let was_trimming = std::mem::replace(&mut self.variables.reported.is_trimming, trimmed.is_some());
        if let Some(joint) = trimmed.filter(|_| !was_trimming) {
            self.rate_limited(Event::Trimmed(joint), out);
        }
    }

    /// Compare this cycle's feedback with the learned model.
    pub(super) fn check_model(&mut self, has_stalled: bool, out: &mut Outbox) {
        let (Some(reference), cell) = (&self.reference, &self.cell) else { return };
        let steered = self.mode().is_steered()
            || !cell.safeguards.is_empty() && self.safeguard_status().is_restraining();
        let Variables { cause, kernel, drives, model_check, was_maintained, .. } = &mut self.variables;
        let is_diagnosed = matches!(cause, Some(Cause::Mismatch { diagnosis: Some(_), .. }));
        let powered = izip!(drives.measured, kernel.power())
            .map(|(measured, power)| measured.filter(|_| power == Power::On));
        let reading = reading(
            cell,
            out.now.as_secs_f64(),
            reference.sent(kernel),
            powered.take(cell.joints.len()),
            drives.is_uneven,
            steered,
        );
        let finding = match reading.filter(|_| !is_diagnosed && !*was_maintained) {
            _ if has_stalled => model_check.after_stall(cell, reference),
            Some(reading) => model_check.step(cell, reference, &reading),
            None => model_check.interrupt(cell, reference),
        };
        finding.into_iter().for_each(|finding| self.act_on(finding, out));
    }

    fn act_on(&mut self, finding: Finding, out: &mut Outbox) {
        match finding {
            Finding::Mismatch(violation) => {
                let cause = Cause::Mismatch { violation, diagnosis: None };
                // It says more than a following error, which may have come a cycle or two before it.
                if let Some(earlier @ Cause::FollowingError { .. }) = &mut self.variables.cause {
                    *earlier = cause;
                }
                self.shut_down(cause, out);
            }
            Finding::Diagnosis(violation, found) => {
                self.variables.drives.distrust(&found);
                // A sensor fault must be remembered across a restart, whatever else stopped the arm first.
                let has_sensor_fault = found.position.0 | found.speed.0 != 0;
                let is_replaced =
                    |cause: &&mut Cause| has_sensor_fault || matches!(cause, Cause::Mismatch { .. });
                if let Some(cause) = self.variables.cause.as_mut().filter(is_replaced) {
                    *cause = Cause::Mismatch { violation, diagnosis: Some(found) };
                }
                self.rate_limited(Event::Diagnosis(found), out);
            }
            Finding::Load(loads) => out.event(Event::Load(loads)),
        }
    }

    /// Send the proxy nodes' feedback, and keep the accessories going.
    fn answer_planner(&mut self, out: &mut Outbox) {
        let demands = self.cell.counts(&self.sent());
        let (wanted, Variables { mode, kernel, follower, drives, .. }) = (self.wanted(), &mut self.variables);
        follower.bus.gateway.show_demands(&demands);
        let rests = !mode.follows_planner() && !kernel.is_moving();
        follower
            .bus
            .accessories
            .iter_mut()
            .for_each(|accessory| accessory.cycle(rests, &mut out.drive_bus()));
        let feedback = drives.feedback_for_planner(&self.cell, kernel, &wanted);
        let event = follower.bus.gateway.cycle(&feedback, &mut out.planner_bus());
        self.planner_event(event, out);
    }

    fn start_or_settle(&mut self) {
        let (obeys, Variables { mode, kernel, follower, is_interrupted, .. }) =
            (self.obeys_planner(), &mut self.variables);
        let is_released = *is_interrupted && follower.scale(kernel) == 1.0;
        *is_interrupted &= !is_released;
        let obeys = obeys && !*is_interrupted;
        // A planner that has enabled again is followed as soon as the stop is sent, or it would lose the start of its move.
        let may_start = obeys && kernel.is_ready() && !kernel.is_moving() && follower.is_wanted(&self.cell);
        if may_start && mode.fire(Trigger::Start) {
            follower.start(&self.cell, &self.rules, kernel);
        } else if kernel.has_stopped() && (mode.fire(Trigger::Standstill) || is_released) && obeys {
            // That ends a protective stop.
            follower.bus.gateway.allow_recovery();
        }
        self.note_parking();
    }
}
