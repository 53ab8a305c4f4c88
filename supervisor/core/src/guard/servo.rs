//! What the drives make of a command: each follows it with a first-order lag.

use serde::{Deserialize, Serialize};

use super::{Motions, Rules};

/// The motion that the drives are predicted to have.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Servo(pub Motions);

impl Servo {
    /// The prediction `seconds` later, when the command has become `command`.
    ///
    /// It is a weighted mean of past commands, so it keeps every limit on position, speed and
    /// acceleration that they kept.
    pub fn after(mut self, rules: &Rules, command: &Motions, seconds: f64) -> Self {
        for ((motion, command), joint) in self.0.iter_mut().zip(command).zip(&rules.joints) {
            let share = seconds / (seconds + joint.lag);
            let gap = *command - *motion;
            // A gap left to decay for ever would turn subnormal, and those are slow.
            let closer = |now: f64, gap: f64| now + if gap.abs() < 1e-12 { gap } else { share * gap };
            motion.q = closer(motion.q, gap.q);
            motion.v = closer(motion.v, gap.v);
            motion.a = closer(motion.a, gap.a);
        }
        self
    }
}
