//! Notices a log whose times are in milliseconds, and so close together that they pass for seconds.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_tables::Sample;

/// In s. As milliseconds, it is a rate of 100 kHz, which no log has.
const SHORTEST_STEP: f64 = 0.01;
/// Read as seconds, a motion at ten times the job's speed has this share of that speed.
const CRAWL: f64 = 0.01;
/// A joint that has gone further than this, in rad or m, has moved. Noise does not take it so far.
const MOVED: f64 = 0.01;

#[derive(Default)]
pub struct Milliseconds {
    first: Option<Joints>,
    last: Option<(f64, Joints)>,
    /// The steps so far, and those of them that only seconds explain.
    steps: u64,
    in_seconds: u64,
    has_moved: bool,
}

impl Milliseconds {
    pub fn see(&mut self, cell: &Cell, sample: &Sample) {
        let Some(q) = sample.command.or(sample.position) else { return };
        let first = *self.first.get_or_insert(q);
        let Some((then, before)) = self.last.replace((sample.t, q)) else { return };
        let (step, mut joints) = (sample.t - then, cell.joints.iter().enumerate());
        self.has_moved |= joints.clone().any(|(j, _)| (q[j] - first[j]).abs() > MOVED);
        let is_brisk = joints.any(|(j, joint)| (q[j] - before[j]).abs() > CRAWL * joint.job.speed * step);
        self.in_seconds += u64::from(is_brisk || step < SHORTEST_STEP);
        self.steps += 1;
    }

    /// Once all is seen: whether the arm moves, and only at a crawl but for one step in a thousand.
    pub fn is_likely(&self) -> bool {
        self.has_moved && self.in_seconds <= self.steps / 1000
    }
}
