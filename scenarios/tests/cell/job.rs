//! Learning a job's thresholds, and holding motions to them.

use std::path::Path;

use armwarden_config::{Cell, ToText};
use armwarden_dynamics::Joints;
use armwarden_fitting::job::{LearnError, Learned, Run, learn};
use armwarden_scenarios::{Job, Script, planned_run};
use armwarden_supervisor::plausibility::{Claims, Review};
use armwarden_supervisor::{Mode, Rule, Violation};
use armwarden_supervisor::{Rules, SetpointPath};

use crate::{heavy7, heavy7_job, run};

type Log = Vec<(f64, Joints)>;

fn log(script: &Script, seed: u64) -> Log {
    planned_run(&heavy7(), script, seed).map(|(t, q, _)| (t, q)).collect()
}

fn pick_and_place(pace: f64) -> Script {
    let mut script = Script::load("paper").unwrap();
    (script.pace, script.seconds) = (pace, 16.0 / pace);
    script
}

/// A second job, with curves and no stop: a figure of eight at `rate` rad/s.
fn stirring(rate: f64) -> Log {
    let angle = |t: f64| rate * (t - 1.0 + (-t).exp() * (1.0 + 0.5 * t) - 0.5 * t * (-t).exp());
    let pose = |t: f64| {
        std::array::from_fn(|j| {
            [0.3 * angle(t).sin(), 0.0, 0.0, 0.2 * (2.0 * angle(t)).sin()].get(j).copied().unwrap_or(0.0)
        })
    };
    (0..(4000.0 / rate) as u32).map(|n| f64::from(n) * 0.004).map(|t| (t, pose(t * t / (t + 1.0)))).collect()
}

fn learn_from(cell: &Cell, logs: &[Log]) -> Result<Learned, LearnError> {
    let digest = |log: &Log| {
        let mut run = Run::new(cell);
        log.iter().for_each(|&(t, q)| run.push(t, q, Claims::default()));
        run
    };
    learn(cell, &logs.iter().map(digest).collect::<Vec<_>>())
}

fn with(learned: &Learned) -> Cell {
    heavy7().with_job(Some(learned.thresholds.to_text()), Path::new("job.json")).unwrap()
}

fn first_violation(cell: &Cell, log: &Log) -> Option<Violation> {
    let mut review = Review::new(cell, &log[..Review::OPENING]);
    log.iter().find_map(|&(t, q)| review.examine(t, q, &Default::default()).violation)
}

#[test]
fn several_jobs_at_varying_speeds_are_learned_and_other_motions_refused() {
    let mut logs: Vec<Log> =
        (0..24).map(|seed| log(&pick_and_place([0.8, 0.5, 0.65][seed % 3]), seed as u64)).collect();
    logs.insert(3, stirring(1.0));
    logs.insert(9, stirring(0.6));
    let learned = learn_from(&heavy7(), &logs).unwrap();
    assert_eq!((learned.novel, learned.thresholds.false_alarms_per_run), (2, Some(1e-4)));
    assert!(learned.thresholds.joints.iter().all(|joint| joint.radius < 0.008));

    let cell = with(&learned);
    for healthy in [log(&pick_and_place(0.7), 100), log(&pick_and_place(0.3), 101), stirring(0.8)] {
        assert_eq!(first_violation(&cell, &healthy), None);
    }
    let mut drifting = stirring(0.8);
    drifting.iter_mut().for_each(|(t, q)| q[4] += 0.001 * *t);
    assert_eq!(
        first_violation(&cell, &drifting).map(|found| (found.rule, found.joint)),
        Some((Rule::LearnedPath, 4))
    );
    assert_eq!(first_violation(&heavy7(), &drifting), None, "it is legal but for the thresholds");
}

#[test]
fn each_of_the_papers_ranges_is_enforced() {
    let cell = with(&learn_from(&heavy7(), &[stirring(0.3), stirring(0.31)]).unwrap());
    let wider: Log = stirring(0.3).into_iter().map(|(t, q)| (t, q.map(|q| 1.1 * q))).collect();
    assert!(first_violation(&cell, &wider).is_some());
    assert_eq!(first_violation(&cell, &stirring(1.6)).map(|found| found.rule), Some(Rule::LearnedEffort));
}

#[test]
fn one_log_of_a_repeating_job_is_enough_and_says_how_little_it_proves() {
    let mut script = pick_and_place(0.8);
    script.seconds = 60.0;
    let learned = learn_from(&heavy7(), &[log(&script, 0)]).unwrap();
    assert!(learned.held_out > 0 && learned.thresholds.false_alarms_per_run > Some(0.01));
    assert_eq!(first_violation(&with(&learned), &log(&script, 0)), None);
}

#[test]
fn runs_that_never_repeat_promise_nothing() {
    let random = Script::plain(Job::Random, 10.0);
    let logs: Vec<Log> = (0..12).map(|seed| log(&random, seed)).collect();
    let learned = learn_from(&heavy7(), &logs).unwrap();
    assert_eq!(learned.thresholds.false_alarms_per_run, None);
    logs.iter().for_each(|log| assert_eq!(first_violation(&with(&learned), log), None));
    assert_eq!(learn_from(&heavy7(), &[logs[0][..3].to_vec()]).unwrap_err(), LearnError::TooShort);
}

#[test]
fn thresholds_only_tighten_the_limits() {
    let mut cell = with(&learn_from(&heavy7(), &[stirring(1.0)]).unwrap());
    cell.joints[0].job.speed = 0.2;
    assert_eq!(first_violation(&cell, &stirring(1.0)).map(|found| found.rule), Some(Rule::Speed));
}

#[test]
fn thresholds_for_another_arm_are_refused() {
    let mut source = heavy7_job().source;
    source.urdf = source.urdf.replacen("910", "920", usize::MAX);
    let error = Cell::from_source(source).unwrap_err().to_string();
    assert!(error.contains("job.json") && error.contains("another arm"), "{error}");
    assert_ne!(heavy7_job().fingerprint(), heavy7().fingerprint());
    assert!(heavy7().job_note().contains("no job thresholds"));
}

#[test]
fn an_arm_that_was_stopped_off_its_path_may_go_back_to_it() {
    let mut script = crate::script(1.0, &[]);
    let mut off_path = heavy7().home();
    off_path[3] = 0.1;
    (script.job, script.job_thresholds) =
        (Job::Waypoints([off_path, heavy7().home(), heavy7().home()].into()), true);
    script.pace = 0.3;
    script.seconds = 0.7;
    let (_, events) = run(&heavy7_job(), &script, 0);
    assert_eq!((events.violations(), events.modes().last()), (0, Some(&Mode::Running)));

    // But it may not leave again.
    script.seconds = 4.0;
    let outcome =
        armwarden_scenarios::World::new(&heavy7_job(), &script, armwarden_scenarios::Guarding::Full, 0);
    assert_eq!(outcome.unwrap().run(&mut ()).shutdown, Some("violations-in-a-row"));
}

#[test]
fn a_planner_gets_no_new_allowance_by_stopping_and_starting() {
    let (rules, mut path) = (Rules::new(&heavy7_job()), SetpointPath::default());
    let off_path = |by: f64| std::array::from_fn(|j| if j == 3 { by } else { 0.0 });
    let mut passes_at = |pose: Joints, reset: bool| {
        if reset {
            path.reset();
        }
        path.start_at(&rules, &pose);
        path.judge_positions(&rules, pose).violation.is_none()
    };
    assert!(passes_at(off_path(0.05), false), "the first start");
    assert!(!passes_at(off_path(0.06), false));
    assert!(passes_at(off_path(0.06), true));
}
