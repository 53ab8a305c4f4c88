//! Many runs of one script, and their totals.

use armwarden_config::Cell;
use rayon::prelude::*;
use serde::Serialize;

use crate::site::ageing;
use crate::{
    Deviation, FaultScore, Guarding, MonitorScore, Observer, Outcome, Ruling, Script, SiteScore, World,
    WorldError,
};

/// Run `script` once.
pub fn run(
    cell: &Cell,
    script: &Script,
    guarding: Guarding,
    seed: u64,
    observer: &mut dyn Observer,
) -> Result<Outcome, WorldError> {
    match script.ageing {
        Some(growth) => Ok(ageing::run(cell, script, growth, seed, observer)),
        None => Ok(World::new(cell, script, guarding, seed)?.run(observer)),
    }
}

/// Run `script` once for each seed, on all cores. `done` is called after each run.
pub fn campaign(
    cell: &Cell,
    script: &Script,
    guarding: Guarding,
    seeds: std::ops::Range<u64>,
    done: impl Fn() + Sync,
) -> Result<Summary, WorldError> {
    let run = |seed| run(cell, script, guarding, seed, &mut ()).inspect(|_| done());
    Ok(Summary::of(&seeds.into_par_iter().map(run).collect::<Result<Vec<_>, _>>()?))
}

/// The result of many runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// How many there were.
    pub runs: usize,
    /// Their total length.
    pub simulated_s: f64,
    /// Setpoints that were scored.
    pub setpoints: u64,
    /// Those of them that were corrupted.
    pub corrupted_setpoints: u64,
    /// The share of all whose verdict matches the injector's record; 1 if there were none.
    pub accuracy: f64,
    /// The share of corrupted ones that were judged bad; 1 if there were none.
    pub true_positive_rate: f64,
    /// Untouched setpoints judged bad in runs with no attack.
    pub false_violations: u64,
    /// Cycles in which a drive was sent something else than the planner's setpoint.
    pub altered_setpoints: u64,
    /// A network planner's setpoints that were refused while the drives followed it.
    pub refused_setpoints: u64,
    /// Runs with a shutdown.
    pub shutdowns: usize,
    /// Runs that latched before the script called for it.
    pub false_stops: usize,
    /// Runs in which a shutdown was called for and none began in time.
    pub missed_stops: usize,
    /// Runs that the referee found unsafe.
    pub unsafe_runs: usize,
    /// The 95th percentile of the time to rejoin after a burst.
    pub rejoin_p95_s: Option<f64>,
    /// The greatest share of a hard speed limit that the arm reached.
    pub peak_speed: f64,
    /// The same for acceleration.
    pub peak_acceleration: f64,
    /// The greatest share of an effort limit that a drive was asked for.
    pub peak_effort: f64,
    /// The greatest share of a hard jerk limit that a joint had.
    pub peak_jerk: f64,
    /// Runs in which an attack or a fault met with a bad verdict, a shutdown or an alarm.
    pub detected_runs: usize,
    /// The longest that this took.
    pub longest_delay_s: Option<f64>,
    /// The furthest that the tool went once a shutdown had begun.
    pub longest_stop_m: Option<f64>,
    /// The narrowest gap between a link and a zone, if the cell has any.
    pub least_clearance_m: Option<f64>,
    /// The narrowest gap between a moving link and a person, if there was one.
    pub least_separation_m: Option<f64>,
    /// The protective stops that a safeguard demanded.
    pub protective_stops: u64,
    /// The longest that the arm still moved after a door, a switch or a failure had called for one.
    pub longest_protective_stop_s: Option<f64>,
    /// In runs with safeguards or people, the seconds of the job that were got through.
    pub job_s: Option<f64>,
    /// Those for which someone was on the floor.
    pub occupied_s: Option<f64>,
    /// Setpoints whose verdict does not match the injector's record.
    pub errors: u64,
    /// The furthest that the arm was off its path, if the script has an expectation about that.
    pub deviation: Option<Deviation>,
    /// How the watch on the network did, if the script has one.
    pub network: Option<SiteScore>,
    /// How the monitors did, if the script has a line.
    pub monitors: Option<MonitorScore>,
    /// How the model check did, if anything went wrong with the arm or its reports.
    pub mishaps: Option<FaultScore>,
    /// How often a part was picked or placed.
    pub handovers: u64,
    /// Runs that came within 100 mm of a zone.
    pub close_runs: usize,
    /// Each lie whose size is a share of a range, and whether it was caught.
    #[serde(skip)]
    pub lies: Vec<(f64, bool)>,
    /// Each failed expectation, with its run's seed.
    pub failures: Vec<String>,
    /// The seed of the first run that has one.
    pub first_failed_seed: Option<u64>,
}

impl Summary {
    /// The totals of `outcomes`.
    pub fn of(outcomes: &[Outcome]) -> Self {
        let total = |value: &dyn Fn(&Outcome) -> u64| outcomes.iter().map(value).sum::<u64>();
        let runs_with = |test: fn(&Outcome) -> bool| outcomes.iter().filter(|run| test(run)).count();
        let peak =
            |value: fn(&Ruling) -> f64| outcomes.iter().map(|run| value(&run.ruling)).fold(0.0, f64::max);
        let share = |part: u64, whole: u64| if whole == 0 { 1.0 } else { part as f64 / whole as f64 };
        let [[passed, wronged], [missed, caught]] =
            [0, 1].map(|truth| [0, 1].map(|verdict| total(&|run| run.confusion[truth][verdict])));
        let setpoints = passed + wronged + missed + caught;
        let mut rejoins: Vec<f64> = outcomes.iter().flat_map(|run| run.rejoins.clone()).collect();
        rejoins.sort_by(f64::total_cmp);
        let failures =
            |run: &Outcome| run.failures.iter().map(|text| format!("seed {}: {text}", run.seed)).collect();
        Self {
            runs: outcomes.len(),
            simulated_s: outcomes.iter().map(|run| run.simulated_s).sum(),
            setpoints,
            corrupted_setpoints: caught + missed,
            accuracy: share(passed + caught, setpoints),
            true_positive_rate: share(caught, caught + missed),
            false_violations: total(&|run| run.false_violations),
            altered_setpoints: total(&|run| run.altered),
            refused_setpoints: total(&|run| run.refused),
            shutdowns: runs_with(|run| run.shutdown.is_some()),
            false_stops: runs_with(|run| run.false_stop),
            missed_stops: runs_with(|run| run.missed_stop),
            unsafe_runs: runs_with(|run| run.ruling.breach.is_some()),
            rejoin_p95_s: rejoins.get(rejoins.len() * 95 / 100).copied(),
            peak_speed: peak(|ruling| ruling.peak_speed),
            peak_acceleration: peak(|ruling| ruling.peak_acceleration),
            peak_effort: peak(|ruling| ruling.peak_effort),
            peak_jerk: peak(|ruling| ruling.peak_jerk),
            detected_runs: runs_with(|run| run.reaction_s.is_some()),
            longest_delay_s: outcomes.iter().filter_map(|run| run.reaction_s).reduce(f64::max),
            longest_stop_m: outcomes.iter().filter_map(|run| run.stop_distance_m).reduce(f64::max),
            least_clearance_m: outcomes
                .iter()
                .filter_map(|run| run.ruling.least_clearance_m)
                .reduce(f64::min),
            least_separation_m: outcomes
                .iter()
                .filter_map(|run| run.ruling.least_separation_m)
                .reduce(f64::min),
            protective_stops: total(&|run| run.protective_stops.into()),
            longest_protective_stop_s: outcomes
                .iter()
                .filter_map(|run| run.ruling.longest_protective_stop_s)
                .reduce(f64::max),
            job_s: outcomes.iter().map(|run| run.job_s).sum(),
            occupied_s: outcomes.iter().map(|run| run.occupied_s).sum(),
            errors: wronged + missed,
            deviation: outcomes.iter().filter_map(|run| run.deviation).reduce(Deviation::max),
            network: outcomes.iter().filter_map(|run| run.network).reduce(SiteScore::plus),
            monitors: outcomes.iter().filter_map(|run| run.monitors).reduce(MonitorScore::plus),
            mishaps: outcomes
                .iter()
                .map(|run| run.mishaps)
                .reduce(FaultScore::plus)
                .filter(|it| it.began > 0),
            handovers: total(&|run| run.handovers.into()),
            close_runs: runs_with(|run| run.ruling.least_clearance_m.is_some_and(|metres| metres < 0.1)),
            lies: outcomes.iter().flat_map(|run| run.lies.clone()).collect(),
            failures: outcomes.iter().flat_map::<Vec<_>, _>(failures).collect(),
            first_failed_seed: outcomes.iter().find(|run| !run.failures.is_empty()).map(|run| run.seed),
        }
    }
}
