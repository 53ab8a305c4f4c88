//! The options that say where a live supervisor keeps its state, and how it reports.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use armwarden_recorder::Folder;
use armwarden_runtime::{LogFormat, MetricsPort, Outputs, StateDir};

/// The systemd unit's folder. On a host that has it, `stop` must mean the real arm.
const SERVICE_FOLDER: &str = "/var/lib/armwarden";

#[derive(Clone, clap::Args)]
pub struct StateOption {
    /// The supervisor's folder, with its latch and its operator's socket; one for each arm
    /// [default: /var/lib/armwarden if that exists, else armwarden in $XDG_STATE_HOME or ~/.local/state]
    #[arg(long, env = "ARMWARDEN_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
}

impl StateOption {
    pub fn path(self) -> Result<PathBuf> {
        self.path_beside(Path::new(SERVICE_FOLDER))
    }

    fn path_beside(self, service: &Path) -> Result<PathBuf> {
        let xdg = || std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = || xdg().or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        self.state
            .or_else(|| service.is_dir().then(|| service.into()))
            .or_else(|| Some(base()?.join("armwarden")))
            .context("there is no home folder; give --state DIR")
    }
}

#[derive(clap::Args)]
pub struct RecordOptions {
    /// The folder for recordings [default: `recordings` in the supervisor's folder; with --observe, `observed`]
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// The most that recordings may take of the disk; the oldest go first, and those of incidents last
    #[arg(long, value_name = "MB", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(20..))]
    record_budget: u32,
    /// Record nothing
    #[arg(long, conflicts_with_all = ["record", "record_budget"])]
    no_record: bool,
}

impl RecordOptions {
    /// Where to record, if at all, and the budget in bytes.
    pub fn folder(self, usual: &Path) -> Option<(PathBuf, u64)> {
        (!self.no_record)
            .then(|| (self.record.unwrap_or(usual.into()), u64::from(self.record_budget) * 1_000_000))
    }

    pub fn claim(self, state: &StateDir) -> Result<Option<Folder>> {
        let folder =
            self.folder(&state.path().join("recordings")).map(|(path, budget)| Folder::claim(path, budget));
        folder.transpose().context("give --record a folder of its own, or --no-record")
    }
}

/// How the supervisor reports to those who watch many.
#[derive(clap::Args)]
pub struct FleetOptions {
    /// Where Prometheus finds /metrics: an IP address and a port, or off [default: 127.0.0.1:9402]
    #[arg(long, env = "ARMWARDEN_METRICS", value_name = "IP:PORT", value_parser = metrics_port)]
    metrics: Option<MetricsPort>,
    /// The form of the log on stderr
    #[arg(long, env = "ARMWARDEN_LOG", value_name = "FORMAT", value_enum, default_value_t)]
    log: Log,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Log {
    /// A line of text for each entry
    #[default]
    Text,
    /// A line of JSON for each entry, with the event's fields
    Json,
}

impl FleetOptions {
    pub fn outputs(self, recordings: Option<Folder>) -> Outputs {
        let log = match self.log {
            Log::Text => LogFormat::Text,
            Log::Json => LogFormat::Json,
        };
        Outputs { log, metrics: self.metrics.unwrap_or_default(), recordings }
    }
}

fn metrics_port(text: &str) -> Result<MetricsPort> {
    if text.eq_ignore_ascii_case("off") {
        return Ok(MetricsPort::Off);
    }
    text.parse().map(MetricsPort::At).context("give an IP address and a port, such as 127.0.0.1:9402, or off")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_of_the_service_is_the_default_where_there_is_one() {
        let service = tempfile::tempdir().unwrap();
        let path = |state: Option<&str>, service| {
            StateOption { state: state.map(Into::into) }.path_beside(service).unwrap()
        };
        assert_eq!(path(None, service.path()), service.path());
        assert_eq!(path(Some("mine"), service.path()), Path::new("mine"));
        assert!(path(None, &service.path().join("absent")).ends_with("armwarden"));
    }
}
