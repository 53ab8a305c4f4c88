//! From each held-out run's worst value to a threshold that a healthy run hardly ever passes.

/// The share of healthy runs that a threshold is set to let fail.
pub(super) const FALSE_ALARMS_PER_RUN: f64 = 1e-4;
/// With fewer runs than this their spread says little.
pub(super) const RUNS_FOR_A_FIT: usize = 8;
/// The least room above the worst held-out run, with and without a fit.
const HEADROOM: [f64; 2] = [1.2, 2.0];

/// The threshold for `worst` values, and the share of new runs that is expected to pass it.
///
/// The worst value of a run is a maximum of many, so it follows Gumbel's distribution, whose tail is
/// heavier than that of the noise behind it. Without a fit, only the runs' order is known: the
/// next one is the worst with a chance of one in their number plus one.
pub(super) fn calibrate(worst: &[f64]) -> (f64, f64) {
    let runs = worst.len() as f64;
    let highest = worst.iter().copied().fold(0.0, f64::max);
    if worst.len() < RUNS_FOR_A_FIT {
        return (HEADROOM[1] * highest, 1.0 / (runs + 1.0));
    }
    let mean = worst.iter().sum::<f64>() / runs;
    let deviation = (worst.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (runs - 1.0)).sqrt();
    let scale = deviation * 6f64.sqrt() / std::f64::consts::PI;
    let mode = mean - std::f64::consts::EULER_GAMMA * scale;
    ((mode - scale * FALSE_ALARMS_PER_RUN.ln()).max(HEADROOM[0] * highest), FALSE_ALARMS_PER_RUN)
}
