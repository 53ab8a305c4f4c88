//! `console`, `status`, `stop`, `reset` and the other commands that operate a running supervisor.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use armwarden_console::Attached;
use armwarden_runtime::{Request, ask};
use armwarden_supervisor::LONGEST_MAINTENANCE;
use serde::de::IgnoredAny;

use super::status_report::StatusReport;
use crate::options::StateOption;
use crate::output::{Finding, Format, note};

/// A supervisor that runs gives its status well within this time.
const SIGN_OF_LIFE: Duration = Duration::from_millis(700);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    state: StateOption,
}

#[derive(clap::Args)]
pub struct SpeedArgs {
    /// `reduced` holds the tool and the elbow to 250 mm/s, and `full` ends that. A percentage, from 0 to 100, is the
    /// speed override. Trajectories and targets are slowed, and a timed stream that stays too fast is stopped
    #[arg(value_parser = speed_request)]
    speed: Request,
    #[command(flatten)]
    state: StateOption,
}

fn speed_request(text: &str) -> Result<Request, &'static str> {
    match text.to_lowercase().as_str() {
        "reduced" => Ok(Request::Reduce { on: true }),
        "full" => Ok(Request::Reduce { on: false }),
        number => {
            let percent = number.trim_end_matches('%').trim().parse().ok().filter(|&percent| percent <= 100);
            percent
                .map(|percent| Request::Override { percent })
                .ok_or("give reduced, full, or a whole percentage up to 100")
        }
    }
}

#[derive(clap::Args)]
pub struct MaintainArgs {
    /// For how long. The arm is then latched, since its zeros may have moved
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=LONGEST_MAINTENANCE.as_secs() / 60))]
    minutes: u64,
    /// End it now
    #[arg(long, conflicts_with = "minutes")]
    end: bool,
    #[command(flatten)]
    state: StateOption,
}

#[derive(clap::Args)]
pub struct ReleaseArgs {
    /// Say that the arm is held, or rests where it cannot fall
    #[arg(long, required = true)]
    supported: bool,
    #[command(flatten)]
    state: StateOption,
}

pub fn maintain(args: MaintainArgs, format: Format) -> Result<Finding> {
    let seconds = if args.end { 0 } else { 60 * args.minutes };
    order(args.state, Request::Maintain { seconds }, format)
}

pub fn release(args: ReleaseArgs, format: Format) -> Result<Finding> {
    order(args.state, Request::Release, format)
}

pub fn speed(args: SpeedArgs, format: Format) -> Result<Finding> {
    order(args.state, args.speed, format)
}

pub fn console(args: Args, format: Format) -> Result<Finding> {
    anyhow::ensure!(
        format == Format::Text && armwarden_console::has_terminal(),
        "the console needs a terminal, and has no JSON form; in a script, use `armwarden status`"
    );
    armwarden_console::open(&mut Attached::to(args.state.path()?))?;
    Ok(Finding::None)
}

/// A shutdown is a finding.
pub fn status(args: Args, format: Format) -> Result<Finding> {
    let report = StatusReport(ask(&args.state.path()?, Request::Status)?);
    format.print(&report)?;
    Ok(Finding::when(report.0.cause.is_some()))
}

pub fn stop(args: Args, format: Format) -> Result<Finding> {
    warn_if_silent(args.state.clone().path()?);
    order(args.state, Request::Stop, format).context("the arm may still move, so use the hardware stop")
}

/// A stop is answered only once the arm stands, so a second call tells early whether anybody listens.
fn warn_if_silent(state: PathBuf) {
    let (answered, answer) = mpsc::channel();
    thread::spawn(move || answered.send(ask::<IgnoredAny>(&state, Request::Status).is_ok()));
    thread::spawn(move || {
        if answer.recv_timeout(SIGN_OF_LIFE) == Err(RecvTimeoutError::Timeout) {
            note("the supervisor does not answer, and may be suspended or frozen: USE THE HARDWARE STOP");
        }
    });
}

pub fn reset(args: Args, format: Format) -> Result<Finding> {
    order(args.state, Request::Reset, format)
}

pub fn restart(args: Args, format: Format) -> Result<Finding> {
    order(args.state, Request::Restart, format)
}

pub fn acknowledge(args: Args, format: Format) -> Result<Finding> {
    order(args.state, Request::Acknowledge, format)
}

/// An order that was not carried out is a finding.
fn order(state: StateOption, request: Request, format: Format) -> Result<Finding> {
    let report = StatusReport(ask(&state.path()?, request)?);
    format.print(&report)?;
    Ok(Finding::when(request.failure(&report.0).inspect(|failure| note(failure)).is_some()))
}
