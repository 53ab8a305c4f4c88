//! A limit on how often something may happen.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Allows a burst, and after that a steady rate.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TokenBucket<const PER_SECOND: u32, const BURST: u32> {
    spent_until: Duration,
}

impl<const PER_SECOND: u32, const BURST: u32> TokenBucket<PER_SECOND, BURST> {
    /// Whether one more is allowed `now`, which counts from any fixed moment. If so, it is counted.
    pub fn take(&mut self, now: Duration) -> bool {
        let (interval, spent_until) = (Duration::from_secs(1) / PER_SECOND, self.spent_until.max(now));
        let is_allowed = spent_until - now < interval * BURST;
        if is_allowed {
            self.spent_until = spent_until.saturating_add(interval);
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_the_rate_and_a_rest_saves_up_one_burst_at_most() {
        let mut allowance = TokenBucket::<10, 30>::default();
        let allowed_at = |seconds| (0..1000).filter(|_| allowance.take(Duration::from_secs(seconds))).count();
        assert_eq!([0, 1, 2, 100].map(allowed_at), [30, 10, 10, 30]);
    }
}
