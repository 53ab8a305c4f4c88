//! The latest setpoints of a stream, and the motion that they imply.

use std::time::Duration;

use armwarden_dynamics::{Joints, Motion};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

/// How many samples a trace keeps: one for each bit of a [`Mask`].
const CAPACITY: usize = Mask::BITS as usize;

/// A choice of samples. Bit 0 is the newest.
pub(crate) type Mask = u128;

/// One setpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    /// When it is due on the stream's own clock, in ns.
    pub time: i64,
    /// The joints' positions.
    pub q: Joints,
}

impl Sample {
    pub(crate) fn seconds_since(&self, earlier: &Self) -> f64 {
        self.time.wrapping_sub(earlier.time) as f64 * 1e-9
    }
}

/// A ring of the latest samples.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Trace {
    samples: ArrayVec<Sample, CAPACITY>,
    /// Where the next sample goes.
    next: usize,
}

impl Trace {
    /// Forget everything but that the arm stood at `last.q` up to `last.time`.
    pub fn rest_until(&mut self, last: Sample, cycle: Duration) {
        let Sample { time, q } = last;
        let earlier = |age: usize| Sample { time: time - age as i64 * nanoseconds(cycle), q };
        self.samples.clear();
        self.samples.extend((0..CAPACITY).rev().map(earlier));
        self.next = 0;
    }

    pub fn push(&mut self, sample: Sample) {
        match self.samples.get_mut(self.next) {
            Some(oldest) => *oldest = sample,
            None => _ = self.samples.try_push(sample),
        }
        self.next = (self.next + 1) % CAPACITY;
    }

    pub fn get(&self, age: usize) -> Option<&Sample> {
        self.samples.get(self.slot(age)).filter(|_| age < self.samples.len())
    }

    fn slot(&self, age: usize) -> usize {
        self.next.wrapping_sub(age + 1) % CAPACITY
    }

    /// One joint's motion at the newest chosen sample: the parabola through it and two older ones.
    pub fn fit(&self, chosen: Mask, joint: usize, spacing: usize) -> Option<Motion> {
        let [new, middle, old] = spaced(chosen, 0, spacing).map(|age| self.get(age));
        let (new, middle, old) = (new?, middle?, old?);
        let slope = |to: &Sample, from: &Sample| (to.q[joint] - from.q[joint]) / to.seconds_since(from);
        let bend = (slope(new, middle) - slope(middle, old)) / new.seconds_since(old);
        let v = slope(new, middle) + bend * new.seconds_since(middle);
        Some(Motion { q: new.q[joint], v, a: 2.0 * bend })
    }
}

/// The ages of three chosen samples: the first at least `from`, the others each at least `spacing`
/// older. Where there is none, the age is past the end of any trace.
pub(crate) fn spaced(chosen: Mask, from: usize, spacing: usize) -> [usize; 3] {
    let first_from = |age: usize| age + chosen.unbounded_shr(age as u32).trailing_zeros() as usize;
    let first = first_from(from);
    let second = first_from(first + spacing);
    [first, second, first_from(second + spacing)]
}

pub(crate) fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos() as i64
}
