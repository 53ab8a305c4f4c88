//! Following the planner, on its bus or over the network: verdicts, holds and rejoins.

use armwarden_canbridge::family::DriveMode;

use super::turn::{Turn, time_for_stream};
use super::{Activity, State};
use crate::guard::Verdict;
use crate::network::{Answer, Message, Refusal, Step};
use crate::pilot::{Scene, positions};
use crate::playout::Setpoint;
use crate::{Cause, Event, Output, Scale};

impl Turn<'_> {
    /// Go one cycle with the planner, unless that has to end.
    pub(super) fn follow(&mut self) {
        if self.state.network.period().is_some() { self.follow_network() } else { self.follow_bus() }
    }

    fn follow_bus(&mut self) {
        let scene =
            Scene { cell: self.cell, rules: self.rules, forecast: &self.state.drives.actuator.forecast };
        let resting = self.state.pilot.rests(scene, &self.state.guard);
        let due = self.state.planner.playout.take(self.cell, self.now, resting);
        // A move that ended properly stays on its last setpoint, where a stop would overshoot by a count or two.
        let guard = &self.state.guard;
        let is_exact = !self.cell.drives.mode.is_compliant() && !guard.is_steering();
        let coming_to_rest = resting && is_exact && !guard.has_stopped(self.rules);
        if due.is_empty() && self.state.planner.has_ended() && !coming_to_rest {
            self.state.activity = Activity::Braking;
            return;
        }
        let late = due.is_empty() && !resting;
        self.note_late(late);
        if self.state.silent >= self.rules.cycles(self.cell.planner.silence) {
            self.shut_down(Cause::PlannerSilent);
        }
        for setpoint in &due {
            if self.state.activity == Activity::Following {
                self.judge(setpoint);
            }
        }
        if self.state.activity == Activity::Following {
            let State { pilot, guard, drives, .. } = &mut *self.state;
            pilot.follow(
                Scene { cell: self.cell, rules: self.rules, forecast: &drives.actuator.forecast },
                guard,
            );
            self.note_rejoin(late);
        }
    }

    fn judge(&mut self, setpoint: &Setpoint) {
        let (cell, State { pilot, guard, drives, commanded, activity, .. }) = (self.cell, &mut *self.state);
        if cell.planner.approach_speed.is_some() {
            *commanded = positions(cell, &setpoint.targets, commanded);
            if guard.is_a_far_start(self.rules, commanded) {
                *activity = Activity::Approaching;
                return;
            }
        }
        let scene = Scene { cell, rules: self.rules, forecast: &drives.actuator.forecast };
        let verdict;
        (verdict, *commanded) = pilot.judge(scene, guard, &setpoint.targets);
        let is_plain = matches!(cell.drives.mode, DriveMode::Csp | DriveMode::Ip);
        (self.out)(Output::Judged {
            targets: std::array::from_fn(|j| {
                cell.joints.get(j).map_or(0, |joint| joint.drive.counts(commanded[j]))
            }),
            asked: (!is_plain).then_some(setpoint.targets),
            good: verdict.violation.is_none(),
        });
        self.escalate(verdict);
    }

    pub(super) fn message(&mut self, message: &Message) {
        if let Err(refusal) = self.take_message(message) {
            let seq = if let Message::Setpoint(setpoint) = message { Some(setpoint.seq) } else { None };
            self.state.counters.denied_frames += 1;
            (self.out)(Output::Network(Answer::Refused { seq, refusal }));
            self.chatter(Event::Refused(refusal));
        }
    }

    fn take_message(&mut self, message: &Message) -> Result<(), Refusal> {
        let state = &mut *self.state;
        let following = state.activity == Activity::Following;
        let streaming = following && state.network.period().is_some();
        match *message {
            Message::Enable { .. } | Message::Setpoint(_) if !state.obeys_planner() => {
                return Err(Refusal::Latched);
            }
            Message::Enable { .. } if following && !streaming => return Err(Refusal::Busy),
            Message::Enable { period } => {
                state.network.enable(period)?;
                time_for_stream(self.stream_rules, self.cell, period);
            }
            Message::Setpoint(ref setpoint) if streaming => {
                let verdict = state.network.receive(self.cell, self.stream_rules, setpoint)?;
                (self.out)(Output::Network(Answer::Verdict { seq: setpoint.seq, verdict }));
                self.escalate(verdict);
            }
            Message::Setpoint(_) => return Err(Refusal::NotRunning),
            Message::Finish if streaming => state.network.finish(),
            Message::Finish | Message::Disable => {
                state.network.disable();
                if streaming {
                    state.activity = Activity::Braking;
                }
            }
        }
        Ok(())
    }

    fn follow_network(&mut self) {
        let State { network, guard, commanded, activity, .. } = &mut *self.state;
        match network.step(self.cell, self.stream_rules) {
            Step::Follow { aim, late } => {
                match aim {
                    Some(aim) => guard.steer(self.rules, aim, &network.examiner),
                    None => guard.brake(self.rules),
                }
                *commanded = network
                    .bad_setpoint()
                    .or(aim.map(|aim| aim.map(|motion| motion.q)))
                    .unwrap_or(*commanded);
                self.note_late(late);
                self.note_rejoin(late);
            }
            Step::Ended => {
                network.disable();
                *activity = Activity::Braking;
            }
            Step::Silent => self.shut_down(Cause::PlannerSilent),
        }
    }

    pub(super) fn escalate(&mut self, verdict: Verdict) {
        self.state.counters.count(&verdict);
        self.state.run = verdict.run;
        verdict.event().into_iter().for_each(|event| self.emit(event));
        if let Some(cause) = verdict.shutdown {
            self.shut_down(cause);
        }
    }

    fn note_late(&mut self, late: bool) {
        self.state.silent = if late { self.state.silent + 1 } else { 0 };
        self.state.counters.late_setpoints += u64::from(late);
        if self.state.silent == 1 {
            self.chatter(Event::Late);
        }
    }

    fn note_rejoin(&mut self, late: bool) {
        let steering = self.state.guard.is_steering();
        self.state.counters.altered += u64::from(steering);
        if late || self.state.run > 0 {
            self.state.rejoining = Some(0);
        } else if steering {
            self.state.rejoining = Some(self.state.rejoining.unwrap_or(0).saturating_add(1));
        } else if let Some(cycles) = self.state.rejoining.take() {
            self.chatter(Event::Rejoined { after: self.cell.cycle.saturating_mul(cycles) });
        }
    }
}
