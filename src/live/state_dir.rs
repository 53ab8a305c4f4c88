//! The folder in which one supervisor keeps its latch and its operator's socket.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use armwarden_supervisor::Memory;
use serde::{Deserialize, Serialize};

use crate::output::{cannot_write, replace_file};

const FORMAT: u32 = 1;
const LATCH: &str = "latch.json";
/// While this file exists, the supervisor starts in reduced mode.
const REDUCED: &str = "reduced";
/// The systemd unit's folder. On a host that has it, `stop` must mean the real arm.
const SERVICE_FOLDER: &str = "/var/lib/armwarden";

#[derive(clap::Args)]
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

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    memory: Memory,
}

/// A state folder that no other supervisor is using.
pub struct StateDir {
    path: PathBuf,
    /// The folder itself, locked for as long as the process lives.
    handle: File,
}

impl StateDir {
    pub fn claim(path: PathBuf) -> Result<Self> {
        let open =
            || DirBuilder::new().recursive(true).mode(0o750).create(&path).and_then(|()| File::open(&path));
        let handle = open()
            .with_context(|| format!("cannot use {}; give --state a folder of yours", path.display()))?;
        if handle.try_lock().is_err() {
            bail!(
                "another supervisor is using {}; give each arm a --state folder of its own",
                path.display()
            );
        }
        Ok(Self { path, handle })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the last run left.
    pub fn recall(&self) -> Result<Memory> {
        let file = self.path.join(LATCH);
        let read = || match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Memory::Clear),
            bytes => {
                let stored: Stored = serde_json::from_slice(&bytes?)?;
                ensure!(
                    stored.format == FORMAT,
                    "it has format {}, and this version reads {FORMAT}",
                    stored.format
                );
                Ok(stored.memory)
            }
        };
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    /// Whether the last run ended in reduced mode. When in doubt, it did.
    pub fn is_reduced(&self) -> bool {
        self.path.join(REDUCED).try_exists().unwrap_or(true)
    }

    pub fn store_reduced(&self, reduced: bool) -> Result<()> {
        let file = self.path.join(REDUCED);
        let written = File::create(&file).and_then(|_| if reduced { Ok(()) } else { fs::remove_file(&file) });
        written.and_then(|()| self.handle.sync_all()).with_context(|| cannot_write(&file))
    }

    pub fn store(&self, memory: Memory) -> Result<()> {
        replace_file(&self.path.join(LATCH), &serde_json::to_vec(&Stored { format: FORMAT, memory })?)
    }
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
