//! A limit on how often something may happen.

use std::time::{Duration, Instant};

/// Allows a burst, and after that a steady rate.
pub struct Allowance {
    interval: Duration,
    burst: u32,
    spent_until: Option<Instant>,
}

impl Allowance {
    pub fn new(per_second: u32, burst: u32) -> Self {
        Self { interval: Duration::from_secs(1) / per_second, burst, spent_until: None }
    }

    /// Whether one more is allowed `now`. If so, it is counted.
    pub fn take(&mut self, now: Instant) -> bool {
        let spent_until = self.spent_until.unwrap_or(now).max(now);
        let allowed = spent_until - now < self.interval * self.burst;
        if allowed {
            self.spent_until = Some(spent_until + self.interval);
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_the_rate_and_a_rest_saves_up_one_burst_at_most() {
        let (mut allowance, start) = (Allowance::new(10, 30), Instant::now());
        let mut allowed_at =
            |seconds| (0..1000).filter(|_| allowance.take(start + Duration::from_secs(seconds))).count();
        assert_eq!([0, 1, 2, 100].map(&mut allowed_at), [30, 10, 10, 30]);
    }
}
