//! `console`, `status`, `stop`, `reset`, `acknowledge` and `speed`: operate a running supervisor.

use anyhow::Result;
use armwarden_supervisor::Mode;

use crate::console::{self, Attached};
use crate::live::{Request, StateOption, ask};
use crate::output::{Finding, Format, note};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    state: StateOption,
}

#[derive(clap::Args)]
pub struct SpeedArgs {
    #[arg(ignore_case = true)]
    speed: Speed,
    #[command(flatten)]
    state: StateOption,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Speed {
    /// The tool and the elbow may move at 250 mm/s; a planner that is faster is stopped
    Reduced,
    /// The cell's own limits
    Full,
}

pub fn speed(args: SpeedArgs, format: Format) -> Result<Finding> {
    format.print(&ask(&args.state.path()?, Request::Reduce { on: args.speed == Speed::Reduced })?)?;
    Ok(Finding::None)
}

pub fn console(args: Args, format: Format) -> Result<Finding> {
    anyhow::ensure!(
        format == Format::Text && console::has_terminal(),
        "the console needs a terminal, and has no JSON form; in a script, use `armwarden status`"
    );
    console::open(&mut Attached::to(args.state.path()?))?;
    Ok(Finding::None)
}

/// A shutdown is a finding.
pub fn status(args: Args, format: Format) -> Result<Finding> {
    let report = ask(&args.state.path()?, Request::Status)?;
    format.print(&report)?;
    Ok(Finding::when(report.cause.is_some()))
}

pub fn stop(args: Args, format: Format) -> Result<Finding> {
    let report = ask(&args.state.path()?, Request::Stop)?;
    format.print(&report)?;
    Ok(failure_if(
        report.mode != Mode::Latched,
        "the arm is not yet confirmed to stand still; watch `armwarden status`",
    ))
}

pub fn reset(args: Args, format: Format) -> Result<Finding> {
    let report = ask(&args.state.path()?, Request::Reset)?;
    format.print(&report)?;
    Ok(failure_if(
        report.cause.is_some(),
        "not reset: the arm is still stopping, or the cause is still there",
    ))
}

pub fn acknowledge(args: Args, format: Format) -> Result<Finding> {
    format.print(&ask(&args.state.path()?, Request::Acknowledge)?)?;
    Ok(Finding::None)
}

fn failure_if(failed: bool, message: &str) -> Finding {
    if failed {
        note(message);
    }
    Finding::when(failed)
}
