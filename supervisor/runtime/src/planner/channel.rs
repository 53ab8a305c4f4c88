//! The planner channel: wait-free rings between the planner in control and the control thread.
//!
//! A connection ends with a `None`, which comes back after its last answer. The next connection
//! begins only then, so it never hears an answer that was meant for another.

use std::time::Duration;

use armwarden_supervisor::Status;
use armwarden_supervisor::network::{Answer, Message};
use rtrb::{Consumer, Producer, RingBuffer};

/// Four times the fastest stream, so that a lead or a backlog is soon taken in.
const MESSAGES_PER_SECOND: f64 = 4000.0;
/// More than the longest cycle takes in.
const CAPACITY: usize = 512;
/// The planner is told the state at least this far apart.
const STATE_PERIOD: Duration = Duration::from_millis(20);

/// The control thread's end of the channel. It never allocates or waits.
pub struct PlannerChannel {
    messages: Consumer<Option<Message>>,
    answers: Producer<Option<Answer>>,
    states: Producer<(Duration, Status)>,
    /// The messages that a cycle may take in, and how many of those are left.
    allowed: u32,
    intake: u32,
    cycles_per_state: u64,
    cycles: u64,
    /// Totals of messages, and of answers.
    pub received: u64,
    pub sent: u64,
}

/// The session's end of the channel. Whoever holds it is in control.
pub struct SessionEnd {
    pub messages: Producer<Option<Message>>,
    pub answers: Consumer<Option<Answer>>,
    pub states: Consumer<(Duration, Status)>,
}

/// The time between two states: a whole number of cycles.
pub fn state_period(cycle: Duration) -> Duration {
    cycle * STATE_PERIOD.as_nanos().div_ceil(cycle.as_nanos()) as u32
}

impl PlannerChannel {
    pub(super) fn new(cycle: Duration) -> (Self, SessionEnd) {
        let (to_control, messages) = RingBuffer::new(CAPACITY);
        let (answers, from_answers) = RingBuffer::new(CAPACITY);
        let (states, from_states) = RingBuffer::new(8);
        let channel = Self {
            messages,
            answers,
            states,
            allowed: (MESSAGES_PER_SECOND * cycle.as_secs_f64()).ceil() as u32,
            intake: 0,
            cycles_per_state: state_period(cycle).div_duration_f64(cycle).round() as u64,
            cycles: 0,
            received: 0,
            sent: 0,
        };
        (channel, SessionEnd { messages: to_control, answers: from_answers, states: from_states })
    }

    /// After each tick: allow the next intake, and tell the state if that is due.
    pub fn cycled(&mut self, uptime: Duration, status: impl FnOnce() -> Status) {
        self.intake = self.allowed;
        self.cycles += 1;
        if self.cycles.is_multiple_of(self.cycles_per_state) && !self.states.is_full() {
            _ = self.states.push((uptime, status()));
        }
    }

    /// The next message, if this cycle may take it in and its answer is sure to find room.
    pub fn receive(&mut self) -> Option<Message> {
        self.intake = self.intake.checked_sub(1).filter(|_| !self.answers.is_full())?;
        let message = self.messages.pop().ok()?;
        match message {
            Some(_) => self.received += 1,
            None => _ = self.answers.push(None),
        }
        message
    }

    pub fn answer(&mut self, answer: Answer) {
        self.sent += u64::from(self.answers.push(Some(answer)).is_ok());
    }
}

#[cfg(test)]
mod tests {
    use armwarden_config::Cell;
    use armwarden_supervisor::network::Refusal;
    use armwarden_supervisor::{Memory, Supervisor};

    use super::*;

    const ANSWER: Answer = Answer::Refused { seq: None, refusal: Refusal::Busy };

    /// Run one cycle that answers every message, and count them.
    fn cycle(channel: &mut PlannerChannel, supervisor: &Supervisor) -> usize {
        channel.cycled(Duration::ZERO, || supervisor.status());
        std::iter::from_fn(|| channel.receive().map(|_| channel.answer(ANSWER))).count()
    }

    fn open() -> (PlannerChannel, SessionEnd, Supervisor) {
        let cell = Cell::preset("heavy7").unwrap();
        let (channel, session_end) = PlannerChannel::new(cell.cycle);
        (channel, session_end, Supervisor::new(&cell, Memory::Clear))
    }

    #[test]
    fn a_flood_is_taken_in_by_the_ration_with_no_allocation_and_no_lost_answer() {
        let (mut channel, mut session_end, supervisor) = open();
        let allocations = allocation_counter::measure(|| {
            for _ in 0..100 {
                while session_end.messages.push(Some(Message::Finish)).is_ok() {}
                assert!(cycle(&mut channel, &supervisor) <= 16);
            }
        });
        assert_eq!(allocations.count_total, 0);
        assert_eq!([channel.received, channel.sent], [CAPACITY as u64; 2]);
    }

    #[test]
    fn the_end_of_a_connection_comes_back_after_its_last_answer() {
        let (mut channel, mut session_end, supervisor) = open();
        for message in [Some(Message::Disable), Some(Message::Finish), None] {
            session_end.messages.push(message).unwrap();
        }
        assert_eq!(cycle(&mut channel, &supervisor), 2);
        let answers: Vec<_> = std::iter::from_fn(|| session_end.answers.pop().ok()).collect();
        assert_eq!(answers, [Some(ANSWER), Some(ANSWER), None]);
    }

    #[test]
    fn states_are_a_whole_number_of_cycles_apart() {
        let apart = |ms| state_period(Duration::from_millis(ms)).as_millis();
        assert_eq!([1, 4, 8, 20, 100].map(apart), [20, 20, 24, 20, 100]);
    }
}
