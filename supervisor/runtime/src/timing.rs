//! How long the control thread's cycles take, and how late they begin.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// The span of the histograms, in ns. A coarse floor keeps them short, and so quick to read.
const FINEST: u64 = 64;
const LONGEST: u64 = 10_000_000_000;

/// The cycles since the start.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timing {
    /// From frames in to frames out, on the wall clock, with the frames that came between cycles.
    pub cost: Spread,
    /// From a cycle's deadline until it began.
    pub lateness: Spread,
}

/// Percentiles to 1 %, and the exact worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    /// The median.
    pub p50_ns: u64,
    /// The 99th percentile.
    pub p99_ns: u64,
    /// The 99.9th percentile.
    pub p999_ns: u64,
    /// The worst.
    pub max_ns: u64,
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [p50, p99, p999, max] =
            [self.p50_ns, self.p99_ns, self.p999_ns, self.max_ns].map(|ns| ns as f64 / 1e3);
        write!(f, "median {p50:.0} µs, 99 % {p99:.0} µs, 99.9 % {p999:.0} µs, worst {max:.0} µs")
    }
}

/// Collects a [`Timing`]. It allocates only when it is made.
#[derive(Default)]
pub struct Stopwatch {
    costs: Tally,
    delays: Tally,
    /// Work since the last cycle ended.
    busy: Duration,
}

impl Stopwatch {
    /// Count work between cycles towards the next.
    pub fn worked(&mut self, time: Duration) {
        self.busy = self.busy.saturating_add(time);
    }

    /// A cycle began `late` and took `time`.
    pub fn cycled(&mut self, late: Duration, time: Duration) {
        self.delays.record(late);
        self.costs.record(std::mem::take(&mut self.busy).saturating_add(time));
    }

    pub fn timing(&self) -> Timing {
        Timing { cost: self.costs.spread(), lateness: self.delays.spread() }
    }
}

struct Tally {
    histogram: Histogram<u64>,
    max_ns: u64,
}

impl Default for Tally {
    fn default() -> Self {
        let histogram = Histogram::new_with_bounds(FINEST, LONGEST, 2).expect("the bounds are in order");
        Self { histogram, max_ns: 0 }
    }
}

impl Tally {
    fn record(&mut self, time: Duration) {
        let ns = time.as_nanos() as u64;
        self.histogram.saturating_record(ns);
        self.max_ns = self.max_ns.max(ns);
    }

    fn spread(&self) -> Spread {
        let [p50_ns, p99_ns, p999_ns] =
            [0.5, 0.99, 0.999].map(|quantile| self.histogram.value_at_quantile(quantile).min(self.max_ns));
        Spread { p50_ns, p99_ns, p999_ns, max_ns: self.max_ns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_include_the_work_between_cycles_and_allocate_nothing() {
        let mut stopwatch = Stopwatch::default();
        let allocations = allocation_counter::measure(|| {
            for micros in 1..=1000 {
                stopwatch.worked(Duration::from_micros(micros));
                stopwatch.cycled(Duration::from_secs(60 * (micros / 1000)), Duration::from_micros(micros));
            }
            let Timing { cost, lateness } = stopwatch.timing();
            assert!((1_000_000..1_010_000).contains(&cost.p50_ns));
            assert!((1_980_000..2_000_000).contains(&cost.p99_ns));
            assert_eq!((cost.max_ns, lateness.max_ns), (2_000_000, 60_000_000_000));
            assert!(lateness.p99_ns < FINEST);
        });
        assert_eq!(allocations.count_total, 0);
    }
}
