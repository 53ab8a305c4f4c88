//! The folder in which one supervisor keeps its latch and its operator's socket.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use armwarden_supervisor::Memory;
use armwarden_tables::{cannot_write, replace_file};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const LATCH: &str = "latch.json";
/// While this file exists, the supervisor starts in reduced mode.
const REDUCED: &str = "reduced";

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
    /// Lock the folder at `path`, which is made if it is missing.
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

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the last run left.
    pub(crate) fn recall(&self) -> Result<Memory> {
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
    pub(crate) fn is_reduced(&self) -> bool {
        self.path.join(REDUCED).try_exists().unwrap_or(true)
    }

    pub(crate) fn store_reduced(&self, reduced: bool) -> Result<()> {
        let file = self.path.join(REDUCED);
        let written = File::create(&file).and_then(|_| if reduced { Ok(()) } else { fs::remove_file(&file) });
        written.and_then(|()| self.handle.sync_all()).with_context(|| cannot_write(&file))
    }

    pub(crate) fn store(&self, memory: Memory) -> Result<()> {
        let (file, text) = (self.path.join(LATCH), serde_json::to_vec(&Stored { format: FORMAT, memory })?);
        replace_file(&file, &text).with_context(|| cannot_write(&file))
    }
}
