//! The evidence of alarms, the flows that the operator has reviewed, and the hosts that are known, in the supervisor's folder.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use armwarden_idbn::{Evidence, Incident, Scored, ScoredWriter};

const EVIDENCE: &str = "evidence";
const REVIEWED: &str = "reviewed";
/// One address on each line.
const KNOWN_HOSTS: &str = "known-hosts.txt";
const MOST_KNOWN_HOSTS: usize = 256;
/// Two for each alarm, of at most 60 kB together. Reviewed flows are never deleted.
const MOST_EVIDENCE_FILES: usize = 1000;

pub struct CaseFiles {
    state: PathBuf,
    /// When this process began, in UTC. With an alarm's number it names that alarm for good.
    stamp: String,
}

impl CaseFiles {
    pub fn new(state: PathBuf) -> Self {
        let stamp = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(['-', ':'], "");
        Self { state, stamp }
    }

    /// Write the flows and the packets, and give the path of the packets.
    pub fn keep(&self, incident: &Incident, evidence: &Evidence) -> io::Result<PathBuf> {
        let packets = self.write_flows(EVIDENCE, incident, &evidence.flows)?.with_extension("pcapng");
        evidence.write_packets(BufWriter::new(File::create(&packets)?))?;
        let files = sorted_files(&self.state.join(EVIDENCE))?;
        let ours = files.iter().rev().filter(|file| is_named_by_us(file));
        ours.skip(MOST_EVIDENCE_FILES).try_for_each(fs::remove_file).map(|()| packets)
    }

    /// Add an alarm's flows to the training set, in place of any earlier review of it.
    pub fn add_reviewed(&self, incident: &Incident, flows: &[Scored]) -> io::Result<PathBuf> {
        self.write_flows(REVIEWED, incident, flows)
    }

    /// The hosts that planners and operators have come from in earlier runs, oldest first.
    pub fn known_hosts(&self) -> Vec<IpAddr> {
        let text = fs::read_to_string(self.state.join(KNOWN_HOSTS)).unwrap_or_default();
        text.lines().filter_map(|line| line.trim().parse().ok()).collect()
    }

    /// Add to those.
    pub fn remember(&self, hosts: &[IpAddr]) -> io::Result<()> {
        let known = self.known_hosts();
        let all: Vec<_> = known.iter().chain(hosts.iter().filter(|host| !known.contains(host))).collect();
        let lines = all[all.len().saturating_sub(MOST_KNOWN_HOSTS)..].iter().map(|host| format!("{host}\n"));
        if all.len() > known.len() {
            fs::write(self.state.join(KNOWN_HOSTS), String::from_iter(lines))
        } else {
            Ok(())
        }
    }

    fn write_flows(&self, folder: &str, incident: &Incident, flows: &[Scored]) -> io::Result<PathBuf> {
        let folder = self.state.join(folder);
        fs::create_dir_all(&folder)?;
        let file = folder.join(format!("alarm-{}-{:06}.csv", self.stamp, incident.number));
        let mut table = ScoredWriter::new(File::create(&file)?)?;
        flows.iter().try_for_each(|flow| table.write(flow, incident.class()))?;
        table.flush().map(|()| file)
    }
}

/// The tables of all that the operator has confirmed or dismissed.
pub fn reviewed_tables(state: &Path) -> io::Result<Vec<PathBuf>> {
    let folder = state.join(REVIEWED);
    let files = if folder.try_exists()? { sorted_files(&folder)? } else { Vec::new() };
    Ok(files.into_iter().filter(|file| file.extension() == Some("csv".as_ref())).collect())
}

fn sorted_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

fn is_named_by_us(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"alarm-"))
}
