//! The simulated planner's trajectories, and the supervisor's feeder that takes them.

use std::collections::VecDeque;

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::network::Message;
use armwarden_supervisor::trajectory::{Action, Feeder, Phase, Rejection, Waypoint};
use armwarden_supervisor::{Rules, Status};

/// As many as the control thread takes in for each millisecond of its cycle.
const MESSAGES_PER_MILLISECOND: f64 = 4.0;

/// What has become of a trajectory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// It has passed, and takes so many seconds.
    Accepted(f64),
    /// It has not.
    Rejected(Rejection),
    /// It is over.
    Ended(Phase),
}

/// Sends whole trajectories. Their checks take no simulated time.
pub struct Uploader {
    rules: Rules,
    feeder: Feeder,
    messages: VecDeque<Message>,
    per_cycle: usize,
    seq: u64,
    /// All that it has been told, each with the number of its trajectory. Those count from 1.
    pub fates: Vec<(u64, Fate)>,
    /// The pose that the drives were sent last.
    pub sent: Joints,
}

impl Uploader {
    pub(crate) fn new(cell: &Cell) -> Self {
        let per_cycle = (1e3 * cell.cycle.as_secs_f64() * MESSAGES_PER_MILLISECOND).ceil() as usize;
        let (feeder, messages, seq, fates, sent) = Default::default();
        Self { rules: Rules::new(cell), feeder, messages, per_cycle, seq, fates, sent }
    }

    /// Send a trajectory, and give its number.
    pub fn submit(&mut self, waypoints: &[Waypoint]) -> u64 {
        self.seq += 1;
        self.feeder.submit(self.seq, waypoints.into());
        self.seq
    }

    /// Send any other message, which nothing delays.
    pub fn say(&mut self, message: Message) {
        match message {
            Message::Cancel => self.feeder.cancel(),
            other => self.messages.push_back(other),
        }
    }

    /// Whether every trajectory is over.
    pub fn is_idle(&self) -> bool {
        self.feeder.is_idle()
    }

    /// What the core is told in the cycle after this `status`.
    pub(crate) fn serve(&mut self, status: &Status) -> impl Iterator<Item = Message> {
        self.sent = status.sent();
        self.feeder.see(status.into());
        while let Some(action) = self.feeder.poll() {
            match action {
                Action::Send(message) => self.messages.push_back(message),
                Action::Check(check) => self.feeder.checked(check.run(&self.rules)),
                Action::Accepted(seq, seconds) => self.fates.push((seq, Fate::Accepted(seconds))),
                Action::Rejected(seq, rejection) => self.fates.push((seq, Fate::Rejected(rejection))),
                Action::Refused(seq, _) => self.fates.push((seq, Fate::Ended(Phase::Aborted))),
                Action::Ended(seq, phase) => self.fates.push((seq, Fate::Ended(phase))),
            }
        }
        self.messages.drain(..self.per_cycle.min(self.messages.len()))
    }
}
