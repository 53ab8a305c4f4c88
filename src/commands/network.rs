//! `network`: see and steer a running supervisor's watch on its network.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Result, ensure};
use armwarden_detectors::{DetectorReport, NetworkReport, label_of};
use armwarden_idbn::{Blocked, FlowSummary, Incident, MOST_INCIDENTS, Overview};
use armwarden_runtime::{NetworkOrder, Request, Review, ask};
use serde::Serialize;

use super::network_training;
use crate::options::StateOption;
use crate::output::{Finding, Format, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the alarms, the blocked hosts and the latest flows
    Status {
        #[command(flatten)]
        state: StateOption,
    },
    /// Let a blocked host in again
    Unblock {
        /// Its IP address
        host: IpAddr,
        #[command(flatten)]
        state: StateOption,
    },
    /// Say that an alarm was an attack; its flows join the training set
    Confirm(ReviewArgs),
    /// Say that an alarm was healthy traffic; its flows join the training set
    Dismiss(ReviewArgs),
    /// Train a cell's model on the reviewed flows, and keep it if it scores no worse
    Retrain(network_training::RetrainArgs),
}

#[derive(clap::Args)]
pub struct ReviewArgs {
    /// The alarm's number
    alarm: u64,
    #[command(flatten)]
    state: StateOption,
}

#[derive(Serialize)]
struct Report(NetworkReport);

pub fn run(command: Command, format: Format) -> Result<Finding> {
    let report = match command {
        Command::Status { state } => network_after(&state.path()?, Request::Status)?,
        Command::Unblock { host, state } => unblock(host.to_canonical(), state)?,
        Command::Confirm(args) => review(args, Review::Confirmed)?,
        Command::Dismiss(args) => review(args, Review::Dismissed)?,
        Command::Retrain(args) => return network_training::retrain(args, format),
    };
    format.print(&Report(report))?;
    Ok(Finding::None)
}

fn network_after(state: &Path, request: Request) -> Result<NetworkReport> {
    Ok(ask::<DetectorReport>(state, request)?.detectors.network)
}

fn unblock(host: IpAddr, state: StateOption) -> Result<NetworkReport> {
    let state = state.path()?;
    let is_blocked = |now: &NetworkReport| now.overview.blocked.iter().any(|blocked| blocked.host == host);
    let before = network_after(&state, Request::Status)?;
    ensure!(is_blocked(&before), "{host} is not blocked; `armwarden network status` lists those that are");
    let after = network_after(&state, Request::Network { order: NetworkOrder::Unblock(host) })?;
    ensure!(!is_blocked(&after), "{host} is still blocked; see the supervisor's log");
    Ok(after)
}

fn review(ReviewArgs { alarm, state }: ReviewArgs, review: Review) -> Result<NetworkReport> {
    let state = state.path()?;
    let find = |now: &NetworkReport| now.overview.incidents.iter().find(|it| it.number == alarm).copied();
    ensure!(
        find(&network_after(&state, Request::Status)?).is_some(),
        "network alarm {alarm} is not among those that `armwarden network status` lists: the last {MOST_INCIDENTS} \
         since the detectors started. For another, label its evidence and give that to `armwarden network retrain`"
    );
    let after = network_after(&state, Request::Network { order: NetworkOrder::Review(alarm, review) })?;
    let label = label_of(review);
    ensure!(find(&after).and_then(|it| it.review) == Some(label), "not {label}; see the supervisor's log");
    Ok(after)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let NetworkReport { coverage, overview } = &self.0;
        writeln!(f, "The network is {coverage}.")?;
        let Overview { incidents, blocked, latest, .. } = overview;
        if coverage.is_watching() {
            writeln!(f, "{overview}\n")?;
        }
        for incident @ Incident { review, .. } in incidents {
            writeln!(f, "{incident}{}", review.map(|review| format!(" ({review})")).unwrap_or_default())?;
        }
        if !blocked.is_empty() {
            let row =
                |it: &Blocked| [it.host.to_string(), it.kind.to_string(), format!("{} s", it.seconds_left)];
            write!(f, "\n{}", table(["blocked", "for", "left"], blocked.iter().map(row)))?;
        }
        if !latest.is_empty() {
            write!(f, "\n{}", table(FlowSummary::TITLES, latest.iter().map(FlowSummary::cells)))?;
        }
        Ok(())
    }
}
