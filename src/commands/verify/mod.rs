//! `verify`: the guard's verdicts on a planned or recorded motion.

mod check;
mod degrees;
mod dry_run;
mod milliseconds;
mod pass;
mod precision;
mod report;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_scenarios::{Guarding, Job, Script, Summary, World, resample};
use armwarden_supervisor::settings::PlannerInput;

use self::pass::{Pass, pass};
use self::precision::coarsened;
use crate::incident::{IncidentReport, ReportOption};
use crate::output::{Finding, Format, note};

/// Time for the simulated arm to reach the first setpoint, and to settle after the last.
const SIMULATION_MARGIN_S: f64 = 1.5;
const LONGEST_SIMULATION_S: f64 = 7200.0;

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// A recording, a folder of them, a rosbag2, or a CSV with t and the columns qref, q, v and tau, numbered (q1) or named (q:JOINT), in SI units
    log: PathBuf,
    /// What to take the commands as. By default, what the cell takes a stream as
    #[arg(long = "as", value_name = "KIND", ignore_case = true)]
    input: Option<Input>,
    /// Write what the drives would be sent, for an arm that starts at rest on the first command
    #[arg(long, value_name = "FILE.csv")]
    out: Option<PathBuf>,
    /// Also fly the commands on the simulated arm, through the supervisor
    #[arg(long)]
    simulate: bool,
    /// The seed of the simulated arm's masses and noise
    #[arg(long, default_value_t = 0, requires = "simulate")]
    seed: u64,
    #[command(flatten)]
    report: ReportOption,
}

/// The kinds of input that a planner may send.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Input {
    /// Timed samples of a motion that keeps the job's limits
    Setpoints,
    /// Waypoints, with the columns t, q, and optionally v and a
    Trajectory,
    /// Where to be at each moment, as from teleoperation
    Targets,
}

impl Args {
    fn input(&self, cell: &Cell) -> Input {
        let of_the_cell =
            if cell.planner.input == PlannerInput::Targets { Input::Targets } else { Input::Setpoints };
        self.input.unwrap_or(of_the_cell)
    }
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let mut cell = Cell::load(&args.cell)?;
    let input = args.input(&cell);
    ensure!(
        !args.simulate || input != Input::Trajectory,
        "--simulate flies a stream; for a trajectory, use --out"
    );
    let is_the_log = |out: &PathBuf| {
        out.canonicalize().is_ok_and(|out| args.log.canonicalize().is_ok_and(|log| log == out))
    };
    ensure!(!args.out.as_ref().is_some_and(is_the_log), "--out would overwrite the log; give another name");
    if input == Input::Trajectory && !cell.planner.trajectories {
        note("note: `run` takes trajectories only with `trajectories = true` under [planner]");
    }
    cell.planner.trajectories = true;
    cell.planner.input =
        if input == Input::Targets { PlannerInput::Targets } else { PlannerInput::Setpoints };
    super::note_guesses(&cell);
    let Pass { mut report, mut page, knots, sent, .. } = best_pass(&cell, &args)?;
    if !cell.safeguards.is_empty() {
        report.checked += "; NOT the safety inputs, switched zones or people, which only a running cell has";
    }
    args.out.iter().try_for_each(|path| dry_run::write(path, &cell, &sent))?;
    if args.simulate {
        report.simulation = Some(simulate(&cell, &knots, args.seed, page.as_mut())?);
    }
    if let Some((mut page, path)) = page.zip(args.report.page) {
        report.annotate(&mut page, args.seed);
        page.write(&path)?;
    }
    format.print(&report)?;
    let failed_in_flight = report.simulation.is_some_and(|simulation| !simulation.failures.is_empty());
    Ok(Finding::when(
        report.violations > 0 || failed_in_flight || report.played.is_some_and(|it| !it.is_whole),
    ))
}

/// Violations that come only of how a table was saved are not the planner's. So where that may be, it is read again.
fn best_pass(cell: &Cell, args: &Args) -> Result<Pass> {
    let mut best = pass(cell, args, None)?;
    let may_be_better = |pass: &Pass| {
        pass.report.violations > 0 && args.log.is_file() && args.input(cell) == Input::Setpoints
    };
    let mut period = best.precision.jittering_about(cell).filter(|_| may_be_better(&best));
    if let Some(seconds) = period {
        let even = pass(cell, args, period)?;
        // Stamps that wander further than that are a real change of pace.
        match even.drift < 0.5 * seconds && even.report.violations < best.report.violations {
            true => best = even,
            false => period = None,
        }
    }
    if let Some(step) = best.precision.rounding(cell).filter(|_| may_be_better(&best)) {
        let mut coarse = pass(&coarsened(cell, step), args, period)?;
        // A planner that really sent such positions would be stopped, so that is no pass.
        ensure!(
            coarse.report.violations > 0,
            "{} has its positions rounded to {step}, which is coarser than the drives count. That alone gives {} \
             violations; save them with at least 7 decimals",
            args.log.display(),
            best.report.violations
        );
        coarse.report.checked += &format!("; only to the log's rounding of {step}");
        best = coarse;
    }
    Ok(best)
}

fn simulate(
    cell: &Cell,
    knots: &[(f64, Joints)],
    seed: u64,
    page: Option<&mut IncidentReport>,
) -> Result<Summary> {
    let seconds = knots.first().zip(knots.last()).map_or(0.0, |(first, last)| last.0 - first.0);
    ensure!(
        seconds <= LONGEST_SIMULATION_S,
        "the log lasts {seconds:.0} s, and --simulate takes at most {LONGEST_SIMULATION_S} s; split it, \
         or check that t is in seconds"
    );
    let job = Job::Setpoints(resample(knots, cell.cycle.as_secs_f64()).into());
    let mut script = Script::plain(job, seconds + SIMULATION_MARGIN_S);
    script.job_thresholds = cell.job.is_some();
    let world = World::new(cell, &script, Guarding::Full, seed)?;
    Ok(Summary::of(&[match page {
        Some(page) => page.follow(world),
        None => world.run(&mut ()),
    }]))
}

/// The median of the steps in `time` from each sample to the next. None for fewer than two samples.
fn median_step<T>(samples: &[T], time: impl Fn(&T) -> f64) -> Option<f64> {
    let mut steps: Vec<_> = samples.array_windows().map(|[from, to]| time(to) - time(from)).collect();
    steps.sort_by(f64::total_cmp);
    steps.get(steps.len() / 2).copied()
}
