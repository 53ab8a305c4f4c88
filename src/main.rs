//! The `armwarden` command: wiring and presentation around the crates that do the work.

mod commands;
#[cfg(test)]
mod fuzz;
mod incident;
mod options;
mod output;
mod page;
mod plot;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use commands::{
    bench, certify, check, commission, demo, dynamics, idbn, init, learn, manual, monitor, network as watch,
    operate, replay, run, scenario, sim, verify,
};
use output::{Finding, Format, unless_closed};

/// A real-time safety supervisor between an untrusted planner and the CAN drives of a heavy arm.
///
/// Exit codes: 0 fine, 1 a finding, 2 bad input or set-up.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Print the report as one JSON object
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch the simulated cell under attack
    Demo(demo::Args),
    /// Write a commented cell.toml, from a preset or from your URDF
    Init(init::Args),
    /// Issue a certificate for the supervisor's host name, for another network planner, or for a tracker
    Certify(certify::Args),
    /// Validate a cell, its bus load and this host
    Check(check::Args),
    /// Prove each joint's sign, scale and zero, by slow moves that you measure; or find those, its lag and its stops
    Commission(commission::Args),
    /// Learn the arm, its job or its monitors from healthy runs, or the site's network from healthy captures
    Learn(learn::Args),
    /// Run the guard offline over a planned or recorded motion
    Verify(verify::Args),
    /// Supervise, or only observe
    Run(run::Args),
    /// Watch and operate a running supervisor, full screen
    Console(operate::Args),
    /// Show what a running supervisor is doing
    Status(operate::Args),
    /// Make a running supervisor shut the arm down, and latch
    Stop(operate::Args),
    /// Clear a running supervisor's latch; this moves nothing
    Reset(operate::Args),
    /// End a protective stop once nobody is in the cell; the arm may move at once
    Restart(operate::Args),
    /// Mark a running supervisor's alarms as seen
    Acknowledge(operate::Args),
    /// Put a running supervisor into reduced mode, or end that
    Speed(operate::SpeedArgs),
    /// Let the planner home and calibrate the drives, for a limited time
    Maintain(operate::MaintainArgs),
    /// Take the torque off joints that have no brake
    Release(operate::ReleaseArgs),
    /// See and steer a running supervisor's watch on its network
    #[command(subcommand)]
    Network(watch::Command),
    /// Decide a recording again, and explain it
    Replay(replay::Args),
    /// Run the simulated arm or planner as a process of its own
    #[command(subcommand)]
    Sim(sim::Command),
    /// Scripted attacks on the simulated cell, in simulated time
    #[command(subcommand)]
    Scenario(scenario::Command),
    /// Train and score the network intrusion detector
    #[command(subcommand)]
    Idbn(idbn::Command),
    /// Train and score the detectors of what is safe but wrong
    #[command(subcommand)]
    Monitor(monitor::Command),
    /// Print the torques and the tip's position for a table of states
    Dynamics(dynamics::Args),
    /// Measure what a cycle costs on this computer
    Bench(bench::Args),
    /// Print a shell's completions
    Completions(manual::CompletionsArgs),
    /// Print the manual page, or write all of them
    Man(manual::ManArgs),
    /// The child process of `run` that has the learned models
    #[command(hide = true)]
    Detectors,
    /// The child process of `run` that takes the arm over
    #[command(hide = true)]
    Standby,
}

fn main() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    let format = if json { Format::Json } else { Format::Text };
    let result = match command {
        Command::Demo(args) => demo::run(args, format),
        Command::Init(args) => init::run(args, format),
        Command::Certify(args) => certify::run(args, format),
        Command::Check(args) => check::run(args, format),
        Command::Commission(args) => commission::run(args, format),
        Command::Learn(args) => learn::run(args, format),
        Command::Verify(args) => verify::run(args, format),
        Command::Run(args) => run::run(args, format),
        Command::Console(args) => operate::console(args, format),
        Command::Status(args) => operate::status(args, format),
        Command::Stop(args) => operate::stop(args, format),
        Command::Reset(args) => operate::reset(args, format),
        Command::Restart(args) => operate::restart(args, format),
        Command::Acknowledge(args) => operate::acknowledge(args, format),
        Command::Speed(args) => operate::speed(args, format),
        Command::Maintain(args) => operate::maintain(args, format),
        Command::Release(args) => operate::release(args, format),
        Command::Network(command) => watch::run(command, format),
        Command::Replay(args) => replay::run(args, format),
        Command::Sim(command) => sim::run(command, format),
        Command::Scenario(command) => scenario::run(command, format),
        Command::Idbn(command) => idbn::run(command, format),
        Command::Monitor(command) => monitor::run(command, format),
        Command::Dynamics(args) => unless_closed(dynamics::run(args, format)),
        Command::Bench(args) => bench::run(args, format),
        Command::Completions(args) => unless_closed(manual::completions(&args, Cli::command())),
        Command::Man(args) => unless_closed(manual::man(&args, Cli::command())),
        Command::Detectors => unless_closed(armwarden_detectors::serve()).map(|()| Finding::None),
        Command::Standby => armwarden_runtime::standby::serve().map(|()| Finding::None),
    };
    match result {
        Ok(Finding::None) => ExitCode::SUCCESS,
        Ok(Finding::Some) => ExitCode::from(1),
        Err(error) => {
            output::note(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
