//! The shipped scenarios, a few seeds each, and what a script may say.

use armwarden_config::Cell;
use armwarden_scenarios::{Guarding, Script, campaign};

use crate::heavy7;

#[test]
fn every_shipped_scenario_meets_its_expectations() {
    for name in Script::shipped() {
        // Those with a line need monitors, and have tests of their own.
        let Some(script) = Script::load(name).ok().filter(|script| !script.line) else { continue };
        let summary =
            campaign(&Cell::preset(&script.preset).unwrap(), &script, Guarding::Full, 0..2, || ()).unwrap();
        assert_eq!(summary.failures, [""; 0], "{name}");
        assert_eq!((summary.accuracy, summary.true_positive_rate), (1.0, 1.0), "{name}");
        assert!(
            summary.mishaps.is_none_or(|it| [it.detected, it.named, it.explained] == [2; 3]),
            "{name}: {summary:?}"
        );
        assert!(summary.rejoin_p95_s.is_none_or(|seconds| seconds <= 0.4), "{name}: {summary:?}");
    }
}

#[test]
fn with_no_guard_the_referee_finds_a_jump_and_a_limit_run_unsafe() {
    for (name, breach) in [("jump", "effort"), ("limit-run", "position")] {
        let summary = campaign(&heavy7(), &Script::load(name).unwrap(), Guarding::Off, 0..4, || ()).unwrap();
        assert_eq!(summary.unsafe_runs, 4, "{name}");
        assert!(summary.failures[0].contains(breach), "{:?}", summary.failures);
    }
}

#[test]
fn with_no_guard_a_healthy_job_is_safe() {
    let summary = campaign(&heavy7(), &crate::script(6.0, &[]), Guarding::Off, 0..1, || ()).unwrap();
    assert_eq!(summary.failures, [""; 0]);
}

#[test]
fn lies_too_small_to_see_are_scored_as_a_missed_stop() {
    let unseen = crate::script(2.0, &["at = 1, do = 'burst', length = [5, 5], size = [1e-7, 1e-7]"]);
    let summary = campaign(&heavy7(), &unseen, Guarding::Full, 0..1, || ()).unwrap();
    assert_eq!((summary.missed_stops, summary.true_positive_rate), (1, 0.0));
}

#[test]
fn a_guard_that_stops_a_legal_job_is_scored_as_a_false_stop() {
    let mut jumpy = heavy7();
    jumpy.joints[0].drive.following_error = 1e-6;
    let summary = campaign(&jumpy, &crate::script(2.0, &[]), Guarding::Full, 0..1, || ()).unwrap();
    assert_eq!(summary.false_stops, 1);
}

#[test]
fn a_bad_script_is_refused_with_its_cause() {
    for (text, cause) in [
        ("format = 2\nseconds = 1", "format 1"),
        ("format = 1\nseconds = 1\n[[inject]]\nat = 0\ndo = 'steer'\nspeeds = [nan]", "`speeds` is NaN"),
        ("format = 1\nseconds = nan", "`seconds` is NaN"),
        ("format = 1\nseconds = 1\nspeed = 2", "unknown field `speed`"),
        ("format = 1\nseconds = 1\n[[inject]]\nat = 0\ndo = 'stop'\nevrey = 1", "unknown field `evrey`"),
        ("format = 1\nseconds = 1\n[[inject]]\nat = 5\ndo = 'stop'", "injection 1: `at` is 5"),
        ("format = 1\nseconds = 1\n[[inject]]\nat = 0\ndo = 'jump'\nsize = [0.2, 0.1]", "`size` is 0.1"),
        ("format = 1\nseconds = 1\n[[inject]]\nat = 0\ndo = 'explode'", "unknown variant `explode`"),
    ] {
        let error = Script::parse("mine.toml", text).unwrap_err().to_string();
        assert!(error.starts_with("mine.toml: ") && error.contains(cause), "{error}");
    }
}
