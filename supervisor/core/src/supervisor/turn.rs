//! How the supervisor reacts to each input, and when it latches.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{DriveMode, GatewayEvent, Goal, MasterEvent, Side};
use armwarden_config::Cell;

use super::{Activity, State};
use crate::drive_port::Orders;
use crate::guard::Rules;
use crate::model_check::Twin;
use crate::planner_port::TooFast;
use crate::{Cause, Event, Input, Memory, Mode, Output};

/// Longer than a master takes between enabling its drives and moving them.
const HINT_AFTER: Duration = Duration::from_secs(2);

/// Timed setpoints never slip, whatever the cell says of a master's.
pub(super) fn time_for_stream(rules: &mut Rules, cell: &Cell, period: Duration) {
    rules.retime(cell, period);
    rules.synchronised = true;
}

/// The handling of one input.
pub(super) struct Turn<'a> {
    pub cell: &'a Cell,
    pub rules: &'a Rules,
    pub stream_rules: &'a mut Rules,
    pub twin: Option<&'a Twin>,
    pub state: &'a mut State,
    pub now: Duration,
    pub out: &'a mut dyn FnMut(Output),
}

impl Turn<'_> {
    pub fn handle(&mut self, input: &Input) {
        match input {
            Input::Planner(frame) => self.planner_frame(frame),
            Input::Drives(frame) => self.drive_frame(frame),
            Input::Network(message) => self.message(message),
            Input::Tick => self.tick(),
            Input::Missed(cycles) => self.missed(*cycles),
            Input::DriveBusDown => {
                self.state.drives.cut_off();
                self.shut_down_if_powered(Cause::DriveBusDown);
            }
            Input::NetworkAttack => self.shut_down_if_powered(Cause::NetworkAttack),
            Input::Monitor(kind) => self.shut_down_if_powered(Cause::Monitor(*kind)),
            Input::Operator(order) => self.obey(*order),
            Input::Remembered => self.state.memory.1 = true,
        }
    }

    fn planner_frame(&mut self, frame: &Frame) {
        // An NMT command for all nodes is for the proxy nodes too.
        if self.command_accessories(frame) && frame.id != 0 {
            return;
        }
        let State { planner, drives, .. } = &mut *self.state;
        let out = &mut *self.out;
        let event =
            planner.gateway.handle_frame(frame, drives.is_unpowered(), &mut |f| out(Output::Planner(f)));
        self.planner_event(event);
    }

    /// Tells whether `frame` was for any.
    fn command_accessories(&mut self, frame: &Frame) -> bool {
        let mut was_taken = false;
        for (number, listed) in self.cell.accessories.iter().enumerate() {
            let (mode, pose, out) = (self.state.mode(self.cell), self.state.drives.sent(), &mut *self.out);
            let is_stopping = self.state.exiting
                || matches!(mode, Mode::Holding | Mode::Braking | Mode::Stopping | Mode::Latched)
                || self.state.run > 0;
            let may_release = || !is_stopping && self.cell.may_release(listed.release, &pose);
            let mut send = |side, frame| {
                out(if side == Side::Planner { Output::Planner(frame) } else { Output::Drives(frame) })
            };
            let outcome = self
                .state
                .planner
                .accessories
                .get_mut(number)
                .and_then(|it| it.command(frame, may_release, &mut send));
            was_taken |= outcome.is_some();
            self.planner_event(outcome.and_then(Result::err).map(GatewayEvent::Denied));
        }
        was_taken
    }

    fn planner_event(&mut self, event: Option<GatewayEvent>) {
        let State { planner, drives, counters, .. } = &mut *self.state;
        let out = &mut *self.out;
        match event {
            Some(GatewayEvent::Sync) => {
                let kept = planner.on_sync(self.cell, self.now);
                self.keep_pace(kept);
            }
            Some(GatewayEvent::Target { axis }) => {
                let kept = planner.on_target(self.cell, axis, self.now);
                self.keep_pace(kept);
            }
            Some(GatewayEvent::Relay { axis, request }) => {
                let is_under_way = drives.master.relay(axis, request, &mut |f| out(Output::Drives(f)));
                if !is_under_way {
                    planner.gateway.relayed(axis, None, &mut |f| out(Output::Planner(f)));
                }
            }
            Some(GatewayEvent::Denied(denial)) => {
                counters.denied_frames += 1;
                self.chatter(Event::Denied(denial));
            }
            Some(GatewayEvent::Overruled) => {
                // A master's boot makes dozens of these writes.
                counters.overruled_writes += 1;
                if counters.overruled_writes == 1 {
                    self.emit(Event::Overruled);
                }
            }
            None => {}
        }
    }

    fn keep_pace(&mut self, kept: Result<(), TooFast>) {
        if kept.is_err() {
            self.shut_down(Cause::PlannerTooFast);
        }
    }

    fn drive_frame(&mut self, frame: &Frame) {
        let out = &mut *self.out;
        if self.state.planner.accessories.iter_mut().any(|accessory| accessory.hear(frame)) {
            return out(Output::Planner(frame.clone()));
        }
        let event = self.state.drives.master.handle_frame(frame, &mut |f| out(Output::Drives(f)));
        self.drive_event(event);
    }

    fn drive_event(&mut self, event: Option<MasterEvent>) {
        match event {
            Some(MasterEvent::Relayed { axis, reply }) => {
                let out = &mut *self.out;
                self.state.planner.gateway.relayed(axis, Some(reply), &mut |f| out(Output::Planner(f)));
            }
            Some(MasterEvent::Emergency { axis, code }) => {
                self.chatter(Event::DriveEmergency { joint: axis, code })
            }
            Some(MasterEvent::ForeignCommand { id }) => self.shut_down(Cause::ForeignCommand { id }),
            // A drive that restarts loses its feedback, and the next tick acts on that.
            None => {}
        }
    }

    fn missed(&mut self, cycles: u32) {
        self.state.counters.missed_deadlines += u64::from(cycles);
        self.state.planner.playout.excuse(cycles);
        self.chatter(Event::Missed(cycles));
        self.interrupt_check();
        if cycles >= self.rules.cycles(self.cell.drives.watchdog) {
            self.shut_down_if_powered(Cause::Stalled);
        }
    }

    fn tick(&mut self) {
        self.state.counters.cycles += 1;
        let mut trouble = self.state.drives.observe(self.cell, self.rules);
        // The model check, which has its turn later in this cycle, can say more of the same thing.
        let astray =
            trouble.take_if(|cause| self.twin.is_some() && matches!(cause, Cause::FollowingError { .. }));
        trouble.into_iter().for_each(|cause| self.shut_down(cause));
        if self.state.maintenance.is_some_and(|until| self.now >= until) {
            self.shut_down(Cause::MaintenanceOver);
        }
        let kept = self.state.planner.on_tick(self.cell, self.now);
        self.keep_pace(kept);
        if self.cell.drives.mode.is_compliant() {
            // A spring finishes a stop by itself, and must not be talked out of it by a sensor that lies.
            let learns = self.state.latch.is_none() || self.cell.drives.mode == DriveMode::Cst;
            self.state.drives.forecast(self.rules, learns);
        }
        match self.state.activity {
            Activity::Approaching => self.approach(),
            Activity::Following => self.follow(),
            _ => {}
        }
        let moving = self.state.activity.obeys() || self.state.activity == Activity::Braking;
        if self.state.activity == Activity::Braking {
            self.state.guard.brake(self.rules);
        }
        if !moving {
            self.state.guard.rest(self.rules);
            self.state.network.examiner.rest(self.rules);
        }
        self.exchange_frames(moving);
        self.check_model();
        astray.into_iter().for_each(|cause| self.shut_down(cause));
        self.change_activity();
        self.report();
        self.help_a_stuck_master();
    }

    fn exchange_frames(&mut self, moving: bool) {
        let state = &mut *self.state;
        let out = &mut *self.out;
        let wanted = state.wanted(self.cell);
        let orders = Orders {
            motion: moving.then(|| state.guard.motion()),
            asked: state.pilot.asked().filter(|_| state.activity == Activity::Following),
            wanted,
            homing: std::array::from_fn(|j| {
                state.maintenance.and_then(|_| state.planner.gateway.request(j).homing)
            }),
            blind: state.latch.is_some_and(|cause| cause.doubts_feedback()),
            may_enable: state.obeys_planner() && state.memory == (Memory::Powered, true),
            in_doubt: state.check.is_inquiring(),
        };
        let was_trimmed = state.drives.actuator.feed_forward.trimmed.is_some();
        state
            .planner
            .accessories
            .iter_mut()
            .for_each(|accessory| accessory.cycle(!moving, &mut |f| out(Output::Drives(f))));
        let from_drives =
            state.drives.command(self.cell, self.rules, orders, &mut |f| out(Output::Drives(f)));
        let trimmed = state.drives.actuator.feed_forward.trimmed.filter(|_| !was_trimmed);
        let feedback = state.drives.feedback_for_planner(self.cell, &wanted);
        let from_planner = state.planner.gateway.cycle(&feedback, &mut |f| out(Output::Planner(f)));
        trimmed.into_iter().for_each(|joint| self.chatter(Event::Trimmed(joint)));
        self.drive_event(from_drives);
        self.planner_event(from_planner);
    }

    fn change_activity(&mut self) {
        let state = &mut *self.state;
        // Both steps may fall in one cycle: a planner that has enabled again already would lose the start of its move.
        if state.activity == Activity::Braking && state.guard.has_stopped(self.rules) {
            state.activity = Activity::Settling;
            if !state.planner.wants_to_move(self.cell) {
                return;
            }
        }
        match state.activity {
            Activity::Resting | Activity::Settling
                if state.obeys_planner()
                    && state.maintenance.is_none()
                    && state.drives.is_ready()
                    && (state.network.period().is_some() || state.planner.wants_to_move(self.cell)) =>
            {
                state.follow_from(self.rules, state.drives.sent());
                match state.network.period() {
                    Some(_) => state.network.start_at(self.cell, self.stream_rules, state.commanded),
                    None => state.planner.open(),
                }
            }
            Activity::Settling if state.drives.is_still(self.rules) => state.activity = Activity::Resting,
            _ => {}
        }
    }

    fn report(&mut self) {
        // One write at a time, so that an answer always means the latest.
        let memory = self.state.to_remember(self.cell);
        if self.state.memory.1 && self.state.memory.0 != memory {
            self.state.memory = (memory, false);
            (self.out)(Output::Remember(memory));
        }
        // Holds come and go too quickly to announce; violations and rejoins tell of them.
        let mode =
            Some(self.state.mode(self.cell)).filter(|&mode| mode != Mode::Holding).unwrap_or(Mode::Running);
        if self.state.announced.replace(mode) != Some(mode) {
            self.emit(Event::Mode(mode));
        }
        for joint in 0..self.rules.joints.len() {
            let fault = self.state.drives.master.report(joint).fault;
            let known = std::mem::replace(&mut self.state.boot_faults[joint], fault);
            if let Some(fault) = fault.filter(|_| known != fault) {
                self.chatter(Event::DriveUnusable { joint, fault });
            }
        }
    }

    fn help_a_stuck_master(&mut self) {
        let state = &mut *self.state;
        let enabled =
            state.drives.is_ready() && state.planner.wanted(self.cell).starts_with(&[Goal::Enabled]);
        let hint = match state.activity {
            Activity::Resting if enabled && state.maintenance.is_none() => Some(Event::NotFollowing),
            Activity::Following if enabled && !state.planner.playout.has_begun() => Some(Event::NoSetpoints),
            _ => None,
        };
        state.unheard = hint.map_or(0, |_| state.unheard.saturating_add(1));
        if let Some(hint) = hint.filter(|_| state.unheard == self.rules.cycles(HINT_AFTER)) {
            self.chatter(hint);
        }
    }

    fn shut_down_if_powered(&mut self, cause: Cause) {
        if !self.state.drives.is_unpowered() {
            self.shut_down(cause);
        }
    }

    /// Latch, keeping the first cause.
    pub fn shut_down(&mut self, cause: Cause) {
        if self.state.latch.is_none() {
            self.state.latch = Some(cause);
            self.state.counters.shutdowns += 1;
            self.emit(Event::Shutdown(cause));
            self.dismiss_planner();
        }
    }

    pub fn dismiss_planner(&mut self) {
        let out = &mut *self.out;
        self.state.planner.close();
        self.state.network.disable();
        self.state.planner.gateway.raise_fault(&mut |f| out(Output::Planner(f)));
        self.state.planner.gateway.set_maintenance(false);
        self.state.was_maintained |= self.state.maintenance.take().is_some();
        if self.state.activity.obeys() {
            self.state.activity = Activity::Braking;
        }
    }

    pub fn emit(&mut self, event: Event) {
        (self.out)(Output::Event(event));
    }

    /// Log an event that others can cause at will, unless too many have come. The counters miss none.
    pub fn chatter(&mut self, event: Event) {
        if self.state.chatter.take(self.now) {
            self.emit(event);
        }
    }
}
