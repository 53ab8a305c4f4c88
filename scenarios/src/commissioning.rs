//! Learning from the simulated arm, as an integrator would from a real one.

use std::path::Path;

use armwarden_config::{Cell, JOB_FILE, MODEL_FILE, ToText};
use armwarden_fitting::job;
use armwarden_fitting::job::Run;
use armwarden_fitting::model::{Identification, Seen};
use armwarden_supervisor::model_check::Reading;
use rayon::prelude::*;

use crate::{Guarding, Job, Script, World, WorldError, planned_run};

/// Far from the seeds that anyone types, so that no run is both learned from and tested on.
pub const LEARNING_SEED: u64 = 1 << 60;
const SECONDS: f64 = 30.0;
const JOB_RUNS: u64 = 20;

/// What the drives report in one healthy run of `script`'s job, in each cycle; None while they are not in operation.
pub fn measured_run(cell: &Cell, script: &Script, seed: u64) -> Result<Vec<Option<Reading>>, WorldError> {
    let script = Script {
        inject: Vec::new(),
        office: None,
        job_thresholds: false,
        model_check: false,
        is_learned_from: true,
        ..script.clone()
    };
    let (mut world, mut readings) = (World::new(cell, &script, Guarding::Full, seed)?, Vec::new());
    while !world.is_over() {
        world.step(&mut ());
        readings.push(world.supervisor().and_then(|it| it.status().reading(cell, world.plant().time())));
    }
    Ok(readings)
}

/// `cell`, with bands for its model check that fit the simulated arm. Those of a real arm would not.
/// They come from some `runs` of random jobs, each on an arm with other masses.
pub fn commission(cell: &Cell, runs: u64) -> Result<Cell, WorldError> {
    let run = |run| measured_run(cell, &Script::plain(Job::Random, SECONDS), LEARNING_SEED + run);
    let runs = (0..runs).into_par_iter().map(run).collect::<Result<Vec<_>, _>>()?;
    let pieces = runs.iter().flat_map(|run| run.split(Option::is_none));
    let pieces: Vec<Vec<Reading>> = pieces.map(|piece| piece.iter().flatten().copied().collect()).collect();
    let survey = pieces
        .iter()
        .map(|piece| Identification::of(cell, piece))
        .fold(Identification::default(), Identification::and);
    let draft = survey.draft(cell, false).map_err(|_| WorldError::NoMotion)?;
    let with =
        |text| cell.clone().with_model(Some(text), Path::new(MODEL_FILE)).map_err(|_| WorldError::NoMotion);
    let drafted = with(draft.model.to_text())?;
    let seen = pieces.par_iter().map(|piece| Seen::of(&drafted, piece)).reduce(Seen::default, Seen::and);
    with(draft.finish(cell, &seen).to_text())
}

/// `cell`, with thresholds from planned runs of `script`'s own job.
pub fn with_thresholds(cell: &Cell, script: &Script) -> Result<Cell, WorldError> {
    let script = Script { seconds: SECONDS, ..script.clone() };
    let run = |number| {
        let mut run = Run::new(cell);
        planned_run(cell, &script, LEARNING_SEED + number).for_each(|(t, q, claims)| run.push(t, q, claims));
        run
    };
    let runs: Vec<_> = (0..JOB_RUNS).into_par_iter().map(run).collect();
    let text =
        job::learn(cell, &runs).map_err(|error| WorldError::NoJob(error.to_string()))?.thresholds.to_text();
    cell.clone()
        .with_job(Some(text), Path::new(JOB_FILE))
        .map_err(|error| WorldError::NoJob(error.to_string()))
}
