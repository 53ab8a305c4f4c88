//! Passes a planner's requests to the control thread, feeds it the planner's trajectories, and tells what comes back.

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_supervisor::Status;
use armwarden_supervisor::network::Message;
use armwarden_supervisor::trajectory::{Action, Feeder, Phase, Plan, Rejection};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::channel::SessionEnd;
use super::interpreter::Intent;
use super::protocol::{Broken, Outcome, Playing, Reply};
use super::session::Session;
use crate::port::refusal::Refusal;

/// How often the rings are looked at. The control thread cannot wake us without a system call.
const POLL_PERIOD: Duration = Duration::from_millis(2);

pub struct Relay<'a> {
    session: &'a Session<'a>,
    rings: &'a mut SessionEnd,
    feeder: Feeder,
    check: Option<JoinHandle<Result<Plan, Rejection>>>,
    /// What waits for room in the ring. A None ends the connection.
    unsent: VecDeque<Option<Message>>,
    /// The planner has sent `finish`, which waits until its trajectories are over.
    is_finishing: bool,
}

impl<'a> Relay<'a> {
    pub fn new(session: &'a Session<'a>, rings: &'a mut SessionEnd) -> Self {
        // These have waited since the last planner left.
        while rings.states.pop().is_ok() {}
        Self {
            session,
            rings,
            feeder: Feeder::default(),
            check: None,
            unsent: VecDeque::new(),
            is_finishing: false,
        }
    }

    /// Go on until the `inbox` is closed, and the control thread has given its last answer to that connection.
    pub async fn run(mut self, mut inbox: mpsc::Receiver<Intent>) {
        loop {
            self.exchange();
            self.feed().await;
            if !self.unsent.is_empty() {
                sleep(POLL_PERIOD).await;
                continue;
            }
            match timeout(POLL_PERIOD, inbox.recv()).await {
                Ok(Some(intent)) => self.take(intent),
                Ok(None) => break,
                Err(_) => {}
            }
        }
        // The core brings a trajectory to rest on its path, and discards it.
        self.unsent.extend([Some(Message::Finish), Some(Message::Override(1.0)), None]);
        while self.exchange() {
            sleep(POLL_PERIOD).await;
        }
        // Or a planner could have any number of checks under way, by connecting again and again.
        if let Some(check) = self.check {
            _ = check.await;
        }
    }

    fn take(&mut self, intent: Intent) {
        match intent {
            Intent::Trajectory(seq, waypoints) => self.feeder.submit(seq, waypoints),
            Intent::Message(Message::Cancel) => self.feeder.cancel(),
            Intent::Message(Message::Finish) if !self.feeder.is_idle() => self.is_finishing = true,
            Intent::Message(message) => self.unsent.push_back(Some(message)),
        }
    }

    /// Send what fits, and tell the planner all that has come. False after the connection's last answer.
    fn exchange(&mut self) -> bool {
        self.flush();
        while let Ok(answer) = self.rings.answers.pop() {
            let Some(answer) = answer else { return false };
            self.session.say(Reply::of(answer, &self.session.port.cell));
        }
        while let Ok((uptime, status)) = self.rings.states.pop() {
            self.tell_state(uptime, &status);
            self.feeder.see((&status).into());
        }
        true
    }

    fn flush(&mut self) {
        while let Some(message) = self.unsent.pop_front_if(|_| !self.rings.messages.is_full()) {
            _ = self.rings.messages.push(message);
        }
    }

    fn tell_state(&self, uptime: Duration, status: &Status) {
        let playing = status.trajectory.filter(|it| !it.phase.is_over()).and_then(|it| {
            Some(Playing {
                seq: self.feeder.seq_of(it.header.number)?,
                phase: it.phase,
                t: it.header.from + it.played,
            })
        });
        let Session { port, outbox } = self.session;
        self.session.say(Reply::state(uptime, status, &port.cell, playing, outbox.dropped()));
    }

    /// Do all that the feeder asks for.
    async fn feed(&mut self) {
        if let Some(check) = self.check.take_if(|check| check.is_finished()) {
            match check.await {
                Ok(result) => self.feeder.checked(result),
                Err(_) => self.feeder.abandon_check(),
            }
        }
        while let Some(action) = self.feeder.poll() {
            self.act(action);
        }
        if self.is_finishing && self.feeder.is_idle() {
            self.is_finishing = false;
            self.unsent.push_back(Some(Message::Finish));
        }
        self.flush();
    }

    fn act(&mut self, action: Action) {
        let (session, port) = (self.session, self.session.port);
        let tell = |seq, outcome| session.say(Reply::Trajectory { seq, outcome });
        match action {
            Action::Send(message) => self.unsent.push_back(Some(message)),
            Action::Check(check) => {
                let port = port.clone();
                self.check = Some(spawn_blocking(move || check.run(&port.rules)));
            }
            Action::Accepted(seq, seconds) => tell(seq, Outcome::Accepted { seconds }),
            Action::Rejected(seq, Rejection { t, violation }) => {
                tell(seq, Outcome::Rejected { t, violation: Broken::of(violation, &port.cell) });
            }
            Action::Refused(seq, refusal) => session.say(Reply::Refused(Refusal::from(refusal).of(seq))),
            Action::Ended(seq, Phase::Done) => tell(seq, Outcome::Done),
            Action::Ended(seq, Phase::Cancelled) => tell(seq, Outcome::Cancelled),
            Action::Ended(seq, _) => tell(seq, Outcome::Aborted),
        }
    }
}
