//! `network`: see and steer a running supervisor's watch on its network.

use std::fmt;
use std::net::IpAddr;

use anyhow::{Result, ensure};
use armwarden_idbn::{Blocked, Glance, Incident, MOST_INCIDENTS, Overview, Review};

use super::teach;
use crate::detectors::Errand;
use crate::live::{NetworkReport, Request, StateOption, ask};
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
    Retrain(teach::RetrainArgs),
}

#[derive(clap::Args)]
pub struct ReviewArgs {
    /// The alarm's number
    alarm: u64,
    #[command(flatten)]
    state: StateOption,
}

pub fn run(command: Command, format: Format) -> Result<Finding> {
    let report = match command {
        Command::Status { state } => ask(&state.path()?, Request::Status)?.network,
        Command::Unblock { host, state } => unblock(host.to_canonical(), state)?,
        Command::Confirm(args) => review(args, Review::Confirmed)?,
        Command::Dismiss(args) => review(args, Review::Dismissed)?,
        Command::Retrain(args) => return teach::retrain(args, format),
    };
    format.print(&report)?;
    Ok(Finding::None)
}

fn unblock(host: IpAddr, state: StateOption) -> Result<NetworkReport> {
    let state = state.path()?;
    let is_blocked = |now: &NetworkReport| now.overview.blocked.iter().any(|blocked| blocked.host == host);
    let before = ask(&state, Request::Status)?.network;
    ensure!(is_blocked(&before), "{host} is not blocked; `armwarden network status` lists those that are");
    let after = ask(&state, Request::Network { errand: Errand::Unblock(host) })?.network;
    ensure!(!is_blocked(&after), "{host} is still blocked; see the supervisor's log");
    Ok(after)
}

fn review(ReviewArgs { alarm, state }: ReviewArgs, review: Review) -> Result<NetworkReport> {
    let state = state.path()?;
    let find = |now: &NetworkReport| now.overview.incidents.iter().find(|it| it.number == alarm).copied();
    ensure!(
        find(&ask(&state, Request::Status)?.network).is_some(),
        "network alarm {alarm} is not among those that `armwarden network status` lists: the last {MOST_INCIDENTS} \
         since the detectors started. For another, label its evidence and give that to `armwarden network retrain`"
    );
    let after = ask(&state, Request::Network { errand: Errand::Review(alarm, review) })?.network;
    ensure!(find(&after).and_then(|it| it.review) == Some(review), "not {review}; see the supervisor's log");
    Ok(after)
}

impl fmt::Display for NetworkReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "The network is {}.", self.coverage)?;
        let Overview { incidents, blocked, latest, .. } = &self.overview;
        if self.coverage.is_watching() {
            writeln!(f, "{}\n", self.overview)?;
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
            write!(f, "\n{}", table(Glance::TITLES, latest.iter().map(Glance::cells)))?;
        }
        Ok(())
    }
}
