//! `certify`: issue certificates for the network planner's port, or the tracker's.

use std::fmt;

use anyhow::{Result, ensure};
use armwarden_config::Cell;
use armwarden_runtime::planner::{Certificates, Issued};
use serde::Serialize;

use crate::output::{Finding, Format};

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml or its folder. If it has no certificates, a first set is made
    cell: String,
    /// Certify the supervisor under the names and addresses by which planners reach it, or with --tracker trackers
    #[arg(long, value_delimiter = ',', num_args = 1.., value_name = "HOST")]
    server: Vec<String>,
    /// Certify a planner, under the name that the log is to call it
    #[arg(long, value_name = "NAME")]
    planner: Option<String>,
    /// Work on the certificates of the tracker's port, which has an authority of its own; with a name, certify a tracker
    #[arg(long, value_name = "NAME", conflicts_with = "planner")]
    tracker: Option<Option<String>>,
    /// Replace the files that are there. The old certificate stays valid until it expires
    #[arg(long)]
    replace: bool,
}

#[derive(Serialize)]
struct Report {
    issued: Vec<Issued>,
}

pub fn run(Args { cell, server, planner, tracker, replace }: Args, format: Format) -> Result<Finding> {
    Cell::load(&cell)?;
    let certificates =
        if tracker.is_some() { Certificates::of_tracker(&cell) } else { Certificates::of(&cell) }?;
    let is_first = !certificates.exist();
    let mut issued = if is_first { certificates.create()? } else { Vec::new() };
    if !server.is_empty() {
        issued.push(certificates.issue_server(&server, replace || is_first)?);
    }
    if let Some(name) = planner.or(tracker.flatten()) {
        issued.push(certificates.issue_client(&name, replace || is_first)?);
    }
    ensure!(
        !issued.is_empty(),
        "{cell} has its certificates; for more, give --server HOST, --planner NAME or --tracker NAME"
    );
    issued.sort_by(|one, other| one.key.cmp(&other.key));
    issued.dedup_by(|one, other| one.key == other.key);
    format.print(&Report { issued })?;
    Ok(Finding::None)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Issued { certificate, key, expires } in &self.issued {
            writeln!(f, "Wrote {} and {}, valid until {expires}.", certificate.display(), key.display())?;
        }
        write!(
            f,
            "A client needs that folder's ca.pem and its own two files. The supervisor reads its own as it starts."
        )
    }
}
