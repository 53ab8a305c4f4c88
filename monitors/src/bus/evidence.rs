//! From flags to an alarm.

/// Flags closer together than this, in seconds, count once: a stalled host spoils a whole burst of frames.
const MOMENT: f64 = 0.05;
/// The time constant with which they are forgotten, in seconds.
const MEMORY: f64 = 15.0;
/// So many moments with a flag raise the alarm. It ends at half of that.
const ENOUGH: f64 = 8.0;

/// A fading count of the moments at which something was flagged.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    count: f64,
    /// When the latest was counted.
    at: f64,
    is_raised: bool,
}

impl Evidence {
    /// Whether the alarm stands after a frame at `t`.
    pub fn weigh(&mut self, t: f64, is_flagged: bool) -> bool {
        if is_flagged || self.is_raised {
            let age = (t - self.at).abs();
            let mut count = self.count * (-age / MEMORY).exp();
            if is_flagged && (age >= MOMENT || count == 0.0) {
                count = f64::min(count + 1.0, 2.0 * ENOUGH);
                (self.count, self.at) = (count, t);
            }
            self.is_raised = count >= if self.is_raised { ENOUGH / 2.0 } else { ENOUGH };
        }
        self.is_raised
    }
}
