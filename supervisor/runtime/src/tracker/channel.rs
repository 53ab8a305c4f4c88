//! The wait-free way of a tracker's reports to the control thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use armwarden_dynamics::geometry::People;
use armwarden_supervisor::Input;
use rtrb::{Consumer, Producer, RingBuffer};

/// More than the port takes in a cycle of 20 ms. In a longer stall the newest are dropped, and the rest only age.
const CAPACITY: usize = 64;

/// The people in a report that was `age` old when it `came`.
struct Sighting {
    people: People,
    came: Instant,
    age: Duration,
}

/// The port's end.
pub struct ReportSender {
    ring: Producer<Sighting>,
    /// Apart from the ring, so that a blind report always has room.
    was_blind: Arc<AtomicBool>,
}

/// The control thread's end.
pub struct ReportReceiver {
    ring: Consumer<Sighting>,
    was_blind: Arc<AtomicBool>,
}

pub fn new() -> (ReportSender, ReportReceiver) {
    let ((producer, consumer), was_blind) = (RingBuffer::new(CAPACITY), Arc::<AtomicBool>::default());
    (
        ReportSender { ring: producer, was_blind: was_blind.clone() },
        ReportReceiver { ring: consumer, was_blind },
    )
}

impl ReportSender {
    /// Pass on a report that was `age` old when it `came`. Without `people` it is blind.
    pub fn send(&mut self, people: Option<People>, came: Instant, age: Duration) {
        match people {
            Some(people) => _ = self.ring.push(Sighting { people, came, age }),
            None => self.was_blind.store(true, Ordering::Release),
        }
    }
}

impl ReportReceiver {
    /// One input for all the reports since the last call: blind if any was, and else the newest, with its age `now`.
    pub fn receive(&mut self, now: Instant) -> Option<Input> {
        // In this order, so that no report from before a blind one is left to follow it.
        let was_blind = self.was_blind.swap(false, Ordering::Acquire);
        let newest = (0..self.ring.slots()).filter_map(|_| self.ring.pop().ok()).last();
        if was_blind {
            return Some(Input::Tracker { people: None, age: Duration::ZERO });
        }
        let Sighting { people, came, age } = newest?;
        Some(Input::Tracker {
            people: Some(people),
            age: age.saturating_add(now.saturating_duration_since(came)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Whether the next input is blind, and its age.
    fn receive(receiver: &mut ReportReceiver, now: Instant) -> Option<(bool, Duration)> {
        let mut input = None;
        assert_eq!(allocation_counter::measure(|| input = receiver.receive(now)).count_total, 0);
        let Input::Tracker { people, age } = input? else { panic!("it is no report") };
        Some((people.is_none(), age))
    }

    #[test]
    fn only_the_newest_report_is_taken_and_it_ages_while_it_waits() {
        let ((mut sender, mut receiver), start) = (new(), Instant::now());
        sender.send(Some(People::default()), start, 50 * MS);
        sender.send(Some(People::default()), start + MS, 20 * MS);
        assert_eq!(receive(&mut receiver, start + 4 * MS), Some((false, 23 * MS)));
        assert_eq!(receive(&mut receiver, start + 5 * MS), None);
    }

    #[test]
    fn a_blind_report_is_not_lost_in_a_flood() {
        let ((mut sender, mut receiver), now) = (new(), Instant::now());
        for number in 0..4 * CAPACITY {
            sender.send((number != 2 * CAPACITY).then(People::default), now, MS);
        }
        assert_eq!(receive(&mut receiver, now), Some((true, Duration::ZERO)));
        assert_eq!(receive(&mut receiver, now), None);
    }
}
