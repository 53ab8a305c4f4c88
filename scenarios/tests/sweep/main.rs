//! Random cells, with legal jobs and attacks. Each that `check` passes must be safe, and never stop a legal job.
//!
//! `CELLS=FROM..TO` chooses other cells than the usual ones.

mod cells;
mod runs;

use std::collections::BTreeSet;

use self::cells::PRESETS;

#[test]
#[ignore = "needs the shared data"]
fn every_cell_that_passes_check_is_safe_and_leaves_legal_jobs_alone() {
    let cells = std::env::var("CELLS").unwrap_or("0..300".into());
    let (from, to) = cells.split_once("..").unwrap();
    let numbers = from.parse::<u64>().unwrap()..to.parse().unwrap();
    let passed: Vec<_> = runs::sweep(numbers.clone());
    let failed = passed.iter().filter(|(.., failures)| *failures > 0).count();
    println!(
        "{} of {} cells pass `check`, and {failed} of those failed a run",
        passed.len(),
        numbers.clone().count()
    );
    assert_eq!(failed, 0);
    assert!(passed.len() as f64 >= 0.8 * numbers.count() as f64);
    let seen: BTreeSet<&str> = passed.iter().flat_map(|(arm, mode, _)| [arm.as_str(), mode]).collect();
    assert!(
        PRESETS.iter().chain(&["csp", "ip", "csv", "cst", "mit"]).all(|name| seen.contains(name)),
        "{seen:?}"
    );
}
